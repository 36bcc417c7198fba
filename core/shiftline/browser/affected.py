"""Finding the pages that a change affects, by following the product's links.

A page is affected if it renders a marked line of a template, or if it comes out differently on the base. That needs no
knowledge of a language, and holds for views, routes, components, scripts and styles alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest

from shiftline.browser.errors import has_new_error
from shiftline.browser.finding import NoBrowser
from shiftline.browser.sides import Side, Sides
from shiftline.browser.styles import FIRST_STYLE_MARK, MarkedStyles
from shiftline.browser.templates import MarkedTemplates
from shiftline.browser.visiting import LOG_IN, NotStarted, Reached
from shiftline.config.browser import Browser
from shiftline.config.pages import Page, parse_page
from shiftline.journal.pages import Browsing, PageResult, StyleSheet, UnseenTemplate
from shiftline.log import ignoring

MOST_FOUND, MOST_FOLLOWED = 5, 30
_MOST_FOLLOWED_LOGGED_OUT = 5

# By the page that each session starts from.
Crawl = dict[Page, list[Reached]]
# Where to follow links from: a page, further paths, and the most addresses.
Start = tuple[Page, list[str], int]


@dataclass(frozen=True)
class Affected:
    """`pages` render changed lines, and `suspects` differed from the base in one load. `left_out` more do either.

    `searched` pages were loaded on both sides. `styled` load one of the changed `style_sheets`, on either screen.
    """

    unseen: list[UnseenTemplate]
    pages: list[Page] = field(default_factory=list)
    suspects: list[Page] = field(default_factory=list)
    left_out: int = 0
    searched: int = 0
    style_sheets: list[StyleSheet] = field(default_factory=list)
    styled: list[Page] = field(default_factory=list)

    def added_to(self, browsing: Browsing, named: Sequence[Page]) -> Browsing:
        """Complete a comparison. A suspect that it has cleared is dropped."""
        titles, suspects = set(map(str, named)), set(map(str, self.suspects))
        styled = set(map(str, self.styled))
        pages = [
            page.model_copy(update={"found": page.title not in titles, "uses_style": page.title in styled})
            for page in browsing.pages
            if page.title not in suspects - styled or not _is_cleared(page)
        ]
        found = {"pages": pages, "unseen_templates": self.unseen, "left_out": self.left_out, "searched": self.searched}
        return browsing.model_copy(update=found | {"style_sheets": self.style_sheets})


def find_affected(
    sides: Sides, marked: MarkedTemplates, pages: Sequence[Page], styles: MarkedStyles | None = None
) -> Affected:
    """The pages to open besides `pages`, and the changed lines that none of them all renders.

    Each side first loads those of `pages` that share a start, which the comparison then need not do.
    """
    mirror, settings, searched_side = sides.trees.mirror, sides.trees.config.browser, sides.change
    assert settings
    styles = styles or MarkedStyles()
    if blobs := {path: mirror.git.store(text) for path, text in (marked.texts | styles.texts).items()}:
        head = sides.change.commit
        message = "Mark the changed templates and styles"
        searched_side = sides.add(mirror.commit(mirror.git.tree_with(head, blobs), [head], message))
    try:
        after, before = _search(sides, searched_side, _starts(settings, pages), pages)
        if blobs:
            searched_side.load_once(pages)
    except (NotStarted, NoBrowser) as error:
        searched_side.stop()
        cause = str(error).partition("\n")[0].rstrip(".")
        unseen = marked.unseen((), f"it is not known whether a page rendered it: {cause}")
        # With no page to compare, a change that stops the product would go unnoticed.
        return Affected(unseen, suspects=[] if pages else [Page("/")], style_sheets=styles.sheets(()))
    loads = {page: searched_side.loads[page][0] for page in pages if blobs}
    shown = {mark for load in loads.values() for mark in load.seen.marks}
    found = {page: set(one.marks) for start in after for one in after[start] if (page := _page(start, one.path))}
    chosen, left_out = _choose({page: marks for page, marks in found.items() if marks}, pages, shown)
    shown.update(*(found[page] for page in chosen))
    unseen = marked.unseen(shown, "never rendered on the pages that were opened")

    opened = {(page.path, LOG_IN[0] in page.steps) for page in (*pages, *chosen) if not (page.may_store or page.phone)}
    others = {start: [one for one in after[start] if (one.asked, bool(start.steps)) not in opened] for start in after}
    before, again = _on_base(sides, before, others)
    suspects = [page for page in _suspects(before, again, others) if (page.path, bool(page.steps)) not in opened]
    left_out = (left_out | {page.path for page in suspects}) - {page.path for page in suspects[:MOST_FOUND]}
    searched = len({one.asked for start in before for one in before[start] if one.asked in _asked(others[start])})
    suspects = suspects[:MOST_FOUND]

    marks = {page: found.get(page, set()) for page in (*chosen, *suspects)}
    marks |= {page: set(load.seen.marks) for page, load in loads.items()}
    users = [page for page, own in marks.items() if max(own, default=0) >= FIRST_STYLE_MARK]
    twins = _on_the_other_screen(users)
    shown.update(*(marks[page] for page in users))
    with ignoring(NotStarted, NoBrowser, doing="open the styled pages on the other screen"):
        searched_side.load_once(twins)
        shown.update(*(searched_side.loads[page][0].seen.marks for page in twins))
    if blobs:
        searched_side.stop()
    return Affected(unseen, chosen, suspects, len(left_out), searched, styles.sheets(shown), [*users, *twins])


def _on_the_other_screen(pages: Sequence[Page]) -> list[Page]:
    """What is missing to see each page wide and narrow. It has no steps, since they may suit only one screen."""
    bare = [Page(page.path, page.phone, LOG_IN if LOG_IN[0] in page.steps else ()) for page in pages]
    return [twin for page in dict.fromkeys(bare) if (twin := replace(page, phone=not page.phone)) not in bare]


def _search(sides: Sides, searched: Side, starts: Sequence[Start], pages: Sequence[Page]) -> tuple[Crawl, Crawl]:
    """Follow the links of the change, and meanwhile those of the base unless they were kept. Returns both."""
    sharing = [page for page in pages if not page.may_store]
    after: Crawl = {}
    before = {start: sides.kept.reached_from(start) for start, _, _ in starts}

    def follow(side: Side, crawl: Crawl) -> None:
        for start, paths, most in starts:
            if not crawl.get(start):
                crawl[start] = side.for_links().follow_links(start, paths, most, sides.now)

    def on_change() -> None:
        searched.load_once(sharing)
        follow(searched, after)

    def on_base() -> None:
        with ignoring(NotStarted, NoBrowser, doing="follow the links of the base"):
            sides.load_base_once(sharing)
            follow(sides.base, before)

    unmarked = [] if searched is sides.change else [partial(sides.change.load_once, sharing)]
    if failure := sides.at_once(on_change, on_base, *unmarked)[0]:
        raise failure
    return after, before


def _on_base(sides: Sides, known: Crawl, after: Crawl) -> tuple[Crawl, Crawl]:
    """The same addresses on the base, and a second load where too many differ. Both are empty if it does not start."""

    def reach(start: Page, paths: Sequence[str]) -> list[Reached]:
        return sides.base.for_links().reach(start, paths, sides.now) if paths else []

    with ignoring(NotStarted, NoBrowser, doing="open on the base the pages that links led to"):
        before: Crawl = {}
        for start, own in after.items():
            missing = [path for path in _asked(own) if path not in _asked(known[start])]
            before[start] = [*known[start], *reach(start, missing)]
        differing, again = [page.path for page in _suspects(before, {}, after)], {}
        if len(differing) > MOST_FOUND:
            again = {
                start: reach(start, [path for path in _asked(after[start]) if path in differing]) for start in after
            }
        for start, own in before.items():
            sides.kept.keep_reached(start, {one.asked: one for one in (*own, *again.get(start, []))}.values())
        return before, again
    sides.base.stop()
    return {}, {}


def _asked(reached: Sequence[Reached]) -> list[str]:
    return [one.asked for one in reached]


def _suspects(before: Crawl, again: Crawl, after: Crawl) -> list[Page]:
    """The pages that differ, one for each path. The gravest come first, and last what `again` shows to vary anyway."""
    ranked = []
    for start, own in after.items():
        known, repeated = ({one.asked: one for one in crawl.get(start, [])} for crawl in (before, again))
        for new in own:
            old = known.get(new.asked)
            signs = _differences(old, new)
            # What was kept of the base may have aged.
            has_caught_up = new.asked in repeated and not any(_differences(repeated[new.asked], new))
            if any(signs) and not has_caught_up and (page := _page(start, new.asked)):
                noise = _differences(old, repeated[new.asked]) if new.asked in repeated else ()
                ranked.append(([bool(sign and not varies) for sign, varies in zip_longest(signs, noise)], page))
    first: dict[str, Page] = {}
    # Where both sessions show it, the one that is logged in comes first.
    for _, page in sorted(ranked, key=lambda pair: (pair[0], bool(pair[1].steps)), reverse=True):
        first.setdefault(page.path, page)
    return list(first.values())


def _differences(old: Reached | None, new: Reached) -> tuple[bool, ...]:
    if old is None:
        return (new.status >= 500,)
    # A template's marks can alter a picture, and their pages are chosen for them anyway.
    is_marked = any(mark < FIRST_STYLE_MARK for mark in new.marks)
    looks = (old.text != new.text, old.picture != new.picture) if not is_marked else ()
    return has_new_error(old.errors, new.errors), (old.status, old.path) != (new.status, new.path), *looks


def _page(start: Page, path: str) -> Page | None:
    with ignoring(ValueError, doing="read a link as a page"):
        return Page(parse_page(path).path, steps=start.steps)
    return None


def _is_cleared(page: PageResult) -> bool:
    """Whether it only varies by itself. A step that fails on both sides is no news, since nobody named the page."""
    is_restless = page.state == "not compared" and page.varies
    return not page.errors and (page.fails_on_base if page.failed_step else page.state == "same" or is_restless)


def _starts(settings: Browser, pages: Sequence[Page]) -> list[Start]:
    """Links are followed once logged out, and once in."""
    inside = [page.path for page in pages if LOG_IN[0] in page.steps]
    outside = [page.path for page in pages if LOG_IN[0] not in page.steps]
    if not settings.login:
        return [(Page("/"), outside, MOST_FOLLOWED)]
    return [
        (Page("/"), [*settings.login_paths, *outside], _MOST_FOLLOWED_LOGGED_OUT),
        (Page(next(iter(inside), "/"), steps=LOG_IN), [*inside, *outside], MOST_FOLLOWED),
    ]


def _choose(found: dict[Page, set[int]], named: Sequence[Page], shown: set[int]) -> tuple[list[Page], set[str]]:
    """The found pages to open, first those that show the most new marks, and the paths left out."""
    chosen: list[Page] = []
    shown = set(shown)
    while True:
        paths = {page.path for page in (*named, *chosen)}
        rest = [page for page in found if page not in named and (page.path not in paths or found[page] - shown)]
        if not rest or len(chosen) == MOST_FOUND:
            return chosen, {page.path for page in rest}
        chosen.append(max(rest, key=lambda page: len(found[page] - shown)))
        shown |= found[chosen[-1]]
