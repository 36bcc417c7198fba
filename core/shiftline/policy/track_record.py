"""What people found in the changes that a rule could merge, as a pure function of the journal's events.

This is continuous sampling: every change is read until `CLEAN_RUN` in a row are clean, then a random share of them,
and a fault starts the run again.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from shiftline.config.globs import may_overlap
from shiftline.journal.events import (
    OPERATOR,
    Built,
    Carried,
    Event,
    FixTraced,
    Merged,
    OfferSettled,
    PolicySet,
    RequestDecided,
    Reverted,
    RuleResumed,
    RuleTerms,
    Screened,
    SpotCheckDrawn,
)
from shiftline.journal.evidence import ROUTINE_KINDS, ChangeKind
from shiftline.policy.scope import covers, excludes
from shiftline.roles import TESTER

CLEAN_RUN = 20
EVENTS: tuple[type[Event], ...] = (
    PolicySet, Screened, SpotCheckDrawn, RequestDecided, Built, Carried, Merged, Reverted, FixTraced, RuleResumed,
    OfferSettled,
)  # fmt: skip
HowFound = Literal["rejected", "edited", "reverted", "traced"]
M = TypeVar("M")


@dataclass(frozen=True)
class RoleModels:
    """A role's models, in the order in which they get their turn. A record is earned by all of them together."""

    usual: tuple[str, ...]
    routine: tuple[str, ...] = ()

    def on(self, *, routine: bool) -> tuple[str, ...]:
        return self.routine + self.usual if routine else self.usual


def role_models(policy: PolicySet) -> dict[str, RoleModels]:
    first, routine = policy.first_models, policy.routine_models
    return {
        role: RoleModels((*first.get(role, ()), last), tuple(routine.get(role, ())))
        for role, last in policy.models.items()
    }


@dataclass(frozen=True)
class Fault:
    """A change that was found to be wrong. `fix` is the ticket that was traced to it."""

    ticket: str
    found: HowFound
    fix: str = ""

    def __str__(self) -> str:
        if self.found == "traced":
            return f"the fix {self.fix} was traced to {self.ticket}"
        return f"{self.ticket} was {self.found}"


@dataclass(slots=True)
class TicketCase:
    """A ticket's change, through all of its requests up to one merge. `change` is the last that was eligible."""

    ticket: str
    change: Screened | None = None
    # The commits that have held that change.
    commits: tuple[str, ...] = ()
    draw: SpotCheckDrawn | None = None
    drawn_at: int = 0
    approval: RequestDecided | None = None
    # A version was replaced before anyone had approved it, as when the operator corrects the ticket.
    was_redone: bool = False
    is_read: bool = False
    merged_by: str | None = None
    fault: Fault | None = None

    @property
    def spot_check_of(self) -> str | None:
        return self.draw.rule if self.draw and self.draw.chosen else None

    @property
    def is_approved_as_built(self) -> bool:
        """Whether a person approved it on its own, and nobody had to correct it."""
        approval = self.approval
        return bool(approval and not (approval.rule or approval.batch or self.fault or self.was_redone))

    def renew(self, change: Screened) -> None:
        """Take a new request for it. After a fault, the faulty version stays."""
        if not self.fault:
            self.was_redone |= bool(self.change and not self.approval and change.commit not in self.commits)
            self.change, self.commits, self.approval = change, (change.commit,), None


@dataclass(frozen=True)
class Suspension:
    """Why a rule merges nothing since the event `seq`. `ticket` has the fault, and is empty for a new model.

    `to_look_at` are the tickets that it had merged since its last clean spot check.
    """

    seq: int
    reason: str
    ticket: str
    to_look_at: tuple[str, ...]


