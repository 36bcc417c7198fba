"""The line's own run of the project's checks and a ticket's criteria, on a clean checkout."""

from collections.abc import Callable, Mapping, Sequence

from shiftline.boundary.process import clip
from shiftline.boundary.sandbox import Command
from shiftline.boundary.trees import Trees
from shiftline.config import Config
from shiftline.disk import ensure_room
from shiftline.journal.evidence import CheckResult
from shiftline.vault.sections import Criterion

_PASSED_OUTPUT_CHARS = 600


def commands(config: Config, criteria: Sequence[Criterion]) -> list[tuple[str, str, bool]]:
    """Name, command and whether it is a criterion. The project's checks go first, before any agent-written command."""
    own = [(criterion.text or criterion.check, criterion.check, True) for criterion in criteria if criterion.check]
    return [*((name, command, False) for name, command in config.checks.items()), *own]


def run_checks(
    trees: Trees,
    commit: str,
    setup: str,
    criteria: Sequence[Criterion],
    before_each: Callable[[], None] = lambda: None,
    cancelled: Callable[[], bool] = lambda: False,
    limits: Mapping[str, float] | None = None,
) -> list[CheckResult]:
    """`limits` are seconds by command, in place of the usual."""
    results, seen = [], {}
    with trees.clean(commit, setup, cancelled) as tree:
        for name, command, is_criterion in commands(trees.config, criteria):
            if command not in seen:
                before_each()
                limited = Command(command, (limits or {}).get(command), services=True, cancelled=cancelled)
                seen[command] = trees.sandbox.run(tree, limited)
            result = seen[command]
            if not result.ok:
                ensure_room(trees.state)
            output = clip(str(result), _PASSED_OUTPUT_CHARS) if result.ok else str(result)
            seconds = round(result.seconds, 2)
            results.append(
                CheckResult(
                    name=name, command=command, criterion=is_criterion, passed=result.ok, seconds=seconds, output=output
                )
            )
    return results


def changed_their_minds(*runs: Sequence[CheckResult]) -> list[str]:
    """The names of those that both passed and failed, in runs on one tree."""
    seen = {(result.command, result.passed) for run in runs for result in run}
    return [result.name for result in runs[0] if (result.command, not result.passed) in seen]


def deserves_a_second_run(results: Sequence[CheckResult], config: Config) -> bool:
    """One that ran out of time is not given that time again."""
    failed = [result for result in results if not result.passed]
    return bool(failed) and all(result.seconds < config.boundary.command_seconds for result in failed)


def failures(results: Sequence[CheckResult]) -> str:
    """A few words on what failed; empty if nothing did."""
    failed = [result for result in results if not result.passed]
    names = [f"check `{result.name}`" for result in failed if not result.criterion]
    if unmet := sum(result.criterion for result in failed):
        names.append("1 criterion" if unmet == 1 else f"{unmet} criteria")
    return f"{' and '.join(names)} failed" if names else ""
