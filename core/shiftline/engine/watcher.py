"""The methods that the engine calls on each watcher, and what it passes to them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

from shiftline.config import Config
from shiftline.engine.queue import Situation
from shiftline.engine.threads import Threads
from shiftline.repo.mirror import Mirror
from shiftline.trees.making import Trees


class Phase(Enum):
    """When, in each round of the engine, a watcher looks."""

    # Before decisions are carried out. An engine that only carries out decisions skips this phase.
    OUTSIDE = auto()
    # After decisions have been started.
    DECISIONS = auto()
    # With the board read, just before tickets are started. An engine that only carries out decisions skips this too.
    BOARD = auto()
    # At the end of every round, even while the engine is stopping or resting after an error.
    LAST = auto()


@dataclass(frozen=True)
class Round:
    """`situation` is known in the phase `BOARD` alone. `yielding` says that another engine is waiting for the lock."""

    trees: Trees
    threads: Threads
    yielding: Callable[[], bool]
    situation: Situation | None = None

    @property
    def config(self) -> Config:
        return self.trees.config

    @property
    def mirror(self) -> Mirror:
        return self.trees.mirror


class Watcher:
    """The engine calls these on its own thread, so anything slow belongs in `round.threads`."""

    phase: ClassVar[Phase]

    def start(self, config: Config) -> None:
        """The engine has taken the lock. An error here stops it from starting."""

    def wake(self, config: Config) -> None:
        """A scheduled wake-up begins."""

    def look(self, round_: Round) -> None:
        """One round. There are several per second while anything happens."""
        raise NotImplementedError

    def before_work(self, round_: Round) -> bool:
        """The engine is about to start a ticket or a decision. True makes it read the config and the board again."""
        return False

    def before_approval(self, config: Config) -> None:
        """Called on the worker's thread, just before an approval that cannot be undone is carried out."""

    def trouble(self, config: Config, error: Exception) -> None:
        """The engine is resting after an error that no ticket is to blame for."""

    def finish(self) -> None:
        """A single wake-up has nothing left to do."""
