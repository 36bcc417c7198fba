"""Splits a shell script into the commands that it runs, each with its folder and variables."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from shiftline.shell import parsing as shell
from shiftline.shell.paths import join

if TYPE_CHECKING:
    from tree_sitter import Node

UNKNOWN = "${UNKNOWN}"
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)")
_UV_OPTIONS = "--group --only-group --no-group --extra --with --with-requirements --python -p --package --resolution"
# Programs that only start another, each with its options that take a value.
_LAUNCHERS = {
    "uv run": f"{_UV_OPTIONS} --directory --project", "uv tool run": f"{_UV_OPTIONS} --from",
    "uvx": f"{_UV_OPTIONS} --from", "poetry run": "", "pipenv run": "", "pdm run": "", "pipx run": "--spec",
    "coverage run": "--source --rcfile --include --omit --data-file --context --concurrency",
    "bundle exec": "", "npx": "-p --package", "pnpm exec": "", "npm exec": "", "yarn exec": "", "corepack": "",
    "c8": "-r --reporter", "nyc": "-r --reporter", "cross-env": "", "env": "-u", "time": "", "exec": "",
    "xvfb-run": "-s", "composer exec": "",
}  # fmt: skip


@dataclass(frozen=True)
class Call:
    """One command. `launcher` holds the words that only start it, such as `uv run --group test`.

    A word that still holds a `$` depends on something that is known only when CI runs.
    """

    words: tuple[str, ...] = ()
    folder: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    source: str = ""
    launcher: tuple[str, ...] = ()
    # The CI job that runs it, where that is known.
    job: str = field(default="", compare=False)

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    @property
    def args(self) -> tuple[str, ...]:
        return self.words[1:]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.args if not word.startswith(("-", "+"))]

    @property
    def subcommand(self) -> str:
        return next(iter(self.operands), "")

    def __str__(self) -> str:
        return " ".join(self.words)


def parse(script: str, context: Call) -> list[Call]:
    """The commands of a script that starts in the folder and with the variables of `context`."""
    return list(_Script(context).run(shell.parse(script)))


class _Script:
    """Follows `cd` and assignments from one command to the next."""

    def __init__(self, context: Call) -> None:
        self.context = context
        self.variables = dict(context.env)

    def run(self, root: Node) -> Iterator[Call]:
        pending = [root]
        while pending:
            node = pending.pop()
            if node.type == "command":
                yield from self._command(node)
            elif node.type == "variable_assignment":
                self._assign(node)
            elif node.type == "subshell" and node != root:
                inner = _Script(self.context)
                inner.variables = dict(self.variables)
                yield from inner.run(node)
            elif node.type == "pipeline":
                pending += node.named_children[:1]
            elif node.type not in ("function_definition", "heredoc_redirect", "test_command"):
                pending += reversed(node.named_children)

    def _assign(self, node: Node) -> None:
        name, _, value = " ".join(self._words(node)).partition("=")
        self.variables[name] = value
        if node.parent and node.parent.type == "declaration_command":
            self.context = replace(self.context, env={**self.context.env, name: value})

    def _command(self, node: Node) -> Iterator[Call]:
        parts = [child for child in node.named_children if not child.type.endswith("redirect")]
        call = unwrap(replace(self.context, words=tuple(word for part in parts for word in self._words(part))))
        if call.words and call.program in ("cd", "pushd"):
            self.context = replace(self.context, folder=join(self.context.folder, call.subcommand))
        elif call.words:
            yield call

    def _words(self, node: Node) -> list[str]:
        text = (node.text or b"").decode(errors="replace")
        if re.fullmatch(r'"?\$\{?[@*]\}?"?', text):
            return []
        if "$(" in text or "`" in text:
            return [f"{match[0]}{UNKNOWN}" if (match := _ASSIGNMENT.match(text)) else UNKNOWN]
        if not text.startswith("'"):
            text = _VARIABLE.sub(self._value, text)
        return split(text)

    def _value(self, match: re.Match[str]) -> str:
        name = match[1] or match[3]
        return self.variables.get(name, match[0] if match[2] is None else match[2])


def split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return [UNKNOWN]


def unwrap(call: Call) -> Call:
    """Move leading assignments into `env`, and programs that only start another into `launcher`."""
    words, env, launcher = list(call.words), dict(call.env), list(call.launcher)
    while words:
        if _ASSIGNMENT.match(words[0]):
            name, _, value = words.pop(0).partition("=")
            env[name] = value
        elif length := _launcher_length([posixpath.basename(words[0]), *words[1:]]):
            launcher += words[:length]
            words = words[length:]
        else:
            break
    folder = join(call.folder, next(iter(values(launcher[len(call.launcher) :], "--directory")), ""))
    return replace(call, words=tuple(words), env=env, launcher=tuple(launcher), folder=folder)


def _launcher_length(words: list[str]) -> int:
    if re.fullmatch(r"python[\d.]*|pypy3?", words[0]):
        module = next((index for index, word in enumerate(words[:6]) if re.fullmatch(r"-[A-Za-z]*m", word)), None)
        return module + 1 if module and not any(word.endswith(".py") for word in words[:module]) else 0
    for name, valued in _LAUNCHERS.items():
        length = len(name.split())
        if words[:length] == name.split():
            while length < len(words) and words[length].startswith("-"):
                length += 2 if words[length] in valued.split() else 1
            return length
    return 0


def values(words: Sequence[str], *options: str) -> list[str]:
    """What these options are set to, written as `--name value` or as `--name=value`."""
    found = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name in options:
            found.append(value if equals else following)
    return [value for value in found if value and "$" not in value]


def without(words: Sequence[str], flags: str = "", valued: str = "") -> list[str]:
    """Drop the options that match either pattern, and each word that only CI can fill in, with its option."""
    kept: list[str] = []
    pending = list(words)
    while pending:
        word = pending.pop(0)
        name, equals, _ = word.partition("=")
        takes_next = word.startswith("-") and not equals and bool(pending) and not pending[0].startswith("-")
        if valued and re.fullmatch(valued, name):
            del pending[: int(takes_next)]
        elif not ("$" in word or (flags and re.fullmatch(flags, name)) or (takes_next and "$" in pending[0])):
            kept.append(word)
    return kept[:-1] if kept[-1:] == ["--"] else kept


def quoted(words: Iterable[str]) -> str:
    """A command line. A pattern of paths is left for the shell to expand."""
    return " ".join(word if re.fullmatch(r"[\w.*-]*/[\w./*-]*|\*\.\w+", word) else shlex.quote(word) for word in words)
