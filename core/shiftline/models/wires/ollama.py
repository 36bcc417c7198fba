"""Ollama's own chat API."""

from typing import Any

from shiftline.models.wires.base import Json, Truncated, Wire


class Ollama(Wire):
    path = "/api/chat"
    counts = ("prompt_eval_count", "eval_count")

    def join(self, events: list[Json]) -> Json:
        if not events or not events[-1].get("done"):
            raise Truncated
        pieces = [event.get("message") or {} for event in events]
        message: Json = {"role": "assistant", "content": "".join(piece.get("content", "") for piece in pieces)}
        if thinking := "".join(piece.get("thinking", "") for piece in pieces):
            message["thinking"] = thinking
        if calls := [call for piece in pieces for call in piece.get("tool_calls") or []]:
            message["tool_calls"] = calls
        return events[-1] | {"message": message}

    def usage(self, body: Json) -> Any:
        return {name: body.get(name) for name in self.counts}

    def without_usage(self, body: Json) -> Json:
        return body | dict.fromkeys(self.counts, 0)
