"""Landing an approved change, and recording a merge, whoever made it."""

import re

from shiftline.browser.choosing import pages_to_open
from shiftline.checks.running import check_report, inputs_of_evidence
from shiftline.errors import ShiftlineError
from shiftline.evidence.flags.name_clashes import new_clash
from shiftline.evidence.migrations.files import CLASH_ADVICE, migration_clash
from shiftline.forge.forges import forge_for
from shiftline.journal import views
from shiftline.journal.events import LINE, Built, Landing, LandingHeld, Merged, RequestClosed, SentBack
from shiftline.journal.evidence import CheckResult, failures
from shiftline.journal.results.check import Checked
from shiftline.journal.store import Journal
from shiftline.journal.views import deciding_rule
from shiftline.lifecycle import transitions
from shiftline.lifecycle.decision import Decision
from shiftline.lifecycle.features import follow_parts
from shiftline.lifecycle.moves import move_ticket
from shiftline.log import ignoring
from shiftline.merging.base_branch import landed_in
from shiftline.merging.base_health import RECENT_SECONDS, check_base
from shiftline.merging.branches import RECHECKED
from shiftline.merging.carrying import carry_as, carry_request, needs_carrying_to_base, push_carried
from shiftline.merging.changes import rebuild_on
from shiftline.merging.landing import Candidate, Landable
from shiftline.merging.lock_conflicts import Relocked, relocked
from shiftline.merging.merged_stacks import merged_with_their_stack
from shiftline.merging.pages import PagesToLand
from shiftline.merging.pull_requests import Behind, merge_there
from shiftline.merging.reverts import notice_reverts
from shiftline.merging.stacks import current_change, parent_merged_as_it_was
from shiftline.repo.three_way import plain_merge
from shiftline.trees.dependencies import setup_for
from shiftline.trees.inputs import inputs_of_setup
from shiftline.trees.making import Trees
from shiftline.trees.workspace import discard_workspace
from shiftline.vault.lane import Lane
from shiftline.vault.store import Vault
from shiftline.vault.tickets import REPAIR, Ticket


