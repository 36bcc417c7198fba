"""Makes a vault from a proposal. Notes that are already in the folder are left alone."""

from collections.abc import Iterator
from pathlib import Path

from shiftline.config import CONFIG_NAME
from shiftline.discovery.config_file import config_text
from shiftline.discovery.propose import Proposal
from shiftline.disk import replace_file
from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.journal.replica import Replica
from shiftline.log import ignoring
from shiftline.memory.sources import SOURCE_FOLDERS
from shiftline.upgrade.record import this_release
from shiftline.vault.index import stamps_under
from shiftline.vault.locate import list_vault, register
from shiftline.vault.release import RECORD_NAME, STARTER
from shiftline.vault.store import Vault
from shiftline.vault.tickets import read_card


def refuse_taken(root: Path, repo: str) -> None:
    if (root / CONFIG_NAME).exists():
        raise ShiftlineError(f"{root} is already a vault. Edit its {CONFIG_NAME}, or choose another folder.")
    if root.is_relative_to(repo):
        raise ShiftlineError("The vault is a git repository of its own. Choose a folder outside the product.")
    if clash := next(_clashes(root), None):
        raise ShiftlineError(
            f"{root / clash} is a note of yours where the line keeps its own. "
            f"Make the vault in a folder inside, such as {root / 'shiftline'}; links to your notes work from there too."
        )


def sources_in(root: Path) -> list[str]:
    """The folders of notes that were there before, and that agents will now be told of."""
    return [f"{name}/" for name in SOURCE_FOLDERS if next(stamps_under(root, name), None)]


def _clashes(root: Path) -> Iterator[str]:
    """Notes that would be taken for an agent's instructions, or be given a ticket's id."""
    for starter in STARTER.rglob("*.md"):
        if (own := root / starter.relative_to(STARTER)).is_file() and own.read_bytes() != starter.read_bytes():
            yield str(starter.relative_to(STARTER))
    yield from (path for path, _ in stamps_under(root, "tickets") if read_card(root, path).id is None)


def create_vault(root: Path, proposal: Proposal) -> None:
    refuse_taken(root, proposal.repo)
    files = {str(path.relative_to(STARTER)): path.read_bytes() for path in STARTER.rglob("*.md")}
    files |= {"tickets/.gitkeep": b"", ".gitignore": b".shiftline/\n", RECORD_NAME: this_release().encoded()}
    files[CONFIG_NAME] = config_text(root, proposal).encode()
    root.mkdir(parents=True, exist_ok=True)
    if not (root / ".git").exists():
        Git(root)("init", "--quiet", "--initial-branch=main")
    new = [name for name in files if not (root / name).exists()]
    for name in new:
        replace_file(root / name, files[name])
    history = Vault(root).history
    history.commit(new, "Start a Shiftline vault", history.git.operator_identity())
    register(root, proposal.repo)
    if not proposal.demo:
        with ignoring(OSError, doing="add the vault to the list of products"):
            list_vault(root)
    # An earlier vault at this path may have left a copy of its journal.
    Replica(root.resolve()).set_aside()
