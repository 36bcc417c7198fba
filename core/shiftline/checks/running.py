"""The line's own run of the project's checks and a ticket's criteria, on a clean checkout."""

from collections.abc import Callable, Iterable, Sequence

from shiftline.config import Config
from shiftline.journal.evidence import CheckResult
from shiftline.sandbox.process import clip
from shiftline.trees.inputs import inputs_of_run, setup_for_tree
from shiftline.trees.installing import SetupFailed
from shiftline.trees.making import Trees
from shiftline.vault.sections import Criterion

GENERATE, SETUP, MIGRATE, SEED = "generate", "set-up", "migrate", "seed"
MAX_FAILURE_CHARS = 6000


def commands(config: Config, criteria: Sequence[Criterion]) -> list[tuple[str, str, bool]]:
    """Name, command and whether it is a criterion. The project's checks go first, before any agent-written command."""
    own = [(criterion.text or criterion.check, criterion.check, True) for criterion in criteria if criterion.check]
    generating = [(GENERATE, config.product.generate, False)] if config.product.generate else []
    return [*generating, *((name, command, False) for name, command in config.checks.items()), *own]


def inputs_of_evidence(trees: Trees, commit: str, setup: str, criteria: Sequence[Criterion]) -> str:
    """The key of the inputs of all that is run on a change: the checks, its criteria and its pages."""
    return inputs_of_run(
        trees.mirror, trees.sandbox, commit, setup, (commands(trees.config, criteria), trees.config.browser)
    ).key


def run_checks(
    trees: Trees,
    commit: str,
    setup: str,
    criteria: Sequence[Criterion],
    raise_if_stopped: Callable[[], None] = lambda: None,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    locally: bool = False,
    from_empty: bool = True,
    watched: Sequence[str] = (),
) -> list[CheckResult]:
    """`watched` files are for a slow suite. The commands that run code are then traced, a build with the same inputs
    is not repeated, and a run that passes is kept by its inputs."""
    # These are imported late so that an idle tick does not load their parsers.
    from shiftline.checks.check_run import CheckRun, CheckStep, dispatch, perform
    from shiftline.checks.commands import runs_code
    from shiftline.checks.kept_runs import keep
    from shiftline.checks.named_runs import FreshTrees

    wanted = commands(trees.config, criteria)
    traced = {command for name, command, criterion in wanted if watched and runs_code(name, criterion=criterion)}
    steps = [CheckStep(command=one, named=one in traced) for one in dict.fromkeys(command for _, command, _ in wanted)]
    key = inputs_of_evidence(trees, commit, setup, criteria) if watched else ""
    setup = setup_for_tree(trees.mirror, commit, setup)
    asked = CheckRun(
        commit=commit, setup=setup, steps=steps, from_empty=from_empty, watched=list(watched), reuse_build=bool(watched)
    )
    fresh = FreshTrees(trees, setup, raise_if_stopped, cancelled)
    outcome = perform(fresh, asked) if locally else dispatch(fresh, asked)
    if watched and all(run.ok for run in outcome.runs):
        keep(trees.state, key, outcome)
    if outcome.generation_failed:
        # Every other check would fail for want of the generated code, and hide the cause.
        failed = outcome.runs[0].command
        product = trees.config.product
        names = {product.seed: SEED, product.migrate: MIGRATE, product.setup: SETUP}
        wanted = [(names.get(failed, GENERATE), failed, False)]
    runs = outcome.by_command
    results = [runs[command].as_check(name, criterion=criterion, whole=True) for name, command, criterion in wanted]
    return [result.model_copy(update={"on_worker": outcome.on_worker}) for result in results]


def failed_setup(config: Config, error: SetupFailed) -> CheckResult:
    output = f"{error}\n{error.detail}"
    return CheckResult(name=SETUP, command=config.product.setup, passed=False, seconds=0, output=output)


def flaky_checks(*runs: Sequence[CheckResult]) -> list[str]:
    """The names of the checks that both passed and failed, in runs on one tree."""
    seen = {(result.command, result.passed) for run in runs for result in run}
    return [result.name for result in runs[0] if (result.command, not result.passed) in seen]


def deserves_a_second_run(results: Sequence[CheckResult], config: Config) -> bool:
    """Whether to run the checks again: true if any failed and none of those timed out."""
    failed = [result for result in results if not result.passed]
    return bool(failed) and all(result.seconds < config.boundary.command_seconds for result in failed)


def check_report(results: Iterable[CheckResult]) -> str:
    """Every result, with the output of those that failed."""
    return "\n".join(
        f"passed: {result.name}: {result.command}"
        if result.passed
        else f"FAILED: {result.name}: {result.command}\n{clip(result.output, MAX_FAILURE_CHARS)}"
        for result in results
    )
