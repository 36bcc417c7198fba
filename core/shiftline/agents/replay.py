"""A run that works in a throwaway copy gets a new one when it is resumed. This puts back the files that it wrote."""

from collections.abc import Mapping

from pydantic import ValidationError

from shiftline.agents.stops import Failed, Rejected
from shiftline.agents.tools.base import AnyTool
from shiftline.context.transcript import Transcript
from shiftline.log import ignoring
from shiftline.sandbox.files import FileRefused


def write_again(transcript: Transcript, tools: Mapping[str, AnyTool]) -> None:
    """Repeat the calls of `tools` that succeeded. They passed the hooks then. What commands wrote is gone."""
    calls = []
    for entry in list(transcript.entries):
        message = entry.get("message", {})
        if message.get("role") == "assistant":
            calls = [call["function"] for call in message.get("tool_calls", [])]
        elif message.get("role") == "tool" and calls:
            call = calls.pop(0)
            tool = tools.get(call.get("name"))
            if tool and not entry.get("mark"):
                with ignoring(ValidationError, FileRefused, Rejected, Failed, OSError, doing="write a file again"):
                    tool.function(tool.parse(call["arguments"]))
