"""Reads which version of a language a project wants: from its version files, else its CI, else its manifests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from shiftline.ecosystems.common.product_files import ProductFiles, items, table
from shiftline.ecosystems.protocol import Runtime

Numbers = tuple[int, ...]

_NUMBERS = r"\d{1,4}(?:\.\d{1,8}){0,2}"
_BOUND = re.compile(rf"(>=|<=|~>|~=|!=|=+|[<>^~])?\s*v?({_NUMBERS})")
_COMMENT = re.compile(r"^[ \t]*(?:#|//)[^\n]*|<!--.*?-->", re.MULTILINE | re.DOTALL)
_CI_WITH_IMAGES = (".gitlab-ci.yml", ".circleci/config.yml")


class ActionUse(NamedTuple):
    """A step of the workflow `source` that runs a GitHub action."""

    action: str
    inputs: Mapping[str, str]
    source: str


class NamedVersion(NamedTuple):
    version: str
    source: str


def version_wanted(
    runtime: Runtime, files: ProductFiles, folder: str, actions: Sequence[ActionUse]
) -> NamedVersion | None:
    """The release series to install, or the whole version where the product's tools accept no other."""
    named = next(_in_version_files(runtime, files, folder), None)
    pinned = next(_stated(runtime.pins, files, folder), None)
    if pinned and (exact := _numbers(runtime, pinned.version) or (named and _numbers(runtime, named.version))):
        return pinned._replace(version=_text(exact))
    if named:
        return named._replace(version=_text(_numbers(runtime, named.version)[: runtime.series]))
    needed = next(_stated(runtime.ranges, files, folder), None)
    usual = _numbers(runtime, runtime.usual)
    tested = {
        series: found.source
        for found in _in_ci(runtime, files, actions)
        if (series := _numbers(runtime, found.version)[: runtime.series])
        and len(series) == runtime.series
        and (not needed or _allows(runtime, needed.version, series))
    }
    if tested:
        chosen = usual if usual in tested else max(tested)
        return NamedVersion(_text(chosen), tested[chosen])
    if not needed:
        return None
    bounds = [_series(runtime, sign, _numbers(runtime, number)) for sign, number in _BOUND.findall(needed.version)]
    candidates = bounds if runtime.names_a_minimum else [usual, *sorted(bounds, reverse=True)]
    allowed = (series for series in candidates if _allows(runtime, needed.version, series))
    return next((needed._replace(version=_text(series)) for series in allowed), None)


def _in_version_files(runtime: Runtime, files: ProductFiles, folder: str) -> Iterator[NamedVersion]:
    names = (runtime.name, runtime.package, *runtime.aliases)
    found = list(_stated(dict.fromkeys(runtime.version_files, r"^[ \t]*([^#\s]+)"), files, folder))
    if path := files.nearest(folder, "mise.toml", ".mise.toml"):
        given = [value for name in names for value in items(table(files.toml(path), "tools").get(name))]
        # Without its quotes, 3.10 has been read as 3.1.
        versions = (table(value).get("version", value) for value in given)
        found += [
            NamedVersion(str(one).removeprefix("prefix:"), path) for one in versions if not isinstance(one, float)
        ]
    found += _stated({".tool-versions": rf"^[ \t]*(?:{'|'.join(names)})[ \t]+(\S+)"}, files, folder)
    return (named for named in found if len(_numbers(runtime, named.version)) >= runtime.series)


def _stated(patterns: Mapping[str, str], files: ProductFiles, folder: str) -> Iterator[NamedVersion]:
    for name, pattern in patterns.items():
        if not (path := files.nearest(folder, name)):
            continue
        if "\0" in files.text(path):
            files.report(path, "text", ValueError("it has zero bytes, as UTF-16 does"))
        elif match := re.search(pattern, _COMMENT.sub("", files.text(path)), re.MULTILINE):
            yield NamedVersion(match[match.lastindex or 0], path)


def _in_ci(runtime: Runtime, files: ProductFiles, actions: Sequence[ActionUse]) -> Iterator[NamedVersion]:
    for use in actions:
        for version in use.inputs.get(runtime.actions.get(use.action, ""), "").split():
            yield NamedVersion(version, use.source)
    image = rf"^[^#\n]*\bimage:\s*[\"']?(?:\S+/)?(?:{'|'.join((runtime.name, runtime.package, *runtime.aliases))}):"
    for path in _CI_WITH_IMAGES:
        for version in re.findall(rf"{image}({_NUMBERS})", files.text(path), re.MULTILINE):
            yield NamedVersion(version, path)


def _numbers(runtime: Runtime, text: str) -> Numbers:
    """The numbers of a released version. A moving name, a preview and another implementation have none."""
    text = runtime.codenames.get(text.lower(), text)
    match = re.fullmatch(rf"(?:{runtime.before_version})?v?({_NUMBERS})(?:\.[x*]|[.+_]\d\S*|-?p\d+)*", text, re.ASCII)
    return tuple(map(int, match[1].split("."))) if match else ()


def _series(runtime: Runtime, sign: str, numbers: Numbers) -> Numbers:
    """The series that is nearest to a bound, on the side that it admits."""
    *start, last = (*numbers, 0, 0)[: runtime.series]
    return (*start, last - 1 if sign == "<" and last else last)


def _text(numbers: Numbers) -> str:
    return ".".join(map(str, numbers))


def _allows(runtime: Runtime, constraint: str, series: Numbers) -> bool:
    """Whether a range admits some version of a series. Each language's notation shares these operators."""
    alternatives = re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", constraint).replace("||", "|").split("|")
    signs = {"": ">=" if runtime.names_a_minimum else "=", "~": runtime.tilde}
    return any(
        all(
            _meets(series, signs.get(sign, sign), _numbers(runtime, number))
            for sign, number in _BOUND.findall(alternative)
        )
        for alternative in alternatives
    )


def _meets(series: Numbers, sign: str, bound: Numbers) -> bool:
    shared = min(len(series), len(bound))
    ours, theirs = series[:shared], bound[:shared]
    if sign[0] in "^~":
        fixed = {"^": 1, "~": min(2, len(bound))}.get(sign, max(1, len(bound) - 1))
        return ours >= theirs and ours[:fixed] == theirs[:fixed]
    is_inside = any(bound[len(series) :])
    outcomes = {
        ">=": ours >= theirs,
        ">": ours >= theirs,
        "<=": ours <= theirs,
        "<": ours < theirs or (ours == theirs and is_inside),
        "!=": ours != theirs or is_inside,
    }
    return outcomes.get(sign, ours == theirs)
