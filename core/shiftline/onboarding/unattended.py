"""`doctor` as a service would run it: no terminal, no SSH agent, and no key but those in the environment file."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from shiftline.onboarding.doctor import Diagnosis
from shiftline.onboarding.service import service_environment

_GIVEN = ("HOME", "USER", "LOGNAME", "LANG")
_NO_AGENT = (
    "A service has no SSH agent. Give this machine a deploy key with no passphrase, and name it in ~/.ssh/config."
)
_NO_SHELL = "A service does not see your shell's variables. Put those that it needs in the environment file."


def examine_unattended(vault: Path, notify: bool) -> Iterator[Diagnosis]:
    env = {name: os.environ[name] for name in _GIVEN if name in os.environ} | service_environment()
    command = [sys.executable, "-P", "-m", "shiftline", "doctor-notify" if notify else "doctor", str(vault)]
    with (
        TemporaryFile() as errors,
        subprocess.Popen(
            command,
            cwd="/",
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        ) as process,
    ):
        for line in process.stdout or ():
            found = Diagnosis(**json.loads(line))
            if found.state == "failed" and found.name.startswith(("git", "vault", "model", "set-up", "live", "notify")):
                advice = _NO_AGENT if "publickey" in found.text else _NO_SHELL
                found = replace(found, detail=f"{found.detail}\n{advice}".strip())
            yield found
        if process.wait():
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            yield Diagnosis("unattended", "failed", f"The line does not start as a service would start it: {said}")
