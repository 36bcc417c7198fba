"""The base fails its own checks, so no ticket is built."""

from shiftline.journal.events import Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import REPAIR_SETUP, Choice, RequestCard, RequestType
from shiftline.vault.lane import IN_DEVELOPMENT, Lane


class RedBase(RequestType):
    type_name: str = "red_base"
    kind: str = "failure"

    stops_lanes = (*IN_DEVELOPMENT, Lane.REVIEW)

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("adds a ticket to repair it", _add_repair),
            "answered": Choice("adds that ticket with your advice", _add_repair),
            "rejected": Choice("leaves the repair to you; builds still wait", Decision.close),
        }

    def card(self) -> RequestCard:
        return RequestCard(fix=REPAIR_SETUP)


def _add_repair(decision: Decision) -> None:
    from shiftline.merging.base_health import release_repair

    with decision.vault.locked():
        decision.close(release_repair(decision.vault, decision.journal, decision.config.product.base, decision.request))
