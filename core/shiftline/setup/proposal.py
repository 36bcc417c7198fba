"""What the operator is asked to confirm, and writing it to the vault."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from shiftline.config import CONFIG_NAME
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.errors import ShiftlineError
from shiftline.journal.views import Spend
from shiftline.setup.comparing import CheckChange
from shiftline.setup.draft import write_file
from shiftline.vault.store import Vault


@dataclass(frozen=True)
class VaultEdit:
    """One file of the vault. None stands for a file that does not exist."""

    path: str
    before: bytes | None
    after: bytes | None

    @property
    def diff(self) -> str:
        texts = ((content or b"").decode("utf-8-sig", errors="replace") for content in (self.before, self.after))
        old, new = ([line.removesuffix("\r") for line in text.removesuffix("\n").split("\n") if text] for text in texts)
        return "\n".join(difflib.unified_diff(old, new, self.path, self.path, lineterm=""))


@dataclass(frozen=True)
class SetupProposal:
    """The result of `Line.setup`.

    `replay` is what code saw when it tried the proposal from clean, and `weaker` each way in which it checks less.
    `doubts` are changes that code cannot judge, which are no objection.
    `left_out` is in the model's words. `gets_secrets` names the secrets and logins that a changed set-up would get.
    `exposes` names what the vault's `setup/` already holds, and agents could read only once this is confirmed.
    `spend` covers the whole run, and `seconds` only this part of a run that was resumed.
    """

    edits: list[VaultEdit]
    checks: list[CheckChange]
    replay: list[Diagnosis]
    weaker: list[str]
    doubts: list[str]
    left_out: list[str]
    gets_secrets: list[str]
    exposes: list[str]
    spend: Spend
    seconds: float
    applied: bool = False
    # The requests about a failed set-up, whose tickets are now tried again.
    retried: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not any(found.state == "failed" for found in self.replay)

    @property
    def objections(self) -> list[str]:
        """Why only a person may confirm it."""
        found = [] if self.passed else ["The replay failed."]
        if self.gets_secrets:
            found.append(f"A set-up that a model wrote would get {', '.join(self.gets_secrets)}.")
        if self.exposes:
            found.append(f"Agents could then read {', '.join(self.exposes)}.")
        return [*found, *self.weaker]


def content_of(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def write_edits(vault: Vault, edits: list[VaultEdit]) -> None:
    """Write and commit all of the edits or none. The config comes last, since it names the other files."""
    edits = sorted(edits, key=lambda edit: edit.path == CONFIG_NAME)
    with vault.locked():
        vault.history.wait_until_free()
        for edit in edits:
            if content_of(vault.root / edit.path) != edit.before:
                raise ShiftlineError(
                    f"{edit.path} changed after the proposal was shown, so nothing was written. "
                    "Run `shiftline setup` again."
                )
        vault.history.prepare({edit.path: edit.after for edit in edits}, "Apply the confirmed set-up")
        try:
            for edit in edits:
                write_file(vault.root / edit.path, edit.after)
        except BaseException:
            for edit in edits:
                if content_of(vault.root / edit.path) == edit.after:
                    write_file(vault.root / edit.path, edit.before)
            raise
        finally:
            vault.history.finish()
