"""A real Gitea on loopback, with the product in it."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx

from world import free_port, git, need, until, write

USERS = ("line", "maintainer", "stranger")


class Gitea:
    def __init__(self, address, password, folder):
        self.folder = folder
        self.address, self.password, self.repo = address, password, ""
        self.client = httpx.Client(base_url=f"{address}/api/v1", timeout=30)

    def call(self, method, path, user="maintainer", **body):
        path = path if path.startswith("/") else f"/repos/{self.repo}/{path}"
        response = self.client.request(method, path, json=body or None, auth=(user, self.password))
        assert response.is_success, response.text
        return response.json() if response.content else None

    def host(self, world):
        """Move the product here, and point the line at it."""
        self.repo = f"maintainer/app{secrets.token_hex(3)}"
        self.call("POST", "/user/repos", name=self.repo.partition("/")[2])
        # This hook starts Gitea once more for each push, only to protect the refs of pull requests.
        (self.folder / f"data/gitea-repositories/{self.repo}.git/hooks/update").unlink()
        self.call("PUT", "collaborators/line", permission="write")
        token = self.call(
            "POST", "/users/line/tokens", "line", name=self.repo, scopes=["write:repository", "write:issue"]
        )
        url = f"{self.address.replace('://', f'://line:{self.password}@')}/{self.repo}.git"
        git(world.product, "remote", "add", "origin", url)
        git(world.product, "push", "-q", "origin", "main")
        until(lambda: not self.call("GET", f"/repos/{self.repo}")["empty"])
        world.keys(FORGE_TOKEN=token["sha1"])
        world.configure(
            product={"repo": url}, forge={"kind": "gitea", "url": self.address, "repo": self.repo, "label": "line"}
        )


@contextmanager
def gitea_in(folder, users=USERS, page_size=2):
    need(shutil.which("gitea"), "gitea")
    port, password = free_port(), secrets.token_hex(10)
    settings = f"""I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
        [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/
        DISABLE_SSH = true\nOFFLINE_MODE = true
        [database]\nDB_TYPE = sqlite3\nPATH = {folder}/gitea.db\nSQLITE_JOURNAL_MODE = WAL
        [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$2$50\nDISABLE_GIT_HOOKS = true
        [api]\nMAX_RESPONSE_ITEMS = {page_size}\n[cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Error"""
    write(folder, {"app.ini": "\n".join(map(str.strip, settings.splitlines()))})
    program, env = ["gitea", "-w", folder, "-c", folder / "app.ini"], {"PATH": os.environ["PATH"], "HOME": str(folder)}
    subprocess.run([*program, "migrate"], env=env, check=True, capture_output=True)
    for user in users:
        account = ["--username", user, "--password", password, "--email", f"{user}@example.com"]
        subprocess.run(
            [*program, "admin", "user", "create", *account, "--must-change-password=false"],
            env=env,
            check=True,
            capture_output=True,
        )

    def up():
        with suppress(httpx.HTTPError):
            return gitea.client.get("/version").is_success

    gitea = Gitea(f"http://127.0.0.1:{port}", password, folder)
    with subprocess.Popen(
        [*program, "web"], env=env, stdout=(folder / "log").open("w"), stderr=subprocess.STDOUT
    ) as server:
        try:
            until(up)
            yield gitea
        finally:
            server.kill()
