"""Each state folder belongs to one vault. A copy of the vault gets its own, and a vault that moves keeps its own."""

import os
import shutil
import uuid
from pathlib import Path

from shiftline.config import ConfigError, load_config
from shiftline.disk import remove_tree, replace_file, state_home
from shiftline.journal.files import has_id
from shiftline.journal.identity import Origin, ProductSet, has_run_on_product
from shiftline.journal.replica import Replica
from shiftline.journal.restoring import reopen_decisions
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.secrets import without_login

MIRROR = "mirror.git"
# The file that holds the path of the vault which owns the state folder.
_OWNER = "vault"


def state_of(journal: Journal) -> Path:
    return state_home() / journal.id


def claim_state(root: Path, journal: Journal) -> Path | None:
    """Make the vault at `root` the owner of a state folder. Returns the vault's earlier path, if it has moved."""
    if _owner(journal) == root:
        return None
    from filelock import FileLock

    with FileLock(journal.path.with_name("identity.lock")):
        journal.id = journal.meta("id")
        owner = _owner(journal)
        moved_from = None
        if owner and owner != root:
            if _holds_same_journal(owner, journal):
                _separate_from_original(journal, owner)
            else:
                moved_from = owner
                Replica(root).take_from(Replica(owner), journal)
        with ignoring(OSError, doing="record which vault the state folder belongs to"):
            _record_owner(root, journal)
    return moved_from


def notice_lost_state(journal: Journal) -> None:
    """Mark the state as lost if the vault has done work but has no mirror, so that the work is fetched again."""
    if not (state_of(journal) / MIRROR).exists() and has_run_on_product(journal):
        mark_state_lost(journal)


def mark_state_lost(journal: Journal) -> None:
    if not (origin := Origin.of(journal)).lost_state:
        origin.model_copy(update={"behind": True, "lost_state": True}).save(journal)


def renew_id(journal: Journal, origin: Origin, reason: str, mirror: Path) -> None:
    """Give a copied journal an id and a state folder of its own. `mirror` is moved there, if it exists."""
    identity = uuid.uuid4().hex[:12]
    (state_home() / identity).mkdir(parents=True, mode=0o700)
    if mirror.exists():
        shutil.move(mirror, state_home() / identity / MIRROR)
    with journal.transaction():
        journal.set_meta("id", identity)
        origin.save(journal)
        reopen_decisions(journal, reason)
    journal.id = identity


def empty_state(journal: Journal) -> None:
    """Remove all that was fetched from a product, or built on it."""
    for path in state_of(journal).iterdir():
        if path.is_dir():
            remove_tree(path)


def _owner(journal: Journal) -> Path | None:
    file = state_of(journal) / _OWNER
    return Path(os.fsdecode(file.read_bytes())) if file.exists() else None


def _record_owner(root: Path, journal: Journal) -> None:
    state_of(journal).mkdir(parents=True, exist_ok=True, mode=0o700)
    replace_file(state_of(journal) / _OWNER, os.fsencode(root))


def _holds_same_journal(vault: Path, journal: Journal) -> bool:
    other = vault / journal.path.parent.name / journal.path.name
    with ignoring(OSError, doing=f"look at the journal of {vault}"):
        if other.exists() and other.samefile(journal.path):
            return False
    return has_id(other, journal.id)


def _separate_from_original(journal: Journal, original: Path) -> None:
    """Give a copied vault its own id and its own copy of the mirror, which holds its requests' commits."""
    from shiftline.repo.mirror import Mirror
    from shiftline.sandbox.scratch import scratch_folder

    state = state_of(journal)
    with scratch_folder(state) as folder:
        with ignoring(ConfigError, doing=f"read the config of {original}"):
            product = load_config(original).product
            if (state / MIRROR).exists():
                Mirror(state, product, journal.secrets).copy_to(folder / MIRROR)
            if not journal.latest(ProductSet):
                journal.append(ProductSet(repo=without_login(product.repo), base=product.base))
        origin = Origin(original=str(original), copied_at=journal.head(), behind=True)
        renew_id(journal, origin, f"It was decided before this vault was copied from {original}.", folder / MIRROR)
