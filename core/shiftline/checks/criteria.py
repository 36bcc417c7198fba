"""Whether a criterion's command could show anything, judged before money goes into meeting it."""

import os
import re
import shlex
from collections.abc import Sequence

from shiftline.checks.commands import paths_in
from shiftline.config.globs import matcher
from shiftline.config.pasted import problem_in_command
from shiftline.sandbox.base import SHELL, Command, Sandbox, Tree
from shiftline.sandbox.process import Result
from shiftline.shell.exit_status import can_fail

# These mean wrong usage, not executable, not found, and timed out. A failed test exits with another code.
_BROKEN_CODES = (2, 126, 127, None)
_FILE_IS_MISSING = re.compile(r"no such file|can(not|'t) open|not found|does not exist", re.IGNORECASE)


def shell_problem(sandbox: Sandbox, tree: Tree, check: str) -> str | None:
    """Why `check` is unusable whatever the tree holds, or None."""
    if problem := problem_in_command(check):
        return problem
    if not sandbox.run(tree, Command(f"{SHELL} -n -c {shlex.quote(check)}", writable=False)).ok:
        return f"`{check}` is not valid shell."
    if not can_fail(check):
        hint = " A pipeline has the exit status of its last command." if re.search(r"[^|]\|[^|]", check) else ""
        return f"`{check}` cannot fail, so it shows nothing.{hint}"
    return None


def missing_program(sandbox: Sandbox, tree: Tree, check: str, files: Sequence[str]) -> str | None:
    """A message if `check` starts with a missing program, unless it is among the `files` that the change may create."""
    program = _program(check)
    if not program or matcher(files).match_file(program.removeprefix("./")):
        return None
    if sandbox.run(tree, Command(f"command -v -- {shlex.quote(program)}", writable=False)).ok:
        return None
    return f"`{check}` starts with `{program}`, which is not a program in the sandbox."


def looks_broken(check: str, result: Result, tree: Tree, files: Sequence[str]) -> bool:
    """Whether a command's result on the base suggests that no change could make it pass."""
    if result.code not in _BROKEN_CODES:
        return False
    planned = matcher(files)
    to_come = [path for path in paths_in(check) if planned.match_file(path) and not os.path.lexists(tree.repo / path)]
    complaints = [line for line in result.output.splitlines() if _FILE_IS_MISSING.search(line)]
    lacks_planned_file = any(
        path in line and "command not found" not in line for path in to_come for line in complaints
    )
    return result.code is None or not lacks_planned_file


def _program(check: str) -> str | None:
    """The first word, where it is plainly a program's name."""
    match = re.match(r"(?:(?!PATH=)\w+=[^\s\"'$`]*\s+)*([\w./+-]+)(\s|$)", check)
    return match[1] if match else None
