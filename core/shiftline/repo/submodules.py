"""Submodules. The host fetches them from the addresses of a trusted commit, and trees get them offline."""

import hashlib
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from shiftline.disk import replace_file
from shiftline.git import Git
from shiftline.git.creating import create_repository, object_format
from shiftline.git.objects import SUBMODULE
from shiftline.git.repositories import git_folder_of
from shiftline.log import log
from shiftline.repo.lfs import RETRY_SECONDS
from shiftline.repo.source import ProductRepository, is_remote
from shiftline.secrets import without_login

_DEEPEST = 10
_FETCH = ("fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow", "--no-auto-gc")


@dataclass(frozen=True)
class Submodule:
    """`path` is from the product's root. `store` is None if it has no trusted address, or is marked `update = none`."""

    path: str
    commit: str
    store: Path | None = None
    problem: str = ""

    @property
    def available(self) -> bool:
        return bool(self.store) and not self.problem


@dataclass(frozen=True)
class _Parent:
    """A repository that may have submodules. `checkout` is the operator's copy of it, if they have one."""

    git: Git
    address: str
    checkout: Path | None
    prefix: str = ""
    depth: int = 0


class Submodules:
    def __init__(self, state: Path, source: ProductRepository) -> None:
        self._folder = state / "submodules"
        self._source = source

    def of(self, commit: str, trusted: str, *, retry: bool = False) -> list[Submodule]:
        """A commit's submodules, parents first, fetched if need be. Every address is read from `trusted`."""
        if not gitlinks(self._source.mirror, commit):
            return []
        local = self._source.local
        product = _Parent(self._source.mirror, self._source.upstream(), local.folder if local else None)
        return list(self._below(product, commit, trusted, retry))

    def filled(self, commit: str, trusted: str) -> list[str]:
        """The paths of the submodules whose files are available to a tree."""
        return [module.path for module in self.of(commit, trusted) if module.available]

    def _below(self, parent: _Parent, commit: str, trusted: str | None, retry: bool) -> Iterator[Submodule]:
        links = gitlinks(parent.git, commit) if parent.depth < _DEEPEST else {}
        declared = declared_in(parent.git, trusted) if trusted and links else {}
        for path, wanted in links.items():
            entry = declared.get(path, {})
            if not (trusted and entry.get("url")) or entry.get("update") == "none":
                yield Submodule(parent.prefix + path, wanted)
                continue
            address = resolve_address(parent.address, entry["url"])
            store = parent.git.at(self._folder / f"{hashlib.sha256(address.encode()).hexdigest()[:16]}.git")
            checkout = (
                parent.checkout / path if parent.checkout and (parent.checkout / path / ".git").exists() else None
            )
            child = _Parent(store, address, checkout, f"{parent.prefix}{path}/", parent.depth + 1)
            problem = self._fetch(parent, child, entry["name"], wanted, retry)
            yield Submodule(parent.prefix + path, wanted, store.folder, problem)
            if not problem:
                # A change may move a submodule, but the addresses inside it are still those of the trusted version.
                theirs = gitlinks(parent.git, trusted).get(path)
                if theirs and theirs != wanted and self._fetch(parent, child, entry["name"], theirs, retry):
                    theirs = None
                yield from self._below(child, wanted, theirs, retry)

    def _fetch(self, parent: _Parent, child: _Parent, name: str, commit: str, retry: bool) -> str:
        """Fetch a submodule's commit. Returns "" or the cause of failure, which is cached unless `retry`."""
        store, pin = child.git, f"refs/pinned/{commit}"
        store.folder.mkdir(parents=True, exist_ok=True)
        failure = store.folder / "failures" / commit
        with FileLock(store.folder.with_suffix(".lock"), poll_interval=0.01):
            if git_folder_of(store.folder) and store.resolve(pin):
                return ""
            create_repository(store, commit, "--bare")
            if not retry and failure.exists() and time.time() - failure.stat().st_mtime < RETRY_SECONDS:
                return failure.read_text()
            git, cause = replace(store, config=self._source.access()), ""
            for address, is_operators in self._addresses(parent, child, name).items():
                # As in git itself, a repository from another host cannot name a folder of this machine.
                env = {} if is_operators or not is_remote(parent.address) else {"GIT_PROTOCOL_FROM_USER": "0"}
                refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
                reply = git.attempt(*_FETCH, "--prune", "--", address, *refs, env=env)
                if reply.code == 0:
                    reply = git.attempt(*_FETCH, "--", address, f"{commit}:{pin}", env=env)
                if reply.code == 0:
                    return ""
                cause = f"{commit[:7]} cannot be fetched from {without_login(address)}: {reply.cause}"
            log.warning("the submodule %s stays empty: %s", child.prefix, cause)
            replace_file(failure, cause.encode())
            return cause

    def _addresses(self, parent: _Parent, child: _Parent, name: str) -> dict[str, bool]:
        """The addresses to try, in order, each with whether the operator chose it. A local checkout comes first."""
        addresses = {str(child.checkout): True} if child.checkout else {}
        if parent.checkout and (
            configured := dict(parent.git.at(parent.checkout).settings()).get(f"submodule.{name}.url")
        ):
            addresses[configured] = True
        return addresses | {child.address: addresses.get(child.address, False)}


def gitlinks(git: Git, commit: str) -> dict[str, str]:
    """The commit that each submodule is at."""
    return {path: entry.split()[2] for path, entry in git.select(commit, _is_gitlink).items()}


def _is_gitlink(path: str, entry: str) -> bool:
    return entry.startswith(SUBMODULE)


def declared_in(git: Git, commit: str) -> dict[str, dict[str, str]]:
    """The entries of a commit's `.gitmodules`, by path."""
    entries: dict[str, dict[str, str]] = {}
    listed = git.attempt("config", "--no-includes", "--blob", f"{commit}:.gitmodules", "--list", "-z").out
    for key, _, value in (setting.partition("\n") for setting in listed.split("\0")):
        if key.startswith("submodule."):
            name, _, field = key.removeprefix("submodule.").rpartition(".")
            entries.setdefault(name, {})[field] = value
    return {entry["path"].rstrip("/"): entry | {"name": name} for name, entry in entries.items() if "path" in entry}


def resolve_address(parent: str, address: str) -> str:
    """An address that starts with ./ or ../ is relative to the parent repository's."""
    if not address.startswith(("./", "../")):
        return address
    parent, separator = parent.rstrip("/").removesuffix("/.git"), "/"
    while address.startswith(("./", "../")):
        step, _, address = address.partition("/")
        if step == "..":
            if "/" not in parent:
                separator = ":"
            parent = parent.rpartition(separator)[0]
    return f"{parent}{separator}{address}"


def stores_of(submodules: Sequence[Submodule]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(module.store for module in submodules if module.store and module.available))


def check_out_script(submodules: Sequence[Submodule], *, history: bool = False) -> str:
    """Fills each available submodule from its store, with one commit or with its branches and tags."""
    lines = ["set -e"]
    for module in (module for module in submodules if module.available):
        path, store = shlex.quote(f"./{module.path}"), shlex.quote(str(module.store))
        refs = "'+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tags/*'" if history else "--depth=1"
        lines += [
            "git config submodule.active .",
            f"git init --quiet --template= --object-format={object_format(module.commit)} {path}",
            f"git -C {path} config submodule.active .",
            f"git -C {path} {' '.join(_FETCH)} --no-tags {store} refs/pinned/{module.commit} {refs}",
            f"git -C {path} checkout --quiet --force --detach {module.commit}",
        ]
    return "\n".join(lines)
