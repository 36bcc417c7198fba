"""What a browser showed of a change, as the journal stores it and a merge request carries it."""

from typing import Literal

from pydantic import Field

from shiftline.journal.record import Record

_MOST_RUNS = 6


class Pictures(Record):
    """Names in the vault's artifact store. `difference` is `after` with the changed pixels marked."""

    before: str | None = None
    after: str | None = None
    difference: str | None = None


class PageResult(Record):
    """The comparison of one page on the base and on the change.

    It is `new` if the base lacks the page or cannot take its steps. A page that is the `same` has no `pictures`.
    """

    # The path, and " on a phone" if that is how it was opened.
    place: str
    steps: list[str] = []
    # Neither the config nor the ticket names it. It was found by following links.
    found: bool = False
    state: Literal["same", "changed", "new", "not compared"]
    # Page errors, console errors and failed requests that the base does not have, and those that it has too.
    errors: list[str] = []
    old_errors: list[str] = []
    # The step that could not be taken on the change, with the reason.
    failed_step: str = ""
    # Whether a step fails on the base too, and whether the cause there is the login, which no change is to blame for.
    fails_on_base: bool = False
    login_fails_on_base: bool = False
    # What could not be verified, one sentence each.
    gaps: list[str] = []
    # Whether a gap could hide a fault of the change. One that the base has too, such as a missing font, cannot.
    in_doubt: bool = False
    # The accessibility tree's changes. Each line starts with "+", "-" or a space, and "…" stands for a gap.
    tree_diff: list[str] = []
    # The share of the picture that changed, from 0 to 1. It is None where the pictures were not compared.
    pixels: float | None = None
    # Some of the page differs on every load, and was left out of the comparison.
    varies: bool = False
    # It loads a changed style sheet.
    uses_style: bool = False
    # One sentence for each text or control that cannot be read or reached, and that is not so on the base.
    obscured: list[str] = []
    pictures: Pictures = Field(default_factory=Pictures)

    @property
    def title(self) -> str:
        return "; ".join([self.place, *self.steps])

    @property
    def summary(self) -> str:
        """What the change did to the page, in a few words."""
        if self.state != "changed":
            new = "its steps pass only with the change" if self.steps else "a new page"
            if self.fails_on_base and self.pixels is None and not self.tree_diff:
                new += "; not compared, since they stop early on the base"
            return {"same": "unchanged", "new": new}.get(self.state, self.state)
        text = "text changed" if self.tree_diff else "same text"
        if self.pixels is None:
            return text
        share = "under 0.1%" if self.pixels < 0.001 else f"{self.pixels:.1%}"
        return f"{text}, {share} of the pixels changed" if self.pixels else f"{text}, same pixels"


class UnseenTemplate(Record):
    """A changed template that was not seen to render. Without `lines`, that holds for all of it."""

    path: str
    lines: list[int] = []
    reason: str

    @property
    def place(self) -> str:
        if not self.lines:
            return self.path
        known = set(self.lines)
        firsts = [line for line in self.lines if line - 1 not in known]
        lasts = [line for line in self.lines if line + 1 not in known]
        runs = [f"{first}-{last}" if last > first else str(first) for first, last in zip(firsts, lasts, strict=True)]
        return f"{self.path}:{','.join(runs[:_MOST_RUNS])}{',…' if runs[_MOST_RUNS:] else ''}"


class StyleSheet(Record):
    """A changed style sheet. `unseen_rules` are its changed rules that applied to nothing on the pages opened."""

    path: str
    loaded: bool
    unseen_rules: list[str] = []
    # It changes a variable, a mixin, an import or the like, whose effect can be anywhere.
    has_indirect_changes: bool = False


class Browsing(Record):
    """The comparison of all pages. `problem` says why none could be opened, and `detail` is the output that shows it.

    `stops_the_product` means that the product starts on the base but not with the change.
    """

    pages: list[PageResult] = []
    problem: str = ""
    detail: str = ""
    stops_the_product: bool = False
    # The ticket's lines under `## Pages` that were not opened, each with the reason.
    skipped: list[str] = []
    unseen_templates: list[UnseenTemplate] = []
    style_sheets: list[StyleSheet] = []
    # How many more pages render a changed template, or differed from the base in one load, than were compared.
    left_out: int = 0
    # How many other pages were loaded once on each side, to find those that differ. None if no search was due.
    searched: int | None = None

    @property
    def visible(self) -> list[PageResult]:
        """The pages that look different after the change, or may."""
        return [page for page in self.pages if page.state != "same"]

    @property
    def is_complete(self) -> bool:
        """Whether every page was compared, and no error was left unexplained."""
        return not (self.problem or self.skipped or any(page.in_doubt for page in self.pages))


class UnseenImage(Record):
    """An image in the ticket that `agent` was not shown. `reason` is worded to follow "because"."""

    name: str
    agent: str
    reason: str
