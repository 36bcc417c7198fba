"""The line's own bare copy of the product, where every diff and merge happens."""

import os
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from filelock import FileLock

from shiftline.config.product import ProductSettings
from shiftline.disk import stamp_of
from shiftline.errors import Later, ShiftlineError
from shiftline.git import LINE_IDENTITY, SECONDS, Git, GitError
from shiftline.git.creating import create_repository
from shiftline.git.repositories import git_folder_of
from shiftline.journal.evidence import FileChange
from shiftline.journal.store import Journal
from shiftline.log import log
from shiftline.repo import three_way
from shiftline.repo.branch_names import PREFIX, BranchNames, branch_of, names_for
from shiftline.repo.commits import Commits
from shiftline.repo.lfs import ENABLE_FILTER, LargeFiles, stored_object
from shiftline.repo.source import ProductRepository
from shiftline.repo.submodules import Submodules, check_out_script
from shiftline.sandbox.base import SHELL
from shiftline.sandbox.process import run_bounded
from shiftline.secrets import MASK, Secrets, without_login

BASE = "shiftline-base"
_BASE_REF = f"refs/heads/{BASE}"
# Each fetch writes a ref of its own under this name, so that fetches need no lock.
_FETCHING = "refs/fetching"
_TICKET_REFS = (f"refs/heads/{PREFIX}", "refs/theirs/", "refs/incoming/")
_BRANCHES_PER_PUSH = 200
_STALE_LOCK_SECONDS = 60
_MAX_LFS_TEXT_BYTES = 20_000_000
_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv")


