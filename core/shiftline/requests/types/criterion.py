"""A criterion is disputed or cannot be run, and no agent may change it."""

from shiftline.errors import ShiftlineError
from shiftline.journal.events import OPERATOR, Verdict
from shiftline.journal.evidence import Objection
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle.decision import Decision
from shiftline.repo.change import Change
from shiftline.requests.criteria import replace_criteria
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.roles import Role
from shiftline.vault.sections import Criterion, parse_criterion


class DoubtedCriterion(RequestType):
    type_name: str = "criterion"
    kind: str = "failure"
    objection: Objection
    # The change that the developer built, where the request comes from a dispute.
    base: str | None = None
    commit: str | None = None

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("stops running its command, and leaves the criterion to your eyes", self._edit),
            "answered": Choice("replaces its command with the one that you give in `backticks`", self._edit),
            "rejected": Choice("keeps it as it is; the developer gets your reason", Decision.release),
        }

    def card(self) -> RequestCard:
        criterion = self.detail.partition("\n")[0]
        return RequestCard(on_approval=["", criterion], on_reply=[criterion])

    def change(self) -> Change | None:
        return Change(self.base, self.commit) if self.base and self.commit else None

    def accept_reply(self, journal: Journal, request: Request, verdict: Verdict, text: str) -> str:
        if verdict == "answered" and not parse_criterion(text).check:
            raise ShiftlineError("End your answer with the new command in backticks, such as `make test`.")
        return text

    def told_to(self, role: Role, request: Request) -> str:
        return f"Kept the criterion `{self.objection.check}`: {request.reply}" if request.verdict == "rejected" else ""

    def _edit(self, decision: Decision) -> None:
        dispute = self.objection.reason if self.commit else ""
        with decision.vault.locked():
            for card in decision.waiting_tickets():
                ticket = decision.vault.ticket(card)
                removed = [criterion for criterion in ticket.criteria if criterion.check == self.objection.check]
                added = [_replacement(criterion, decision.request) for criterion in removed]
                if removed and added != removed:
                    replace_criteria(decision.vault, decision.journal, ticket, removed, added, OPERATOR, dispute)
            decision.release()


def _replacement(criterion: Criterion, request: Request) -> Criterion:
    if request.verdict == "answered":
        return Criterion(criterion.text, parse_criterion(request.reply).check)
    command = (criterion.check or "").replace("`", "'")
    return Criterion(f"{criterion.text} (not run: {command})".strip(), None)
