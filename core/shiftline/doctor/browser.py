"""Starts the product on the base, and opens each of the config's pages twice."""

import time
from collections.abc import Iterator

from shiftline.browser.finding import NoBrowser, find_browser
from shiftline.config.browser import Browser
from shiftline.config.pages import parse_page
from shiftline.doctor.diagnosis import TOOL_ADVICE, Diagnosis
from shiftline.log import ignoring
from shiftline.trees.clean import clean_tree
from shiftline.trees.installing import SetupFailed
from shiftline.trees.making import Trees


def try_browser(trees: Trees, settings: Browser) -> Iterator[Diagnosis]:
    try:
        find_browser(settings.chromium)
        with ignoring(SetupFailed, doing="try the browser, for a cause that is reported"):
            yield from _try_pages(trees, settings.pages or ["/"])
    except NoBrowser as error:
        text, _, detail = str(error).partition("\n")
        yield Diagnosis("browser", "failed", text, detail)


def _try_pages(trees: Trees, lines: list[str]) -> Iterator[Diagnosis]:
    from shiftline.browser.errors import hosts_of, readable
    from shiftline.browser.visiting import NotStarted, visit

    base = trees.mirror.fetch_base()
    pages = list(map(parse_page, lines))
    with clean_tree(trees, base, base) as tree:
        try:
            loads = visit(trees, tree, [*pages, *pages], time.time())
        except NotStarted as error:
            text = f"The product does not start: {error}. Fix browser.start or browser.url."
            advice = TOOL_ADVICE if "not found" in error.output else ""
            yield Diagnosis("browser", "failed", text, f"{error.output.strip()}\n{advice}".strip())
            return
    for page, first, second in zip(pages, loads, loads[len(pages) :], strict=False):
        errors = "\n".join(dict.fromkeys(map(readable, first.seen.errors)))
        detail = "\n".join([errors, *first.seen.observed]).strip()
        if first.seen.failed_step:
            yield Diagnosis("browser", "failed", f"On {page.place}, a step fails: {first.seen.failed_step}", detail)
        elif first.picture is None or first.seen.status >= 400:
            text = f"{page.place} does not load on the base. Fix it, or name another page in browser.pages."
            yield Diagnosis("browser", "failed", text, f"{errors}\n{first.log}".strip())
        elif errors:
            yield Diagnosis("browser", "warning", f"{page.place} has errors that no change will be blamed for:", detail)
        else:
            yield Diagnosis("browser", "ok", f"{page.place} loads with no errors", detail)
        if hosts := hosts_of([first]):
            yield Diagnosis("browser", "warning", f"{page.place} needs {hosts}, and the sandbox has no network")
        if (first.tree, first.picture) != (second.tree, second.picture):
            text = f"{page.place} differs on every load. Those parts are not compared; browser.hide removes them."
            yield Diagnosis("browser", "warning", text)
