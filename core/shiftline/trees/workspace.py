"""A ticket's own clone. The host never runs git in it: commits come out as a bundle."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from shiftline.config.globs import escape_glob
from shiftline.disk import remove_tree, replace_file
from shiftline.ecosystems import every
from shiftline.errors import ShiftlineError
from shiftline.log import ignoring, log
from shiftline.repo.branch_names import branch_of
from shiftline.repo.conflicts import MERGE_SCRIPT, unresolved, without_the_merge
from shiftline.repo.lfs import ENABLE_FILTER
from shiftline.repo.mirror import BASE
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.services import SQLITE_LIST
from shiftline.trees.checking_out import empty_submodules, fill_submodules
from shiftline.trees.cloning import clone
from shiftline.trees.data import FILES_LIST, data_name, listed_in, provide_data
from shiftline.trees.generation import generate
from shiftline.trees.inputs import inputs_of_setup
from shiftline.trees.making import Trees

MAX_BUNDLE_BYTES = 100_000_000
NESTED_REPOSITORY = "\nnew file mode 160000"
_LITTER = every(lambda ecosystem: ecosystem.files.litter)
_OUT = "refs/shiftline/out"
# Git normalises a file that was committed with other line endings than its attributes ask for, though nobody edited it.
_KEEP_UNTOUCHED = """git diff-index --cached --no-renames --diff-filter=M -z "$parent" |
    while read -rd '' _ mode blob _ && IFS= read -rd '' path; do
        if [ "${mode#100}" != "$mode" ] && [ "$(git hash-object --no-filters -- "$path")" = "$blob" ]; then
            git update-index --cacheinfo "$mode" "$blob" "$path"
        fi
    done"""
_IGNORE_ALL = f"""cd "./$path"; mkdir -p .git/info
    {{ printf '%s\\n' {shlex.join(_LITTER)}; git ls-files --others --directory | sed 's,^,/,'; }} >.git/info/exclude"""
_GIT = 'git -c core.hooksPath=/dev/null -c core.excludesFile="$EXCLUDES"'


@dataclass(frozen=True)
class Workspace:
    """The ticket's work so far, merged with `base`. `installed` are the paths that belong to set-up, or to its data.

    `setup` is the commit that set-up ran on. It is empty unless the workspace came from `open_workspace`.
    """

    trees: Trees
    ticket: str
    base: str
    setup_key: str
    installed: list[str]
    setup: str = ""

    @property
    def tree(self) -> Tree:
        return _tree(self.trees.state, self.ticket)

    @property
    def conflicts(self) -> list[str]:
        """The paths in which merging the base left a conflict that is not resolved yet."""
        mirror, parents = self.trees.mirror, self._parents()
        if len(parents) == 1 or not mirror.merge_tree(*parents)[1]:
            return []
        try:
            return unresolved(mirror, self.base, self.propose("Work in progress"))
        except ShiftlineError as error:
            log.info("the workspace of %s could not be read, so every conflict is listed: %s", self.ticket, error)
            return mirror.merge_tree(*parents)[1]

    def propose(self, message: str) -> str:
        """Commit the workspace's files to the mirror. The line chooses the parents, whatever the agent did with git."""
        mirror, parents = self.trees.mirror, self._parents()
        try:
            commit = self._bundle_out(message)
        except ShiftlineError as error:
            log.info("the workspace of %s gets a new .git folder: %s", self.ticket, error)
            commit = self._replace_git_folder(message)
        if mirror.lfs.used_by(commit):
            commit = mirror.commit(mirror.lfs.collect(self.base, commit, self.tree.repo), parents, message)
        return parents[0] if len(parents) == 1 and not mirror.changes(parents[0], commit) else commit

    def save_to_branch(self) -> None:
        """Keep unfinished work on the ticket's branch, with any secret in it masked and no conflict marker."""
        mirror = self.trees.mirror
        message = mirror.commits.chore_subject(self.ticket, "work in progress")
        commit = self.propose(message)
        parents = self._parents()
        if len(parents) == 2 and unresolved(mirror, self.base, commit):
            parents = parents[:1]
            commit = mirror.commit(without_the_merge(mirror, parents[0], self.base, commit), parents, message)
            if not mirror.changes(parents[0], commit):
                return
        if leaks := mirror.leaks(self.base, commit):
            texts = {path: mirror.text(commit, path, "surrogateescape") or "" for path in leaks}
            masked = {path: mirror.git.store(self.trees.secrets.redact(text)) for path, text in texts.items()}
            commit = mirror.commit(mirror.git.tree_with(commit, masked), parents, message)
        self._keep(commit, parents, message)

    def accept(self, proposed: str, message: str) -> str:
        """Make a proposed commit's files the tip of the ticket's branch. Returns that tip."""
        parents = self._parents()
        commit = self._keep(proposed, parents, message)
        self._point_at(commit, parents)
        return commit

    def edited_submodules(self) -> list[str]:
        """The submodules with uncommitted edits, which no commit of the product can hold."""
        paths = self.trees.mirror.submodules.filled(self.base, self.setup or self.base)
        script = f"""for path in {shlex.join(paths)}; do
            [ -e "$path/.git" ] && git -C "$path" status --porcelain 2>/dev/null | grep -q . && echo "$path"
        done; true"""
        return self.trees.sandbox.run_script(self.tree, Command(script)).splitlines() if paths else []

    def _keep(self, proposed: str, parents: list[str], message: str) -> str:
        """Put `proposed` on the ticket's branch, recreated on the host, which has the author and signing key."""
        mirror = self.trees.mirror
        commit = proposed if [proposed] == parents else mirror.commits.create(f"{proposed}^{{tree}}", parents, message)
        mirror.keep(self.ticket, commit)
        return commit

    def _parents(self) -> list[str]:
        git, tip = self.trees.mirror.git, self.trees.mirror.tip(self.ticket)
        if tip is None or git.is_ancestor(tip, self.base):
            return [self.base]
        return [tip] if git.is_ancestor(self.base, tip) else [tip, self.base]

    def _point_at(self, commit: str, known: list[str]) -> None:
        """Move the workspace's branch to a commit of the mirror. `known` are commits that the workspace has."""
        ref = f"refs/heads/{branch_of(self.ticket)}"
        script = f"""set -e; git unpack-objects -q <"$INPUT"
            git update-ref {ref} {commit}; git symbolic-ref HEAD {ref}; git reset --quiet"""
        revisions = "".join([f"{commit}\n", *(f"^{parent}\n" for parent in known)])
        pack = self.trees.mirror.git.attempt("pack-objects", "--quiet", "--revs", "--stdout", stdin=revisions).raw
        with ignoring(ShiftlineError, doing=f"move the branch in the workspace of {self.ticket}"):
            self.trees.sandbox.run_script_on(self.tree, script, pack)

    def _bundle_out(self, message: str) -> str:
        mirror, parents = self.trees.mirror, self._parents()
        script = f"""set -e; {_GIT} add --all
            for parent in {" ".join(parents)}; do {_KEEP_UNTOUCHED}; done
            commit=$(git commit-tree --no-gpg-sign $(git write-tree) -p {" -p ".join(parents)} -m "$MESSAGE")
            {_GIT} update-ref {_OUT} "$commit"
            git bundle create --quiet - {_OUT} ^{" ^".join(parents)} >"$BUNDLE" """
        if mirror.lfs.used_by(self.base):
            script = f"{ENABLE_FILTER}\n{script}"
        with scratch_folder(self.trees.state) as folder:
            files = {"BUNDLE": folder / "bundle", "EXCLUDES": folder / "excludes"}
            files["BUNDLE"].touch()
            files["EXCLUDES"].write_text(self.excludes())
            self.trees.sandbox.run_script(self.tree, Command(script, env={"MESSAGE": message}, files=files))
            if files["BUNDLE"].stat().st_size > MAX_BUNDLE_BYTES:
                raise ShiftlineError(f"The change is over {MAX_BUNDLE_BYTES:,} bytes. Remove the large files.")
            commit = mirror.receive(files["BUNDLE"], _OUT, self.ticket)
        if mirror.git("rev-parse", f"{commit}^@").split() != parents:
            raise ShiftlineError("The workspace gave a commit with other parents than the line asked for.")
        return commit

    def excludes(self) -> str:
        """The ignore patterns for files that are never committed: caches, and what set-up installed."""
        return "\n".join([*_LITTER, *(f"/{escape_glob(path)}" for path in self.installed), ""])

    def _start_branch(self, then: str = "") -> None:
        """Name the ticket's branch and the base in a new clone, and then run a script."""
        script = f"""set -e; git checkout --quiet -B {branch_of(self.ticket)}; git branch --force {BASE} {self.base}
            mkdir -p .git/info; printf %s "$EXCLUDED" >.git/info/exclude\n{then}"""
        self.trees.sandbox.run_script(self.tree, Command(script, env={"EXCLUDED": self.excludes()[:100_000]}))

    def _replace_git_folder(self, message: str) -> str:
        """Replace a `.git` folder that the agent deleted or broke. Returns the workspace's files as a commit."""
        parents = self._parents()
        self.trees.sandbox.run_script(self.tree, Command("rm -rf .git"))
        with scratch_folder(self.trees.state) as folder:
            clone(self.trees.mirror, folder, self.base, parents)
            (folder / ".git").rename(self.tree.repo / ".git")
        self._point_at(parents[0], parents)
        self._start_branch()
        commit = self._bundle_out(message)
        if len(parents) == 2:
            # On the old tip alone, a reset would undo the merge of the base.
            self._point_at(commit, parents)
        return commit


