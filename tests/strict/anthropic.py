"""Anthropic's Messages API, with a thinking block before every tool call."""

import hashlib
import json
import re

from strict.base import Format, halves, only, require

_BLOCK_FIELDS = {
    "text": "type text cache_control",
    "image": "type source cache_control",
    "thinking": "type thinking signature",
    "tool_use": "type id name input cache_control",
    "tool_result": "type tool_use_id content is_error cache_control",
}


class Anthropic(Format):
    def error(self, message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def vet(self, body):
        only("model messages system tools max_tokens stream thinking output_config", body)
        require(json.dumps(body).count('"cache_control"') <= 4, "A maximum of 4 blocks with cache_control")
        waiting, seen = [], set()
        for position, message in enumerate(body["messages"]):
            only("role content", message)
            blocks = _blocks(message["content"])
            for block in blocks:
                only(_BLOCK_FIELDS[block["type"]], block)
                require(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            require(results == waiting, "tool_use ids were found without tool_result blocks immediately after")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            for name in waiting:
                require(re.fullmatch(r"[\w-]+", name) and name not in seen, "tool_use ids must be unique and plain")
                seen.add(name)
            if signatures := [block["signature"] for block in blocks if block["type"] == "thinking"]:
                require(signatures[0] in self.issued, "Invalid `signature` in `thinking` block")
                content, prefix = self.issued[signatures[0]]
                require(_plain(blocks) == content, "`thinking` blocks in an assistant message cannot be modified")
                require(_prefix(body, position) == prefix, "The block is bound to a different conversation")
        require(not waiting, "tool_use ids were found without tool_result blocks immediately after")

    def reply(self, body, answer, number):
        content = []
        for position, (name, arguments) in enumerate(answer.calls):
            content.append(
                {"type": "thinking", "thinking": "Hm." * position, "signature": f"claude{number}x{position}"}
            )
            if answer.text:
                content.append({"type": "text", "text": f"{answer.text} ({position})"})
            content.append({"type": "tool_use", "id": f"toolu_{number}_{position}", "name": name, "input": arguments})
        if not answer.calls:
            content.append({"type": "thinking", "thinking": "Hm.", "signature": f"claude{number}x0"})
            content += [{"type": "text", "text": answer.text}] if answer.text else []
        self.issued[f"claude{number}x0"] = (content, _prefix(body, len(body["messages"])))
        endings = {"length": "max_tokens", "refusal": "refusal", None: "tool_use" if answer.calls else "end_turn"}
        head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
        usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 50}
        return head | {"content": content, "stop_reason": endings[answer.ending], "usage": usage}

    def events(self, body, reply):
        usage = reply.get("usage", {})
        start = reply | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": start}
        yield {"type": "ping"}
        for index, block in enumerate(reply["content"]):
            empty, deltas = _in_pieces(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        counted = {"output_tokens": usage.get("output_tokens")}
        yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": counted}
        yield {"type": "message_stop"}

    def frames(self, events):
        return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]


def _in_pieces(block):
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
    if block["type"] == "tool_use":
        pieces = halves(json.dumps(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": half} for half in pieces]
    deltas = [{"type": "thinking_delta", "thinking": half} for half in halves(block["thinking"]) if half]
    return {"thinking": "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": block["signature"]}]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _plain(content):
    """Blocks without their cache marks, which may move."""
    blocks = [{key: value for key, value in block.items() if key != "cache_control"} for block in _blocks(content)]
    return [block | {"content": _plain(block["content"])} if "content" in block else block for block in blocks]


def _prefix(body, end):
    """What a thinking block is bound to. Earlier thinking may be left out."""
    messages = [_plain(message["content"]) for message in body["messages"][:end]]
    blocks = [block for message in messages for block in message if block["type"] != "thinking"]
    bound = [body.get("tools"), _plain(body.get("system")), blocks]
    return hashlib.sha256(json.dumps(bound, sort_keys=True).encode()).hexdigest()
