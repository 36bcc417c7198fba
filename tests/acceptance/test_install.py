import shutil
import sys
import zipfile

from install import CHECKOUT, build_wheel, install
from world import commit, git


def git_url(folder):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "dist")
    commit(shutil.copytree(CHECKOUT, folder, ignore=ignored), {})
    return f"git+file://{folder}"


def test_it_installs_from_a_git_url_with_every_file_and_the_same_files_as_a_wheel(tmp_path):
    """The test of a Django product installs the dependencies too."""
    assert install(git_url(tmp_path / "source"), tmp_path / "venv", sys.executable, "--no-deps").exists()
    assert not {"core", "tui"} & {path.name for path in tmp_path.glob("venv/lib/*/site-packages/*")}

    (installed,) = tmp_path.glob("venv/lib/*/site-packages")
    with zipfile.ZipFile(build_wheel(tmp_path / "dist")) as wheel:
        from_wheel = {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/RECORD")}
    (record,) = installed.glob("shiftline-*.dist-info/RECORD")
    from_git = [row.partition(",")[0] for row in record.read_text().splitlines()]
    assert {name for name in from_git if name.startswith(("shiftline/", "shiftline_tui/"))} <= set(from_wheel)
    places = {"core/": "", "tui/": "", "vault/": "shiftline/vault/starter/"}
    for folder, place in places.items():
        files = git(tmp_path / "source", "ls-files", folder).splitlines()
        assert files and {place + name.removeprefix(folder) for name in files} <= set(from_wheel)
    assert {name: (installed / name).read_bytes() for name in from_wheel} == from_wheel
