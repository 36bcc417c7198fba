import socket

import httpx
import pytest

from shiftline.journal.store import Journal
from shiftline.models import transport
from shiftline.secrets import NO_SECRETS
from strict.conversation import Conversation
from strict.server import serving


@pytest.fixture
def server(monkeypatch):
    """Every request of a model call arrives here, with its `Host` header as it was. No other address is reached."""
    send, resolve = transport._send, socket.getaddrinfo
    monkeypatch.setenv("MODEL_KEY", "sk-test-0123456789")
    with serving() as server, httpx.HTTPTransport(verify=False) as direct:
        here = httpx.URL(server.address)

        def redirected(_, request):
            url = request.url.copy_with(scheme="http", host=here.host, port=here.port)
            parts = {"headers": request.headers, "stream": request.stream, "extensions": request.extensions}
            return send(direct, httpx.Request(request.method, url, **parts))

        def only_here(host, port, *args, **kwargs):
            assert (host, port) == (here.host, here.port), f"a test tried to reach {host}:{port}"
            return resolve(host, port, *args, **kwargs)

        monkeypatch.setattr(transport, "_send", redirected)
        monkeypatch.setattr(socket, "getaddrinfo", only_here)
        yield server


@pytest.fixture
def talk(server, tmp_path):
    journal = Journal(tmp_path / "journal.db", NO_SECRETS)
    yield Conversation(journal, tmp_path / "run-1.jsonl")
    journal.close()
