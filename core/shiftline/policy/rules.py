"""Standing rules: the merges that the operator has approved in advance."""

import random
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import TypeVar

from shiftline.config import Config, ConfigError, Rule, load_config
from shiftline.errors import ShiftlineError
from shiftline.evidence.own_reviews import missing_reviews, with_missing_reviews
from shiftline.evidence.rules.verdicts import keeps_every_rule
from shiftline.forge.forges import UNREADABLE
from shiftline.journal import views
from shiftline.journal.edits import Drafted
from shiftline.journal.events import Commented, Merged, MergeLost, PullSeen, Reverted, Taken
from shiftline.journal.evidence import CHANGE_KINDS, NEVER_BY_RULE, Kinds
from shiftline.journal.merge_payload import MergePayload
from shiftline.journal.packages import InstallPayload
from shiftline.journal.results.browse import CHANGES_A_PAGE
from shiftline.journal.results.evidence import Evidence
from shiftline.journal.results.measure_coverage import Measured
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.log import ignoring
from shiftline.merging.comments import comments_on
from shiftline.merging.forge_checks import AWAITS_CHECKS
from shiftline.merging.stacks import current_change, unmerged_parent
from shiftline.policy import spot_checks
from shiftline.policy.assurance import RuleRecord, record_of, suspension_text
from shiftline.policy.earning import progress_of_kind
from shiftline.policy.installs import obstacles_to_install
from shiftline.policy.scope import obstacles_in_scope, terms_of
from shiftline.policy.track_record import TrackRecord
from shiftline.policy.tracking import current_record, models_on, notice_policy, track_record
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Ticket

M = TypeVar("M", bound=MergePayload)
# A replay reads the evidence of each request, which is slow. A rule's record needs none, and covers all time.
MOST_REPLAYED = 1000
# A change is eligible if this rule would merge it.
WIDEST_RULE = Rule.model_validate(
    {"name": "all", "paths": ["**"], "visible": True, "kinds": [k for k in CHANGE_KINDS if k not in NEVER_BY_RULE]}
)


@dataclass(frozen=True)
class Replay:
    """What a rule has done, and what it would have done with the newest merge `requests`.

    `suspended_by` is the ticket whose fault suspended it.
    """

    rule: Rule
    suspended_by: str | None
    merged: int
    requests: int
    would_merge: list[Request]
    rejected: list[Request]
    reverted: list[Request]
    record: RuleRecord

    @property
    def state(self) -> str:
        return "off" if not self.rule.enabled else "suspended" if self.record.suspension else "on"


def obstacles(
    journal: Journal, config: Config, rule: Rule, request: Request, merging: Collection[str | None] = ()
) -> Iterator[str]:
    """Every reason why `rule` does not approve `request`. For a decided request, why it would not have.

    `merging` are tickets that the rule is assumed to have merged first.
    """
    if request.as_type(InstallPayload):
        yield from obstacles_to_install(journal, rule, request)
        return
    yield from _lasting_obstacles(journal, rule, request)
    if reason := _reason_to_wait(journal, config, request, merging):
        yield reason


def _lasting_obstacles(journal: Journal, rule: Rule, request: Request) -> Iterator[str]:
    yield from obstacles_in_change(rule, request.merge) if request.merge else ["it is not a merge"]
    if _operator_was_involved(journal, request):
        yield "you have had a hand in it"


def obstacles_in_change(rule: Rule, merge: MergePayload) -> Iterator[str]:
    """The obstacles that lie in the change and its evidence, whatever has happened to its request since."""
    evidence = merge.evidence
    if merge.flags:
        yield "it has flags"
    yield from obstacles_in_kinds(rule, evidence.kinds)
    covered = {kind for result in evidence.results for kind in result.covers()}
    for kind in evidence.kinds.names:
        if kind not in (*covered, *NEVER_BY_RULE):
            yield f"it lacks the evidence for `{kind}`"
    for result in evidence.results:
        yield from (reason for reason in result.obstacles() if not (rule.visible and reason == CHANGES_A_PAGE))
    yield from _doubts_that_its_code_ran(evidence)
    yield from obstacles_in_scope(rule, merge.screened())


def obstacles_in_kinds(rule: Rule, kinds: Kinds) -> Iterator[str]:
    """A rule must cover all of a change's kinds."""
    for kind in kinds.names:
        if kind in NEVER_BY_RULE:
            yield f"no rule merges a change of the kind `{kind}`"
        elif kind not in rule.kinds:
            yield f"it does not cover the kind `{kind}`"
        elif kind == "style" and not rule.visible:
            yield "a change of style needs `visible`"


def _doubts_that_its_code_ran(evidence: Evidence) -> Iterator[str]:
    """The obstacles to show if no test is known to run the changed code. The proof, tester and coverage all count."""
    if not (evidence.kinds.needs_a_failing_test and any(mark.role == "source" for mark in evidence.marks)):
        return
    is_tested = evidence.proof.by_test or (evidence.testing and evidence.testing.fails_on_base)
    measured = evidence.find(Measured)
    if evidence.proof.by_search_alone and (evidence.browsing or not is_tested):
        yield "only a search of its text proves it"
    if not (is_tested or (measured and not measured.coverage.unmeasured)):
        yield "nothing shows that its code ran"


