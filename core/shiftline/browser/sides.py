"""The product on the base and on a change, each started as seldom as will do, and the loads that each has given."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cached_property
from typing import TypeVar

from shiftline.browser.finding import NoBrowser
from shiftline.browser.kept import KeptPages
from shiftline.browser.visiting import Load, NotStarted, Serving, built_tree, serving, visit_commit
from shiftline.config.pages import Page
from shiftline.log import ignoring
from shiftline.repo.change import Change
from shiftline.trees.making import Trees

T = TypeVar("T")


class Side:
    """The product at one commit. It starts when it is first needed, and stays up until it is stopped."""

    def __init__(self, sides: "Sides", commit: str) -> None:
        self.commit = commit
        self.loads: dict[Page, list[Load]] = defaultdict(list)
        # The pages whose first load was kept from earlier, or came after links were followed, which can alter data.
        # Such a load of the base can show that a page is the same. It takes others to show that it is not.
        self.second_hand: set[Page] = set()
        self._sides = sides
        self._running = ExitStack()
        self._product: Serving | None = None
        self._has_followed_links = False
        self._starts = 0
        # For each load, the number of the start that it came from. It is 0 for a start of its own.
        self._origins: dict[Page, list[int]] = defaultdict(list)

    def for_links(self) -> Serving:
        product = self._started()
        self._has_followed_links = True
        return product

    def load_once(self, pages: Sequence[Page]) -> None:
        """Load those of the pages that have no load yet."""
        missing = [page for page in pages if not self.loads[page]]
        self._load(missing, shares_login=True)
        if self._has_followed_links:
            self.second_hand.update(page for page in missing if not page.may_store)

    def take_over(self, page: Page, kept: Load) -> None:
        self._add(page, kept, 0)
        self.second_hand.add(page)

    def load_again(self, pages: Sequence[Page], *, in_another_start: bool = False, is_thorough: bool = False) -> None:
        """Replace all but the first load of each page with as many as it occurs in `pages`.

        If it `is_thorough`, they come from another start than the first, and each logs in for itself.
        """
        began_here = any(self._origins[page][0] == self._starts for page in pages)
        if self._has_followed_links or (began_here and (in_another_start or is_thorough)):
            self.stop()
        earlier = {page: len(self.loads[page]) for page in pages}
        self._load(pages, shares_login=not is_thorough)
        for page, count in earlier.items():
            del self.loads[page][1:count], self._origins[page][1:count]
        for page in self.second_hand.intersection(pages):
            self.second_hand.remove(page)
            first, second, *_ = self.loads[page]
            if first.digest != second.digest:
                self._sides.unlike.pop(page, None)
                del self.loads[page][0], self._origins[page][0]

    def has_one_start(self, page: Page) -> bool:
        """Whether all the page's loads came from the same start."""
        first, *others = self._origins[page]
        return all(other and other == first for other in others)

    def stop(self) -> None:
        self._product, self._has_followed_links = None, False
        self._running.close()

    def _started(self) -> Serving:
        if not self._product:
            sides = self._sides
            sides.make_room()
            with ExitStack() as stack:
                tree = stack.enter_context(built_tree(sides.trees, self.commit, sides.setup, sides.cancelled))
                self._product = stack.enter_context(serving(sides.trees, tree, sides.cancelled))
                self._running = stack.pop_all()
            self._starts += 1
        return self._product

    def _load(self, pages: Sequence[Page], *, shares_login: bool) -> None:
        sides = self._sides
        if alone := [page for page in pages if page.may_store]:
            sides.make_room()
        seen = visit_commit(sides.trees, self.commit, sides.setup, alone, sides.now, sides.cancelled)
        if sharing := [page for page in pages if not page.may_store]:
            seen += self._open(sharing, shares_login=shares_login)
        for page, load in zip([*alone, *sharing], seen, strict=True):
            self._add(page, load, 0 if page.may_store else self._starts)

    def _add(self, page: Page, load: Load, start: int) -> None:
        self.loads[page].append(load)
        self._origins[page].append(start)

    def _open(self, pages: Sequence[Page], *, shares_login: bool) -> list[Load]:
        if self._product:
            with ignoring(NotStarted, NoBrowser, doing="use the running product, so it is started again"):
                return self._product.open(pages, self._sides.now, shares_login=shares_login)
            self.stop()
        try:
            return self._started().open(pages, self._sides.now, shares_login=shares_login)
        except (NotStarted, NoBrowser):
            self.stop()
            raise


class Sides:
    """`raise_if_stopped` is called before each round of loads. The pages' clocks all start at `now`."""

    def __init__(
        self,
        trees: Trees,
        change: Change,
        setup: str,
        cancelled: Callable[[], bool],
        raise_if_stopped: Callable[[], None],
    ) -> None:
        self.trees, self.setup, self.cancelled, self._raise_if_stopped = trees, setup, cancelled, raise_if_stopped
        self.now = time.time() // 60 * 60
        self._all: list[Side] = []
        self.base, self.change = self.add(change.base), self.add(change.head)
        # For a page that was kept, the digests of changes' loads that were shown to be steady and unlike the base's.
        self.unlike: dict[Page, list[str]] = defaultdict(list)

    @cached_property
    def kept(self) -> KeptPages:
        return KeptPages(self.trees, self.base.commit, self.setup, self.now)

    def add(self, commit: str) -> Side:
        self._all.append(Side(self, commit))
        return self._all[-1]

    def load_base_once(self, pages: Sequence[Page]) -> None:
        """As `load_once`, which is spared any page that was kept."""
        for page in pages:
            if not self.base.loads[page] and (kept := self.kept.load_of(page)):
                load, self.unlike[page] = kept
                self.base.take_over(page, load)
        self.base.load_once(pages)

    def at_once(self, *tasks: Callable[[], T]) -> list[T | NotStarted]:
        """Run tasks that each use a side of their own. They take turns if their products would share a port."""
        self._raise_if_stopped()
        if not self.trees.sandbox.has_own_ports:
            return list(map(_outcome, tasks))
        with ThreadPoolExecutor(len(tasks), "pages") as pool:
            running = [pool.submit(copy_context().run, _outcome, task) for task in tasks]
            return [one.result() for one in running]

    def make_room(self) -> None:
        if not self.trees.sandbox.has_own_ports:
            self.stop()

    def stop(self) -> None:
        with ExitStack() as stack:
            for side in self._all:
                stack.callback(side.stop)


@contextmanager
def sides_of(
    trees: Trees,
    change: Change,
    setup: str,
    cancelled: Callable[[], bool] = lambda: False,
    raise_if_stopped: Callable[[], None] = lambda: None,
) -> Iterator[Sides]:
    sides = Sides(trees, change, setup, cancelled, raise_if_stopped)
    try:
        yield sides
    finally:
        sides.stop()


def _outcome(task: Callable[[], T]) -> T | NotStarted:
    try:
        return task()
    except NotStarted as failure:
        return failure
