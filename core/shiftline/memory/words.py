"""Search terms that match every form of a word, in any language that inflects by changing word endings.

A word is indexed by its first few letters, at several lengths. Two forms of one word share the shorter ones, and the
more they share the better they score. This needs no stemmer (Slovenian has no maintained one), and no guess at a
note's language.

Chinese, Japanese and Thai put no spaces between words, and Korean joins particles to them. Such text is indexed by each
pair of neighbouring characters, so a word is found anywhere in a sentence without a dictionary.
"""

import re
import unicodedata
from functools import cache, lru_cache

# Thai, Lao, Myanmar and Khmer, with their vowel and tone marks and without their digits and punctuation.
_UNSPACED_ALPHABETS = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
# Han, kana and Hangul, in which a character is a whole syllable.
_UNSPACED_SYLLABLES = (
    "\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
_UNSPACED = _UNSPACED_ALPHABETS + _UNSPACED_SYLLABLES
_SPACED_WORD = re.compile(r"[^\W_]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PREFIX_LENGTHS = (4, 5, 7)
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
    # Composing again restores Hangul syllables and voiced kana, which decomposing takes apart.
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))


_STOP_WORDS = frozenset(fold(_COMMON).split())


def terms(text: str) -> list[str]:
    """The terms to look for, to find the notes that have something in common with a text."""
    words, runs = _split(text)
    return [term for word in words for term in _terms_of(word)] + [pair for run in runs for pair in _pieces(run, 2)]


def indexed_terms(text: str) -> list[str]:
    """The terms by which a text can be found. In an unspaced script, a single character may be a word."""
    found = terms(text)
    return found if text.isascii() else [*found, *"".join(_split(text)[1])]


def required_terms(text: str) -> list[tuple[str, ...]]:
    """For each word of a search, the terms of which a note must have one. Unspaced text must be there as typed."""
    words, runs = _split(text)
    return [word[-2:] for word in map(_terms_of, words) if word] + [(_phrase(run),) for run in runs]


def terms_by_word(text: str) -> list[tuple[str, ...]]:
    """Each word's terms, in the text's order. Unspaced text is cut into stretches about as long as its words."""
    folded = fold(text)
    found: list[tuple[str, ...]] = []
    for number, part in enumerate([folded] if folded.isascii() else _unspaced_run().split(folded)):
        if number % 2 == 0:
            found += filter(None, map(_terms_of, _SPACED_WORD.findall(part)))
            continue
        # Two letters of an alphabet occur together in too many words to tell notes apart.
        width, stretch = (3, 4) if re.match(f"[{_UNSPACED_ALPHABETS}]", part) else (2, 2)
        phrases = list(map(_phrase, _pieces(part, width)))
        found += [tuple(phrases[start : start + stretch]) for start in range(0, len(phrases), stretch)]
    return found


@cache
def _unspaced_run() -> re.Pattern[str]:
    """The pattern for a run of unspaced text. It is compiled on first use, as that takes longer than a search."""
    return re.compile(f"([{_UNSPACED}]+)")


def _split(text: str) -> tuple[list[str], list[str]]:
    """A text's ordinary words, and its runs of unspaced characters."""
    folded = fold(text)
    parts = [folded] if folded.isascii() else _unspaced_run().split(folded)
    return _SPACED_WORD.findall(" ".join(parts[::2])), parts[1::2]


def _pieces(run: str, width: int) -> list[str]:
    """Every stretch of `width` characters, or the whole run if it is shorter."""
    return [run[start : start + width] for start in range(max(len(run) - width, 0) + 1)]


def _phrase(run: str) -> str:
    """The pairs that follow each other in the index wherever a note has this run."""
    return " ".join(_pieces(run, 2))


@lru_cache(maxsize=50_000)
def _terms_of(word: str) -> tuple[str, ...]:
    if word in _STOP_WORDS or (len(word) < 2 and not word.isdigit()):
        return ()
    if len(word) < 3 or not word.isalpha():
        return (word[:40],)
    lengths = (3, *_PREFIX_LENGTHS) if len(word) <= _SHORT_WORD else _PREFIX_LENGTHS
    return tuple(word[:length] for length in lengths if length <= len(word))
