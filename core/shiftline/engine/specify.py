"""From `idea` to `ready`: the planner's run, and writing its spec into the ticket."""

from shiftline.agents.handoffs import SubmitSpec
from shiftline.engine.job import Job
from shiftline.engine.runs import Assignment, unfinished_run
from shiftline.errors import Interrupted
from shiftline.journal.events import SpecWritten
from shiftline.redact import redact
from shiftline.vault import sections
from shiftline.vault.notes import Note
from shiftline.vault.tickets import Ticket, card_of


def specify(job: Job) -> None:
    ticket, mirror = job.ticket(), job.trees.mirror
    earlier = unfinished_run(job, ticket, "planner")
    base = earlier.base if earlier else mirror.fetch_base()
    with job.trees.clean(base, base, job.cancelled) as tree:
        (handoff, criteria), ended = Assignment(job, ticket, "planner", base, earlier).run(
            tree,
            [],
            SubmitSpec,
            lambda spec, bench: (spec, spec.accepted_criteria(bench)),
        )
    spec = sections.contained(redact(handoff.spec))
    planned = job.journal.events(SpecWritten, ticket=job.id)

    def write(note: Note) -> Note:
        """What a planner wrote before is replaced. What the operator wrote stays."""
        if Ticket(job.id, card_of(job.card.path, note), note).digest != ticket.digest:
            raise Interrupted("the ticket was edited while it was being specified")
        own = sections.section(note, "Spec")
        for written in reversed(planned):
            own = own.removesuffix(written.spec).strip()
        note = sections.with_spec(note, f"{sections.contained(own)}\n\n{spec}".strip())
        note = sections.with_criteria(note, criteria, {text for written in planned for text in written.criteria})
        announced = [name for name in note.items("flags") if not any(name in written.flags for written in planned)]
        flags = list(dict.fromkeys([*announced, *handoff.flags]))
        note = note.with_field("flags", flags) if flags else note.without_field("flags")
        return note.with_field("files", handoff.files)

    theirs = [criterion for criterion in ticket.criteria if not any(str(criterion) in w.criteria for w in planned)]
    own_flags = [name for name in handoff.flags if name not in ticket.flags or any(name in w.flags for w in planned)]
    own_criteria = [str(criterion) for criterion in criteria if criterion not in theirs]
    job.journal.append(SpecWritten(ticket=job.id, spec=spec, criteria=own_criteria, flags=own_flags))
    note = "1 criterion" if len(criteria) == 1 else f"{len(criteria)} criteria"
    job.lanes.move(ticket.card, "ready", "planner", note, change=write, ended=ended)
