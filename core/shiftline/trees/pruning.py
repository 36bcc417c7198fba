"""Removes the snapshots and saved steps of set-up that nothing needs."""

import time
from pathlib import Path

from filelock import Timeout

from shiftline.journal import views
from shiftline.journal.events import Built, SetupApproved
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.sandbox.locks import named_lock
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.dependencies import setup_for
from shiftline.trees.generators import generator_file
from shiftline.trees.installing import installation_in
from shiftline.trees.making import Trees
from shiftline.trees.saved_steps import SAVED_STEPS, keys_of_steps
from shiftline.trees.snapshots import is_in_use, snapshots_for
from shiftline.trees.workspace import find_workspace, tickets_with_workspaces
from shiftline.vault.lane import FINISHED

_SAVED_STEP_SECONDS = 24 * 3600
_OTHER_STEPS_KEPT = 3


def remove_unused(trees: Trees, journal: Journal) -> None:
    """Keep what the base and unfinished tickets need with the config of `trees`, which must be the vault's own.

    Snapshots stay until the base has one, so that a mistake in the config costs no install once it is corrected.
    """
    mirror, state = trees.mirror, trees.state
    base = mirror.fetch_base()
    current = snapshots_for(mirror, trees.sandbox, base, quick=True)
    if current or not trees.config.product.setup:
        needed = {snapshot.folder.name for snapshot in current} | _needed_by_tickets(trees, journal)
        for folder in list((state / "snapshots").glob("*")):
            if folder.name not in needed:
                _remove_snapshot(state, folder)
    _remove_saved_steps(state, keys_of_steps(mirror, trees.sandbox, base))


def _remove_saved_steps(state: Path, keys: list[str]) -> None:
    """Keep those of this config, and the latest few others in case an edit is undone, for a day after their use."""
    with scratch_folder(state) as trash, named_lock(state, SAVED_STEPS):
        newest_first = sorted((state / SAVED_STEPS).glob("*"), key=lambda folder: -folder.stat().st_mtime)
        surplus = [folder for folder in newest_first if folder.name not in keys][_OTHER_STEPS_KEPT:]
        for folder in newest_first:
            if folder in surplus or folder.stat().st_mtime < time.time() - _SAVED_STEP_SECONDS:
                folder.rename(trash / folder.name)


def _needed_by_tickets(trees: Trees, journal: Journal) -> set[str]:
    mirror = trees.mirror
    workspaces = filter(None, (find_workspace(trees, ticket) for ticket in tickets_with_workspaces(trees.state)))
    installations = filter(None, (installation_in(workspace.tree) for workspace in workspaces))
    names = {Path(installation.folder).name for installation in installations}
    commits = set()
    for ticket, place in views.places(journal).items():
        if place.lane in FINISHED:
            continue
        for event in (journal.latest(Built, ticket), journal.latest(SetupApproved, ticket)):
            if event and mirror.git.resolve(event.base):
                commits |= {mirror.real_base(event.base), setup_for(mirror, journal, ticket, event.base)}
    return names | {one.folder.name for commit in commits for one in snapshots_for(mirror, trees.sandbox, commit)}


def _remove_snapshot(state: Path, folder: Path) -> None:
    lock = named_lock(state, folder.name.partition("-")[0])
    with (
        ignoring(FileNotFoundError, Timeout, doing="remove a snapshot, which another process had reached first"),
        scratch_folder(state) as trash,
        lock.acquire(blocking=False),
    ):
        if not is_in_use(folder):
            folder.rename(trash / "old")
            generator_file(state, folder.name).unlink(missing_ok=True)