class MergeLanding(Landable):
    def __init__(self, approval: Decision) -> None:
        super().__init__(approval)
        assert self.request.merge
        self.merge, self.evidence = self.request.merge, self.request.merge.evidence
        self.change = current_change(self.journal, self.request)
        self.rule = deciding_rule(self.journal, self.request)
        self._was_refused_as_behind = False

    def candidate(self, base: str) -> Candidate | None:
        if self.request.ticket in record_merged_stacks(self.vault, self.journal, self.trees, base):
            return None
        if by_hand := landed_in(self.mirror, base, self.change):
            record_merge(self.vault, self.journal, self.trees, self._merged(by_hand, base=self.change.base))
            return None
        if self.rule or self.evidence.stacked_on:
            notice_reverts(self.vault, self.journal, self.mirror, base)
        self.approval.confirm()
        ticket = self._ticket()
        must_carry = needs_carrying_to_base(self.journal, self.trees.config, self.mirror, self.change, base)
        if must_carry and not self._carry_from_parent(ticket, base):
            return None
        tree, conflicts = self.change.applied_to(self.mirror, base)
        if not self.mirror.git.is_ancestor(self.change.base, base):
            self._rebuild_on_rewritten_base(ticket, base, tree, conflicts)
            return None
        if conflicts and (settled := self._relocked(ticket, base)):
            if not self._carry_relocked(ticket, base, settled):
                return None
            tree, conflicts = settled.tree, []
        if conflicts:
            name = self.mirror.product.base
            detail = f"{name} has been merged into your workspace. Resolve the conflicts in: {', '.join(conflicts)}"
            self._send_back(ticket, f"it conflicts with {name} in {', '.join(conflicts[:3])}", detail)
            return None
        if clash := new_clash(self.mirror.listing(base), self.mirror.listing(tree)):
            self._send_back(ticket, f"merged with today's {self.mirror.product.base}, {clash}", "Choose another name.")
            return None
        if clash := migration_clash(self.mirror, base, tree):
            self._send_back(ticket, f"merged with today's {self.mirror.product.base}, {clash}", CLASH_ADVICE)
            return None
        if self._forge_needs_it_on(base):
            self._carry_unchanged(base)
        commit = self._commit(ticket, tree, base)
        self.mirror.keep("landing", commit)
        setup = setup_for(self.mirror, self.journal, ticket.id, base)
        inputs = inputs_of_evidence(self.trees, commit, setup, ticket.criteria)
        runs = self.journal.events(Checked, ticket=ticket.id)
        shown = [run for run in runs if run.commit == self.merge.commit and run.results == self.evidence.checks]
        ran_here = not any(check.on_worker for check in self.evidence.checks)
        passed = self.evidence.checks if ran_here and any(run.inputs == inputs for run in shown) else None
        return Candidate(base, commit, setup, ticket.criteria, passed, self._pages(ticket, base))

    def _forge_needs_it_on(self, base: str) -> bool:
        """Whether the forge would refuse the pull request until the same change is put on `base`."""
        settings, head = self.trees.config.forge, self.change.head
        if not settings or self.mirror.git.is_ancestor(base, head):
            return False
        if self._was_refused_as_behind:
            return True
        # A forge ignores `merge=union`.
        conflicts = plain_merge(self.mirror.git, base, head)[1]
        return bool(conflicts) or forge_for(settings, self.trees.secrets).demands_current_base()

    def on_top_of(self, first: Candidate, tip: str) -> Candidate | None:
        """Returns None with a forge, and for a change that is stacked, conflicts with `tip` or needs another set-up."""
        ticket = self._ticket()
        setup = setup_for(self.mirror, self.journal, ticket.id, first.base)
        if self.trees.config.forge or self.evidence.stacked_on or not setup == first.setup == first.base:
            return None
        before, after = (inputs_of_setup(self.mirror, self.trees.sandbox, commit) for commit in (first.base, tip))
        if before != after:
            # An earlier change alters set-up, so this one must be checked with that set-up.
            return None
        mirror = self.mirror
        if not mirror.git.is_ancestor(self.change.base, first.base) or landed_in(mirror, first.base, self.change):
            return None
        if self.rule:
            notice_reverts(self.vault, self.journal, self.mirror, first.base)
        tree, conflicts = self.change.applied_to(self.mirror, tip)
        if conflicts or not mirror.changes(tip, tree) or new_clash(mirror.listing(tip), mirror.listing(tree)):
            return None
        if migration_clash(mirror, tip, tree):
            return None
        commit = self._commit(ticket, tree, tip)
        self.mirror.keep("landing", commit)
        return Candidate(first.base, commit, setup, ticket.criteria, pages=self._pages(ticket, first.base))

    def failed(self, candidate: Candidate, results: list[CheckResult]) -> None:
        if not self.waits_for_base(candidate):
            headline = f"merged with today's {self.mirror.product.base}, {failures(results)}"
            self._send_back(self._ticket(), headline, check_report(results))

    def waits_for_base(self, candidate: Candidate) -> bool:
        name = self.mirror.product.base
        ticket = self._ticket()
        health = check_base(
            self.vault,
            self.journal,
            self.trees,
            candidate.base,
            cancelled=self.approval.cancelled,
            within=RECENT_SECONDS,
            for_landing=True,
        )
        if not health.red or REPAIR in ticket.card.labels:
            return False
        text = (
            f"Not merged yet: on {name} itself, {failures(health.results)}. "
            f"The approval stands, and it lands once {name} is green."
        )
        self.journal.append(LandingHeld(ticket=ticket.id, request=self.request.id, text=text))
        return True

    def put_on_base(self, candidate: Candidate) -> str | None:
        settings = self.trees.config.forge
        if not settings:
            return super().put_on_base(candidate)
        if self.mirror.fetch_base() != candidate.base:
            return None
        message = self.mirror.git("log", "-1", "--format=%B", candidate.commit)
        forge = forge_for(settings, self.trees.secrets)
        try:
            return merge_there(self.journal, self.mirror, forge, self.request, candidate.base, message)
        except Behind:
            # Only an administrator may read that setting on GitHub and Gitea, so it is learnt from the refusal.
            if self._was_refused_as_behind:
                raise
            self._was_refused_as_behind = True
            return None

    def landed(self, commit: str) -> None:
        # After a forge's fast-forward, the last commit may be only a part of the change.
        merged = self._merged(commit, rule=self.rule, base=self.change.base if commit == self.change.head else None)
        record_merge(self.vault, self.journal, self.trees, merged, by_line=True)

    def _ticket(self) -> Ticket:
        return self.vault.ticket(self.vault.board().find(self.request.ticket or ""))

    def _pages(self, ticket: Ticket, base: str) -> PagesToLand:
        """The pages of this ticket and of those merged since it was built, since it could break theirs too."""
        if not self.trees.config.browser:
            return PagesToLand()
        since = set(self.mirror.git("rev-list", f"{self.evidence.base}..{base}").split())
        merged = (event.ticket or "" for event in self.journal.events(Merged) if event.merge in since)
        cards = [card for name in merged if (card := self.vault.board().get(name)) and not card.problem]
        tickets = [ticket, *map(self.vault.ticket, cards)]
        pages = [page for one in tickets for page in pages_to_open(self.trees.config.browser, one.pages)[0]]
        shown = self.evidence.browsing.pages if self.evidence.browsing else []
        found = pages_to_open(self.trees.config.browser, [page.title for page in shown if page.found])[0]
        return PagesToLand([*pages, *found], shown)

    def _commit(self, ticket: Ticket, tree: str, base: str) -> str:
        squash = self.mirror.product.merge == "squash"
        message = f"{self.mirror.commits.merge_subject(ticket.card)}\n\n{ticket.trailers}Request: {self.request.id}\n"
        if self.rule:
            message += f"Rule: {self.rule}\n"
        else:
            message += f"Approved-by: {self.request.decided_by}\n"
        parents = [base] if squash else [base, self.change.head]
        return self.mirror.commits.create(tree, parents, message, by_operator=not self.rule)

    def _carry_from_parent(self, ticket: Ticket, base: str) -> bool:
        """Move a stacked change onto `base`. If its parent or its diff has changed, recheck it and return False."""
        if parent_merged_as_it_was(self.journal, self.change) and self._carry_unchanged(base):
            return True
        self.approval.confirm()
        why = f"it was built on {self.change.parent}, and is not the same change on {self.mirror.product.base}"
        self._check_again(ticket, why)
        return False

    def _relocked(self, ticket: Ticket, base: str) -> Relocked | None:
        return relocked(self.journal, self.trees, ticket.id, self.change, base, self.approval.cancelled)

    def _carry_relocked(self, ticket: Ticket, base: str, settled: Relocked) -> bool:
        """Move the change onto `base` with its rebuilt lock files. Returns whether its approval stands."""
        self.approval.confirm()
        if not settled.approval:
            self.journal.append(*carry_as(self.journal, self.trees, ticket, self.change, settled.tree, base))
            self._check_again(
                ticket, "its lock file had a conflict, and was rebuilt with a version that is not approved"
            )
            return False
        return self._carry_unchanged(base, settled)

    def _carry_unchanged(self, base: str, settled: Relocked | None = None) -> bool:
        """Move the change onto `base` if its diff stays the same. Returns whether it was moved."""
        if not carry_request(self.vault, self.journal, self.trees, self.request, base, None, settled):
            return False
        self.change = current_change(self.journal, self.request)
        push_carried(self.journal, self.trees, self.request)
        return True

    def _rebuild_on_rewritten_base(self, ticket: Ticket, base: str, tree: str, conflicts: list[str]) -> None:
        """Rebuild the change on a base that was rewritten, since merging its branch would restore dropped commits."""
        why = f"{self.mirror.product.base} was rewritten after this change was built"
        built = self.journal.latest(Built, ticket.id)
        if conflicts or built is None:
            raise ShiftlineError(
                f"Not merged: {why}, and they conflict. Reject it to have the developer redo that part, "
                f"or `shiftline take {ticket.id}` to rebase it."
            )
        self.journal.append(rebuild_on(self.trees, ticket, built, tree, base))
        self._check_again(ticket, why)

    def _check_again(self, ticket: Ticket, why: str) -> None:
        closes = self.approval.closing(f"Not merged: {why}. {RECHECKED}", "failed")
        self.approval.move(ticket.card, transitions.RECHECKED, why, closes=closes)

    def _send_back(self, ticket: Ticket, headline: str, detail: str) -> None:
        sent_back = SentBack(ticket=ticket.id, by=LINE, headline=headline, detail=detail, blameless=True)
        closes = self.approval.closing(f"Not merged: {headline}. {ticket.id} goes back to the developer.", "failed")
        self.approval.move(ticket.card, transitions.SENT_BACK, headline, closes=closes, sent_back=sent_back)

    def _merged(self, merge: str, *, rule: str | None = None, base: str | None = None) -> Merged:
        request = self.request
        return Merged(
            ticket=request.ticket, request=request.id, commit=self.change.head, merge=merge, rule=rule, base=base
        )