class Mirror:
    """The bare repository. Its config never holds the product's address, since clones of it go into sandboxes."""

    def __init__(self, state: Path, product: ProductSettings, secrets: Secrets, journal: Journal | None = None) -> None:
        self.state = state
        self.product = product
        self.names = BranchNames(journal)
        self.git = Git(state / "mirror.git", secrets=secrets)
        self.source = ProductRepository(product, self.git)
        self.commits = Commits(self.source)
        self.lfs = LargeFiles(self.source)
        self.submodules = Submodules(state, self.source)
        # This lock is never held during a call to the product's repository.
        self._lock = FileLock(state / "mirror.lock", poll_interval=0.01)
        self._first_fetch_lock = FileLock(state / "first-fetch.lock", poll_interval=0.01)

    def fetch_base(self) -> str:
        """The commit at the tip of the product's base branch."""
        if git_folder_of(self.git.folder) and (known := self.git.resolve(_BASE_REF)):
            return self._update_base(known)
        # Nothing can be built before the base is here, and parallel tickets should not each download all of it.
        with self._first_fetch_lock:
            self.git.folder.mkdir(parents=True, exist_ok=True)
            tip = self._tip_in_product(self.product.base)
            create_repository(self.git, tip or "", "--bare", f"--initial-branch={BASE}")
            return self._update_base(None)

    def fetch_branch(self, ticket: str) -> str | None:
        """The tip of the ticket's branch in the product, if it is there. Another vault's branch does not count."""
        branch = self.names.of(ticket)
        return self._fetch_if_ours(ticket, branch, self._tip_in_product(branch))

    def claim_branch(self, ticket: str, checkout: Git | None = None) -> str | None:
        """Like `fetch_branch`, but first picks a new branch name if other work has it in the product or `checkout`."""
        current = self.names.of(ticket)
        is_new = not self.names.pushed(ticket)
        for branch in chain([current], names_for(ticket)):
            tip = self._tip_in_product(branch)
            ours = self._fetch_if_ours(ticket, branch, tip)
            local = checkout.resolve(f"refs/heads/{branch}") if checkout and is_new else None
            if tip == ours and local in (None, ours, self.tip(ticket)):
                break
        if branch != current:
            self.names.rename(ticket, branch)
        return ours

    def branches(self, tickets: Iterable[str]) -> dict[str, str]:
        """As `fetch_branch`, for each of these tickets that has a branch."""
        listed = self.all_branches()
        names = {ticket: branch for ticket in tickets if (branch := self.names.of(ticket)) in listed}
        tips = {ticket: self._fetch_if_ours(ticket, branch, listed[branch]) for ticket, branch in names.items()}
        return {ticket: tip for ticket, tip in tips.items() if tip}

    def all_branches(self) -> dict[str, str]:
        """The tips of all tickets' branches in the product, by name, whichever vault made them."""
        prefix = f"refs/heads/{PREFIX}"
        rows = map(str.split, self._remote("ls-remote", "--", self.product.repo, f"{prefix}*").splitlines())
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in rows if ref.startswith(prefix)}

    def push(self, commit: str, branch: str, expected: str | None) -> None:
        """Move a branch of the product, or with no `commit` delete it, unless it is no longer at `expected`."""
        if commit:
            self.lfs.send(commit)
        self._push(commit, {branch: expected})

    def delete_branches(self, tips: Mapping[str, str]) -> None:
        """Delete branches of the product, unless they have left these tips."""
        names = list(tips)
        for start in range(0, len(names), _BRANCHES_PER_PUSH):
            batch = {name: tips[name] for name in names[start : start + _BRANCHES_PER_PUSH]}
            try:
                # The receiving git would otherwise rewrite its file of refs for each branch.
                self._push("", batch, "--atomic")
            except Later as error:
                log.info("the branches are deleted one at a time: %s", error)
                for name, tip in batch.items():
                    self.push("", name, tip)

    def send_to(self, checkout: Git, commit: str, refspec: str | None = None) -> None:
        """Copy a commit and its LFS files into the operator's checkout. Only a `refspec` moves a branch there."""
        options = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
        self.lfs.send(commit, checkout)
        checkout("fetch", *options, str(self.git.folder), refspec or commit)

    def tip(self, ticket: str) -> str | None:
        return self.git.resolve(f"refs/heads/{branch_of(ticket)}")

    def tips(self) -> dict[str, str]:
        """The `tip` of every ticket that has one."""
        rows = self.git("for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", f"refs/heads/{PREFIX}")
        return dict(map(str.split, rows.splitlines()))

    def keep(self, name: str, commit: str) -> None:
        with self._lock:
            self.git("update-ref", f"refs/heads/{branch_of(name)}", commit)

    def pin(self, commit: str) -> None:
        """Keep a commit that is on no branch."""
        self.git("update-ref", f"refs/pinned/{commit}", commit)

    def forget(self, *tickets: str) -> None:
        refs = [f"{start}{ticket}" for ticket in tickets for start in _TICKET_REFS]
        with self._lock:
            self.git("update-ref", "-z", "--stdin", stdin="".join(f"delete {ref}\0\0" for ref in refs))

    def receive(self, bundle: Path, ref: str, ticket: str) -> str:
        """Read one commit from a bundle that came out of a sandbox."""
        with self._lock:
            checking = replace(self.git, config=(("transfer.fsckObjects", "true"),))
            options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
            checking("fetch", *options, str(bundle), f"+{ref}:refs/incoming/{ticket}")
            return self._commit_at(f"refs/incoming/{ticket}")

    def copy_to(self, folder: Path) -> None:
        """A second mirror, which shares no file with this one. Of the LFS objects, it gets those of unmerged work."""
        arguments = ("--quiet", "--mirror", "--no-hardlinks", "--template=", ".", str(folder.absolute()))
        with self._lock:
            try:
                self.git("clone", *arguments)
            except GitError as error:
                # Git copies the object files one by one, and fails if a fetch renames a temporary file meanwhile.
                log.info("the mirror is cloned again, without copying its files: %s", error)
                self.git("clone", "--no-local", *arguments)
        Git(folder)("config", "--remove-section", "remote.origin")
        self.lfs.copy(self.lfs.unmerged("--all"), folder / "lfs")

    def check_out_alone(self, commit: str, folder: Path) -> None:
        """Check `commit` out in a new repository on the host, with its history and no unmerged work."""
        folder.mkdir(parents=True)
        git = Git(folder)
        create_repository(git, commit)
        git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", str(self.git.folder), commit)
        self.lfs.provide([commit], folder / ".git")
        script = [ENABLE_FILTER] if self.lfs.used_by(commit) else []
        script += ["set -e", 'git checkout --quiet -B "$0" "$1"', check_out_script(self.submodules.of(commit, commit))]
        env = {"PATH": os.environ.get("PATH", ""), "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        argv = [SHELL, "-c", "\n".join(script), self.product.base, commit]
        result = run_bounded(argv, cwd=folder, env=env, seconds=SECONDS, limit=1000, secrets=self.git.secrets)
        if not result.ok:
            raise ShiftlineError(f"{commit[:7]} could not be checked out: {result}")
        git("remote", "add", "origin", self.product.repo)

    def clear_locks(self) -> None:
        """Remove the locks and the temporary refs that a killed git left behind."""
        folder = self.git.folder
        locks = dict.fromkeys([*folder.glob("*.lock"), *(folder / "refs").rglob("*.lock")], _STALE_LOCK_SECONDS)
        for file, seconds in (dict.fromkeys((folder / _FETCHING).glob("*"), SECONDS) | locks).items():
            with suppress(FileNotFoundError):  # The git that made it has removed it.
                if file.stat().st_mtime < time.time() - seconds:
                    file.unlink()

    def fork_point(self, commit: str) -> str:
        """The newest commit of the base, as last fetched, that `commit` holds."""
        found = self._shared_with_base(commit)
        if not found:
            raise ShiftlineError(f"Commit {commit[:7]} shares no history with {self.product.base}.")
        return found

    def real_base(self, built_on: str) -> str:
        """What a change is built on, without any unmerged work. Only that may decide set-up and instructions."""
        return self._shared_with_base(built_on) or self.git.resolve(_BASE_REF) or built_on

    def holds_unmerged_work(self, commit: str) -> bool:
        return self.real_base(commit) != commit

    def merge_tree(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, and the paths that conflict."""
        return three_way.merge(self.git, ours, theirs)

    def undone(self, onto: str, base: str, commit: str) -> tuple[str, list[str]]:
        """Like `merge_tree`, but reverts `base`..`commit` in `onto`. Git before 2.40 needs a made-up history."""
        root = self.commit(f"{commit}^{{tree}}", [], "the change")
        return self.merge_tree(*(self.commit(f"{side}^{{tree}}", [root], side) for side in (onto, base)))

    def commit(self, tree: str, parents: list[str], message: str) -> str:
        """An unsigned commit for the line's own use. One that can reach the product is made by `commits`."""
        flags = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", "--no-gpg-sign", tree, *flags, stdin=message, env=LINE_IDENTITY)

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
        """The files to which a change adds a secret that this process knows, in their content or their name."""
        patch = self.git(*_DIFF, "--patch", "--text", "--unified=0", base, commit)
        if not (self.git.secrets.found_in(patch) or "\n+oid sha256:" in patch):
            return []
        return [
            change.path
            for change in self.changes(base, commit)
            if self._secrets_in(commit, change.path) - self._secrets_in(base, change.path)
        ]

    def overwritten_secrets(self, base: str, commit: str) -> list[str]:
        """The files in which a change puts the mask where a secret was, by writing back what an agent read."""
        return [
            change.path
            for change in self.changes(base, commit)
            if (masks := (self.text(commit, change.path) or "").count(MASK))
            and masks > (self.text(base, change.path) or "").count(MASK)
            and self._secrets_in(base, change.path)
        ]

    def _secrets_in(self, commit: str, path: str) -> set[str]:
        text = self.text(commit, path)
        return set() if text is None else self.git.secrets.found_in(f"{path}\n{text}")

    def listing(self, commit: str) -> Mapping[str, str]:
        """Each path in a commit, with its mode, type and object id."""
        return self.git.listing(commit)

    def text(self, commit: str, path: str, errors: str = "replace") -> str | None:
        """A file's text. For a file in Git LFS that is its content, unless that is missing or very large.

        Text that will be stored again is read with `surrogateescape`, which keeps the bytes that are not UTF-8.
        """
        blob = self.git.read(f"{commit}:{path}")
        if blob is None:
            return None
        if (file := stored_object(self.git, blob)) and file.stat().st_size <= _MAX_LFS_TEXT_BYTES:
            blob = file.read_bytes()
        return blob.decode(errors=errors)

    def _fetch_if_ours(self, ticket: str, branch: str, tip: str | None) -> str | None:
        """Fetch the branch and return its tip if this vault made the branch, even if others have added to it."""
        pushed, ref = self.names.pushed(ticket), f"refs/theirs/{ticket}"
        own = [*pushed, *self.names.built(ticket)]
        if tip is None or not (pushed or tip in own):
            return None
        if not (tip in own and self.git.resolve(tip)) and tip != self.git.resolve(ref):
            tip = self._fetch(branch, ref)
        if tip in own or (self.git.is_ancestor(pushed[-1], tip) and self.holds_unmerged_work(pushed[-1])):
            return tip
        # The branch was rewritten, or deleted and then made by another vault. A rebase keeps each author's date.
        by_line = ("log", "--ignore-missing", "--no-show-signature", "--format=%at", f"--grep=^Ticket: {ticket}$")
        author = f"--author={LINE_IDENTITY['GIT_AUTHOR_EMAIL']}"
        newest = self.git(*by_line, author, "--first-parent", "-1", tip, f"^{pushed[-1]}")
        return tip if not newest or newest in self.git(*by_line, *own).split() else None

    def _shared_with_base(self, commit: str) -> str:
        tip = self.git.resolve(_BASE_REF) or _BASE_REF
        return commit if commit == tip else self.git.attempt("merge-base", tip, commit).out.strip()

    def _update_base(self, known: str | None) -> str:
        """Fetch the base and return its tip. A local product is skipped if it is at `known` with the same tags."""
        tags = self._tag_stamps()
        record = self.git.folder / "fetched-tags"
        same_tags = tags and record.exists() and record.read_bytes() == tags
        if known and same_tags and self._tip_in_product(self.product.base) == known:
            return known
        commit = self._fetch(self.product.base, _BASE_REF)
        if tags and not same_tags:
            record.write_bytes(tags)
        return commit

    def _tag_stamps(self) -> bytes | None:
        """A value that changes whenever the product gets a tag. None if the product is not on this machine."""
        local = self.source.local
        folder = git_folder_of(local.folder) if local else None
        if folder is None:
            return None
        paths = [folder / "packed-refs", folder / "reftable", *sorted((folder / "refs" / "tags").glob("**/"))]
        return repr([stamp_of(path) for path in paths]).encode()

    def _tip_in_product(self, branch: str) -> str | None:
        local = self.source.local
        # A product that cannot be read must give an error, and not look as if it lacked the branch.
        if local and git_folder_of(local.folder) and local.resolve(f"refs/heads/{self.product.base}"):
            return local.resolve(f"refs/heads/{branch}")
        rows = map(str.split, self._remote("ls-remote", "--", self.product.repo, f"refs/heads/{branch}").splitlines())
        return next((commit for commit, ref in rows if ref == f"refs/heads/{branch}"), None)

    def _fetch(self, branch: str, ref: str) -> str:
        """Fetch a branch of the product with no lock held, and then point `ref` at its tip."""
        before = self.git.resolve(ref)
        temporary = f"{_FETCHING}/{uuid.uuid4().hex}"
        # Git's garbage collection could delete files during a clone, so it runs only in `receive`, under the lock.
        options = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow", "--no-auto-gc")
        self._remote("fetch", *options, "--", self.product.repo, f"+refs/heads/{branch}:{temporary}")
        commit = self._commit_at(temporary)
        with self._lock:
            current = self.git.resolve(ref)
            if current and current != before and self.git.is_ancestor(commit, current):
                commit = current  # A fetch that started later has finished sooner.
            self.git("update-ref", "-z", "--stdin", stdin=f"update {ref}\0{commit}\0\0delete {temporary}\0\0")
        return commit

    def _commit_at(self, ref: str) -> str:
        commit = self.git.resolve(ref)
        if commit is None:
            raise GitError(f"git fetched no commit into {ref}.")
        return commit

    def _push(self, commit: str, expected: Mapping[str, str | None], *options: str) -> None:
        leases = [f"--force-with-lease=refs/heads/{branch}:{tip or ''}" for branch, tip in expected.items()]
        moves = [f"{commit}:refs/heads/{branch}" for branch in expected]
        self._remote("push", "--quiet", *options, *leases, "--", self.product.repo, *moves)

    def _remote(self, *args: str) -> str:
        reply = self.git.attempt(*args)
        if reply.code:
            raise Later(f"git {args[0]} failed for {without_login(self.product.repo)}: {reply.cause}")
        return reply.out
