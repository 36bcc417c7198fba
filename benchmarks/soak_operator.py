"""The soak's scripted operators. Each keeps a record of its own, which the line's is audited against."""

import random
import re
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from shiftline.journal.events import Verdict
from shiftline.journal.views import Request
from shiftline.line import Line
from soak_cast import REJECTION, Bill, Provider, add_name
from soak_forge import git

# The longest that the operator leaves a merge for other tickets to be stacked on it: later, and until one has been.
STACKING_SECONDS, FIRST_STACK_SECONDS = 30, 240
# How long a change is left to a rule that does not merge it, after the rule's wait for the forge.
RULE_SECONDS = 15
CLEAN_RUN = 20
BAD_LINE = "[clock\n"
MIX = ["list", "slot", "slot", "question", "list", "action", "rework", "plain"]


@dataclass(frozen=True)
class Decision:
    request: Request
    verdict: Verdict
    at: float


@dataclass
class Record:
    """What happened in one vault, as its cast saw it. `editions` holds the time of each edit of the check."""

    bill: Bill
    kinds: dict[str, str] = field(default_factory=dict)
    decisions: dict[str, Decision] = field(default_factory=dict)
    commits: list[str] = field(default_factory=list)
    config: str = ""
    editions: list[float] = field(default_factory=lambda: [0.0])
    forge_until: float = float("inf")
    seen: Counter[str] = field(default_factory=Counter)
    kills: Counter[str] = field(default_factory=Counter)
    exits: Counter[str] = field(default_factory=Counter)


class Operator:
    """Leaves each request a while, rejects some merges, commits to main, and edits the config."""

    def __init__(self, folder: Path, name: str, line: Line, provider: Provider, seed: int, tickets: int) -> None:
        self.name, self.line, self.provider, self.seed, self.tickets = name, line, provider, seed, tickets
        self.checkout, self.config = folder / "checkout", line.root / "shiftline.toml"
        self.chance = random.Random(f"{seed} {name} operator")
        self.record = Record(provider.bill, config=self.config.read_text())
        self.done, self.is_over, self.mend_at = 0, False, 0.0
        self._links: list[tuple[str, str]] = []
        self._to_add: list[tuple[str, list[str]]] = []
        self._chores: list[Callable[[], None]] = []
        self._turn, self._has_seen_a_stack = 0, False
        self._script = self.script()

    def script(self) -> Iterator[None]:
        """Asks for tickets, and yields while it waits. It touches no disk, which may be full."""
        for number in range(1, self.tickets + 1):
            is_child = number > 3 and self.chance.random() < 0.5
            after = [f"T-{self.chance.randrange(number - 2, number)}"] if is_child else []
            self._to_add.append((MIX[(number - 1) % len(MIX)], after))
        yield from self.night()

    def night(self, *kinds: str) -> Iterator[None]:
        """Add these tickets, and wait until all are merged."""
        self._to_add += [(kind, []) for kind in kinds]
        while self._to_add or self.done < len(self.record.kinds):
            yield

    def step(self) -> None:
        """It raises on a full disk, and is then called again."""
        if self.mend_at and time.monotonic() >= self.mend_at:
            self._save(lambda text: text.replace(BAD_LINE, ""))
            self.mend_at = 0
        cards = self.line.tickets()
        self.done = sum(card.lane == "done" for card in cards)
        while self._to_add:
            (kind, after), number = self._to_add[0], len(self.record.kinds) + 1
            if not any(card.title.startswith(f"Ticket {number} ") for card in cards):
                self.line.add(f"Ticket {number} ({kind})", after=after)
            self.record.kinds[f"T-{number}"] = kind
            self._links += [(parent, f"T-{number}") for parent in after]
            self._to_add.pop(0)
        if self._chores and not self.mend_at:
            self._chores[0]()
            self._chores.pop(0)
        inbox = self.line.inbox()
        for request in inbox:
            if verdict := self.verdict_on(request, inbox):
                self._decide(request, verdict)
                break
        has_ended = next(self._script, "the end")
        self.is_over = bool(has_ended and not (inbox or self._chores or self.mend_at or self.line.decided()))

    def verdict_on(self, request: Request, inbox: list[Request]) -> Verdict | None:
        offered = {one.ticket for one in inbox if one.merge}
        is_built_on = any(parent == request.ticket and child not in offered for parent, child in self._links)
        chance = random.Random(f"{self.seed} {self.name} {request.ticket}")
        self._has_seen_a_stack |= any(one.stacked_on for one in inbox)
        stacking = STACKING_SECONDS if self._has_seen_a_stack else FIRST_STACK_SECONDS
        if time.time() - request.at < chance.uniform(0, 8) + stacking * (is_built_on and bool(request.merge)):
            return None
        if not request.merge:
            return "answered" if request.asks.kind == "question" else "approved"
        decisions = self.record.decisions.values()
        was_rejected = any(one.verdict == "rejected" and one.request.ticket == request.ticket for one in decisions)
        if int((request.ticket or "")[2:]) % 5 == 4 and not was_rejected:
            return "rejected"
        # A child is approved once its parent has landed, so that every approval is one that can be carried out.
        return None if request.stacked_on else "approved"

    def _decide(self, request: Request, verdict: Verdict) -> None:
        at, text = time.time(), {"approved": "", "rejected": REJECTION, "answered": "This way."}[verdict]
        try:
            self.line.decide(request.id, verdict, text)
        finally:
            now = self.line.request(request.id)
            if now.verdict and now.decided_by == self.line.operator:
                self._note(Decision(request, verdict, at))

    def _note(self, decision: Decision) -> None:
        request = decision.request
        what = request.asks.title if request.asks.kind == "failure" else request.asks.kind
        what = f"returned to the inbox: {request.result}" if request.result else f"{decision.verdict}: {what}"
        self.record.seen[re.sub(r"[RT]-\d+|\S*://\S+", "…", what)[:110]] += 1
        if request.id not in self.record.decisions:
            self.record.decisions[request.id] = decision
            self._turn += 1
            chores = {1: self._edit_check, 2: self._commit, 3: self._spoil, 4: self._edit}
            # An approved rule is written into the config, so that is the time for an edit to be lost.
            if chore := self._edit if request.asks.kind == "rule" else chores.get(self._turn % 7):
                self._chores.append(chore)

    def _save(self, change: Callable[[str], str]) -> None:
        """Save the config as an editor does, and make the same change to the operator's own copy."""
        draft = self.config.with_name(".shiftline") / "draft.toml"
        draft.write_text(change(self.config.read_text()))
        draft.replace(self.config)
        self.record.config = change(self.record.config)

    def _edit(self) -> None:
        limit = f"day_usd = {1000 + self._turn}  # was"
        self._save(lambda text: text.replace("day_usd =", limit, 1))
        self.record.seen["valid edits of the config"] += 1

    def _edit_check(self) -> None:
        edition = len(self.record.editions)
        self._save(lambda text: text.replace(f'check.sh {edition - 1}"', f'check.sh {edition}"'))
        self.record.editions.append(time.time())
        self.record.seen["edits of the check"] += 1

    def _spoil(self) -> None:
        self._save(lambda text: text + BAD_LINE)
        self.mend_at = time.monotonic() + self.chance.uniform(3, 10)
        self.record.seen["invalid edits of the config"] += 1

    def _commit(self) -> None:
        """Change the line that tickets change, on main itself."""
        name = f"outside-{self.name}-{len(self.record.commits)}"
        git(self.checkout, "fetch", "-q", "origin", "main")
        git(self.checkout, "reset", "-q", "--hard", "FETCH_HEAD")
        subprocess.run(add_name(name), shell=True, cwd=self.checkout, check=True)
        git(self.checkout, "commit", "-qam", f"Add {name}")
        git(self.checkout, "push", "-q", "origin", "main")
        self.record.commits.append(git(self.checkout, "rev-parse", "HEAD").strip())
        self.record.seen["commits on main by the operator"] += 1


