"""A proxy on the host that holds an outside agent's keys, so that the sandbox gets only stand-ins.

A stand-in becomes the key in a request's headers and query, and never in its body, which a model reads. In a reply, the
key becomes the stand-in again.
"""

import re
import socket
import threading
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from secrets import token_hex
from socketserver import ThreadingTCPServer
from tempfile import TemporaryDirectory
from urllib.parse import quote, unquote_to_bytes

import h11
import httpx

from shiftline.log import ignoring
from shiftline.models.keys import belongs_elsewhere
from shiftline.sandbox.certificates import Authority
from shiftline.secrets import NO_SECRETS, Secrets

Address = tuple[str, int]

_TRUST = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
# These describe one connection, or a body as it was encoded there.
_NOT_PASSED_ON = re.compile(
    rb"(?i)host|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|content-length|accept-encoding|expect"
)
# Some agents tell the kinds of key apart by how they begin.
_KIND_OF_KEY = re.compile(r"sk-(ant-[a-z]+\d\d-|or-v\d-|proj-)?|gh[pou]_|github_pat_|AIza|")
_TLS_HANDSHAKE = b"\x16"
# A shorter key could occur in a reply by chance.
_SHORTEST_SOUGHT = 8
_TIMEOUT = httpx.Timeout(3600, connect=30)


@dataclass(frozen=True)
class _ProxiedKey:
    variable: str
    real: bytes
    stand_in: bytes

    def put_into(self, header: bytes) -> bytes:
        """Replace the stand-in in `header` with the real key, also inside Basic authentication's Base64."""
        if header.startswith(b"Basic ") and self.stand_in in (login := b64decode(header[6:])):
            return b"Basic " + b64encode(login.replace(self.stand_in, unquote_to_bytes(self.real)))
        return header.replace(self.stand_in, self.real)


