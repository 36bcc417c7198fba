"""The commands that undo migrations, also where a script of the package runs the tool."""

import json
import re
import shlex

from shiftline.ecosystems import ECOSYSTEMS
from shiftline.ecosystems.common.migrations import Applied, stepping_back
from shiftline.shell.parsing import steps

_SCRIPT = re.compile(r"((?:\w+=\S* +)*)(?:npm run(?:-script)?|(?:yarn|pnpm)(?: run)?)(?: -s| --silent)? ([\w:.-]+)")
_TOOLS = stepping_back(
    {
        r"\bknex\b.* (migrate:latest)\b": "migrate:down",
        r"\bsequelize\b.* (db:migrate)(?!\S)": "db:migrate:undo",
        r"\btypeorm\b.* (migration:run)\b": "migration:revert",
        r"\bmikro-orm\b.* (migration:up)\b": "migration:down",
        r"\bnode-pg-migrate\b.* (up)\b": "down {count}",
    }
)


def rollback(applied: Applied) -> str:
    if not (call := _SCRIPT.fullmatch(applied.command)):
        return _TOOLS(applied)
    try:
        script = str(json.loads((applied.read("package.json") or "").removeprefix("\ufeff"))["scripts"][call[2]])
    except (ValueError, KeyError, TypeError):
        return ""
    # With no manifest to read, a script that calls itself ends here.
    inner = [applied._replace(command=step, read=lambda path: None) for step in steps(script)]
    found = next(filter(None, (own.migrations.rollback(step) for step in inner for own in ECOSYSTEMS)), "")
    return found and f"{call[1]}npm exec -c {shlex.quote(found)}"
