"""Finding front matter keys that are misspellings of the line's own. The operator may use any other key freely."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from difflib import SequenceMatcher

from shiftline.vault.notes import Note, NoteError

# In a key this long, one wrong letter is a typo. In a shorter key it may be another word, such as `filed`.
_LONG_KEY = 8
# The names that other trackers give to a field, without their separators.
_OTHER_NAMES = {
    "after": r"deps?|depend(s|(s|ent)?(up)?on|ency|encies)|block(edby|edon|ers?)|requires|needs"
    r"|prereq.*|waits?(ing)?(for|on)|predecessors?|follows",
    "lane": r"status|state|stage|column",
    "priority": r"prio?|urgency",
}


def misnamed_keys(
    note: Note, known: Collection[str], would_change: Mapping[str, Callable[[list[str]], bool]]
) -> Iterator[NoteError]:
    """An error for each key that is one typo away from a known key which the note lacks.

    A key that is only similar, or is another tracker's name for a known key, counts if `would_change` says that its
    value would change the known field.
    """
    for key in (key for key in note.fields if key not in known):
        typed = _letters(key)
        for name in known:
            is_slip = name not in note.fields and _is_one_typo_from(typed, _letters(name))
            if name in would_change and not ((is_slip and len(name) >= _LONG_KEY) or typed in (name, f"{name}s")):
                is_slip = _is_like(typed, name) and would_change[name](_words(note, key))
            if is_slip:
                yield note.error(key, f"there is no field `{key}`. Did you mean `{name}`?")
                break


def _letters(key: str) -> str:
    return re.sub(r"[\W_]", "", key)


def _words(note: Note, key: str) -> list[str]:
    return re.findall(r"[\w-]+", str(note.fields[key].value).lower())


def _is_like(typed: str, name: str) -> bool:
    return bool(re.fullmatch(_OTHER_NAMES.get(name, name), typed)) or (
        abs(len(typed) - len(name)) <= 2 and SequenceMatcher(None, typed, name).ratio() >= 0.75
    )


def _is_one_typo_from(typed: str, name: str) -> bool:
    """Whether a letter is missing, added or swapped with the next, or is wrong in a long key."""
    if len(name) < 4 or abs(len(typed) - len(name)) > 1:
        return typed == name
    if len(typed) != len(name):
        short, long = sorted((typed, name), key=len)
        return any(long[:n] + long[n + 1 :] == short for n in range(len(long)))
    differing = [n for n in range(len(name)) if typed[n] != name[n]]
    if len(differing) == 2:
        return differing[1] == differing[0] + 1 and sorted(typed) == sorted(name)
    return not differing or (len(differing) == 1 and len(name) >= _LONG_KEY)
