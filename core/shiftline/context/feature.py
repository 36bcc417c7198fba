"""What an agent is told of the larger request that its ticket is a part of."""

from shiftline.context.assembly import REPORT_TOKENS
from shiftline.context.blocks import Block
from shiftline.log import ignoring
from shiftline.vault.store import Unreadable, Vault
from shiftline.vault.tickets import Ticket

_ADVICE = "Your ticket is one part of this request. Do only that part, and leave the other parts to their own tickets."


def feature_block(vault: Vault, ticket: Ticket) -> Block:
    """The original request and its other tickets. It is empty for a ticket that stands alone."""
    card = ticket.card
    if not (card.part_of or card.continues):
        return Block("feature", "")
    board = vault.board()
    slices = board.earlier_slices(card)
    original = board.get(card.part_of) or (slices[-1] if slices else None)
    if not original:
        return Block("feature", "")
    text = f"{_ADVICE}\n\nThe request, {original.id}: {original.title}"
    with ignoring(Unreadable, doing=f"read {original.id}"):
        text += f"\n\n{vault.ticket(original).note.body.strip()}"
    for other in board.parts(original) or reversed(slices[:-1]):
        if other.id == card.id:
            text += f"\n\n{other.id} is your ticket."
            continue
        text += f"\n\n{other.id} ({other.lane}): {other.title}"
        with ignoring(Unreadable, doing=f"read {other.id}"):
            text += "\n" + vault.ticket(other).note.body.partition("## Spec")[0].strip()
    return Block("feature", text, 2 * REPORT_TOKENS)
