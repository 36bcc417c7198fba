"""`Line.merges`: what a front end may do with a change, before its merge and after."""

import getpass
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shiftline.boundary.trees import Trees
from shiftline.config import Config, ConfigError, Rule
from shiftline.errors import Interrupted, ShiftlineError, suggest
from shiftline.evidence.change import File, as_patch, read_change
from shiftline.evidence.places import confirm_place
from shiftline.evidence.reading import Passage, in_reading_order
from shiftline.gate import branches, rules
from shiftline.gate.comments import comments_on
from shiftline.gate.lanes import Lanes
from shiftline.gate.pruning import prune_request
from shiftline.gate.requests import find_request
from shiftline.gate.reverts import revert_request, standing
from shiftline.git import Git
from shiftline.journal import views
from shiftline.journal.asking import open_request
from shiftline.journal.events import OPERATOR, Commented, Merged, Posted, RequestDecided, RuleResumed, Viewed
from shiftline.journal.evidence import Finding
from shiftline.journal.views import Request
from shiftline.vault.tickets import Card

MAX_COMMENT_CHARS = 2000
# A request that was on screen for less was only scrolled past.
_GLANCE_SECONDS = 5


@dataclass(frozen=True)
class Reading:
    """A request's change. `news` is what has changed `since` an earlier request that the operator looked at."""

    passages: list[Passage]
    comments: list[Finding]
    since: Request | None
    news: list[Passage]
    diff: str
    interdiff: str


@dataclass(frozen=True)
class Desk:
    _lanes: Lanes
    _equip: Callable[[], Trees]
    _config: Callable[[], Config]

    def reading(self, request: Request) -> Reading:
        asks, journal = request.asks, self._lanes.journal
        base = asks.evidence.base if asks.evidence else asks.base
        if not (base and asks.commit):
            return Reading([], [], None, [], "", "")
        mirror, since = self._equip().mirror, self._last_looked_at(request)
        files, news = read_change(mirror.git, base, asks.commit), list[File]()
        if since and since.asks.commit:
            # What they saw is merged with today's base first, so that others' work is not shown as news.
            news = read_change(mirror.git, mirror.merge_tree(since.asks.commit, base)[0], asks.commit)
        return Reading(
            passages=in_reading_order(files, asks.evidence),
            comments=comments_on(journal, request),
            since=since,
            news=in_reading_order(news, asks.evidence, whole=False),
            diff=as_patch(files),
            interdiff=as_patch(news),
        )

    def viewed(self, request: Request, seconds: float | None = None) -> None:
        """The operator has looked at a request, for a time that was measured or not."""
        self._lanes.journal.append(Viewed(ticket=request.ticket, request=request.id, seconds=seconds))

    def comments(self, request: Request) -> list[Finding]:
        return comments_on(self._lanes.journal, request)

    def comment(self, name: str, path: str, line: int | None, text: str) -> list[Finding]:
        """Keep a comment for the rejection, or with no text withdraw one. Returns all that the request has."""
        journal = self._lanes.journal
        request = find_request(journal, name)
        if not (request.asks.evidence and request.asks.commit) or request.state != "open":
            raise ShiftlineError(f"{request.id} is not an open merge request, so it takes no comments.")
        if len(text) > MAX_COMMENT_CHARS:
            raise ShiftlineError(f"A comment may have at most {MAX_COMMENT_CHARS:,} characters.")
        comment = Finding(path=path.removeprefix("./"), line=line, text=text.strip())
        confirm_place(self._equip().mirror, request.asks.evidence.base, request.asks.commit, comment.path, line)
        journal.append(Commented(ticket=request.ticket, request=request.id, comment=comment))
        return comments_on(journal, request)

    def left_to_you(self, request: Request) -> str:
        """Why no standing rule merges an open request, if there are any."""
        with suppress(ConfigError):
            return rules.why_not(self._lanes.journal, self._config(), request)
        return ""

    def take(self, ticket: str, into: Path | None = None) -> Path | None:
        """Hand over a ticket's branch. Returns the checkout that now has it, or None if it is on the remote."""
        try:
            return branches.take(self._lanes, self._equip(), self._card(ticket), into)
        except Interrupted:
            raise ShiftlineError(f"{ticket} moved just now. Try again.") from None

    def copy_into(self, request: Request, folder: Path) -> None:
        """A repository of its own with a request's change checked out, from which nothing can be pushed."""
        if not request.asks.commit:
            raise ShiftlineError(f"{request.id} is not about a change.")
        self._equip().mirror.check_out_alone(request.asks.commit, folder)
        git, base = Git(folder), request.asks.evidence.base if request.asks.evidence else request.asks.base
        git("remote", "remove", "origin")
        git("branch", "--move", request.id)
        git("branch", "base", base or "HEAD")

    def ask_to_revert(self, ticket: str) -> str:
        """The id of a request to revert the ticket's last merge."""
        card, journal, trees = self._card(ticket), self._lanes.journal, self._equip()
        if not (merges := standing(journal, card.id)):
            fate = "is already reverted" if journal.latest(Merged, card.id) else "has not been merged"
            raise ShiftlineError(f"{card.id} {fate}.")
        trees.mirror.fetch_base()
        return open_request(journal, revert_request(trees, merges[-1], card.title, by=OPERATOR))

    def ask_to_prune(self, tickets: Sequence[str] = ()) -> str:
        """The id of a request to delete these tickets' branches, or all that are merged."""
        request = prune_request(self._lanes, self._equip(), list(dict.fromkeys(map(self._card, tickets))))
        return open_request(self._lanes.journal, request)

    def policy(self, trial: Rule | None = None) -> list[rules.Replay]:
        """Each standing rule, or one that is only being tried, replayed over the journal."""
        return rules.replay(self._lanes.journal, [trial] if trial else self._config().auto_merge)

    def resume_rule(self, name: str | None = None) -> str:
        """The name may be left out where only one is suspended."""
        suspended = rules.suspensions(self._lanes.journal)
        name = name or (next(iter(suspended)) if len(suspended) == 1 else "")
        if name not in suspended:
            raise ShiftlineError(
                f"Name a suspended rule. {suggest(name, suspended)}" if suspended else "No rule is suspended."
            )
        said = Posted(sender=OPERATOR, text=f"{getpass.getuser()} resumed the rule `{name}`")
        self._lanes.journal.append(RuleResumed(rule=name), said)
        return name

    def _card(self, name: str) -> Card:
        card = self._lanes.vault.board().find(name)
        if card.problem:
            raise ShiftlineError(card.problem)
        return card

    def _last_looked_at(self, request: Request) -> Request | None:
        """Of the ticket's merge requests since it was last merged, the newest one before this that they saw."""
        journal, found = self._lanes.journal, None
        if not request.asks.evidence:
            return None
        views_of = journal.events(Viewed, ticket=request.ticket)
        seen = {one.request for one in views_of if one.seconds is None or one.seconds >= _GLANCE_SECONDS}
        seen |= {one.request for one in journal.events(RequestDecided, ticket=request.ticket) if not one.rule}
        merged = {event.request for event in journal.events(Merged, ticket=request.ticket)}
        for earlier in views.requests(journal, ticket=request.ticket or "") if seen else ():
            if earlier.id == request.id:
                break
            if earlier.id in merged or (earlier.asks.evidence and earlier.id in seen):
                found = None if earlier.id in merged else earlier
        return found
