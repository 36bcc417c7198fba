"""Opening a change in a browser. An error that the base does not have goes back to the developer."""

from functools import partial

from shiftline.browser.choosing import pages_to_open
from shiftline.browser.styles import mark_styles
from shiftline.browser.templates import mark_templates
from shiftline.config.pages import Page
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.journal.events import LINE, OPERATOR, Event, SentBack
from shiftline.journal.pages import Browsing, PageResult
from shiftline.journal.results.browse import Browsed
from shiftline.pipeline.job import Job
from shiftline.pipeline.progress import Progress
from shiftline.pipeline.stage import COMMAND_SETTINGS, Stage
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change

_STEP_ADVICE = (
    "If a step is wrong, or needs something that the sandbox lacks, hand in the same work again and say why in the "
    "summary. The operator is then shown that it failed."
)


class Browse(Stage):
    records = Browsed
    settings = (*COMMAND_SETTINGS, "browser")
    beside_checks = True

    def run(self, job: Job, progress: Progress) -> list[Event]:
        assert progress.built
        change = job.change(progress)
        pages, skipped = pages_to_open(job.config.browser, job.ticket().pages)
        browsing = _browse(job, change, pages) if job.config.browser else None
        browsing = browsing or (Browsing() if skipped else None)
        if browsing is None:
            return [Browsed(ticket=job.id, commit=change.head)]
        browsed = Browsed(ticket=job.id, commit=change.head, browsing=browsing.model_copy(update={"skipped": skipped}))
        earlier = job.journal.events(Browsed, ticket=job.id)
        is_handed_in_again = any(event.sent_back and event.commit == change.head for event in earlier)
        headline = _failure(browsing, steps_count=not is_handed_in_again)
        if not headline or progress.built.by == OPERATOR:
            return [browsed]
        sent_back = SentBack(ticket=job.id, by=LINE, headline=headline, detail=_failure_report(browsing))
        return [browsed.model_copy(update={"sent_back": True}), sent_back]


def _browse(job: Job, change: Change, named: list[Page]) -> Browsing | None:
    """Compare the `named` pages, and others that the change affects. None if there is nothing to tell."""
    # Pillow is slow to import, and only a vault with a browser needs it.
    from shiftline.browser.affected import find_affected
    from shiftline.browser.comparing import Comparison
    from shiftline.browser.sides import sides_of

    setup, roles = job.setup_for(change.base), FileRoles(job.mirror, change.base)
    files = read_change(job.mirror.git, change.base, change.head)
    keep = partial(job.vault.artifacts.keep, job.id)
    with sides_of(job.trees, change, setup, job.cancelled, job.raise_if_stopped) as sides:
        comparison = Comparison(sides, keep)
        if all(roles.of(file) in ("test", "prose") for file in files):
            return comparison.carry_out(named) if named else None
        marked = mark_templates(file for file in files if roles.of(file) == "source")
        styles = mark_styles(file for file in files if roles.of(file) == "source")
        affected = find_affected(sides, marked, named, styles)
        pages = list(dict.fromkeys([*named, *affected.pages, *affected.suspects, *affected.styled]))
        return affected.added_to(comparison.carry_out(pages) if pages else Browsing(), named)


def pages_report(browsing: Browsing | None) -> str:
    """What the reviewer is told of the pages."""
    if browsing is None:
        return ""
    parts = [
        "\n".join([f"{page.title}: {_state_for_reviewer(page)}", *page.tree_diff, *_faults(page), *page.gaps])
        for page in browsing.pages
    ]
    parts += [f"{template.place}: {template.reason}" for template in browsing.unseen_templates]
    return "\n\n".join(filter(None, [browsing.problem, *parts]))


def _state_for_reviewer(page: PageResult) -> str:
    words = [page.summary]
    if page.steps and not page.failed_step:
        words.append("Its steps passed")
    if page.state != "same":
        words.append("Only its text is compared below; `look` shows its layout")
    return ". ".join(words)


def _failure(browsing: Browsing, *, steps_count: bool) -> str:
    if browsing.stops_the_product:
        return "the product does not start with the change"
    if broken := next((page for page in browsing.pages if page.errors), None):
        return f"{broken.place} has a new error in the browser"
    failed = next((page for page in browsing.pages if page.failed_step and not page.login_fails_on_base), None)
    return f"a step on {failed.place} failed in the browser" if failed and steps_count else ""


def _failure_report(browsing: Browsing) -> str:
    parts = [browsing.problem]
    parts += ["\n".join([page.title, *_faults(page), *page.gaps]) for page in browsing.pages if _faults(page)]
    if browsing.detail:
        parts.append(f"The product printed:\n{browsing.detail}")
    if any(page.failed_step for page in browsing.pages):
        parts.append(_STEP_ADVICE)
    return "\n\n".join(filter(None, parts))


def _faults(page: PageResult) -> list[str]:
    return [*page.errors, f"failed step: {page.failed_step}"] if page.failed_step else page.errors
