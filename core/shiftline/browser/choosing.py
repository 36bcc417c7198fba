"""Which pages are opened for a ticket."""

from collections.abc import Sequence

from shiftline.config.browser import Browser, page_to_open
from shiftline.config.pages import MAX_PAGES, Page


def pages_to_open(browser: Browser | None, own: Sequence[str]) -> tuple[list[Page], list[str]]:
    """The config's pages and the ticket's `own`, and the ticket's lines that cannot be opened."""
    pages = [page_to_open(browser, line) for line in browser.pages] if browser else []
    skipped = [f"{line[:80]}: a ticket may name {MAX_PAGES} pages" for line in own[MAX_PAGES : MAX_PAGES + 1]]
    for line in own[:MAX_PAGES]:
        try:
            pages.append(page_to_open(browser, line))
        except ValueError as error:
            skipped.append(f"{line[:80]}: {error}")
    return list(dict.fromkeys(pages)), skipped
