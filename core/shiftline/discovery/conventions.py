"""What the product expects of its surroundings: an `.env` file, registry secrets, a database and commit subjects."""

import os
import re
import shlex

from shiftline.ecosystems import any_of, every
from shiftline.ecosystems.common.product_files import ProductFiles
from shiftline.shell.paths import join, upwards

_ENV_EXAMPLE = re.compile(r"(\.env(?:\.(?:test|testing|local))?)[.-](?:example|sample|dist|template)")
_SECRET_FILES = any_of(lambda ecosystem: ecosystem.packages.downloads.secret_files)
NOT_SECRET = ("HOME", "PWD", "PATH", "USER", "CI", "PROJECT_ROOT")
_CONVENTIONAL = re.compile(r"(feat|fix|docs|style|refactor|perf|tests?|build|ci|chore|revert)(\([^)]*\))?!?: \S")
_MOSTLY = 0.7
_FEWEST_SUBJECTS = 5


def env_file_copies(files: ProductFiles, folders: list[str]) -> list[str]:
    """Commands that make each ignored `.env` from its committed example."""
    copies: dict[str, str] = {}
    for folder in folders:
        for name in files.matching(_ENV_EXAMPLE.pattern, folder):
            target = join(folder, _ENV_EXAMPLE.sub(r"\1", name))
            if target not in files and files.is_ignored(target):
                copies.setdefault(target, shlex.join(["cp", join(folder, name), target]))
    return list(copies.values())


def registry_secrets(files: ProductFiles, folders: list[str]) -> list[str]:
    """The variables that package managers' settings read. One with a default counts only if it is set."""
    names = []
    for folder in dict.fromkeys(parent for start in folders for parent in upwards(start)):
        for path in files.matching(_SECRET_FILES, folder):
            text = re.sub(r"(?m)^\s*[#;].*", "", files.text(join(folder, path)))
            for name, optional in re.findall(r"\$\{(?:env\.)?([A-Za-z_]\w*)(:?-[^}]*|\?)?\}", text):
                if name not in NOT_SECRET and (not optional or name in os.environ):
                    names.append(name)
    return list(dict.fromkeys(names))


def uses_postgres(files: ProductFiles, folders: list[str]) -> bool:
    return any(
        re.search(drivers, files.text(join(folder, name)))
        for manifests, drivers in every(lambda ecosystem: ecosystem.discovery.postgres.items())
        for folder in folders
        for name in files.matching(manifests, folder)
    )


def uses_conventional_commits(files: ProductFiles, subjects: list[str]) -> bool:
    """Whether a tool enforces them, or most of the recent `subjects` follow them."""
    settings = files.matching(r"(\.commitlintrc|commitlint\.config|\.cz)(\.\w+)?|\.pre-commit-config\.yaml")
    enforced = r"config-conventional|conventional-pre-commit|cz_conventional_commits"
    settings += every(lambda ecosystem: ecosystem.files.formats)
    if any(re.search(enforced, files.text(path)) for path in settings):
        return True
    following = sum(bool(_CONVENTIONAL.match(subject)) for subject in subjects)
    return len(subjects) >= _FEWEST_SUBJECTS and following >= _MOSTLY * len(subjects)
