"""The loop that every agent runs on. Its whole state is its transcript, so it can be resumed at any point."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from shiftline.agents.run import AgentRun
from shiftline.agents.stops import MAX_BAD_HANDOFFS, GaveUp
from shiftline.agents.toolbox import HandedOff, Toolbox, V
from shiftline.agents.tools.base import AnyTool, Tool
from shiftline.agents.turn import take_turn
from shiftline.agents.watchdog import watch
from shiftline.context.assembly import for_tools, message_block, opening
from shiftline.context.blocks import Block
from shiftline.context.run_status import RunStatus
from shiftline.context.transcript import Transcript
from shiftline.context.window import TranscriptEntry
from shiftline.disk import retry_on_disk_error
from shiftline.errors import extra
from shiftline.journal.events import OPERATOR
from shiftline.log import log
from shiftline.models.failures import Refused
from shiftline.models.images import Attachment
from shiftline.vault.agents import OUTSIDE_NOTE

MAX_SILENT_TURNS = 3


@dataclass(frozen=True)
class Opening:
    """What a new run is sent. `rules` follow the agent's instructions, and fit with `goal` in `room` tokens."""

    goal: Sequence[Block]
    rules: Sequence[Block] = ()
    room: float = math.inf
    images: Sequence[Attachment] = ()
    # The names of tools that the model is not told of.
    undeclared: Sequence[str] = ()
    # Recorded in the transcript, and not sent.
    facts: Mapping[str, Any] = field(default_factory=dict)


def run_agent(
    run: AgentRun,
    make_opening: Callable[[], Opening],
    tools: Sequence[AnyTool],
    hand_off: Tool[V],
    status: Callable[[], RunStatus | None] = lambda: None,
) -> V:
    """Start the run, or resume it if it has a transcript, and return what the accepted hand-off returns.

    An outside agent has tools of its own, and the function of `hand_off` is given its closing words.
    """
    if not run.transcript.entries:
        _begin(run, make_opening(), [] if run.agent.command else [*tools, hand_off])
    if run.agent.command:
        value: V = extra("shiftline.agents.acp.session", "acp").Session(run, hand_off.function).finish()
        return value
    return _take_turns(run, Toolbox(run, {tool.name: tool for tool in tools}, hand_off), status)


def on_each_model(run: AgentRun, attempt: Callable[[AgentRun], V]) -> V:
    """Make the `attempt` with each of the agent's models until one succeeds. A ticket's runs move up by themselves."""
    for number, model in enumerate(list(run.agent.ladder(run.config).values())[1:], 2):
        try:
            return attempt(run)
        except (GaveUp, Refused) as error:
            log.info("%s moves up to %s: %s", run.id, model.name, error)
        run = replace(run, models=run.agent.with_fallback(run.config, model), suffix=f".model-{number}")
    return attempt(run)


def _begin(run: AgentRun, given: Opening, tools: Sequence[Tool[Any]]) -> None:
    declared = {tool.name: tool.declaration for tool in tools if tool.name not in given.undeclared}
    if run.agent.command:
        instructions = run.vault.note(OUTSIDE_NOTE).body.strip()
    else:
        instructions = for_tools(run.agent.instructions, declared)
    messages = opening(instructions, given.rules, given.goal, given.room)
    if given.images:
        messages[-1]["images"] = list(given.images)
    run.transcript.begin(messages, list(declared.values()), **given.facts)


def _take_turns(run: AgentRun, toolbox: Toolbox[V], status: Callable[[], RunStatus | None]) -> V:
    transcript = run.transcript
    while True:
        for call in transcript.unanswered():
            run.raise_if_stopped()
            result = toolbox.use(call)
            if isinstance(result, HandedOff):
                return result.value
            answer = partial(transcript.answer, call, result.text, result.mark, result.lasts, result.images)
            retry_on_disk_error(answer, run.cancelled)
        _steer(transcript, toolbox)
        _enforce_limits(run)
        watch(run)
        for seq, post in run.record.unread():
            transcript.say(str(message_block(post.sender, post.text)), heard=seq, lasts=post.sender == OPERATOR)
        run.record.report("thinking")
        take_turn(run, status())


def _steer(transcript: Transcript, toolbox: Toolbox[V]) -> None:
    """Tell the model if its last reply called no tool, or was cut off."""
    role, hand_off = transcript.messages[-1]["role"], toolbox.hand_off.name
    cut = (
        "Your reply was cut off at the length limit. Do it in smaller pieces. " if transcript.last("cut_short") else ""
    )
    if role == "assistant" and not toolbox.tools:
        transcript.say(f"{cut}Only a call to `{hand_off}` has any effect.", mark="silent")
    elif role == "assistant":
        transcript.say(f"{cut}Only tool calls have any effect. Use a tool, and end with `{hand_off}`.", mark="silent")
    elif role == "tool" and cut:
        transcript.say(cut.strip())


def _enforce_limits(run: AgentRun) -> None:
    transcript, agent, own_turns = run.transcript, run.agent.name, run.agent.role.turns
    if transcript.count("refused") >= MAX_BAD_HANDOFFS:
        last = next(entry for entry in reversed(transcript.entries) if entry.get("mark") == "refused")
        raise GaveUp(f"The {agent}'s hand-off was refused {MAX_BAD_HANDOFFS} times.", last["message"]["content"])
    latest = [entry for entry in transcript.entries if entry.get("message", {}).get("role") == "assistant"]
    latest = latest[-MAX_SILENT_TURNS:]
    replies = [entry["message"] for entry in latest]
    if len(latest) == MAX_SILENT_TURNS and latest[-1].get("cut_short") and all(map(_has_no_usable_call, latest)):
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
    if transcript.turns >= (turns := own_turns or run.config.budget.run_turns):
        advice = "Split the ticket, or raise budget.run_turns." if run.ticket else "Raise budget.run_turns."
        raise GaveUp(f"The {agent} did not finish in {turns} turns.", "" if own_turns else advice)


def _has_no_usable_call(entry: TranscriptEntry) -> bool:
    """True for a reply with no tool call, or whose calls all lost their arguments when it was cut off."""
    calls = entry["message"].get("tool_calls", [])
    return all(entry.get("cut_short") and call["function"]["arguments"] == "{}" for call in calls)
