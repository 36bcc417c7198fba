"""The tester's tests on a change. A failure goes back to the developer a few times, and then on to the operator."""

from collections import Counter

from shiftline.checks.running import inputs_of_evidence
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.refactors.comparing import compare_outputs
from shiftline.evidence.refactors.outputs import InputRunner
from shiftline.evidence.tests.independent import run_tests
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, Built, Event, Posted, SentBack, TestsWritten
from shiftline.journal.evidence import IndependentResult, IndependentTest, failures
from shiftline.journal.results.check import Checked
from shiftline.journal.results.independent_tests import OutputsCompared, Tested, Testing
from shiftline.merging.changes import rebuilt, replace_branch
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import History, Progress
from shiftline.pipeline.stage import AGENT_SETTINGS, Stage
from shiftline.pipeline.stages.check import checks_of, files_to_trace
from shiftline.pipeline.stages.check_rules import broken_by
from shiftline.pipeline.write_tests import current_tests, failure_report, write_tests
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.roles import TESTER
from shiftline.trees.installing import NeedsNetwork
from shiftline.vault.agents import has_tester

MAX_ROUNDS_PER_TEST, MAX_ROUNDS = 2, 3
_ADVICE = (
    "An independent tester wrote these from the ticket, without seeing your work. They are not in your workspace, and "
    "you cannot change them. Fix the code where a test is right. Where it asks for something that the ticket does not, "
    "leave the code alone and name its command in `disputes`, with your reason."
)
_REFACTOR_ADVICE = (
    "A refactor must not change what the product does, and these inputs give other outputs than on the base. They are "
    "not in your workspace. Restore the old behavior for every such input, even if it looks like a fault, and mention "
    "the fault in your summary. If the ticket asks for the difference, name the command in `disputes` and say why."
)


class RunIndependentTests(Stage):
    records = Tested
    settings = AGENT_SETTINGS

    def run(self, job: Job, progress: Progress) -> list[Event]:
        built = progress.built
        assert built
        ticket = job.ticket()
        change = job.change(progress)
        history = progress.history
        kinds = job.kinds(change)
        rewritten = job.refactor_parts(change).rewritten if "refactor" in kinds.names else []
        if not (has_tester(job.vault) and (kinds.needs_a_failing_test or rewritten)):
            return [Tested(ticket=job.id, commit=change.head, had_tester=False)]
        written = current_tests(history, ticket, as_inputs=bool(rewritten))
        if not written:
            return write_tests(job, ticket, change.base, as_inputs=bool(rewritten))
        if not written.tests:
            return [Tested(ticket=job.id, commit=change.head)]
        known = [earlier for earlier in history.tested if earlier.commit == change.head and earlier.results]
        results, unreached = (
            (known[-1].results, known[-1].unreached) if known else _run(job, change, written, rewritten)
        )
        results = [_with_dispute(result, history) for result in results]
        taken = _taken(job, change, written, history)
        tested = Tested(ticket=job.id, commit=change.head, results=results, unreached=unreached, taken=taken)
        if built.by == OPERATOR:
            return [tested]
        if to_fix := _to_send_back(tested, history):
            headline = "an independent test failed" if len(to_fix) == 1 else f"{len(to_fix)} independent tests failed"
            headline, advice = (
                ("the refactor changes an output", _REFACTOR_ADVICE) if rewritten else (headline, _ADVICE)
            )
            detail = f"{advice}\n\n{failure_report(to_fix, written)}"
            sent_back = SentBack(ticket=job.id, by=TESTER.name, headline=headline, detail=detail, free=True)
            return [tested.model_copy(update={"sent_back": to_fix}), sent_back]
        return [tested] if rewritten else _add_catching_tests(job, built, change, tested, written, history)

    def result(self, job: Job, progress: Progress) -> Testing | None:
        tested = progress.result(Tested)
        written = progress.history.tests
        if not (tested.had_tester and written):
            return None
        if written.are_inputs != ("refactor" in job.kinds(job.change(progress)).names):
            return Testing(problem="the ticket's kind changed after the tester's work")
        listing = job.mirror.listing(tested.commit)
        runs = views.runs(job.journal, ticket=job.id, agent=TESTER.name)
        return (OutputsCompared if written.are_inputs else Testing)(
            results=tested.results,
            unreached=tested.unreached,
            files=written.files,
            untestable=written.untestable,
            problem=written.problem,
            caught=_caught(tested, progress.history),
            joined=sorted(path for path in progress.history.joined if path in listing),
            usd=sum(views.spend(job.journal, run=run.id).usd for run in runs),
        )


