"""Google's generateContent API."""

from typing import TYPE_CHECKING, Any

from shiftline.models.wires.base import Json, Truncated, Wire

if TYPE_CHECKING:
    from httpx import URL

FILTERS = {
    "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "OTHER",
    "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "IMAGE_OTHER",
}  # fmt: skip
_MISTAKES = {"MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MALFORMED_RESPONSE"}


class Gemini(Wire):
    path = ":generateContent"
    counts = ("promptTokenCount", "totalTokenCount")
    usage_key = "usageMetadata"

    def streaming(self, url: "URL", body: Json) -> tuple["URL", Json]:
        path = url.path.removesuffix(self.path) + ":streamGenerateContent"
        return url.copy_with(path=path).copy_set_param("alt", "sse"), body

    def join(self, events: list[Json]) -> Json:
        body: Json = {}
        candidate: Json = {}
        parts: list[Json] = []
        for event in events:
            body |= event
            for piece in event.get("candidates", [])[:1]:
                candidate |= piece
                for part in piece.get("content", {}).get("parts", []):
                    _add_part(parts, part)
        if candidate.get("finishReason"):
            return body | {"candidates": [candidate | {"content": {"role": "model", "parts": parts}}]}
        if self.refusal(body):
            return body
        raise Truncated

    def tier(self, body: Json) -> Any:
        return (self.usage(body) or {}).get("serviceTier")

    def readable(self, body: Json) -> Json:
        candidate = (body.get("candidates") or [{}])[0]
        if candidate.get("finishReason") not in _MISTAKES or candidate.get("content", {}).get("parts"):
            return body
        content = {"role": "model", "parts": [{"text": f"(no reply: {candidate['finishReason']})"}]}
        return body | {"candidates": [{"content": content, "finishReason": "STOP"}]}

    def refusal(self, body: Json) -> str | None:
        if blocked := body.get("promptFeedback", {}).get("blockReason"):
            return f"the prompt was blocked ({blocked})"
        reason = (body.get("candidates") or [{}])[0].get("finishReason")
        return f"the reply was blocked ({reason})" if reason in FILTERS else None


def _add_part(parts: list[Json], part: Json) -> None:
    """Add a streamed part. Pieces of text are joined until one of them carries a signature."""
    last = parts[-1] if parts else {}
    both_text = "text" in last and "text" in part and last.get("thought") == part.get("thought")
    if both_text and "thoughtSignature" not in last:
        parts[-1] = last | part | {"text": last["text"] + part["text"]}
    elif part != {"text": ""}:
        parts.append(part)
