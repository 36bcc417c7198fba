"""Sorting a page's errors into those that a change brought, those that were there, and those of a missing network."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from shiftline.amounts import first_few
from shiftline.browser.visiting import Load

_MOST, _CHARS = 10, 300
_ORIGIN = re.compile(r"(?:https?|wss?)://(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?")
_STACK = re.compile(r"\n\s+at .*", re.DOTALL)
_OWN_FRAME = re.compile(r"\n\s+at [^\n]*?https?://[^/\s]+(/(?![^\s]*node_modules)[^\s?):]*)[^\s:]*(:\d+)")
# Queries, the hashes in built files' names, and numbers other than a closing status differ between two builds.
_NOISE = re.compile(r"\?\S*|[-.][\w-]{8,}(?=\.(?:js|css)\b)|\b[0-9a-f]{8,}\b|(?<!\d)(?![45]\d\d$)\d+")
_NO_NETWORK = re.compile(r"Failed to fetch|Network ?Error|ERR_NAME_NOT_RESOLVED|Failed to load", re.IGNORECASE)
_NO_SCRIPT = re.compile(r"\w+ is not defined")


@dataclass(frozen=True)
class Errors:
    """`doubtful` are new errors that may not be the change's fault. `unreached` says what needed the network."""

    new: list[str]
    old: list[str]
    doubtful: list[str]
    unreached: list[str]


def sort_errors(before: Sequence[Load], after: Sequence[Load]) -> Errors:
    """Sort the errors of `after`. A new error counts once it has come in two loads, or in the only one."""
    known = {_key(error) for load in before for error in load.seen.errors}
    texts = {_key(error): readable(error) for load in after for error in load.seen.errors}
    times = Counter(key for load in after for key in set(map(_key, load.seen.errors)))
    offline = {address: kind for load in after for address, kind in load.seen.offline.items()}
    was_offline = {address for load in before for address in load.seen.offline}
    lacks_a_script = any(kind == "script" and address not in was_offline for address, kind in offline.items())
    errors = Errors([], [text for key, text in texts.items() if key in known][:_MOST], [], [])
    for key, text in [(key, text) for key, text in texts.items() if key not in known][:_MOST]:
        if offline and (_NO_NETWORK.search(text) or (lacks_a_script and _NO_SCRIPT.search(text))):
            errors.doubtful.append(f"perhaps for want of a network, {text}")
        elif times[key] < min(len(after), 2):
            errors.doubtful.append(f"in one of {len(after)} loads, {text}")
        else:
            errors.new.append(text)
    if hosts := hosts_of(after):
        gaps = errors.unreached if offline.keys() <= was_offline else errors.doubtful
        gaps.append(f"the sandbox has no network, so nothing was loaded from {hosts}")
    return errors


def hosts_of(loads: Sequence[Load]) -> str:
    """The hosts that these loads could not reach."""
    hosts = sorted({urlsplit(address).hostname or address for load in loads for address in load.seen.offline})
    return first_few(hosts)


def readable(error: str) -> str:
    """The error on one line. Of a stack trace, only the first place in the product's own code is kept."""
    frame = _OWN_FRAME.search(error)
    return _message(error) + (f" (at {frame[1]}{frame[2]})" if frame else "")


def has_new_error(before: Sequence[str], after: Sequence[str]) -> bool:
    return not set(map(_key, after)) <= set(map(_key, before))


def same_error(one: str, other: str) -> bool:
    """Whether two results of `readable` are the same error."""
    return _key(one.partition(" (at /")[0]) == _key(other.partition(" (at /")[0])


def _message(error: str) -> str:
    return " ".join(re.sub(r"%[oOsc]", "", _ORIGIN.sub("", _STACK.sub("", error))).split())[:_CHARS]


def _key(error: str) -> str:
    return _NOISE.sub("", _message(error))
