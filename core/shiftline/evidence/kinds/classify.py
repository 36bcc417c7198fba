"""The kinds of a change, which decide what evidence it needs. A file that fits no narrower kind is `behavior`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from shiftline.browser.style_sheets import STYLE_SUFFIXES
from shiftline.config.globs import matcher
from shiftline.ecosystems import LOCK_FILES, every
from shiftline.evidence.formatting import is_only_formatted
from shiftline.evidence.kinds.configuration import is_configuration
from shiftline.evidence.kinds.documents import changes_active_markup, is_document, is_illustration
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.manifests import manifest_parts
from shiftline.evidence.kinds.migrations import is_migration
from shiftline.evidence.kinds.refactor_words import asks_for_a_refactor, asks_for_formatting
from shiftline.evidence.kinds.translations.formats import runs_code
from shiftline.evidence.kinds.translations.names import catalog_name
from shiftline.git.objects import LINK, SUBMODULE
from shiftline.journal.evidence import ChangeKind, Kinds
from shiftline.repo.diff import File

_PACKAGES = matcher(
    (*LOCK_FILES, *every(lambda ecosystem: (*ecosystem.files.manifests, *ecosystem.files.dependencies)))
)
_PLAIN_FILE = "100644"


def classify(files: Sequence[File], roles: FileRoles, words: str = "") -> Kinds:
    """The kinds of a change. `words` are the operator's own, from `operators_words`."""
    pairs = [(kind, file) for file in files for kind in _kinds_of(file, roles)]
    code = (file for kind, file in pairs if kind == "behavior")
    is_refactor = asks_for_a_refactor(words) or (asks_for_formatting(words) and all(map(is_only_formatted, code)))
    return _kinds(((kind, file.path) for kind, file in pairs), roles, is_refactor)


def planned_kinds(patterns: Sequence[str], roles: FileRoles, words: str = "") -> Kinds:
    """The kinds that a change to these paths, folders and globs is likely to have, before there is a diff."""
    listing = roles.mirror.listing(roles.base)
    paths = []
    for pattern in patterns:
        paths += list(matcher([f"/{pattern.removeprefix('./')}"]).match_files(listing)) or [pattern]
    return _kinds(((_kind_by_name(path, roles), path) for path in paths), roles, asks_for_a_refactor(words))


def _kinds(pairs: Iterable[tuple[ChangeKind, str]], roles: FileRoles, is_refactor: bool) -> Kinds:
    """Prose that the product serves has nothing to refactor, so it stays `behavior`."""
    code: ChangeKind = "refactor" if is_refactor else "behavior"
    files: dict[ChangeKind, list[str]] = defaultdict(list)
    for kind, path in pairs:
        files[code if kind == "behavior" and not roles.is_prose(path) else kind].append(path)
    return Kinds(files=files)


def _kinds_of(file: File, roles: FileRoles) -> set[ChangeKind]:
    """A file has two kinds if it is renamed from one to another, or is a manifest whose settings change too."""
    modes = {side.mode for side in file.sides}
    if SUBMODULE in modes:
        return {"dependency"}
    if modes == {_PLAIN_FILE} and is_illustration(file, roles):
        return {"docs"}
    kinds = {_kind_by_name(path, roles) for path in file.paths}
    if kinds == {"dependency"} and (parts := manifest_parts(file)):
        changed: dict[ChangeKind, list[str]] = {"dependency": parts[0], "config": parts[1]}
        return {kind for kind, keys in changed.items() if keys} or {"behavior"}
    if LINK in modes or (kinds & {"style", "translation", "docs"} and not _is_plain(file, kinds, roles)):
        return (kinds - {"style", "translation", "tests", "docs"}) | {"behavior"}
    return kinds


def _is_plain(file: File, kinds: set[ChangeKind], roles: FileRoles) -> bool:
    """Whether the file holds only what its name says: nothing in it runs, and no tool writes it."""
    if any(side.mode != _PLAIN_FILE for side in file.sides) or roles.of(file) == "generated":
        return False
    if "translation" in kinds:
        names = ((side, catalog_name(side.path)) for side in file.sides)
        return all(name and not runs_code(side.path, side.content or b"", name.language) for side, name in names)
    return not ("docs" in kinds and changes_active_markup(file))


def _kind_by_name(path: str, roles: FileRoles) -> ChangeKind:
    if is_migration(path):
        return "migration"
    if _PACKAGES.match_file(path):
        return "dependency"
    if is_configuration(path, roles):
        return "config"
    if roles.is_test(path):
        return "tests"
    if path.endswith(STYLE_SUFFIXES):
        return "style"
    if catalog_name(path):
        return "translation"
    return "docs" if is_document(path, roles) else "behavior"
