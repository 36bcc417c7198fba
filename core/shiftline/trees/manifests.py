"""The files that decide what set-up installs. Set-up is repeated when one of them changes."""

import posixpath
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from shiftline.config.globs import Matcher, escape_glob, matcher
from shiftline.config.product import ProductSettings
from shiftline.ecosystems import ECOSYSTEMS, LOCK_FILES, every
from shiftline.git import Git

_MANIFESTS = (*LOCK_FILES, *every(lambda ecosystem: (*ecosystem.files.manifests, *ecosystem.files.install_settings)))
_DESCRIPTION = re.compile(r"(?i)(readme|licen[cs]e|copying|notice|authors|changelog|changes|history)(\.(md|rst|txt))?")
# The file in which a program finds the commands that it runs.
_READS = {"make": "Makefile", "just": "justfile"} | {
    program: packages.scripts.manifest
    for packages in (ecosystem.packages for ecosystem in ECOSYSTEMS)
    for program in packages.programs
    if packages.scripts
}


def is_manifest(product: ProductSettings, path: str) -> bool:
    """Whether `path` is a manifest. In a monorepo it must be in or above the product's folder, or named by set-up."""
    return _manifests(product.folder, product.setup, *product.manifests).match_file(path)


def manifests_in(git: Git, product: ProductSettings, commit: str) -> Mapping[str, str]:
    """The manifests in a commit's listing."""
    return git.select(commit, _selector(product.folder, product.setup, *product.manifests))


@lru_cache(maxsize=16)
def _selector(*settings: str) -> Callable[[str, str], bool]:
    matches = _manifests(*settings).match_file
    return lambda path, _: matches(path)


def is_read_by_name(product: ProductSettings, path: str) -> bool:
    """Whether tools open this file by its name, as with a manifest, and not by listing its folder."""
    return is_manifest(product, path) or is_description(path) or "/.git" in f"/{path}"


@lru_cache(maxsize=16)
def _manifests(folder: str, setup: str, *declared: str) -> Matcher:
    if not folder:
        return matcher([*_MANIFESTS, *declared])
    folders = {*map(str, PurePosixPath(folder).parents), *named_by(setup, folder)}
    prefixes = [f"/{escape_glob(folder)}/**/"]
    prefixes += ["/" if other == "." else f"/{escape_glob(other)}/" for other in sorted(folders)]
    patterns = [prefix + pattern.removeprefix("**/") for prefix in prefixes for pattern in _MANIFESTS]
    return matcher([*patterns, *declared])


def is_description(path: str) -> bool:
    """Whether `path` is a README or similar, which an installer copies only into the package's description."""
    return _DESCRIPTION.fullmatch(posixpath.basename(path)) is not None


def named_by(command: str, folder: str = "") -> set[str]:
    """The paths that `command` may refer to, from the root or from `folder`. `make` refers to `Makefile`."""
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
    words |= {_READS[word] for word in words if word in _READS}
    if not folder:
        return words
    return {posixpath.normpath(posixpath.join(start, word)) for word in words for start in ("", folder)}
