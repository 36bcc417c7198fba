"""The schema and rows of a tree's databases: its SQLite files, and those of its PostgreSQL and MySQL servers.

A change may have written them, so they are opened only inside a sandbox. None of the change's files is in that one.
"""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from shiftline.errors import ShiftlineError
from shiftline.sandbox import base
from shiftline.sandbox.base import Command, Sandbox, Tree
from shiftline.sandbox.files import read_untrusted
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.services import SQLITE_LIST, SQLITE_SUFFIXES
from shiftline.sandbox.visible import own_python
from shiftline.trees.data import copy_data, listed_in

_READER = Path(base.__file__).with_name("database_reader.py")
_MOST_BYTES = 200_000_000

Values = tuple[str | None, ...]


class DatabasesUnread(ShiftlineError):
    """The databases could not be read."""


@dataclass(frozen=True)
class Column:
    """`default` is "generated" where the database works the value out."""

    type: str
    default: str | None
    required: bool


@dataclass(frozen=True)
class Constraint:
    """A key, an index or a check. Its name is left out, since tools make names up."""

    kind: str
    columns: tuple[str, ...]
    detail: str


@dataclass(frozen=True)
class DatabaseTable:
    """`rows` follow the order of `columns`. They are None if there are too many to compare."""

    columns: dict[str, Column]
    constraints: list[Constraint]
    size: int
    rows: list[Values] | None

    @property
    def key(self) -> tuple[str, ...]:
        return next((own.columns for own in self.constraints if own.kind == "primary key"), ())

    def values(self, *columns: str) -> list[Values]:
        """These columns of each row."""
        places = list(map(list(self.columns).index, columns))
        return [tuple(row[place] for place in places) for row in self.rows or ()]


@dataclass(frozen=True)
class Contents:
    """One database. `objects` are the definitions of its views, triggers and the like, by kind and name."""

    tables: dict[str, DatabaseTable]
    objects: dict[str, str]


def read_databases(sandbox: Sandbox, tree: Tree, cancelled: Callable[[], bool]) -> dict[str, Contents]:
    """The databases in a tree's data that hold anything, by name. Raises `DatabasesUnread`."""
    config = sandbox.config
    services = {name: own for name, own in config.services.items() if own.kind in ("postgres", "mysql")}
    product = config.product.model_copy(update={"env": {}})
    sandbox = replace(sandbox, config=config.model_copy(update={"product": product, "services": services}))
    listed = set(listed_in(tree, SQLITE_LIST))
    files = [path for path in sorted(listed) if all(path + suffix in listed for suffix in SQLITE_SUFFIXES)]
    sources = [{"kind": "sqlite", "name": path} for path in files]
    for server in sandbox.servers(cancelled):
        own = server.settings
        login = {"port": str(own.listens_on), "password": own.password, "programs": str(server.prefix / "bin")}
        sources.append({"kind": str(own.kind), "name": server.name, **login})
    if not sources:
        return {}
    python, installed = own_python()
    with scratch_folder(sandbox.state) as folder:
        empty = Tree(folder)
        empty.repo.mkdir()
        empty.home.mkdir()
        copy_data(tree.data, empty)
        (empty.home / _READER.name).write_bytes(_READER.read_bytes())
        script = f"{shlex.quote(str(python))} -I -S ~/{_READER.name} {shlex.quote(json.dumps(sources))} ~/found.json"
        command = Command(script, services=True, visible=installed, cancelled=cancelled, title="read the databases")
        result = sandbox.run(empty, replace(command, seconds=config.boundary.setup_seconds))
        if not result.ok:
            raise DatabasesUnread(" ".join(result.output.split())[-300:] or result.ending)
        content = read_untrusted(empty.home / "found.json", _MOST_BYTES)
    try:
        found = TypeAdapter(dict[str, Contents]).validate_json(sandbox.secrets.redact(content.decode()))
    except ValidationError as error:
        raise DatabasesUnread("they are too large to compare") from error
    return {name: contents for name, contents in found.items() if contents.tables}
