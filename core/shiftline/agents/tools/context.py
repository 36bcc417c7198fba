"""What the tools of one run work with: its checkout, hooks, transcript and vault."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field

from shiftline.agents.stops import NeedsOperator
from shiftline.config import Config
from shiftline.context.blocks import BYTES_A_TOKEN
from shiftline.context.compaction import RESULT_SHARE
from shiftline.context.transcript import Transcript
from shiftline.journal import views
from shiftline.journal.events import RequestOpened
from shiftline.journal.store import Journal
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.advice import refuse_outside_work
from shiftline.sandbox.base import Tree
from shiftline.sandbox.files import Files
from shiftline.sandbox.hooks import Hooks, ToolUse
from shiftline.trees.making import Trees
from shiftline.vault.store import Vault


class LazyTree:
    """A tree that is made when it is first needed, and removed by `close`."""

    def __init__(self) -> None:
        self.tree: Tree | None = None
        self._stack = ExitStack()

    def open(self, making: AbstractContextManager[Tree]) -> Tree:
        self.tree = self._stack.enter_context(making)
        return self.tree

    def close(self) -> None:
        self.tree = None
        self._stack.close()


@dataclass(frozen=True)
class RunContext:
    """Where one run works. `skills` are those that its agent may load; None means all."""

    trees: Trees
    tree: Tree
    writable: bool
    journal: Journal
    run: str
    ticket: str
    agent: str
    cancelled: Callable[[], bool]
    hooks: Hooks
    vault: Vault
    transcript: Transcript
    scout: Callable[["RunContext", str], str]
    window: int | None = None
    skills: tuple[str, ...] | None = None
    # Why its model is shown no image, if that is so.
    why_blind: str = ""
    # Where commands run if `tree` is not `writable`.
    throwaway: LazyTree = field(default_factory=LazyTree, init=False)

    @property
    def config(self) -> Config:
        return self.trees.config

    @property
    def mirror(self) -> Mirror:
        return self.trees.mirror

    @property
    def output_chars(self) -> int:
        known = filter(None, [self.window, self.transcript.window.ceiling])
        return min(
            [
                self.config.boundary.output_chars,
                *(max(int(size * BYTES_A_TOKEN * RESULT_SHARE), 1000) for size in known),
            ]
        )

    def clipped(self, text: str) -> str:
        return self.transcript.clipped(text, self.output_chars)

    def vet(self, use: ToolUse, call: str) -> None:
        """Raises `Blocked` if the built-in hook or one of the operator's objects."""
        if use.name == "Bash":
            refuse_outside_work(use.arguments["command"])
        self.hooks.consult(use, call)

    def real_path(self, name: str) -> str:
        """Hooks are told the file that a name leads to, so that a link or `..` gets round none of them."""
        return str(self.files.locate(name))

    @property
    def files(self) -> Files:
        return Files(self.tree.repo, self.trees.sandbox.inside(self.tree))

    def decision(self, request: RequestOpened) -> views.Request:
        """The operator's decision on this request. Until there is one, the run is put aside."""
        for earlier in views.requests(self.journal, cause=request.cause, state="closed"):
            if earlier.verdict:
                return earlier
        raise NeedsOperator(request)
