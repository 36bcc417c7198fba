import tarfile

from shiftline.line import Line
from shiftline.requests.recording import decide
from starts import after_a_build
from world import SUBMIT, git, put


def test_a_running_line_is_saved_and_goes_on_elsewhere(world, model, monkeypatch):
    world.keys(PROVIDER_KEY="made-up-provider-key")
    request, file, copy = world.build(), world.folder / "line.tar.gz", world.folder / "elsewhere"
    git(world.product, "branch", "-D", "shiftline/T-1")
    arrived, release = model.hold("developer", 1)
    world.line.add("Second", lane="ready")
    with world.running():
        assert arrived.wait(60)
        world.cli("backup", file)
        saved = world.line.log()
        world.line.pause()
        release.set()
    with tarfile.open(file) as archive:
        assert not any(name.endswith("/env") for name in archive.getnames()) and file.stat().st_mode & 0o077 == 0

    monkeypatch.setenv("XDG_STATE_HOME", str(world.folder / "other-state"))
    assert "paused" in world.cli("backup", file, "--restore", copy, cwd=world.folder)
    line = Line(copy)
    assert line.log()[:-1] == saved and line.journal.id != world.line.journal.id
    assert line.transcript("run-1") == world.line.transcript("run-1")
    assert git(copy, "log") == git(world.vault, "log")
    assert not line.tick()
    line.resume()
    line.tick()
    assert "Merged T-1" in line.approve(request.id) and (world.product / "T-1.txt").exists()
    assert [card.lane for card in line.tickets()] == ["done", "review"]


def test_a_backup_has_the_work_of_a_run_that_was_stopped(world, model):
    model.developer = [put("half.txt", "begun\n"), SUBMIT]
    arrived, release = model.hold("developer", 1)
    world.line.add("Make it", lane="ready")
    with world.ticking():
        assert arrived.wait(60)
        world.line.stop_run("T-1")
        release.set()
    world.line.backup(world.folder / "saved")

    line = Line.from_backup(world.folder / "saved", world.folder / "copy")
    line.merges.take("T-1")
    assert git(world.product, "show", "shiftline/T-1:half.txt") == "begun"


@after_a_build
def test_a_decision_in_a_backup_is_asked_for_again(world):
    request = world.line.request("R-1")
    decide(world.line.journal, request.id, "approved", "", "operator")
    world.line.backup(world.folder / "saved")
    line = Line.from_backup(world.folder / "saved", world.folder / "copy")
    line.tick()
    assert [one.id for one in line.inbox()] == [request.id] and not (world.product / "T-1.txt").exists()


def test_nothing_is_overwritten_and_half_a_backup_makes_no_vault(world):
    file, half = world.folder / "saved", world.folder / "half"
    world.line.backup(file)
    half.write_bytes(file.read_bytes()[:-200])
    assert "exists already" in world.cli("backup", file, code=1)
    assert "outside the vault" in world.cli("backup", "here.tar.gz", code=1)
    assert "is not empty" in world.cli("backup", file, "--restore", world.product, code=1)
    assert "There is no product at" in world.cli("backup", file, "--restore", world.folder / "far/away")
    assert "not a whole backup" in world.cli("backup", half, "--restore", world.folder / "copy", code=1)
    assert not (world.folder / "copy").exists() and not list(world.folder.glob(".shiftline-*"))
