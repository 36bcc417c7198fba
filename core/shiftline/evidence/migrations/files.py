"""What the files of migrations show without being run: their order, their statements and their way back."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from shiftline.ecosystems import ECOSYSTEMS, any_of, ecosystem_of
from shiftline.ecosystems.common.migrations import Applied, Link
from shiftline.ecosystems.other import ECOSYSTEM as OTHER_TOOLS
from shiftline.evidence.kinds.migrations import is_migration
from shiftline.journal.evidence import Finding
from shiftline.repo.diff import File, Version
from shiftline.repo.mirror import Mirror
from shiftline.shell.parsing import prepares_the_shell, steps

CLASH_ADVICE = "Put your migration after the last one, with a number of its own. Leave the others as they are."

# The number is in the file's name, or else in that of a folder that holds one migration.
_NUMBERED = re.compile(
    r"(?P<folder>.*/|)[Vv]?(?P<number>\d+(?:[._-]\d+)*)(?=[._-])(?P<title>[^/.]*?)([_-](up|down))?"
    r"(\.[^/]*|/[^/\d][^/]*)"
)
_IN_ORDER = re.compile(any_of(lambda ecosystem: ecosystem.migrations.in_order))
_ONLY_BACK = re.compile(r".*[/.](down|undo|rollback)(\.[^/]*)?\.\w+|(.*/)?U\d[^/]*__.*")
_SQL_REWRITE = (
    r"(?i:\bupdate\s+(?!on\b|of\b|set\b|cascade\b)[\w.\"`]+(\s+(as\s+)?\w+)?\s+(set|(\w+\s+)?join)\b"
    r"|\b(delete\s+from|(insert(\s+(or\s+)?\w+)?|replace|merge)\s+into|truncate(\s+table)?)\s+[\w\"`])"
)
_SQL_SCHEMA = r"(?i:\b(create|alter|drop)\s+(or replace |unique )?(table|index|view|type|trigger|function)\b)"
_MOST_CHARS, _MOST_LINES = 120, 8


def new_migrations(files: Iterable[File]) -> list[File]:
    return [file for file in files if is_migration(file.path) and not (file.old and is_migration(file.old.path))]


def runs_once(file: Version) -> bool:
    """Whether this is a migration that a database runs once. One with no number is meant to be edited and run again."""
    return is_migration(file.path) and bool(_NUMBERED.fullmatch(file.path) or _link(file.path, file.text))


def migration_clash(mirror: Mirror, before: str, after: str) -> str:
    """Describe how a migration that only `after` has clashes with another, or return ""."""
    old, new = ({path for path in mirror.listing(tree) if is_migration(path)} for tree in (before, after))
    added = sorted(new - old)
    for folder in dict.fromkeys(map(posixpath.dirname, added)):
        links = _links(mirror, after, folder, new)
        if links and (clash := _fork(_links(mirror, before, folder, old), links)):
            return clash
    numbered = [path for path in added if not _link(path, mirror.text(after, path) or "")]
    return next(filter(None, (_number_clash(path, old & new, new) for path in numbered)), "")


def rewrites_in(files: Iterable[File]) -> list[Finding]:
    """The lines of migrations that change rows. A run shows them only if the seeded data has such rows."""
    return [line for file in files for line in _lines(file, _SQL_REWRITE, ecosystem_of(file.path).migrations.rewrites)]


def schema_changes_in(files: Iterable[File]) -> list[Finding]:
    return [line for file in files for line in _lines(file, _SQL_SCHEMA, ecosystem_of(file.path).code.changes_schema)]


def forward_code(file: File) -> str:
    """A migration's code, with blank lines in place of its comments and of the part that undoes it."""
    if not file.new or _ONLY_BACK.fullmatch(file.path):
        return ""
    way_back = ecosystem_of(file.path).migrations.way_back or OTHER_TOOLS.migrations.way_back
    lines = [line.removeprefix("\ufeff") for line in file.new.code]
    # Some tools mark that part with a comment, so it is looked for in the whole text.
    text = file.new.text.removeprefix("\ufeff").replace("\r\n", "\n")
    for part in re.finditer(way_back, text, re.MULTILINE | re.DOTALL):
        first, last = (text.count("\n", 0, place) for place in (part.start(), part.end() - 1))
        lines[first : last + 1] = [""] * (last + 1 - first)
    return "\n".join(lines)


