"""The planner asks for a spec's packages, or the developer asks for set-up to run on changed manifests."""

from shiftline.disk import raise_if_disk_full
from shiftline.journal import views
from shiftline.journal.events import SetupApproved, Verdict
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle.decision import Decision
from shiftline.repo.change import Change
from shiftline.requests.actions import ActionRequest, action_ended
from shiftline.requests.request_type import Choice, RequestCard
from shiftline.sandbox.files import FileRefused
from shiftline.trees.installing import SetupFailed


class Dependency(ActionRequest):
    """A request to install packages. `commit` is `base` with the new manifests."""

    type_name: str = "dependency"
    kind: str = "dependency"
    base: str
    # A digest of the packages, used to find an earlier decision on the same ones.
    packages: str = ""

    def choices(self) -> dict[Verdict, Choice]:
        return self._choices("runs the command in the sandbox, with the network")

    def card(self) -> RequestCard:
        return self._card("the base with these manifests", undo="reject the ticket's merge")

    def change(self) -> Change:
        return Change(self.base, self.commit)

    def perform(self, decision: Decision) -> None:
        """Install the packages in the sandbox. This is safe to repeat."""
        from shiftline.trees.dependencies import install

        request = decision.request
        locking = self.action.command if self.action.then else ""
        try:
            commit = install(decision.trees, request.ticket or "", self.base, self.commit, locking, decision.cancelled)
        except (SetupFailed, FileRefused) as error:
            raise_if_disk_full(error, decision.trees.state)
            decision.journal.append(
                action_ended(request, "failed", f"Not installed: {error}", getattr(error, "detail", ""))
            )
        else:
            installed = action_ended(
                request, "done", "Set-up ran on the approved manifests, and the packages are installed."
            )
            decision.journal.append(SetupApproved(ticket=request.ticket, commit=commit, base=self.base), installed)


def dependency_requests(journal: Journal, ticket: str, **equal: str) -> list[tuple[Request, Dependency]]:
    """A ticket's requests of this type, oldest first, each with its payload."""
    requests = views.requests(journal, ticket=ticket, **equal)
    return [(request, asked) for request in requests if (asked := request.as_type(Dependency))]
