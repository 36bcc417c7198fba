"""Git LFS. Trees hold the content, commits hold pointers, and the objects are kept beside the mirror's own."""

import hashlib
import re
import shutil
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from shiftline.disk import replace_file
from shiftline.errors import Later
from shiftline.git import Git
from shiftline.log import log
from shiftline.repo.source import ProductRepository

# This script enables LFS in a tree. An object that the host could not fetch stays a pointer.
ENABLE_FILTER = """if git lfs version >/dev/null 2>&1; then
    git config filter.lfs.process 'git-lfs filter-process'; git config lfs.skipDownloadErrors true
fi"""
RETRY_SECONDS = 300
_MAX_POINTER_BYTES = 1024
_VERSION = "version https://git-lfs.github.com/spec/v1"
_POINTER = re.compile(rb"version \S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d+)\s*")
_OBJECTS_PER_PUSH = 200


@dataclass(frozen=True)
class Pointer:
    oid: str
    size: int

    @classmethod
    def parse(cls, blob: bytes) -> "Pointer | None":
        found = _POINTER.fullmatch(blob) if len(blob) <= _MAX_POINTER_BYTES else None
        return cls(found[1].decode(), int(found[2])) if found else None

    @classmethod
    def to(cls, content: bytes) -> "Pointer":
        return cls(hashlib.sha256(content).hexdigest(), len(content))

    def file_in(self, store: Path) -> Path:
        return store / "objects" / self.oid[:2] / self.oid[2:4] / self.oid

    def __str__(self) -> str:
        return f"{_VERSION}\noid sha256:{self.oid}\nsize {self.size}\n"


def holds_attributes(path: str, entry: str) -> bool:
    return path == ".gitattributes" or path.endswith("/.gitattributes")


def stored_object(mirror: Git, blob: bytes) -> Path | None:
    """The file that a blob points to, if it is a pointer and the mirror has its object."""
    pointer = Pointer.parse(blob)
    file = pointer.file_in(mirror.folder / "lfs") if pointer else None
    return file if file and file.is_file() else None


