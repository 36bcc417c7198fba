"""What the requests to run a command share. On the host, a command is begun at most once, even after a crash."""

from abc import abstractmethod

from shiftline.errors import Interrupted
from shiftline.journal import views
from shiftline.journal.events import LINE, ActionEnded, ActionStarted, Outcome, Posted, RequestOpened, Verdict
from shiftline.journal.opening import open_request
from shiftline.journal.record import Record
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle import transitions
from shiftline.lifecycle.decision import Decision
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.rows import CardRow, text_row
from shiftline.sandbox.process import clip
from shiftline.vault.lane import Lane

_RESULT_CHARS = 600
_CUT_OFF = "the line was interrupted while it ran"


class Action(Record):
    """What an approval runs, and where. In the sandbox it has the network; on the host, all the operator's rights."""

    command: str
    folder: str
    on_host: bool = True
    then: str = ""


class ActionRequest(RequestType):
    """A request to run `action` on `commit`. `run` is the agent's run that asked, if one did."""

    action: Action
    commit: str
    run: str = ""

    @abstractmethod
    def perform(self, decision: Decision) -> None:
        """Run the action, and record its `ActionEnded`."""

    def needed_commit(self) -> str:
        return self.commit

    def _choices(self, approval_words: str) -> dict[Verdict, Choice]:
        return {
            "approved": Choice(approval_words, self._perform_once, "actions"),
            "rejected": Choice("runs nothing; the agent gets your reason", Decision.release),
        }

    def _command_rows(self, label: str) -> list[CardRow]:
        """Each line of the command has a labelled row, so that no part of it can be hidden."""
        lines = enumerate(self.action.command.split("\n"))
        return [CardRow("+" if number else label, [[(line, "bold yellow")]]) for number, line in lines]

    def _card(self, tree: str, undo: str) -> RequestCard:
        rows = [
            *self._command_rows("Command"),
            text_row("Then", self.action.then, "bold yellow"),
            text_row("Folder", self.action.folder),
            text_row("Commit", f"{self.commit[:7]}, {tree}"),
        ]
        return RequestCard(rows=rows, on_approval=["", *rows], undo=undo, command=self.action.command)

    def _perform_once(self, decision: Decision) -> None:
        """Run the action unless it was begun before a crash, and give its result to the ticket."""
        journal, request = decision.journal, decision.request
        if not _ending(journal, request):
            if any(started.request == request.id for started in journal.events(ActionStarted, ticket=request.ticket)):
                record_unknown(journal, request, self.action.command)
            else:
                self.perform(decision)
        ended = _ending(journal, request)
        assert ended
        _return_result(decision, ended)


def unknown_cause(request_id: str) -> str:
    """The cause of the request that is opened when nobody knows how this one's action ended."""
    return f"unknown:{request_id}"


def record_start(decision: Decision) -> None:
    """Call it last before an action that may run only once. It raises if the approval no longer stands."""
    journal, request = decision.journal, decision.request
    decision.confirm()
    with journal.transaction():
        if views.request(journal, request.id).state != "decided":
            raise Interrupted("the request is void")
        journal.append(ActionStarted(ticket=request.ticket, request=request.id))


def record_unknown(journal: Journal, request: Request, command: str, why: str = _CUT_OFF, output: str = "") -> None:
    text = f"The outcome of {request.id} is unknown: {why}. It will not be run again."
    detail = f"It may have done all, part or none of this:\n\n{command}\n\nLook at what it was to change.\n\n{output}"
    with journal.transaction():
        journal.append(action_ended(request, "unknown", text, output))
        cause = unknown_cause(request.id)
        unknown = RequestOpened(
            type_name="unknown_outcome", kind="failure", ticket=request.ticket, cause=cause, title=text, detail=detail
        )
        open_request(journal, unknown)


def _ending(journal: Journal, request: Request) -> ActionEnded | None:
    endings = journal.events(ActionEnded, ticket=request.ticket)
    return next((ended for ended in endings if ended.request == request.id), None)


def _return_result(decision: Decision, ended: ActionEnded) -> None:
    """Close the request and unblock its ticket. If the outcome is unknown, the ticket waits on a request about that."""
    request = decision.request
    unknown = views.unsettled(decision.journal, cause=unknown_cause(request.id))
    closes = decision.closing(f"{ended.text}\n{clip(ended.output.strip(), _RESULT_CHARS)}".strip(), ended.outcome)
    with decision.vault.locked():
        waiting = decision.waiting_tickets()
        if not waiting:
            decision.journal.append(closes, Posted(ticket=request.ticket, sender=LINE, text=ended.text))
        elif unknown:
            opens = unknown[0].asks
            decision.move(waiting[0], transitions.UNBLOCKED, ended.text, to=Lane.BLOCKED, closes=closes, opens=opens)
        else:
            decision.unblock(waiting[0], ended.text, closes=closes)


def action_ended(request: Request, outcome: Outcome, text: str, output: str = "") -> ActionEnded:
    return ActionEnded(ticket=request.ticket, request=request.id, outcome=outcome, text=text, output=output)
