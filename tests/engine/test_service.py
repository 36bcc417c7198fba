import os
import plistlib
import shutil
import subprocess

import pytest

from shiftline.config import ConfigError
from shiftline.demo.server import Said
from shiftline.line import Line
from world import need, write

KEY = "sk-night-0123456789"


@pytest.fixture
def keyed(world):
    world.configure(models={"default": {"api_key_env": "MODEL_KEY"}})
    world.model.before = lambda asked: None if KEY in asked.headers["Authorization"] else Said(status=401, text="no")


def test_the_printed_cron_line_does_a_wake_up_with_the_keys_of_the_environment_file(world, keyed):
    world.keys(MODEL_KEY=KEY)
    world.line.add("Make it", lane="ready")
    *schedule, command = world.line.service("cron").text.split(maxsplit=5)
    assert (" ".join(schedule), KEY in command) == ("*/15 * * * *", False)
    subprocess.run(["/bin/sh", "-c", command], env={"HOME": str(world.folder)}, cwd="/", check=True)
    assert world.lane() == "review"


def test_systemd_accepts_the_unit_and_launchd_the_job_whatever_the_path_holds(world):
    need(shutil.which("systemd-analyze"), "systemd-analyze")
    odd = world.folder / 'my "100%" $vault'
    shutil.copytree(world.vault, odd)
    write(world.folder, {"line.service": Line(odd).service("systemd").text})
    verified = subprocess.run(
        ["systemd-analyze", "verify", world.folder / "line.service"], capture_output=True, text=True
    )
    assert (verified.returncode, "line.service" in verified.stderr) == (0, False)
    assert 'my \\"100%%\\" $$vault"' in (world.folder / "line.service").read_text()
    assert plistlib.loads(Line(odd).service("launchd").text.encode())["ProgramArguments"][-2:] == ["run", str(odd)]
    assert "enable-linger" in world.cli("service", "systemd")


def test_doctor_unattended_has_neither_the_shells_key_nor_its_ssh_agent(world, keyed):
    ssh = '#!/bin/sh\n[ -n "$SSH_AUTH_SOCK$DEPLOY" ] || { echo "Permission denied (publickey)." >&2; exit 255; }\n'
    write(world.folder, {"bin/ssh": f'{ssh}for last; do :; done; exec sh -c "$last"\n'})
    (world.folder / "bin/ssh").chmod(0o755)
    world.configure(product={"repo": f"localhost:{world.product}"})
    shell = {"MODEL_KEY": KEY, "SSH_AUTH_SOCK": "agent", "PATH": f"{world.folder}/bin:{os.environ['PATH']}"}
    failed = [
        one for one in world.cli("doctor", "--unattended", "--json", env=shell, code=1) if one["state"] == "failed"
    ]
    assert [one["name"] for one in failed] == ["git", "model default"]
    assert "no SSH agent" in failed[0]["detail"]
    assert "environment file" in failed[1]["detail"]
    world.keys(MODEL_KEY=KEY, DEPLOY="1")
    assert "✗" not in world.cli("doctor", "--unattended", env=shell)


@pytest.mark.parametrize("text", [f"export MODEL_KEY='{KEY}' # night\r\n", f'\ufeff# keys\n\nMODEL_KEY = "{KEY}"'])
def test_the_environment_file_is_read_as_people_write_it(world, text):
    write(world.vault, {".shiftline/env": text})
    world.line.config()
    assert world.line.vault.secrets.environment["MODEL_KEY"] == KEY and "MODEL_KEY" not in os.environ
    (world.vault / ".shiftline/env").unlink()
    world.line.config()
    assert "MODEL_KEY" not in os.environ


@pytest.mark.parametrize("line", [KEY, f"MODEL_KEY: {KEY}", f'MODEL_KEY="{KEY}'])
def test_a_bad_line_in_it_is_named_and_not_quoted(world, line):
    write(world.vault, {".shiftline/env": f"A=1\n\n{line}\n"})
    with pytest.raises(ConfigError, match=r"line 3: expected NAME=value\.$"):
        world.line.config()
