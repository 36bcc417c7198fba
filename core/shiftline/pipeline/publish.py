"""The merge request for a change that has passed every other stage."""

from shiftline.agents.roles import DEVELOPER
from shiftline.evidence.claims import claims_of, claims_of_pages
from shiftline.evidence.flags.names import lines_to_read, ranked
from shiftline.evidence.flags.providers import all_flags
from shiftline.evidence.flags.subject import Results, Subject
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.pushing import surroundings
from shiftline.evidence.repeats import rejected_as
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, Event, ImagesUnseen, PartOf
from shiftline.journal.evidence import Evidence
from shiftline.journal.pages import UnseenImage
from shiftline.lifecycle import transitions
from shiftline.lifecycle.lane import Lane
from shiftline.lifecycle.moves import add_ticket, move_ticket
from shiftline.memory.decisions import label
from shiftline.memory.recall import decisions_in
from shiftline.pipeline.independent_tests import testing_of
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import Stage
from shiftline.policy.rules import apply_rules
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.repo.upstream import behind_upstream
from shiftline.requests.types.merge import MergeRequest
from shiftline.vault.agents import OUTSIDE
from shiftline.vault.sections import contained
from shiftline.vault.tickets import Ticket

MAX_SLICES = 4


class Publish(Stage):
    def done(self, progress: Progress) -> bool:
        return progress.lane == Lane.REVIEW

    def run(self, job: Job, progress: Progress) -> list[Event]:
        ticket = job.ticket()
        change = job.change(progress)
        evidence = _evidence(job, ticket, change, progress)
        request = MergeRequest(
            ticket=job.id,
            cause=f"merge:{job.id}:{change.head}",
            title=ticket.card.title,
            commit=change.head,
            digest=progress.history.digest_for(progress.built.digest) if progress.built else ticket.digest,
            ticket_body=ticket.note.body,
            path=ticket.card.path,
            flags=list(dict.fromkeys(flag.name for flag in evidence.reasons)),
            evidence=evidence,
        )
        note = "1 file, checks green" if len(evidence.files) == 1 else f"{len(evidence.files)} files, checks green"
        if progress.sent_back and evidence.by != OPERATOR:
            note += f" after rework ({progress.sent_back.headline})"
        by = LINE if evidence.by == OPERATOR else DEVELOPER.name
        job.mirror.pin(change.head)
        with job.vault.locked():
            job.ticket()
            _add_next_slice(job, ticket, evidence.remaining)
            move_ticket(job.vault, job.journal, ticket.card, transitions.PUBLISHED, by, note, opens=request)
            # The rules are applied at once, so that nobody is notified of a request that a rule settles.
            apply_rules(job.journal, job.config)
        return []


def _evidence(job: Job, ticket: Ticket, change: Change, progress: Progress) -> Evidence:
    assert progress.built and progress.checked and progress.reviewed and progress.examined and progress.previewed
    mirror = job.mirror
    files = read_change(mirror.git, change.base, change.head)
    roles = FileRoles(mirror, change.base)
    testing = testing_of(job, progress)
    browsing = progress.browsed.browsing if progress.browsed else None
    results = Results(progress.checked, progress.examined, progress.reviewed, testing, browsing)
    scope = [*ticket.card.files, *progress.history.joined] if ticket.card.files else []
    around = surroundings(job.config, job.mirror, change, files)
    disputed = [event.change for event in progress.history.criteria_changes if event.change.dispute]
    rejected = rejected_as(job.journal, mirror, job.id, change)
    subject = Subject(
        files,
        roles,
        around,
        scope,
        ticket.source,
        results,
        disputed,
        ticket_text=f"{ticket.card.title}\n{ticket.note.body}",
        rejected_as=rejected.id if rejected else "",
        left_out=[path for path in progress.built.left_out if path not in around.paths],
    )
    flags = list(all_flags(subject))
    models = [run.model for run in views.runs(job.journal, ticket=job.id)]
    cost = views.spend(job.journal, ticket=job.id)
    chain = decisions_in(job.vault).chain(ticket.card.decision) if ticket.card.decision else []
    return Evidence(
        base=change.base,
        branch=mirror.names.of(job.id),
        pushed=not progress.previewed.held,
        held=progress.previewed.held,
        why="\n".join(f"{label(decision)} {decision.title}" for decision in chain),
        into=mirror.product.base,
        behind=behind_upstream(mirror.source),
        stacked_on=change.parent,
        files=mirror.changes(change.base, change.head),
        lines=lines_to_read(files, roles),
        labels=list(ticket.card.labels),
        checks=progress.checked.results,
        unchecked=[criterion.text for criterion in ticket.criteria if not criterion.check],
        changed_criteria=disputed,
        proof=progress.examined.proof,
        marks=progress.examined.marks,
        reasons=ranked(flags, ticket),
        live=progress.previewed.live,
        review=progress.reviewed.verdict,
        findings=progress.reviewed.findings,
        fixed=list(progress.history.fixed),
        claims=[*claims_of(ticket.criteria, progress.examined.proof, testing, roles), *claims_of_pages(browsing)],
        testing=testing,
        coverage=progress.measured.coverage if progress.measured else None,
        browsing=browsing,
        unseen_images=_unseen_images(job),
        by=progress.built.by,
        outside=next((model.removeprefix(OUTSIDE) for model in models if model.startswith(OUTSIDE)), ""),
        summary=progress.built.summary,
        remaining=progress.built.remaining,
        usd=cost.usd,
        turns=cost.calls,
        unpriced_calls=cost.unpriced_calls,
    )


def _unseen_images(job: Job) -> list[UnseenImage]:
    """What the latest run of each agent was not shown."""
    runs = views.runs(job.journal, ticket=job.id, state="handed off")
    latest = {run.agent: run.id for run in runs}.values()
    events = [event for event in job.journal.events(ImagesUnseen, ticket=job.id) if event.run in latest]
    return list(dict.fromkeys(image for event in events for image in event.images))


def _add_next_slice(job: Job, ticket: Ticket, remaining: str) -> None:
    """What is left becomes the next ticket. An earlier such ticket that no longer says what is left is dropped."""
    board = job.vault.board()
    if existing := board.next_slice(ticket.card):
        if existing.lane != Lane.IDEA or (remaining and contained(remaining) in job.vault.ticket(existing).note.body):
            return
        move_ticket(
            job.vault, job.journal, existing, transitions.OBSOLETE, LINE, f"the rework of {job.id} changed what is left"
        )
    if not remaining:
        return
    earlier = board.earlier_slices(ticket.card)
    first = earlier[-1] if earlier else ticket.card
    number = len(earlier) + 2
    fields: dict[str, str | list[str]] = {
        "lane": (Lane.IDEA if number <= MAX_SLICES else Lane.BACKLOG).value,
        "priority": ticket.card.priority,
        "after": [job.id],
        "continues": job.id,
        "decision": ticket.card.decision or "",
        "source": ticket.source,
        "part_of": ticket.card.part_of or "",
    }
    body = f"Left over from {job.id}:\n\n{contained(remaining)}"
    added = add_ticket(job.vault, job.journal, f"{first.title[:280]} (part {number})", body, fields, DEVELOPER.name)
    if ticket.card.part_of:
        job.journal.append(PartOf(ticket=added.id, feature=ticket.card.part_of))
