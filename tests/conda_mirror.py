"""A mirror of conda-forge on loopback, whose `nodejs` is a shell script that prints its version."""

import hashlib
import io
import json
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from world import web_server


class CondaMirror:
    """A package is not sent while `may_send` is clear. `asked` has the target of each request."""

    def __init__(self):
        self.address = ""
        self.asked = []
        self.may_send = threading.Event()
        self.may_send.set()
        self.files = {}
        self._index = {}

    def publish(self, version):
        record = {"name": "nodejs", "version": version, "build": "0", "build_number": 0, "subdir": "noarch"}
        paths = {"paths_version": 1, "paths": [{"_path": "bin/node", "path_type": "hardlink"}]}
        texts = {"info/index.json": json.dumps(record), "info/paths.json": json.dumps(paths)}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
            for path, text in (texts | {"bin/node": f"#!/bin/sh\necho v{version}\n"}).items():
                entry = tarfile.TarInfo(path)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        name, content = f"nodejs-{version}-0.tar.bz2", packed.getvalue()
        self._index[name] = record | {"depends": [], "sha256": hashlib.sha256(content).hexdigest()}
        self.files[f"/conda-forge/noarch/{name}"] = content
        self.files["/conda-forge/noarch/repodata.json"] = json.dumps({"packages": self._index}).encode()

    @property
    def downloads(self):
        return [target for target in self.asked if target.endswith(".tar.bz2")]


@contextmanager
def conda_mirror(folder, monkeypatch):
    """Yields a mirror that has Node 7.1.0. Programs are installed from it, and into `folder`."""
    mirror = CondaMirror()
    mirror.publish("7.1.0")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mirror.asked.append(self.path)
            if self.path.endswith(".tar.bz2"):
                mirror.may_send.wait(60)
            content = mirror.files.get(urlsplit(self.path).path)
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content or b"")

        do_HEAD = do_GET

    with web_server(Handler) as mirror.address:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", mirror.address)
        monkeypatch.setenv("XDG_DATA_HOME", str(folder))
        try:
            yield mirror
        finally:
            mirror.may_send.set()
