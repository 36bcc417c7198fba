"""One turn of a model: compact if that is due, restate what has changed, call, and record the reply."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp
from shiftline.config.models import Model
from shiftline.context import compaction
from shiftline.context.run_status import RunStatus, restate
from shiftline.context.transcript import Transcript, account_of
from shiftline.context.window import TranscriptEntry, Window
from shiftline.errors import Later
from shiftline.log import ignoring, log
from shiftline.models.catalog import price_of, window_of
from shiftline.models.client import ModelReply
from shiftline.models.failures import ModelError, Overflow, Refused, StaleReasoning
from shiftline.models.history import without_claudes_thinking
from shiftline.models.prices import Usage, cost, worst_case
from shiftline.vault.agents import read_summary
from shiftline.vault.store import Unreadable

_ASKING_TOKENS = 300
# The length of a usual summary, with its reasoning.
_SUMMARY_TOKENS = 1500
_SUMMARY = "summary"
_ADVICE = "Use a model with a larger window, or shorten the ticket, its skills or AGENTS.md."


def take_turn(run: AgentRun, status: RunStatus | None) -> None:
    transcript = run.transcript
    terms = compaction.Terms(run.config.context, price_of(run.models[0]), run.window)
    if not transcript.window.overflowed:
        _compact(run, terms, compaction.due(transcript.window, terms))
    while True:
        restate(transcript, status)
        window = transcript.window
        if terms.window and window.tokens * window.scale > terms.window:
            sizes = f"about {window.tokens * window.scale:,.0f} tokens, and its window takes {terms.window:,}"
            raise GaveUp(f"What the {run.agent.name} must keep is {sizes}.", _ADVICE)
        try:
            return _call(run, window, partial(keep, transcript))
        except StaleReasoning as error:
            if not any(part.author for part in window.parts):
                raise
            log.warning("%s goes on without its earlier reasoning: %s", run.id, error)
            transcript.append({"reasoning_dropped": str(error)})
        except Overflow as error:
            change = None if window.overflowed else compaction.due(window, terms, overflowed=True)
            if change is None:
                title = f"What the {run.agent.name} must keep does not fit its model's context window."
                raise GaveUp(title, f"{error}\n{_ADVICE}") from None
            _compact(run, terms, change)


def _call(run: AgentRun, window: Window, take: Callable[[ModelReply], None]) -> None:
    prompt = window.prompt(run.id, run.ticket)
    prompt = replace(prompt, read_image=run.vault.artifacts.read, on_arguments=run.on_arguments, errand=run.errand)
    run.caller.call(run.config, run.models, prompt, run.raise_if_stopped, take, run.cancelled)


def _compact(run: AgentRun, terms: compaction.Terms, change: TranscriptEntry | None) -> None:
    """Apply a compaction. Any summary is requested on the unchanged history if that fits, to reuse the cache."""
    transcript, window = run.transcript, run.transcript.window
    if change is None:
        return None
    if "summary" not in change:
        return transcript.append({"compaction": change})

    def record(reply: ModelReply | None) -> None:
        summary = compaction.summary_of(window, change, str((reply and reply.message.get("content")) or ""))
        transcript.append({"compaction": change | {"summary": summary}, "call": reply and account_of(reply)})

    try:
        fits = "ceiling" not in change and window.tokens * window.scale < (terms.window or 0) - _ASKING_TOKENS
        asked = window if fits else window.after({"compaction": {"stubs": change["stubs"]}})
        words, name = read_summary(run.vault)
        asked = asked.after({"message": {"role": "user", "content": words}})
        if writer := _cheaper_writer(run, name, asked):
            with ignoring(ModelError, Later, doing=f"get a summary from {writer.name}"):
                return _call(replace(run, models=[writer], errand=_SUMMARY), asked, record)
        return _call(replace(run, errand=_SUMMARY), asked, record)
    except (Refused, Unreadable) as error:
        log.info("%s gets a list of its calls in place of a summary: %s", run.id, error)
        return record(None)


def _cheaper_writer(run: AgentRun, name: str, asked: Window) -> Model | None:
    """The model of this name, if it should write the summary. It reads afresh what the run's own model has cached.

    A run that judges the work, or whose model is on a server of its own, is summarised by that model.
    """
    own, other = run.models[0], run.config.models.get(name)
    if other is None or other == own or run.agent.role.independent:
        return None
    tokens = int(asked.tokens * asked.scale)
    if own.api_base not in (None, other.api_base) or tokens > (window_of(other) or math.inf):
        return None
    own_price, other_price = price_of(own, tokens), price_of(other, tokens)
    if not (own_price and other_price):
        return other
    cached = tokens if (run.transcript.last("call") or {}).get("cache_read_tokens") else 0
    is_cheaper = worst_case(other_price, tokens, _SUMMARY_TOKENS) <= cost(
        own_price, Usage(tokens, _SUMMARY_TOKENS, cached)
    )
    return other if is_cheaper else None


def keep(transcript: Transcript, reply: ModelReply) -> None:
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
    transcript.append({"message": message, "call": account_of(reply), "cut_short": reply.cut_short, **limit})


def _is_object(arguments: str | None) -> bool:
    try:
        return isinstance(json.loads(arguments or ""), dict)
    except (ValueError, RecursionError):
        return False
