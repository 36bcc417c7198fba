"""The merge request for a change that has passed every other stage."""

from collections.abc import Sequence
from dataclasses import dataclass

from shiftline.amounts import count
from shiftline.errors import ShiftlineError
from shiftline.evidence.claims import claim_of
from shiftline.evidence.flags.diff import diff_flags
from shiftline.evidence.flags.names import ranked
from shiftline.evidence.flags.outside_source import outside_source
from shiftline.evidence.flags.scope import added_tests, scope_flags
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.readable import lines_to_read
from shiftline.evidence.pushing import surroundings
from shiftline.journal import totals, views
from shiftline.journal.events import LINE, OPERATOR, Event, Merged, PartOf, TicketMoved
from shiftline.journal.evidence import Flag
from shiftline.journal.results.base import StageResult
from shiftline.journal.results.develop import Work
from shiftline.journal.results.evidence import Evidence
from shiftline.journal.results.examine import Examined
from shiftline.journal.store import Journal
from shiftline.journal.tool_results import servers_read
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import add_ticket, move_ticket, void_requests
from shiftline.log import ignoring
from shiftline.memory.decisions import label
from shiftline.memory.recall import decisions_in
from shiftline.pipeline.job import Job
from shiftline.pipeline.own_edit import not_covered, own_edit, standing_approval
from shiftline.pipeline.progress import History, Progress
from shiftline.pipeline.stage import Stage
from shiftline.policy.rules import apply_rules, with_eligibility
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.repo.upstream import behind_upstream
from shiftline.requests.recording import decide
from shiftline.requests.types.merge import MergeRequest
from shiftline.roles import DEVELOPER
from shiftline.vault.lane import FINISHED, Lane
from shiftline.vault.sections import contained
from shiftline.vault.tickets import Card, Ticket

MAX_SLICES = 4


@dataclass(frozen=True)
class Publish(Stage):
    """Opens the merge request, which carries the results of the `earlier` stages."""

    earlier: Sequence[Stage]

    def done(self, progress: Progress) -> bool:
        return progress.lane == Lane.REVIEW

    def run(self, job: Job, progress: Progress) -> list[Event]:
        ticket = job.ticket()
        change = job.change(progress)
        results = [result for stage in self.earlier if (result := stage.result(job, progress))]
        evidence = _evidence(job, ticket, change, progress.result(Examined), progress.history, results)
        work = evidence.result(Work)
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
        note = f"{count(len(evidence.files), 'file')}, checks green"
        if progress.sent_back and work.by != OPERATOR:
            note += f" after rework ({progress.sent_back.headline})"
        by = LINE if work.by == OPERATOR else DEVELOPER.name
        edit = own_edit(job.journal, job.mirror, request)
        job.mirror.pin(change.head)
        with job.vault.locked():
            job.ticket()
            _add_next_slice(job, ticket, work.remaining)
            approval = standing_approval(job.journal, job.id)
            held = not_covered(job.journal, approval, request) if approval else ""
            request = request.model_copy(update={"edit": edit and edit.model_copy(update={"held": held})})
            request = with_eligibility(job.vault, job.journal, job.config, request)
            move_ticket(job.vault, job.journal, ticket.card, transitions.PUBLISHED, by, note, opens=request)
            if approval and not held:
                with ignoring(ShiftlineError, doing=f"approve the edit of {job.id}"):
                    decide(job.journal, views.place(job.journal, job.id).request or "", "approved", "", approval.by)
            # The rules are applied at once, so that nobody is notified of a request that a rule settles.
            apply_rules(job.vault, job.journal, job.config)
        return []


def _evidence(
    job: Job, ticket: Ticket, change: Change, examined: Examined, history: History, results: list[StageResult]
) -> Evidence:
    """The request's evidence. The tester's files, and tests that the line asked for, are never out of scope."""
    mirror = job.mirror
    files = read_change(mirror.git, change.base, change.head)
    roles = FileRoles(mirror, change.base)
    asked_for_tests = history.sent_coverage or history.sent_tests or history.findings or history.fixed
    own = [*history.joined, *(added_tests(files, roles) if asked_for_tests else ())]
    scope = [*ticket.card.files, *own] if ticket.card.files else []
    regenerated = {mark.path for mark in examined.marks if mark.regenerated}
    flags = [
        *(
            Flag(name="outside-source", text=f"an agent read a result from the MCP server {server}")
            for server in servers_read(job.journal, job.id)
        ),
        *diff_flags(files, roles, surroundings(job.config, mirror, change, files), regenerated),
        *scope_flags(files, roles, job.config.product.folder, scope, f"{ticket.card.title}\n{ticket.note.body}"),
        *(flag for result in results for flag in result.flags()),
    ]
    if source := outside_source(job.journal, ticket):
        flags.append(Flag(name="outside-source", text=f"the ticket's text came from {source[:200]}"))
    claims = [claim_of(criterion, examined, roles) for criterion in ticket.criteria]
    claims += [claim for result in results for claim in result.claims()]
    cost = views.spend(job.journal, ticket=job.id)
    merged_at = next((entry.at for entry in job.journal.entries([Merged], ticket=job.id, last=1)), 0)
    chain = decisions_in(job.vault).chain(ticket.card.decision) if ticket.card.decision else []
    return Evidence(
        base=change.base,
        branch=mirror.names.of(job.id),
        into=mirror.product.base,
        behind=behind_upstream(mirror.source),
        stacked_on=change.parent,
        why="\n".join(f"{label(decision)} {decision.title}" for decision in chain),
        labels=list(ticket.card.labels),
        files=mirror.changes(change.base, change.head),
        kinds=job.kinds(change),
        lines=lines_to_read(files, roles),
        reasons=ranked(flags, ticket),
        claims=list(dict.fromkeys(claims)),
        results=results,
        usd=cost.usd,
        turns=cost.calls,
        unpriced_calls=cost.unpriced_calls,
        models=totals.models_used(job.journal, job.id, merged_at),
    )


def _add_next_slice(job: Job, ticket: Ticket, remaining: str) -> None:
    """Add a ticket for the `remaining` work, in place of those that an earlier build left."""
    board = job.vault.board()
    if existing := board.next_slice(ticket.card):
        is_current = remaining and contained(remaining) in job.vault.ticket(existing).note.body
        if is_current or not _is_replaceable(job.journal, existing):
            return
    while existing and _is_replaceable(job.journal, existing):
        reason = f"the rework of {job.id} changed what is left"
        void_requests(job.journal, existing.id or "", f"{existing.id} was dropped, because {reason}.")
        move_ticket(job.vault, job.journal, existing, transitions.OBSOLETE, LINE, reason)
        existing = board.next_slice(existing)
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
        "source": outside_source(job.journal, ticket),
        "part_of": ticket.card.part_of or "",
    }
    if servers := servers_read(job.journal, job.id):
        fields["source"] = fields["source"] or f"the MCP server {servers[0]}"
    body = f"Left over from {job.id}:\n\n{contained(remaining)}"
    added = add_ticket(job.vault, job.journal, f"{first.title[:280]} (part {number})", body, fields, DEVELOPER.name)
    if ticket.card.part_of:
        job.journal.append(PartOf(ticket=added.id, feature=ticket.card.part_of))


def _is_replaceable(journal: Journal, card: Card) -> bool:
    """Whether a ticket for remaining work may be dropped. One that the operator moved on is theirs to drop."""
    moves = journal.events(TicketMoved, ticket=card.id)
    return card.lane == Lane.IDEA or not (card.lane in FINISHED or any(move.by == OPERATOR for move in moves))