def record_merged_stacks(vault: Vault, journal: Journal, trees: Trees, tip: str) -> list[str | None]:
    """Record a merge for each ticket of a stack that was merged by hand. Returns those tickets."""
    steps = merged_with_their_stack(journal, trees.mirror, tip)
    with vault.locked():
        for merged in steps:
            if views.unsettled(journal, id=merged.request):
                record_merge(vault, journal, trees, merged)
    return [merged.ticket for merged in steps]


def _rule_that_asked_the_forge(journal: Journal, merged: Merged) -> str | None:
    """The rule behind a merge that the line only found on the base: one from a merge queue, or from before a crash."""
    for request in views.requests(journal, id=merged.request):
        if (pull := views.pull_of(journal, request)) and (pull.queued or request.state == "decided"):
            return deciding_rule(journal, request)
    return None


def _as_the_line_asked(journal: Journal, trees: Trees, merged: Merged) -> Merged | None:
    """A merge that was found on the base, if a forge made it for the line and its reply was lost, as in a crash."""
    if not any(landing.request == merged.request for landing in journal.events(Landing, ticket=merged.ticket)):
        return None
    message = trees.mirror.git("log", "-1", "--format=%B", merged.merge)
    trailers = dict(re.findall(r"(?m)^(Request|Rule): (.+)$", message))
    if trailers.get("Request") != merged.request:
        return None
    return merged.model_copy(update={"base": None, "rule": trailers.get("Rule")})


