"""Changing a ticket's criteria after its spec was accepted, in a way that keeps the work that was built."""

from collections.abc import Sequence

from shiftline.journal.events import CriteriaChanged
from shiftline.journal.evidence import CriterionChange
from shiftline.journal.store import Journal
from shiftline.vault import sections
from shiftline.vault.notes import Note
from shiftline.vault.sections import Criterion
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Ticket


def replace_criteria(
    vault: Vault,
    journal: Journal,
    ticket: Ticket,
    removed: Sequence[Criterion],
    added: Sequence[Criterion],
    by: str,
    dispute: str,
) -> None:
    """Edit the criteria, with the vault locked. The event is recorded first, so the edit is not seen as manual."""

    def edit(note: Note) -> Note:
        return sections.with_criteria(note, list(added), set(map(str, removed)))

    change = CriterionChange(by=by, removed=list(map(str, removed)), added=list(map(str, added)), dispute=dispute)
    after = Ticket(ticket.id, ticket.card, edit(ticket.note)).digest
    journal.append(CriteriaChanged(ticket=ticket.id, change=change, before=ticket.digest, after=after))
    vault.edit(ticket.card.path, edit, f"Change the criteria of {ticket.id}")
