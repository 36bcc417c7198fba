"""A tool is a value. `Arguments` builds one from a pydantic model, for a schema that is known in advance."""

import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from shiftline.agents.tools.schemas import plain_schema
from shiftline.context.transcript import Mark
from shiftline.models.caching import Message
from shiftline.models.images import Attachment
from shiftline.sandbox.bubblewrap import WORKSPACE
from shiftline.sandbox.hooks import ToolUse

R_co = TypeVar("R_co", covariant=True)

Name = Annotated[str, StringConstraints(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=30_000, pattern=r"^[^\x00]*$")]
Remark = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]

_MOST_PROBLEMS = 5


@dataclass(frozen=True)
class ToolResult:
    """`mark` says how a call went wrong. A result that `lasts` is kept through every compaction."""

    text: str
    mark: Mark | None = None
    lasts: bool = False
    images: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Tool(Generic[R_co]):
    """`function` gets the parsed arguments, and may raise `Rejected`. In a hand-off it returns the run's result."""

    name: str
    description: str
    schema: dict[str, Any]
    function: Callable[[Any], R_co]
    read_only: bool = False
    # True for a tool that has effects, but whose call can safely be made again after a crash.
    repeatable: bool = False
    parse: Callable[[str], Any] = json.loads
    # A call's files and commands, in the form that hooks take. All must pass before the call is made.
    hook_inputs: Callable[[Any], Sequence[ToolUse]] = lambda given: ()
    # What the operator is shown of a call while it runs. By default that is its first argument.
    subject: Callable[[Any], object] = lambda given: next(iter(dict(given).values()), "")

    @property
    def declaration(self) -> Message:
        function = {"name": self.name, "description": self.description, "parameters": deepcopy(self.schema)}
        return {"type": "function", "function": function}

    def without(self, argument: str) -> Self:
        """The tool, with an optional argument left out of what the model is told."""
        kept = {name: schema for name, schema in self.schema["properties"].items() if name != argument}
        return replace(self, schema=self.schema | {"properties": kept})

    def label(self, given: Any) -> str:
        return f"{self.name} {' '.join(str(self.subject(given)).split())[:200]}".strip()


AnyTool = Tool[str | ToolResult]


class Arguments(BaseModel):
    """A subclass's docstring is the description that models are sent, and its fields are the schema."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: ClassVar[str]

    @classmethod
    def tool(cls, function: Callable[[Self], R_co], **options: Any) -> Tool[R_co]:
        """A `Tool` that takes these arguments and calls `function`. `options` are further fields of `Tool`."""
        description = " ".join((inspect.getdoc(cls) or "").split())
        return Tool(cls.name, description, _parameters(cls), function, parse=cls.model_validate_json, **options)

    @model_validator(mode="before")
    @classmethod
    def _all_known(cls, given: Any) -> Any:
        """An unknown argument is refused, or the model would believe that it had an effect."""
        if problems := list(_unknown(given, _parameters(cls))):
            raise ValueError(" ".join(problems[:_MOST_PROBLEMS]))
        return given


def from_root(path: str) -> str:
    """A path that a model gave, which may begin with the checkout's place in the sandbox."""
    return path.removeprefix(f"{WORKSPACE}/")


@cache
def _parameters(arguments: type[Arguments]) -> Any:
    return plain_schema(arguments.model_json_schema())


def _unknown(given: Any, schema: Any, where: str = "") -> Iterator[str]:
    """A sentence for each object, at any depth, that has a key which its schema lacks."""
    if isinstance(given, list) and "items" in schema:
        for index, item in enumerate(given):
            yield from _unknown(item, schema["items"], f"{where}{index}.")
    elif isinstance(given, dict) and "properties" in schema:
        known = schema["properties"]
        if names := [f"`{where}{name[:50]}`" for name in given if name not in known]:
            yield f"Unknown argument {', '.join(names[:_MOST_PROBLEMS])}. Use: {', '.join(known)}."
        for name in known:
            yield from _unknown(given.get(name), known[name], f"{where}{name}.")
