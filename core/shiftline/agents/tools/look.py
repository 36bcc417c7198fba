"""The tool that opens a page of the product in the browser."""

import shlex
import time

from pydantic import Field

from shiftline.agents.stops import Failed, Rejected
from shiftline.agents.tools.base import RunContext, Shown, Tool
from shiftline.agents.tools.showing import showing
from shiftline.agents.tools.throwaway import working_tree
from shiftline.config.browser import page_to_open
from shiftline.config.pages import FORMAT
from shiftline.context.images import LONGEST_SIDE
from shiftline.sandbox.hooks import ToolUse


class Look(Tool):
    """Start the product from your files, and open a page. Returns its screenshot, accessibility tree and errors."""

    name = "look"
    page: str = Field(description=f"A path, and then any steps: {FORMAT}")

    def use(self, context: RunContext, call: str) -> str | Shown:
        from shiftline.browser.errors import hosts_of, readable
        from shiftline.browser.finding import NoBrowser
        from shiftline.browser.visiting import STILL_LOADING, NotStarted, visit

        try:
            page = page_to_open(context.config.browser, self.page)
        except ValueError as error:
            raise Rejected(f"Not opened: {error}.") from None
        tree, note = working_tree(context)
        try:
            (load,) = visit(
                context.trees,
                tree,
                [page],
                time.time() // 60 * 60,
                context.cancelled,
            )
        except NotStarted as error:
            raise Failed(f"The product does not start: {error}.\n{error.output}") from None
        except NoBrowser as error:
            raise Failed(f"{error}\nOnly the operator can fix that. Go on without `look`.") from None
        lines = list(dict.fromkeys(map(readable, load.seen.errors))) or ["No errors."]
        if load.seen.loading:
            lines.append(f"The page is not ready: {STILL_LOADING}.")
        if load.seen.failed_step:
            lines.append(f"failed step: {load.seen.failed_step}")
        if hosts := hosts_of([load]):
            lines.append(f"The sandbox has no network, so nothing was loaded from {hosts}.")
        if load.seen.errors and load.log:
            lines.append(f"The product printed:\n{load.log}")
        text = note + context.clipped("\n".join([*lines, "", "Accessibility tree:", *load.tree]))
        if load.picture is None:
            return text
        top = load.picture.crop((0, 0, load.picture.width, min(load.picture.height, LONGEST_SIDE)))
        return showing(context, text, f"a screenshot of {self.page[:120]}", top)

    def as_hooks_see_it(self, context: RunContext) -> ToolUse | None:
        browser = context.config.browser
        return ToolUse("Bash", {"command": f"{browser.start} # look {shlex.quote(self.page)}"}) if browser else None