def with_eligibility(vault: Vault, journal: Journal, config: Config, merge: M) -> M:
    """A merge request that is about to open, with whether any rule could merge it."""
    request = Request("", time.time(), merge.ticket, merge, "open", None, "", None, "")
    obstacle = next(_lasting_obstacles(journal, WIDEST_RULE, request), "")
    if not obstacle:
        notice_policy(vault, journal)
    models = models_on(vault, journal, config, merge.ticket or "")
    return merge.model_copy(update={"eligible": not obstacle, "obstacle": obstacle, "models": models})


def apply_rules(vault: Vault, journal: Journal, config: Config) -> None:
    """Approve each open request that a rule covers, unless it is drawn as a spot check."""
    rules = [] if views.pause(journal) else _enabled(config)
    for request in views.requests(journal, state="open") if rules else ():
        for rule in () if request.spot_check else rules:
            if not any(_obstacles_now(journal, config, rule, request)):
                if request.merge and not keeps_every_rule(vault, journal, request):
                    break
                if request.merge and missing_reviews(vault, request.merge.evidence):
                    break
                notice_policy(vault, journal)
                if _decide_by(journal, rule, request):
                    break


def _decide_by(journal: Journal, rule: Rule, request: Request) -> bool:
    """Returns whether the rule dealt with the request. A new model or a fault may have stopped it just now."""
    terms, ticket = terms_of(rule), request.ticket or ""
    with journal.transaction():
        record = track_record(journal)
        if _held_back(record, rule, request) or not views.requests(journal, id=request.id, state="open"):
            return False
        if request.merge:
            # The system's source has no seed that anything could learn.
            journal.append(*spot_checks.approve_or_draw(record, terms, ticket, request.id, random.SystemRandom()))
        else:
            journal.append(spot_checks.approval_by(terms, ticket, request.id))
    return True


def _enabled(config: Config) -> list[Rule]:
    return [rule for rule in config.auto_merge if rule.enabled]


def _obstacles_now(journal: Journal, config: Config, rule: Rule, request: Request) -> Iterator[str]:
    yield from obstacles(journal, config, rule, request)
    if reason := _held_back(track_record(journal), rule, request):
        yield reason


def _held_back(record: TrackRecord, rule: Rule, request: Request) -> str:
    if request.merge:
        return spot_checks.held_back(record, terms_of(rule), request.ticket or "", request.id)
    return spot_checks.suspended(record, terms_of(rule))


def would_merge_now(journal: Journal, rule: Rule) -> list[Request]:
    """The waiting changes that a new rule would take on. With a forge, each would first wait for its checks there."""
    record, covered = track_record(journal), dict[str | None, Request]()
    for request in views.merge_requests(journal, state="open"):
        if not (any(_lasting_obstacles(journal, rule, request)) or _held_back(record, rule, request)):
            covered[request.ticket] = request

    def can_land(request: Request) -> bool:
        parent = unmerged_parent(journal, request)
        return not parent or (parent in covered and can_land(covered[parent]))

    return list(filter(can_land, covered.values()))


def why_not(journal: Journal, config: Config, request: Request) -> str:
    """Why an open request waits for the operator, and what an approval of it counts toward."""
    if request.state != "open":
        return ""
    rules = _enabled(config)
    if not request.merge:
        rules = [rule for rule in rules if "dependency" in rule.kinds and request.as_type(InstallPayload)]
    case = track_record(journal).unmerged.get(request.ticket or "") if request.spot_check else None
    if case and case.spot_check_of and not case.fault:
        return f"if you reject or edit it, `{case.spot_check_of}` is suspended"
    notes = []
    reasons = {rule.name: list(_obstacles_now(journal, config, rule, request)) for rule in rules}
    if reasons and reasons[nearest := min(reasons, key=lambda name: len(reasons[name]))]:
        notes.append(f"`{nearest}` leaves it to you: {reasons[nearest][0]}")
    if request.merge and request.eligible:
        record, change = track_record(journal), request.merge.screened()
        if record.counts_toward_a_rule(change):
            notes.insert(0, str(progress_of_kind(record, change.kinds[0])))
    return "\n".join(notes)


def suspensions_by(journal: Journal, ticket: str) -> list[str]:
    """What the operator is told of each rule that a fault in this ticket has suspended."""
    record = track_record(journal)
    suspended = ((rule, record.state(rule.name).suspension) for rule in record.rules.values())
    return [suspension_text(record, rule) for rule, since in suspended if since and since.ticket == ticket]


