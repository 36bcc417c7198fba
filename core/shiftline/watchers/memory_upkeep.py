"""Keeping memory up to date: probes, episodes, requests, changed decisions and archiving."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shiftline.config import Config
from shiftline.engine.cron import next_wake
from shiftline.journal import views
from shiftline.journal.events import LINE, DecisionsSeen, Posted, Probed, RequestOpened
from shiftline.journal.opening import announce, open_request, withdraw
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.memory import facts, probes
from shiftline.memory.decisions import label
from shiftline.memory.forgetting import archive, fading
from shiftline.memory.recall import Contradiction, Memory, recall
from shiftline.memory.sources import ACCEPTED, UNBINDING, Source, subject_key
from shiftline.requests.types.contradiction import DisagreeingNotes, about_claims, quotes_stand
from shiftline.requests.types.fact import ProposedFact, about_fact, shows_as_it_is
from shiftline.requests.types.notice import Notice
from shiftline.vault.board import Board
from shiftline.vault.lane import Lane
from shiftline.vault.store import Vault
from shiftline.watchers.episode_writer import write_episodes

# The most open requests of each kind. The rest are opened later, so that they do not crowd out merge requests.
MOST_OPEN = 10
_MOST_LINES = 30


class Upkeep:
    def __init__(self, vault: Vault, journal: Journal) -> None:
        self._vault, self._journal = vault, journal
        self._woken = False
        self._due: set[str] = set()
        self._tried: set[tuple[str, str]] = set()
        self._statuses: dict[str, str] = {}
        self._read = 0

    def wake(self) -> None:
        self._woken = True

    def tend(self, config: Config, board: Board) -> list[str]:
        """Do the upkeep that takes little time. Returns the subjects whose probes are due."""
        woken, self._woken = self._woken, False
        write_episodes(self._vault, self._journal)
        if woken:
            self._due |= {subject for subject in config.probes if self._is_due(config, subject)}
        with self._recalled(config, forgetting=woken) as memory:
            held = {subject: facts.about(memory, subject) for subject in config.probes}
            live = {subject: [fact for fact in found if fact.state != "retracted"] for subject, found in held.items()}
            untried = {fact.path for found in live.values() for fact in found if self._untried(fact)}
            self._due &= {subject for subject, found in live.items() if found}
            self._due |= {subject for subject, found in live.items() if untried & {fact.path for fact in found}}
            self._ask(memory, untried)
            self._notice_decisions(memory, board)
        return sorted(self._due)

    def probe(self, config: Config, subjects: list[str], stopped: Callable[[], bool]) -> None:
        vault = self._vault
        for subject in (subject for subject in subjects if not stopped()):
            with recall(vault) as memory:
                found = facts.about(memory, subject)
            try:
                seen = probes.probe(vault, config, subject)
                self._journal.append(seen)
                if seen.value is None:
                    text = f"the probe for {subject} cannot run, and confirms nothing: {seen.fault}"
                    announce(self._journal, f"probe:{subject}:{config.probes[subject]}:{time.strftime('%F')}", text)
                for fact in found:
                    with ignoring(facts.Changed, doing=f"apply the probe to {fact.path}"):
                        if said := probes.apply(vault, fact, seen, config.probes[subject]):
                            self._journal.append(Posted(sender=LINE, text=said))
            finally:
                self._tried |= {(fact.path, fact.title) for fact in found}
                self._due.discard(subject)

    def _untried(self, fact: Source) -> bool:
        return fact.state == "proposed" and not fact.over and (fact.path, fact.title) not in self._tried

    def _is_due(self, config: Config, subject: str) -> bool:
        schedule = config.memory.probe_schedule
        entries = self._journal.entries([Probed], last=20 * len(config.probes)) if schedule else []
        last = [entry.at for entry in entries if subject_key(vars(entry.event)["subject"]) == subject_key(subject)]
        return not last or next_wake(config.clock, last[-1], schedule) <= time.time()

    @contextmanager
    def _recalled(self, config: Config, *, forgetting: bool) -> Iterator[Memory]:
        """Archive the notes that are due, and read memory. The vault is read twice only if a note was archived."""
        with recall(self._vault, board_is_fresh=True) as memory:
            if not (forgetting and fading(memory, self._journal, config)):
                yield memory
                return
        self._forget(config)
        with recall(self._vault) as memory:
            yield memory

    def _forget(self, config: Config) -> None:
        vault = self._vault
        with vault.locked(), recall(vault) as memory:
            if reasons := fading(memory, self._journal, config):
                archive(vault, reasons)
        for path, reason in [pair for pair in reasons.items() if not pair[0].startswith("episodes/")][:_MOST_LINES]:
            self._journal.append(Posted(sender=LINE, text=f"archived {path}: {reason}"))

    def _ask(self, memory: Memory, untried: set[str]) -> None:
        """Open and withdraw memory's requests. A fact with a probe gets a request only if the probe cannot run."""
        journal, wanted = self._journal, list(_wanted_requests(memory))
        current, waiting = {asks.cause: asks for asks, _ in wanted}, Counter[str]()
        for request in views.requests(journal, state="open"):
            asks, notes = request.asks, request.as_type(DisagreeingNotes)
            if notes or request.as_type(ProposedFact):
                if (asks.cause in current and shows_as_it_is(asks, current[asks.cause])) or (
                    notes and notes.dispute.prose and quotes_stand(memory, notes.dispute)
                ):
                    waiting[asks.kind] += 1
                else:
                    withdraw(journal, asks.cause, "The notes have changed, and this no longer stands.")
        for asks, fact in wanted:
            ripe = waiting[asks.kind] < MOST_OPEN and not (fact and fact.path in untried)
            if ripe and all(earlier.outcome == "void" for earlier in views.requests(journal, cause=asks.cause)):
                open_request(journal, asks)
                waiting[asks.kind] += 1

    def _notice_decisions(self, memory: Memory, board: Board) -> None:
        journal, head = self._journal, self._journal.head()
        for event in journal.events(DecisionsSeen, after=self._read):
            self._statuses |= event.statuses
        self._read = head
        readable = {label(decision): decision for decision in reversed(memory.decisions.all) if not decision.problem}
        changed = {name: decision for name, decision in readable.items() if self._statuses.get(name) != decision.state}
        if changed:
            with journal.transaction():
                journal.append(DecisionsSeen(statuses={name: decision.state for name, decision in changed.items()}))
                for name in changed.keys() & self._statuses.keys():
                    self._flag(memory, board, changed[name])

    def _flag(self, memory: Memory, board: Board, decision: Source) -> None:
        name, journal = label(decision), self._journal
        withdraw(journal, f"decision:{name}", f"The status of {name} has changed again.")
        beneath = [card for card in memory.decisions.beneath(decision, board.cards) if card.lane != Lane.DROPPED]
        news = f"{name} is now {decision.state or 'without a status'}"
        for card in beneath[:_MOST_LINES]:
            journal.append(Posted(ticket=card.id, sender=LINE, text=f"its decision changed: {news}"))
        if beneath and decision.state not in ("", ACCEPTED):
            lines = [f"{card.id} ({card.lane}) {card.title}" for card in beneath[:_MOST_LINES]]
            advice = f"None of it runs or merges. What is done stays merged. `shiftline decisions {name}` shows all."
            request = Notice(
                kind="contradiction",
                cause=f"decision:{name}",
                title=f"{news}, and work rests on it: {decision.title}"[:300],
                detail="\n".join([*lines, "", advice]),
            )
            open_request(journal, request)


def _wanted_requests(memory: Memory) -> Iterator[tuple[RequestOpened, Source | None]]:
    """The requests that memory needs now, each with its fact if it is about one."""
    disputes = [dispute for dispute in memory.contradictions if dispute.open and not _is_an_update(dispute)]
    yield from ((about_claims(dispute), None) for dispute in disputes)
    covered = {claim.source.path for dispute in disputes for claim in dispute.claims}
    for fact in memory.index.where("kind = 'fact' AND state = 'proposed'", order="length(path), path"):
        if memory.counts(fact) and fact.path not in covered:
            yield about_fact(memory, fact), fact


def _is_an_update(found: Contradiction) -> bool:
    """Whether only proposed facts disagree, and with an active fact. Each proposal then gets its own request."""
    proposals = all(claim.source.kind == "fact" and claim.rank == UNBINDING for claim in found.losers)
    return bool(found.winner and found.winner.source.kind == "fact" and proposals)
