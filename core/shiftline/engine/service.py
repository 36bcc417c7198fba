"""The text that has systemd, launchd or cron keep the line going. It holds no key."""

import hashlib
import os
import plistlib
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from shiftline.config import Config
from shiftline.engine.log_file import LOG_NAME
from shiftline.environment import env_path
from shiftline.errors import ShiftlineError
from shiftline.vault.store import PRIVATE

SERVICES = ("systemd", "launchd", "cron")
# Some crons refuse a longer command.
_CRON_CHARS = 990


@dataclass(frozen=True)
class Service:
    text: str
    steps: list[str]


def service_for(kind: str, vault: Path, config: Config) -> Service:
    if not str(vault).isprintable():
        raise ShiftlineError("The vault's path holds a line break or control character. Rename the folder.")
    product = re.sub(r"[^a-z0-9]+", "-", config.product_name.lower()).strip("-")
    name = f"shiftline-{product}-{hashlib.sha256(os.fsencode(vault)).hexdigest()[:4]}"
    made = {"systemd": _systemd, "launchd": _launchd, "cron": _cron}[kind](name, vault, config)
    first = f"Put the keys in {env_path(vault, config)}, and try them with `shiftline doctor --unattended`. Then:"
    return Service(made.text, [first, *made.steps])


def service_environment() -> dict[str, str]:
    path = dict.fromkeys(
        folder for folder in os.get_exec_path() if Path(folder).is_absolute() and Path(folder).is_dir()
    )
    kept = ("XDG_STATE_HOME", "XDG_DATA_HOME")
    return {"PATH": ":".join(path), **{name: os.environ[name] for name in kept if os.environ.get(name)}}


def _command(task: str, vault: Path) -> list[str]:
    return [sys.executable, "-P", "-m", "shiftline", task, str(vault)]


def _stop_seconds(config: Config) -> int:
    """How long the service may take to stop: enough for an approved action to end. Model calls are cut off at once."""
    return int(config.boundary.action_seconds) + 30


def _systemd(name: str, vault: Path, config: Config) -> Service:
    def quoted(word: str) -> str:
        return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'

    lines = [
        "[Unit]",
        f"Description=Shiftline for {config.product_name.replace('%', '%%')}",
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        f"ExecStart={' '.join(quoted(word.replace('$', '$$')) for word in _command('run', vault))}",
        *(f"Environment={quoted(f'{key}={value}')}" for key, value in service_environment().items()),
        "Restart=on-failure",
        "RestartSec=60",
        "KillMode=mixed",
        f"TimeoutStopSec={_stop_seconds(config)}",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    steps = [
        "  mkdir -p ~/.config/systemd/user",
        f"  shiftline service systemd > ~/.config/systemd/user/{name}.service",
        f"  systemctl --user enable --now {name}",
        "  loginctl enable-linger    # so that it outlives your login",
    ]
    return Service("\n".join(lines) + "\n", steps)


def _launchd(name: str, vault: Path, config: Config) -> Service:
    log = str(vault / PRIVATE / LOG_NAME)
    job = {
        "Label": name,
        "ProgramArguments": _command("run", vault),
        "EnvironmentVariables": service_environment(),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": 60,
        "ExitTimeOut": _stop_seconds(config),
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    file = f"~/Library/LaunchAgents/{name}.plist"
    steps = [f"  shiftline service launchd > {file}", f"  launchctl bootstrap gui/$(id -u) {file}"]
    return Service(plistlib.dumps(job).decode(), steps)


def _cron(name: str, vault: Path, config: Config) -> Service:
    fields = config.clock.schedule.split()
    if len(fields) != 5:
        raise ShiftlineError("cron takes a schedule of five fields. Change clock.schedule, or use systemd.")
    settings = [f"{key}={shlex.quote(value)}" for key, value in service_environment().items()]
    log = shlex.quote(str(vault / PRIVATE / LOG_NAME))
    command = f"{' '.join(settings)} {shlex.join(_command('tick', vault))} >>{log} 2>&1".replace("%", "\\%")
    if len(command) > _CRON_CHARS:
        raise ShiftlineError("Your PATH makes the line too long for cron. Run this again with a shorter one.")
    steps = ["  (crontab -l; shiftline service cron) | crontab -"]
    if config.clock.timezone:
        steps.append(f"cron reads the schedule in this machine's time zone, not in {config.clock.timezone}.")
    return Service(f"{' '.join(fields)} {command}\n", steps)
