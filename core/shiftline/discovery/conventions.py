"""What the product expects of its surroundings: an `.env` file, secrets, a database, a web server, commit subjects."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from shiftline.ecosystems import ECOSYSTEMS, any_of, every
from shiftline.ecosystems.common.product_files import ProductFiles
from shiftline.ecosystems.common.project import HOST, Project, Site, within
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


def uses_conventional_commits(files: ProductFiles, subjects: list[str]) -> bool:
    """Whether a tool enforces them, or most of the recent `subjects` follow them."""
    settings = files.matching(r"(\.commitlintrc|commitlint\.config|\.cz)(\.\w+)?|\.pre-commit-config\.yaml")
    enforced = r"config-conventional|conventional-pre-commit|cz_conventional_commits"
    settings += every(lambda ecosystem: ecosystem.files.formats)
    if any(re.search(enforced, files.text(path)) for path in settings):
        return True
    following = sum(bool(_CONVENTIONAL.match(subject)) for subject in subjects)
    return len(subjects) >= _FEWEST_SUBJECTS and following >= _MOSTLY * len(subjects)


def browser_settings(files: ProductFiles, folder: str, projects: Sequence[Project]) -> dict[str, Any]:
    """The `[browser]` table, which is empty for a product that has no pages."""
    # Front ends are listed after back ends, and theirs are the pages that people see.
    sites = [
        site for ecosystem in ECOSYSTEMS[::-1] for project in projects for site in ecosystem.discovery.sites(project)
    ]
    site = next(iter([*sites, *_static(files, folder)]), None)
    if not site:
        return {}
    hidden = {"hide": list(site.hide)} if site.hide else {}
    return {"start": site.start, "url": f"http://{HOST}:{site.port}", "pages": ["/"], **hidden}


def _static(files: ProductFiles, folder: str) -> Iterator[Site]:
    """Sites that only serve an `index.html`. Beside a manifest or a generator's settings it is likely a template."""
    manifests = [manager.manifests[0] for manager in every(lambda ecosystem: ecosystem.packages.managers)]
    if any(join(folder, name) in files for name in (*manifests, "_config.yml")):
        return
    for place in (join(folder, name) for name in ("", "public", "site", "www")):
        if join(place, "index.html") in files:
            yield Site(within(place, f"python3 -m http.server 8000 --bind {HOST}"), 8000)
