"""What a browser showed of a change, as rows of its card."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from shiftline import Browsing, PageResult, page_summary
from shiftline_tui.render.text import count, plain

# The rest of a page's text comes at the end of the card, so that every verdict fits on a small screen.
_FIRST_LINES = 6
_STYLES = {"+": "green", "-": "red"}


def pages_row(browsing: Browsing) -> Text:
    """Each page that changed or failed, and one line for all the others."""
    lines = (
        [plain(f"{'✗' if browsing.stops_the_product else '?'} {browsing.problem}", "yellow")]
        if browsing.problem
        else []
    )
    quiet = [page for page in browsing.pages if page.state == "same" and not (page.errors or page.failed_step)]
    for page in browsing.pages:
        if page not in quiet:
            lines += _page_lines(page, _first_with_its_text(browsing, page))
    if quiet:
        places = ", ".join(dict.fromkeys(page.place for page in quiet))
        mark = ("? ", "yellow") if any(page.in_doubt for page in quiet) else ("✓ ", "green")
        lines.append(Text.assemble(mark, plain(f"{places}: unchanged, {_errors(quiet)}")))
    return Text("\n").join(lines)


def page_details(browsing: Browsing) -> Text:
    """What the first row had no room for."""
    lines = []
    for page in browsing.pages:
        if _changed_lines(page)[_FIRST_LINES:] and _first_with_its_text(browsing, page) is page:
            lines += [plain(page.title, "bold"), *tree_lines(page.tree_diff)]
    old = dict.fromkeys(error for page in browsing.pages for error in page.old_errors)
    lines += [plain(f"The base has this too: {error}", "dim") for error in old]
    if browsing.detail:
        lines.append(plain("\n".join(browsing.detail.strip().splitlines()[-_FIRST_LINES:]), "dim"))
    return Text("\n").join(lines)


def tree_lines(diff: Sequence[str]) -> list[Text]:
    return [plain(line, _STYLES.get(line[:1], "dim")) for line in diff]


def _first_with_its_text(browsing: Browsing, page: PageResult) -> PageResult:
    """A change to a header shows on every page, and is listed for the first."""
    return next(other for other in browsing.pages if _changed_lines(other) == _changed_lines(page))


def _changed_lines(page: PageResult) -> list[str]:
    return [line for line in page.tree_diff if line.startswith(("+", "-"))]


def _page_lines(page: PageResult, first: PageResult) -> Iterator[Text]:
    faults = list(filter(None, [*page.errors, page.failed_step]))
    mark = ("✗ ", "bold red") if faults else ("● ", "cyan")
    errors = "" if faults or page.state == "not compared" else f", {_errors([page])}"
    yield Text.assemble(mark, plain(page.place, "bold"), plain(f": {page_summary(page)}{errors}"))
    yield from (plain(f"  {fault}", "red") for fault in faults)
    lines = _changed_lines(page) if page.tree_diff[_FIRST_LINES:] else page.tree_diff
    if lines and first is not page:
        yield plain(f"  the same text changed as on {first.place}", "dim")
        return
    yield from (Text("  ") + line for line in tree_lines(lines[:_FIRST_LINES]))
    if more := lines[_FIRST_LINES:]:
        yield Text(f"  and {count(len(more), 'more line')}, below", "dim")


def _errors(pages: Sequence[PageResult]) -> str:
    return "no new errors" if any(page.old_errors or page.in_doubt for page in pages) else "no errors"
