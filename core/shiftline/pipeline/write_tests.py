"""The tester's run. It works from the ticket and the base, beside the developer, and never sees the change."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial

from shiftline.agents.handoffs.tests import SubmitInputs, SubmitTests
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp, LookAgain
from shiftline.context.blocks import Block
from shiftline.context.transcript import Transcript
from shiftline.evidence.kinds.refactor_words import asks_for_formatting
from shiftline.evidence.refactors.outputs import OUTPUT, InputRunner, Output, first_differences
from shiftline.evidence.tests.independent import run_tests, without_other_tests
from shiftline.journal import views
from shiftline.journal.events import Event, RunSuspended, TestsWritten
from shiftline.journal.evidence import IndependentResult, IndependentTest
from shiftline.log import log
from shiftline.models.failures import Refused
from shiftline.pipeline.agent_run import Assignment, failed_run, unfinished_run
from shiftline.pipeline.criteria_trial import refuse_useless_commands
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import History
from shiftline.roles import TESTER
from shiftline.sandbox.hooks import ToolUse
from shiftline.sandbox.process import clip
from shiftline.trees.clean import clean_tree
from shiftline.vault.agents import has_tester
from shiftline.vault.sections import Criterion
from shiftline.vault.tickets import Ticket

_OUTPUT_CHARS = 1500
_ASSERTION = re.compile(r"(?i)assert|\bexpect(ed\b|\()|\bwant\b")
_CRASH = re.compile(r"\b(?!Assertion)[A-Z]\w*(Error|Exception)\b|\berror(\[\w+\])?: |build failed")
_REFACTOR = f"""\
This ticket is a refactor, so these steps replace those of your instructions. \
Give inputs instead of tests. Write no expected values. The line runs each of your \
commands before and after the change, and any difference in what it prints, or in its exit code, goes to the developer.
Read the code to be rewritten branch by branch, and choose the inputs on which a careless rewrite would differ. Run \
each command, and read what it prints.

- Call the code that the ticket rewrites through interfaces that will stay: its callers, routes and commands. Use no \
name that the ticket adds, renames, moves or removes.
- Print one line for each input: the input, then the result in full, with its type and order. Also print what a call \
stores, sends or does to its arguments. Catch each error, and print its type and message.
- Reach every branch, since a changed line that no input runs is left for the operator to read. Use many inputs: each \
limit and both sides of it, empty, missing, zero, negative, duplicates, ties, unusual text, each kind of \
user, and a second call with the same objects. Give only inputs that a real caller could.
- Print nothing that differs between runs, such as times, random ids, addresses or the order of a set. A command whose \
output varies is discarded whole.
- Under a test runner, or where the product logs, append the lines to the file that ${OUTPUT} names, if it is \
set. Then only that file is compared.
- If the ticket also asks for any change of behavior, give that an entry of its own, with `existing` set to false.
- Each entry keeps one file, so use no new helpers. Several entries may name the same file."""


def current_tests(history: History, ticket: Ticket, *, as_inputs: bool = False) -> TestsWritten | None:
    """The tester's tests, unless the ticket was edited since. Accepted edits and settled disputes do not count."""
    if not history.tests or history.tests.are_inputs != as_inputs:
        return None
    digest = history.tests.digest
    for edit in history.criteria_changes:
        if edit.before == digest:
            digest = edit.after
    return history.tests if ticket.digest in (history.digest_for(digest), history.tests.digest) else None


def write_tests(job: Job, ticket: Ticket, base: str, *, as_inputs: bool = False) -> list[Event]:
    """Run the tester, and return the events to record. If it fails, the change waits for the operator."""
    unfinished = unfinished_run(job, ticket, TESTER)
    base = unfinished.base if unfinished else base
    assignment = Assignment(job, ticket, TESTER, base, unfinished)
    try:
        with clean_tree(job.trees, base, job.setup_for(base), job.cancelled, reuse_build=True) as tree:
            goal, handoff = ([Block("refactor", _REFACTOR)], SubmitInputs) if as_inputs else ([], SubmitTests)
            written, ended = assignment.run(tree, goal, handoff, partial(_accept, job, ticket, base))
    except (GaveUp, Refused) as error:
        problem = f"the tester gave no valid tests: {error}"
        nothing = TestsWritten(ticket=job.id, digest=ticket.digest, are_inputs=as_inputs, problem=problem)
        return [failed_run(job, TESTER, error), nothing]
    return [ended, written]


@contextmanager
def tester_alongside(job: Job, ticket: Ticket, history: History, base: str) -> Iterator[None]:
    """Run the tester in parallel with the block, if the ticket is known to change behavior.

    Otherwise, or if the tester stops early here, the stage `RunIndependentTests` runs it after the build. Only then is
    it known whether a refactor is more than formatting.
    """
    is_behavior = ticket.card.files and job.planned_kinds(base, ticket.card.files).needs_a_failing_test
    is_needed = is_behavior and not asks_for_formatting(job.operators_words())
    has_room = job.config.clock.parallel > 1
    if not (is_needed and has_room and has_tester(job.vault)) or current_tests(history, ticket):
        yield
        return
    with ThreadPoolExecutor(1, thread_name_prefix=f"{job.id} tester") as thread:
        thread.submit(copy_context().run, _write_or_suspend, job, ticket, base)
        yield


