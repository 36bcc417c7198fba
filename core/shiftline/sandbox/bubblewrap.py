"""The Linux sandbox. Bubblewrap has no policy of its own: these arguments are the whole policy."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from shiftline.disk import replace_file
from shiftline.errors import ShiftlineError
from shiftline.sandbox.base import SHELL, Command, Launch, Sandbox, Tree
from shiftline.sandbox.process import Result
from shiftline.sandbox.restricted import restricted_paths
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.setup_files import SETUP_VARIABLE
from shiftline.sandbox.visible import SYSTEM, readable, search_path

WORKSPACE = Path("/workspace")
HOME = Path("/home/sandbox")
# Always an ordinary user, since PostgreSQL and others refuse to run as root.
_ISOLATION = (
    "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--hostname", "localhost",
    "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev",
)  # fmt: skip
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
# The kernel's own limit stops a fork bomb between two polls. It counts threads too, and ignores root.
_THREADS_PER_PROCESS = 16
_ACCOUNTS = {
    "passwd": f"sandbox:x:1000:1000::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "group": "sandbox:x:1000:\nnogroup:x:65534:\n",
}
WAIVER = 'To run agents with your own rights instead, set sandbox = "none" under [boundary].'
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_ELSEWHERE = "Allow unprivileged user namespaces. On an Ubuntu host, load its AppArmor profile bwrap-userns-restrict."
_PROFILES, _PACKAGED = Path("/etc/apparmor.d"), Path("/usr/bin/bwrap")


class SandboxMissing(ShiftlineError):
    """No sandbox starts on this machine."""


@dataclass(frozen=True)
class Bubblewrap(Sandbox):
    program: str
    name = "bubblewrap"
    has_fixed_path = True
    has_own_ports = True

    def inside(self, tree: Tree) -> Path:
        return WORKSPACE

    def path_to(self, name: str, file: Path) -> Path:
        return Path("/run/shiftline") / name

    def run(self, tree: Tree, command: Command) -> Result:
        """Run the command. Retry once if it never started because a file that was to be hidden had just vanished."""
        result = super().run(tree, command)
        refused = re.fullmatch(r"bwrap: Can't \w+[^/]* (/.+): Read-only file system\s*", result.output)
        return super().run(tree, command) if refused and not result.ok and not Path(refused[1]).exists() else result

    def shares_network(self, command: Command) -> bool:
        return command.network

    @contextmanager
    def _entering(self, tree: Tree, command: Command) -> Iterator[Launch]:
        if not self.config.boundary.has_limits:
            yield self._launch(tree, command, [word for path in _TEMPORARY for word in ("--tmpfs", path)])
            return
        # Temporary folders on disk take no memory, and can still be measured once the command has ended.
        with scratch_folder(self.state) as folder:
            mounts = []
            for number, path in enumerate(_TEMPORARY):
                (folder / str(number)).mkdir()
                mounts += ["--bind", str(folder / str(number)), path]
            yield replace(self._launch(tree, command, mounts), temporary=(folder,))

    def _launch(self, tree: Tree, command: Command, temporary_mounts: list[str]) -> Launch:
        prefixes = self.prefixes(command.cancelled)
        visible = [*readable(self.config), *prefixes, *command.visible]
        args = [self.program, *_ISOLATION, *temporary_mounts, *_system()]
        args += [*self._covers(), *self._accounts(), *self._mounts(visible)]
        args += ["--bind" if command.writable else "--ro-bind", str(tree.repo), str(WORKSPACE)]
        args += ["--bind", str(tree.home), str(HOME), "--chdir", str(WORKSPACE)]
        for name in command.home_files:
            args += ["--ro-bind", str(Path.home() / name), str(HOME / name)]
        if command.network:
            resolver = Path("/etc/resolv.conf").resolve()
            args += ["--share-net", "--ro-bind-try", str(resolver), str(resolver)]
        env = {"PATH": search_path(self.config, visible, prefixes), "HOME": str(HOME), "USER": "sandbox"}
        for name, file in command.files.items():
            env[name] = str(self.path_to(name, file))
            args += ["--bind", str(file), env[name]]
        if self.setup_files:
            args += ["--ro-bind", str(self.setup_files), str(self.path_to(SETUP_VARIABLE, self.setup_files))]
        script = command.script
        if processes := self.config.boundary.processes:
            script = f"ulimit -u {processes * _THREADS_PER_PROCESS} 2>/dev/null; {script}"
        env = self._environment(command, env)
        # Bubblewrap itself runs on the host, where a variable such as LD_PRELOAD must have no effect.
        for name, value in self.config.product.env.items():
            if env[name] == value:
                args += ["--setenv", name, env.pop(name)]
        args += ["--remount-ro", "/", "--", SHELL, "-c", script]
        return Launch(args, env, tree.repo)

    def _covers(self) -> Iterator[str]:
        for path in restricted_paths(self.state, readable(self.config)):
            yield from ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", os.devnull, str(path))

    def _mounts(self, visible: list[Path]) -> list[str]:
        """The mount arguments, outer paths first, so that a toolchain inside a hidden folder is visible again."""
        shown = [path for path in visible if path.exists()]
        steps = [(path, ["--ro-bind", str(path), str(path)]) for path in shown]
        holders = {holder: os.path.realpath(holder) for holder in (*SYSTEM, *shown)}
        for secret in (path.resolve() for path in (Path.home(), *self.private) if path.is_dir()):
            for holder, real in holders.items():
                if f"{secret}/".startswith(f"{real}/"):
                    seen_at = holder / secret.relative_to(real)
                    steps.append((seen_at, ["--tmpfs", str(seen_at)]))
        return [word for _, words in sorted(steps, key=lambda step: len(step[0].parts)) for word in words]

    def _accounts(self) -> Iterator[str]:
        for name, text in _ACCOUNTS.items():
            if not (self.state / name).exists():
                replace_file(self.state / name, text.encode(), unless=(self.state / name).exists)
            yield from ("--ro-bind", str(self.state / name), f"/etc/{name}")


def find_bubblewrap() -> str:
    """The path of bubblewrap. Raises unless it really starts a sandbox, since being installed is not enough."""
    if sys.platform != "linux":
        raise SandboxMissing(
            f'No sandbox: bubblewrap needs Linux. Use a Linux server, or try sandbox = "srt".\n{WAIVER}'
        )
    program = shutil.which("bwrap")
    if program is None:
        install = "Install it: `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
        remedy = f"{install} {_apparmor_remedy(str(_PACKAGED))}".strip()
        raise SandboxMissing(f"No sandbox: bubblewrap is missing. {remedy}\n{WAIVER}")
    trial = subprocess.run([program, *_ISOLATION, *_system(), "/bin/sh", "-c", ":"], capture_output=True, timeout=30)
    if trial.returncode:
        said = " ".join(trial.stderr.decode(errors="replace").split())[:200]
        remedy = _apparmor_remedy(program) or _ELSEWHERE
        raise SandboxMissing(f"No sandbox: bubblewrap cannot start ({said}). {remedy}\n{WAIVER}")
    return program


@cache
def sandbox_starts() -> bool:
    try:
        return bool(find_bubblewrap())
    except SandboxMissing:
        return False


def _apparmor_remedy(program: str) -> str:
    """How to load Ubuntu's AppArmor profile for bubblewrap, or "" if AppArmor does not restrict user namespaces."""
    if not (_APPARMOR.exists() and _APPARMOR.read_text().strip() == "1"):
        return ""
    profile, unconfined = _PROFILES / "bwrap-userns-restrict", _PROFILES / "bwrap"
    steps = []
    if unconfined.exists():
        # Two profiles for one program clash.
        steps += [f"sudo rm {unconfined}"]
    if not profile.exists():
        # Ubuntu installs the profile from 25.04 on. Before that it is in an optional package.
        steps += [
            "sudo apt install apparmor-profiles",
            f"sudo install -m 644 /usr/share/apparmor/extra-profiles/{profile.name} {_PROFILES}/",
        ]
    command = " && ".join([*steps, f"sudo apparmor_parser -r {profile}"])
    covered = "" if Path(program).resolve() == _PACKAGED else f" It covers only {_PACKAGED}, so put that first on PATH."
    return f"AppArmor restricts user namespaces here. Load Ubuntu's profile for bubblewrap: `{command}`.{covered}"


def _system() -> list[str]:
    args = []
    for folder in SYSTEM:
        if folder.is_symlink():
            args += ["--symlink", str(folder.readlink()), str(folder)]
        elif folder.exists():
            args += ["--ro-bind", str(folder), str(folder)]
    return args
