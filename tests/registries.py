"""A registry on loopback that speaks npm's protocol and Python's simple index."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler

from world import web_server

_NOW = datetime.now(UTC)


@dataclass
class Published:
    """`needs` maps names to ranges. `files` are further files of the archive, and `listed` further fields for npm."""

    name: str
    version: str
    days: int | None = 100
    needs: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    listed: dict = field(default_factory=dict)
    wheel: bool = True

    @property
    def date(self):
        return self.days and (_NOW - timedelta(days=self.days, hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")

    @property
    def manifest(self):
        return {"name": self.name, "version": self.version, "dependencies": self.needs, **self.listed}

    def tarball(self):
        files = {"package.json": json.dumps(self.manifest), "index.js": f"exports.version = '{self.version}'"}
        return _tar("package", files | self.files)

    def python_file(self):
        stem = f"{self.name}-{self.version}"
        if not self.wheel:
            return f"{stem}.tar.gz", _tar(stem, self.files)
        needs = "".join(f"Requires-Dist: {name}{wanted}\n" for name, wanted in self.needs.items())
        files = {
            f"{self.name}.py": f"version = '{self.version}'",
            f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {self.name}\nVersion: {self.version}\n{needs}",
            f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{stem}.dist-info/RECORD": "",
        }
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for path, text in files.items():
                archive.writestr(zipfile.ZipInfo(path), text)
        return f"{stem}-py3-none-any.whl", packed.getvalue()


@dataclass
class LocalRegistry:
    """Add to `releases` at any time. `asked` are the paths that were requested."""

    releases: list
    address: str = ""
    asked: list = field(default_factory=list)

    def answer(self, path):
        """The content type and the body for a path, or None."""
        first, _, rest = path.strip("/").partition("/")
        own = [release for release in self.releases if release.name == (rest if first == "simple" else first)]
        if first == "files":
            files = dict(release.python_file() for release in self.releases)
            return ("application/octet-stream", files[rest]) if rest in files else None
        if not own:
            return None
        if first == "simple":
            page = {"meta": {"api-version": "1.1"}, "name": rest, "files": list(map(self._python_entry, own))}
            return "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()
        if rest:
            return "application/octet-stream", next(
                one.tarball() for one in own if rest.endswith(f"-{one.version}.tgz")
            )
        page = {
            "name": first,
            "dist-tags": {"latest": own[-1].version},
            "time": {one.version: one.date for one in own if one.date},
            "versions": {one.version: {**one.manifest, "dist": self._dist(one)} for one in own},
        }
        return "application/json", json.dumps(page).encode()

    def _dist(self, release):
        digest = base64.b64encode(hashlib.sha512(release.tarball()).digest()).decode()
        address = f"{self.address}/{release.name}/-/{release.name}-{release.version}.tgz"
        return {"tarball": address, "integrity": f"sha512-{digest}"}

    def _python_entry(self, release):
        name, content = release.python_file()
        hashes = {"sha256": hashlib.sha256(content).hexdigest()}
        return {"filename": name, "url": f"/files/{name}", "hashes": hashes, "upload-time": release.date}


@contextmanager
def local_registry(*releases):
    registry = LocalRegistry(list(releases))

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            registry.asked.append(self.path)
            kind, body = registry.answer(self.path) or ("text/plain", b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with web_server(Handler) as address:
        registry.address = address
        yield registry


def _tar(folder, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{folder}/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)
