"""The wire formats whose replies are streamed and checked. litellm alone handles any other."""

from shiftline.models.wires.anthropic import Anthropic
from shiftline.models.wires.base import Json, Truncated, Wire
from shiftline.models.wires.chat import Chat
from shiftline.models.wires.gemini import Gemini
from shiftline.models.wires.ollama import Ollama
from shiftline.models.wires.responses import Responses

__all__ = ["Json", "Truncated", "Wire", "wire_at"]

_WIRES = (Anthropic(), Chat(), Gemini(), Ollama(), Responses())


def wire_at(path: str) -> Wire | None:
    return next((wire for wire in _WIRES if path.endswith(wire.path)), None)
