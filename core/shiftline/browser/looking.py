"""The product as an agent looks at it: started from a copy of the agent's files, and kept up until they change."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from shiftline.browser.finding import NoBrowser
from shiftline.browser.visiting import Load, NotStarted, Serving, built_tree, serving
from shiftline.config.pages import Page
from shiftline.log import ignoring
from shiftline.sandbox.base import Tree
from shiftline.trees.making import Trees


@dataclass
class Looking:
    """The product runs in a tree of its own, so that it never writes among files that the host's tools are using."""

    trees: Trees
    setup: str
    cancelled: Callable[[], bool]
    # The id of the files in git, and the checkout that was built from them.
    _built: tuple[str | None, Tree] | None = field(default=None, init=False)
    _product: Serving | None = field(default=None, init=False)
    _open_tree: ExitStack = field(default_factory=ExitStack, init=False)
    _open_product: ExitStack = field(default_factory=ExitStack, init=False)

    def look(self, commit: str, page: Page) -> tuple[Load, bool]:
        """Load a page of the product as it is in `commit`. Also returns whether the product was still up."""
        files, now = self.trees.mirror.git.resolve(commit, "tree"), time.time() // 60 * 60
        if not self._built or self._built[0] != files:
            self.close()
            tree = self._open_tree.enter_context(built_tree(self.trees, commit, self.setup, self.cancelled))
            self._built = files, tree
        if self._product:
            with ignoring(NotStarted, NoBrowser, doing="use the running product, so it is started again"):
                return self._product.open([page], now, hides=False)[0], True
            self._stop()
        with ExitStack() as started:
            product = started.enter_context(serving(self.trees, self._built[1], self.cancelled))
            (load,) = product.open([page], now, hides=False)
            # Otherwise no other product could start while this one is up.
            if self.trees.sandbox.has_own_ports:
                self._product, self._open_product = product, started.pop_all()
        return load, False

    def close(self) -> None:
        self._stop()
        self._built = None
        self._open_tree.close()

    def _stop(self) -> None:
        self._product = None
        self._open_product.close()
