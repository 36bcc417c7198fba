"""Decides when to shorten a run's history and what to drop. It only returns the entry to record."""

import json
import math
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from shiftline.config import ContextSettings
from shiftline.config.models import Price
from shiftline.context.blocks import GATHERED, Block, split
from shiftline.context.window import Part, TranscriptEntry, Window
from shiftline.models.caching import Message

PRICE, WINDOW, OVERFLOW = "price", "window", "overflow"
SUMMARY_TOKENS = 1500
# The most of a window that one result may take.
RESULT_SHARE = 1 / 8
_FULL = 0.9
_SMALLEST_WORTH_A_STUB = 60
_MOST_LISTED_CALLS = 40
# Where there is no price, as on a local server, a cache saves time in about this proportion.
_USUAL = Price(input=1, output=1, cache_read=0.1, cache_write=1.25)
_LEFT_OUT = "[The product's files were left out to fit your window. Use `read` and `search`.]"


@dataclass(frozen=True)
class Terms:
    """What decides when to compact. `window` is in the provider's tokens."""

    settings: ContextSettings
    price: Price | None
    window: int | None

    def ceiling(self, window: Window) -> float:
        """The size, by our estimate, that a request should stay under."""
        return min(self.window * _FULL / window.scale if self.window else math.inf, window.ceiling or math.inf)


def due(window: Window, terms: Terms, *, overflowed: bool = False) -> TranscriptEntry | None:
    """The compaction to make before the next request, if any. If its `summary` is empty, the caller writes one."""
    ceiling = window.tokens * _FULL if overflowed else terms.ceiling(window)
    if window.tokens <= ceiling:
        return _compaction_to_save_money(window, terms)
    # Aim halfway between the ceiling and the opening, so that the next compaction is far off.
    target = (ceiling + min(window.opening_tokens, ceiling)) / 2
    target = min(target, window.accepted or target) if overflowed else target
    limit = terms.window / window.scale if terms.window and not overflowed else ceiling / _FULL
    options = [
        (size_after(window, change), change) for change in _options_by_depth(window, terms.settings.keep_results)
    ]
    # If no option reaches the target, take the mildest one that comes close to the smallest.
    least = min(size for size, _ in options)
    slack = 0 if overflowed else window.tokens * (1 - _FULL)
    enough = target if least <= target else max(min(least + slack, limit), least)
    size, change = next((size, change) for size, change in options if size <= enough)
    if size >= (ceiling if overflowed else limit):
        size, change = _dropping_unseen(window, limit, (size, change))
    if overflowed:
        return change | {"reason": OVERFLOW, "ceiling": int(ceiling)} if size < window.tokens else None
    return change | {"reason": WINDOW} if size < window.tokens * _FULL or size <= limit < window.tokens else None


def size_after(window: Window, change: TranscriptEntry) -> int:
    after = window.after({"compaction": change})
    return after.tokens + (summary_room(window) if change.get("summary") == "" else 0)


