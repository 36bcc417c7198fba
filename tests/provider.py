"""A provider on loopback that bills by the documented prefix rules, and refuses what the real ones refuse.

It speaks OpenAI's and Anthropic's wire formats. What the model says comes from a script.
"""

import hashlib
import json
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler
from itertools import accumulate

from strict.anthropic import Anthropic
from strict.openai import Chat
from world import web_server

READ, WRITE = 0.1, 1.25
LEAST_CACHED, LOOK_BACK, MOST_MARKS = 1024, 20, 4
# Nobody waits for a script, so caches age by a clock on which every call takes this long.
SECONDS_A_CALL = 15
LIFE_SECONDS = {"anthropic": 300, "openai": 300, "breakpoints": 1800}
HOUR = 3600


class Refusal(Exception):
    pass


@dataclass(frozen=True)
class Piece:
    """`kind` is tools, system, text, thinking, call or result. `id` ties a result to its call, or is a signature."""

    role: str
    kind: str
    text: str
    id: str = ""
    marked: bool = False
    for_an_hour: bool = False


@dataclass
class Bill:
    body: dict
    pieces: list
    tokens: int
    read: int
    written: int
    written_for_an_hour: int
    arrived: float
    answered: float = 0

    @property
    def cost(self):
        """In fresh input tokens."""
        return self.read * READ + self.written * WRITE + (self.tokens - self.read - self.written)

    def texts(self, kind):
        return [piece.text for piece in self.pieces if piece.kind == kind]


@dataclass
class Provider:
    """`script` is given a bill and returns a `Said`."""

    script: object
    count: object = lambda text: len(text) // 4
    window: int = 1_000_000
    bills: list = field(default_factory=list)
    refusals: list = field(default_factory=list)
    cached: dict = field(default_factory=dict)
    lives: dict = field(default_factory=lambda: LIFE_SECONDS)
    thoughts: list = field(default_factory=list)

    def __post_init__(self):
        self.count = cache(self.count)

    def answer(self, path, body, arrived):
        claude = path.endswith("/messages")
        rules = "anthropic" if claude else "breakpoints" if body["model"].startswith("gpt-5.6") else "openai"
        pieces = list(anthropic_pieces(body) if claude else _openai_pieces(body))
        self._vet(rules, pieces, self._sizes(pieces)[-1])
        counts = self.use_cache(rules, body["model"], pieces, len(self.bills) * SECONDS_A_CALL)
        self.bills.append(bill := Bill(body, pieces, *counts, arrived))
        said = self.script(bill)
        calls = [(f"call_{len(self.bills)}_{number}", *one) for number, one in enumerate(said.calls)]
        return self._as_anthropic(bill, said.text, calls) if claude else _as_openai(bill, said.text, calls)

    def _vet(self, rules, pieces, tokens):
        if tokens > self.window and rules == "anthropic":
            raise Refusal(f"prompt is too long: {tokens} tokens > {self.window} maximum")
        if tokens > self.window:
            raise Refusal(f"This model's maximum context length is {self.window} tokens. Yours has {tokens}.")
        marks = sum(piece.marked for piece in pieces)
        if marks > {"anthropic": MOST_MARKS, "breakpoints": MOST_MARKS - 1, "openai": 0}[rules]:
            raise Refusal(f"{marks} cache marks are too many for this model")
        waiting, answering = [], False
        for piece in pieces:
            if piece.kind == "text" and not piece.text.strip():
                raise Refusal("text content blocks must be non-empty")
            if piece.kind == "result" and piece.id not in waiting:
                raise Refusal(f"the tool result {piece.id} follows no call")
            if waiting and piece.kind != "result" and (answering or piece.role != "assistant"):
                raise Refusal(f"the tool call {waiting[0]} has no result")
            answering = piece.kind == "result"
            waiting = [name for name in waiting if name != piece.id] + [piece.id] * (piece.kind == "call")
        if waiting:
            raise Refusal(f"the tool call {waiting[0]} has no result")
        self._vet_thinking(pieces)

    def _vet_thinking(self, pieces):
        """Each block is bound to all that came before it, and none may be missing from the middle."""
        before = ""
        for piece in pieces:
            if piece.kind != "thinking":
                before = _extended(before, piece)
            elif piece.id != before or piece.id not in self.thoughts:
                raise Refusal("The block is bound to a different conversation")
        replies = [n for n, one in enumerate(pieces) if one.role == "assistant" != pieces[n - 1].role]
        order = "".join("t" if pieces[number].kind == "thinking" else "-" for number in replies)
        if "-" in order.strip("-"):
            raise Refusal("A thinking block is missing from the middle of the conversation")

    def _sizes(self, pieces):
        return list(accumulate(self.count(piece.text) + self.count(piece.id[:30]) + 3 for piece in pieces))

    def use_cache(self, rules, model, pieces, now):
        """A request's tokens at the time `now`: all, read from the cache, written, and written for an hour."""
        prefixes = list(accumulate(pieces, _extended, initial=model))[1:]
        sizes, last = self._sizes(pieces), len(pieces) - 1
        marks = [number for number, piece in enumerate(pieces) if piece.marked]
        stored = {"anthropic": marks, "breakpoints": [*marks, last], "openai": range(last + 1)}[rules]
        stored = [number for number in stored if sizes[number] >= LEAST_CACHED]
        sought = range(last + 1)
        if rules == "anthropic":
            sought = [number for mark in marks for number in range(max(mark - LOOK_BACK + 1, 0), mark + 1)]
        hit = max((n for n in sought if now <= sum(self.cached.get(prefixes[n], [-1]))), default=None)
        read = 0 if hit is None else sizes[hit] // 128 * 128 if rules == "openai" else sizes[hit]
        for number in [*stored, *[hit] * bool(read)]:
            # An entry that is still there is renewed, with the life that it was written for.
            used, life = self.cached.get(prefixes[number], (-1, 0))
            asked = HOUR if rules == "anthropic" and pieces[number].for_an_hour else self.lives[rules]
            self.cached[prefixes[number]] = now, life if now <= used + life else asked
        lasting = [number for number in stored if rules == "anthropic" and pieces[number].for_an_hour]
        return sizes[-1], read, *(max(sizes[ends[-1]] - read, 0) if ends else 0 for ends in (stored, lasting))

    def _as_anthropic(self, bill, text, calls):
        *_, signature = accumulate((one for one in bill.pieces if one.kind != "thinking"), _extended, initial="")
        self.thoughts.append(signature)
        content = [{"type": "thinking", "thinking": "", "signature": signature}]
        content += [{"type": "text", "text": text}] * bool(text)
        content += [{"type": "tool_use", "id": name, "name": tool, "input": given} for name, tool, given in calls]
        usage = {"input_tokens": bill.tokens - bill.read - bill.written, "output_tokens": 40}
        usage |= {"cache_read_input_tokens": bill.read, "cache_creation_input_tokens": bill.written}
        hour = bill.written_for_an_hour
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": bill.written - hour, "ephemeral_1h_input_tokens": hour}
        head = {"id": "scripted", "type": "message", "role": "assistant", "model": bill.body["model"]}
        return head | {"content": content, "stop_reason": "tool_use" if calls else "end_turn", "usage": usage}


