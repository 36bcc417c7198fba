"""Node's set-up: which package manager the product uses, and how to get it and run it."""

import posixpath
import re
import shlex
from dataclasses import dataclass

from shiftline.ecosystems.common.project import Project
from shiftline.ecosystems.node import IN_BERRY_LOCK, LOCKS, MANAGERS
from shiftline.ecosystems.node.scripts import members_of
from shiftline.shell.paths import join, upwards

_PNPM_BY_LOCK_VERSION = {"5": "7", "6": "8"}
_TOOLS_FOLDER = ".node-tools"


@dataclass(frozen=True)
class Installer:
    """The package manager that a project uses. `root` is the project's folder, or that of its workspace."""

    name: str
    version: str
    root: str
    lock: str
    is_berry: bool

    def run(self, script: str) -> str:
        return f"{self.name} run {shlex.quote(script)}"

    def run_in_workspaces(self, script: str) -> str:
        script = shlex.quote(script)
        if self.name == "pnpm":
            return f"pnpm --recursive run {script}"
        if self.is_berry:
            return f"yarn workspaces foreach --all --topological run {script}"
        # Yarn 1 stops at a workspace that lacks the script. npm reads the same list of workspaces, and does not.
        return f"npm run {script} --workspaces --if-present"

    @property
    def exec(self) -> str:
        return {"pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}.get(self.name, "npx --no-install")


def installer_of(project: Project) -> Installer:
    files = project.files
    root = next((up for up in upwards(project.folder) if project.folder in members_of(files, up)), project.folder)
    pinned = re.match(
        r"(npm|pnpm|yarn|bun)@([\w.-]+)", str(files.json(join(root, "package.json")).get("packageManager"))
    )
    locked = [name for lock, name in LOCKS.items() if join(root, lock) in files]
    in_ci = [call.program for call in project.calls if call.program in MANAGERS and "--global" not in call.args]
    candidates = [name for name in in_ci if name in locked] + locked
    if join(root, "pnpm-workspace.yaml") in files:
        candidates.append("pnpm")
    name, version = pinned.groups() if pinned else ([*candidates, "npm"][0], "")
    lock = next((join(root, lock) for lock in LOCKS if LOCKS[lock] == name and join(root, lock) in files), "")
    is_berry = name == "yarn" and (version[:2] not in ("", "1.") or IN_BERRY_LOCK in files.text(lock))
    return Installer(name, version, root, lock, is_berry)


def add_install(project: Project, manager: Installer) -> None:
    project.tools.append("node")
    if package := _package_to_fetch(project, manager):
        project.add_setup(f"npm install --global --prefix ~/{_TOOLS_FOLDER} {shlex.quote(package)}", "")
        project.path.append(f"{_TOOLS_FOLDER}/bin")
    if manager.name == "npm":
        install = "npm ci" if manager.lock else "npm install"
        said = {word for call in project.calls if call.subcommand in ("ci", "install", "i") for word in call.args}
        install += "".join(f" {flag}" for flag in ("--legacy-peer-deps", "--ignore-scripts") if flag in said)
    elif manager.lock:
        install = f"{manager.name} install {'--immutable' if manager.is_berry else '--frozen-lockfile'}"
    else:
        install = f"{manager.name} install"
    if manager.name == "pnpm":
        # Its store would otherwise be made in the checkout, where linters find it and every tree gets a copy.
        install += " --store-dir /tmp/pnpm-store"
    project.add_setup(install, manager.root)


def _package_to_fetch(project: Project, manager: Installer) -> str:
    """The npm package that provides the manager, or "" if none is needed. Yarn 1 can start a committed later Yarn."""
    is_committed = "yarnPath" in project.files.text(join(manager.root, ".yarnrc.yml"))
    program = project.host_tool(manager.name)
    if manager.is_berry and not is_committed:
        is_corepack = program and "corepack" in posixpath.realpath(program)
        return "" if is_corepack else f"@yarnpkg/cli-dist@{manager.version or '4'}"
    if program or manager.name == "npm":
        return ""
    if manager.name == "yarn":
        return "yarn@1"
    if manager.version or manager.name != "pnpm":
        return f"{manager.name}@{manager.version or 'latest'}"
    in_ci = re.search(r"\bpnpm@(\d[\d.]*\d|\d)", " ".join(map(str, project.calls)))
    lock = re.search(r"lockfileVersion: '?(\d+)", project.files.text(manager.lock))
    return "pnpm@" + (in_ci[1] if in_ci else _PNPM_BY_LOCK_VERSION.get(lock[1] if lock else "", "10"))
