"""The soak's repository on a real Gitea, with a record of who pushed what and who asked what of a pull request."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))

from gitea import gitea_in  # noqa: E402

# Each vault has a user of its name on the forge, and a folder of its name in the product.
VAULTS = SHOP, DESK = "shop", "desk"
OWNER, REPO = "maintainer", "maintainer/product"


def git(folder: Path, *args: str) -> str:
    identity = ["-c", "user.name=Operator", "-c", "user.email=operator@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", "-C", folder, *identity, *args], check=True, capture_output=True, text=True).stdout


def product_in(folder: Path) -> Path:
    return folder / "gitea/data/gitea-repositories" / f"{REPO}.git"


@dataclass(frozen=True)
class Write:
    """A call to the forge that was no GET. `at` is when it arrived."""

    vault: str
    at: float
    path: str
    status: int


@dataclass(frozen=True)
class Push:
    user: str
    at: float
    new: str
    branch: str


def pushes_in(folder: Path) -> list[Push]:
    rows = (row.split() for row in (folder / "pushes").read_text().splitlines())
    heads = (row for row in rows if row[-1].startswith("refs/heads/"))
    return [Push(user, float(at), new, ref.removeprefix("refs/heads/")) for user, at, _, new, ref in heads]


class Forge:
    def __init__(self, folder: Path, gitea: Any) -> None:
        self.gitea, self.writes = gitea, list[Write]()
        gitea.repo = REPO
        gitea.call("POST", "/user/repos", name=REPO.partition("/")[2])
        for vault in VAULTS:
            gitea.call("PUT", f"collaborators/{vault}", permission="write")
        hook = product_in(folder) / "hooks/post-receive.d/a-record"
        hook.write_text(f'#!/bin/sh\nsed "s/^/$GITEA_PUSHER_NAME $(date +%s.%N) /" >> {folder}/pushes\n')
        hook.chmod(0o755)

    def url_for(self, user: str) -> str:
        return f"{self.gitea.address.replace('://', f'://{user}:{self.gitea.password}@')}/{REPO}.git"

    def token_for(self, vault: str) -> str:
        scopes = ["write:repository", "write:issue"]
        return self.gitea.call("POST", f"/users/{vault}/tokens", vault, name="soak", scopes=scopes)["sha1"]

    def pulls(self) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        while page := self.gitea.call("GET", f"pulls?state=all&limit=50&page={len(found) // 50 + 1}"):
            found += page
            if len(page) < 50:
                break
        return found

    @contextmanager
    def relay(self, vault: str, on_write: Callable[[], None]) -> Iterator[str]:
        """Yields the forge's address for a vault. `on_write` is called when the forge has acted and not yet replied."""
        client, writes = httpx.Client(base_url=self.gitea.address, timeout=600, trust_env=False), self.writes

        class Handler(BaseHTTPRequestHandler):
            def pass_on(self) -> None:
                # The caller may be killed at any point of the exchange.
                with suppress(ConnectionError):
                    at, body = time.time(), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                    headers = {name: value for name, value in self.headers.items() if name != "Content-Length"}
                    reply = client.request(self.command, self.path, content=body, headers=headers)
                    if self.command != "GET":
                        writes.append(Write(vault, at, self.path, reply.status_code))
                        if reply.is_success:
                            on_write()
                    self.send_response(reply.status_code)
                    for name in {"content-type", "link", "x-total-count"} & set(reply.headers):
                        self.send_header(name, reply.headers[name].replace(str(client.base_url), address))
                    self.send_header("Content-Length", str(len(reply.content)))
                    self.end_headers()
                    self.wfile.write(reply.content)

            do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = pass_on

            def log_message(self, format: str, *args: Any) -> None:
                pass

        with client, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            address = f"http://127.0.0.1:{server.server_address[1]}"
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield address
            finally:
                server.shutdown()


@contextmanager
def forge_in(folder: Path) -> Iterator[Forge]:
    (folder / "gitea").mkdir()
    with gitea_in(folder / "gitea", users=(OWNER, *VAULTS), page_size=50) as gitea:
        gitea.client.timeout = httpx.Timeout(600)
        yield Forge(folder, gitea)
