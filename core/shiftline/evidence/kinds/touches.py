"""The kinds of thing that a change touches, told by its paths and by the code that it adds or removes."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from shiftline.config import Config
from shiftline.config.globs import matcher
from shiftline.context.instructions import INSTRUCTION_FILES
from shiftline.ecosystems import any_of, every
from shiftline.evidence.kinds.configuration import CI_FILES
from shiftline.evidence.kinds.file_roles import holds_tests
from shiftline.evidence.kinds.manifests import manifest_parts
from shiftline.evidence.kinds.packages import package_flags
from shiftline.git.objects import SUBMODULE
from shiftline.journal.evidence import Flag, Role
from shiftline.repo.diff import File

_PATHS = {
    "checks-changed": (
        *CI_FILES, *INSTRUCTION_FILES, ".gitattributes", *every(lambda ecosystem: ecosystem.files.check_settings),
    ),
    "schema": every(lambda ecosystem: ecosystem.files.schemas),
    "dependency": every(lambda ecosystem: ecosystem.files.dependencies),
}  # fmt: skip
# These patterns flag added code, outside tests and prose. For `schema`, removed code counts too.
_CODE = {
    "schema": re.compile(
        r"(?i:\b(alter|drop|rename) (table|index|view|type|schema|column)\b|\bcreate (table|(unique )?index) \S+ )"
        rf"(?! ?(the|an?|of|for)\b)|{any_of(lambda ecosystem: ecosystem.code.changes_schema)}"
    ),
    "deletion": re.compile(
        r"(?i:\b(drop (table|database|schema|column)|truncate table|delete from \S+( where|;|\"|')))|\bDELETE FROM\b"
        r"|\brm -\w*[rR]|\b(rmtree|rmSync|RemoveAll|remove_dir_all|rm_rf|deleteMany|delete_many|drop_all|flushall)\b"
        r"|\b(destroy|delete)_all\b|\.objects\b.{0,200}\.delete\(\)"
    ),
    "checks-changed": re.compile(any_of(lambda ecosystem: ecosystem.code.detects_tests)),
}
_SILENCES_A_FILE = re.compile(any_of(lambda ecosystem: ecosystem.code.silences_file))
_DEFINES_TABLES = re.compile(any_of(lambda ecosystem: ecosystem.code.defines_tables))


@dataclass(frozen=True)
class Surroundings:
    """`links` are where the tree's symbolic links lead, and `deploys` the changed files that staging runs.

    `instructions` are the paths that decide what agents are told on the base. `scripts` are those that the checks run,
    and `paths` are all of the changed product's.
    """

    config: Config
    links: Mapping[str, str]
    deploys: Sequence[str] = ()
    instructions: Collection[str] = ()
    scripts: Collection[str] = ()
    paths: Collection[str] = ()

    def names(self, file: File) -> list[str]:
        """Every path by which the file can be reached."""
        through = [
            link + path.removeprefix(target)
            for path in file.paths
            for link, target in self.links.items()
            if f"{path}/".startswith(f"{target}/")
        ]
        return [*file.paths, *through]


def touches_ci(files: Sequence[File], around: Surroundings) -> bool:
    """Whether the files change CI. Pushing such a change would run it with the forge's secrets."""
    paths = [path for file in files for path in around.names(file)]
    return any(
        matcher(CI_FILES).match_file(name) for path in paths for name in (path, f"{path}/", f"{path}/workflows/")
    )


def touched(file: File, role: Role, around: Surroundings) -> Iterator[Flag]:
    if not _goes_with_its_folder(file, around):
        yield from _by_name(file, role, around)
    new = file.new
    if new is None and role != "test":
        yield Flag(name="deletion", text="the file is deleted", path=file.path)
    if SUBMODULE in (side.mode for side in file.sides):
        yield Flag(name="dependency", text="a submodule", path=file.path)
    for hunk in file.hunks if role in ("source", "generated") else ():
        added, removed = (" ".join(" ".join(file.code(hunk, sign)).split()) for sign in "+-")
        if added != removed and any(_DEFINES_TABLES.search(side.text) for side in file.sides):
            yield Flag(name="schema", text="it defines tables", path=file.path, line=hunk.line)
        for name, pattern in _CODE.items():
            now, before = ([found[0].strip() for found in pattern.finditer(code)] for code in (added, removed))
            if len(now) > len(before) or (now and name == "schema" and added != removed):
                yield Flag(name=name, text=f"adds `{now[0][:60]}`", path=file.path, line=hunk.line)
            elif before and not now and name == "schema":
                yield Flag(name=name, text=f"removes `{before[0][:60]}`", path=file.path, line=hunk.line)
    for hunk in file.hunks if role in ("source", "test") else ():
        if any(row.sign == "+" and _SILENCES_A_FILE.search(row.text) for row in hunk.rows):
            yield Flag(name="checks-changed", text="turns a checker off", path=file.path, line=hunk.line)


def dependency_flags(files: Sequence[File], around: Surroundings) -> Iterator[Flag]:
    return package_flags([file for file in files if not _goes_with_its_folder(file, around)])


def deletes_data(code: str) -> bool:
    return bool(_CODE["deletion"].search(" ".join(code.split())))


def _goes_with_its_folder(file: File, around: Surroundings) -> bool:
    """True for a file deleted along with its whole example folder, whose settings never affected the product."""
    is_example = re.search(r"(?i)(^|/)(examples?|samples?|demos?|templates?|docs?)/", file.path)
    folder = f"{posixpath.dirname(file.path)}/"
    return bool(
        is_example
        and not file.new
        and file.path not in around.scripts
        and not any(path.startswith(folder) for path in around.paths)
    )


def _by_name(file: File, role: Role, around: Surroundings) -> Iterator[Flag]:
    names, parts = around.names(file), manifest_parts(file)
    if parts and (keys := parts[1]):
        yield Flag(name="checks-changed", text=", ".join(keys[:3]) + (" and more" if keys[3:] else ""), path=file.path)
    for flag, patterns in _PATHS.items():
        applies = flag == "checks-changed" or role not in ("test", "prose") or (flag, role) == ("dependency", "test")
        named = any(matcher(patterns).match_files(names)) or (flag == "checks-changed" and touches_ci([file], around))
        if applies and named and not (parts and flag == "checks-changed"):
            yield Flag(name=flag, path=file.path)
    if any(not holds_tests(name) and {name, name.partition("/")[0] + "/"} & set(around.scripts) for name in names):
        yield Flag(name="checks-changed", text="a check runs it", path=file.path)
    if set(file.paths) & set(around.instructions) and not any(matcher(INSTRUCTION_FILES).match_files(names)):
        yield Flag(name="checks-changed", text="agents are given it as instructions", path=file.path)
    if set(names) & set(around.deploys):
        yield Flag(name="checks-changed", text="staging runs it", path=file.path)
