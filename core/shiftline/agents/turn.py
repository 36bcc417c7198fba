"""One turn of a model: compact if that is due, restate what has changed, call, and record the reply."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from shiftline.agents.stops import GaveUp
from shiftline.agents.tools.context import RunContext
from shiftline.config import Model
from shiftline.context import compaction
from shiftline.context.run_status import RunStatus, restate
from shiftline.context.transcript import Transcript, account_of
from shiftline.context.window import Entry, Window
from shiftline.log import log
from shiftline.models.caller import Caller
from shiftline.models.catalog import price_of
from shiftline.models.client import Reply
from shiftline.models.failures import Overflow, Refused, StaleReasoning
from shiftline.models.history import without_claudes_thinking
from shiftline.vault.agents import SUMMARY
from shiftline.vault.store import Unreadable

_ASKING_TOKENS = 300
_ADVICE = "Use a model with a larger window, or shorten the ticket, its skills or AGENTS.md."


@dataclass(frozen=True)
class TurnTaker:
    """`models` are tried in order. `check` raises when the run must end or wait."""

    caller: Caller
    models: Sequence[Model]
    check: Callable[[], None]

    def take_turn(self, context: RunContext, standing: RunStatus | None) -> None:
        transcript = context.transcript
        terms = compaction.Terms(context.config.context, price_of(self.models[0]), context.window)
        if not transcript.window.overflowed:
            self._compact(context, terms, compaction.due(transcript.window, terms))
        while True:
            restate(transcript, standing)
            window = transcript.window
            if terms.window and window.tokens * window.scale > terms.window:
                sizes = f"about {window.tokens * window.scale:,.0f} tokens, and its window takes {terms.window:,}"
                raise GaveUp(f"What the {context.agent} must keep is {sizes}.", _ADVICE)
            try:
                return self._call(context, window, partial(keep, transcript))
            except StaleReasoning as error:
                if not any(part.author for part in window.parts):
                    raise
                log.warning("%s goes on without its earlier reasoning: %s", context.run, error)
                transcript.append({"reasoning_dropped": str(error)})
            except Overflow as error:
                change = None if window.overflowed else compaction.due(window, terms, overflowed=True)
                if change is None:
                    title = f"What the {context.agent} must keep does not fit its model's context window."
                    raise GaveUp(title, f"{error}\n{_ADVICE}") from None
                self._compact(context, terms, change)

    def _call(self, context: RunContext, window: Window, take: Callable[[Reply], None]) -> None:
        prompt = replace(window.prompt(context.run, context.ticket), read_image=context.vault.artifacts.read)
        self.caller.call(context.config, self.models, prompt, self.check, take, context.cancelled)

    def _compact(self, context: RunContext, terms: compaction.Terms, change: Entry | None) -> None:
        """The summary is asked for at the end of the history as it is cached, where that still fits."""
        transcript, window = context.transcript, context.transcript.window
        if change is None:
            return None
        if "summary" not in change:
            return transcript.append({"compaction": change})

        def record(reply: Reply | None) -> None:
            summary = compaction.summary_of(window, change, str((reply and reply.message.get("content")) or ""))
            transcript.append({"compaction": change | {"summary": summary}, "call": reply and account_of(reply)})

        try:
            fits = "ceiling" not in change and window.tokens * window.scale < (terms.window or 0) - _ASKING_TOKENS
            asked = window if fits else window.after({"compaction": {"stubs": change["stubs"]}})
            words = {"role": "user", "content": context.vault.note(SUMMARY).body.strip()}
            return self._call(context, asked.after({"message": words}), record)
        except (Refused, Unreadable) as error:
            log.info("%s gets a list of its calls in place of a summary: %s", context.run, error)
            return record(None)


def keep(transcript: Transcript, reply: Reply) -> None:
    """Record a reply whole, changing only what a provider would refuse to be sent back."""
    message = dict(reply.message)
    if not message.get("tool_calls"):
        message.pop("tool_calls", None)
        if not (message.get("content") or "").strip():
            # A message may not be empty, and Claude's thinking is not valid beside text that it did not write.
            message = without_claudes_thinking(message) | {"content": "(no reply)"}
    for call in message.get("tool_calls", []):
        if not _is_object(call["function"].get("arguments")):
            call["function"]["arguments"] = "{}"
    limit = {"max_tokens": reply.max_tokens} if reply.cut_short else {}
    # `strict` says that an unknown argument in these calls is an error.
    facts = {"call": account_of(reply), "cut_short": reply.cut_short, "strict": True, **limit}
    transcript.append({"message": message, **facts})


def _is_object(arguments: str | None) -> bool:
    try:
        return isinstance(json.loads(arguments or ""), dict)
    except (ValueError, RecursionError):
        return False