class KeyProxy(ExitStack):
    """The proxy reaches only `hosts`, through the operator's own `proxy` if they have one. Each of the `variables` is a
    key, or else an address or JSON with some of the `secrets` in it."""

    def __init__(
        self, variables: Mapping[str, str], hosts: Sequence[str], proxy: str | None, secrets: Secrets = NO_SECRETS
    ) -> None:
        super().__init__()
        self._variables = variables
        self._keys = [
            _ProxiedKey(name, key.encode(), _stand_in(key).encode())
            for name, value in variables.items()
            for key in _keys_in(value.strip(), secrets)
        ]
        self._hosts = [host.lower().replace("[", "").replace("]", "") for host in hosts]
        self.certificate = Path(self.enter_context(TemporaryDirectory())).resolve() / "authority.pem"
        self._authority = Authority(self.certificate)
        direct = {f"all://{name}": None for name in ("localhost", "127.0.0.1")}
        self._client = self.enter_context(httpx.Client(proxy=proxy, mounts=direct, timeout=_TIMEOUT))

    @property
    def variables(self) -> dict[str, str]:
        """What the command gets instead of its keys."""
        variables = dict(self._variables)
        for key in self._keys:
            variables[key.variable] = variables[key.variable].replace(key.real.decode(), key.stand_in.decode())
        return variables | dict.fromkeys(_TRUST, str(self.certificate))

    def listen(self, to: Address | None = None) -> int:
        """Listen on a new loopback port and return it. Requests go to `to`; without it, this is an HTTP proxy."""
        server = ThreadingTCPServer(("127.0.0.1", 0), lambda connection, *_: self._serve(connection, to))  # type: ignore[arg-type]
        server.daemon_threads = True
        self.enter_context(server)
        threading.Thread(target=server.serve_forever, args=[0.05], name="key proxy", daemon=True).start()
        self.callback(server.shutdown)
        return server.server_address[1]

    def _serve(self, connection: socket.socket, to: Address | None) -> None:
        errors = (OSError, ValueError, RuntimeError, h11.ProtocolError, httpx.HTTPError, httpx.InvalidURL)
        with ignoring(*errors, doing="pass on an outside agent's request"), ExitStack() as stack:
            scheme = "http"
            if to and connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
                secured = self._authority.server_for(to[0]).wrap_socket(connection, server_side=True)
                scheme, connection = "https", stack.enter_context(secured)
            peer = _Peer(connection)
            if not (request := peer.request()):
                return
            target = request.target.decode()
            if request.method == b"CONNECT" and not to:
                url = httpx.URL(f"https://{target}")
                peer.send(h11.Response(status_code=200, headers=[]))
                self._serve(connection, (url.host, url.port or 443))
            elif to:
                self._pass_on(peer, request, httpx.URL(scheme=scheme, host=to[0], port=to[1], raw_path=request.target))
            else:
                self._pass_on(peer, request, httpx.URL(target))

    def _pass_on(self, peer: "_Peer", request: h11.Request, url: httpx.URL) -> None:
        port = url.port or (443 if url.scheme == "https" else 80)
        if not any(fnmatchcase(name, host) for name in (url.host, f"{url.host}:{port}") for host in self._hosts):
            return peer.reply(403, [], [b"This host is not in outside.allow."])
        if any(name == b"upgrade" and value.lower() == b"websocket" for name, value in request.headers):
            return peer.reply(426, [], [b"Only plain requests are passed on."])
        # A command could otherwise have the key sent in the clear to a host that expects TLS.
        is_safe = url.scheme == "https" or f"{url.host}:{port}" in self._hosts
        headers = [(name, value) for name, value in request.headers if not _NOT_PASSED_ON.fullmatch(name)]
        for key in self._keys:
            if is_safe and not belongs_elsewhere(key.variable, url.host, self._hosts):
                headers = [(name, key.put_into(value)) for name, value in headers]
                if key.stand_in in url.query:
                    url = url.copy_with(query=url.query.replace(key.stand_in, quote(key.real, safe="%").encode()))
        try:
            sent = httpx.Request(request.method.decode(), url, headers=headers, content=peer.body)
            sent.extensions["timeout"] = _TIMEOUT.as_dict()
            response = self._client.send(sent, stream=True)
        except httpx.HTTPError as error:
            return peer.reply(502, [], [f"{url.host} cannot be reached: {type(error).__name__}.".encode()])
        try:
            headers = [
                (name, b"".join(self._without_keys([value])))
                for name, value in response.headers.raw
                if not _NOT_PASSED_ON.fullmatch(name) and name.lower() != b"content-encoding"
            ]
            peer.reply(response.status_code, headers, self._without_keys(response.iter_bytes()))
        finally:
            response.close()

    def _without_keys(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Replace keys with stand-ins in a stream. A chunk's end is held back while it could be the start of a key."""
        keys, held = {key.real: key.stand_in for key in self._keys if len(key.real) >= _SHORTEST_SOUGHT}, b""
        for chunk in chunks:
            held += chunk
            for key, stand_in in keys.items():
                held = held.replace(key, stand_in)
            begun = (size for key in keys for size in range(1, len(key)) if held.endswith(key[:size]))
            end = len(held) - max(begun, default=0)
            yield held[:end]
            held = held[end:]
        yield held


class _Peer:
    """The agent's end of a connection, which carries one request."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._http = h11.Connection(h11.SERVER)
        self.body = b""

    def request(self) -> h11.Request | None:
        request, parts = None, []
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage | h11.ConnectionClosed):
            if isinstance(event, h11.Request):
                request = event
            elif isinstance(event, h11.Data):
                parts.append(event.data)
            else:
                if self._http.they_are_waiting_for_100_continue:
                    self.send(h11.InformationalResponse(status_code=100, headers=[]))
                self._http.receive_data(self._connection.recv(65536))
        self.body = b"".join(parts)
        return request

    def reply(self, status: int, headers: list[tuple[bytes, bytes]], body: Iterable[bytes]) -> None:
        self.send(h11.Response(status_code=status, headers=[*headers, (b"connection", b"close")]))
        for chunk in filter(None, body):
            self.send(h11.Data(chunk))
        self.send(h11.EndOfMessage())

    def send(self, event: h11.Event) -> None:
        self._connection.sendall(self._http.send(event) or b"")


def _keys_in(value: str, secrets: Secrets) -> list[str]:
    if "://" not in value and not value.startswith("{"):
        return [value]
    return sorted(secrets.found_in(value) - {value}, key=len, reverse=True)


def _stand_in(key: str) -> str:
    kind = _KIND_OF_KEY.match(key)
    return f"{kind[0] if kind else ''}placeholder-{token_hex(20)}"
