"""Between the push and the merge request: the staging command, and the preview address."""

from collections.abc import Iterator
from contextlib import contextmanager

from shiftline.disk import ensure_room
from shiftline.engine.job import Job
from shiftline.engine.lock import held
from shiftline.evidence.live import Awaited, address_for, await_page, stage
from shiftline.journal.events import Sighted
from shiftline.journal.evidence import Sighting
from shiftline.vault.tickets import Ticket


@contextmanager
def turn_on_stage(job: Job) -> Iterator[None]:
    """Where all tickets have one preview address, only one at a time may be shown there."""
    preview = job.trees.config.live.preview
    if not preview or "{" in preview:
        yield
        return
    while True:
        with held(job.trees.state / "preview.lock", 0.5) as ours:
            if ours:
                yield
                return
        job.check()


def see_preview(job: Job, ticket: Ticket, commit: str, base: str) -> list[Sighting]:
    """What was seen of a commit that has been pushed. Once it has passed, it is not staged again."""
    live, earlier = job.trees.config.live, job.journal.latest(Sighted, job.id)
    if earlier and earlier.commit == commit and all(seen.passed for seen in earlier.sightings):
        return earlier.sightings
    sightings = []
    if live.staging:
        job.check()
        sightings.append(stage(job.trees, job.id, commit, job.setup_for(base), job.cancelled))
        ensure_room(job.trees.state)
    if live.preview and all(seen.passed for seen in sightings):
        address, awaited = address_for(live.preview, job.id, commit), Awaited(lambda: [commit], ticket.expect)
        sightings.append(await_page("preview", address, awaited, live.seconds, job.check))
    if sightings:
        job.journal.append(Sighted(ticket=job.id, commit=commit, sightings=sightings))
    return sightings
