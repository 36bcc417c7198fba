"""The loop that every agent runs on. Its whole state is its transcript, so it can be resumed at any point."""

import json
from collections.abc import Callable, Sequence
from functools import partial

from shiftline.agents.stops import GaveUp
from shiftline.agents.toolbox import Answer, H, HandedOff, Toolbox, V
from shiftline.agents.tools import Bench
from shiftline.agents.watchdog import watch
from shiftline.config import Model
from shiftline.context.assembly import message_block
from shiftline.context.transcript import Transcript
from shiftline.disk import patiently
from shiftline.journal.events import OPERATOR, Posted
from shiftline.models.caller import Caller, Prompt
from shiftline.models.client import Reply

MAX_BAD_HANDOFFS = 3
MAX_SILENT_TURNS = 3
_READ_FIRST = "Not accepted yet: the operator has sent a message, which follows. Act on it, then hand off again."


def converse(
    transcript: Transcript, toolbox: Toolbox[H, V], caller: Caller, models: Sequence[Model], check: Callable[[], None]
) -> V:
    """Go on until a hand-off is accepted. `check` raises when the run must end or wait."""
    bench = toolbox.bench
    while True:
        for call in transcript.unanswered():
            check()
            waits = call["function"].get("name") == toolbox.handoff.name and _unheard(transcript, bench, OPERATOR)
            result = Answer(_READ_FIRST) if waits else toolbox.use(call, transcript)
            if isinstance(result, HandedOff):
                return result.value
            patiently(partial(transcript.answer, call, result.text, result.mark), bench.cancelled)
        _steer(transcript, toolbox.handoff.name)
        _enforce_limits(transcript, bench.agent, bench.trees.config.budget.run_turns)
        watch(transcript, bench)
        check()
        for seq, post in _unheard(transcript, bench):
            transcript.say(str(message_block(post.sender, post.text)), heard=seq)
        toolbox.report("thinking")
        known = tuple(transcript.last("counted", (0, 0)))
        prompt = Prompt(bench.run, bench.ticket, transcript.messages, transcript.tools, known)
        caller.call(bench.trees.config, models, prompt, check, partial(keep, transcript), bench.cancelled)


def _unheard(transcript: Transcript, bench: Bench, sender: str | None = None) -> list[tuple[int, Posted]]:
    """The ticket's messages that this run has yet to read. The operator's are for every agent on the ticket."""
    entries = bench.journal.entries([Posted], ticket=bench.ticket, after=transcript.last("heard", 0))
    posts = [(entry.seq, entry.event) for entry in entries if isinstance(entry.event, Posted)]
    return [
        (seq, post)
        for seq, post in posts
        if (post.to == bench.agent or post.sender == OPERATOR) and sender in (None, post.sender)
    ]


def keep(transcript: Transcript, reply: Reply) -> None:
    """Record a reply whole, mending only what a provider would refuse to be sent back."""
    message = dict(reply.message)
    if not message.get("tool_calls"):
        message.pop("tool_calls", None)
        message["content"] = message.get("content") or "(no reply)"
    for call in message.get("tool_calls", []):
        if not _is_object(call["function"].get("arguments")):
            call["function"]["arguments"] = "{}"
    usage = reply.usage
    counted = usage and [len(transcript.messages) + 1, usage.input_tokens + usage.output_tokens]
    transcript.append({"message": message, "counted": counted, "cut_short": reply.cut_short})


def _is_object(arguments: str | None) -> bool:
    try:
        return isinstance(json.loads(arguments or ""), dict)
    except (ValueError, RecursionError):
        return False


def _steer(transcript: Transcript, handoff: str) -> None:
    role = transcript.messages[-1]["role"]
    cut = (
        "Your reply was cut off at the length limit. Do it in smaller pieces. " if transcript.last("cut_short") else ""
    )
    if role == "assistant":
        transcript.say(f"{cut}Only tool calls have any effect. Use a tool, and end with `{handoff}`.", mark="silent")
    elif role == "tool" and cut:
        transcript.say(cut.strip())


def _enforce_limits(transcript: Transcript, agent: str, turns: int) -> None:
    if transcript.count("refused") >= MAX_BAD_HANDOFFS:
        last = next(entry for entry in reversed(transcript.entries) if entry.get("mark") == "refused")
        raise GaveUp(f"The {agent}'s hand-off was refused {MAX_BAD_HANDOFFS} times.", last["message"]["content"])
    replies = [message for message in transcript.messages if message["role"] == "assistant"][-MAX_SILENT_TURNS:]
    if len(replies) == MAX_SILENT_TURNS and not any("tool_calls" in reply for reply in replies):
        raise GaveUp(
            f"The {agent}'s model used no tool in {MAX_SILENT_TURNS} replies; it may be too weak for this job.",
            f"Its last reply:\n{str(replies[-1]['content'])[:600]}",
        )
    if transcript.turns >= turns:
        raise GaveUp(f"The {agent} did not finish in {turns} turns.", "Split the ticket, or raise budget.run_turns.")
