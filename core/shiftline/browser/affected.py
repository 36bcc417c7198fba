"""Finding the pages that render a change's templates, by following the links of a product in which they are marked."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from shiftline.browser.finding import NoBrowser
from shiftline.browser.templates import MarkedTemplates
from shiftline.browser.visiting import NotStarted, built_tree, serving
from shiftline.config.browser import Browser
from shiftline.config.pages import Page, PageStep, parse_page
from shiftline.journal.pages import Browsing, UnseenTemplate
from shiftline.log import ignoring
from shiftline.trees.making import Trees

MOST_FOUND, MOST_FOLLOWED = 5, 30
_MOST_FOLLOWED_LOGGED_OUT = 5
_LOG_IN = (PageStep("log in"),)


@dataclass(frozen=True)
class Affected:
    """`pages` render changed lines, and `left_out` more do. `failing` answered with a server's error."""

    unseen: list[UnseenTemplate]
    pages: list[Page] = field(default_factory=list)
    failing: list[Page] = field(default_factory=list)
    left_out: int = 0

    def added_to(self, browsing: Browsing, named: Sequence[Page]) -> Browsing:
        """Complete a comparison. A failing page with no new error is dropped, as the change is not its cause."""
        titles, failing = set(map(str, named)), set(map(str, self.failing))
        pages = [
            page.model_copy(update={"found": page.title not in titles})
            for page in browsing.pages
            if page.errors or page.title not in failing
        ]
        return browsing.model_copy(update={"pages": pages, "unseen_templates": self.unseen, "left_out": self.left_out})


def find_affected(
    trees: Trees, head: str, setup: str, marked: MarkedTemplates, pages: Sequence[Page], cancelled: Callable[[], bool]
) -> Affected:
    """The pages to open besides `pages`, and the changed lines that none of them all renders."""
    if not marked.texts:
        return Affected(marked.unseen((), ""))
    mirror, settings = trees.mirror, trees.config.browser
    assert settings
    blobs = {path: mirror.git.store(text) for path, text in marked.texts.items()}
    commit = mirror.commit(mirror.git.tree_with(head, blobs), [head], "Mark the changed templates")
    shown: set[int] = set()
    found: dict[Page, set[int]] = {}
    failing = []
    now = time.time() // 60 * 60
    try:
        with built_tree(trees, commit, setup, cancelled) as tree, serving(trees, tree, cancelled) as product:
            for start, paths, most in _starts(settings, pages):
                for reached in product.follow_links(start, paths, most, now):
                    with ignoring(ValueError, doing="read a link as a page"):
                        page = Page(parse_page(reached.path).path, steps=start.steps)
                        found[page] = set(reached.marks)
                        failing += [page] if reached.status >= 500 and page not in pages else []
            for load in product.open(sorted(pages, key=lambda page: page.may_store), now):
                shown.update(load.seen.marks)
    except (NotStarted, NoBrowser) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        return Affected(marked.unseen((), f"it is not known whether a page rendered it: {cause}"))
    chosen, left_out = _choose({page: marks for page, marks in found.items() if marks}, pages, shown)
    shown.update(*(found[page] for page in chosen))
    unseen = marked.unseen(shown, "never rendered on the pages that were opened")
    return Affected(unseen, chosen, list(dict.fromkeys(failing))[:MOST_FOUND], left_out)


def _starts(settings: Browser, pages: Sequence[Page]) -> list[tuple[Page, list[str], int]]:
    """Where to follow links from: a page, further paths, and the most addresses. Once logged out, and once in."""
    inside = [page.path for page in pages if _LOG_IN[0] in page.steps]
    outside = [page.path for page in pages if _LOG_IN[0] not in page.steps]
    if not settings.login:
        return [(Page("/"), outside, MOST_FOLLOWED)]
    return [
        (Page("/"), [*settings.login_paths, *outside], _MOST_FOLLOWED_LOGGED_OUT),
        (Page(next(iter(inside), "/"), steps=_LOG_IN), [*inside, *outside], MOST_FOLLOWED),
    ]


def _choose(found: dict[Page, set[int]], named: Sequence[Page], shown: set[int]) -> tuple[list[Page], int]:
    """The found pages to open, first those that show the most new marks, and the number of paths left out."""
    chosen: list[Page] = []
    shown = set(shown)
    while True:
        paths = {page.path for page in (*named, *chosen)}
        rest = [page for page in found if page not in named and (page.path not in paths or found[page] - shown)]
        if not rest or len(chosen) == MOST_FOUND:
            return chosen, len({page.path for page in rest})
        chosen.append(max(rest, key=lambda page: len(found[page] - shown)))
        shown |= found[chosen[-1]]
