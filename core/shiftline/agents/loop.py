"""The loop that every agent runs on. Its whole state is its transcript, so it can be resumed at any point."""

from collections.abc import Callable
from functools import partial

from shiftline.agents.speaker import Speaker
from shiftline.agents.stops import GaveUp
from shiftline.agents.toolbox import Answer, H, HandedOff, Toolbox, V
from shiftline.agents.tools import Bench
from shiftline.agents.watchdog import watch
from shiftline.context.assembly import message_block
from shiftline.context.status import Standing
from shiftline.context.transcript import Transcript
from shiftline.disk import patiently
from shiftline.journal.events import OPERATOR, Posted

MAX_BAD_HANDOFFS = 3
MAX_SILENT_TURNS = 3
_READ_FIRST = "Not accepted yet: the operator has sent a message, which follows. Act on it, then hand off again."


def converse(
    toolbox: Toolbox[H, V], speaker: Speaker, turns: int, standing: Callable[[], Standing | None] = lambda: None
) -> V:
    """Go on until a hand-off is accepted, for at most `turns`."""
    bench, transcript = toolbox.bench, toolbox.bench.transcript
    while True:
        for call in transcript.unanswered():
            speaker.check()
            waits = call["function"].get("name") == toolbox.handoff.name and unheard(transcript, bench, OPERATOR)
            result = Answer(_READ_FIRST) if waits else toolbox.use(call)
            if isinstance(result, HandedOff):
                return result.value
            patiently(partial(transcript.answer, call, result.text, result.mark, result.lasts), bench.cancelled)
        _steer(transcript, toolbox.handoff.name)
        _enforce_limits(transcript, bench.agent, turns)
        watch(transcript, bench)
        for seq, post in unheard(transcript, bench):
            transcript.say(str(message_block(post.sender, post.text)), heard=seq, lasts=post.sender == OPERATOR)
        toolbox.report("thinking")
        speaker.take_turn(bench, standing())


def unheard(transcript: Transcript, bench: Bench, sender: str | None = None) -> list[tuple[int, Posted]]:
    """The ticket's messages that this run has yet to read. The operator's are for every agent on the ticket."""
    entries = bench.journal.entries([Posted], ticket=bench.ticket, after=transcript.last("heard", 0))
    posts = [(entry.seq, entry.event) for entry in entries if isinstance(entry.event, Posted)]
    return [
        (seq, post)
        for seq, post in posts
        if (post.to == bench.agent or post.sender == OPERATOR) and sender in (None, post.sender)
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
    replies = [message for message in transcript.messages if message["role"] == "assistant"][-MAX_SILENT_TURNS:]
    if len(replies) == MAX_SILENT_TURNS and not any("tool_calls" in reply for reply in replies):
        raise GaveUp(
            f"The {agent}'s model used no tool in {MAX_SILENT_TURNS} replies; it may be too weak for this job.",
            f"Its last reply:\n{str(replies[-1]['content'])[:600]}",
        )
    if transcript.turns >= turns:
        raise GaveUp(f"The {agent} did not finish in {turns} turns.", "Split the ticket, or raise budget.run_turns.")
