"""Rewrites the text of `shiftline.toml` to hold other values, and keeps its comments and layout."""

import re
import tomllib
from collections import Counter
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from shiftline.config import CONFIG_NAME, ConfigError
from shiftline.log import ignoring
from shiftline.setup.settings import Settings

_BOM = "\ufeff"
_LIST_CHARS = 60
# Their entries run in the order in which they are written.
_ORDERED = ("checks", "services")
# It may also match inside a string or a list. The text before a real heading is TOML by itself.
_HEADING = re.compile(r"(?m)^(?P<lead>(?:[ \t]*(?:#.*)?\n)*)(?P<heading>[ \t]*\[.*)")


def rewritten(text: str, wanted: Settings) -> str:
    """`text` with as few edits as make it read as `wanted`. The comments of a removed key or table stay."""
    bom, body = _BOM if text.startswith(_BOM) else "", text.removeprefix(_BOM)
    if _is_same(old := tomllib.loads(body), wanted):
        return text
    ending = "\r\n" if 2 * body.count("\r\n") > body.count("\n") else "\n"
    body = body.replace("\r\n", "\n").removesuffix("\n") + "\n"
    new = ""
    with ignoring(TOMLKitError, ValueError, doing="edit the config, which is reported"):
        bare, leads = _without_leads(body)
        document = tomlkit.parse(bare)
        _update(document, old, wanted)
        new = _with_leads(tomlkit.dumps(document), leads)
    if not _is_same(_parsed(new) or {}, wanted):
        raise ConfigError(
            f"{CONFIG_NAME} cannot be edited as it is laid out. Write each of its tables once, under its own "
            "heading, and run `shiftline setup` again."
        )
    return bom + _with_lost_comments(body, new).replace("\n", ending)


def _without_leads(text: str) -> tuple[str, list[tuple[str, str]]]:
    """The text without the comments and blank lines above each heading, and each heading with those.

    tomlkit counts them to the table before, and would add that table's new keys below them.
    """
    leads = []
    for found in reversed(list(_HEADING.finditer(text))):
        if _parsed(text[: found.start("heading")]) is not None:
            leads.append((found["heading"], found["lead"]))
            text = text[: found.start()] + text[found.start("heading") :]
    return text, leads


def _with_leads(text: str, leads: list[tuple[str, str]]) -> str:
    for found in reversed(list(_HEADING.finditer(text))):
        if _parsed(text[: found.start("heading")]) is not None:
            known = next((pair for pair in leads if pair[0] == found["heading"]), None)
            if known:
                leads.remove(known)
            text = text[: found.start()] + (known[1] if known else "\n") + text[found.start("heading") :]
    return text


def _is_same(one: Settings, other: Settings) -> bool:
    return one == other and all(list(one.get(name, {})) == list(other.get(name, {})) for name in _ORDERED)


def _update(table: Any, old: Settings, wanted: Settings, *, in_order: bool = False) -> None:
    if in_order:
        # New keys go at the end, so every key after the first that is out of place is written again.
        pairs = zip([key for key in old if key in wanted], wanted, strict=False)
        in_place = {key for key, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)}
        for key in old.keys() - in_place:
            del table[key]
        old = {key: old[key] for key in in_place}
    for key in old.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            _update(table[key], old[key], value, in_order=key in _ORDERED)
        elif key not in old or old[key] != value:
            table[key] = _written(value)


def _written(value: Any) -> Any:
    """A value in the form that is easiest to read: quotes are not escaped, and a long list has one item per line."""
    if isinstance(value, dict):
        return {key: _written(item) for key, item in value.items()}
    if isinstance(value, list):
        written = tomlkit.array()
        written.extend(map(_written, value))
        return written.multiline(len(written.as_string()) > _LIST_CHARS)
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return tomlkit.string(value, literal=True)
    return value


def _with_lost_comments(old: str, new: str) -> str:
    """Put back each comment that went with a removed value, on a line of its own and as near as can be."""
    before, after = old.split("\n"), new.split("\n")
    comments = _comments(before)
    lost = Counter(comments.values()) - Counter(_comments(after).values())
    wanted = _parsed(new)
    for kind, start, end, _, place in reversed(SequenceMatcher(None, before, after, autojunk=False).get_opcodes()):
        for number in reversed(range(start, end)) if kind != "equal" else ():
            if lost[comment := comments.get(number, "")]:
                lost[comment] -= 1
                # A line must not land inside a string of several lines.
                tries = ([*after[:line], comment, *after[line:]] for line in range(min(place, len(after) - 1), -1, -1))
                after = next(lines for lines in tries if _parsed("\n".join(lines)) == wanted)
    return "\n".join(after)


def _comments(lines: list[str]) -> dict[int, str]:
    """The comment on each line that has one. A `#` starts one if the file reads the same without the line's rest."""
    whole = _parsed("\n".join(lines))
    found: dict[int, str] = {}
    for number, line in enumerate(lines):
        for column in (column for column, character in enumerate(line) if character == "#"):
            if _parsed("\n".join([*lines[:number], line[:column], *lines[number + 1 :]])) == whole:
                found[number] = line[column:]
                break
    return found


def _parsed(text: str) -> Settings | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