def record_merge(vault: Vault, journal: Journal, trees: Trees, merged: Merged, *, by_line: bool = False) -> None:
    """Record a merge, move its ticket to `done` and clear its workspace. It is safe to repeat after a crash."""
    ticket = merged.ticket or ""
    if merged.base and not by_line:
        merged = _as_the_line_asked(journal, trees, merged) or merged
    merged = merged.model_copy(update={"rule": merged.rule or _rule_that_asked_the_forge(journal, merged)})
    earlier = journal.latest(Merged, ticket)
    if not (earlier and earlier.merge == merged.merge):
        journal.append(merged.model_copy(update={"watched": bool(trees.config.live.production)}))
    where = f"into {trees.config.product.base} as {merged.merge[:7]}"
    if merged.rule:
        where += f" by the rule `{merged.rule}`"
    elif merged.base and not by_line:
        where += " by hand"
    text = f"Merged {ticket} {where}."
    closes = RequestClosed(ticket=ticket, request=merged.request, outcome="done", text=text) if merged.request else None
    trees.mirror.pin(merged.commit)
    with ignoring(OSError, doing=f"remove the workspace of {ticket}"):
        discard_workspace(trees, ticket)
    trees.mirror.forget(ticket)
    with vault.locked():
        card = vault.board().get(ticket)
        if card and card.lane != Lane.DONE:
            move_ticket(vault, journal, card, transitions.MERGED, LINE, f"merged {where}", closes=closes)
            if card.part_of:
                follow_parts(vault, journal, vault.board())
        elif closes:
            journal.append(closes)
