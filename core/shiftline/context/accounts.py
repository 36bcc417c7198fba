"""Where a run's tokens and money went, turn by turn, and why a cache was missed."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from shiftline.context.blocks import SHARED, split, tokens_in
from shiftline.context.window import Part, TranscriptEntry, Window
from shiftline.models.caching import SHORTEST_LIFE_SECONDS, is_a_miss
from shiftline.models.images import image_tokens

_SHOWN_CHARS = 60
_LOOSE = {"system": "instructions", "user": "notes"}
_KINDS = {"reply": "replies", "result": "results", "stub": "stubs", "note": "notes"}


@dataclass(frozen=True)
class Miss:
    """A cache miss. If a `block` caused it, that block changed at `offset`, from `was` to `now`."""

    cause: str
    block: str | None = None
    offset: int | None = None
    was: str = ""
    now: str = ""


@dataclass(frozen=True)
class Compaction:
    """`before` and `after` are estimated tokens. `usd` is what its summary cost."""

    reason: str
    before: int
    after: int
    stubs: int
    summarised: bool
    usd: float | None = None


@dataclass(frozen=True)
class Turn:
    """One turn's usage. `blocks` are estimated tokens. The other counts are the provider's, or None."""

    turn: int
    model: str
    blocks: dict[str, int]
    input_tokens: int | None
    cached_tokens: int | None
    fresh_tokens: int | None
    written_tokens: int | None
    output_tokens: int | None
    usd: float | None
    compactions: list[Compaction] = field(default_factory=list)
    miss: Miss | None = None


def turns_of(entries: list[TranscriptEntry], earlier: list[TranscriptEntry]) -> Iterator[Turn]:
    """Account for each turn. `earlier` opens the agent's previous run, whose prefix the first turn should share."""
    window, sent, last = Window(), Window().after(earlier[0]) if earlier else None, TranscriptEntry()
    caches = any((entry.get("call") or {}).get("cache_read_tokens") for entry in entries)
    number, compactions = 0, list[Compaction]()
    for entry in entries:
        before, window, call = window, window.after(entry), entry.get("call") or {}
        if change := entry.get("compaction"):
            sizes = before.tokens, window.tokens, len(change["stubs"])
            compactions.append(Compaction(change["reason"], *sizes, "summary" in change, call.get("usd")))
        elif entry.get("message", {}).get("role") == "assistant":
            number += 1
            miss = None
            if sent and (number == 1 or compactions):
                miss = first_change(sent, before, "a compaction" if compactions else "", shared_only=number == 1)
            total, cached = call.get("input_tokens"), call.get("cache_read_tokens")
            yield Turn(
                turn=number,
                model=call.get("model", ""),
                blocks=_sizes(before),
                input_tokens=total,
                cached_tokens=cached,
                fresh_tokens=total and total - (cached or 0),
                written_tokens=call.get("cache_write_tokens"),
                output_tokens=call.get("output_tokens"),
                usd=call.get("usd"),
                compactions=compactions,
                miss=miss or (_unexplained(last, call) if caches else None),
            )
            sent, last, compactions = before, call, []


def first_change(old: Window, new: Window, cause: str = "", *, shared_only: bool = False) -> Miss | None:
    """The first place where `new` differs from `old`, as a cache miss. None if one is a prefix of the other."""
    for (name, was), (other, now) in zip(_pieces(old, shared_only), _pieces(new, shared_only), strict=False):
        if was != now:
            at = next(n for n, pair in enumerate(zip_longest(was, now)) if pair[0] != pair[1])
            texts = (text[at : at + _SHOWN_CHARS] for text in (was, now))
            block = name if name == other else f"{name}, now {other}"
            return Miss(cause or "it differs from this agent's run before", block, len(was[:at].encode()), *texts)
    return None


def _unexplained(last: TranscriptEntry, call: TranscriptEntry) -> Miss | None:
    sent: int = last.get("input_tokens", 0)
    if not is_a_miss(sent, call.get("cache_read_tokens", sent)):
        return None
    if last["model"] != call["model"]:
        return Miss(f"no byte changed, but the model did, from {last['model']}")
    if (gap := call["at"] - last["at"]) > SHORTEST_LIFE_SECONDS:
        return Miss(f"no byte changed, but {gap / 60:.0f} minutes passed, and the cache may have expired")
    return Miss("no byte changed; the provider did not use its cache")


def _pieces(window: Window, shared_only: bool) -> Iterator[tuple[str, str]]:
    yield "tools", json.dumps(window.tools)
    for part in window.parts:
        if part.kind == "opening":
            for tag, text in _blocks(part):
                if shared_only and part.number and tag not in SHARED:
                    return
                yield tag, text
        else:
            said = part.message["content"] if part.kind != "reply" else json.dumps(part.message, ensure_ascii=False)
            yield f"{'result' if part.kind == 'stub' else part.kind} {part.number}", said


def _blocks(part: Part) -> Iterator[tuple[str, str]]:
    return split(part.message["content"], _LOOSE[part.message["role"]])


def _sizes(window: Window) -> dict[str, int]:
    sizes = Counter({"tools": window.tool_tokens})
    for part in window.parts:
        if part.kind == "opening":
            for tag, text in _blocks(part):
                sizes[tag] += tokens_in(text)
        else:
            sizes[_KINDS.get(part.kind, part.kind)] += part.tokens - image_tokens(part.message)
        if "images" in part.message:
            sizes["images"] += image_tokens(part.message)
    return dict(sizes)