def find_workspace(trees: Trees, ticket: str) -> Workspace | None:
    tree = _tree(trees.state, ticket)
    if not ((tree.folder / "ready.json").exists() and tree.repo.is_dir() and tree.home.is_dir()):
        return None
    return Workspace(trees, ticket, *json.loads((tree.folder / "ready.json").read_text()))


def open_workspace(trees: Trees, ticket: str, base: str, setup: str, cancelled: Callable[[], bool]) -> Workspace:
    """The old workspace if it still fits, else a new one that keeps its work and has `base` merged in."""
    # The key needs the toolchain, and here its install can be stopped.
    trees.sandbox.prefixes(cancelled)
    key = inputs_of_setup(trees.mirror, trees.sandbox, setup).key + data_name(trees, setup, cancelled)
    old = find_workspace(trees, ticket)
    if old and (old.base, old.setup_key) == (base, key):
        return replace(old, setup=setup)
    if old:
        old.save_to_branch()
    discard_workspace(trees, ticket)
    tree = _tree(trees.state, ticket)
    start, *merged = Workspace(trees, ticket, base, key, [])._parents()
    installed = trees.lay_out(tree, start, setup, cancelled, also=merged)
    provide_data(trees, tree, setup, cancelled)
    committed = trees.mirror.listing(start)
    installed = [*installed, *(path for path in listed_in(tree, SQLITE_LIST, FILES_LIST) if path not in committed)]
    workspace = Workspace(trees, ticket, base, key, installed, setup)
    workspace._start_branch(MERGE_SCRIPT if merged else "")
    files = trees.mirror.merge_tree(start, base)[0] if merged else start
    if merged:
        empty_submodules(trees.mirror, trees.sandbox, tree, start, files, setup)
    # A merge moves a submodule only in the index. Left as it is, the next commit would move it back.
    fill_submodules(trees.mirror, trees.sandbox, tree, files, setup, history=True)
    generate(trees, tree, files, setup, cancelled)
    if paths := trees.mirror.submodules.filled(files, setup):
        # What set-up and tests leave in a submodule is not the developer's edit.
        trees.sandbox.run_script(tree, Command(f"set -e; for path in {shlex.join(paths)}; do ({_IGNORE_ALL}) done"))
    replace_file(tree.folder / "ready.json", json.dumps([base, key, workspace.installed]).encode())
    return workspace


def discard_workspace(trees: Trees, ticket: str) -> None:
    tree = _tree(trees.state, ticket)
    (tree.folder / "ready.json").unlink(missing_ok=True)
    trees.release(tree)
    remove_tree(tree.folder)


def tickets_with_workspaces(state: Path) -> list[str]:
    return sorted(folder.name for folder in (state / "workspaces").glob("*"))


def _tree(state: Path, ticket: str) -> Tree:
    return Tree(state / "workspaces" / ticket)