def summary_room(window: Window) -> int:
    return min(SUMMARY_TOKENS, (window.tokens - window.opening_tokens) // 8)


def summary_of(window: Window, change: TranscriptEntry, said: str) -> str:
    """The model's new summary, or else its previous one, followed by a list of the latest dropped calls."""
    calls = calls_of((part.number, part.message) for part in window.parts)
    dropped, room = set(change["dropped"]), summary_room(window)
    earlier = next((part.message["content"] for part in window.parts if part.kind == "summary"), "")
    listed = [f"{number} {label(call)}" for number, call in calls.items() if number in dropped][-_MOST_LISTED_CALLS:]
    notes = said.strip() or earlier.partition("<summary>")[2].partition("</summary>")[0].strip()
    blocks = [Block("summary", notes, max(room * 2 // 3, 50)), Block("calls", "\n".join(listed), max(room // 3, 50))]
    lead = "Earlier turns were dropped. Any summary is your own, unchecked. `fetch` returns a result by its number."
    return "\n\n".join([lead, *(str(block) for block in blocks if block.text)])


def calls_of(messages: Iterable[tuple[int, Message]]) -> dict[int, Message]:
    """The call that each result answers, by the result's number."""
    calls: dict[int, Message] = {}
    pending: list[Message] = []
    for number, message in messages:
        if message["role"] == "assistant":
            pending = [call["function"] for call in message.get("tool_calls", [])]
        elif message["role"] == "tool" and pending:
            calls[number] = pending.pop(0)
    return calls


def label(call: Message) -> str:
    subject = " ".join(written_paths(call)) or next(iter(json.loads(call["arguments"]).values()), "")
    return " ".join(f"{call.get('name')} {subject}"[:80].split())


def written_paths(call: Message) -> list[str]:
    """The files that a call of `write` or `edit` names. Its arguments may be of any shape."""
    if call.get("name") not in ("write", "edit"):
        return []
    arguments = json.loads(call["arguments"])
    edits = arguments.get("edits")
    parts = [edit for edit in edits if isinstance(edit, dict)] if edits and isinstance(edits, list) else [arguments]
    paths = (part.get("path") or arguments.get("path") for part in parts)
    return list(dict.fromkeys(posixpath.normpath(str(path)) for path in paths if path))


def _compaction_to_save_money(window: Window, terms: Terms) -> TranscriptEntry | None:
    """A compaction that drops old results to save money, or None. Keeping them costs a cache read every turn, and
    dropping them costs one cache write. They are dropped once the reads have cost as much as that write would."""
    parts, keep, start = window.parts, terms.settings.keep_results, window.marks.anchors[-1] + 1
    old = [position for position in _old_results(parts, keep) if position >= start]
    saved = sum(parts[position].tokens for position in old)
    if saved * window.scale < terms.settings.bulk_tokens:
        return None
    price = terms.price if terms.price and terms.price.input else _USUAL
    read = price.input if price.cache_read is None else price.cache_read
    rewritten = sum(part.tokens for part in parts[start:]) - saved
    turns = [position for position, part in enumerate(parts) if part.kind == "reply"][:-keep]
    held = sum(parts[position].tokens * sum(turn > position for turn in turns) for position in old)
    if held * read < rewritten * (max(price.input, price.cache_write or 0) - read):
        return None
    return _stubbing(parts, old) | {"reason": PRICE}


def _options_by_depth(window: Window, keep: int) -> Iterator[TranscriptEntry]:
    """Compactions that drop more and more: outdated results, old results, the product's files, then whole turns."""
    parts, keeps = window.parts, sorted({keep, min(keep, 2), 1}, reverse=True)
    stale = list(_outdated(parts))
    stubbings = {number: _stubbing(parts, [*stale, *_old_results(parts, number)]) for number in keeps}
    yield from stubbings.values()
    goal = list(split(parts[1].message["content"], ""))
    lean = "\n\n".join([_LEFT_OUT, *(text for tag, text in goal if tag not in GATHERED)])
    shorter = {"goal": lean} if any(tag in GATHERED for tag, _ in goal) else {}
    yield stubbings[1] | shorter
    for number, stubbing in stubbings.items():
        if folded := _summarizable(parts, number):
            yield stubbing | shorter | {"dropped": sorted({*stubbing["dropped"], *folded}), "summary": ""}


def _dropping_unseen(
    window: Window, limit: float, otherwise: tuple[int, TranscriptEntry]
) -> tuple[int, TranscriptEntry]:
    """As a last resort, drop the results that the model has not seen yet, if that leaves room to fetch one."""
    size, change = otherwise
    stubs = _stubbing(window.parts, list(_old_results(window.parts, 0, unseen=True)))["stubs"]
    deeper: list[TranscriptEntry] = [change | {"stubs": stubs}]
    deeper.append(deeper[0] | {"dropped": sorted({*change["dropped"], *_summarizable(window.parts, 0)}), "summary": ""})
    sizes = ((size_after(window, option), option) for option in deeper)
    return next((option for option in sizes if option[0] <= limit * (1 - RESULT_SHARE)), (size, change))


def _stubbing(parts: Sequence[Part], positions: list[int]) -> TranscriptEntry:
    """Replace these results with stubs. Every status is dropped too, since a new one follows a compaction."""
    numbers = [parts[position].number for position in sorted(set(positions))]
    return {
        "stubs": {str(number): f"[Dropped. fetch(result={number}) returns it.]" for number in numbers},
        "dropped": [part.number for part in parts if part.kind == "status"],
    }


def _old_results(parts: Sequence[Part], keep: int, *, unseen: bool = False) -> Iterator[int]:
    """The positions of the results worth replacing by a stub: large, seen by the model, and before the last `keep`."""
    results = [position for position, part in enumerate(parts) if part.message["role"] == "tool"]
    seen = len(parts) if unseen else max((n for n, part in enumerate(parts) if part.kind == "reply"), default=0)
    lasting = {parts[position].message["content"]: position for position in results if parts[position].lasts}
    for position in results[: max(len(results) - keep, 0)]:
        if position < seen and position not in lasting.values() and _is_worth_a_stub(parts[position]):
            yield position


def _is_worth_a_stub(part: Part) -> bool:
    """A result that points to others would grow to its whole size once they are dropped."""
    return part.tokens >= _SMALLEST_WORTH_A_STUB or bool(part.points_to)


def _outdated(parts: Sequence[Part]) -> Iterator[int]:
    """Results of calls that were made again, and reads of files that were written since."""
    calls = calls_of((part.number, part.message) for part in parts)
    later_calls: set[str] = set()
    written_later: set[str] = set()
    for position, part in reversed(list(enumerate(parts))):
        if call := calls.get(part.number):
            key = f"{call.get('name')} {call['arguments']}"
            path = posixpath.normpath(str(json.loads(call["arguments"]).get("path")))
            superseded = key in later_calls or (call.get("name") == "read" and path in written_later)
            if superseded and not part.lasts and _is_worth_a_stub(part):
                yield position
            later_calls.add(key)
            written_later.update(written_paths(call))


def _summarizable(parts: Sequence[Part], keep: int) -> list[int]:
    """The parts that a summary may replace: whole turns, up to those that hold the last `keep` results."""
    turns: list[list[Part]] = []
    for part in parts:
        if part.message["role"] == "tool":
            turns[-1].append(part)
        elif part.kind not in ("opening", "summary"):
            turns.append([part])
    while turns and keep > 0:
        keep -= len(turns.pop()) - 1
    return [part.number for turn in turns if not any(part.lasts for part in turn) for part in turn]
