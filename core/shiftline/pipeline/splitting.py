"""Turning the planner's split of an idea into tickets."""

from shiftline.agents.handoffs.split import ProposedTicket, SplitHandedIn
from shiftline.errors import Interrupted
from shiftline.journal.events import RunEnded
from shiftline.lifecycle.features import split
from shiftline.pipeline.job import Job
from shiftline.vault import sections
from shiftline.vault.lane import Lane
from shiftline.vault.tickets import Draft, Ticket


def may_split(job: Job, ticket: Ticket) -> bool:
    """A ticket that the line made is never split, so splitting is bounded.

    Nor is one that has criteria or work of its own, since nothing would check those or merge that.
    """
    card = ticket.card
    return not (card.part_of or card.continues or ticket.criteria or job.mirror.tip(job.id))


def add_parts(job: Job, ticket: Ticket, handed_in: SplitHandedIn) -> None:
    ended = RunEnded(ticket=job.id, run=handed_in.run, outcome="handed off")
    with job.vault.locked():
        current = job.ticket()
        if current.digest != ticket.digest:
            raise Interrupted("the ticket was edited while it was being split")
        split(
            job.vault,
            job.journal,
            current.card,
            [_draft(job, current, proposed) for proposed in handed_in.tickets],
            ended,
        )


def _draft(job: Job, feature: Ticket, proposed: ProposedTicket) -> Draft:
    """The body gets no section of its own, since a criterion there would count as the operator's."""
    card = feature.card
    redact = job.trees.secrets.redact
    fields: dict[str, str | list[str]] = {
        "lane": Lane.IDEA.value,
        "priority": card.priority,
        "part_of": feature.id,
        "after": list(card.after),
        "decision": card.decision or "",
        "labels": list(card.labels),
        "source": feature.source,
    }
    title = " ".join(redact(proposed.title).replace("\0", "").split()) or "Untitled"
    after = tuple(dict.fromkeys(position - 1 for position in proposed.after))
    return Draft(title, sections.contained(redact(proposed.body)), fields, after)
