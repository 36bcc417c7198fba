"""The tool that opens a page of the product in the browser."""

import re
import shlex
from itertools import accumulate
from textwrap import shorten

from pydantic import Field

from shiftline.agents.stops import Failed, Rejected
from shiftline.agents.tools.base import AnyTool, Arguments, ToolResult
from shiftline.agents.tools.output import ToolOutput
from shiftline.agents.tools.tree import AgentTree
from shiftline.config.browser import page_to_open
from shiftline.config.pages import FORMAT
from shiftline.context.images import LONGEST_SIDE
from shiftline.errors import Fatal, Later, ShiftlineError
from shiftline.sandbox.hooks import ToolUse
from shiftline.text import without_colours

_STILL_UP = "The product has stayed up since your last look, with whatever your steps stored. An edit starts it afresh."
_BRIEF_CHARS, _BRIEF_LINE_CHARS = 2500, 100
# Lines of an access log that only say that a file was served.
_SERVED = re.compile(r"(?m)^.*GET /.* (200|304)\b.*\n?")


class LookArguments(Arguments):
    """Open a page of the product, built from your files.

    Returns its text, its errors, the server's log and, if you can see images, a screenshot.
    """

    name = "look"
    page: str = Field(description=f"A path, and then any steps: {FORMAT}")


def look_tool(tree: AgentTree, output: ToolOutput, *, is_brief: bool = False) -> AnyTool:
    """A brief result only shows whether the page works: it is short, and has the log only if something went wrong."""
    browser = tree.trees.config.browser

    def use(given: LookArguments) -> str | ToolResult:
        from shiftline.browser.errors import hosts_of, readable
        from shiftline.browser.finding import NoBrowser
        from shiftline.browser.visiting import STILL_LOADING, NotStarted

        try:
            page = page_to_open(browser, given.page)
        except ValueError as error:
            raise Rejected(f"Not opened: {error}.") from None
        try:
            load, was_up = tree.look(page)
        except NotStarted as error:
            raise Failed(f"The product does not start: {error}.\n{error.output}") from None
        except NoBrowser as error:
            raise Failed(f"{error}\nOnly the operator can fix that. Go on without `look`.") from None
        except (Fatal, Later):
            raise
        except ShiftlineError as error:
            raise Failed(f"Your files could not be built: {error}") from None
        lines = list(dict.fromkeys(map(readable, load.seen.errors))) or ["No errors."]
        has_trouble = load.seen.errors or load.seen.failed_step or load.seen.loading
        lines += load.seen.observed if is_brief else []
        if load.seen.loading:
            lines.append(f"The page is not ready: {STILL_LOADING}.")
        if load.seen.failed_step:
            lines.append(f"failed step: {load.seen.failed_step}")
        if hosts := hosts_of([load]):
            lines.append(f"The sandbox has no network, so nothing was loaded from {hosts}.")
        if was_up:
            lines.append(_STILL_UP)
        if (has_trouble or not is_brief) and (log := _SERVED.sub("", without_colours(load.log)).rstrip()):
            lines.append(f"The product printed:\n{log}")
        tree_lines = _outline(load.tree) if is_brief else load.tree
        text = output.clipped("\n".join([*lines, "", "Accessibility tree:", *tree_lines]))
        if load.picture is None or (is_brief and output.why_blind):
            return text
        top = load.picture.crop((0, 0, load.picture.width, min(load.picture.height, LONGEST_SIDE)))
        name = given.page if len(given.page) <= 120 else page.place[:120]
        return output.with_picture(text, f"a screenshot of {name}", top)

    def hook_inputs(given: LookArguments) -> list[ToolUse]:
        return [ToolUse("Bash", {"command": f"{browser.start} # look {shlex.quote(given.page)}"})] if browser else []

    return LookArguments.tool(use, hook_inputs=hook_inputs, repeatable=True)


def _outline(tree: list[str]) -> list[str]:
    """The start of the tree without indentation, long texts or unnamed containers, and after that only its headings."""
    lines = [
        shorten(line, _BRIEF_LINE_CHARS, placeholder=" …") for line in tree if not re.fullmatch(r"\s*- \w+:", line)
    ]
    fitting = sum(size <= _BRIEF_CHARS for size in accumulate(map(len, lines)))
    if fitting == len(lines):
        return lines
    headings = [line for line in lines[fitting:] if line.startswith("- heading")][:10]
    return [*lines[:fitting], f"[{len(lines) - fitting} more lines. Test for a text with `expect`.]", *headings]
