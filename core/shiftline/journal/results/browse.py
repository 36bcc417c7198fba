"""The pages of a change, compared with those of the base."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from shiftline.amounts import count
from shiftline.journal.evidence import Claim, Flag
from shiftline.journal.pages import Browsing, PageResult
from shiftline.journal.results.base import StageFinished, Statement
from shiftline.rows import CardRow, Span

# The one obstacle that a rule can waive, with `visible`.
CHANGES_A_PAGE = "it changes what a page shows"
# The rest of a page's text is in the card's details, so that every verdict fits on a small screen.
_FIRST_LINES = 6
_HOW_VERIFIED = {"new": "in the browser, fails before, passes after", "not compared": "in the browser"}


class Browsed(StageFinished, name="Browsed"):
    """`browsing` is None where there was no page to open."""

    browsing: Browsing | None = None
    sent_back: bool = False

    @property
    def pages(self) -> list[PageResult]:
        return self.browsing.pages if self.browsing else []

    def rows(self) -> Iterator[CardRow]:
        if self.browsing:
            yield CardRow("Pages", list(_overview(self.browsing)))
            yield CardRow("Page details", list(_details(self.browsing)))

    def flags(self) -> Iterator[Flag]:
        if (browsing := self.browsing) and browsing.problem:
            yield Flag(name="page-failed" if browsing.stops_the_product else "not-opened", text=browsing.problem)
        for page in self.pages:
            yield from (Flag(name="page-failed", text=f"{page.place}: {fault}") for fault in _faults(page))

    def obstacles(self) -> Iterator[str]:
        if self.browsing and self.browsing.visible:
            yield CHANGES_A_PAGE
        if self.browsing and not self.browsing.is_complete:
            yield "a page could not be checked"
        if self.browsing and self.browsing.unseen_templates:
            yield "a changed template was not seen to render"

    def claims(self) -> Iterator[Claim]:
        """A claim for each page that has a failed step, or an `expect` step and no errors."""
        for page in self.pages:
            if page.failed_step:
                yield Claim(text=page.title, state="failed", how="a step fails in the browser")
            elif any(step.startswith("expect") for step in page.steps) and not page.errors:
                how = _HOW_VERIFIED.get(page.state, "in the browser, as before")
                yield Claim(text=page.title, state="verified", how=how)

    def gaps(self) -> Iterator[Statement]:
        """What could not be checked in the browser. Pages that have the same gap share a line."""
        if self.browsing and self.browsing.problem:
            yield "How it looks and runs", "no page was opened"
        if self.browsing and self.browsing.skipped:
            yield ", ".join(dict.fromkeys(self.browsing.skipped)), "not opened"
        if self.browsing:
            yield from ((template.place, template.reason) for template in self.browsing.unseen_templates)
        if self.browsing and self.browsing.left_out:
            yield count(self.browsing.left_out, "more page"), "the change may show there too; not compared"
        places: dict[str, list[str]] = defaultdict(list)
        for page in self.pages:
            for gap in [*page.gaps, "parts that differ on every load were not compared"] if page.varies else page.gaps:
                places[gap].append(page.place)
        yield from ((", ".join(dict.fromkeys(names)), gap) for gap, names in places.items())


def _extent_of_search(searched: int) -> str:
    if not searched:
        return "Following links found no other page to compare. No button was pressed."
    return f"The search for differences loaded {count(searched, 'linked page')}, and pressed no button."


def tree_line(line: str) -> Span:
    return line, {"+": "green", "-": "red"}.get(line[:1], "dim")


def _overview(browsing: Browsing) -> Iterator[list[Span]]:
    """Each page that changed or failed, and one line for all the others."""
    if browsing.problem:
        yield [(f"{'✗' if browsing.stops_the_product else '?'} {browsing.problem}", "yellow")]
    quiet = [page for page in browsing.pages if page.state == "same" and not _faults(page)]
    for page in browsing.pages:
        if page not in quiet:
            yield from _page_lines(page, _first_with_same_change(browsing, page))
    if quiet:
        places = ", ".join(dict.fromkeys(page.place for page in quiet))
        mark = ("? ", "yellow") if any(page.in_doubt for page in quiet) else ("✓ ", "green")
        yield [mark, (f"{places}: unchanged, {_no_errors(quiet)}", "")]
    if unseen := browsing.unseen_templates:
        yield [("? ", "yellow"), (f"{count(len(unseen), 'changed template')}: not verified", "")]


def _details(browsing: Browsing) -> Iterator[list[Span]]:
    """The lines that the overview has no room for: long diffs, the base's errors, the search and the log."""
    for page in browsing.pages:
        if _changed_lines(page)[_FIRST_LINES:] and _first_with_same_change(browsing, page) is page:
            yield [(page.title, "bold")]
            yield from ([tree_line(line)] for line in page.tree_diff)
    for error in dict.fromkeys(error for page in browsing.pages for error in page.old_errors):
        yield [(f"The base has this too: {error}", "dim")]
    if browsing.searched is not None and not browsing.problem:
        yield [(_extent_of_search(browsing.searched), "dim")]
    if detail := browsing.detail.strip():
        yield [("\n".join(detail.splitlines()[-_FIRST_LINES:]), "dim")]


def _page_lines(page: PageResult, first: PageResult) -> Iterator[list[Span]]:
    faults = _faults(page)
    mark = ("✗ ", "bold red") if faults else ("● ", "cyan")
    errors = "" if faults or page.state == "not compared" else f", {_no_errors([page])}"
    yield [mark, (page.place, "bold"), (f": {page.summary}{errors}", "")]
    yield from ([(f"  {fault}", "red")] for fault in faults)
    lines = _changed_lines(page) if page.tree_diff[_FIRST_LINES:] else page.tree_diff
    if lines and first is not page:
        yield [(f"  the same text changed as on {first.place}", "dim")]
        return
    yield from ([("  ", ""), tree_line(line)] for line in lines[:_FIRST_LINES])
    if more := lines[_FIRST_LINES:]:
        yield [(f"  and {count(len(more), 'more line')}, in the details", "dim")]


def _first_with_same_change(browsing: Browsing, page: PageResult) -> PageResult:
    """The first page with the same text changes as `page`, so that a changed header is listed only once."""
    return next(other for other in browsing.pages if _changed_lines(other) == _changed_lines(page))


def _changed_lines(page: PageResult) -> list[str]:
    return [line for line in page.tree_diff if line.startswith(("+", "-"))]


def _faults(page: PageResult) -> list[str]:
    return list(filter(None, [*page.errors, page.failed_step]))


def _no_errors(pages: Sequence[PageResult]) -> str:
    return "no new errors" if any(page.old_errors or page.in_doubt for page in pages) else "no errors"
