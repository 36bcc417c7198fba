"""A ticket's own clone. The host never runs git in it: commits come out as a bundle."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from shiftline.boundary.mirror import BASE, branch_of
from shiftline.boundary.sandbox import Command, Tree
from shiftline.boundary.trees import Trees
from shiftline.disk import remove_tree, replace_file
from shiftline.errors import ShiftlineError
from shiftline.redact import redact

MAX_BUNDLE_BYTES = 100_000_000
CONFLICT_MARKER = f">>>>>>> {BASE}"
NESTED_REPOSITORY = "\nnew file mode 160000"
_LITTER = ("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", "node_modules/")
_OUT = "refs/shiftline/out"
_GIT = 'git -c core.hooksPath=/dev/null -c core.excludesFile="$EXCLUDES"'


@dataclass(frozen=True)
class Workspace:
    """The ticket's work so far, merged with `base`. `installed` are the paths that belong to set-up."""

    trees: Trees
    ticket: str
    base: str
    setup_key: str
    installed: list[str]

    @property
    def tree(self) -> Tree:
        return _tree(self.trees, self.ticket)

    def propose(self, message: str) -> str:
        """The workspace's files as a commit in the mirror, on parents that the line chose, whatever git says inside."""
        try:
            return self._bundle_out(message)
        except ShiftlineError:
            self._replace_git_folder()
            return self._bundle_out(message)

    def put_by(self) -> None:
        """Keep unfinished work on the ticket's branch, with any secret in it masked."""
        message, mirror = f"{self.ticket}: work in progress", self.trees.mirror
        commit = self.propose(message)
        if leaks := mirror.leaks(self.base, commit):
            masked = {path: mirror.git.store(redact(mirror.text(commit, path) or "")) for path in leaks}
            commit = mirror.commit(mirror.git.tree_with(commit, masked), self._parents(), message)
        mirror.keep(self.ticket, commit)

    def accept(self, commit: str) -> None:
        """Make a proposed commit the tip of the ticket's branch."""
        self.trees.mirror.keep(self.ticket, commit)
        self._point_at(commit)

    def _parents(self) -> list[str]:
        git, tip = self.trees.mirror.git, self.trees.mirror.tip(self.ticket)
        if tip is None or git.is_ancestor(tip, self.base):
            return [self.base]
        return [tip] if git.is_ancestor(self.base, tip) else [tip, self.base]

    def _point_at(self, commit: str) -> None:
        ref = f"refs/heads/{branch_of(self.ticket)}"
        script = f"git update-ref {ref} {commit} && git symbolic-ref HEAD {ref} && git reset --quiet"
        with suppress(ShiftlineError):
            self.trees.housekeep(self.tree, Command(script))

    def _bundle_out(self, message: str) -> str:
        mirror, parents = self.trees.mirror, self._parents()
        script = f"""set -e; {_GIT} add --all
            commit=$(git commit-tree --no-gpg-sign $(git write-tree) -p {" -p ".join(parents)} -m "$MESSAGE")
            {_GIT} update-ref {_OUT} "$commit"
            git bundle create --quiet - {_OUT} ^{" ^".join(parents)} >"$BUNDLE" """
        with self.trees.scratch() as folder:
            files = {"BUNDLE": folder / "bundle", "EXCLUDES": folder / "excludes"}
            files["BUNDLE"].touch()
            files["EXCLUDES"].write_text(self._excludes())
            self.trees.housekeep(self.tree, Command(script, env={"MESSAGE": message}, files=files))
            if files["BUNDLE"].stat().st_size > MAX_BUNDLE_BYTES:
                raise ShiftlineError(f"The change is over {MAX_BUNDLE_BYTES:,} bytes. Remove the large files.")
            commit = mirror.receive(files["BUNDLE"], _OUT, self.ticket)
        if mirror.git("rev-parse", f"{commit}^@").split() != parents:
            raise ShiftlineError("The workspace gave a commit with other parents than the line asked for.")
        return parents[0] if len(parents) == 1 and not mirror.changes(parents[0], commit) else commit

    def _excludes(self) -> str:
        escaped = ("/" + re.sub(r"([*?\[\\])", r"\\\1", path) for path in self.installed)
        return "\n".join([*_LITTER, *escaped, ""])

    def _replace_git_folder(self) -> None:
        """An agent may delete or lock its `.git`. The files are the work, so it is simply given a new one."""
        self.trees.housekeep(self.tree, Command("rm -rf .git"))
        with self.trees.scratch() as folder:
            self.trees.mirror.clone(folder / "fresh")
            (folder / "fresh" / ".git").rename(self.tree.repo / ".git")
        self._point_at(self._parents()[0])


def find_workspace(trees: Trees, ticket: str) -> Workspace | None:
    tree = _tree(trees, ticket)
    if not ((tree.folder / "ready.json").exists() and tree.repo.is_dir() and tree.home.is_dir()):
        return None
    return Workspace(trees, ticket, *json.loads((tree.folder / "ready.json").read_text()))


def open_workspace(trees: Trees, ticket: str, base: str, setup: str, cancelled: Callable[[], bool]) -> Workspace:
    """The old workspace if it still fits, else a new one that keeps its work and has `base` merged in."""
    key, old = trees.setup_key(setup), find_workspace(trees, ticket)
    if old and (old.base, old.setup_key) == (base, key):
        return old
    if old:
        old.put_by()
    discard_workspace(trees, ticket)
    tree = _tree(trees, ticket)
    start, *merged = Workspace(trees, ticket, base, key, [])._parents()
    workspace = Workspace(trees, ticket, base, key, trees.lay_out(tree, start, setup, cancelled))
    script = f"""set -e; git checkout --quiet -B {branch_of(ticket)}; git branch --force {BASE} {base}
        mkdir -p .git/info; printf %s "$EXCLUDED" >.git/info/exclude"""
    if merged:
        script += f"\ngit merge --quiet --no-commit --no-ff {BASE} || test -e .git/MERGE_HEAD"
    trees.housekeep(tree, Command(script, env={"EXCLUDED": workspace._excludes()[:100_000]}))
    replace_file(tree.folder / "ready.json", json.dumps([base, key, workspace.installed]).encode())
    return workspace


def discard_workspace(trees: Trees, ticket: str) -> None:
    tree = _tree(trees, ticket)
    (tree.folder / "ready.json").unlink(missing_ok=True)
    remove_tree(tree.folder)


def tickets_with_workspaces(trees: Trees) -> list[str]:
    return sorted(folder.name for folder in (trees.state / "workspaces").glob("*"))


def _tree(trees: Trees, ticket: str) -> Tree:
    return Tree(trees.state / "workspaces" / ticket)
