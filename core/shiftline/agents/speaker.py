"""One turn of a model: compact if that is due, restate what has changed, call, and record the reply."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from shiftline.agents.stops import GaveUp
from shiftline.agents.tools import Bench
from shiftline.config import Model
from shiftline.context import compaction
from shiftline.context.status import Standing, restate
from shiftline.context.transcript import Transcript, account_of
from shiftline.context.window import Entry, Window
from shiftline.models.caller import Caller, Prompt
from shiftline.models.client import Overflow, Refused, Reply, price_of
from shiftline.vault.agents import SUMMARY
from shiftline.vault.store import Unreadable

_ASKING_TOKENS = 300
_ADVICE = "Use a model with a larger window, or shorten the ticket, its skills or AGENTS.md."


@dataclass(frozen=True)
class Speaker:
    """`models` are tried in order. `check` raises when the run must end or wait."""

    caller: Caller
    models: Sequence[Model]
    check: Callable[[], None]

    def take_turn(self, bench: Bench, standing: Standing | None) -> None:
        transcript = bench.transcript
        terms = compaction.Terms(bench.trees.config.context, price_of(self.models[0]), bench.window)
        if not transcript.window.overflowed:
            self._compact(bench, terms, compaction.due(transcript.window, terms))
        while True:
            restate(transcript, standing)
            window = transcript.window
            if terms.window and window.tokens * window.scale > terms.window:
                sizes = f"about {window.tokens * window.scale:,.0f} tokens, and its window takes {terms.window:,}"
                raise GaveUp(f"What the {bench.agent} must keep is {sizes}.", _ADVICE)
            try:
                return self._call(bench, window, partial(keep, transcript))
            except Overflow as error:
                change = None if window.overflowed else compaction.due(window, terms, overflowed=True)
                if change is None:
                    title = f"What the {bench.agent} must keep does not fit its model's context window."
                    raise GaveUp(title, f"{error}\n{_ADVICE}") from None
                self._compact(bench, terms, change)

    def _call(self, bench: Bench, window: Window, take: Callable[[Reply], None]) -> None:
        prompt = Prompt(bench.run, bench.ticket, window.messages, window.tools, window.known, window.marks)
        self.caller.call(bench.trees.config, self.models, prompt, self.check, take, bench.cancelled)

    def _compact(self, bench: Bench, terms: compaction.Terms, change: Entry | None) -> None:
        """The summary is asked for at the end of the history as it is cached, where that still fits."""
        transcript, window = bench.transcript, bench.transcript.window
        if change is None:
            return None
        if "summary" not in change:
            return transcript.append({"compaction": change})

        def record(reply: Reply | None) -> None:
            summary = compaction.summary_of(window, change, str((reply and reply.message.get("content")) or ""))
            transcript.append({"compaction": change | {"summary": summary}, "call": reply and account_of(reply)})

        # Without the note, or a model that will do it, the list of calls has to serve.
        with suppress(Refused, Unreadable):
            fits = "ceiling" not in change and window.tokens * window.scale < (terms.window or 0) - _ASKING_TOKENS
            asked = window if fits else window.after({"compaction": {"stubs": change["stubs"]}})
            words = {"role": "user", "content": bench.vault.note(SUMMARY).body.strip()}
            return self._call(bench, asked.after({"message": words}), record)
        return record(None)


def keep(transcript: Transcript, reply: Reply) -> None:
    """Record a reply whole, mending only what a provider would refuse to be sent back."""
    message = dict(reply.message)
    if not message.get("tool_calls"):
        message.pop("tool_calls", None)
        message["content"] = message.get("content") or "(no reply)"
    for call in message.get("tool_calls", []):
        if not _is_object(call["function"].get("arguments")):
            call["function"]["arguments"] = "{}"
    transcript.append({"message": message, "call": account_of(reply), "cut_short": reply.cut_short})


def _is_object(arguments: str | None) -> bool:
    try:
        return isinstance(json.loads(arguments or ""), dict)
    except (ValueError, RecursionError):
        return False
