"""The config's reference, read from its schema. The manual and the set-up agent are both given this."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

import tomlkit

from shiftline.config.values import Table


@dataclass(frozen=True)
class TableReference:
    """`keys` holds the name, default and meaning of each key."""

    path: str
    summary: str
    keys: list[tuple[str, str, str]]


def reference_of(table: type[Table], path: str = "") -> Iterator[TableReference]:
    """The table, and then each table inside it. A key's meaning is the comment that ends its line."""
    meanings = dict(re.findall(r"(?m)^    (\w+): .*  # (.*)", inspect.getsource(table)))
    inner = {name: found for name, field in table.model_fields.items() if (found := _table_in(field.annotation))}
    keys = []
    for name, field in table.model_fields.items():
        if name not in inner:
            default = "required" if field.is_required() else _as_toml(field.default)
            kinds = (field.annotation, *get_args(field.annotation))
            choices = next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), ())
            one_of = f". One of {', '.join(map(_as_toml, choices))}" if choices else ""
            keys.append((name, default, meanings[name] + one_of))
    yield TableReference(path, inspect.getdoc(table) or "", keys)
    for name, found in inner.items():
        suffixes: dict[Any, str] = {dict: ".NAME", list: " (a list)"}
        suffix = suffixes.get(get_origin(table.model_fields[name].annotation), "")
        yield from reference_of(found, f"{path}.{name}{suffix}".lstrip("."))


def _table_in(annotation: Any) -> type[Table] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Table)), None)


def _as_toml(value: Any) -> str:
    return "" if value in (None, "", [], {}) else f"`{tomlkit.item(value).as_string()}`"
