"""The vault was set back, so tickets that are merged look as if they were still to do."""

from shiftline.journal import views
from shiftline.journal.events import LINE, Merged, RunStarted, Verdict
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.decision import Decision
from shiftline.lifecycle.moves import move_ticket
from shiftline.merging.history import standing
from shiftline.requests.request_type import Choice, RequestType
from shiftline.vault.lane import FINISHED, Lane
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card


class AlreadyMerged(RequestType):
    type_name: str = "already_merged"
    kind: str = "failure"

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("marks the tickets as done again", _mark_done),
            "rejected": Choice("moves the tickets to backlog; their merges stay", Decision.shelve),
        }


def _mark_done(decision: Decision) -> None:
    with decision.vault.locked():
        cards = decision.waiting_tickets()
        for card in cards:
            decision.move(card, transitions.MERGED, "it was merged before the vault was set back")
        decision.close(" ".join(f"{card.id} is done." for card in cards))


def was_set_back(vault: Vault, journal: Journal, card: Card) -> bool:
    """Whether a merged ticket's note has left `done` by going back to an earlier state, as after `git reset`."""
    ticket = card.id or ""
    if card.problem or card.lane in FINISHED or views.place(journal, ticket).lane != Lane.DONE:
        return False
    moving = views.place(journal, ticket).moving
    if (moving and moving.move.target == card.lane) or journal.latest(Merged, ticket) not in standing(journal, ticket):
        return False
    if not vault.history.git.attempt("log", "-1", "--format=%H", f"--grep=^Move {ticket} from .* to done$").out:
        return True
    worked_on = {run.digest for run in journal.events(RunStarted, ticket=ticket)}
    return card.lane != Lane.BACKLOG and vault.ticket(card).digest in worked_on


def block_already_merged(vault: Vault, journal: Journal, card: Card) -> None:
    """Block a merged ticket whose note was set back. All such tickets wait on one request."""
    request = AlreadyMerged(
        cause="already_merged:",
        title="The vault was set back, and shows merged tickets as still to do.",
        detail=(
            f"{card.id} is one of them. `shiftline list --lane blocked` shows them all. None is built again. "
            "To have one built again, edit it and move it to ready."
        ),
    )
    move_ticket(vault, journal, card, transitions.MERGE_MISSING, LINE, "it is merged already", opens=request)
