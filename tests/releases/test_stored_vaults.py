"""Each `vaults.tar.gz` holds a vault with its product and state folder, made by that release with a scripted model.

T-1 is merged, T-2 and T-3 wait for review, T-4 has asked a question, and T-5's developer has had two turns.
"""

import json
import shutil
import sqlite3
import subprocess
import threading
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from shiftline import Line, ShiftlineError
from shiftline.config import load_config
from shiftline.demo.server import call, serve
from shiftline.engine import lock
from shiftline.journal.replica import Replica
from world import SHIFTLINE, SUBMIT, git, put, run, until

HERE = Path(__file__).parent
LANES = {"T-1": "done", "T-2": "review", "T-3": "review", "T-4": "blocked", "T-5": "building"}
each_release = pytest.mark.parametrize("release", sorted(path.parent.name for path in HERE.glob("*/vaults.tar.gz")))


def unpack(release, folder):
    subprocess.run(["tar", "-xzmf", HERE / release / "vaults.tar.gz", "--no-same-owner", "-C", folder], check=True)
    return folder / "vault"


def lanes(line):
    return {card.id: card.lane for card in line.tickets()}


def waiting(line, ticket):
    return next(request for request in line.inbox() if request.ticket == ticket)


def stored_events(vault):
    with closing(sqlite3.connect(vault / ".shiftline/journal.db")) as db:
        return db.execute("SELECT seq, at, type, ticket FROM events").fetchall()


@each_release
def test_a_stored_vault_goes_on_where_it_stopped(release, tmp_path, model, sandboxed):
    vault = unpack(release, tmp_path)
    others_branches = run("git for-each-ref | grep -c T-2; cat early.txt installed/package.txt")
    model.developer = lambda asked: (
        [None, None, others_branches, SUBMIT]
        if "Write and edit" in asked.goal
        else [call("ask", question="Which colour?"), put("paint.txt", "blue\n"), SUBMIT]
    )
    with serve(model) as address, closing(Line(vault)) as line:
        config = vault / "shiftline.toml"
        config.write_text(config.read_text().replace("http://127.0.0.1:9/v1", address))
        assert lanes(line) == LANES
        half_finished, question = line.runs(1, ticket="T-5")[0], waiting(line, "T-4")

        line.decide(question.id, "answered", "Blue.")
        line.tick()
        told = {(asked.turn, asked.last) for asked in model.to("developer")}
        assert any(turn == 1 and "Blue." in last for turn, last in told)
        assert any(turn == 3 and "0\nedited before\nfrom set-up" in last for turn, last in told)
        assert line.runs(id=half_finished.id)[0].state == "handed off"
        assert "+edited before" in line.diff(waiting(line, "T-5"))

        assert "Merged T-2" in line.approve(waiting(line, "T-2").id)
        assert git(tmp_path / "product", "show", "main:two.txt") == "made"
        line.revert("T-1")
        assert "one.txt" not in git(tmp_path / "product", "ls-tree", "main")


@each_release
def test_commands_that_only_read_migrate_a_journal_once_even_side_by_side(release, tmp_path):
    vault = unpack(release, tmp_path)
    events = stored_events(vault)
    command = [SHIFTLINE, "--read-only", "--vault", vault, "inbox", "--json"]
    readers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    inboxes = [json.loads(reader.communicate()[0]) for reader in readers]
    assert inboxes == [inboxes[0]] * 3
    assert {request["ticket"]: request["kind"] for request in inboxes[0]} == {
        None: "contradiction", "T-2": "merge", "T-3": "merge", "T-4": "question",
    }  # fmt: skip
    assert stored_events(vault) == events
    with closing(sqlite3.connect(vault / ".shiftline/journal.db")) as db:
        # Both releases refuse a later version than 2.
        assert db.execute("PRAGMA user_version").fetchone()[0] > 2


def test_a_vault_on_a_read_only_disk_is_read_once_it_is_migrated(tmp_path, sandboxed):
    vault = unpack("0.2.0", tmp_path)
    command = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", tmp_path, tmp_path, SHIFTLINE, "--vault", vault, "inbox"]
    assert "It was left as it is" in subprocess.run(command, capture_output=True, text=True).stderr
    with closing(Line(vault)):
        assert "Which colour?" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize("was_updated", [False, True])
def test_a_lost_journal_is_restored_from_the_copy_that_a_release_made(tmp_path, was_updated):
    vault = unpack("0.2.0", tmp_path)
    replica = Replica(vault)
    shutil.move(next(replica.path.parent.glob("*.db")), replica.path)
    if was_updated:
        with closing(Line(vault)) as line:
            line.post("T-5", "Keep it short.")
            replica.update(line.journal)
    (vault / ".shiftline/journal.db").unlink()
    with closing(Line(vault)) as line:
        assert "+made" in line.diff(waiting(line, "T-2"))
        assert any("restored from its copy" in request.asks.title for request in line.inbox())
        assert any(said.text == "Keep it short." for said in line.bus()) == was_updated


def test_a_journal_is_not_migrated_under_an_earlier_engine_which_stop_can_still_stop(tmp_path):
    vault = unpack("0.2.0", tmp_path)
    private, on_duty = vault / ".shiftline", threading.Event()

    def earlier_engine():
        with lock.held(private / lock.DUTY, 1), closing(sqlite3.connect(private / "journal.db")) as db:
            assert db.execute("PRAGMA user_version").fetchall() == [(2,)]
            on_duty.set()
            until(lambda: db.execute("SELECT 1 FROM events WHERE type = 'EngineStopAsked'").fetchall())

    engine = threading.Thread(target=earlier_engine)
    engine.start()
    assert on_duty.wait(30)
    with pytest.raises(ShiftlineError, match="an earlier release has it open"):
        Line(vault)
    assert "Stopped." in subprocess.check_output([SHIFTLINE, "stop", "--vault", vault], text=True)
    engine.join()
    with closing(Line(vault)) as line:
        assert lanes(line) == LANES


def test_a_config_with_every_key_of_the_first_release_is_read(tmp_path):
    def part_of(written, read):
        if isinstance(written, dict):
            return {key: part_of(value, read[key]) for key, value in written.items()}
        return list(map(part_of, written, read)) if isinstance(written, list) else read

    written = tomllib.loads(Path(shutil.copy(HERE / "0.1.0/every_key.toml", tmp_path / "shiftline.toml")).read_text())
    assert part_of(written, load_config(tmp_path).model_dump()) == written


def test_the_visit_that_the_first_release_kept_for_everybody_is_still_the_last(tmp_path):
    visited = unpack("0.1.0", tmp_path) / ".shiftline/visited"
    visited.touch()
    moment = visited.stat().st_mtime
    with closing(Line(tmp_path / "vault")) as line:
        assert line.last_visit() == moment
