"""Opening pages on the code that is about to land, since two changes can break a page only together."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shiftline.config.pages import Page
from shiftline.errors import ShiftlineError
from shiftline.journal.evidence import CheckResult
from shiftline.journal.pages import PageResult
from shiftline.repo.change import Change
from shiftline.trees.making import Trees


@dataclass(frozen=True)
class PagesToLand:
    """The pages to open before landing. `shown` are the results on the approved card, whose faults are tolerated."""

    pages: Sequence[Page] = ()
    shown: Sequence[PageResult] = ()


def broken_pages(
    trees: Trees, change: Change, setup: str, wanted: Sequence[PagesToLand], cancelled: Callable[[], bool]
) -> list[CheckResult]:
    """One failed result if a page has a fault that neither the base nor the card has, and otherwise an empty list."""
    pages = list(dict.fromkeys(page for one in wanted for page in one.pages))
    if not pages:
        return []
    # Pillow is slow to import, and only a vault with a browser needs it.
    from shiftline.browser.comparing import Comparison
    from shiftline.browser.errors import same_error
    from shiftline.browser.sides import sides_of

    started = time.monotonic()
    shown = [result for one in wanted for result in one.shown]
    with sides_of(trees, change, setup, cancelled) as sides:
        browsing = Comparison(sides, lambda _: "").carry_out(pages, faults_only=True)
    if browsing.problem and shown and not browsing.stops_the_product:
        raise ShiftlineError(f"Not merged: its pages could not be opened on the merged code. {browsing.problem}")
    faults = [browsing.problem] if browsing.stops_the_product and shown else []
    known_errors = [error for result in shown for error in result.errors]
    failed_on_card = {result.title: bool(result.failed_step) for result in shown}
    for page in browsing.pages:
        errors = [error for error in page.errors if not any(same_error(error, known) for known in known_errors)]
        is_new_failure = page.failed_step and not failed_on_card.get(page.title, page.fails_on_base)
        faults += [f"{page.title}: {fault}" for fault in [*errors, *([page.failed_step] if is_new_failure else [])]]
    if not faults:
        return []
    output = "\n".join([*faults, browsing.detail])
    seconds = round(time.monotonic() - started, 2)
    return [CheckResult(name="pages", command="open the pages", passed=False, seconds=seconds, output=output)]
