"""Gemini 3, which signs the first of a reply's function calls."""

import base64
import json

from strict.base import Format, halves, only, require

# Google documents this value for calls that another model made.
_FOREIGN = "skip_thought_signature_validator"


class Gemini(Format):
    def error(self, message):
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}

    def vet(self, body):
        only("contents system_instruction systemInstruction tools generationConfig serviceTier", body)
        waiting = 0
        for content in body["contents"]:
            require(content["parts"], "contents.parts must not be empty")
            results = [part for part in content["parts"] if part.keys() & {"function_response", "functionResponse"}]
            require(len(results) == waiting, "The number of function response parts must equal that of the calls")
            calls = [part for part in content["parts"] if part.keys() & {"function_call", "functionCall"}]
            waiting = len(calls)
            if calls:
                require("thoughtSignature" in calls[0], "Function call is missing a thought_signature")
            for signature in filter(None, (part.get("thoughtSignature") for part in content["parts"])):
                known = signature in (*self.issued, _FOREIGN, base64.b64encode(_FOREIGN.encode()).decode())
                require(known, "Corrupted thought signature")
        require(not waiting, "The number of function response parts must equal that of the calls")

    def reply(self, body, answer, number):
        parts = [{"text": answer.text}] if answer.text else []
        calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in answer.calls]
        signature = base64.b64encode(f"gemini{number}".encode().ljust(100, b"\xff")).decode()
        self.issued[signature] = number
        for part in (calls or parts)[:1]:
            part["thoughtSignature"] = signature
        ending = {"length": "MAX_TOKENS", "refusal": "PROHIBITED_CONTENT", None: "STOP"}[answer.ending]
        candidate = {"content": {"role": "model", "parts": parts + calls}, "finishReason": ending, "index": 0}
        usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 400, "totalTokenCount": 1050}
        return {
            "candidates": [candidate],
            "usageMetadata": usage | {"candidatesTokenCount": 20, "thoughtsTokenCount": 30},
        }

    def events(self, body, reply):
        (candidate,) = reply["candidates"]
        for part in candidate["content"]["parts"]:
            pieces = [part]
            if "text" in part:
                pieces = [{"text": half} for half in halves(part["text"])] + [part | {"text": ""}]
            yield from ({"candidates": [{"content": {"role": "model", "parts": [piece]}}]} for piece in pieces)
        yield reply | {"candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]}

    def frames(self, events):
        return [f"data: {json.dumps(event)}\r\n\r\n".encode() for event in events]
