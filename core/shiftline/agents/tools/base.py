"""The base classes of tools and hand-offs, and how they are declared to a model."""

import inspect
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationInfo, model_validator

from shiftline.agents.tools.context import RunContext
from shiftline.models.client import Message
from shiftline.models.images import Attachment
from shiftline.sandbox.hooks import ToolUse

__all__ = ["KEPT_CHARS", "Arguments", "Name", "Prose", "RunContext", "Shown", "Tool"]

Name = Annotated[str, StringConstraints(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=30_000, pattern=r"^[^\x00]*$")]

# How much of a command's output is kept for `fetch`.
KEPT_CHARS = 2_000_000
_MOST_PROBLEMS = 5


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: ClassVar[str]

    @classmethod
    def declaration(cls) -> Message:
        description = " ".join((inspect.getdoc(cls) or "").split())
        return {
            "type": "function",
            "function": {"name": cls.name, "description": description, "parameters": deepcopy(_parameters(cls))},
        }

    @classmethod
    def parse(cls, arguments: str, *, ignore_unknown: bool = False) -> Self:
        return cls.model_validate_json(arguments, context={"ignore_unknown": ignore_unknown})

    @model_validator(mode="before")
    @classmethod
    def _all_known(cls, given: Any, info: ValidationInfo) -> Any:
        """A model that is not told believes that its argument had an effect."""
        if not (info.context or {}).get("ignore_unknown") and (problems := list(_unknown(given, _parameters(cls)))):
            raise ValueError(" ".join(problems[:_MOST_PROBLEMS]))
        return given


@dataclass(frozen=True)
class Shown:
    """The result of a tool that shows a picture. It has none if the model cannot be shown one."""

    text: str
    images: tuple[Attachment, ...] = ()


class Tool(Arguments):
    writes: ClassVar[bool] = False
    # Whether a call that a crash cut short can simply be made again.
    repeatable: ClassVar[bool] = True

    def use(self, context: RunContext, call: str) -> str | Shown:
        """`call` identifies this call among all others."""
        raise NotImplementedError

    @property
    def lasts(self) -> bool:
        """Whether its result outlives every compaction."""
        return False

    def as_hooks_see_it(self, context: RunContext) -> ToolUse | None:
        """Every tool that reads, writes or runs something says so here."""
        return None

    def hook_inputs(self, context: RunContext) -> list[ToolUse]:
        """All of these must pass the hooks before any part of the call is made."""
        use = self.as_hooks_see_it(context)
        return [use] if use else []

    def __str__(self) -> str:
        return f"{self.name} {' '.join(str(next(iter(vars(self).values()))).split())[:200]}"


@cache
def _parameters(arguments: type[Arguments]) -> Any:
    schema = arguments.model_json_schema()
    schema.pop("description", None)
    return _plain(schema, schema.pop("$defs", {}))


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
