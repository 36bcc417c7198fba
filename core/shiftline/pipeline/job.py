"""One ticket being worked on in one lane, and the conditions on which that work may go on."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from shiftline.checks.named_runs import FreshTrees
from shiftline.config import Config
from shiftline.disk import ensure_room
from shiftline.engine.recovery import SETTLE_SECONDS
from shiftline.errors import Interrupted
from shiftline.evidence.kinds.classify import classify, planned_kinds
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.operators_words import operators_words
from shiftline.evidence.refactors.parts import RefactorParts, parts_of
from shiftline.journal import views
from shiftline.journal.events import Event
from shiftline.journal.evidence import Kinds
from shiftline.journal.held import wanted_specs
from shiftline.journal.store import Journal
from shiftline.lifecycle.features import held_by_feature
from shiftline.log import log
from shiftline.memory.recall import barred
from shiftline.merging.changes import change_of
from shiftline.merging.stacks import is_stacked, stacks_in
from shiftline.models.caller import Caller
from shiftline.pipeline.progress import Progress
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.repo.mirror import Mirror
from shiftline.trees.dependencies import setup_for
from shiftline.trees.making import Trees
from shiftline.vault.store import Unreadable, Vault
from shiftline.vault.tickets import Card, Ticket


@dataclass(frozen=True)
class Job:
    """The work on one ticket. `epoch` is the number of its last move: after a later move, results are discarded."""

    vault: Vault
    journal: Journal
    trees: Trees
    caller: Caller
    id: str
    card: Card
    epoch: int | None
    stopping: threading.Event
    latest_config: Callable[[], Config]
    # The config's tables whose edit interrupts the work.
    settings: tuple[str, ...] = ()
    known_kinds: dict[tuple[str, str, str], Kinds] = field(default_factory=dict)
    # Whether work that runs ahead of its turn is no longer wanted.
    is_abandoned: Callable[[], bool] = field(default=lambda: False)

    @property
    def config(self) -> Config:
        return self.trees.config

    @property
    def mirror(self) -> Mirror:
        return self.trees.mirror

    def change(self, progress: Progress) -> Change:
        assert progress.built
        return change_of(self.journal, self.mirror, progress.built)

    def operators_words(self) -> str:
        return operators_words(self.journal, self.ticket())

    def kinds(self, change: Change) -> Kinds:
        words = self.operators_words()
        if (key := (change.base, change.head, words)) not in self.known_kinds:
            files = read_change(self.mirror.git, change.base, change.head)
            self.known_kinds[key] = classify(files, FileRoles(self.mirror, change.base), words)
        return self.known_kinds[key]

    def refactor_parts(self, change: Change) -> RefactorParts:
        files = read_change(self.mirror.git, change.base, change.head)
        return parts_of(files, FileRoles(self.mirror, change.base), self.kinds(change))

    def planned_kinds(self, base: str, files: Sequence[str]) -> Kinds:
        """The kinds that a change to a spec's `files` is likely to have."""
        return planned_kinds(files, FileRoles(self.mirror, base), self.operators_words())

    def last_at(self, kind: type[Event]) -> int:
        """The number of the ticket's latest event of this kind, or 0."""
        return next((entry.seq for entry in self.journal.entries([kind], ticket=self.id, last=1)), 0)

    def foundation(self) -> str:
        """The commit to build on: the head of the ticket's unmerged parent, or else the tip of the base branch."""
        return self.parents_head() or self.mirror.fetch_base()

    def unbuilt_parents(self) -> list[Card]:
        """The tickets that this one comes after, if it is planned at once and cannot be stacked on them yet."""
        card = self.ticket().card
        if not (card.after and self.id in wanted_specs(self.journal)):
            return []
        stacks = stacks_in(self.journal, self.vault.board(), self.config.clock.stack)
        return stacks.beneath(card)[::-1] if stacks.obstacle(card) else []

    def parents_head(self) -> str | None:
        """The head of the unmerged ticket that this one is stacked on, if any. Raises while that is not ready."""
        limit = self.config.clock.stack
        card = self.ticket().card
        if not card.after:
            return None
        board = self.vault.board()
        if not (limit or is_stacked(self.journal, board, card)):
            return None
        stacks = stacks_in(self.journal, board, limit)
        if obstacle := stacks.obstacle(card):
            raise Interrupted(obstacle)
        return stacks.foundation(card)

    def setup_for(self, base: str) -> str:
        return setup_for(self.mirror, self.journal, self.id, base)

    def fresh_trees(self, base: str) -> FreshTrees:
        return FreshTrees(self.trees, self.setup_for(base), self.raise_if_stopped, self.cancelled)

    def record(self, *events: Event) -> None:
        """Append results, unless the ticket has moved meanwhile."""
        with self.journal.transaction():
            if not self.superseded():
                self.journal.append(*events)

    def superseded(self) -> bool:
        return views.place(self.journal, self.id).seq != self.epoch

    def cancelled(self) -> bool:
        """Whether a command that is running should be killed."""
        return self.stopping.is_set() or self.superseded() or self.is_abandoned()

    def raise_if_stopped(self) -> None:
        """Raise `Interrupted` if the work must stop. It is called before every model call and command."""
        if self.stopping.is_set():
            raise Interrupted("the engine was stopped")
        if self.is_abandoned():
            raise Interrupted("its result is no longer needed")
        if views.pause(self.journal):
            raise Interrupted("the line is paused")
        latest = self.latest_config()
        if any(getattr(latest, table) != getattr(self.config, table) for table in self.settings):
            raise Interrupted("the config changed, and the work goes on under the new one")
        ensure_room(self.trees.state, self.vault.root)
        card = self.ticket().card
        if reason := barred(self.vault, card.decision) or (card.part_of and held_by_feature(self.vault.board(), card)):
            raise Interrupted(reason)

    def ticket(self) -> Ticket:
        """Read the ticket as it is now. Raises `Interrupted` if it has moved or cannot be read."""
        for wait in (0, SETTLE_SECONDS):
            time.sleep(wait)
            if self.superseded():
                break
            try:
                ticket = self.vault.ticket(self.card)
            except Unreadable as error:
                log.info("could not read %s: %s", self.id, error)
                continue
            if ticket.card.lane == self.card.lane:
                return ticket
        raise Interrupted("the ticket was moved, renamed or cannot be read")
