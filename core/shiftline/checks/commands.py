"""What a command is, as far as its text shows: a search of the source, a run of a test file, or a linter."""

import re
from collections.abc import Callable

from shiftline.ecosystems import any_of
from shiftline.shell.parsing import invocations

_READS_TEXT = {
    "grep", "egrep", "fgrep", "rg", "ag", "git", "test", "[", "ls", "cat", "head", "tail", "wc", "sed", "awk", "find",
    "stat", "diff", "cmp", "sort", "uniq", "cut", "tr", "jq", "yq", "cd", "echo", "printf", "true", "false", "exit",
    "set",
}  # fmt: skip
_RUNS_NO_CODE = re.compile(
    any_of(lambda ecosystem: ecosystem.code.linters, "lint|type|format|fmt|style|analy[sz]"), re.IGNORECASE
)


def is_a_search(command: str) -> bool:
    """Whether it only looks at files, and so says nothing of what the product does."""
    return all(call.program in _READS_TEXT and not call.is_own for call in invocations(command))


def paths_in(command: str) -> list[str]:
    """The words of a command that may be paths. A path may hold brackets, parentheses and, in quotes, spaces."""
    words = [word for call in invocations(command) for word in call.arguments]
    words += re.findall(r"[\w./-]+", command)
    return list(dict.fromkeys(word.removeprefix("./") for word in words if not word.startswith(("-", "/"))))


def runs_a_test_file(command: str, is_test: Callable[[str], bool]) -> bool:
    return not is_a_search(command) and any(map(is_test, paths_in(command)))


def runs_no_code(check: str) -> bool:
    """Whether a check of this name is a linter, a formatter or a type checker."""
    return "test" not in check and bool(_RUNS_NO_CODE.search(check))


def runs_code(name: str, *, criterion: bool) -> bool:
    """Whether a check or a criterion may run the product. A criterion's name says nothing of that."""
    return criterion or not runs_no_code(name)


def is_a_build(check: str) -> bool:
    return bool(re.search(r"(?i)build|compile", check))


def suites_among(checks: list[str]) -> list[str]:
    """The names of the checks that may run the tests. A build is taken to run them only if no other check can."""
    running = [check for check in checks if not runs_no_code(check)]
    return [check for check in running if "test" in check or not is_a_build(check)] or running
