import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from shiftline.errors import ShiftlineError
from shiftline.journal.events import Posted
from shiftline.journal.schema import VERSION
from shiftline.journal.store import Journal
from shiftline.secrets import NO_SECRETS


def test_every_view_can_be_rebuilt_from_the_events_alone(world):
    line = world.line
    line.reject(world.build().id, "Again.")
    line.tick()

    def seen():
        return line.bus(), line.inbox(), line.request("R-1"), line.runs(), line.spend(), line.why(["T-1"])

    before = seen()
    line.journal.query("DELETE FROM calls")
    line.journal.rebuild_views()
    assert seen() == before
    assert line.spend().calls == len(world.model.asked)


@pytest.mark.parametrize("sql", ["DELETE FROM events", "UPDATE events SET data = ''"])
def test_events_are_append_only(world, sql):
    world.line.add("One")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        world.line.journal.query(sql)


def test_only_the_journals_package_writes_sql_against_it():
    root = Path(__file__).parents[2]
    sources = [*root.glob("core/shiftline/**/*.py"), *root.glob("tui/shiftline_tui/**/*.py")]
    sql = re.compile(r"journal\.(query|_db)\b|sqlite3\.connect|[\"']SELECT ")
    writers = {"/".join(path.relative_to(root).parts[2:]) for path in sources if sql.search(path.read_text())}
    # Two are search indexes, with files of their own, and the third reads the product's databases.
    others = {"memory/index.py", "vault/index.py", "sandbox/database_reader.py"}
    assert {path for path in writers if not path.startswith("journal/")} == others


def test_a_transaction_that_fails_records_nothing(world):
    with pytest.raises(ZeroDivisionError), world.line.journal.transaction():
        world.line.journal.append(Posted(sender="operator", text=str(1)))
        raise ZeroDivisionError
    assert world.line.bus() == world.line.log() == []


@pytest.mark.parametrize(
    "sql", [f"PRAGMA user_version = {VERSION + 1}", "UPDATE meta SET value = value || ' next' WHERE key = 'migrations'"]
)
def test_a_journal_from_a_later_release_is_refused_untouched(tmp_path, sql):
    path = tmp_path / "journal.db"
    Journal(path, NO_SECRETS).close()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(sql)
    before = path.read_bytes()
    with pytest.raises(ShiftlineError, match="Upgrade Shiftline"):
        Journal(path, NO_SECRETS)
    assert path.read_bytes() == before


def test_an_event_of_a_later_release_is_read_and_has_no_effect(world):
    world.line.add("One")
    world.line.journal.query("INSERT INTO events VALUES (NULL, 1, 'Teleported', 'T-1', '{\"to\": \"Mars\"}')")
    world.line.journal.rebuild_views()
    assert world.cli("log", "--json")[-1].items() >= {"type": "Teleported", "ticket": "T-1", "to": "Mars"}.items()
    world.line.tick()
    assert world.lane() == "review"
