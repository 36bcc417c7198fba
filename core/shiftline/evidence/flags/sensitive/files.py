"""The `sensitive` flags that code raises on a diff, from the operator's paths and from the changed lines."""

import re
from collections.abc import Iterator

from shiftline.config.globs import matcher
from shiftline.evidence.flags.guards import removed_guards
from shiftline.evidence.flags.scope import added_tests
from shiftline.evidence.flags.sensitive.hunks import changes_logic, sensitive_hunks, sensitive_tests
from shiftline.evidence.flags.sensitive.paths import sign_of_file, sign_of_path
from shiftline.evidence.formatting import changes_only_comments, is_only_formatted
from shiftline.evidence.kinds.classify import classify
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.manifests import manifest_parts
from shiftline.evidence.kinds.touches import Surroundings, touches_ci
from shiftline.git.objects import LINK
from shiftline.journal.evidence import SENSITIVE, Flag
from shiftline.repo.diff import File, target_of

_NOT_CODE = (".svg", ".map", "licenses.txt", "licences.txt")


def sensitive_flags(files: list[File], roles: FileRoles, around: Surroundings) -> list[Flag]:
    """The reasons for the flag. New tests count only where the code that they come with gives no reason itself."""
    code = {file.path for file in files if _is_code(file, roles, around)}
    if (found := list(_in_files(files, code, roles, around))) or not code:
        return found
    return [flag for file in files if roles.of(file) == "test" for flag in sensitive_tests(file)]


def _in_files(files: list[File], code: set[str], roles: FileRoles, around: Surroundings) -> Iterator[Flag]:
    for guard in removed_guards(files, roles):
        if guard.about_access:
            yield Flag(name=SENSITIVE, about="access", text=guard.text, path=guard.file.path, line=guard.hunk.line)
    listed = matcher(around.config.evidence.sensitive)
    new_tests = added_tests([file for file in files if listed.match_file(file.path)], roles)
    for file in files:
        names = around.names(file)
        verdicts = [listed.check_file(name).include for name in names]
        found = list(_by_purpose(file))
        if not found and file.path in code:
            found = list(sensitive_hunks(file))
            if not found and verdicts.count(False) < len(names):
                found = list(_by_name(file, names, around.config.product.folder))
        if not (found or any(verdicts)) or _keeps_its_meaning(file):
            continue
        if found:
            yield from found
        elif not (changes_only_comments(file) or file.path in new_tests):
            yield Flag(name=SENSITIVE, text="it is listed in evidence.sensitive", path=file.path)


def _keeps_its_meaning(file: File) -> bool:
    return bool(file.new and file.new.mode != LINK and is_only_formatted(file))


def _by_purpose(file: File) -> Iterator[Flag]:
    new = file.new
    if new and new.mode == LINK and re.match(r"/|\.\.(/|$)|\.git(/|$)", target_of(new.path, new.text)):
        yield Flag(name=SENSITIVE, about="access", text="a link that leads out of the repository", path=file.path)
    elif sign := next(filter(None, map(sign_of_file, file.paths)), None):
        yield Flag(name=SENSITIVE, about=sign.concern, text=sign.subject, path=file.path)


def _by_name(file: File, names: list[str], folder: str) -> Iterator[Flag]:
    sign = next(filter(None, (sign_of_path(name, folder) for name in names)), None)
    if sign and changes_logic(file):
        yield Flag(name=SENSITIVE, about=sign.concern, text=f"its path has {sign}", path=file.path)


def _is_code(file: File, roles: FileRoles, around: Surroundings) -> bool:
    """Whether the file decides what the product does. Tests, texts, pictures, CI and lists of packages do not."""
    if touches_ci([file], around):
        return False
    if roles.of(file) not in ("source", "generated") or file.path.endswith(_NOT_CODE) or manifest_parts(file):
        return False
    is_picture = file.binary and re.search(r"(?i)\.(png|jpe?g|gif|webp|avif|ico)$", file.path)
    return not is_picture and bool(classify([file], roles).paths("behavior", "config", "migration"))
