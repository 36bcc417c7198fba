"""The line's own bare copy of the product, where every diff and merge happens."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from shiftline.config import Product
from shiftline.errors import Later, ShiftlineError
from shiftline.git import LINE_IDENTITY, Git
from shiftline.journal.evidence import FileChange
from shiftline.redact import secrets_in, without_login

BASE = "shiftline-base"
_STALE_LOCK_SECONDS = 60
_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv")


def branch_of(ticket: str) -> str:
    return f"shiftline/{ticket}"


class Mirror:
    """The product's address is never stored here, since clones of the mirror go into sandboxes."""

    def __init__(self, state: Path, product: Product) -> None:
        self.product = product
        self.git = Git(state / "mirror.git")
        self._lock = FileLock(state / "mirror.lock", poll_interval=0.01)

    def fetch_base(self) -> str:
        """The commit at the tip of the product's base branch."""
        with self._lock:
            if not (self.git.folder / "objects" / "pack").exists():
                self.git.folder.mkdir(parents=True, exist_ok=True)
                self.git("init", "--quiet", "--bare", "--template=", f"--initial-branch={BASE}")
            return self._fetch(self.product.base, f"refs/heads/{BASE}")

    def fetch_branch(self, ticket: str) -> str | None:
        """The tip of the ticket's branch in the product, if it is there."""
        listed = self._reach("ls-remote", "--", self.product.repo, f"refs/heads/{branch_of(ticket)}")
        return self._fetch(branch_of(ticket), f"refs/theirs/{ticket}") if listed else None

    def branches(self) -> dict[str, str]:
        """The tip of each ticket's branch in the product."""
        prefix = f"refs/heads/{branch_of('')}"
        rows = map(str.split, self._reach("ls-remote", "--", self.product.repo, f"{prefix}*").splitlines())
        return {ref.removeprefix(prefix): commit for commit, ref in rows if ref.startswith(prefix)}

    def push(self, commit: str, branch: str, expected: str | None) -> None:
        """Move a branch of the product, or with no `commit` delete it, unless it is no longer at `expected`."""
        ref = f"refs/heads/{branch}"
        self._reach(
            "push", "--quiet", f"--force-with-lease={ref}:{expected or ''}", "--", self.product.repo, f"{commit}:{ref}"
        )

    def tip(self, ticket: str) -> str | None:
        return self.git.resolve(f"refs/heads/{branch_of(ticket)}")

    def keep(self, name: str, commit: str) -> None:
        with self._lock:
            self.git("update-ref", f"refs/heads/{branch_of(name)}", commit)

    def pin(self, commit: str) -> None:
        """Keep a commit that is on no branch."""
        self.git("update-ref", f"refs/pinned/{commit}", commit)

    def forget(self, ticket: str) -> None:
        with self._lock:
            for ref in (f"refs/heads/{branch_of(ticket)}", f"refs/theirs/{ticket}", f"refs/incoming/{ticket}"):
                self.git("update-ref", "-d", ref)

    def receive(self, bundle: Path, ref: str, ticket: str) -> str:
        """Read one commit from a bundle that came out of a sandbox."""
        with self._lock:
            checked = {
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": "transfer.fsckObjects",
                "GIT_CONFIG_VALUE_0": "true",
            }
            options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
            self.git("fetch", *options, str(bundle), f"+{ref}:refs/incoming/{ticket}", env=checked)
            return self.git("rev-parse", "--verify", f"refs/incoming/{ticket}^{{commit}}")

    def clone(self, folder: Path, *, whole: bool = False) -> None:
        """A separate repository with no files checked out, or a `whole` second mirror. It shares no object file."""
        kind = "--mirror" if whole else "--no-checkout"
        with self._lock:
            self.git("clone", "--quiet", kind, "--no-hardlinks", "--template=", ".", str(folder.absolute()))
        Git(folder)("config", "--remove-section", "remote.origin")

    def check_out_alone(self, commit: str, folder: Path) -> None:
        """A repository for the host. It holds this commit's history, and so none of the unmerged work."""
        folder.mkdir(parents=True)
        git = Git(folder)
        git("init", "--quiet", "--template=")
        git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", str(self.git.folder), commit)
        git("checkout", "--quiet", "-B", self.product.base, commit)
        git("remote", "add", "origin", self.product.repo)

    def clear_locks(self) -> None:
        """A git that was killed leaves its lock. One that lives holds it for moments."""
        for lock in [*self.git.folder.glob("*.lock"), *(self.git.folder / "refs").rglob("*.lock")]:
            with suppress(FileNotFoundError):
                if lock.stat().st_mtime < time.time() - _STALE_LOCK_SECONDS:
                    lock.unlink()

    def fork_point(self, commit: str) -> str:
        """The newest commit of the base, as last fetched, that `commit` holds."""
        found = self.git.attempt("merge-base", f"refs/heads/{BASE}", commit).out.strip()
        if not found:
            raise ShiftlineError(f"Commit {commit[:7]} shares no history with {self.product.base}.")
        return found

    def merge_tree(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, and the paths that conflict."""
        reply = self.git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        tree, *conflicts = reply.out.rstrip("\0").split("\0")
        if reply.code not in (0, 1) or not tree:
            raise ShiftlineError(f"git merge-tree failed (it needs git 2.38 or later): {reply.cause}")
        return tree, (conflicts or ["(a renamed folder)"]) if reply.code else []

    def undone(self, onto: str, base: str, commit: str) -> tuple[str, list[str]]:
        """As `merge_tree`, of `onto` and the reverse of a change. Git before 2.40 must be given a history for that."""
        root = self.commit(f"{commit}^{{tree}}", [], "the change")
        return self.merge_tree(*(self.commit(f"{side}^{{tree}}", [root], side) for side in (onto, base)))

    def commit(self, tree: str, parents: list[str], message: str, identity: Mapping[str, str] = LINE_IDENTITY) -> str:
        flags = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", "--no-gpg-sign", tree, *flags, stdin=message, env=identity)

    def changes(self, base: str, commit: str) -> list[FileChange]:
        rows = (row.split("\t", 2) for row in self.git.names(*_DIFF, "--numstat", "--no-renames", "-z", base, commit))
        return [
            FileChange(
                path=path, added=int(added.strip("-") or 0), removed=int(removed.strip("-") or 0), binary=added == "-"
            )
            for added, removed, path in rows
        ]

    def diff(self, base: str, commit: str) -> str:
        return self.git(*_DIFF, "--patch", "--find-renames", base, commit)

    def leaks(self, base: str, commit: str) -> list[str]:
        """The files to which a change adds a secret that this process knows."""
        if not secrets_in(self.git(*_DIFF, "--patch", "--text", "--unified=0", base, commit)):
            return []
        return [
            change.path
            for change in self.changes(base, commit)
            if secrets_in(self.text(commit, change.path) or "") - secrets_in(self.text(base, change.path) or "")
        ]

    def listing(self, commit: str) -> dict[str, str]:
        """Each path in a commit, with its mode, type and object id."""
        rows = (row.split("\t", 1) for row in self.git.names("ls-tree", "-r", "-z", commit))
        return {path: entry for entry, path in rows}

    def text(self, commit: str, path: str) -> str | None:
        reply = self.git.attempt("cat-file", "blob", f"{commit}:{path}")
        return None if reply.code else reply.out

    def _fetch(self, branch: str, ref: str) -> str:
        with self._lock:
            options = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow")
            self._reach("fetch", *options, "--", self.product.repo, f"+refs/heads/{branch}:{ref}")
            return self.git("rev-parse", "--verify", ref)

    def _reach(self, *args: str) -> str:
        reply = self.git.attempt(*args)
        if reply.code:
            raise Later(f"git {args[0]} failed for {without_login(self.product.repo)}: {reply.cause}")
        return reply.out
