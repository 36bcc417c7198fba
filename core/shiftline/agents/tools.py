"""The tools that work in a checkout. A class's fields are its arguments and its docstring is what the model reads."""

import inspect
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from shiftline.agents.stops import Failed, NeedsOperator
from shiftline.boundary.advice import advice_on_failure, refuse_outside_work
from shiftline.boundary.files import Files
from shiftline.boundary.hooks import Hooks, ToolUse
from shiftline.boundary.sandbox import Command, Tree
from shiftline.boundary.trees import Trees
from shiftline.context.blocks import BYTES_A_TOKEN
from shiftline.context.compaction import RESULT_SHARE
from shiftline.context.transcript import Transcript
from shiftline.journal import views
from shiftline.journal.events import RequestOpened
from shiftline.journal.store import Journal
from shiftline.models.client import Message
from shiftline.vault.store import Vault

Name = Annotated[str, StringConstraints(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=30_000, pattern=r"^[^\x00]*$")]

# How much of a command's output is kept for `fetch`.
_KEPT_CHARS = 2_000_000
_FOOTNOTE_CHARS = 60


@dataclass(frozen=True)
class Bench:
    """Where one run works. `skills` are those that its agent may load; None means all."""

    trees: Trees
    tree: Tree
    writable: bool
    journal: Journal
    run: str
    ticket: str
    agent: str
    cancelled: Callable[[], bool]
    hooks: Hooks
    vault: Vault
    transcript: Transcript
    scout: Callable[["Bench", str], str]
    window: int | None = None
    skills: tuple[str, ...] | None = None

    @property
    def output_chars(self) -> int:
        known = filter(None, [self.window, self.transcript.window.ceiling])
        return min(
            [
                self.trees.config.boundary.output_chars,
                *(max(int(size * BYTES_A_TOKEN * RESULT_SHARE), 1000) for size in known),
            ]
        )

    def clipped(self, text: str) -> str:
        return self.transcript.clipped(text, self.output_chars)

    def vet(self, use: ToolUse, call: str) -> None:
        """Raises `Blocked` if the built-in hook or one of the operator's objects."""
        if use.name == "Bash":
            refuse_outside_work(use.arguments["command"])
        self.hooks.consult(use, call)

    def real_path(self, name: str) -> str:
        """Hooks are told the file that a name leads to, so that a link or `..` gets round none of them."""
        return str(self.files.locate(name))

    @property
    def files(self) -> Files:
        return Files(self.tree.repo, self.trees.sandbox.inside(self.tree))

    def decision(self, request: RequestOpened) -> views.Request:
        """The operator's decision on this request. Until there is one, the run is put aside."""
        for earlier in views.requests(self.journal, cause=request.cause, state="closed"):
            if earlier.verdict:
                return earlier
        raise NeedsOperator(request)


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: ClassVar[str]

    @classmethod
    def declaration(cls) -> Message:
        schema = cls.model_json_schema()
        schema.pop("description")
        description = " ".join((inspect.getdoc(cls) or "").split())
        parameters = _plain(schema, schema.pop("$defs", {}))
        return {
            "type": "function",
            "function": {"name": cls.name, "description": description, "parameters": parameters},
        }


class Tool(Arguments):
    writes: ClassVar[bool] = False
    # Whether a call that a crash cut short can simply be made again.
    repeatable: ClassVar[bool] = True

    def use(self, bench: Bench, call: str) -> str:
        """`call` identifies this call among all others."""
        raise NotImplementedError

    @property
    def lasts(self) -> bool:
        """Whether its result outlives every compaction."""
        return False

    def as_hooks_see_it(self, bench: Bench) -> ToolUse | None:
        """Every tool that reads, writes or runs something says so here."""
        return None

    def __str__(self) -> str:
        return f"{self.name} {' '.join(str(next(iter(vars(self).values()))).split())[:200]}"


class Read(Tool):
    """Read a file, with line numbers, or list a folder. Paths are relative to the repository's root."""

    name = "read"
    path: Name
    start: int = Field(1, ge=1, description="First line to show.")

    def use(self, bench: Bench, call: str) -> str:
        return bench.clipped(bench.files.read(self.path, self.start, bench.output_chars - _FOOTNOTE_CHARS))

    def as_hooks_see_it(self, bench: Bench) -> ToolUse:
        return ToolUse("Read", {"file_path": bench.real_path(self.path), "offset": self.start})


class Search(Tool):
    """Find the lines that match a Perl-style regular expression, in every file that git does not ignore."""

    name = "search"
    pattern: Name
    path: Name = Field(".", description="A folder, file or glob to search in.")

    def use(self, bench: Bench, call: str) -> str:
        script = shlex.join(["git", "grep", "--untracked", "-nIP", "-e", self.pattern, "--", self.path])
        command = Command(script, 60, writable=False, output_chars=_KEPT_CHARS, cancelled=bench.cancelled)
        result = bench.trees.sandbox.run(bench.tree, command)
        return bench.clipped(result.output) if result.ok else "No match." if result.code == 1 else str(result)

    def as_hooks_see_it(self, bench: Bench) -> ToolUse:
        return ToolUse("Grep", {"pattern": self.pattern, "path": bench.real_path(self.path)})


class Write(Tool):
    """Create a file, or replace all of one. Folders are made as needed."""

    name = "write"
    writes = True
    path: Name
    content: str

    def use(self, bench: Bench, call: str) -> str:
        bench.files.write(self.path, self.content)
        return f"Wrote {self.path}."

    def as_hooks_see_it(self, bench: Bench) -> ToolUse:
        return ToolUse("Write", {"file_path": bench.real_path(self.path), "content": self.content})


class Edit(Tool):
    """Replace text in a file. `old` must occur exactly once; copy it without the line numbers."""

    name = "edit"
    writes = True
    repeatable = False
    path: Name
    old: str = Field(min_length=1)
    new: str

    def use(self, bench: Bench, call: str) -> str:
        bench.files.edit(self.path, self.old, self.new)
        return f"Edited {self.path}."

    def as_hooks_see_it(self, bench: Bench) -> ToolUse:
        path = bench.real_path(self.path)
        return ToolUse("Edit", {"file_path": path, "old_string": self.old, "new_string": self.new})


class Run(Tool):
    """Run a shell command at the repository's root, in a sandbox with no network and no terminal.

    Only files in the repository last from one command to the next: processes, /tmp and databases do not.
    """

    name = "run"
    repeatable = False
    command: Prose

    def use(self, bench: Bench, call: str) -> str:
        command = Command(
            self.command, writable=bench.writable, services=True, output_chars=_KEPT_CHARS, cancelled=bench.cancelled
        )
        result = bench.trees.sandbox.run(bench.tree, command)
        if not result.ok:
            raise Failed(f"{bench.clipped(str(result))}{advice_on_failure(self.command)}")
        return bench.clipped(str(result))

    def as_hooks_see_it(self, bench: Bench) -> ToolUse:
        return ToolUse("Bash", {"command": self.command})


def _plain(schema: Any, definitions: dict[str, Any]) -> Any:
    """A schema in the subset that every provider and local server takes. The rest is enforced on arrival."""
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _plain(schema["anyOf"][0] | {key: schema[key] for key in schema if key != "anyOf"}, definitions)
    kept = {key: schema[key] for key in ("type", "description", "enum", "required") if key in schema}
    if "items" in schema:
        kept["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        kept["properties"] = {name: _plain(field, definitions) for name, field in schema["properties"].items()}
    return kept
