"""The planner's run, which ends in a spec in the ticket, or in a split of the ticket into several."""

from collections.abc import Sequence

from shiftline.agents.handoffs.spec import SubmitSpec, as_criteria
from shiftline.agents.handoffs.split import ProposedTicket, SplitHandedIn
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import Rejected
from shiftline.config.browser import page_to_open
from shiftline.context.assembly import REPORT_TOKENS
from shiftline.context.blocks import Block
from shiftline.errors import Interrupted
from shiftline.evidence.flags.outside_source import outside_source
from shiftline.journal.events import Event, RunEnded, SpecWritten
from shiftline.lifecycle import transitions
from shiftline.lifecycle.features import split
from shiftline.lifecycle.moves import move_ticket
from shiftline.memory.decisions import label
from shiftline.memory.recall import decisions_in
from shiftline.pipeline.agent_run import Assignment, unfinished_run
from shiftline.pipeline.criteria_trial import Trial, refuse_useless_commands
from shiftline.pipeline.job import Job
from shiftline.pipeline.packages import demand_packages, installed_for, put_manifests_on_branch
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import AGENT_SETTINGS, Stage
from shiftline.pipeline.stages.settle_disputes import planned_criteria
from shiftline.roles import PLANNER
from shiftline.trees.clean import clean_tree
from shiftline.vault import sections
from shiftline.vault.lane import Lane
from shiftline.vault.notes import Note
from shiftline.vault.sections import Criterion
from shiftline.vault.tickets import Card, Draft, Ticket, card_of


class Specify(Stage):
    settings = AGENT_SETTINGS

    def done(self, progress: Progress) -> bool:
        return progress.lane != Lane.IDEA

    def run(self, job: Job, progress: Progress) -> list[Event]:
        ticket = job.ticket()
        unfinished = unfinished_run(job, ticket, PLANNER)
        unbuilt = job.unbuilt_parents()
        base = unfinished.base if unfinished else job.mirror.fetch_base() if unbuilt else job.foundation()
        earlier = job.journal.events(SpecWritten, ticket=job.id)
        planned = planned_criteria(job)
        operators = [criterion for criterion in ticket.criteria if str(criterion) not in planned]

        def accept(handoff: SubmitSpec, run: AgentRun) -> SubmitSpec:
            has_failing_test = job.planned_kinds(base, handoff.files).needs_a_failing_test
            if has_failing_test and not handoff.criteria:
                raise Rejected("criteria: a change of behaviour needs at least one.")
            refuse_useless_commands(run, as_criteria(handoff.criteria))
            _refuse_useless_pages(job, handoff.pages)
            decision = "" if ticket.card.decision else _decision_in_force(job, handoff.decision.strip())
            demand_packages(job, run, base, [package.as_package() for package in handoff.packages])
            trial = Trial(job, run.transcript, base, as_criteria(handoff.criteria), operators, handoff.files)
            trial.demand_sound_criteria(may_all_pass="unproven" in handoff.flags or not has_failing_test)
            return handoff.model_copy(update={"decision": decision})

        assignment = Assignment(job, ticket, PLANNER, base, unfinished, may_split=may_split(job, ticket))
        try:
            with clean_tree(job.trees, base, job.setup_for(base), job.cancelled, reuse_build=True) as tree:
                handoff, ended = assignment.run(tree, [_work_before(job, unbuilt)], SubmitSpec, accept)
        except SplitHandedIn as handed_in:
            add_parts(job, ticket, handed_in)
            return []
        if handoff.packages:
            handoff = _with_manifests(handoff, put_manifests_on_branch(job, ticket, base), installed_for(job, base))
        handoff = handoff.model_copy(update={"pages": job.trees.secrets.redacted(handoff.pages)})
        spec = sections.contained(job.trees.secrets.redact(handoff.spec))
        criteria = [criterion.redacted(job.trees.secrets) for criterion in as_criteria(handoff.criteria)]

        def write(note: Note) -> Note:
            if Ticket(job.id, card_of(job.card.path, note), note).digest != ticket.digest:
                raise Interrupted("the ticket was edited while it was being specified")
            return _with_spec(note, spec, criteria, handoff, earlier)

        job.journal.append(
            _planners_part(ticket, spec, [new for new in criteria if new not in operators], handoff, earlier)
        )
        note = "1 criterion" if len(criteria) == 1 else f"{len(criteria)} criteria"
        move_ticket(
            job.vault, job.journal, ticket.card, transitions.SPECIFIED, PLANNER.name, note, change=write, ended=ended
        )
        return []


def _work_before(job: Job, unbuilt: Sequence[Card]) -> Block:
    """The tickets whose work will be in the code when this one is built, and is not there yet."""
    texts = [f"{card.id}: {card.title}\n{job.vault.ticket(card).note.body.strip()}" for card in unbuilt]
    advice = "These tickets are built before yours, and the code does not hold their work yet. Plan as if it did."
    return Block("work_before", "\n\n".join([advice, *texts]) if texts else "", 2 * REPORT_TOKENS)


