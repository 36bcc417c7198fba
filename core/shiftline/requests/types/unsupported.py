"""A request of a type that only a later release knows."""

from shiftline.journal.events import Verdict
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import Choice, RequestType
from shiftline.vault.store import Vault


class Unsupported(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        return {"rejected": Choice("closes it, and moves any ticket that waits for it to backlog", Decision.shelve)}

    def warning(self, vault: Vault) -> str:
        return "A later release of Shiftline made this request. Upgrade Shiftline to approve it."
