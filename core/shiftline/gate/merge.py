"""Carrying out an approved merge. The approval is checked again, and only a tree that passed its checks lands."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from shiftline.boundary.dependencies import setup_for
from shiftline.boundary.mirror import branch_of
from shiftline.boundary.trees import Trees
from shiftline.boundary.workspace import discard_workspace
from shiftline.config import ConfigError, load_config
from shiftline.context.assembly import check_report
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.evidence.checks import commands, failures, run_checks
from shiftline.forge.forges import Forge, forge_for
from shiftline.gate.base import RECENT_SECONDS, REPAIR, check_base, record_base
from shiftline.gate.branches import RECHECKED, moved_tip, recheck
from shiftline.gate.landing import conclude, land, landed_in
from shiftline.gate.lanes import Lanes
from shiftline.gate.pulls import merge_there
from shiftline.gate.requests import TICKET_CHANGED, find_request
from shiftline.gate.reverts import notice_reverts
from shiftline.gate.rules import deciding_rule, in_force, obstacle
from shiftline.git import LINE_IDENTITY
from shiftline.journal import views
from shiftline.journal.events import LINE, Built, Checked, Landing, Merged, Posted, RequestClosed, SentBack
from shiftline.journal.evidence import Evidence
from shiftline.journal.views import Request
from shiftline.memory.recall import barred
from shiftline.vault.tickets import Ticket

_TRIES = 5


def void_for_edit(lanes: Lanes, ticket: Ticket, request: Request) -> None:
    """An approval binds what the ticket asked for, so an edit sends the work back."""
    text = f"Not merged: {TICKET_CHANGED}. It goes back to the developer."
    closes = RequestClosed(ticket=ticket.id, request=request.id, outcome="void", text=text)
    sent_back = SentBack(ticket=ticket.id, by=LINE, headline=TICKET_CHANGED)
    lanes.move(ticket.card, "ready", LINE, TICKET_CHANGED, closes=closes, sent_back=sent_back)


@dataclass(frozen=True)
class Merge:
    lanes: Lanes
    trees: Trees
    request: Request
    commit: str
    evidence: Evidence
    cancelled: Callable[[], bool]

    def carry_out(self) -> None:
        mirror, journal = self.trees.mirror, self.lanes.journal
        for _ in range(_TRIES):
            base, ticket = mirror.fetch_base(), self._ticket()
            begun = [one.merge for one in journal.events(Landing, ticket=ticket.id) if one.request == self.request.id]
            if ours := next((merge for merge in begun if mirror.git.is_ancestor(merge, base)), None):
                return self._finish(ticket, ours)
            if theirs := landed_in(mirror, base, self.evidence.base, self.commit):
                return conclude(self.lanes, self.trees, ticket.card, self._merged(theirs, base=self.evidence.base))
            if self._rule:
                notice_reverts(self.lanes, self.trees, base)
            checked = self._merge_commit(ticket, base) if self._still_as_shown(ticket) else None
            if checked is None:
                return None
            if settings := self.trees.config.forge:
                if not self._still_as_shown(ticket := self._ticket()):
                    return None
                if mirror.fetch_base() == base:
                    return self._through(forge_for(settings), ticket, checked, base)
                continue
            with self.lanes.vault.locked():
                ticket = self._ticket()
                if not self._still_as_shown(ticket):
                    return None
                journal.append(Landing(ticket=ticket.id, request=self.request.id, merge=checked.commit))
                if land(mirror, checked.commit, base):
                    record_base(self.lanes, self.trees, checked.commit, self._setup(base), checked.results)
                    return self._finish(ticket, checked.commit)
        raise ShiftlineError(f"{mirror.product.base} kept moving while the merge was checked. Approve again.")

    def _through(self, forge: Forge, ticket: Ticket, checked: Checked, base: str) -> None:
        """A forge pins the head and not the base, so what it made is compared with the tree that passed."""
        mirror, journal = self.trees.mirror, self.lanes.journal
        message = mirror.git("log", "-1", "--format=%B", checked.commit)
        merge = merge_there(journal, self.trees, forge, self.request, self.evidence, message)
        journal.append(Landing(ticket=ticket.id, request=self.request.id, merge=merge))
        mirror.fetch_base()
        if mirror.git.resolve(merge) and not mirror.changes(checked.commit, merge):
            record_base(self.lanes, self.trees, merge, self._setup(base), checked.results)
        else:
            text = f"{mirror.product.base} moved as the forge merged, so its checks run before the next build"
            journal.append(Posted(ticket=ticket.id, sender=LINE, text=text))
        self._finish(ticket, merge)

    @cached_property
    def _rule(self) -> str | None:
        return deciding_rule(self.lanes.journal, self.request)

    def _setup(self, base: str) -> str:
        return setup_for(self.trees, self.lanes.journal, self.request.ticket or "", base)

    def _ticket(self) -> Ticket:
        """The ticket as it is now, if the approval has not been voided by a move."""
        vault = self.lanes.vault
        with vault.locked():
            card = vault.board().find(self.request.ticket or "")
            if card.problem:
                raise ShiftlineError(card.problem)
            ticket = vault.ticket(card)
            self.lanes.notice(ticket.card)
        if find_request(self.lanes.journal, self.request.id).state != "decided":
            raise Interrupted("the request is void")
        if other := views.disputed(self.lanes.journal).get(card.path):
            raise ShiftlineError(f"Not merged: {card.path} has two versions. Settle {other} first.")
        return ticket

    def _still_as_shown(self, ticket: Ticket) -> bool:
        if ticket.digest != self.request.asks.digest:
            void_for_edit(self.lanes, ticket, self.request)
            return False
        if reason := barred(self.lanes.vault, ticket.card.decision):
            raise ShiftlineError(f"Not merged: {reason}. Change that, or give the ticket another decision.")
        if self._rule:
            self._confirm_rule(ticket)
        theirs = moved_tip(self.lanes.journal, self.trees.mirror, ticket.id, self.commit, self.evidence.pushed)
        if theirs:
            text = f"Not merged: {branch_of(ticket.id)} was changed after this request was made. {RECHECKED}"
            closes = RequestClosed(ticket=ticket.id, request=self.request.id, outcome="failed", text=text)
            recheck(self.lanes, self.trees, ticket, theirs, closes)
        return not theirs

    def _confirm_rule(self, ticket: Ticket) -> None:
        """Against the config and the labels as they are now, however long the checks have taken."""
        evidence = self.evidence.model_copy(update={"labels": list(ticket.card.labels)})
        asks, journal = self.request.asks.model_copy(update={"evidence": evidence}), self.lanes.journal
        config = self.trees.config
        with suppress(ConfigError):
            config = load_config(self.trees.vault)
        rules = [rule for rule in in_force(journal, config) if rule.name == self._rule]
        if views.pause(journal) or not rules or obstacle(rules[0], asks):
            why = "the line is paused" if views.pause(journal) else f"the rule `{self._rule}` no longer covers it"
            raise ShiftlineError(f"Not merged by rule: {why}. It is yours to decide.")

    def _merge_commit(self, ticket: Ticket, base: str) -> Checked | None:
        """The commit to land with its green checks, or None once the ticket has been sent back."""
        mirror, product = self.trees.mirror, self.trees.config.product
        if not mirror.git.is_ancestor(self.evidence.base, base):
            return self._carry_over(ticket, base)
        tree, conflicts = mirror.merge_tree(base, self.commit)
        if conflicts:
            detail = f"{product.base} has been merged into your workspace. Resolve the conflicts in: "
            headline = f"it conflicts with {product.base} in {', '.join(conflicts[:3])}"
            self._send_back(ticket, headline, detail + ", ".join(conflicts))
            return None
        parents, verb = ([base], "") if product.merge == "squash" else ([base, self.commit], "Merge ")
        message = f"{verb}{ticket.id}: {ticket.card.title}\n\n{ticket.trailers}Request: {self.request.id}\n"
        message += f"Rule: {self._rule}\n" if self._rule else ""
        merge = mirror.commit(tree, parents, message, LINE_IDENTITY if self._rule else mirror.git.operator_identity())
        mirror.keep("landing", merge)
        wanted = [command for _, command, _ in commands(self.trees.config, ticket.criteria)]
        if mirror.git.is_ancestor(base, self.commit) and wanted == [check.command for check in self.evidence.checks]:
            return Checked(commit=merge, results=self.evidence.checks)
        results = run_checks(self.trees, merge, self._setup(base), ticket.criteria, cancelled=self.cancelled)
        self.lanes.journal.append(checked := Checked(ticket=ticket.id, commit=merge, results=results))
        if not (failed := failures(results)):
            return checked
        own = check_base(self.lanes, self.trees, base, cancelled=self.cancelled, within=RECENT_SECONDS)
        if own.red and REPAIR not in ticket.card.labels:
            raise ShiftlineError(
                f"Not merged: on {product.base} itself, {failures(own.results)}. Approve it once that is mended."
            )
        self._send_back(ticket, f"merged with today's {product.base}, {failed}", check_report(results))
        return None

    def _carry_over(self, ticket: Ticket, base: str) -> Checked | None:
        """The branch holds commits that were taken off the base. Merging it would bring them back, unseen."""
        mirror, journal = self.trees.mirror, self.lanes.journal
        why = f"{mirror.product.base} was rewritten after this change was built"
        tree, conflicts = mirror.undone(base, self.commit, self.evidence.base)
        if conflicts or not (built := journal.latest(Built, ticket.id)):
            raise ShiftlineError(f"Not merged: {why}, and they conflict. `shiftline take {ticket.id}` to rebase it.")
        commit = mirror.commit(tree, [base], f"{ticket.id}: {ticket.card.title}\n\n{ticket.trailers}")
        discard_workspace(self.trees, ticket.id)
        mirror.keep(ticket.id, commit)
        journal.append(built.model_copy(update={"commit": commit}))
        closes = RequestClosed(
            ticket=ticket.id, request=self.request.id, outcome="failed", text=f"Not merged: {why}. {RECHECKED}"
        )
        self.lanes.move(ticket.card, "building", LINE, why, closes=closes)
        return None

    def _send_back(self, ticket: Ticket, headline: str, detail: str) -> None:
        sent_back = SentBack(ticket=ticket.id, by=LINE, headline=headline, detail=detail)
        text = f"Not merged: {headline}. {ticket.id} goes back to the developer."
        closes = RequestClosed(ticket=ticket.id, request=self.request.id, outcome="failed", text=text)
        self.lanes.move(ticket.card, "ready", LINE, headline, closes=closes, sent_back=sent_back)

    def _merged(self, merge: str, *, rule: str | None = None, base: str | None = None) -> Merged:
        request = self.request
        return Merged(ticket=request.ticket, request=request.id, commit=self.commit, merge=merge, rule=rule, base=base)

    def _finish(self, ticket: Ticket, merge: str) -> None:
        conclude(self.lanes, self.trees, ticket.card, self._merged(merge, rule=self._rule))
