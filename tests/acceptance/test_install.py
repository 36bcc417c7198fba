import shutil
import subprocess
import zipfile

from install import CHECKOUT, build_wheel, install
from world import commit


def git_url(folder):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "dist")
    commit(shutil.copytree(CHECKOUT, folder, ignore=ignored), {})
    return f"git+file://{folder}"


def test_it_installs_from_a_git_url_runs_the_demo_and_has_the_same_files_as_a_wheel(tmp_path):
    shiftline = install(git_url(tmp_path / "source"), tmp_path / "venv")
    shutil.rmtree(tmp_path / "source")
    done = subprocess.run([shiftline, "demo", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "SCRIPTED MODEL" in done.stdout and "5 requests in the inbox" in done.stdout
    assert done.stdout.count("building → review") == 2
    assert not {"core", "tui"} & {path.name for path in tmp_path.glob("venv/lib/*/site-packages/*")}

    (installed,) = tmp_path.glob("venv/lib/*/site-packages")
    with zipfile.ZipFile(build_wheel(tmp_path / "dist")) as wheel:
        from_wheel = {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/RECORD")}
    (record,) = installed.glob("shiftline-*.dist-info/RECORD")
    from_git = [row.partition(",")[0] for row in record.read_text().splitlines()]
    assert {name for name in from_git if name.startswith(("shiftline/", "shiftline_tui/"))} <= set(from_wheel)
    assert {name: (installed / name).read_bytes() for name in from_wheel} == from_wheel
