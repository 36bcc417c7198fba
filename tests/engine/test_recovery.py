"""The engine's own state is lost, damaged or littered, or its config is edited under it."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler

import pytest

from shiftline.disk import state_home
from shiftline.errors import ShiftlineError
from shiftline.journal.events import EngineStarted
from shiftline.line import Line
from starts import after_a_proven_build
from world import proven, run, until, web_server, write


def delete(private):
    for file in private.glob("journal.db*"):
        file.unlink()


def overwrite_header(private):
    with (private / "journal.db").open("r+b") as file:
        file.write(b"x" * 200)


def overwrite_requests(private):
    with closing(sqlite3.connect(private / "journal.db")) as db:
        pages = [row[0] for row in db.execute("SELECT rootpage FROM sqlite_master WHERE tbl_name = 'requests'")]
    with (private / "journal.db").open("r+b") as file:
        for page in pages:
            file.seek((page - 1) * 4096)
            file.write(b"x" * 4096)
    with closing(Line(private.parent)) as line, pytest.raises(ShiftlineError, match="is damaged"):
        line.backup(private.parent.parent / "backup.tar.gz")


@pytest.mark.parametrize("harm", [delete, shutil.rmtree, overwrite_header, overwrite_requests])
@after_a_proven_build
def test_a_lost_journal_is_restored_from_its_copy_with_one_request(world, harm):
    request = world.line.request("R-1")
    spend = world.line.spend()
    world.line.close()
    harm(world.vault / ".shiftline")
    world.line = Line(world.vault)
    waiting, notice = world.line.inbox()
    assert (waiting, world.line.spend()) == (request, spend)
    assert "has been restored from its copy" in notice.asks.title
    assert world.settle(request.id).outcome == "done"


@after_a_proven_build
def test_a_journal_that_has_no_copy_is_reported_as_lost(world):
    world.line.close()
    delete(world.vault / ".shiftline")
    shutil.rmtree(state_home() / "journals")
    world.line = Line(world.vault)
    assert [request.asks.title for request in world.line.inbox()] == [
        "The journal was missing, and there is no copy of it."
    ]


def test_a_running_engine_goes_on_with_the_restored_journal(world):
    world.configure(clock={"schedule": "* * * * * *"})
    request = world.build(*proven())
    with world.running():
        until(lambda: world.events(EngineStarted))
        before = world.line.journal
        delete(world.vault / ".shiftline")
        until(lambda: world.line.journal is not before)
        world.line.approve(request.id)
    assert world.lane() == "done"


@after_a_proven_build
def test_a_new_vault_at_an_old_ones_path_starts_empty(world, model):
    world.line.close()
    shutil.rmtree(world.vault)
    world.create_vault()
    assert world.line.inbox() == []


def test_litter_in_the_state_folder_never_stops_the_line(world):
    scratch = state_home() / world.line.journal.id / "scratch"
    write(scratch, {"notes.txt": "stray", "999999999-dead/file": ""})
    folder = os.open(scratch / "999999999-dead", os.O_RDONLY)
    for _ in range(1500):
        os.mkdir("deep", dir_fd=folder)
        inner = os.open("deep", os.O_RDONLY, dir_fd=folder)
        os.close(folder)
        folder = inner
    os.close(folder)
    digs = "mkdir -p $(printf 'nested-folder/%.0s' $(seq 1200))"
    world.configure(checks={"digs": digs})
    assert world.settle(world.build(run(f"cd && {digs}"), *proven()).id).outcome == "done"
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(("edit", "runs"), [({"room": {"theme": "dark"}}, 0), ({"product": {"env": {"A": "1"}}}, 1)])
def test_checks_start_again_only_for_an_edit_that_bears_on_them(world, edit, runs):
    gate, log = world.folder / "gate", world.folder / "log"
    first = f"test ! -f T-1.txt || {{ echo >>{log}; until test -e {gate}; do sleep 0.02; done; }}"
    world.configure(boundary={"sandbox": "none"}, checks={"tests": first, "second": "true"})
    world.line.add("Make it", lane="ready")
    with world.ticking():
        until(log.exists)
        world.configure(**edit)
        gate.touch()
    # A change that passes is checked twice, to find a flaky check.
    assert (world.lane(), log.read_text().count("\n")) == ("review", 2 + runs)


def test_an_engine_that_cannot_start_says_so_in_the_status_and_in_one_notification(world):
    sent = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            sent.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with web_server(Receiver) as address:
        world.configure(notify={"urls": [address.replace("http", "json")]})
        world.line.tick()
        for number, edit in enumerate([{"vault": {"remote": "nowhere"}}, {"clock": {"parallel": "many"}}], 1):
            world.configure(**edit)
            for _ in range(2):
                with pytest.raises(ShiftlineError) as raised:
                    world.line.tick()
            assert len(sent) == number and "the line has stopped" in sent[-1]
            assert str(raised.value)[:30] in world.line.status().problem
    world.configure(vault=None, clock={"parallel": 1})
    assert "The engine stopped" in world.view("status")
    world.line.tick()
    assert world.line.status().problem is None


def test_an_engine_that_was_killed_is_shown_as_such(world):
    with world.engine_process() as engine:
        until(lambda: world.events(EngineStarted))
        assert world.line.status().problem is None
        engine.kill()
    assert "was killed" in world.line.status().problem


def test_a_draft_that_a_crash_left_in_the_vault_is_removed(world):
    ages = {"0a" * 16: 60, "0b" * 16: -600, "mine": 60}
    files = [world.vault / "tickets" / f".shiftline-{name}.tmp" for name in ages]
    for file, age in zip(files, ages.values(), strict=True):
        file.write_text("Half a tick")
        os.utime(file, (time.time() - age,) * 2)
    world.line.tick()
    assert [file.exists() for file in files] == [False, True, True]
