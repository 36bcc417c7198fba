"""The checkout that an agent works in."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shiftline.config.pages import Page
from shiftline.context.transcript import Transcript
from shiftline.sandbox.base import Tree
from shiftline.sandbox.files import Files
from shiftline.trees.making import Trees
from shiftline.trees.refreshing import Refreshing
from shiftline.trees.uncommitted import commit_files

if TYPE_CHECKING:
    from shiftline.browser.looking import Looking
    from shiftline.browser.visiting import Load

_NEW_COPY = "[Your run was resumed in a fresh copy. What your earlier commands wrote is gone.]\n"


@dataclass
class AgentTree:
    """`commit` holds the files that `checkout` began with.

    An agent that may not change them needs `make_copy`. Its commands then run in that copy, which `close` removes.
    `setup` is the commit that set-up ran on, if that is not the base that `commit` forked from.
    """

    trees: Trees
    checkout: Tree
    commit: str
    cancelled: Callable[[], bool] = lambda: False
    make_copy: Callable[[], AbstractContextManager[Tree]] | None = None
    setup: str = ""
    _looking: "Looking | None" = field(default=None, init=False)
    _refreshing: Refreshing | None = field(default=None, init=False)
    _copy: Tree | None = field(default=None, init=False)
    _open: ExitStack = field(default_factory=ExitStack, init=False)

    @property
    def files(self) -> Files:
        return Files(self.checkout.repo, self.trees.sandbox.inside(self.checkout))

    def real_path(self, name: str) -> str:
        """The resolved path to give to hooks, so that a link or `..` cannot get round them."""
        return str(self.files.locate(name))

    def for_commands(self, transcript: Transcript) -> tuple[Tree, str]:
        """Where commands run, and a note for the model if that place was replaced or installed again."""
        if not self.make_copy:
            if self.setup and not self._refreshing:
                self._refreshing = Refreshing(self.trees, self.checkout, self.setup, self.cancelled)
            return self.checkout, self._refreshing.catch_up() if self._refreshing else ""
        if self._copy:
            return self._copy, ""
        self._copy = self._open.enter_context(self.make_copy())
        note = _NEW_COPY if transcript.last("copied") else ""
        transcript.append({"copied": True})
        return self._copy, note

    def look(self, page: Page) -> "tuple[Load, bool]":
        """Load a page, as the agent's files are now. Also returns whether the product was still up."""
        # Pillow is slow to import, and only a vault with a browser needs it.
        from shiftline.browser.looking import Looking

        mirror = self.trees.mirror
        setup = self.setup or mirror.fork_point(self.commit)
        if not self._looking:
            self._looking = Looking(self.trees, setup, self.cancelled)
            self._open.callback(self._looking.close)
        edited = self._copy if self.make_copy else self.checkout
        commit = commit_files(self.trees, edited, mirror.real_base(setup)) if edited else self.commit
        return self._looking.look(commit, page)

    def close(self) -> None:
        self._open.close()
