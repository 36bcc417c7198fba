"""Opening pages on the base and on a change, and saying what the change did to each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PIL.Image import Image

from shiftline.browser.errors import sort_errors
from shiftline.browser.finding import NoBrowser
from shiftline.browser.pixel_diff import PixelDiff, pixel_diff
from shiftline.browser.sides import Side, Sides
from shiftline.browser.text_diff import tree_diff
from shiftline.browser.visiting import LOG_IN, STILL_LOADING, Load, NotStarted
from shiftline.config.pages import Page
from shiftline.journal.pages import Browsing, PageResult, Pictures
from shiftline.vault.artifacts import NoRoom

_FURTHER_LOADS = 3
_MOST_OBSCURED = 5
_MOST_LOGS = 2
# If more of a page than this varies, it is never said to be unchanged.
_MOST_VARYING = 0.25


@dataclass
class Comparison:
    """`keep` stores a picture and returns its name."""

    sides: Sides
    keep: Callable[[Image], str]

    def carry_out(self, pages: Sequence[Page], *, faults_only: bool = False) -> Browsing:
        """With `faults_only`, nothing is compared if every page loads on the change with no error or failed step."""
        pages = sorted(pages, key=lambda page: page.may_store)
        try:
            return Browsing() if faults_only and self._has_no_fault(pages) else self._compare(pages)
        except NoBrowser as error:
            problem, _, detail = str(error).partition("\n")
            return Browsing(problem=problem, detail=detail)

    @property
    def _before(self) -> dict[Page, list[Load]]:
        return self.sides.base.loads

    @property
    def _after(self) -> dict[Page, list[Load]]:
        return self.sides.change.loads

    def _has_no_fault(self, pages: Sequence[Page]) -> bool:
        if any(self.sides.at_once(partial(self.sides.change.load_once, pages))):
            return False
        return not any(load.seen.errors or load.seen.failed_step for page in pages for load in self._after[page])

    def _compare(self, pages: Sequence[Page]) -> Browsing:
        sides, base = self.sides, self.sides.base
        base_failure, failure = sides.at_once(
            partial(sides.load_base_once, pages), partial(sides.change.load_once, pages)
        )
        if failure:
            if not base_failure and base.second_hand.issuperset(pages):
                # The change is blamed only if the base starts now.
                (base_failure,) = sides.at_once(partial(base.load_again, pages[:1], is_thorough=True))
            where = ", on the base either" if base_failure else ""
            problem = f"The product does not start{where}: {failure}."
            return Browsing(problem=problem, detail=failure.output, stops_the_product=not base_failure)
        base_failure = base_failure or self._look_again([page for page in pages if self._is_in_question(page)])
        if base_failure:
            gap = f"it was not compared, since the product does not start on the base: {base_failure}"
            return Browsing(pages=[self._uncompared_result(page, gap) for page in pages], detail=base_failure.output)
        results = [self._compared(page) for page in pages]
        logs = [self._after[page][0].log for page, result in zip(pages, results, strict=True) if result.errors]
        for page in pages:
            self._keep_for_later(page)
        return Browsing(pages=results, detail="".join(logs[:_MOST_LOGS]))

    def _is_in_question(self, page: Page) -> bool:
        """Whether the first loads differ, in a way that has not been looked into for an earlier change.

        Following links can alter data so that a difference no longer shows, as when it marks notices as read.
        """
        old, new = self._before[page][0], self._after[page][0]
        if page in self.sides.change.second_hand:
            return True
        return self._has_new_error(page) or new.digest not in (old.digest, *self.sides.unlike[page])

    def _has_new_error(self, page: Page) -> bool:
        return any(sort_errors(self._before[page], [load]).new for load in self._after[page])

    def _look_again(self, pages: Sequence[Page]) -> NotStarted | None:
        """Load pages that differ again on both sides, to find what varies by itself.

        The quick way starts only the base anew, and shares a login. That settles a page with no new error if it is
        steady, or only varies. Any other ends up with loads from two starts of each side, and with logins of its own.
        Returns a failure of the base that leaves a page with nothing but a second-hand load.
        """
        sides, base, change = self.sides, self.sides.base, self.sides.change
        if not pages:
            return None
        again = _to_load_again(pages)
        failure, _ = sides.at_once(
            partial(base.load_again, again, in_another_start=True), partial(change.load_again, again)
        )
        if failure and base.second_hand.intersection(pages):
            return failure
        unsettled = [page for page in pages if not (self._is_steady(page) or self._only_varies(page))]

        def thoroughly(side: Side) -> None:
            own = [page for page in unsettled if side.has_one_start(page) or _shares_login(page)]
            side.load_again(_to_load_again(own), is_thorough=True)

        sides.at_once(partial(thoroughly, base), partial(thoroughly, change))
        return None

    def _is_steady(self, page: Page) -> bool:
        are_alike = _are_alike(self._before[page]) and _are_alike(self._after[page]) and len(self._after[page]) > 1
        return are_alike and not self.sides.base.has_one_start(page) and not self._has_new_error(page)

    def _only_varies(self, page: Page) -> bool:
        """Whether nothing differs but what varies from load to load, and a shared login is not why it does."""
        before, after = self._before[page], self._after[page]
        # So it would be with a notice that a session is given once.
        only_at_first = any(_are_alike(side[1:]) and not _are_alike(side) for side in (before, after))
        if (only_at_first and _shares_login(page)) or self._has_new_error(page):
            return False
        lines, _, pixels = _differences(_complete_loads(before), _complete_loads(after))
        return not lines and pixels is not None and not pixels.share

    def _keep_for_later(self, page: Page) -> None:
        before, unlike = self._before[page], set(self.sides.unlike[page])
        if self._is_steady(page):
            unlike.add(self._after[page][0].digest)
        if _are_alike(before) and page not in self.sides.base.second_hand:
            self.sides.kept.keep_load(page, before[0], unlike)

    def _compared(self, page: Page) -> PageResult:
        before, after = _complete_loads(self._before[page]), _complete_loads(self._after[page])
        is_new = _is_missing(before) and not _is_missing(after)
        # A new page shares its layout's old errors with the other pages.
        known = [load for loads in self._before.values() for load in loads] if is_new else self._before[page]
        errors = sort_errors(known, self._after[page])
        lines, varies, pixels = _differences(before, after)
        # A step that fails on one side leaves the two on different pages, whose differences say nothing.
        if before[0].seen.actions != after[0].seen.actions:
            lines, varies, pixels = [], False, None
        is_intended = after[0].is_intended_refusal(page) and before[0].seen.status == after[0].seen.status
        gaps = [*errors.doubtful, *_gaps_of(after[0], any_status=is_intended)]
        state = "new" if is_new else "changed" if lines or (pixels and pixels.share) else "same"
        if pixels and pixels.varying > _MOST_VARYING:
            gaps.append(f"{pixels.varying:.0%} of it differs on every load; browser.hide can take such parts out")
        is_hidden = after[0].seen.loading or after[0].seen.is_logged_out
        if state == "same" and (is_hidden or not (pixels and pixels.varying <= _MOST_VARYING)):
            state = "not compared"
        result = {
            **_named(page),
            "state": state,
            "errors": errors.new,
            "old_errors": errors.old,
            "failed_step": after[0].seen.failed_step if all(load.seen.failed_step for load in after) else "",
            "fails_on_base": any(load.seen.failed_step for load in before),
            "login_fails_on_base": all(load.seen.is_logged_out for load in before),
            "tree_diff": lines,
            "pixels": pixels and pixels.share,
            "obscured": _newly_obscured(before, after) if pixels else [],
            "varies": varies or bool(pixels and pixels.varying),
        }
        if state != "same":
            marked = pixels.marked if pixels else None
            result["pictures"] = self._kept(gaps, before[0].picture, after[0].picture, marked)
        return PageResult.model_validate({**result, "gaps": [*gaps, *errors.unreached], "in_doubt": bool(gaps)})

    def _uncompared_result(self, page: Page, gap: str) -> PageResult:
        load = self._after[page][0]
        errors = sort_errors([], [load])
        gaps = [gap, *errors.new, *errors.doubtful, *_gaps_of(load)]
        pictures = self._kept(gaps, None, load.picture, None)
        found = {"state": "not compared", "failed_step": load.seen.failed_step, "gaps": gaps, "pictures": pictures}
        return PageResult.model_validate({**_named(page), **found, "in_doubt": True})

    def _kept(self, gaps: list[str], *pictures: Image | None) -> Pictures:
        try:
            before, after, difference = (self.keep(picture) if picture else None for picture in pictures)
        except NoRoom as error:
            gaps.append(f"its pictures were not kept: {error}")
            return Pictures()
        return Pictures(before=before, after=after, difference=difference)


def _differences(before: Sequence[Load], after: Sequence[Load]) -> tuple[list[str], bool, PixelDiff | None]:
    """The changed lines of the text, whether any of it varied, and the changed pixels."""
    lines, varies = tree_diff([load.tree for load in before], [load.tree for load in after])
    old, new = ([load.picture for load in side if load.picture] for side in (before, after))
    return lines, varies, pixel_diff(old, new) if old and new else None


def _shares_login(page: Page) -> bool:
    return page.steps[:1] == LOG_IN and not page.may_store


def _are_alike(loads: Sequence[Load]) -> bool:
    return len({load.digest for load in loads}) == 1


def _named(page: Page) -> dict[str, object]:
    return {"place": page.place, "steps": list(map(str, page.steps))}


def _to_load_again(differing: Sequence[Page]) -> list[Page]:
    """The loads to repeat. Each load of a page that may store something costs a start, so it is repeated only once."""
    return [page for page in differing for _ in range(1 if page.may_store else _FURTHER_LOADS)]


def _complete_loads(loads: Sequence[Load]) -> list[Load]:
    """The loads that were not caught half drawn. Such a load would make the whole page count as varying."""
    loads = [load for load in loads if not load.seen.loading] or loads
    most = max(len(load.tree) for load in loads)
    return [load for load in loads if len(load.tree) >= most / 2]


def _newly_obscured(before: Sequence[Load], after: Sequence[Load]) -> list[str]:
    old = {problem for load in before for problem in load.seen.obscured}
    lasting = (one for one in after[0].seen.obscured if all(one in load.seen.obscured for load in after))
    return list(dict.fromkeys(problem for problem in lasting if problem not in old))[:_MOST_OBSCURED]


def _is_missing(loads: Sequence[Load]) -> bool:
    return all(load.seen.status == 404 or load.seen.failed_step for load in loads)


def _gaps_of(load: Load, *, any_status: bool = False) -> list[str]:
    if load.picture is None:
        return ["it did not finish loading"]
    gaps = [f"it answers {load.seen.status}"] if load.seen.status >= 400 and not any_status else []
    if load.seen.loading:
        gaps.append(STILL_LOADING)
    if load.seen.height > load.picture.height:
        gaps.append(f"only the top {load.picture.height:,} pixels were compared")
    return gaps
