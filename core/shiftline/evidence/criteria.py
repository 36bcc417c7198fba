"""Whether a criterion's command could show anything, judged before money goes into meeting it."""

import re
import shlex
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from shiftline.boundary.sandbox import SHELL, Command, Sandbox, Tree
from shiftline.vault.sections import Criterion

_ALWAYS_PASSES = r"(true|:|exit(\s+0)?|(echo|printf)(\s[^|&;<>`]*)?)"
_CANNOT_FAIL = re.compile(rf"((?:(?!\bexit\s+[1-9]|\bset\s+-e).)*(\|\||;)\s*)?{_ALWAYS_PASSES}\s*;?")


def criteria_problems(sandbox: Sandbox, tree: Tree, criteria: Sequence[Criterion], files: Sequence[str]) -> list[str]:
    """`files` are the paths that the change may create, so a check may start with a program among them."""
    to_come = GitIgnoreSpec.from_lines(files)
    problems = []
    for check in dict.fromkeys(criterion.check for criterion in criteria if criterion.check):
        program = _program(check)
        syntax = sandbox.run(tree, Command(f"{SHELL} -n -c {shlex.quote(check)}", writable=False))
        if not syntax.ok:
            problems.append(f"`{check}` is not valid shell.")
        elif _CANNOT_FAIL.fullmatch(check):
            problems.append(f"`{check}` cannot fail, so it shows nothing.")
        elif program and not to_come.match_file(program.removeprefix("./")):
            found = sandbox.run(tree, Command(f"command -v -- {shlex.quote(program)}", writable=False))
            problems += (
                [] if found.ok else [f"`{check}` starts with `{program}`, which is not a program in the sandbox."]
            )
    return problems


def _program(check: str) -> str | None:
    """The first word, where it is plainly a program's name."""
    match = re.match(r"(?:(?!PATH=)\w+=[^\s\"'$`]*\s+)*([\w./+-]+)(\s|$)", check)
    return match[1] if match else None
