"""The vault was set back, so tickets that are merged look as if they were still to do."""

from shiftline.journal.events import Verdict
from shiftline.lifecycle import transitions
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import Choice, RequestType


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
