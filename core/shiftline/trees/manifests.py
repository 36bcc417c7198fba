"""The files that decide what set-up installs. Set-up is repeated when one of them changes."""

import posixpath
import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from shiftline.config import Product
from shiftline.config.globs import matcher

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MANIFESTS = (
    # Poetry, uv, PDM, Pipenv, yarn, Cargo, Bundler, Composer and Mix all name their lock file so.
    "*.lock",
    "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "*requirements*.in", "**/requirements/*.txt",
    "constraints*.txt", "Pipfile", ".python-version", "poetry.toml", "uv.toml",
    "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-*.yaml", ".pnpmfile.cjs", ".nvmrc",
    ".node-version", ".npmrc", ".yarnrc", ".yarnrc.yml", "**/.yarn/patches/*", "**/.yarn/releases/*",
    "**/patches/*.patch", "bun.lockb",
    "Cargo.toml", "rust-toolchain", "rust-toolchain.toml", "**/.cargo/config.toml",
    "go.mod", "go.sum", "go.work", "go.work.sum",
    "Gemfile", "gems.rb", "gems.locked", "*.gemspec", ".ruby-version", "**/.bundle/config",
    "composer.json",
    "pom.xml", "**/.mvn/*", "*.gradle", "*.gradle.kts", "gradle.properties", "*gradle.lockfile",
    "**/gradle/*.versions.toml", "**/gradle/wrapper/gradle-wrapper.properties",
    "mix.exs", ".tool-versions",
)  # fmt: skip
_DESCRIPTION = re.compile(r"(?i)(readme|licen[cs]e|copying|notice|authors|changelog|changes|history)(\.(md|rst|txt))?")
_READS = {"make": "Makefile", "just": "justfile", **dict.fromkeys(("npm", "pnpm", "yarn"), "package.json")}


def is_manifest(product: Product, path: str) -> bool:
    """In a monorepo, only those in the product's folder, directly above it, or in a folder that set-up names."""
    return _manifests(product.folder, product.setup, *product.manifests).match_file(path)


def is_read_by_name(product: Product, path: str) -> bool:
    """Tools look for such a file by its name, and not because they take all that a folder holds."""
    return is_manifest(product, path) or is_description(path) or "/.git" in f"/{path}"


@lru_cache(maxsize=16)
def _manifests(folder: str, setup: str, *declared: str) -> "GitIgnoreSpec":
    if not folder:
        return matcher([*MANIFESTS, *declared])
    folders = {*map(str, PurePosixPath(folder).parents), *named_by(setup, folder)}
    prefixes = [f"/{escape_glob(folder)}/**/"]
    prefixes += ["/" if other == "." else f"/{escape_glob(other)}/" for other in sorted(folders)]
    patterns = [prefix + pattern.removeprefix("**/") for prefix in prefixes for pattern in MANIFESTS]
    return matcher([*patterns, *declared])


def declared_manifests(product: Product) -> "GitIgnoreSpec":
    return matcher(product.manifests)


def is_description(path: str) -> bool:
    """An installer copies such a file into a package's description, where an edit changes no result."""
    return _DESCRIPTION.fullmatch(posixpath.basename(path)) is not None


def named_by(command: str, folder: str = "") -> set[str]:
    """The paths that a command may name, outright or by the program that it starts, from the root or from `folder`."""
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
    words |= {_READS[word] for word in words if word in _READS}
    if not folder:
        return words
    return {posixpath.normpath(posixpath.join(start, word)) for word in words for start in ("", folder)}


def escape_glob(path: str) -> str:
    return re.sub(r"([*?\[\\])", r"\\\1", path)