def failure_report(failed: list[IndependentResult], written: TestsWritten) -> str:
    """Each failure, and then each file with only its tests that failed."""
    parts = [f"Claim: {result.test.claim}\nCommand: {result.test.check}\n{result.output}" for result in failed]
    for path in dict.fromkeys(result.test.path for result in failed if result.test.path):
        names = [name for result in failed if result.test.path == path for name in result.names]
        parts.append(f"=== {path}\n{without_other_tests(path, written.files[path], names)}")
    return "\n\n".join(parts)


def _write_or_suspend(job: Job, ticket: Ticket, base: str) -> None:
    try:
        job.record(*write_tests(job, ticket, base))
    except Exception as error:
        log.info("the tester of %s goes on after the developer: %r", job.id, error)
        for run in views.runs(job.journal, ticket=job.id, agent=TESTER.name, state="running"):
            job.record(RunSuspended(ticket=job.id, run=run.id, reason="it goes on after the developer"))


def _accept(job: Job, ticket: Ticket, base: str, handoff: SubmitTests, run: AgentRun) -> TestsWritten:
    files = handoff.accepted_files(run.tree, base)
    if are_inputs := isinstance(handoff, SubmitInputs):
        # An input only prints, so it need not be able to fail. The operator's hooks still see it.
        for test in handoff.tests:
            run.vet(ToolUse("Bash", {"command": test.check}), f"{run.id}:input")
    else:
        refuse_useless_commands(run, [Criterion(test.claim, test.check) for test in handoff.tests])
    text = f"{ticket.card.title}\n{ticket.note.body}"
    proposed = [
        IndependentTest(
            path=test.path and run.tree.files.relative(test.path),
            claim=test.claim,
            check=test.check,
            quotes_ticket=test.quotes(text),
            protects=test.existing,
            passes_on_base=False,
        )
        for test in handoff.tests
    ]
    fresh = job.fresh_trees(base)
    tried: list[tuple[IndependentTest, bool, str]] = []
    if proposed and are_inputs:
        inputs = InputRunner(fresh, base, [test.check for test in proposed], files)
        first, second = inputs.run(base), inputs.run(base)
        outputs = [(test, first[test.check], second[test.check]) for test in proposed]
        tried = [(test, one == other, _fault_of_input(one, other)) for test, one, other in outputs]
    elif proposed:
        results = run_tests(fresh, base, base, files, proposed, repeat_failures=False)
        # A tester that hands in within the reply that writes or runs its tests has not seen how they fail.
        is_unseen = bool(run.transcript.marks_of_last_reply())
        tried = [(result.test, result.state != "failed", _surprise(result, is_unseen)) for result in results]
    _show_surprises_once(run.transcript, [f"{test.check}\n{surprise}" for test, _, surprise in tried if surprise])
    return TestsWritten(
        ticket=job.id,
        digest=ticket.digest,
        are_inputs=are_inputs,
        tests=[test.model_copy(update={"passes_on_base": passes}) for test, passes, _ in tried],
        files=files,
        untestable=handoff.untestable,
        problem="" if tried else f"the tester wrote no test. It could not test: {handoff.untestable[0]}",
    )


def _show_surprises_once(transcript: Transcript, surprises: list[str]) -> None:
    """Show the tester its unexpected results on the base, once. Its next hand-off is accepted as it is."""
    if surprises and not transcript.last("shown_results"):
        transcript.append({"shown_results": True})
        advice = "Fix or drop each of these, or hand in the same tests again if that is what you meant."
        raise LookAgain("\n\n".join(["The line ran your tests on the base, in a fresh copy.", *surprises, advice]))


def _fault_of_input(first: Output, second: Output) -> str:
    if first.problem:
        return f"It will be discarded, since {first.problem}:\n{clip(first.text, _OUTPUT_CHARS)}"
    if first != second:
        return f"It will be discarded, since two runs differ:\n{first_differences(first.text, second.text)}"
    return ""


def _is_an_assertion(message: str) -> bool:
    return bool(_ASSERTION.search(message)) and not _CRASH.search(message)


def _surprise(result: IndependentResult, is_unseen: bool) -> str:
    test = result.test
    if result.state == "not run":
        return f"It ran no test of {test.path}."
    if result.state == "failed" and test.protects:
        return f"It is marked `existing`, and fails already:\n{result.output}"
    if result.state == "failed" and not test.quotes_ticket:
        return "It tests new behavior, and its claim is not copied from the ticket. Copy the words that ask for it."
    if result.state == "failed" and "[exit 127]" in result.output:
        return f"It cannot run:\n{result.output}"
    if result.state == "failed" and "SyntaxError" in result.message:
        return f"It fails with a syntax error, which may be its own:\n{result.output}"
    if result.state == "failed" and is_unseen and not _is_an_assertion(result.message):
        return f"See that it fails for want of the change, and not for a mistake of yours:\n{result.message}"
    if result.state == "passed" and test.quotes_ticket and not test.protects:
        return "It passes already. Make it test what is new, or mark it `existing`."
    return ""
