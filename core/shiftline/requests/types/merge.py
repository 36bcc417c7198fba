"""A change has passed every stage, and asks to be merged."""

from dataclasses import replace
from itertools import takewhile

from shiftline.agents.roles import Role
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import LINE, OPERATOR, SentBack, Verdict
from shiftline.journal.evidence import Evidence
from shiftline.journal.held import due_decisions
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle import transitions
from shiftline.lifecycle.features import put_aside
from shiftline.lifecycle.lane import Lane
from shiftline.lifecycle.moves import move_ticket, tickets_waiting_on
from shiftline.log import ignoring
from shiftline.merging.comments import with_comments
from shiftline.merging.stacks import current_change, refuse_before_parent
from shiftline.requests.decision import Decision
from shiftline.requests.request_type import Choice, RequestType
from shiftline.vault.store import Vault
from shiftline.vault.tickets import TICKET_CHANGED, Card, Ticket


class MergeRequest(RequestType):
    def choices(self) -> dict[Verdict, Choice]:
        merges = f"merges {(self.asks.commit or '')[:7]} into {self._evidence.into}"
        return {
            "approved": Choice(merges, self._merge, "landings"),
            "rejected": Choice("sends it back with your reason", self._send_back),
        }

    @property
    def undo(self) -> str:
        return f"shiftline revert {self.asks.ticket}"

    @property
    def in_batch(self) -> bool:
        return not self._evidence.unexpected

    def accept_reply(self, journal: Journal, request: Request, verdict: Verdict, text: str) -> str:
        if verdict == "approved":
            refuse_before_parent(journal, request)
        return with_comments(journal, request, text) if verdict == "rejected" else text

    def warning(self, vault: Vault) -> str:
        with ignoring(ShiftlineError, doing=f"read {self.asks.ticket}"):
            ticket = vault.ticket(Card(self.asks.path or "", self.asks.ticket, ""))
            if ticket.digest != self.asks.digest:
                return f"Out of date: {TICKET_CHANGED}, so this request will be withdrawn."
            if reason := _held_because(vault, ticket, may_be_in_review=bool(self._evidence.stacked_on)):
                return f"It cannot be merged while {reason}"
        return ""

    def still_stands(self, decision: Decision) -> bool:
        from shiftline.merging.merge import void_for_edit
        from shiftline.policy.rules import confirm_rule

        if decision.request.verdict != "approved":
            return True
        vault = decision.vault
        if self._branch_has_moved(decision):
            return False
        ticket = self._ticket(decision)
        if other := views.disputed(decision.journal).get(ticket.card.path):
            raise ShiftlineError(f"Not merged: {ticket.card.path} has two versions. Settle {other} first.")
        if ticket.digest != self.asks.digest:
            void_for_edit(decision.vault, decision.journal, ticket, decision.request)
            return False
        if reason := _held_because(vault, ticket):
            raise ShiftlineError(f"Not merged: {reason}")
        confirm_rule(decision.journal, decision.config, decision.vault.root, decision.request, ticket)
        return True

    def told_to(self, role: Role, request: Request) -> str:
        return f"Rejected an earlier change: {request.reply}" if request.verdict == "rejected" else ""

    @property
    def _evidence(self) -> Evidence:
        assert self.asks.evidence
        return self.asks.evidence

    def _ticket(self, decision: Decision) -> Ticket:
        vault = decision.vault
        card = vault.board().find(self.asks.ticket or "")
        if card.problem:
            raise ShiftlineError(card.problem)
        return vault.ticket(card)

    def _branch_has_moved(self, decision: Decision) -> bool:
        from shiftline.merging.branches import RECHECKED, moved_tip, recheck

        ticket = self._ticket(decision)
        mirror = decision.mirror
        head = current_change(decision.journal, decision.request).head
        theirs = moved_tip(decision.journal, mirror, ticket.id, head, self._evidence.pushed)
        if theirs:
            text = f"Not merged: {self._evidence.branch} was changed after this request was made. {RECHECKED}"
            recheck(
                decision.vault,
                decision.journal,
                decision.trees,
                ticket,
                theirs,
                decision.closing(text, "failed"),
            )
        return bool(theirs)

    def _merge(self, decision: Decision) -> None:
        from shiftline.merging.landing import Approval, check_and_land
        from shiftline.merging.merge import Merge
        from shiftline.requests.executing import queue_of

        def merge_of(request: Request) -> Merge:
            own = replace(decision, request=request, type=MergeRequest(request.asks))
            assert request.asks.evidence
            return Merge(
                Approval(own.vault, own.journal, own.trees, request, own.confirm, own.cancelled),
                request.asks.evidence,
            )

        others = (request for request in due_decisions(decision.journal) if request.id != decision.request.id)
        landings = (request for request in others if queue_of(request) == "landings")
        followers = takewhile(lambda request: request.asks.evidence, landings)
        check_and_land(merge_of(decision.request), list(map(merge_of, followers)))

    def _send_back(self, decision: Decision) -> None:
        from shiftline.memory.episodes import of_rejection
        from shiftline.merging.pull_requests import leave_merge_queue

        request = decision.request
        leave_merge_queue(decision.journal, decision.config, decision.trees.secrets, request)
        closes = decision.closing(f"{request.ticket} goes back to the developer with your reason.")
        sent_back = SentBack(
            ticket=request.ticket, by=OPERATOR, headline="rejected by the operator", detail=request.reply
        )
        note = f"rejected: {' '.join(request.reply[:200].split())}"
        with decision.vault.locked():
            for card in tickets_waiting_on(decision.vault, decision.journal, request.id):
                decision.vault.create(
                    of_rejection(request, decision.vault.secrets), f"Remember why {card.id} was rejected"
                )
                move_ticket(
                    decision.vault,
                    decision.journal,
                    card,
                    transitions.SENT_BACK,
                    LINE,
                    note,
                    closes=closes,
                    sent_back=sent_back,
                )
            decision.close()


def _held_because(vault: Vault, ticket: Ticket, *, may_be_in_review: bool = False) -> str:
    """Why the ticket may not merge now although its change is unaltered, and what to do about that."""
    if ticket.card.decision:
        from shiftline.memory.recall import barred

        if reason := barred(vault, ticket.card.decision):
            return f"{reason}. Change that, or give the ticket another decision."
    if ticket.card.part_of and (reason := put_aside(vault.board(), ticket.card)):
        return f"{reason}. Move that to ready first."
    awaited = vault.board().awaited(ticket.card) if ticket.card.after else []
    if first := next((card for card in awaited if not (may_be_in_review and card.lane == Lane.REVIEW)), None):
        return (
            f"{ticket.id} comes after {first.id}, which is in {first.lane} and not merged. "
            f"Merge {first.id} first, or take it out of `after`."
        )
    return ""
