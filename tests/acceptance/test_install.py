import shutil
import subprocess

import pytest

from install import CHECKOUT, build_wheel, install
from world import commit


def git_url(folder):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "dist")
    commit(shutil.copytree(CHECKOUT, folder, ignore=ignored), {})
    return f"git+file://{folder}"


@pytest.mark.parametrize("source", [build_wheel, git_url])
def test_it_installs_outside_the_checkout_and_runs_the_demo(tmp_path, source):
    shiftline = install(source(tmp_path / "source"), tmp_path / "venv")
    shutil.rmtree(tmp_path / "source")
    done = subprocess.run([shiftline, "demo", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "SCRIPTED MODEL" in done.stdout and "5 requests in the inbox" in done.stdout
    assert done.stdout.count("building → review") == 2
    assert not {"core", "tui"} & {path.name for path in tmp_path.glob("venv/lib/*/site-packages/*")}