class LargeFiles:
    """The mirror's LFS objects. `.lfsconfig` is read from its HEAD, the real base, so no change can redirect them."""

    def __init__(self, source: ProductRepository) -> None:
        self._source = source
        self._git = source.mirror
        self.store = source.mirror.folder / "lfs"
        self.tracked = lru_cache(maxsize=8)(self._tracked)

    @cached_property
    def installed(self) -> bool:
        return self._git.attempt("lfs", "version").code == 0

    def used_by(self, commit: str) -> bool:
        """Whether `commit` uses LFS and the host has git-lfs. Without git-lfs, pointers are ordinary files."""
        return self.declared_in(commit) and self.installed

    def declared_in(self, commit: str) -> bool:
        blobs = {entry.split()[2] for entry in self._git.select(commit, holds_attributes).values()}
        return any(b"filter=lfs" in text for text in self._git.contents(blobs, 1_000_000).values())

    def pointers(self, commit: str) -> dict[str, Pointer]:
        return {path: pointer for path, pointer in self.tracked(commit).items() if pointer}

    def missing(self, commit: str) -> dict[str, Pointer]:
        return {path: pointer for path, pointer in self.pointers(commit).items() if not self._has(pointer)}

    def fetch(self, commit: str, *, retry: bool = False) -> str:
        """Get a commit's objects. Returns why some are missing, which is remembered for a while unless `retry`."""
        if self.missing(commit) and (local := self._source.local):
            theirs = _store_of(local)
            for pointer in self.missing(commit).values():
                self._take(pointer, theirs)
        if not (missing := self.missing(commit)):
            return ""
        key = hashlib.sha256(repr(sorted(pointer.oid for pointer in missing.values())).encode()).hexdigest()[:16]
        failure = self.store / "failures" / key
        if not retry and failure.exists() and time.time() - failure.stat().st_mtime < RETRY_SECONDS:
            return failure.read_text()
        reply = self._with_remote(self._source.upstream()).attempt("lfs", "fetch", "origin", commit)
        if not self.missing(commit):
            return ""
        cause = reply.cause if reply.code else "The LFS settings exclude them."
        log.warning("some Git LFS files of %s stay pointers: %s", commit[:7], cause)
        replace_file(failure, cause.encode())
        return cause

    def provide(self, commits: Iterable[str], git_folder: Path) -> None:
        """Copy these commits' objects into a repository that nothing has run in yet."""
        for commit in commits:
            self.fetch(commit)
            self.copy(self.pointers(commit).values(), git_folder / "lfs")

    def collect(self, base: str, commit: str, repo: Path) -> str:
        """Keep the content of a change's LFS files from the workspace `repo`. Returns a tree with pointers for them."""
        before, after = self._git.listing(base), self._git.listing(commit)
        blobs: dict[str, str | None] = {}
        for path, pointer in self.tracked(commit).items():
            if before.get(path) == after[path]:
                continue
            if pointer is None:
                if content := self._content(after[path]):
                    pointer = Pointer.to(content)
                    replace_file(pointer.file_in(self.store), content)
                    blobs[path] = self._git.store(str(pointer))
            elif self.tracked(base).get(path, pointer) is None and Pointer.to(self._content(before[path])) == pointer:
                # The base holds this file raw, and git converted it although nobody edited it.
                blobs[path] = before[path].split()[2]
            elif pointer.file_in(repo / ".git" / "lfs").resolve().is_relative_to(repo.resolve()):
                self._take(pointer, repo / ".git" / "lfs")
        return self._git.tree_with(commit, blobs) if blobs else f"{commit}^{{tree}}"

    def unmerged(self, *revisions: str) -> list[Pointer]:
        """The stored objects that these revisions point to and the base does not."""
        if not self.store.exists():
            return []
        options = ("--objects", "--no-object-names", f"--filter=blob:limit={_MAX_POINTER_BYTES + 1}")
        objects = self._git("rev-list", *options, *revisions, "^HEAD").split()
        pointers = map(Pointer.parse, self._git.contents(objects, _MAX_POINTER_BYTES).values())
        return [pointer for pointer in pointers if pointer and self._has(pointer)]

    def send(self, commit: str, checkout: Git | None = None) -> None:
        """Upload a commit's new objects to the product, or to `checkout`. Call it before pushing the commit."""
        if not (pointers := self.unmerged(commit)):
            return
        local = checkout or self._source.local
        if local:
            self.copy(pointers, _store_of(local))
            # From a checkout, the operator's own push uploads the objects. Nobody pushes from a bare repository.
            if local("rev-parse", "--is-bare-repository") == "false" or not self._git.blob("HEAD", ".lfsconfig"):
                return
        git = self._with_remote(self._source.product.repo)
        for start in range(0, len(pointers), _OBJECTS_PER_PUSH):
            oids = [pointer.oid for pointer in pointers[start : start + _OBJECTS_PER_PUSH]]
            if (reply := git.attempt("lfs", "push", "--object-id", "origin", *oids)).code:
                raise Later(f"git lfs push failed: {reply.cause}")

    def copy(self, pointers: Iterable[Pointer], store: Path) -> None:
        for pointer in pointers:
            if self._has(pointer) and not pointer.file_in(store).exists():
                _copy_verified(pointer, self.store, store)

    def _tracked(self, commit: str) -> dict[str, Pointer | None]:
        """Each file that the commit's attributes put in LFS. One that was committed raw has no pointer."""
        if not self.used_by(commit):
            return {}
        files = {path: entry.split()[2] for path, entry in self._git.listing(commit).items() if entry[:3] == "100"}
        paths = self._git.with_attribute(commit, files, "filter", "lfs")
        blobs = self._git.contents({files[path] for path in paths}, _MAX_POINTER_BYTES)
        return {path: Pointer.parse(blobs.get(files[path], b"")) for path in paths}

    def _content(self, entry: str) -> bytes:
        return self._git.read(entry.split()[2]) or b""

    def _has(self, pointer: Pointer) -> bool:
        return pointer.file_in(self.store).is_file()

    def _take(self, pointer: Pointer, store: Path) -> None:
        file = pointer.file_in(store)
        if not self._has(pointer) and file.is_file() and file.stat().st_size == pointer.size:
            _copy_verified(pointer, store, self.store)

    def _with_remote(self, address: str) -> Git:
        address = f"file://{address}" if address.startswith("/") else address
        return replace(self._git, config=(*self._source.access(), ("remote.origin.url", address)))


def _store_of(git: Git) -> Path:
    common = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    return common / dict(git.settings()).get("lfs.storage", "lfs")


def _copy_verified(pointer: Pointer, source: Path, target: Path) -> None:
    """Copy an object between stores, atomically and only if its content matches its hash."""
    file = pointer.file_in(target)
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        shutil.copyfile(pointer.file_in(source), draft)
        with draft.open("rb") as content:
            intact = hashlib.file_digest(content, "sha256").hexdigest() == pointer.oid
        if intact:
            draft.replace(file)
        else:
            log.warning("the Git LFS object %s in %s is damaged", pointer.oid, source)
    finally:
        draft.unlink(missing_ok=True)
