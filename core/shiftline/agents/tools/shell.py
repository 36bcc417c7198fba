"""The tool that runs commands."""

from shiftline.agents.stops import Failed
from shiftline.agents.tools.base import KEPT_CHARS, Prose, Tool
from shiftline.agents.tools.context import RunContext
from shiftline.agents.tools.throwaway import working_tree
from shiftline.sandbox.advice import advice_on_failure
from shiftline.sandbox.base import Command
from shiftline.sandbox.hooks import ToolUse


class Run(Tool):
    """Run a shell command at the repository's root, in a sandbox with no network and no terminal.

    Only files in the repository last from one command to the next: processes, /tmp and databases do not.
    """

    name = "run"
    repeatable = False
    command: Prose

    def use(self, context: RunContext, call: str) -> str:
        tree, note = working_tree(context)
        command = Command(self.command, services=True, output_chars=KEPT_CHARS, cancelled=context.cancelled)
        result = context.trees.sandbox.run(tree, command)
        output = note + context.clipped(str(result))
        if not result.ok:
            raise Failed(output + advice_on_failure(self.command))
        return output

    def as_hooks_see_it(self, context: RunContext) -> ToolUse:
        return ToolUse("Bash", {"command": self.command})
