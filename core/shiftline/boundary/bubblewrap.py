"""The Linux sandbox. Bubblewrap has no policy of its own: these arguments are the wall."""

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from shiftline.boundary.process import Result
from shiftline.boundary.sandbox import Command, Tree, launch
from shiftline.config import Config, ConfigError
from shiftline.disk import replace_file
from shiftline.errors import ShiftlineError

WORKSPACE = Path("/workspace")
HOME = Path("/home/sandbox")
SYSTEM = tuple(
    map(Path, ("/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"))
)
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")

# Always an ordinary user, since PostgreSQL and others refuse to run as root.
_ISOLATION = (
    "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--hostname", "localhost",
    "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp",
)  # fmt: skip
_ACCOUNTS = {
    "passwd": f"sandbox:x:1000:1000::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "group": "sandbox:x:1000:\nnogroup:x:65534:\n",
}
_WAIVER = 'To run agents with your own rights instead, set sandbox = "none" under [boundary].'
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class SandboxMissing(ShiftlineError):
    """No sandbox starts on this machine."""


@dataclass(frozen=True)
class Bubblewrap:
    """`private` are the folders that stay hidden even where they lie inside a visible one."""

    config: Config
    program: str
    state: Path
    private: tuple[Path, ...]
    name: str = "bubblewrap"

    def inside(self, tree: Tree) -> Path:
        return WORKSPACE

    def run(self, tree: Tree, command: Command) -> Result:
        visible = [*self._readable(), *command.visible]
        args = [self.program, *_ISOLATION, *_system(), *self._accounts(), *self._mounts(visible)]
        args += [
            "--bind" if command.writable else "--ro-bind",
            str(tree.repo),
            str(WORKSPACE),
            "--chdir",
            str(WORKSPACE),
        ]
        args += ["--bind", str(tree.home), str(HOME)]
        for name in command.home_files:
            args += ["--ro-bind", str(Path.home() / name), str(HOME / name)]
        if command.network:
            resolver = Path("/etc/resolv.conf").resolve()
            args += ["--share-net", "--ro-bind-try", str(resolver), str(resolver)]
        env = {"PATH": self._path(visible), "HOME": str(HOME), "USER": "sandbox"}
        for name, file in command.files.items():
            env[name] = f"/run/shiftline/{name}"
            args += ["--bind", str(file), env[name]]
        return launch([*args, "--remount-ro", "/", "--"], self.config, tree, command, env)

    def _readable(self) -> list[Path]:
        folders = [Path(os.path.normpath(Path(folder).expanduser())) for folder in self.config.boundary.readable]
        for folder in folders:
            if not folder.is_absolute() or Path.home().resolve().is_relative_to(folder.resolve()):
                raise ConfigError(
                    f"boundary.readable: `{folder}` must be an absolute path, and not hold your home folder."
                )
        return folders

    def _mounts(self, visible: list[Path]) -> list[str]:
        """Outer paths first, so that a private folder is covered and a toolchain inside it is shown again."""
        shown = [path for path in visible if path.exists()]
        steps = [(path, ["--ro-bind", str(path), str(path)]) for path in shown]
        holders = {holder: os.path.realpath(holder) for holder in (*SYSTEM, *shown)}
        for secret in (path.resolve() for path in (Path.home(), *self.private) if path.is_dir()):
            for holder, real in holders.items():
                if f"{secret}/".startswith(f"{real}/"):
                    seen_at = holder / secret.relative_to(real)
                    steps.append((seen_at, ["--tmpfs", str(seen_at)]))
        return [word for _, words in sorted(steps, key=lambda step: len(step[0].parts)) for word in words]

    def _path(self, visible: list[Path]) -> str:
        shown = tuple(f"{folder}/" for folder in (*SYSTEM, *visible))
        usable = [folder for folder in os.environ.get("PATH", "").split(":") if f"{folder}/".startswith(shown)]
        named = [str(Path(folder).expanduser()) for folder in self.config.boundary.path]
        return ":".join(dict.fromkeys([*named, *usable, *SYSTEM_PATH]))

    def _accounts(self) -> Iterator[str]:
        for name, text in _ACCOUNTS.items():
            if not (self.state / name).exists():
                replace_file(self.state / name, text.encode(), unless=(self.state / name).exists)
            yield from ("--ro-bind", str(self.state / name), f"/etc/{name}")


def find_bubblewrap() -> str:
    """The program, once it has been seen to start a sandbox: being installed is not enough."""
    if sys.platform != "linux":
        raise SandboxMissing(f"No sandbox: bubblewrap needs Linux. Run the line on a Linux server or VM.\n{_WAIVER}")
    program = shutil.which("bwrap")
    if program is None:
        install = "Install it: `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
        raise SandboxMissing(
            f"No sandbox: bubblewrap is missing. {install} {apparmor_remedy('/usr/bin/bwrap')}\n{_WAIVER}"
        )
    trial = subprocess.run([program, *_ISOLATION, *_system(), "/bin/sh", "-c", ":"], capture_output=True, timeout=30)
    if trial.returncode:
        said = " ".join(trial.stderr.decode(errors="replace").split())[:200]
        elsewhere = "" if _apparmor_restricts() else " Elsewhere, allow unprivileged user namespaces."
        raise SandboxMissing(
            f"No sandbox: bubblewrap cannot start ({said}). {apparmor_remedy(program)}{elsewhere}\n{_WAIVER}"
        )
    return program


@cache
def sandbox_starts() -> bool:
    try:
        return bool(find_bubblewrap())
    except SandboxMissing:
        return False


def apparmor_remedy(program: str) -> str:
    profile = f"abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}"
    command = f"echo '{profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
    return f"On Ubuntu 24.04 and later it needs an AppArmor profile: `{command}`."


def _apparmor_restricts() -> bool:
    return _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1"


def _system() -> list[str]:
    args = []
    for folder in SYSTEM:
        if folder.is_symlink():
            args += ["--symlink", str(folder.readlink()), str(folder)]
        elif folder.exists():
            args += ["--ro-bind", str(folder), str(folder)]
    for path in _restricted_settings():
        if path.exists():
            args += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    return args


@cache
def _restricted_settings() -> list[Path]:
    """What in /etc is not for everyone to read, and an operator who is root or in its group could."""
    found = []
    for parent, folders, files in os.walk("/etc"):
        for name in [*folders, *files]:
            path = Path(parent, name)
            if os.access(path, os.R_OK) and not path.lstat().st_mode & stat.S_IROTH:
                found.append(path)
                if name in folders:
                    folders.remove(name)
    return found
