"""Fitting a tool's text or picture to the model that will get it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from shiftline.agents.tools.base import ToolResult
from shiftline.context.blocks import BYTES_A_TOKEN
from shiftline.context.compaction import RESULT_SHARE
from shiftline.context.images import attachment
from shiftline.context.transcript import Transcript
from shiftline.vault.artifacts import NoRoom
from shiftline.vault.store import Vault

if TYPE_CHECKING:
    from PIL.Image import Image

# How much of a command's output is kept for `fetch`.
KEPT_CHARS = 2_000_000


@dataclass(frozen=True)
class ToolOutput:
    transcript: Transcript
    configured_chars: int
    window: int | None
    # Why the model cannot be shown images, or "" if it can.
    why_blind: str
    vault: Vault
    # The folder of the vault's artifacts that keeps its pictures.
    folder: str

    @property
    def chars(self) -> int:
        """The most that one result may hold."""
        known = filter(None, [self.window, self.transcript.window.ceiling])
        return min([self.configured_chars, *(max(int(size * BYTES_A_TOKEN * RESULT_SHARE), 1000) for size in known)])

    def clipped(self, text: str) -> str:
        return self.transcript.clipped(text, self.chars)

    def with_picture(self, text: str, label: str, picture: "Image") -> ToolResult:
        """A result with the picture. If the model cannot see it, the result and the merge request say why."""
        reason = self.why_blind
        if not reason:
            try:
                return ToolResult(text, images=(attachment(self.vault, self.folder, label, picture),))
            except NoRoom as error:
                reason = str(error)
        self.transcript.append({"unseen": {label: reason}})
        return ToolResult(f"{text}\nYou are not shown {label}, because {reason}.")
