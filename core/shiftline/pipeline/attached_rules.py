"""Giving an agent the rules that cover its work: at the start of its run, and again if the work reaches further."""

from collections.abc import Iterable

from shiftline.agents.handoffs.spec import SubmitSpec
from shiftline.agents.handoffs.tests import SubmitTests
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import LookAgain
from shiftline.agents.tools.base import Arguments, from_root
from shiftline.context.rule_notes import rules_block
from shiftline.evidence.rules.verdicts import rules_for_ticket
from shiftline.memory.rule_notes import RuleNote
from shiftline.pipeline.job import Job

# The entry of a transcript that lists the rules which the run has been given.
_GIVEN = "rules_given"
_MORE_RULES = "These rules also cover your work, and you have not seen them. Make it keep them, and hand it in again."


def rules_for(job: Job, run: AgentRun, files: Iterable[str] = ()) -> list[RuleNote]:
    """The rules for the ticket and for further `files`. `brief: false` keeps them from the planner too."""
    if run.agent.role.gets_brief and not run.agent.gets_brief:
        return []
    return rules_for_ticket(job.vault, job.journal, job.mirror, job.ticket().card, files)


def as_given(rules: Iterable[RuleNote]) -> dict[str, list[str]]:
    """What a new transcript records of the rules in its opening."""
    keys = [rule.words_key for rule in rules]
    return {_GIVEN: keys} if keys else {}


def files_named_in(handoff: Arguments) -> list[str]:
    """The files that a spec plans to change, or that the tester wrote."""
    if isinstance(handoff, SubmitTests):
        return [from_root(test.path) for test in handoff.tests if test.path]
    return handoff.files if isinstance(handoff, SubmitSpec) else []


def show_further_rules(job: Job, run: AgentRun, files: Iterable[str]) -> list[RuleNote]:
    """Return a hand-off that touches `files` to its agent, if it lacks one of their rules. Returns the rules."""
    rules = rules_for(job, run, files)
    given = run.transcript.last(_GIVEN, [])
    if unseen := [rule for rule in rules if rule.words_key not in given]:
        run.transcript.append({_GIVEN: [*given, *(rule.words_key for rule in unseen)]})
        raise LookAgain(f"{_MORE_RULES}\n\n{rules_block(unseen, job.ticket().note.body)}")
    return rules
