"""Starts the product on the base, and opens each of the config's pages twice."""

import time
from collections.abc import Iterator

from shiftline.browser.finding import NoBrowser, find_browser
from shiftline.config.browser import Browser
from shiftline.config.pages import parse_page
from shiftline.doctor.diagnosis import TOOL_ADVICE, Diagnosis
from shiftline.log import ignoring
from shiftline.trees.installing import SetupFailed
from shiftline.trees.making import Trees

_MOST_LINES = 8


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
    from shiftline.browser.text_diff import tree_diff
    from shiftline.browser.visiting import NotStarted, visit_commit

    base = trees.mirror.fetch_base()
    pages = list(map(parse_page, lines))
    now = time.time()
    try:
        loads, repeated = (visit_commit(trees, base, base, pages, now) for _ in range(2))
    except NotStarted as error:
        text = f"The product does not start: {error}. Fix browser.start or browser.url."
        advice = TOOL_ADVICE if "not found" in error.output else ""
        yield Diagnosis("browser", "failed", text, f"{error.output.strip()}\n{advice}".strip())
        return
    for page, first, second in zip(pages, loads, repeated, strict=True):
        # Two entries for one path must be told apart.
        name = str(page) if sum(other.place == page.place for other in pages) > 1 else page.place
        refusal = f"{page.path} answered {first.seen.status}" if first.is_intended_refusal(page) else None
        own = (error for error in first.seen.errors if not (refusal and error.endswith(refusal)))
        errors = "\n".join(dict.fromkeys(map(readable, own)))
        detail = "\n".join([errors, *first.seen.observed]).strip()
        if first.seen.failed_step:
            yield Diagnosis("browser", "failed", f"On {name}, a step fails: {first.seen.failed_step}", detail)
        elif first.picture is None or (first.seen.status >= 400 and not refusal):
            text = f"{name} does not load on the base. Fix it, or name another page in browser.pages."
            yield Diagnosis("browser", "failed", text, f"{errors}\n{first.log}".strip())
        elif errors:
            yield Diagnosis("browser", "warning", f"{name} has errors that no change will be blamed for:", detail)
        else:
            how = f"answers {first.seen.status}, with what its steps expect" if refusal else "loads with no errors"
            yield Diagnosis("browser", "ok", f"{name} {how}", detail)
        if hosts := hosts_of([first]):
            yield Diagnosis("browser", "warning", f"{name} needs {hosts}, and the sandbox has no network")
        if (first.tree, first.picture) != (second.tree, second.picture):
            text = f"{name} differs on every load. Those parts are not compared; browser.hide removes them."
            lines = [line for line in tree_diff([first.tree], [second.tree])[0] if line.startswith(("+", "-"))]
            parts = "\n".join(lines[:_MOST_LINES]) or "Its text is the same, and its picture differs."
            yield Diagnosis("browser", "warning", text, parts)
