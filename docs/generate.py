"""Writes the reference pages from the code. A test fails while one is out of date."""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import tomlkit
from typer.main import get_command

from shiftline.config import Config
from shiftline.config.values import Table
from shiftline.lifecycle.lane import Lane
from shiftline.lifecycle.transitions import TRANSITIONS
from shiftline.requests import types
from shiftline_tui.cli.app import application
from shiftline_tui.room.keys import KEY_GROUPS, MOVEMENT, key_label

HERE = Path(__file__).parent
COMMANDS = """# Commands

The vault is `--vault`, else `$SHIFTLINE_VAULT`, else found from the current folder, which may be the product's
checkout. Exit 0 is done, 1 refused or failed, 2 wrong usage. Those marked * take [`--json`](scripting.md#json).
`SHIFTLINE_DEBUG=1` shows where an unexpected error arose. An error that a command carried on after is logged in the
vault's `.shiftline/engine.log`.
"""
CONFIG = """# Configuration

`shiftline.toml` needs `product.repo`, one check and `models.default.name`. An unknown key is an error that suggests
the near one. A running engine applies an edit from each run's next call, and keeps its last good config through a
bad one."""


def keys() -> Iterator[str]:
    yield "# Keys\n"
    yield "Rebind an action by its name in `room.keys`. Those marked * are off in a read-only room.\n"
    yield from (f"- `{name}`: {text}" for name, text in MOVEMENT.items())
    for group, group_keys in KEY_GROUPS.items():
        yield f"\n## {group}\n\n| Key | Name | Does |\n|---|---|---|"
        for key in group_keys:
            star = "*" if key.writes else ""
            label = key_label(key).replace("|", "\\|")
            yield f"| `{label}` | {key.name}{star} | {key.help} |"


def commands() -> Iterator[str]:
    yield COMMANDS
    yield "| Command | Does |\n|---|---|"
    program: Any = get_command(application())
    for name, command in {"shiftline": program, **program.commands}.items():
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        options = {param.opts[0]: param for param in command.params if param not in arguments and not param.hidden}
        usage = [name, *(_argument(param) for param in arguments)]
        lines = [" ".join(command.help.split())]
        lines += [f"`{flag}` {option.help}" for flag, option in options.items() if flag not in ("--vault", "--json")]
        star = "*" if "--json" in options else ""
        yield f"| `{' '.join(usage)}`{star} | {'<br>'.join(lines)} |"


def _argument(argument: Any) -> str:
    name = argument.name.upper().rstrip("_") + ("..." if argument.nargs < 0 else "")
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
            one_of = f". One of {', '.join(map(_typed, choices))}" if choices else ""
            yield f"| `{name}` | {default} | {meanings[name]}{one_of} |"
    for name, found in inner.items():
        suffix = {dict: ".NAME", list: " (a list)"}.get(get_origin(table.model_fields[name].annotation), "")
        yield from _table(f"{path}.{name}{suffix}".lstrip("."), found)


def _table_in(annotation: Any) -> type[Table] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Table)), None)


def _typed(value: Any) -> str:
    return "" if value in (None, "", [], {}) else f"`{tomlkit.item(value).as_string()}`"


def transitions() -> Iterator[str]:
    yield "| From | To | When |\n|---|---|---|"
    for transition in TRANSITIONS:
        yield f"| {_lanes(transition.sources)} | {_lanes(transition.targets)} | {transition.when} |"


def _lanes(lanes: tuple[Lane, ...]) -> str:
    others = [f"`{lane}`" for lane in Lane if lane not in lanes]
    if len(others) > 1:
        return ", ".join(f"`{lane}`" for lane in lanes)
    return f"Any but {others[0]}" if others else "Any"


def request_types() -> Iterator[str]:
    yield "| Type | Is opened when |\n|---|---|"
    for module in pkgutil.iter_modules(types.__path__):
        yield f"| `{module.name}` | {inspect.getdoc(import_module(f'{types.__name__}.{module.name}'))} |"


def _with_tables(text: str) -> str:
    """A written page marks the place of each generated table with a comment."""
    for table in (transitions, request_types):
        mark = f"<!-- generated: {table.__name__} -->\n"
        before, _, rest = text.partition(mark)
        after = rest.partition("\n\n")[2]
        text = before + mark + "\n".join(table()) + "\n\n" + after
    return text


def pages() -> dict[Path, str]:
    whole = {HERE / f"{page.__name__}.md": "\n".join(page()) + "\n" for page in (keys, commands, config)}
    return whole | {HERE / "development.md": _with_tables((HERE / "development.md").read_text())}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
