"""Search terms that hold across inflection, in any language that puts its endings last.

A word is indexed by its first few letters, at several lengths. Two forms of one word share the shorter ones, and the
more they share the better they score. That needs no stemmer, of which Slovenian has no well-kept one, and no guess
at a note's language.
"""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+")
_MARKS = re.compile("[\u0300-\u036f]")
_LENGTHS = (4, 5, 7)
_SHORT_WORD = 6
_COMMON = """
    a an and are as at be been but by can do does for from has have if in into is it its may must no not of on or our
    should so than that the their them then there these they this to was we were what when which who will with would
    ali bi bo da do ga ima iz je jih jo kar ker ki ko kot le lahko mora na naj ne ni od pa po pri se si so ta tako ter
    to tudi za ze aby ale ani byl byt co jak jako jen jsou kdyz ktera ktere ktery ma musi nebo pro pri tak take uz ve
    без бы был быть во все для до его если есть еще же за из или их как ко когда на надо не нет но нужно он она они от
    по при со так то только уже что чтобы это
"""


def fold(text: str) -> str:
    """Lower case with no accents, since people type both with and without them."""
    return _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold()))


_STOP = frozenset(fold(_COMMON).split())


def terms(text: str) -> list[str]:
    return [term for word in _WORD.findall(fold(text)) for term in _terms_of(word)]


def terms_by_word(text: str) -> list[tuple[str, ...]]:
    """Each word's terms, shortest first."""
    return list(filter(None, map(_terms_of, _WORD.findall(fold(text)))))


@lru_cache(maxsize=50_000)
def _terms_of(word: str) -> tuple[str, ...]:
    if word in _STOP or (len(word) < 2 and not word.isdigit()):
        return ()
    if len(word) < 3 or not word.isalpha():
        return (word[:40],)
    lengths = (3, *_LENGTHS) if len(word) <= _SHORT_WORD else _LENGTHS
    return tuple(word[:length] for length in lengths if length <= len(word))
