"""Writes the reference pages from the code. A test fails while one is out of date."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import tomlkit
from typer.main import get_command

from shiftline.config import Config
from shiftline.config_values import Table
from shiftline_tui.cli.app import application
from shiftline_tui.room.keys import MOVEMENT, PLACES, spelled

HERE = Path(__file__).parent
COMMANDS = """# Commands

The vault is `--vault`, else `$SHIFTLINE_VAULT`, else found from the current folder, which may be the product's
checkout. Exit 0 is done, 1 refused or failed, 2 wrong usage. Those marked * take [`--json`](scripting.md#json).
`SHIFTLINE_DEBUG=1` shows where an unexpected error arose.
"""
CONFIG = """# Configuration

`shiftline.toml` needs `product.repo`, one check and `models.default.name`. An unknown key is an error that suggests
the near one. A running engine applies an edit from each run's next call, and keeps its last good config through a
bad one."""


def keys() -> Iterator[str]:
    yield "# Keys\n"
    yield "Rebind an action by its name in `room.keys`. Those marked * are off in a read-only room.\n"
    yield from (f"- `{name}`: {text}" for name, text in MOVEMENT.items())
    for place, own in PLACES.items():
        yield f"\n## {place}\n\n| Key | Name | Does |\n|---|---|---|"
        yield from (f"| `{spelled(key)}` | {key.name}{'*' * key.acts} | {key.help} |" for key in own)


def commands() -> Iterator[str]:
    yield COMMANDS
    yield "| Command | Does |\n|---|---|"
    program: Any = get_command(application())
    for name, command in {"shiftline": program, **program.commands}.items():
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        options = {one.opts[0]: one for one in command.params if one not in arguments and not one.hidden}
        usage = [name, *(_argument(one) for one in arguments)]
        said = [" ".join(command.help.split())]
        said += [f"`{flag}` {one.help}" for flag, one in options.items() if flag not in ("--vault", "--json")]
        yield f"| `{' '.join(usage)}`{'*' * ('--json' in options)} | {'<br>'.join(said)} |"


def _argument(argument: Any) -> str:
    name = argument.name.upper().rstrip("_") + "..." * (argument.nargs < 0)
    return name if argument.required else f"[{name}]"


def config() -> Iterator[str]:
    yield CONFIG
    yield from _table("", Config)


def _table(path: str, table: type[Table]) -> Iterator[str]:
    """A key's meaning is the comment that ends its line."""
    meanings = dict(re.findall(r"(?m)^    (\w+): .*  # (.*)", inspect.getsource(table)))
    inner = {name: found for name, field in table.model_fields.items() if (found := _table_in(field.annotation))}
    yield f"\n## {path}\n\n{inspect.getdoc(table)}\n" if path else ""
    yield "| Key | Default | Means |\n|---|---|---|"
    for name, field in table.model_fields.items():
        if name not in inner:
            default = "needed" if field.is_required() else _typed(field.default)
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            one_of = ". One of " * bool(choices) + ", ".join(map(_typed, choices))
            yield f"| `{name}` | {default} | {meanings[name]}{one_of} |"
    for name, found in inner.items():
        suffix = {dict: ".NAME", list: " (a list)"}.get(get_origin(table.model_fields[name].annotation), "")
        yield from _table(f"{path}.{name}{suffix}".lstrip("."), found)


def _table_in(annotation: Any) -> type[Table] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Table)), None)


def _typed(value: Any) -> str:
    return "" if value in (None, "", [], {}) else f"`{tomlkit.item(value).as_string()}`"


def pages() -> dict[Path, str]:
    return {HERE / f"{page.__name__}.md": "\n".join(page()) + "\n" for page in (keys, commands, config)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