@contextmanager
def serving(provider):
    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            sent, status = self.rfile.read(int(self.headers["Content-Length"])), 200
            try:
                arrived = time.perf_counter()
                body = json.loads(sent)
                reply = provider.answer(self.path, body, arrived)
                provider.bills[-1].answered = time.perf_counter()
            except Refusal as refusal:
                provider.refusals.append(str(refusal))
                status, reply = (
                    400,
                    {"type": "error", "error": {"type": "invalid_request_error", "message": str(refusal)}},
                )
            content, kind = json.dumps(reply).encode(), "application/json"
            if status == 200 and body.get("stream"):
                wire = Anthropic() if self.path.endswith("/messages") else Chat()
                content, kind = b"".join(wire.frames(wire.events(body, reply))), "text/event-stream"
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with web_server(Handler) as address:
        yield address


def _extended(prefix, piece):
    return hashlib.sha256(f"{prefix}{piece.role}{piece.kind}{piece.id}{piece.text}".encode()).hexdigest()


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _openai_pieces(body):
    yield Piece("", "tools", json.dumps(body.get("tools")))
    for message in body["messages"]:
        role = message["role"]
        kind = {"tool": "result", "system": "system"}.get(role, "text")
        for part in _blocks(message.get("content")):
            marked = "prompt_cache_breakpoint" in part or "cache_control" in part | message
            yield Piece(role, kind, part["text"], message.get("tool_call_id", ""), marked)
        for call in message.get("tool_calls") or []:
            yield Piece(role, "call", call["function"]["name"] + call["function"]["arguments"], call["id"])


def anthropic_pieces(body):
    yield Piece("", "tools", json.dumps(body.get("tools")))
    for message in [{"role": "system", "content": body.get("system")}, *body["messages"]]:
        for block in _blocks(message["content"]):
            role, marked = message["role"], "cache_control" in block
            if block["type"] == "tool_use":
                yield Piece(role, "call", block["name"] + json.dumps(block["input"]), block["id"], marked)
            elif block["type"] == "tool_result":
                text = "".join(part["text"] for part in _blocks(block["content"]))
                yield Piece(role, "result", text, block["tool_use_id"], marked)
            elif block["type"] == "thinking":
                yield Piece(role, "thinking", block["thinking"], block["signature"])
            else:
                for_an_hour = block.get("cache_control", {}).get("ttl") == "1h"
                yield Piece(role, "system" if role == "system" else "text", block["text"], "", marked, for_an_hour)


def _as_openai(bill, text, calls):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"id": name, "type": "function", "function": {"name": tool, "arguments": json.dumps(given)}}
            for name, tool, given in calls
        ]
    usage = {"prompt_tokens": bill.tokens, "completion_tokens": 40, "total_tokens": bill.tokens + 40}
    usage["prompt_tokens_details"] = {"cached_tokens": bill.read, "cache_write_tokens": bill.written}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    head = {"id": "scripted", "object": "chat.completion", "created": 0, "model": bill.body["model"]}
    return head | {"choices": [choice], "usage": usage}