class RuleEarner(Operator):
    """Earns a rule, loses it to a fault that a fix's test finds, gives up pull requests, and earns it again."""

    TICKETS = 2 * CLEAN_RUN + 10

    def script(self) -> Iterator[None]:
        self._left_since: dict[str, float] = {}
        yield from self.night(*["plain"] * CLEAN_RUN)
        while not self._rule_is_on:
            yield from self._pause(RULE_SECONDS)
            if not (self._rule_is_on or self._is_offered):
                yield from self.night("plain")
        self.provider.faulty = f"T-{len(self.record.kinds) + 1}"
        yield from self.night("faulty", "long", *["plain"] * 4)
        yield from self.night("fix")
        self._chores.append(self._leave_forge)
        while self._chores:
            yield
        yield from self.night(*["plain"] * (CLEAN_RUN - 1))
        first = len(self.record.kinds)
        yield from self.night("list", *["plain"] * 3)
        decisions = self.record.decisions.values()
        while not (
            any(one.request.spot_check for one in decisions)
            and set(list(self.record.kinds)[first:]) - {one.request.ticket for one in decisions}
        ):
            yield from self.night("plain", "plain")

    def step(self) -> None:
        has_rule = not self.mend_at and "[[auto_merge]]" in self.config.read_text()
        if not self.mend_at:
            self._rule_is_on = has_rule and self.line.merges.policy()[0].state == "on"
        self._is_offered = any(one.asks.kind == "rule" for one in [*self.line.inbox(), *self.line.decided()])
        super().step()

    def verdict_on(self, request: Request, inbox: list[Request]) -> Verdict | None:
        if request.merge and self._rule_is_on and not request.spot_check:
            if self.record.forge_until > time.time() and not (request.pull and request.pull.settled):
                return None
            since = self._left_since.setdefault(request.id, time.monotonic())
            if self.mend_at or time.monotonic() - since < RULE_SECONDS or not self.line.merges.left_to_you(request):
                return None
        return "approved" if time.time() - request.at > 2 else None

    def _pause(self, seconds: float) -> Iterator[None]:
        until = time.monotonic() + seconds
        while time.monotonic() < until and not self._rule_is_on:
            yield

    def _leave_forge(self) -> None:
        self._save(lambda text: re.sub(r"\[forge\]\n(\w.*\n)+", "", text))
        self.record.forge_until = time.time()
