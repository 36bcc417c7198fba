"""Removes the snapshots, saved steps of set-up and shared files that nothing needs."""

from pathlib import Path

from shiftline.journal import views
from shiftline.journal.events import Built, SetupApproved
from shiftline.journal.store import Journal
from shiftline.sandbox.base import EMPTY_DATABASES, Sandbox
from shiftline.sandbox.old_folders import DAY, remove_old
from shiftline.sandbox.prefixes import remove_unused_prefixes
from shiftline.sandbox.services import packages_for
from shiftline.sandbox.setup_files import SETUP_COPIES
from shiftline.sandbox.toolchain import toolchain_sets
from shiftline.trees.dependencies import setup_for
from shiftline.trees.installing import installation_in
from shiftline.trees.making import Trees
from shiftline.trees.saved_steps import SAVED_STEPS, keys_of_steps
from shiftline.trees.snapshots import is_in_use, remove_snapshots, snapshots_for
from shiftline.trees.workspace import find_workspace, tickets_with_workspaces
from shiftline.vault.lane import FINISHED

_IDLE_SECONDS = 7 * DAY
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
        remove_snapshots(state, is_needed=lambda folder: folder.name in needed or is_in_use(folder))
    _remove_saved_steps(state, keys_of_steps(mirror, trees.sandbox, base))
    _remove_shared_files(trees.sandbox)


def _remove_saved_steps(state: Path, keys: list[str]) -> None:
    """Keep those of this config, and the latest few others in case an edit is undone, for a day after their use."""
    store = state / SAVED_STEPS
    remove_old(store, idle_seconds=DAY, lock=lambda _: SAVED_STEPS)
    keep = _OTHER_STEPS_KEPT + sum((store / key).exists() for key in keys)
    remove_old(store, keep=keep, is_needed=lambda folder: folder.name in keys, lock=lambda _: SAVED_STEPS)


def _remove_shared_files(sandbox: Sandbox) -> None:
    """Remove the copies of `setup/`, empty databases and programs that this config does not use, once they are idle."""
    state = sandbox.state
    remove_old(state / SETUP_COPIES, idle_seconds=_IDLE_SECONDS, is_needed=lambda copy: copy == sandbox.setup_files)
    remove_old(state / EMPTY_DATABASES, idle_seconds=_IDLE_SECONDS, lock=lambda archive: archive.name)
    servers = (packages_for(service) for service in sandbox.config.services.values() if service.kind)
    remove_unused_prefixes([*toolchain_sets(sandbox.config.toolchain).values(), *servers])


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
