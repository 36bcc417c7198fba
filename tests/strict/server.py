"""One loopback server for all the formats, which it tells apart by the request's path."""

import json
import select
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from strict.anthropic import Anthropic
from strict.base import Answer, Rejection
from strict.gemini import Gemini
from strict.ollama import Ollama
from strict.openai import Chat, OpenRouter, Responses
from world import web_server


@dataclass(frozen=True)
class Error:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """`hung_up` is set when the client closes the connection of a reply that is slow."""

    path: str
    headers: dict
    body: dict
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def streams(self):
        return bool(self.body.get("stream")) or "streamGenerateContent?alt=sse" in self.path

    @property
    def tier(self):
        return self.body.get("service_tier") or self.body.get("serviceTier")

    @property
    def max_tokens(self):
        settings = self.body | self.body.get("generationConfig", {}) | self.body.get("options", {})
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict")
        return next(settings[name] for name in names if name in settings)


class Server:
    """`script` turns a request into an `Answer` or an `Error`. The `edit_` functions damage what is then sent.

    `pace` is None, "silent", "drip" (a byte at a time) or "drip headers".
    """

    def __init__(self):
        self.formats = {
            "/v1/messages": Anthropic(),
            "/api/v1/chat/completions": OpenRouter(),
            "/v1/chat/completions": Chat(),
            "/v1/responses": Responses(),
            "enerateContent": Gemini(),
            "/api/chat": Ollama(),
        }
        self.requests, self.rejections = [], []
        self.script = lambda request: Answer(text="Hello.")
        self.edit_reply = self.edit_events = self.edit_frames = lambda given: given
        self.headers = {}
        self.ignores_stream, self.pace, self.address = False, None, ""

    def play(self, *answers):
        """Give these answers in turn, and the last one from then on."""
        queue = list(answers)
        self.script = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]

    def respond(self, request):
        """The status, headers and pieces of the body."""
        path = request.path.partition("?")[0]
        wire = next((wire for ending, wire in self.formats.items() if path.endswith(ending)), None)
        if wire is None:
            return _json(404, {"error": f"{path} not found"})
        self.requests.append(request)
        try:
            wire.vet(request.body)
        except Rejection as rejection:
            self.rejections.append(str(rejection))
            return _json(400, wire.error(str(rejection)))
        answer = self.script(request)
        if isinstance(answer, Error):
            return _json(answer.status, answer.body, answer.headers)
        reply = self.edit_reply(wire.reply(request.body, answer, len(self.requests)))
        if self.ignores_stream or not request.streams:
            return _json(200, reply, self.headers)
        frames = wire.frames(self.edit_events(list(wire.events(request.body, reply))))
        return 200, {"Content-Type": "text/event-stream", **self.headers}, self.edit_frames(frames)


def _json(status, body, headers=None):
    return status, {"Content-Type": "application/json", **(headers or {})}, [json.dumps(body).encode()]


@contextmanager
def serving():
    server = Server()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
            pace = server.pace
            status, headers, frames = server.respond(request)
            lines = [f"HTTP/1.1 {status} Scripted", "Transfer-Encoding: chunked"]
            head = "\r\n".join([*lines, *(f"{name}: {value}" for name, value in headers.items()), "", ""]).encode()
            chunks = b"".join(b"%x\r\n%s\r\n" % (len(frame), frame) for frame in [*filter(None, frames), b""])
            with suppress(ConnectionError):
                if pace is None:
                    self.wfile.write(head + chunks)
                    return
                self.wfile.write(head if pace == "drip" else b"")
                self.dawdle({"silent": b"", "drip": chunks, "drip headers": head + chunks}[pace])
            request.hung_up.set()
            self.close_connection = True

        def dawdle(self, content):
            """Returns only when the client has closed the connection."""
            while not select.select([self.connection], [], [], 0.1)[0]:
                self.wfile.write(content[:1])
                content = content[1:]

    with web_server(Handler) as server.address:
        yield server