@dataclass
class RuleState:
    """What has happened under a rule. Numbers of events say when."""

    unread: list[tuple[int, TicketCase]] = field(default_factory=list)
    spot_checks: int = 0
    approved_checks: list[TicketCase] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    unread_faults: int = 0
    suspension: Suspension | None = None
    # The clean changes in a row while it is suspended.
    run: int = 0
    earned_again_at: int = 0
    # The models that it last ran with, which stay while it is turned off.
    models: dict[str, RoleModels] | None = None


class TrackRecord:
    """Takes the journal's events in order. `rules` and `models` are those of the last `PolicySet`."""

    def __init__(self) -> None:
        self.rules: dict[str, RuleTerms] = {}
        self.models: dict[str, RoleModels] = {}
        self.states: defaultdict[str, RuleState] = defaultdict(RuleState)
        # For each kind, the clean changes in a row that no rule covers.
        self.runs: dict[ChangeKind, list[Screened]] = {}
        # The cases that are not merged yet, by ticket.
        self.unmerged: dict[str, TicketCase] = {}
        # The present name of each rule that was renamed.
        self._renamed: dict[str, str] = {}
        # The last known paths of each of the operator's own reviewers, including those that are gone.
        self._reviewers: dict[str, list[str]] = {}
        self._merged: dict[tuple[str, str], TicketCase] = {}
        self._read: list[TicketCase] = []
        # For a rule's terms, how many of those were looked at with today's models, and which of them it covers.
        self._reads: dict[str, tuple[int, list[TicketCase]]] = {}
        self._seq = 0

    def apply(self, seq: int, event: Event) -> None:
        self._seq, ticket = seq, event.ticket or ""
        match event:
            case Screened():
                self._case(ticket).renew(event)
            case RequestDecided():
                self._decided(event)
            case Merged():
                self._landed(self.unmerged.pop(ticket, TicketCase(ticket)), event)
            case SpotCheckDrawn():
                case = self._case(ticket)
                case.draw, case.drawn_at = event, seq
            case Built() if event.by == OPERATOR:
                self._found_on_reading(self._case(ticket), "edited")
            case Carried() if ticket in self.unmerged:
                self.unmerged[ticket].commits += (event.commit,)
            case Reverted():
                self._found_later(event, Fault(ticket, "reverted"))
            case FixTraced():
                self._found_later(event, Fault(ticket, "traced", event.fix))
            case PolicySet():
                self._policy_set(event)
            case RuleResumed():
                state = self.states[event.rule]
                state.suspension, state.models = None, self.models or None
            case OfferSettled():
                self.runs[event.kind] = []

    def state(self, rule: str) -> RuleState:
        return self.states.get(self._renamed.get(rule, rule)) or RuleState()

    def reads(self, rule: RuleTerms) -> Iterator[TicketCase]:
        """The changes within the rule's terms that today's models made and a person read, the newest first."""
        kept = self._reads
        seen, found = kept.get(terms := rule.model_dump_json(), (0, []))
        new = self._read[seen:]
        covered = [case for case in new if (own := case.change) and covers(rule, own) and not self.other_model(own)]
        kept[terms] = seen + len(new), (found := found + covered)
        return reversed(found)

    def other_model(self, change: Screened) -> str:
        """A role that worked on the change with a model that it does not now have for such changes, if any."""
        is_routine = ROUTINE_KINDS.issuperset(change.kinds)
        for role, model in _for_kinds(change.models, change.kinds).items():
            if role not in self.models or model not in self.models[role].on(routine=is_routine):
                return role
        return ""

    def counts_toward_a_rule(self, change: Screened) -> bool:
        """Whether a clean reading of it helps to earn a rule. A rule for one kind would not merge one of several."""
        is_settled = any(covers(rule, change) or excludes(rule, change) for rule in self.rules.values())
        return len(change.kinds) == 1 and not (is_settled or self.other_model(change))

    def _state_of(self, rule: str) -> RuleState:
        """The state of the rule that an event names, which may have been renamed since."""
        return self.states[self._renamed.get(rule, rule)]

    def _case(self, ticket: str) -> TicketCase:
        return self.unmerged.setdefault(ticket, TicketCase(ticket))

    def _decided(self, decided: RequestDecided) -> None:
        case = self.unmerged.get(decided.ticket or "")
        if case and case.change and case.change.request == decided.request:
            case.approval = decided if decided.verdict == "approved" else None
            if decided.verdict == "rejected":
                self._found_on_reading(case, "rejected")

    def _landed(self, case: TicketCase, merged: Merged) -> None:
        """An approval counts only now, since an edit of the branch can still come before it is carried out."""
        if merged.rule and case.fault:
            # What a person found was in an earlier version.
            case = TicketCase(case.ticket)
        self._merged[case.ticket, merged.merge] = case
        if case.change and case.change.request != merged.request:
            if not case.is_read:
                case.change = None
        elif merged.base and merged.commit not in case.commits:
            self._found_on_reading(case, "edited")
        if merged.rule:
            case.merged_by = merged.rule
            state = self._state_of(merged.rule)
            state.unread.append((self._seq, case))
            if suspension := state.suspension:
                # It was already being pushed, or a merge queue had it.
                state.suspension = replace(suspension, to_look_at=(*suspension.to_look_at, case.ticket))
        elif case.change and case.is_approved_as_built:
            self._was_read(case)
            self._was_clean(case, case.change)

    def _was_read(self, case: TicketCase) -> None:
        case.is_read = True
        self._read.append(case)
        if rule := case.spot_check_of:
            self._state_of(rule).spot_checks += 1

    def _was_clean(self, case: TicketCase, change: Screened) -> None:
        if name := case.spot_check_of:
            self._state_of(name).approved_checks.append(case)
        if self.counts_toward_a_rule(change):
            self.runs.setdefault(change.kinds[0], []).append(change)
        for rule in self.rules.values():
            state = self.states[rule.name]
            if state.suspension and rule.is_spot_checked and covers(rule, change) and not self.other_model(change):
                state.run += 1
                if state.run >= CLEAN_RUN:
                    state.suspension, state.earned_again_at = None, self._seq

    def _found_on_reading(self, case: TicketCase, found: HowFound) -> None:
        if case.fault:
            return
        case.fault = Fault(case.ticket, found)
        if case.change:
            self._was_read(case)
            self._break_runs(case.change)
            if case.spot_check_of:
                self._blame(case, case.fault, before=case.drawn_at)

    def _found_later(self, event: Reverted | FixTraced, fault: Fault) -> None:
        """A merge is one fault, however often it is found. Its revert still suspends a rule that was resumed since."""
        case = self._merged.get((fault.ticket, event.merge)) or TicketCase(fault.ticket, merged_by=event.rule)
        if case.fault:
            if case.merged_by and fault.found == "reverted":
                self._suspend(self._state_of(case.merged_by), str(fault), fault.ticket, self._seq)
            return
        case.fault = fault
        if case.merged_by:
            self._state_of(case.merged_by).unread_faults += 1
        if case.change:
            self._break_runs(case.change)
        self._blame(case, fault, before=self._seq)

    def _break_runs(self, change: Screened) -> None:
        """Start again every run of clean changes that the faulty one belongs to."""
        for kind in change.kinds:
            self.runs[kind] = []
        for rule in self.rules.values():
            if covers(rule, change):
                self.states[rule.name].run = 0

    def _blame(self, case: TicketCase, fault: Fault, before: int) -> None:
        """A fault counts against the rule that merged or drew the change, and against each whose record rests on it."""
        own = case.merged_by or case.spot_check_of
        names = {self._renamed.get(own, own)} if own else set()
        if change := case.change:
            names |= {rule.name for rule in self.rules.values() if rule.is_spot_checked and covers(rule, change)}
        for name in names:
            self.states[name].faults.append(fault)
            self._suspend(self.states[name], str(fault), fault.ticket, before)

    def _suspend(self, state: RuleState, reason: str, ticket: str, before: int) -> None:
        """A spot check vouches for the time when it was drawn, since it is read hours later, after more merges."""
        state.run = 0
        if state.suspension:
            return
        clean = [case.drawn_at for case in state.approved_checks if case.drawn_at < before and not case.fault]
        since = max([state.earned_again_at, *clean])
        doubtful = tuple(case.ticket for seq, case in state.unread if seq > since and not case.fault)
        state.suspension = Suspension(self._seq, reason, ticket, doubtful)

    def _policy_set(self, policy: PolicySet) -> None:
        rules, before = {rule.name: rule for rule in policy.rules}, self.models
        self._follow_renames(rules)
        self.rules, self.models, self._reads = rules, role_models(policy), {}
        earlier_paths, self._reviewers = self._reviewers, self._reviewers | policy.reviewers
        for kind in self.runs:
            # A reviewer of the operator's undoes only the changes that it read, which are taken out below.
            if set(_new_models(before, self.models, [kind])) - set(self._reviewers):
                self.runs[kind] = []
        for name, rule in rules.items():
            state = self.states[name]
            roles = [] if state.models is None else _new_models(state.models, self.models, rule.kinds)
            roles = [role for role in roles if self._rests_on(rule, role, earlier_paths.get(role, []))]
            if roles and rule.is_spot_checked and not self._was_earned_while_off(rule):
                self._suspend(state, self._what_changed(roles), "", self._seq)
            state.models = self.models
        self.runs = {kind: list(filter(self.counts_toward_a_rule, run)) for kind, run in self.runs.items()}

    def _rests_on(self, rule: RuleTerms, role: str, earlier_paths: list[str]) -> bool:
        """A reviewer of the operator's is no part of a rule's record if it is new, or reads none of its paths."""
        if role not in self._reviewers:
            return True
        was_there = role in (self.states[rule.name].models or {})
        return was_there and any(may_overlap(paths, rule.paths) for paths in (earlier_paths, self._reviewers[role]))

    def _what_changed(self, roles: list[str]) -> str:
        if removed := [role for role in roles if role in self._reviewers and role not in self.models]:
            return f"the {removed[0]} was removed"
        return f"the {' and the '.join(roles)} got another model"

    def _was_earned_while_off(self, rule: RuleTerms) -> bool:
        return sum(covers(rule, change) for run in self.runs.values() for change in run) >= CLEAN_RUN

    def _follow_renames(self, rules: dict[str, RuleTerms]) -> None:
        """A new rule takes over the record of one with the same paths and kinds that went as it came."""
        self._renamed = {old: new for old, new in self._renamed.items() if old not in rules}
        gone = {_scope_of(rule): name for name, rule in self.rules.items() if name not in rules}
        for name, rule in rules.items():
            if name not in self.states and (old := gone.pop(_scope_of(rule), None)):
                self.states[name] = self.states.pop(old)
                self._renamed |= {earlier: name for earlier, then in self._renamed.items() if then == old} | {old: name}


def _scope_of(rule: RuleTerms) -> tuple[frozenset[str], frozenset[str]]:
    return frozenset(rule.paths), frozenset(rule.kinds)


def _new_models(
    before: Mapping[str, RoleModels], after: Mapping[str, RoleModels], kinds: list[ChangeKind]
) -> list[str]:
    is_routine = not ROUTINE_KINDS.isdisjoint(kinds)
    old, new = (
        {role: own.on(routine=is_routine) for role, own in _for_kinds(models, kinds).items()}
        for models in (before, after)
    )
    return [role for role in old | new if old.get(role) != new.get(role)]


def _for_kinds(models: Mapping[str, M], kinds: list[ChangeKind]) -> dict[str, M]:
    """The models of the roles that work on changes of these kinds. The tester works only on code."""
    tests = "behavior" in kinds or "refactor" in kinds
    return {role: model for role, model in models.items() if tests or role != TESTER.name}
