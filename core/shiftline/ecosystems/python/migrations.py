"""The migrations of Django and Alembic, which each name those that they follow."""

import re
import shlex
from pathlib import PurePosixPath

from shiftline.ecosystems.common.migrations import Applied, Link, stepping_back

_DJANGO_PAIR = re.compile(r"""\(\s*["'](\w+)["']\s*,\s*["'](\d\w*)["']\s*,?\s*\)""")
_DJANGO_COMMAND = re.compile(r"(.*\b(?:manage\.py|django-admin|django) +migrate)\b(.*)")
_REVISION = r"(?m)^{}\b[^=\n]*=\s*(\([^)]*\)|\[[^]]*\]|[^#\n]*)"
_ALEMBIC = stepping_back(
    {
        r"\balembic\b.* (upgrade +heads?)\b": "downgrade -{count}",
        r"\bflask\b.* db (upgrade(?: +heads?)?)\b": "downgrade",
    }
)


def link(path: str, text: str) -> Link | None:
    if re.search(r"(?m)^class Migration\(", text):
        follows = [name for _, name in _DJANGO_PAIR.findall(text)]
        return Link(PurePosixPath(path).stem, follows, bool(re.search(r"(?m)^\s+replaces\s*=", text)))
    own, earlier = (re.search(_REVISION.format(name), text) for name in ("revision", "down_revision"))
    if own and earlier and (names := _strings(own[1])):
        return Link(names[0], _strings(earlier[1]))
    return None


def rollback(applied: Applied) -> str:
    """Django is told to go back to the migration that the new ones follow, in each application."""
    if not (found := _DJANGO_COMMAND.fullmatch(applied.command)):
        return _ALEMBIC(applied)
    options = "".join(re.findall(r" --(?:settings|database|pythonpath)[= ]\S+", found[2]))
    commands = []
    files = {PurePosixPath(path): text for path, text in applied.files.items()}
    for folder in dict.fromkeys(path.parent for path in files):
        own = {path.stem: text for path, text in files.items() if path.parent == folder}
        label = folder.parent.name
        pairs = [pair for text in own.values() for pair in _DJANGO_PAIR.findall(text)]
        earlier = [name for app, name in pairs if app == label and name not in own]
        if earlier or min(own).startswith("0001"):
            commands.append(f"{found[1]} {shlex.join([label, max(earlier, default='zero')])}{options}")
        elif len({app for app, _ in pairs}) == 1:
            # The application's label is not the name of its folder.
            commands.append(f"{found[1]} {shlex.join(min(pairs))}{options}")
        else:
            return ""
    return " && ".join(commands)


def _strings(source: str) -> list[str]:
    return re.findall(r"""["']([^"']+)["']""", source)
