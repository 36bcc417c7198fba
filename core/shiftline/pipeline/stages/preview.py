"""Pushing a change's branch, running the staging command, and fetching the preview address."""

from contextlib import AbstractContextManager, nullcontext

from shiftline.agents.stops import GaveUp
from shiftline.disk import ensure_room
from shiftline.evidence.pushing import reason_not_to_push, reason_to_hold, surroundings
from shiftline.journal.events import LINE, OPERATOR, Built, Event, Pushed, SentBack, Sighted
from shiftline.journal.evidence import Sighting
from shiftline.journal.results.preview import Previewed
from shiftline.live.sightings import Awaited, address_for, await_page, stage
from shiftline.merging.base_branch import checkout_of
from shiftline.merging.branches import holds_only_merged_work
from shiftline.merging.changes import change_ending_at, commit_onto, rebuilt, replace_branch
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.rewritten_base import carry_built_change
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.sandbox.locks import holding, named_lock
from shiftline.vault.tickets import Ticket


class Preview(Stage):
    records = Previewed
    settings = (*COMMAND_SETTINGS, "live")

    def run(self, job: Job, progress: Progress) -> list[Event]:
        assert progress.built
        mirror = job.mirror
        ticket = job.ticket()
        change = job.change(progress)
        if carried := carry_built_change(job, ticket, progress.built, change):
            return carried
        theirs = mirror.claim_branch(job.id)
        if theirs and _is_someone_elses(job, theirs, change):
            return _take_in(job, ticket, progress.built, change, theirs)
        if held := _reason_to_hold(job, change, theirs):
            return [Previewed(ticket=job.id, commit=change.head, held=held, live=_not_tried(job, "it was not pushed"))]
        # Staging would also run what the unmerged tickets beneath it have changed.
        unmerged = Change(mirror.real_base(change.base), change.head)
        deploys = surroundings(
            job.config, job.mirror, unmerged, read_change(mirror.git, unmerged.base, unmerged.head)
        ).deploys
        with _preview_lock(job):
            if theirs != change.head:
                mirror.push(change.head, mirror.names.of(job.id), expected=theirs)
            job.journal.append(Pushed(ticket=job.id, commit=change.head))
            if deploys:
                live = _not_tried(job, f"it changes {deploys[0]}, which staging runs")
                return [Previewed(ticket=job.id, commit=change.head, live=live)]
            live = _see_preview(job, ticket, change)
        failed = next((seen for seen in live if not seen.passed), None)
        # No agent writes over the operator's commits, so their card shows the failure instead.
        if failed and progress.built.by != OPERATOR:
            job.ticket()
            return [SentBack(ticket=job.id, by=LINE, headline=failed.text, detail=failed.detail)]
        return [Previewed(ticket=job.id, commit=change.head, live=live)]


def _is_someone_elses(job: Job, theirs: str, change: Change) -> bool:
    """Whether pushing over the product's branch would lose a commit that the line did not make."""
    pushed = job.journal.latest(Pushed, job.id)
    return not (
        not pushed
        or pushed.commit == theirs
        or job.mirror.git.is_ancestor(theirs, change.head)
        or holds_only_merged_work(job.journal, job.id, theirs)
    )


def _take_in(job: Job, ticket: Ticket, built: Built, change: Change, theirs: str) -> list[Event]:
    """Merge in the commits that someone else made on the ticket's branch, so that the whole is checked again."""
    mirror = job.mirror
    branch = mirror.names.of(job.id)
    pushed = job.journal.latest(Pushed, job.id)
    assert pushed
    their_base = change_ending_at(job.journal, mirror, job.id, theirs).base
    on_a_dropped_base = their_base not in (mirror.fork_point(theirs), change.base)
    if on_a_dropped_base:
        start = pushed.commit if mirror.git.is_ancestor(pushed.commit, theirs) else their_base
        tree, conflicts = Change(start, theirs).applied_to(mirror, change.head)
    else:
        tree, conflicts = mirror.merge_tree(change.head, theirs)
    if conflicts:
        raise GaveUp(
            f"{branch} has commits that conflict with the line's work.", f"In {', '.join(conflicts)}. Rename it."
        )
    if on_a_dropped_base:
        # Their commits rest on ones that were taken off the base, so only their content is kept.
        mirror.pin(theirs)
        both = commit_onto(job.mirror, ticket, tree, change.base)
        replace_branch(job.trees, job.id, both.head)
        return [Pushed(ticket=job.id, commit=theirs), rebuilt(built, both)]
    subject = mirror.commits.chore_subject(job.id, f"merge the commits made on {branch}")
    head = mirror.commits.create(tree, [change.head, theirs], subject)
    replace_branch(job.trees, job.id, head)
    return [rebuilt(built, change_ending_at(job.journal, mirror, job.id, head))]


def _reason_to_hold(job: Job, change: Change, theirs: str | None) -> str:
    if theirs != change.head and (reason := reason_not_to_push(job.config, job.mirror)):
        return reason
    beneath = job.journal.latest(Previewed, change.parent) if change.parent else None
    if beneath and beneath.held:
        return f"{change.parent}, which it is built on, is not pushed"
    if reason := reason_to_hold(job.config, job.mirror, change.head, theirs):
        return reason
    mirror = job.mirror
    checkout = checkout_of(mirror, mirror.names.of(job.id)) if theirs != change.head else None
    return f"you have the branch checked out in {checkout.folder}" if checkout else ""


def _not_tried(job: Job, why: str) -> list[Sighting]:
    live = job.config.live
    if not (live.staging or live.preview):
        return []
    return [Sighting(stage="preview", passed=False, text=f"not tried, since {why}")]


def _preview_lock(job: Job) -> AbstractContextManager[None]:
    """A lock for the preview address if all tickets share one, so that one ticket at a time is shown there."""
    preview = job.config.live.preview
    is_shared = preview and "{" not in preview
    return holding(named_lock(job.trees.state, "preview"), job.raise_if_stopped) if is_shared else nullcontext()


def _see_preview(job: Job, ticket: Ticket, change: Change) -> list[Sighting]:
    """Stage the pushed commit and fetch its preview. If the commit has passed before, that result is reused."""
    live = job.config.live
    commit = change.head
    earlier = job.journal.latest(Sighted, job.id)
    if earlier and earlier.commit == commit and all(seen.passed for seen in earlier.sightings):
        return earlier.sightings
    sightings = []
    if live.staging:
        job.raise_if_stopped()
        sightings.append(stage(job.trees, job.id, commit, job.setup_for(change.base), job.cancelled))
        ensure_room(job.trees.state)
    if live.preview and all(seen.passed for seen in sightings):
        address = address_for(live.preview, job.id, commit, job.mirror.names.of(job.id))
        awaited = Awaited(lambda: [commit], ticket.expect)
        sightings.append(await_page("preview", address, awaited, live.seconds, job.raise_if_stopped))
    if sightings:
        job.journal.append(Sighted(ticket=job.id, commit=commit, sightings=sightings))
    return sightings
