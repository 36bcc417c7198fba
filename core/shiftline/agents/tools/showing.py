"""Showing a picture as the result of a tool."""

from typing import TYPE_CHECKING

from shiftline.agents.tools.base import RunContext, Shown
from shiftline.context.images import attachment
from shiftline.vault.artifacts import NoRoom

if TYPE_CHECKING:
    from PIL.Image import Image


def showing(context: RunContext, text: str, label: str, picture: "Image") -> Shown:
    """If the model cannot be shown it, the result says why, and so does the merge request."""
    reason = context.why_blind
    if not reason:
        try:
            return Shown(text, (attachment(context.vault, context.ticket, label, picture),))
        except NoRoom as error:
            reason = str(error)
    context.transcript.append({"unseen": {label: reason}})
    return Shown(f"{text}\nYou are not shown {label}, because {reason}.")
