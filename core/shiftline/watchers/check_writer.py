"""The check writer: an agent that proposes a command for a correction. Code tries it, and the operator confirms it."""

import re
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from pydantic import Field

from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp, Rejected
from shiftline.agents.tools.base import Arguments, Name, Remark
from shiftline.context.blocks import Block
from shiftline.evidence.rules.checking import Checker
from shiftline.evidence.rules.history import RECENT_COMMITS, CheckHistory, past_changes, replay
from shiftline.git import Git
from shiftline.journal.events import LINE, CheckSought, Posted
from shiftline.journal.opening import open_request
from shiftline.journal.views import Request
from shiftline.memory.rule_notes import RuleNote
from shiftline.merging.stacks import current_change
from shiftline.models.failures import Refused
from shiftline.pipeline.criteria_trial import refuse_useless_commands
from shiftline.repo.change import Change
from shiftline.requests.types.proposed_check import CheckTrial, ProposedCheck
from shiftline.roles import Role
from shiftline.vault.agents import read_agent
from shiftline.vault.sections import Criterion
from shiftline.watchers.side_runs import SideRuns, finish

CHECK_WRITER = Role("check-writer", tools=("read", "search", "glob", "run", "fetch"), turns=20, optional_note=True)
# A check runs on every later change, so a slow one is refused. The replay of past commits stops after its own limit.
CHECK_SECONDS, HISTORY_SECONDS = 60, 120
MAX_REAL_ALARMS = 5
_MOST_SHOWN = 10


class SubmitCheck(Arguments):
    """Propose a command that tests the rule, or say that none can. The line tries it. This ends your work."""

    name = "submit_check"
    check: Remark | None = Field(None, description="A one-line command. Leave it out if no command can test the rule.")
    reason: Remark = Field(description="What the check finds and what it misses, or why there is none.")
    real_alarms: list[Name] = Field(
        [], max_length=MAX_REAL_ALARMS, description="Past commits that the line showed you, and that do break the rule."
    )


@dataclass(frozen=True)
class _Correction:
    rule: RuleNote
    rejected: Request
    fix: Request
    before: Change
    after: Change


def propose_check(runs: SideRuns, rule: RuleNote, rejected: Request, fix: Request) -> None:
    """Open a request for a check that has passed its trial, or say on the bus why there is none."""
    journal = runs.journal
    correction = _Correction(rule, rejected, fix, current_change(journal, rejected), current_change(journal, fix))
    scope = f"Its paths: {', '.join(rule.paths) or 'everywhere'}"
    place = f"\nThe operator wrote it at {where}." if (where := rule.source.detail("place")) else ""
    goal = [
        Block("rule", f"{rule.words}\n\n{scope}{place}"),
        runs.diff("rejected_diff", correction.before, [rule]),
        runs.diff("fixed_diff", correction.after, [rule]),
    ]
    fresh = runs.fresh_trees(fix.ticket or "", correction.after)
    sought = CheckSought(rule=rule.path, rejected=rejected.id, fix=fix.id, final=True)
    try:
        with (
            closing(Checker(fresh, CHECK_SECONDS)) as checker,
            runs.start(read_agent(runs.vault, CHECK_WRITER), goal, correction.before.head, fresh.setup) as run,
        ):
            outcome = finish(run, goal, lambda run: SubmitCheck.tool(partial(_accept, run, checker, correction)))
    except (GaveUp, Refused) as error:
        # The fix may itself still break the rule, so a later one gets another try.
        sought = sought.model_copy(update={"final": False})
        # The lines after the first are advice for the model.
        outcome = " ".join([str(error), *(error.detail.strip().splitlines()[:1] if isinstance(error, GaveUp) else [])])
    with journal.transaction():
        if isinstance(outcome, ProposedCheck):
            open_request(journal, outcome, once=True)
        else:
            said = " ".join(outcome.split())[:400]
            journal.append(Posted(sender=LINE, text=f"{rule.path} gets no check, so the reviewer judges it: {said}"))
        journal.append(sought)


def _accept(run: AgentRun, checker: Checker, correction: _Correction, given: SubmitCheck) -> ProposedCheck | str:
    if not given.check:
        return given.reason
    if not given.check.isprintable():
        raise Rejected("`check` must be one line of plain text.")
    refuse_useless_commands(run, [Criterion("", given.check)])
    rule = correction.rule
    return ProposedCheck(
        cause=f"proposed_check:{rule.path}:{correction.rejected.id}",
        title=f"A check for your rule: {rule.title}",
        by=CHECK_WRITER.name,
        rule=rule.path,
        key=rule.words_key,
        words=rule.words,
        paths=rule.paths,
        check=given.check,
        reason=given.reason,
        trial=_try(checker, replace(correction, rule=rule.with_check(given.check)), given.real_alarms),
    )


def _try(checker: Checker, correction: _Correction, real_alarms: list[str]) -> CheckTrial:
    """Raises `Rejected` unless the check fails on the rejected change, and on none of the others."""
    rule, mirror = correction.rule, checker.fresh.mirror
    refuse_named_commits(mirror.git, rule.check)
    caught = checker.judge(rule, correction.before)
    if caught.state != "broken":
        raise Rejected(f"It must fail on what the rejected change adds, and does not. {caught.detail}".strip())
    fixed = checker.judge(rule, correction.after)
    if fixed.state != "kept":
        raise Rejected(f"It must pass on the fixed change, and does not.\n{fixed.output or fixed.detail}")
    base = mirror.real_base(correction.after.base)
    older = None if checker.run(rule.check, base).ok else len(checker.reports(rule.check, base))
    history = replay(checker, rule, past_changes(mirror, base, RECENT_COMMITS), HISTORY_SECONDS)
    _refuse_false_alarms(history, real_alarms)
    return CheckTrial(
        rejected=correction.rejected.id,
        found=caught.detail,
        fix=correction.fix.id,
        older=older,
        history=str(history),
        replayed=any(past.state for past in history.commits) and not (history.unchecked or history.not_reached),
        alarms=[f"{past.commit[:7]} {past.detail.splitlines()[0]}" for past in history.alarms],
    )


def refuse_named_commits(git: Git, check: str) -> None:
    """A check that compares with a commit passes all older code, so the replay of history would show nothing."""
    if commit := next(filter(git.resolve, re.findall(r"\b[0-9a-f]{7,40}\b", check)), None):
        raise Rejected(f"It must judge the files as they are, and not compare them with the commit {commit}.")


def _refuse_false_alarms(history: CheckHistory, real: list[str]) -> None:
    named = {name[:7] for name in real}
    if all(past.commit[:7] in named for past in history.alarms):
        return
    alarms = "\n\n".join(f"{past.commit[:7]} {past.subject}\n{past.detail}" for past in history.alarms[:_MOST_SHOWN])
    raise Rejected(
        f"It objects to work that the maintainers accepted: {history}.\n\n{alarms}\n\nNarrow the check, or give none. "
        f"If at most {MAX_REAL_ALARMS} commits really break the rule, name them in `real_alarms`, for the operator."
    )
