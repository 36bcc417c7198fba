"""Patterns as in .gitignore, where a pattern also matches the path that it spells, such as `app/[id]/page.js`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from itertools import chain, islice, product, takewhile

from shiftline.log import ignoring

# How web frameworks name a route's parameter: `[id]`, `[id].tsx`, `[[...slug]]` or `(.)[id]`. It is never a class.
_PARAMETER = re.compile(r"(?:^!?|(?<=[/)]))\[[^/*?\\]+\](?=[/.]|$)")
_MOST_EXPANSIONS = 200
_BRACKET = re.compile(r"(?<!\\)\[")


def readings(pattern: str) -> list[str]:
    """The ways to read a pattern: with literal brackets, and with character classes where they may be meant."""
    with_classes = _PARAMETER.sub(lambda found: _BRACKET.sub(r"\\[", found[0]), pattern)
    return list(dict.fromkeys([_BRACKET.sub(r"\\[", pattern), with_classes]))


class Matcher:
    """All readings of some patterns. A reading that is not a valid pattern matches nothing."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        # This is imported late so that an idle tick does not load it.
        from pathspec import GitIgnoreSpec

        valid = list(filter(_is_valid, chain.from_iterable(map(readings, patterns))))
        self._spec = GitIgnoreSpec.from_lines(valid)
        self.patterns, self.check_file = self._spec.patterns, self._spec.check_file
        # One search rules out most paths, where pathspec would try each pattern in turn.
        texts = {_text_in_every_match(reading) for reading in valid if not reading.startswith("!")}
        self._may_match = re.compile("|".join(map(re.escape, sorted(texts)))).search

    def match_file(self, path: str) -> bool:
        return bool(self._may_match(path)) and self._spec.match_file(path)

    def match_files(self, paths: Iterable[str]) -> Iterator[str]:
        return self._spec.match_files(filter(self._may_match, paths))


def matcher(patterns: Iterable[str]) -> Matcher:
    return _compiled(tuple(patterns))


_compiled = lru_cache(Matcher)


def _text_in_every_match(reading: str) -> str:
    return max(re.split(r"[*?/\s]", re.split(r"[\[\\]", reading)[0]), key=len)


def _is_valid(reading: str) -> bool:
    from pathspec import GitIgnoreSpec

    if not set(reading) & set("!\\["):
        return True
    with ignoring(ValueError, re.error, doing=f"read `{reading}` as a pattern"):
        GitIgnoreSpec.from_lines([reading])
        return True
    return False


def within(patterns: Iterable[str], paths: Iterable[str]) -> bool:
    """Whether every path is one of these paths, folders or globs, all taken from the repository's root."""
    return all(map(partial(_is_within, tuple(patterns)), paths))


@lru_cache(maxsize=20_000)
def _is_within(patterns: tuple[str, ...], path: str) -> bool:
    given = tuple(pattern.removeprefix("./") for pattern in patterns)
    return path in given or _matcher_from_root(given).match_file(path)


@lru_cache(maxsize=64)
def _matcher_from_root(patterns: tuple[str, ...]) -> Matcher:
    return matcher(f"!/{one[1:].lstrip('/')}" if one[:1] == "!" else f"/{one.lstrip('/')}" for one in patterns)


def is_covered(globs: Sequence[str], path: str) -> bool:
    """Whether a note's `paths` cover a path. The last glob that matches decides, and a `!` leaves the path out."""
    for glob in reversed(globs):
        if _matcher_of_note(glob.removeprefix("!")).match_file(path):
            return not glob.startswith("!")
    return all(glob.startswith("!") for glob in globs)


@lru_cache(maxsize=2000)
def _matcher_of_note(glob: str) -> Matcher:
    return matcher(with_braces_expanded([re.sub(r"^\./", "/", glob) if glob not in (".", "./") else "**"]))


def is_in_product(glob: str) -> bool:
    return ".." not in glob.split("/") and not glob.startswith("~") and bool(matcher([glob]).patterns)


def may_overlap(globs: Sequence[str], patterns: Sequence[str]) -> bool:
    """Whether a note's `globs` may cover a path that is `within` the patterns. Only fixed folders are compared."""
    wanted = [glob for glob in globs if not glob.startswith("!")] or ["**"]
    # A glob with no folder matches at any depth.
    starts = [_fixed_start(glob) if "/" in glob.rstrip("/") else [] for glob in wanted]
    others = [_fixed_start(pattern) for pattern in patterns if not pattern.startswith("!")]
    return any(one[: len(other)] == other[: len(one)] for one, other in product(starts, others))


def _fixed_start(pattern: str) -> list[str]:
    names = (name for name in pattern.split("/") if name not in ("", "."))
    return list(takewhile(lambda name: not set(name) & set("*?[{\\"), names))


def place_to_add(patterns: Sequence[str]) -> int:
    """Where another pattern goes: before the first `!`, since a later pattern would take back what that leaves out."""
    return next((place for place, one in enumerate(patterns) if one.lstrip().startswith("!")), len(patterns))


def could_match(pattern: str, path: str) -> bool:
    """A quick and generous test, in which `*` also matches a slash."""
    return any(fnmatchcase(path, reading.replace("\\[", "[[]")) for reading in readings(pattern))


def escape_glob(path: str) -> str:
    return re.sub(r"([*?\[\\])", r"\\\1", path)


def split_globs(typed: Iterable[str]) -> list[str]:
    """Globs from a list, whose items may hold several with commas between. A comma inside braces stays."""
    globs = re.findall(r"(?:\{[^{}\n]*\}|[^,\n])+", ",".join(typed))
    return list(dict.fromkeys(filter(None, map(str.strip, globs))))


def with_braces_expanded(patterns: Iterable[str]) -> list[str]:
    """Each pattern, followed by what its braces stand for in a shell: `*.{js,ts}` gives `*.js` and `*.ts`."""
    expanded: list[str] = []
    for pattern in patterns:
        parts = re.split(r"\{([^{}]*,[^{}]*)\}", pattern)
        choices = [part.split(",") if number % 2 else [part] for number, part in enumerate(parts)]
        expanded += dict.fromkeys([pattern, *map("".join, islice(product(*choices), _MOST_EXPANSIONS))])
    return expanded