def may_split(job: Job, ticket: Ticket) -> bool:
    """Whether the planner may split the ticket. A part or a later slice is never split, so splitting is bounded.

    A ticket with criteria or work of its own is not split either, since nothing would check or merge them.
    """
    card = ticket.card
    return not (card.part_of or card.continues or ticket.criteria or job.mirror.tip(job.id))


def add_parts(job: Job, ticket: Ticket, handed_in: SplitHandedIn) -> None:
    ended = RunEnded(ticket=job.id, run=handed_in.run, outcome="handed off")
    with job.vault.locked():
        current = job.ticket()
        if current.digest != ticket.digest:
            raise Interrupted("the ticket was edited while it was being split")
        drafts = [_draft(job, current, proposed) for proposed in handed_in.tickets]
        split(job.vault, job.journal, current.card, drafts, ended)


def _decision_in_force(job: Job, name: str) -> str:
    """The id of the decision that the planner names. One that would hold the ticket is refused."""
    if not name:
        return ""
    decisions = decisions_in(job.vault)
    if not (decision := decisions.find(name)) or decisions.bars(name):
        raise Rejected(f"decision: `{name}` is not an accepted decision. Give one that is, or leave it out.")
    return label(decision)


def _refuse_useless_pages(job: Job, pages: list[str]) -> None:
    for line in pages:
        try:
            page_to_open(job.config.browser, line)
        except ValueError as error:
            raise Rejected(f"pages: {error}.") from None


def _with_manifests(handoff: SubmitSpec, manifests: list[str], installed: str) -> SubmitSpec:
    """Add the approved manifests to the spec's files and flags, so that the card shows them as expected.

    The spec also says which versions were `installed`, for the developer, the tester and the reviewer.
    """
    files = list(dict.fromkeys([*handoff.files, *manifests]))
    flags = list(dict.fromkeys([*handoff.flags, "dependency"]))
    return handoff.model_copy(update={"spec": f"{handoff.spec}\n\n{installed}".strip(), "files": files, "flags": flags})


def _with_spec(
    note: Note, spec: str, criteria: list[Criterion], handoff: SubmitSpec, earlier: Sequence[SpecWritten]
) -> Note:
    """The note with the new spec in place of the planner's earlier one. What the operator wrote stays."""
    operators_spec = sections.section(note, "Spec")
    for written in reversed(earlier):
        operators_spec = operators_spec.removesuffix(written.spec).strip()
    note = sections.with_spec(note, f"{sections.contained(operators_spec)}\n\n{spec}".strip())
    note = sections.with_criteria(note, criteria, {text for written in earlier for text in written.criteria})
    note = sections.with_pages(note, handoff.pages, {page for written in earlier for page in written.pages})
    planned_flags = {name for written in earlier for name in written.flags}
    operators_flags = [name for name in note.items("flags") if name not in planned_flags]
    flags = list(dict.fromkeys([*operators_flags, *handoff.flags]))
    note = note.with_field("flags", flags) if flags else note.without_field("flags")
    note = note.with_field("decision", handoff.decision) if handoff.decision else note
    return note.with_field("files", handoff.files)


def _planners_part(
    ticket: Ticket, spec: str, criteria: list[Criterion], handoff: SubmitSpec, earlier: Sequence[SpecWritten]
) -> SpecWritten:
    """What the planner added to the ticket. The next spec removes only this, and keeps what the operator wrote."""
    planned_flags = {name for written in earlier for name in written.flags}
    planned_pages = {page for written in earlier for page in written.pages}
    return SpecWritten(
        ticket=ticket.id,
        spec=spec,
        criteria=list(map(str, criteria)),
        flags=[name for name in handoff.flags if name not in ticket.flags or name in planned_flags],
        pages=[page for page in handoff.pages if page not in ticket.pages or page in planned_pages],
    )


def _draft(job: Job, feature: Ticket, proposed: ProposedTicket) -> Draft:
    """A new ticket of the feature. Its body gets no sections, since a criterion there would count as the operator's."""
    card = feature.card
    redact = job.trees.secrets.redact
    fields: dict[str, str | list[str]] = {
        "lane": Lane.IDEA.value,
        "priority": card.priority,
        "part_of": feature.id,
        "after": list(card.after),
        "decision": card.decision or "",
        "labels": list(card.labels),
        "source": outside_source(job.journal, feature),
    }
    title = " ".join(redact(proposed.title).replace("\0", "").split()) or "Untitled"
    after = tuple(dict.fromkeys(position - 1 for position in proposed.after))
    return Draft(title, sections.contained(redact(proposed.body)), fields, after)
