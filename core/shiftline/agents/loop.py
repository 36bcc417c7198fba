"""The loop that every agent runs on. Its whole state is its transcript, so it can be resumed at any point."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from shiftline.agents.stops import GaveUp
from shiftline.agents.toolbox import Answer, H, HandedOff, Toolbox, V
from shiftline.agents.tools.context import RunContext
from shiftline.agents.turn import TurnTaker
from shiftline.agents.watchdog import watch
from shiftline.context.assembly import message_block
from shiftline.context.run_status import RunStatus
from shiftline.context.transcript import Transcript
from shiftline.context.window import Entry
from shiftline.disk import retry_on_disk_error
from shiftline.journal.events import OPERATOR, Posted

MAX_BAD_HANDOFFS = 3
MAX_SILENT_TURNS = 3
_READ_FIRST = "Not accepted yet: the operator has sent a message, which follows. Act on it, then hand off again."


def run_agent(
    toolbox: Toolbox[H, V], turn_taker: TurnTaker, turns: int, standing: Callable[[], RunStatus | None] = lambda: None
) -> V:
    """Go on until a hand-off is accepted, for at most `turns`."""
    with closing(toolbox.context.throwaway):
        return _take_turns(toolbox, turn_taker, turns, standing)


def _take_turns(
    toolbox: Toolbox[H, V], turn_taker: TurnTaker, turns: int, standing: Callable[[], RunStatus | None]
) -> V:
    context, transcript = toolbox.context, toolbox.context.transcript
    while True:
        for call in transcript.unanswered():
            turn_taker.check()
            waits = call["function"].get("name") == toolbox.handoff.name and unheard(transcript, context, OPERATOR)
            result = Answer(_READ_FIRST) if waits else toolbox.use(call)
            if isinstance(result, HandedOff):
                return result.value
            retry_on_disk_error(
                partial(transcript.answer, call, result.text, result.mark, result.lasts, result.images),
                context.cancelled,
            )
        _steer(transcript, toolbox.handoff.name)
        _enforce_limits(transcript, context.agent, turns)
        watch(transcript, context)
        for seq, post in unheard(transcript, context):
            transcript.say(str(message_block(post.sender, post.text)), heard=seq, lasts=post.sender == OPERATOR)
        toolbox.report("thinking")
        turn_taker.take_turn(context, standing())


def unheard(transcript: Transcript, context: RunContext, sender: str | None = None) -> list[tuple[int, Posted]]:
    """The ticket's messages that this run has yet to read. The operator's are for every agent on the ticket."""
    entries = context.journal.entries([Posted], ticket=context.ticket, after=transcript.last("heard", 0))
    posts = [(entry.seq, entry.event) for entry in entries if isinstance(entry.event, Posted)]
    return [
        (seq, post)
        for seq, post in posts
        if (post.to == context.agent or post.sender == OPERATOR) and sender in (None, post.sender)
    ]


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
    latest = [entry for entry in transcript.entries if entry.get("message", {}).get("role") == "assistant"]
    latest = latest[-MAX_SILENT_TURNS:]
    replies = [entry["message"] for entry in latest]
    if len(latest) == MAX_SILENT_TURNS and latest[-1].get("cut_short") and all(map(_came_to_nothing, latest)):
        tokens = latest[-1].get("max_tokens")
        limit = f"the output limit of {tokens:,} tokens" if tokens else "the output limit"
        raise GaveUp(
            f"The {agent}'s model reached {limit} before it finished a tool call.",
            "Reasoning counts against that limit. Raise max_output_tokens in the model's table, or lower its "
            "reasoning effort. A budget that is nearly spent also lowers the limit.",
        )
    if len(replies) == MAX_SILENT_TURNS and not any("tool_calls" in reply for reply in replies):
        raise GaveUp(
            f"The {agent}'s model used no tool in {MAX_SILENT_TURNS} replies; it may be too weak for this job.",
            f"Its last reply:\n{str(replies[-1]['content'])[:600]}",
        )
    if transcript.turns >= turns:
        raise GaveUp(f"The {agent} did not finish in {turns} turns.", "Split the ticket, or raise budget.run_turns.")


def _came_to_nothing(entry: Entry) -> bool:
    """A reply with no tool call, or whose only calls lost their arguments when it was cut off."""
    calls = entry["message"].get("tool_calls", [])
    return all(entry.get("cut_short") and call["function"]["arguments"] == "{}" for call in calls)
