"""Notices a run that is going nowhere, from its transcript alone: first a nudge, then a stop."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp
from shiftline.context.transcript import Transcript
from shiftline.errors import SharedFailure
from shiftline.sandbox.base import Command

# Each is the count that earns a nudge, and the count that stops the run.
STALE_TURNS = (2, 4)
REFUSED_TURNS = (5, 8)
SAME_FAILURES = (5, 9)
BROKEN_HOOK_CALLS = 3
_LOOKS_BEFORE_A_NUDGE = 2
_FINGERPRINT = "{ git diff HEAD; git ls-files -z -o --exclude-standard | xargs -0r cksum; } | cksum"
# Durations, addresses and temporary names differ between two runs of a command that did the same.
_NOISE = re.compile(r"\d+\.\d+|\d+ ?m?s\b|0x[0-9a-f]+|/tmp/\S+|\d\d:\d\d:\d\d")


@dataclass(frozen=True)
class AnsweredCall:
    """A call and its result. `key` is equal for two calls that differ only in noise, such as timings."""

    call: str
    result: str
    mark: str | None
    key: str


def watch(run: AgentRun) -> None:
    """Nudge or stop a stuck run. Call it before each model call. Turns before the last `pardoned` do not count."""
    transcript = run.transcript
    turns = list(_turns(transcript))
    if not turns:
        return
    last = turns[-1][-1]
    detail = f"Its last call:\n{last.call[:600]}\n\nThe result:\n{last.result[-1500:]}"
    since_restart = [step for turn in turns[transcript.last("pardoned", 0) :] for step in turn]
    if len(broken := [step for step in since_restart if step.mark == "broken"]) >= BROKEN_HOOK_CALLS:
        transcript.say("The hook was reported to the operator, who may have fixed it. Go on.", pardoned=len(turns))
        title = broken[-1].result.splitlines()[0][:300]
        raise SharedFailure(f"hook:{title.split('`')[1]}", title, broken[-1].result)
    nudges = [entry for entry in transcript.entries if entry.get("mark") == "nudge"]
    for count, (nudge, stop), symptom in _symptoms(run, turns[transcript.last("pardoned", 0) :]):
        nudged = next((entry["turn"] for entry in reversed(nudges) if entry["symptom"] == symptom), None)
        if count >= stop and nudged and nudged < len(turns):
            raise GaveUp(f"The watchdog stopped the {run.agent.name}: it {symptom.format(count)}.", detail)
        if count >= nudge and (nudged is None or (count == nudge and nudged < len(turns))):
            advice = "Try something different, hand off, or say what stops you. If this goes on, the run is stopped."
            text = f"The line's watchdog: this run {symptom.format(count)}. {advice}"
            transcript.say(text, mark="nudge", symptom=symptom, turn=len(turns))
            return


def _symptoms(run: AgentRun, turns: list[list[AnsweredCall]]) -> Iterator[tuple[int, tuple[int, int], str]]:
    seen, since_change, stale = Counter[str](), set[str](), 0
    for turn in turns:
        stale = stale + 1 if all(step.key in since_change for step in turn) else 0
        # After a new call that may have changed a file, repeating an earlier call is no longer stale.
        if any(step.key not in seen and step.call.startswith(("write ", "edit ", "run ")) for step in turn):
            since_change = set()
        since_change.update(step.key for step in turn)
        seen.update(step.key for step in turn)
    yield stale, STALE_TURNS, "only repeated earlier calls, with the same results, for {} turns"
    refused = takewhile(lambda turn: all(step.mark in ("error", "blocked") for step in turn), reversed(turns))
    yield len(list(refused)), REFUSED_TURNS, "had every call refused for {} turns"
    failures = [seen[step.key] for turn in turns[-1:] for step in turn if step.mark == "failed"]
    yield max(failures, default=0), SAME_FAILURES, "got the same failure from one command {} times"
    idle = run.config.budget.idle_turns
    yield (
        _idle_turns(run),
        (idle, idle + idle // 2 + 1),
        "neither changed a file nor handed off in {} turns",
    )


def _idle_turns(run: AgentRun) -> int:
    """The turns since a file last changed. The checkout is sampled now and then, since commands change files too."""
    transcript, turn = run.transcript, run.transcript.turns
    idle, limit = turn - transcript.last("changed", 0), run.config.budget.idle_turns
    is_due = turn == 1 or idle >= limit or idle % math.ceil(limit / _LOOKS_BEFORE_A_NUDGE) == 0
    if is_due and run.works_in and run.agent.role.edits_its_tree:
        found = run.tree.trees.sandbox.run(run.tree.checkout, Command(_FINGERPRINT, 60)).output
        if found != transcript.last("files"):
            transcript.append({"files": found, "changed": turn})
    return turn - int(transcript.last("changed", 0))


def _turns(transcript: Transcript) -> Iterator[list[AnsweredCall]]:
    """For each reply that called tools, its calls with their results."""
    calls: list[str] = []
    steps: list[AnsweredCall] = []
    for entry in transcript.entries:
        message = entry.get("message", {})
        if message.get("role") == "assistant":
            calls = [f"{c['function'].get('name')} {c['function']['arguments']}" for c in message.get("tool_calls", [])]
        elif message.get("role") == "tool":
            call, result = calls[len(steps)], message["content"]
            # The key is cached on the entry in memory, or every turn would hash all earlier results again.
            if "key" not in entry:
                entry["key"] = hashlib.sha256(f"{call} {_NOISE.sub('', result)}".encode()).hexdigest()
            steps.append(AnsweredCall(call, result, entry.get("mark"), entry["key"]))
            if len(steps) == len(calls):
                yield steps
                steps = []
