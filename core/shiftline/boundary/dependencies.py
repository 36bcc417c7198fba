"""A new package for one ticket: set-up sees the base and the manifests that the operator approved, nothing more."""

from collections.abc import Callable
from pathlib import PurePosixPath

from shiftline.boundary.files import FileRefused, Files
from shiftline.boundary.package_settings import with_package_settings
from shiftline.boundary.sandbox import Command
from shiftline.boundary.trees import SetupFailed, Trees
from shiftline.boundary.workspace import Workspace, find_workspace
from shiftline.journal.events import Merged, SetupApproved
from shiftline.journal.store import Journal

LOCK_FILES = ("*.lock", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum")


def propose_manifests(workspace: Workspace) -> str | None:
    """The base with the workspace's manifests, as a commit; None if no manifest differs."""
    trees, mirror = workspace.trees, workspace.trees.mirror
    work = workspace.propose(f"{workspace.ticket}: work in progress")
    paths = [change.path for change in mirror.changes(workspace.base, work) if trees.manifests.match_file(change.path)]
    blobs = {path: mirror.git.blob(work, path) for path in paths}
    return _on(trees, workspace.ticket, workspace.base, blobs) if blobs else None


def lock_files(trees: Trees, commit: str) -> list[str]:
    return [path for path in trees.mirror.listing(commit) if any(map(PurePosixPath(path).match, LOCK_FILES))]


def install(trees: Trees, ticket: str, base: str, commit: str, locking: str, cancelled: Callable[[], bool]) -> str:
    """Run set-up on approved manifests, after `locking` if one is given. Returns the commit that it ran on."""
    locked: dict[str, bytes] = {}
    if locking:
        with trees.clean(commit, base, cancelled) as tree:
            command = Command(locking, trees.config.boundary.setup_seconds, cancelled=cancelled)
            result = trees.sandbox.run(tree, with_package_settings(command))
            if not result.ok:
                raise SetupFailed("", f"`{locking}` failed ({result.ending}).", result.output)
            files = Files(tree.repo, tree.repo)
            for path in trees.manifests.match_files(trees.mirror.listing(commit)):
                if (file := files.locate(str(path))).is_file():
                    locked[str(path)] = file.read_bytes()
        blobs = {path: trees.mirror.git.store(content) for path, content in locked.items()}
        locked = {path: locked[path] for path in locked if blobs[path] != trees.mirror.git.blob(commit, path)}
        commit = _on(trees, ticket, commit, {path: blobs[path] for path in locked})
    with trees.clean(commit, commit, cancelled):
        pass
    if workspace := find_workspace(trees, ticket):
        for path, content in locked.items():
            file = Files(workspace.tree.repo, workspace.tree.repo).locate(path)
            if file.exists() and not file.is_file():
                raise FileRefused(f"{path} is not a regular file.")
            file.write_bytes(content)
    return commit


def setup_for(trees: Trees, journal: Journal, ticket: str, base: str) -> str:
    """The commit that set-up runs on for this ticket's trees."""
    entries = journal.entries([SetupApproved, Merged], ticket=ticket, last=1)
    if not (entries and isinstance(approved := entries[0].event, SetupApproved)):
        return base
    if trees.mirror.git.is_ancestor(base, approved.commit):
        return approved.commit
    tree, conflicts = trees.mirror.merge_tree(base, approved.commit)
    return base if conflicts else trees.mirror.commit(tree, [base], f"{ticket}: approved manifests")


def _on(trees: Trees, ticket: str, parent: str, blobs: dict[str, str | None]) -> str:
    mirror = trees.mirror
    commit = mirror.commit(mirror.git.tree_with(parent, blobs), [parent], f"{ticket}: manifests")
    mirror.pin(commit)
    return commit