def _run(
    job: Job, change: Change, written: TestsWritten, rewritten: list[str]
) -> tuple[list[IndependentResult], list[str]]:
    """The results and, for a refactor, the places in the `rewritten` files that no input runs."""
    fresh = job.fresh_trees(change.base)
    if not written.are_inputs:
        return run_tests(fresh, change.head, change.base, written.files, written.tests), []
    inputs = InputRunner(fresh, change.base, [test.check for test in written.tests], written.files)
    files = [file for file in read_change(job.mirror.git, change.base, change.head) if file.path in rewritten]
    try:
        return compare_outputs(inputs, written.tests, change.head, files)
    except NeedsNetwork as error:
        return [IndependentResult(test=test, state="not run", message=str(error)) for test in written.tests], []


def _with_dispute(result: IndependentResult, history: History) -> IndependentResult:
    reasons = [dispute.reason for dispute in history.disputes if dispute.check == result.test.check]
    return result.model_copy(update={"dispute": reasons[-1]}) if reasons and result.state == "failed" else result


def _taken(job: Job, change: Change, written: TestsWritten, history: History) -> list[str]:
    """The paths of the tester's files at which the developer had its own files before it was shown any test."""
    if any(earlier.sent_back for earlier in history.tested):
        return history.tested[-1].taken
    listing = job.mirror.listing(change.head)
    return [path for path in written.files if path in listing and path not in history.joined]


def _to_send_back(tested: Tested, history: History) -> list[IndependentResult]:
    """The failures that go back to the developer. Handing in the same commit again counts as disputing them."""
    rounds = [earlier for earlier in history.tested if earlier.sent_back]
    if len(rounds) >= MAX_ROUNDS or any(earlier.commit == tested.commit for earlier in rounds):
        return []
    times = Counter(result.test for earlier in rounds for result in earlier.sent_back)
    # An output that the ticket asks to change is the operator's to judge.
    are_inputs = bool(history.tests and history.tests.are_inputs)
    return [
        result
        for result in tested.results
        if result.state == "failed" and not result.dispute and times[result.test] < MAX_ROUNDS_PER_TEST
        if result.test.protects or not are_inputs
    ]


def _caught(tested: Tested, history: History) -> list[IndependentTest]:
    """The tests that the developer was shown, and that the code has since been changed to pass."""
    passing = [result.test for result in tested.results if result.state == "passed"]
    return list(dict.fromkeys(result.test for result in history.sent_tests if result.test in passing))


def _add_catching_tests(
    job: Job, built: Built, change: Change, tested: Tested, written: TestsWritten, history: History
) -> list[Event]:
    """Add the test files that caught a fault to the change, if they pass and the project's checks pass with them."""
    mirror = job.mirror
    roles = FileRoles(mirror, change.base)
    not_passing = {result.test.path for result in tested.results if result.state != "passed"}
    paths = [
        path
        for path in dict.fromkeys(test.path for test in _caught(tested, history))
        if roles.is_test(path) and path not in {*not_passing, *tested.taken, *mirror.listing(change.base)}
    ]
    blobs = {path: mirror.git.store(written.files[path]) for path in paths}
    if all(mirror.git.blob(change.head, path) == blob for path, blob in blobs.items()):
        return [tested.model_copy(update={"joined": paths})]
    subject = mirror.commits.chore_subject(job.id, "add the independent tests that caught a fault")
    head = mirror.commits.create(mirror.git.tree_with(change.head, blobs), [change.head], subject)
    setup = job.setup_for(change.base)
    run, watched = checks_of(job, job.ticket(), head, setup), files_to_trace(job, Change(change.base, head))
    results = run(watched=watched)
    results = run() if watched and failures(results) else results
    failed = failures(results) or next((f"it breaks {rule}" for rule in broken_by(job, Change(change.base, head))), "")
    if failed:
        text = f"{', '.join(paths)} caught a fault and stays out of the change: with it, {failed}"
        return [Posted(ticket=job.id, sender=LINE, text=text), tested]
    replace_branch(job.trees, job.id, head)
    inputs = inputs_of_evidence(job.trees, head, setup, job.ticket().criteria)
    return [
        rebuilt(built, Change(change.base, head)),
        Checked(ticket=job.id, commit=head, results=results, inputs=inputs),
        tested.model_copy(update={"commit": head, "joined": paths}),
    ]
