"""Standing rules: the merges that the operator has approved in advance."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from shiftline.config import Config, ConfigError, Rule, load_config
from shiftline.config.globs import within
from shiftline.errors import ShiftlineError
from shiftline.forge.forges import UNREADABLE
from shiftline.journal import views
from shiftline.journal.events import (
    LINE,
    Commented,
    Merged,
    MergeLost,
    PullSeen,
    RequestDecided,
    Reverted,
    RuleResumed,
    Taken,
)
from shiftline.journal.evidence import NEVER_BY_RULE, Kinds
from shiftline.journal.merge_payload import MergePayload
from shiftline.journal.packages import InstallPayload
from shiftline.journal.results.browse import CHANGES_A_PAGE
from shiftline.journal.results.evidence import Evidence
from shiftline.journal.results.measure_coverage import Measured
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.log import ignoring
from shiftline.merging.comments import comments_on
from shiftline.merging.stacks import current_change, unmerged_parent
from shiftline.policy.installs import obstacles_to_install
from shiftline.vault.tickets import Ticket


@dataclass(frozen=True)
class Replay:
    """What a rule has done, and what it would have done with every merge request in the journal."""

    rule: Rule
    suspended_by: str | None
    merged: int
    requests: int
    would_merge: list[Request]
    rejected: list[Request]
    reverted: list[Request]

    @property
    def state(self) -> str:
        return "off" if not self.rule.enabled else "suspended" if self.suspended_by else "on"


def obstacles(
    journal: Journal, config: Config, rule: Rule, request: Request, merging: Collection[str | None] = ()
) -> Iterator[str]:
    """Every reason why `rule` does not approve `request`. For a decided request, why it would not have.

    `merging` are tickets that the rule is assumed to have merged first.
    """
    if request.as_type(InstallPayload):
        yield from obstacles_to_install(journal, rule, request)
        return
    yield from obstacles_in_change(rule, request.merge) if request.merge else ["it is not a merge"]
    if _operator_was_involved(journal, request):
        yield "you have had a hand in it"
    if reason := _reason_to_wait(journal, config, request, merging):
        yield reason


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
    if not within(rule.paths, (file.path for file in evidence.files)):
        yield "it touches other paths"
    lines = max(evidence.lines, sum(file.added + file.removed for file in evidence.files))
    if rule.max_lines and lines > rule.max_lines:
        yield f"it changes over {rule.max_lines} lines"
    if rule.labels and not set(map(str.lower, rule.labels)) & set(evidence.labels):
        yield "its ticket lacks the label"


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


def suspensions(journal: Journal) -> dict[str, str]:
    """Each suspended rule, with the ticket whose revert suspended it."""
    suspended = {}
    for entry in journal.entries([Reverted, RuleResumed]):
        match entry.event:
            case Reverted(rule=str(name), ticket=ticket):
                suspended[name] = ticket or ""
            case RuleResumed(rule=name):
                suspended.pop(name, None)
    return suspended


def in_force(journal: Journal, config: Config) -> list[Rule]:
    suspended = suspensions(journal) if config.auto_merge else {}
    return [rule for rule in config.auto_merge if rule.enabled and rule.name not in suspended]


def apply_rules(journal: Journal, config: Config) -> None:
    rules = [] if views.pause(journal) else in_force(journal, config)
    for request in views.requests(journal, state="open") if rules else ():
        if rule := next((rule for rule in rules if not any(obstacles(journal, config, rule, request))), None):
            with journal.transaction():
                if views.requests(journal, id=request.id, state="open"):
                    journal.append(
                        RequestDecided(
                            ticket=request.ticket, request=request.id, verdict="approved", by=LINE, rule=rule.name
                        )
                    )


def why_not(journal: Journal, config: Config, request: Request) -> str:
    """The first obstacle of the rule that came closest to merging the request."""
    rules = in_force(journal, config) if request.state == "open" else []
    if not request.merge:
        rules = [rule for rule in rules if "dependency" in rule.kinds and request.as_type(InstallPayload)]
    if not rules:
        return ""
    reasons = {rule.name: list(obstacles(journal, config, rule, request)) for rule in rules}
    nearest = min(reasons, key=lambda name: len(reasons[name]))
    return f"`{nearest}` leaves it to you: {reasons[nearest][0]}" if reasons[nearest] else ""


def confirm_rule(journal: Journal, config: Config, vault: Path, request: Request, ticket: Ticket) -> None:
    """Raise if the rule that approved the request no longer covers it, with the current config and labels."""
    name = views.deciding_rule(journal, request)
    if not name:
        return
    labels = list(ticket.card.labels)
    with ignoring(ConfigError, doing="read the config again"):
        config = load_config(vault)
    rules = [rule for rule in in_force(journal, config) if rule.name == name]
    if merge := request.merge:
        merge = merge.model_copy(update={"evidence": merge.evidence.model_copy(update={"labels": labels})})
        refused, stands = "Not merged by rule", rules and not any(obstacles_in_change(rules[0], merge))
    else:
        refused = "Not installed by rule"
        stands = rules and not any(obstacles_to_install(journal, rules[0], request, labels))
    if views.pause(journal):
        raise ShiftlineError(f"{refused}: the line is paused. It is yours to decide.")
    if not stands:
        raise ShiftlineError(f"{refused}: the rule `{name}` no longer covers it. It is yours to decide.")


def replay(journal: Journal, rules: list[Rule], config: Config) -> list[Replay]:
    requests = views.merge_requests(journal)
    merges = journal.events(Merged)
    suspended = suspensions(journal)
    undone = {(event.ticket, event.merge) for event in journal.events(Reverted)}
    reverted = {event.request for event in merges if (event.ticket, event.merge) in undone}
    replays = []
    for rule in rules:
        covered: list[Request] = []
        merging: set[str | None] = set()
        for request in requests:
            if not any(obstacles(journal, config, rule, request, merging)):
                covered.append(request)
                merging |= {request.ticket} if request.state != "closed" else set()
        replays.append(
            Replay(
                rule=rule,
                suspended_by=suspended.get(rule.name),
                merged=sum(event.rule == rule.name for event in merges),
                requests=len(requests),
                would_merge=covered,
                rejected=[request for request in covered if request.verdict == "rejected"],
                reverted=[request for request in covered if request.id in reverted],
            )
        )
    return replays


def _reason_to_wait(journal: Journal, config: Config, request: Request, merging: Collection[str | None]) -> str:
    """Why a rule must wait before it merges the request: an unmerged parent, or the forge's checks."""
    if (parent := unmerged_parent(journal, request)) and parent not in merging:
        return f"it is built on {parent}, which is not merged"
    if not config.forge or views.deciding_rule(journal, request):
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
    """Whether the operator has taken or commented on the change, or an approval of it has already failed.

    It is also true for the rework of a change that they rejected or reverted, since only they can judge that. In a
    replay, what they did to a request after it was opened does not count, since the rule would have come first.
    """
    is_open = request.state == "open"
    earlier = takewhile(
        lambda other: other.id != request.id, views.merge_requests(journal, ticket=request.ticket or "")
    )
    touches = journal.entries([Taken, Reverted, MergeLost], ticket=request.ticket)
    if any(other.verdict == "rejected" for other in earlier) or any(is_open or one.at < request.at for one in touches):
        return True
    if is_open:
        return bool(request.result or comments_on(journal, request))
    own = {event.comment for event in journal.events(Commented, ticket=request.ticket) if event.request == request.id}
    return len(views.decisions_on(journal, request)) > 1 or not own.issuperset(comments_on(journal, request))
