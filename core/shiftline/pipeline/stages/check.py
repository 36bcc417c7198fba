"""The checks of a change that was built, and whose fault it is when they fail."""

import math
from functools import partial

from shiftline.checks.kept_runs import recall
from shiftline.checks.running import deserves_a_second_run, flaky_checks, inputs_of_evidence, run_checks
from shiftline.checks.selection import is_worth_narrowing
from shiftline.errors import Interrupted
from shiftline.evidence.coverage.test_map import files_to_watch
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.migrations import is_migration
from shiftline.evidence.pushing import holds_a_secret, unpushed
from shiftline.journal.events import OPERATOR, BaseChecked, Built, Event, Pushed
from shiftline.journal.evidence import CheckResult, failures
from shiftline.journal.results.check import Checked
from shiftline.merging.base_health import RECENT_SECONDS, check_base
from shiftline.merging.changes import commit_onto, rebuilt, replace_branch
from shiftline.merging.repairs import is_on_repair
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.sending_back import send_back
from shiftline.pipeline.stage import Stage
from shiftline.pipeline.stages.settle_disputes import failed_checks, open_disputes
from shiftline.pipeline.unapproved_setup import added_packages, ask_for_setup, with_lock_files
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.trees.installing import NeedsNetwork
from shiftline.vault.tickets import REPAIR, Ticket


class Check(Stage):
    records = Checked

    def run(self, job: Job, progress: Progress) -> list[Event]:
        built = progress.built
        assert built
        ticket = job.ticket()
        change = job.change(progress)
        better = with_lock_files(job, change)
        if built.by != OPERATOR:
            better = better or _onto_fixed_base(job, change) or _without_secret_history(job, ticket, change)
        if better:
            replace_branch(job.trees, job.id, better.head)
            return [rebuilt(built, better)]
        if paths := added_packages(job, change):
            return send_back(job, built, change, [], ask_for_setup(job, change, paths))
        checked = _run_checks(job, ticket, change)
        if not failures(checked.results):
            return [checked]
        base_may_be_at_fault = any(not (result.passed or result.criterion) for result in checked.results)
        if base_may_be_at_fault and base_in_the_way(job, ticket, job.mirror.fetch_base(), RECENT_SECONDS):
            raise Interrupted("the base is red, which costs the ticket no attempt")
        if open_disputes(job, ticket, built, checked):
            return [checked]
        return send_back(job, built, change, [checked], failed_checks(job, checked))

    def run_without_network(self, job: Job, progress: Progress, error: NeedsNetwork) -> list[Event]:
        assert progress.built
        change = job.change(progress)
        return send_back(job, progress.built, change, [], ask_for_setup(job, change, error.paths))


def is_out_of_date(job: Job, progress: Progress) -> bool:
    """Whether the change was checked with other inputs than it has now, as after an edit of the config."""
    if not (checked := progress.find(Checked)):
        return False
    change = job.change(progress)
    now = inputs_of_evidence(job.trees, change.head, job.setup_for(change.base), job.ticket().criteria)
    return checked.inputs != now


def base_in_the_way(job: Job, ticket: Ticket, base: str, within: float = math.inf) -> list[CheckResult]:
    """The base's check results if the base is red, unless this ticket is its repair or is stacked on that."""
    checked = check_base(job.vault, job.journal, job.trees, base, job.raise_if_stopped, job.cancelled, within=within)
    if not checked.red or REPAIR in ticket.card.labels:
        return []
    return [] if is_on_repair(job.journal, job.vault.board(), job.config, ticket.card) else checked.results


def has_a_slow_suite(job: Job) -> bool:
    on_base = job.journal.latest(BaseChecked)
    return bool(on_base and is_worth_narrowing(on_base.results))


def files_to_trace(job: Job, change: Change) -> list[str]:
    """The files to trace in a change's checks. A suite that was quick on the base is run again instead."""
    if not (job.config.evidence.coverage and has_a_slow_suite(job)):
        return []
    return files_to_watch(read_change(job.mirror.git, change.base, change.head), FileRoles(job.mirror, change.base))


def checks_of(job: Job, ticket: Ticket, head: str, setup: str) -> partial[list[CheckResult]]:
    """A function that runs the checks and the ticket's criteria on `head`. It takes the files to watch, if any."""
    # The stage for migrations makes the data anew itself, since only the operator may be able to fit the seed to one.
    unmerged = job.mirror.changes(job.mirror.real_base(setup), head)
    from_empty = not any(is_migration(file.path) for file in unmerged)
    stopping = job.raise_if_stopped, job.cancelled
    return partial(run_checks, job.trees, head, setup, ticket.criteria, *stopping, from_empty=from_empty)


def _run_checks(job: Job, ticket: Ticket, change: Change) -> Checked:
    """Run the checks. If they fail on their first run on this commit, run them again in case they are flaky."""
    setup = job.setup_for(change.base)
    inputs = inputs_of_evidence(job.trees, change.head, setup, ticket.criteria)
    own = (event for event in job.journal.events(Checked, ticket=job.id) if event.commit == change.head)
    earlier = [event.results for event in own if event.inputs == inputs]
    run, watched = checks_of(job, ticket, change.head, setup), files_to_trace(job, change)
    # A slow suite does not run again for a commit that passed and is handed in again.
    has_passed = watched and earlier and not failures(earlier[-1]) and recall(job.trees.state, inputs)
    results = earlier[-1] if has_passed else run(watched=watched)
    if (watched or not earlier) and deserves_a_second_run(results, job.config):
        first, results = results, run()
        # A failure that repeats with the tracer, and only with it, does not make a check flaky.
        if not (watched and not failures(results) and failures(run(watched=watched))):
            earlier.append(first)
    return Checked(
        ticket=job.id, commit=change.head, results=results, flaky=flaky_checks(results, *earlier), inputs=inputs
    )


def _onto_fixed_base(job: Job, change: Change) -> Change | None:
    """The change on top of the current base, if the base has been red since the change was built."""
    mirror = job.mirror
    if not any(event.red for event in job.journal.events(BaseChecked, after=job.last_at(Built))):
        return None
    base = job.foundation()
    if mirror.git.is_ancestor(base, change.head) and mirror.git.is_ancestor(change.base, base):
        return None
    tree, conflicts = change.applied_to(mirror, base)
    if conflicts or not mirror.changes(base, tree):
        return None
    if not mirror.git.is_ancestor(change.base, base):
        return commit_onto(job.mirror, job.ticket(), tree, base)
    subject = mirror.commits.chore_subject(job.id, f"merge {job.config.product.base}")
    return Change(base, mirror.commits.create(tree, [change.head, base], subject))


def _without_secret_history(job: Job, ticket: Ticket, change: Change) -> Change | None:
    """The change with its unpushed commits squashed, if an earlier one holds a secret that a push would leak."""
    mirror = job.mirror
    last = job.journal.latest(Pushed, job.id)
    known = (mirror.git.resolve(f"refs/theirs/{job.id}"), last.commit if last else None)
    pushed = [commit for commit in known if commit and mirror.git.is_ancestor(commit, change.head)]
    earlier = [commit for commit in unpushed(mirror, change.head, [*pushed, change.base]) if commit != change.head]
    if not any(holds_a_secret(mirror, commit) for commit in earlier):
        return None
    parents = mirror.git("merge-base", "--independent", *pushed, change.base).split()
    message = f"{mirror.commits.subject(ticket.card)}\n\n{ticket.trailers}"
    return Change(change.base, mirror.commits.create(f"{change.head}^{{tree}}", parents, message))
