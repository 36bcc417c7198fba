"""Reads a shell script into the programs that it would start, through wrappers and nested shells."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
# Each program that runs its arguments, with those of its options that take a value.
_WRAPPERS = {
    "sudo": "-u -g -h", "doas": "-u", "env": "-u -C", "time": "-o -f", "nohup": "", "nice": "-n", "exec": "",
    "command": "", "timeout": "-s -k", "xargs": "-I -n -P -d -L", "setsid": "", "stdbuf": "", "npx": "-p", "uvx": "",
    "bunx": "", "watch": "-n",
}  # fmt: skip
_RUNNERS = ("uv run", "poetry run", "pipenv run", "pipx run", "bundle exec", "pnpm exec", "pnpm dlx", "yarn dlx")
_ASSIGNMENT = re.compile(r"\w+=")
_PREPARES_THE_SHELL = re.compile(
    r"""(cd|pushd|popd|export|source|\.|set|unset|shopt|umask|eval|function)( |$)|\w+ ?\(\)"""
    r"""|\w+=(\S*|"[^"]*"|'[^']*'|\$\(.*\))$"""
)
_DEEPEST = 5


@dataclass(frozen=True)
class Invocation:
    """A program with its arguments. `settings` are its variables. With `is_own`, it is one of the product's files."""

    program: str
    arguments: tuple[str, ...]
    settings: tuple[str, ...]
    is_own: bool = False


def invocations(script: str, settings: tuple[str, ...] = (), depth: int = 0) -> Iterator[Invocation]:
    for node in walk(parse(script)) if depth < _DEEPEST else ():
        if node.type == "declaration_command":
            settings += tuple(_word(child) for child in node.named_children)
        elif node.type == "command" and (call := invocation_of(node, settings)):
            inner = script_given(call, node)
            yield from [call] if inner is None else invocations(inner, call.settings, depth + 1)


def invocation_of(command: Node, settings: tuple[str, ...] = ()) -> Invocation | None:
    """The program that a command starts, behind any wrappers."""
    words = [_word(child) for child in command.named_children if not child.type.endswith("redirect")]
    return _unwrapped(words, settings)


def parse(script: str) -> Node:
    from tree_sitter import Parser

    return Parser(_bash()).parse(script.encode(errors="replace")).root_node


def walk(root: Node) -> Iterator[Node]:
    """A node and every named node below it, in the order of the script."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def steps(script: str) -> list[str]:
    """The commands that a script runs one after another, as written. Those joined by `||` stay one step."""
    source = script.encode(errors="replace")
    return [source[start:end].decode() for start, end in _step_ranges(script)]


def prepares_the_shell(step: str) -> bool:
    """Whether a step changes the shell's state for later steps, as `cd` and `export` do."""
    return _PREPARES_THE_SHELL.match(step) is not None


def from_step(script: str, number: int) -> str:
    """The script without the steps before this one, except those that prepare the shell."""
    if not number:
        return script
    rest = script.encode(errors="replace")[_step_ranges(script)[number][0] :].decode()
    return "\n".join([*filter(prepares_the_shell, steps(script)[:number]), rest])


def with_markers(script: str, marker: str, first: int = 0) -> str:
    """The script from step `first` on, with the command `marker N` before its step N. That command must succeed."""
    source = script.encode(errors="replace")
    ranges = _separable_steps(script)
    for number, (start, _) in reversed(list(enumerate(ranges))[first + 1 :]):
        source = source[:start] + f"{marker} {number} && ".encode() + source[start:]
    if first:
        source = source[ranges[first][0] :] if ranges[first:] else b""
    return f"{marker} {first}\n{source.decode()}"


def beginnings(script: str) -> list[str]:
    """The script up to the end of each step. Empty if its steps cannot be marked."""
    source = script.encode(errors="replace")
    return [source[:end].decode() for _, end in _separable_steps(script)]


def _separable_steps(script: str) -> list[tuple[int, int]]:
    # A marker would replace the exit status that such a script reads.
    return [] if "$?" in script or "PIPESTATUS" in script or parse(script).has_error else _step_ranges(script)


def _step_ranges(script: str) -> list[tuple[int, int]]:
    found = []
    pending = [parse(script)]
    ends: dict[int, int] = {}
    while pending:
        node = pending.pop()
        body = node.child_by_field_name("body") if node.type == "redirected_statement" else None
        if body and body.type == "list":
            # The grammar hangs the last command's redirection on the whole list.
            ends[body.end_byte] = node.end_byte
            pending.append(body)
        elif node.type == "program" or (node.type == "list" and any(child.type == "&&" for child in node.children)):
            pending += reversed(node.named_children)
        elif node.type != "comment":
            found.append((node.start_byte, ends.get(node.end_byte, node.end_byte)))
    return found


@cache
def _bash() -> Language:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _word(node: Node) -> str:
    text = (node.text or b"").decode(errors="replace")
    try:
        return " ".join(shlex.split(text))
    except ValueError:
        return text


def _unwrapped(words: list[str], settings: tuple[str, ...]) -> Invocation | None:
    valued: list[str] | None = None
    position = 0
    while position < len(words):
        word = words[position]
        following = " ".join(words[position + 1 : position + 2])
        name = PurePosixPath(word).name
        if _ASSIGNMENT.match(word):
            settings += (word,)
        elif valued is not None and (word.startswith("-") or word[:1].isdigit()):
            if word in valued:
                position += 1
        elif name in _WRAPPERS and (name, following) != ("command", "-v"):
            valued = _WRAPPERS[name].split()
        elif f"{name} {following}" in _RUNNERS or (name.startswith("python") and following == "-m"):
            position += 1
            valued = []
        elif not (name.startswith("python") and following.endswith(".py")):
            is_module = words[position - 1 : position] == ["-m"] and name != "twine"
            is_own = is_module or ("/" in word and not re.match(r"[/~$]|.*(node_modules|venv)/", word))
            return Invocation(name, tuple(words[position + 1 :]), settings, is_own)
        position += 1
    return None


def script_given(call: Invocation, node: Node) -> str | None:
    """The script that a shell or `eval` is handed."""
    if call.program == "eval":
        return " ".join(call.arguments)
    if call.program not in _SHELLS:
        return None
    for option, script in zip(call.arguments, call.arguments[1:], strict=False):
        if re.fullmatch(r"-[a-z]*c[a-z]*", option):
            return script
    siblings = node.parent.named_children if node.parent and node.parent.type == "redirected_statement" else []
    bodies = (part for sibling in siblings for part in sibling.named_children if part.type == "heredoc_body")
    reads_input = all(word.startswith("-") for word in call.arguments)
    return next(((body.text or b"").decode(errors="replace") for body in bodies if reads_input), None)