def confirm_rule(vault: Vault, journal: Journal, config: Config, request: Request, ticket: Ticket) -> None:
    """Raise if the rule that approved the request no longer covers it, with the current config, models and labels."""
    name = views.deciding_rule(journal, request)
    if not name:
        return
    labels = list(ticket.card.labels)
    with ignoring(ConfigError, doing="read the config again"):
        config = load_config(vault.root)
    notice_policy(vault, journal)
    record, rule = track_record(journal), next((rule for rule in _enabled(config) if rule.name == name), None)
    if merge := request.merge:
        evidence = with_missing_reviews(vault, merge.evidence, merge.commit)
        merge = merge.model_copy(update={"evidence": evidence.model_copy(update={"labels": labels})})
        refused, stands = "Not merged by rule", rule and not any(obstacles_in_change(rule, merge))
        stands = rule and stands and not spot_checks.awaits_draw(record, terms_of(rule), ticket.id)
    else:
        refused = "Not installed by rule"
        stands = rule and not any(obstacles_to_install(journal, rule, request, labels))
    if views.pause(journal):
        raise ShiftlineError(f"{refused}: the line is paused. It is yours to decide.")
    if not (rule and stands):
        raise ShiftlineError(f"{refused}: the rule `{name}` no longer covers it. It is yours to decide.")
    if reason := _held_back(record, rule, request):
        raise ShiftlineError(f"{refused}: the rule `{name}` no longer covers it: {reason}. It is yours to decide.")


def replay(vault: Vault, journal: Journal, rules: list[Rule], config: Config) -> list[Replay]:
    if not rules:
        return []
    requests = views.last_merge_requests(journal, MOST_REPLAYED)
    record = current_record(vault, journal, config)
    undone = {(event.ticket, event.merge) for event in journal.events(Reverted)}
    reverted = {event.request for event in journal.events(Merged) if (event.ticket, event.merge) in undone}
    screened = [(request, request.merge.screened()) for request in requests if request.merge]
    replays = []
    for rule in rules:
        covered: list[Request] = []
        merging: set[str | None] = set()
        for request, change in screened:
            # The scope is the quickest to check, and rules most requests out.
            if not any(chain(obstacles_in_scope(rule, change), obstacles(journal, config, rule, request, merging))):
                covered.append(request)
                merging |= {request.ticket} if request.state != "closed" else set()
        figures, suspension = record_of(record, terms_of(rule)), record.state(rule.name).suspension
        replays.append(
            Replay(
                rule=rule,
                suspended_by=(suspension and suspension.ticket) or None,
                merged=figures.merged,
                requests=len(requests),
                would_merge=covered,
                rejected=[request for request in covered if request.verdict == "rejected"],
                reverted=[request for request in covered if request.id in reverted],
                record=figures,
            )
        )
    return replays


def _reason_to_wait(journal: Journal, config: Config, request: Request, merging: Collection[str | None]) -> str:
    """Why a rule must wait before it merges the request: an unmerged parent, or the forge's checks."""
    if (parent := unmerged_parent(journal, request)) and parent not in merging:
        return f"it is built on {parent}, which is not merged"
    if not config.forge or (request.state != "open" and views.deciding_rule(journal, request)):
        return ""
    if request.state != "open":
        seen = [pull for pull in journal.events(PullSeen, ticket=request.ticket) if pull.request == request.id]
        return "" if any(not _checks_in_the_way(pull) for pull in seen) or not seen else _checks_in_the_way(seen[-1])
    pull = views.pull_of(journal, request)
    change = current_change(journal, request)
    if change.parent or (pull and pull.commit != change.head):
        return f"its pull request does not lead into {config.product.base} yet"
    return _checks_in_the_way(pull)


def _checks_in_the_way(pull: PullSeen | None) -> str:
    if pull and any(name.endswith(UNREADABLE) for name in pull.checks):
        return "the token cannot read all of the forge's checks"
    has_passed = pull and pull.settled and set(pull.checks.values()) <= {"passed"}
    return "" if has_passed else "the forge's checks have not passed"


def _operator_was_involved(journal: Journal, request: Request) -> bool:
    """Whether the operator has taken, edited or commented on the change, or an approval of it has already failed.

    It is also true for the rework of a change that they rejected or reverted, since only they can judge that. In a
    replay, what they did to a request after it was opened does not count, since the rule would have come first.
    """
    is_open = request.state == "open"
    earlier = takewhile(
        lambda other: other.id != request.id, views.merge_requests(journal, ticket=request.ticket or "")
    )
    touches = journal.entries([Taken, Drafted, Reverted, MergeLost], ticket=request.ticket)
    if any(other.verdict == "rejected" for other in earlier) or any(is_open or one.at < request.at for one in touches):
        return True
    if is_open:
        return request.result not in ("", AWAITS_CHECKS) or bool(comments_on(journal, request))
    own = {event.comment for event in journal.events(Commented, ticket=request.ticket) if event.request == request.id}
    decisions = views.decisions_on(journal, request)
    was_returned = len(decisions) > 1 and not all(decision.rule for decision in decisions)
    return was_returned or not own.issuperset(comments_on(journal, request))
