"""cachetools 5.5.1 is the product, and the script replays the change that became 5.5.2."""

import difflib
import re
import subprocess
import sys
import tarfile

from shiftline.demo.server import Said, call
from terminal import terminal
from world import SHIFTLINE, SUBMIT, commit, git, spec


def release(folder, version):
    """The files of a source release, less what packaging generated."""
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", "cachetools", "-d", folder]
    subprocess.run([*pip, f"cachetools=={version}"], check=True)
    with tarfile.open(folder / f"cachetools-{version}.tar.gz") as archive:
        return {
            member.name.partition("/")[2]: archive.extractfile(member).read().decode()
            for member in archive
            if member.isfile() and not re.search("egg-info|PKG-INFO", member.name)
        }


def replay(path, old, new):
    """An edit a hunk, where its text is unique, and otherwise the whole file."""
    before, after, edits = old.splitlines(True), new.splitlines(True), []
    for hunk in difflib.SequenceMatcher(None, before, after, autojunk=False).get_grouped_opcodes(6):
        gone, come = "".join(before[hunk[0][1] : hunk[-1][2]]), "".join(after[hunk[0][3] : hunk[-1][4]])
        if not gone or old.count(gone) != 1:
            return call("write", path=path, content=new)
        old = old.replace(gone, come)
        edits.append(("edit", {"path": path, "old": gone, "new": come}))
    return Said(edits)


def test_an_upstream_change_goes_from_an_idea_to_main_by_keyboard(world, model, sandboxed, tmp_path):
    older, newer = release(tmp_path, "5.5.1"), release(tmp_path, "5.5.2")
    changed = [path for path in newer if older.get(path) != newer[path]]
    product, vault = tmp_path / "cachetools", tmp_path / "its-vault"
    commit(product, older)
    model.planner = [
        call("search", pattern="def cached"),
        spec(".venv/bin/python -c 'import cachetools._decorators'", changed, "Move the wrappers to their own module."),
    ]
    work = [
        *(replay(path, older.get(path, ""), newer[path]) for path in changed),
        call("run", command=".venv/bin/python -m pytest -q"),
        SUBMIT,
    ]
    # Upstream's tests leave some lines unrun, so the work is sent back once.
    model.developer = lambda asked: [SUBMIT] if "<sent_back>" in asked.goal else work

    options = ("--model", "openai/scripted", "--api-base", world.address, "--set=evidence.seconds=0")
    world.cli("init", vault, "--repo", product, *options)
    world.cli("add", "Cut the stack frames that @cached adds", cwd=product)
    world.cli("tick", cwd=product)

    (request,) = world.cli("inbox", "--json", cwd=product)
    assert request["kind"] == "merge", request
    assert int(re.search(r"(\d+) passed", request["evidence"]["checks"][0]["output"])[1]) > 200
    with terminal(SHIFTLINE, "--vault", vault) as tty:
        tty.shows("R-1 merge T-1")
        tty.press("a")
        tty.shows("Approve R-1")
        tty.press("y")
        tty.shows("done 1")
    assert {path: (product / path).read_text() for path in git(product, "ls-files").split()} == newer
    assert git(product, "status", "--porcelain") == ""
