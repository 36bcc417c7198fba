"""Running a planner's criteria on the base before its hand-off is accepted."""

from collections.abc import Sequence
from dataclasses import dataclass

from shiftline.agents.run import AgentRun
from shiftline.agents.stops import LookAgain, Rejected
from shiftline.checks.criteria import looks_broken, missing_program, shell_problem
from shiftline.context.transcript import Transcript
from shiftline.pipeline.job import Job
from shiftline.repo.change import Change
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.hooks import ToolUse
from shiftline.sandbox.process import Result, clip
from shiftline.trees.inputs import setup_for_tree
from shiftline.vault.sections import Criterion

_OUTPUT_CHARS = 1200
_BROKEN = "A command marked BROKEN? did not fail in the way that a test does, so perhaps no change can make it pass."
_ALL_PASS = (
    "Every command passes already, so none would show that the work is done. If the product already does what the "
    "ticket asks, use `submit_no_change`."
)


def refuse_useless_commands(run: AgentRun, criteria: Sequence[Criterion]) -> None:
    """Raise `Rejected` for a criterion whose command is invalid or cannot fail. No command is run for this."""
    problems = []
    for check in _commands(criteria):
        run.vet(ToolUse("Bash", {"command": check}), f"{run.id}:criterion")
        if problem := shell_problem(run.tree.trees.sandbox, run.tree.checkout, check):
            problems.append(problem)
    if problems:
        raise Rejected(" ".join(problems))


@dataclass(frozen=True)
class Trial:
    """A run of criteria on the base. `proposed` are the planner's, `kept` the rest, and `files` those to change."""

    job: Job
    transcript: Transcript
    base: str
    proposed: Sequence[Criterion]
    kept: Sequence[Criterion]
    files: Sequence[str]

    def demand_sound_criteria(self, *, may_all_pass: bool) -> None:
        """Raises `LookAgain` with every result if one is suspect. Handing in the same commands again confirms them."""
        transcript = self.transcript
        own = _commands(self.proposed)
        # A result counts as shown only once the model has had a turn in which to read it.
        shown = [
            entry for entry in transcript.entries if entry.get("tried_in_turn", transcript.turns) < transcript.turns
        ]
        if not own or any(set(entry["tried"]) == set(own) for entry in shown):
            return
        results, broken = self._run(own)
        broken -= {check for entry in shown for check in entry["broken"]}
        all_pass = not may_all_pass and all(result.ok for result in results.values())
        if broken or all_pass:
            transcript.append({"tried": own, "broken": sorted(broken), "tried_in_turn": transcript.turns})
            raise LookAgain(_report(results, broken))

    def _run(self, own: list[str]) -> tuple[dict[str, Result], set[str]]:
        job = self.job
        sandbox = job.trees.sandbox
        setup = job.setup_for(self.base)
        own_setup = setup_for_tree(job.mirror, self.base, setup)
        # Set-up leaves out the unmerged work that a stacked ticket is built on, and the criteria need that work.
        with_packages = self.base
        if setup != own_setup:
            with_packages, _ = Change(own_setup, setup).applied_to(job.mirror, self.base)
        fresh = job.fresh_trees(self.base)
        with fresh.open(with_packages, self.base) as runner:
            tree = runner.tree
            if missing := [problem for check in own if (problem := missing_program(sandbox, tree, check, self.files))]:
                raise Rejected(" ".join(missing))
            results = self._results(tree)
            broken = {check for check in own if looks_broken(check, results[check], tree, self.files)}
        if setup != own_setup:
            # Only the base's own packages show whether the work is done already.
            with fresh.open(self.base, self.base) as runner:
                results |= {
                    check: result for check, result in self._results(runner.tree).items() if check not in broken
                }
        return results, broken

    def _results(self, tree: Tree) -> dict[str, Result]:
        job = self.job
        results = {}
        for check in _commands([*self.proposed, *self.kept]):
            job.raise_if_stopped()
            results[check] = job.trees.sandbox.run(tree, Command(check, services=True, cancelled=job.cancelled))
        return results


def _commands(criteria: Sequence[Criterion]) -> list[str]:
    return list(dict.fromkeys(criterion.check for criterion in criteria if criterion.check))


def _report(results: dict[str, Result], broken: set[str]) -> str:
    parts = ["The line ran the criteria on the base, without the change."]
    for check, result in results.items():
        verdict = "passes" if result.ok else "fails"
        parts.append(f"{'BROKEN?' if check in broken else verdict}: {check}\n{clip(str(result), _OUTPUT_CHARS)}")
    advice = _BROKEN if broken else _ALL_PASS
    parts.append(f"{advice} Fix the criteria, or hand in the same commands again to confirm that this is expected.")
    return "\n\n".join(parts)