def rollback_command(mirror: Mirror, commit: str, migrate: str, added: Sequence[File]) -> str:
    """The command that undoes the `added` migrations, if `migrate` runs a tool that has one."""
    texts = {file.path: file.new.text for file in added if file.new}
    number = len({_identity(path) for path in texts if not _ONLY_BACK.fullmatch(path)})
    preparing: list[str] = []
    folder = ""
    for step in steps(migrate) if number else ():
        if prepares_the_shell(step):
            preparing.append(step)
            folder = posixpath.join(folder, step[3:].strip("'\" ")) if step.startswith("cd ") else folder
            continue

        def read(path: str, folder: str = folder) -> str | None:
            return mirror.text(commit, posixpath.normpath(posixpath.join(folder, path)))

        for ecosystem in ECOSYSTEMS:
            if command := ecosystem.migrations.rollback(Applied(step, number, texts, read)):
                return " && ".join([*preparing, command])
    return ""


def _lines(file: File, *patterns: str) -> Iterator[Finding]:
    code, pattern = forward_code(file), re.compile("|".join(filter(None, patterns)))
    lines = code.split("\n")
    for number in dict.fromkeys(code.count("\n", 0, found.start()) for found in pattern.finditer(code)):
        text, *rest = (line.strip() for line in lines[number : number + _MOST_LINES])
        for following in rest:
            is_whole = ";" in text if file.path.endswith(".sql") else text.count("(") <= text.count(")")
            if is_whole:
                break
            text += f" {following}"
        text = text.rstrip(",; ")
        yield Finding(path=file.path, line=number + 1, text=text[:_MOST_CHARS] + ("…" if text[_MOST_CHARS:] else ""))


def _link(path: str, text: str) -> Link | None:
    return ecosystem_of(path).migrations.link(path, text)


def _links(mirror: Mirror, tree: str, folder: str, paths: Collection[str]) -> dict[str, Link]:
    own = sorted(path for path in paths if posixpath.dirname(path) == folder and not path.endswith(".sql"))
    return {path: link for path in own if (link := _link(path, mirror.text(tree, path) or ""))}


def _fork(before: dict[str, Link], after: dict[str, Link]) -> str:
    """Describe a new fork among migrations that name those they follow. Their tools refuse to run with one."""
    old, new = _last_of(before), _last_of(after)
    if len(new) > max(len(old), 1):
        own = max(new, key=lambda path: path not in before)
        return f"{own} and {next(path for path in new if path != own)} are both the last migration"
    return ""


def _last_of(links: dict[str, Link]) -> list[str]:
    followed = {name for link in links.values() for name in link.follows if name != link.name}
    return [path for path, link in links.items() if link.follows and not (link.name in followed or link.replaces)]


def _identity(path: str) -> tuple[str, tuple[int, ...], str]:
    """A migration's folder, number and title. Its files for going up and down have the same."""
    if not (found := _NUMBERED.fullmatch(path)):
        return "", (), path
    return found["folder"], tuple(map(int, re.findall(r"\d+", found["number"]))), found["title"]


def _number_clash(path: str, old: Collection[str], every: Collection[str]) -> str:
    folder, number, title = _identity(path)
    if not number:
        return ""
    siblings = {other: found for other in sorted(every) if (found := _identity(other))[0] == folder and found[1]}
    titles = defaultdict(set)
    for other in siblings.keys() & old:
        titles[siblings[other][1]].add(siblings[other][2])
    # Where old migrations share a number, their tool allows that.
    if all(len(own) == 1 for own in titles.values()):
        for other, (_, its_number, its_title) in siblings.items():
            if its_number == number and its_title != title:
                return f"{path} has the same number as {other}"
    later = [other for other in siblings if other in old and siblings[other][1] > number]
    if later and number not in titles and _IN_ORDER.fullmatch(posixpath.basename(path)):
        return f"{path} comes before {later[-1]}, so a database that has run that one would skip or refuse it"
    return ""
