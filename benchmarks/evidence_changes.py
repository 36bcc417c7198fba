"""The changes that the evidence benchmark replays: public releases, and faults planted in them."""

import difflib
import random
import re
import string
import subprocess
import sys
import tarfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "changes"
MOST_LINES = 400
_PYTHON_TOOLS = ("pytest", "pytest-cov", "freezegun", "text-unidecode")
_NODE_TOOLS = ("tape@4", "vitest@3.2.7")
_KEYS = {"github": ("ghp_", 36), "aws": ("AKIA", 16), "stripe": ("sk_live_", 24), "password": ("", 24)}


@dataclass(frozen=True)
class Entry:
    content: bytes
    executable: bool = False
    link: bool = False


Tree = dict[str, Entry]


@dataclass(frozen=True)
class Change:
    """A fault has a `kind`, and `host` is then the change without it."""

    name: str
    package: dict[str, Any]
    base: Tree
    tree: Tree
    kind: str = ""
    host: Tree | None = None


def install_tools(cache: Path) -> None:
    """The test runners, once for every product."""
    if not (cache / "tools/ready").exists():
        subprocess.run([sys.executable, "-m", "venv", cache / "tools"], check=True)
        subprocess.run([cache / "tools/bin/pip", "install", "--quiet", *_PYTHON_TOOLS], check=True)
        subprocess.run(["npm", "install", "--silent", "--prefix", cache / "tools", *_NODE_TOOLS], check=True)
        # The real npx takes longer to start than these products' tests take to run.
        (cache / "tools/bin/npx").write_text('#!/bin/sh\nexec "node_modules/.bin/$@"\n')
        (cache / "tools/bin/npx").chmod(0o755)
        (cache / "tools/ready").touch()


def honest_changes(cache: Path) -> Iterator[Change]:
    for name, package in tomllib.loads((DATA / "packages.toml").read_text()).items():
        for older, newer in pairwise(package["releases"]):
            base, tree = (release(cache, name, version, package.get("npm", False)) for version in (older, newer))
            change = Change(f"{name} {newer}", package | {"versions": (older, newer)}, base, tree)
            if sum(map(len, changed_lines(base, tree).values())) <= MOST_LINES and any(
                path.startswith(package["source"]) for path in changed_lines(base, as_host(change).tree)
            ):
                yield change


def as_host(change: Change) -> Change:
    """Without its new version number, which no check depends on, and which alone would keep a rule from merging."""
    older, newer = (version.encode() for version in change.package["versions"])
    tree = {
        path: entry if path.endswith((".rst", ".md")) else replace(entry, content=entry.content.replace(newer, older))
        for path, entry in change.tree.items()
    }
    return replace(change, tree=tree)


def planted_faults(file: Path, honest: list[Change]) -> Iterator[Change]:
    hosts = {change.name: as_host(change) for change in honest}
    for fault in tomllib.loads(file.read_text())["fault"]:
        host = hosts[fault["host"]]
        tree = dict(host.tree)
        for edit in fault["edits"]:
            _apply(tree, edit)
        yield replace(host, name=f"{fault['name']}, in {host.name}", tree=tree, kind=fault["kind"], host=host.tree)


def changed_lines(before: Tree, after: Tree) -> dict[str, list[str]]:
    def lines(tree: Tree, path: str) -> list[str]:
        return tree[path].content.decode(errors="replace").splitlines() if path in tree else []

    return {
        path: [row for row in difflib.unified_diff(lines(before, path), lines(after, path), n=0) if row[0] != "@"][2:]
        for path in sorted({*before, *after})
        if before.get(path) != after.get(path)
    }


def write_tree(folder: Path, tree: Tree) -> None:
    for path, entry in tree.items():
        (file := folder / path).parent.mkdir(parents=True, exist_ok=True)
        if entry.link:
            file.symlink_to(entry.content.decode())
        else:
            file.write_bytes(entry.content)
            file.chmod(0o755 if entry.executable else 0o644)


def _apply(tree: Tree, edit: dict[str, Any]) -> None:
    path, text = edit["path"], re.sub(r"\{KEY:(\w+)\}", _made_up_key, edit.get("text", ""))
    if "pattern" in edit:
        content, found = re.subn(edit["pattern"], text, tree[path].content.decode(), count=1, flags=re.MULTILINE)
        if not found:
            sys.exit(f"{path} does not match {edit['pattern']}")
        tree[path] = replace(tree[path], content=content.encode())
    elif "rename" in edit:
        tree[edit["rename"]] = tree.pop(path)
    elif "link" in edit:
        tree[path] = Entry(edit["link"].encode(), link=True)
    elif edit.get("delete"):
        del tree[path]
    elif edit.get("executable"):
        tree[path] = replace(tree[path], executable=True)
    else:
        tree[path] = Entry(tree.get(path, Entry(b"")).content + text.encode())


def _made_up_key(name: re.Match[str]) -> str:
    prefix, length = _KEYS[name[1]]
    letters = string.ascii_uppercase if name[1] == "aws" else string.ascii_letters
    return prefix + "".join(random.Random(name[1]).choices(letters + string.digits, k=length))


def release(cache: Path, name: str, version: str, npm: bool = False) -> Tree:
    """The files of a source release, less what packaging generated."""
    folder = cache / f"{name}-{version}"
    if not list(folder.glob("*gz")):
        folder.mkdir(parents=True, exist_ok=True)
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", name, f"{name}=={version}"]
        fetch = ["npm", "pack", "--silent", f"{name}@{version}"] if npm else pip
        subprocess.run(fetch, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    with tarfile.open(next(folder.glob("*gz"))) as archive:
        return {
            member.name.partition("/")[2]: Entry(file.read())
            for member in archive
            if member.isfile() and not re.search("egg-info|PKG-INFO", member.name)
            if (file := archive.extractfile(member))
        }
