"""Ollama's chat API. The real one silently cuts a prompt that passes `num_ctx`; this one rejects it."""

import json

from strict.base import Format, halves, only, require

_DEFAULT_WINDOW = 4096


class Ollama(Format):
    def error(self, message):
        return {"error": message}

    def vet(self, body):
        only("model messages tools options stream think keep_alive format", body)
        window = body.get("options", {}).get("num_ctx", _DEFAULT_WINDOW)
        require(len(json.dumps(body)) // 4 <= window, "the prompt would be cut to num_ctx")
        for message in body["messages"]:
            require(isinstance(message.get("content", ""), str), "cannot unmarshal array into content of type string")
            for call in message.get("tool_calls", []):
                require(isinstance(call["function"]["arguments"], dict), "cannot unmarshal string into arguments")

    def reply(self, body, answer, number):
        message = {"role": "assistant", "content": answer.text or "", "thinking": f"ollama{number} thinks"}
        if answer.calls:
            message["tool_calls"] = [{"function": {"name": name, "arguments": given}} for name, given in answer.calls]
        reply = {"model": body["model"], "created_at": "2026-01-01T00:00:00Z", "message": message, "done": True}
        return reply | {"done_reason": answer.ending or "stop", "prompt_eval_count": 1000, "eval_count": 50}

    def events(self, body, reply):
        message, empty = reply["message"], {"role": "assistant", "content": ""}
        pieces = [{name: half} for name in ("thinking", "content") for half in halves(message[name])]
        pieces += [{"tool_calls": [call]} for call in message.get("tool_calls", [])]
        yield from ({"model": reply["model"], "message": empty | piece, "done": False} for piece in pieces)
        yield reply | {"message": empty}

    def frames(self, events):
        return [f"{json.dumps(event)}\n".encode() for event in events]
