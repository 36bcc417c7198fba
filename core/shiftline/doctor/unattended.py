"""`doctor` as a service would run it: no terminal, no SSH agent, and no key but those in the environment file."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from shiftline.doctor import Diagnosis, progress
from shiftline.engine.service import service_environment

_GIVEN = ("HOME", "USER", "LOGNAME", "LANG")
_NEED_A_LOGIN = ("git", "vault", "model", "set-up", "live", "notify", "phone", "forge", "source", "tools", "workers")
_NO_AGENT = (
    "A service has no SSH agent. Give this machine a deploy key with no passphrase, and name it in ~/.ssh/config."
)
_NO_SHELL = "A service does not see your shell's variables. Put those that it needs in the environment file."


def examine_unattended(vault: Path, notify: bool, step: str, exact: bool) -> Iterator[Diagnosis]:
    env = {name: os.environ[name] for name in _GIVEN if name in os.environ} | service_environment()
    task = "doctor" + ("-notify" if notify else "") + ("-exact" if exact else "")
    command = [sys.executable, "-P", "-m", "shiftline", task, str(vault), step]
    with subprocess.Popen(
        command,
        cwd="/",
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        text=True,
        errors="replace",
    ) as process:
        try:
            yield from _findings(process)
        finally:
            # It has a session of its own, so Ctrl+C does not reach it.
            process.terminate()


def _findings(process: subprocess.Popen[str]) -> Iterator[Diagnosis]:
    last_words = ""
    for line in process.stdout or ():
        if line.startswith('{"name"'):
            yield _with_advice(Diagnosis(**json.loads(line)))
        elif not progress.pass_on(line):
            last_words = line.strip() or last_words
    if process.wait():
        text = f"The line does not start as a service would start it: {last_words}"
        yield Diagnosis("unattended", "failed", text)


def _with_advice(found: Diagnosis) -> Diagnosis:
    if found.state == "failed" and found.name.startswith(_NEED_A_LOGIN):
        advice = _NO_AGENT if "publickey" in found.text else _NO_SHELL
        return replace(found, detail=f"{found.detail}\n{advice}".strip())
    return found
