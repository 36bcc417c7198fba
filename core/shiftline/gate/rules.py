"""Standing rules: the merges that the operator has approved in advance."""

from collections.abc import Iterator
from dataclasses import dataclass

from shiftline.config import Config, Rule
from shiftline.evidence.roles import within
from shiftline.gate.comments import comments_on
from shiftline.journal import views
from shiftline.journal.events import LINE, Merged, RequestDecided, RequestOpened, Reverted, RuleResumed, Taken
from shiftline.journal.store import Journal
from shiftline.journal.views import Request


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


def obstacle(rule: Rule, asks: RequestOpened) -> str | None:
    """Why the rule does not cover a request; None if it does."""
    return next(_obstacles(rule, asks), None)


def _obstacles(rule: Rule, asks: RequestOpened) -> Iterator[str]:
    if not (evidence := asks.evidence):
        yield "it is not a merge"
        return
    lines = sum(file.added + file.removed for file in evidence.files)
    found = {
        "it has flags": asks.flags,
        "it is not proven": not (evidence.proof and evidence.proof.proven),
        "it has not passed review": evidence.review != "pass",
        "the reviewer left a note for you": evidence.findings,
        "a hunk needs your eyes": any(mark.needs_eyes for mark in evidence.marks),
        "a hunk was not tried": any(mark.undone == "untried" for mark in evidence.marks),
        "no command checks one of its criteria": evidence.unchecked,
        "it was not seen live": not all(seen.passed for seen in evidence.live),
        "its commits are your own": evidence.by != "developer",
        "it touches other paths": not within(rule.paths, (file.path for file in evidence.files)),
        f"it changes over {rule.max_lines} lines": rule.max_lines and max(lines, evidence.lines) > rule.max_lines,
        "its ticket lacks the label": rule.labels and not {one.lower() for one in rule.labels} & set(evidence.labels),
    }
    yield from (text for text, holds in found.items() if holds)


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
    """A request that the operator has begun on, or that has come back from the gate, is theirs to decide."""
    rules = [] if views.pause(journal) else in_force(journal, config)
    for request in views.requests(journal, state="open") if rules else ():
        rule = next((rule for rule in rules if obstacle(rule, request.asks) is None), None)
        if rule and not _is_the_operators(journal, request) and not _awaits_forge(journal, config, request):
            with journal.transaction():
                if views.requests(journal, id=request.id, state="open"):
                    journal.append(
                        RequestDecided(
                            ticket=request.ticket, request=request.id, verdict="approved", by=LINE, rule=rule.name
                        )
                    )


def why_not(journal: Journal, config: Config, request: Request) -> str:
    """What keeps the rule that comes nearest from merging a request."""
    rules = in_force(journal, config) if request.asks.evidence and request.state == "open" else []
    if not rules:
        return ""
    nearest = min(rules, key=lambda rule: len(list(_obstacles(rule, request.asks))))
    begun = "you have had a hand in it" if _is_the_operators(journal, request) else ""
    reason = obstacle(nearest, request.asks) or begun or _awaits_forge(journal, config, request)
    return f"`{nearest.name}` leaves it to you: {reason}" if reason else ""


def deciding_rule(journal: Journal, request: Request) -> str | None:
    decisions = [one for one in journal.events(RequestDecided, ticket=request.ticket) if one.request == request.id]
    return decisions[-1].rule if decisions else None


def replay(journal: Journal, rules: list[Rule]) -> list[Replay]:
    requests = [request for request in views.requests(journal) if request.asks.kind == "merge"]
    merges, suspended = journal.events(Merged), suspensions(journal)
    undone = {(event.ticket, event.merge) for event in journal.events(Reverted)}
    reverted = {event.request for event in merges if (event.ticket, event.merge) in undone}
    replays = []
    for rule in rules:
        covered = [request for request in requests if obstacle(rule, request.asks) is None]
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


def _awaits_forge(journal: Journal, config: Config, request: Request) -> str:
    if not config.forge:
        return ""
    pull = views.pull_of(journal, request)
    return (
        ""
        if pull and pull.settled and set(pull.checks.values()) <= {"passed"}
        else "the forge's checks have not passed"
    )


def _is_the_operators(journal: Journal, request: Request) -> bool:
    """So is the rework of one that they rejected or reverted: only they can say that it now does what they asked."""
    earlier = views.requests(journal, ticket=request.ticket or "")
    rejected = any(one.asks.kind == "merge" and one.verdict == "rejected" for one in earlier)
    touched = journal.entries([Taken, Reverted], ticket=request.ticket, last=1)
    return bool(request.result or rejected or touched or comments_on(journal, request))
