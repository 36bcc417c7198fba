"""The reviewer's look at a waiting change, for new rules that have no check."""

from dataclasses import replace

from shiftline.agents.handoffs.review import SubmitReview
from shiftline.agents.stops import GaveUp
from shiftline.context.blocks import Block
from shiftline.context.rule_notes import rules_block
from shiftline.evidence.rules.verdicts import not_reviewed
from shiftline.journal.results.check_rules import RuleVerdict
from shiftline.journal.views import Request
from shiftline.memory.rule_notes import RuleNote
from shiftline.merging.stacks import current_change
from shiftline.models.failures import Refused
from shiftline.roles import REVIEWER
from shiftline.vault.agents import read_agent
from shiftline.watchers.side_runs import SideRuns, finish

_ROLE = replace(REVIEWER, tools=("read", "search", "glob", "fetch"), turns=10)
_TASK = (
    "This change has passed its review. The operator has since written the rules above. Judge only whether the lines "
    "that it adds break them, and report nothing else."
)


def review_for(runs: SideRuns, request: Request, rules: list[RuleNote]) -> list[RuleVerdict]:
    change, mirror = current_change(runs.journal, request), runs.trees.mirror
    title = request.asks.title
    goal = [Block("ticket", f"# {request.ticket}: {title}"), runs.diff("diff", change, rules)]
    goal += [rules_block(rules, title), Block("task", _TASK)]
    hand_off = SubmitReview.tool(lambda review: review.accepted(mirror, change, rules)[1])
    setup = runs.fresh_trees(request.ticket or "", change).setup
    try:
        with runs.start(read_agent(runs.vault, _ROLE), goal, change.head, setup) as run:
            return finish(run, goal, lambda _: hand_off)
    except (GaveUp, Refused):
        return list(map(not_reviewed, rules))
