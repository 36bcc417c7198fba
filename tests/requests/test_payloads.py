"""Storing a request's type and payload, and reading them back. None of this needs a line."""

import json
import pkgutil
import sqlite3
from contextlib import closing

import pytest
from rich.console import Console

from shiftline.journal import views
from shiftline.journal.events import TicketMoved, TicketMoving
from shiftline.journal.migrations import MIGRATIONS
from shiftline.journal.opening import open_request
from shiftline.journal.store import Journal
from shiftline.requests import types
from shiftline.requests.types import _class_named, type_of
from shiftline.requests.types.broken_stack import BrokenStack
from shiftline.requests.types.dropped_dependency import DroppedDependency
from shiftline.secrets import NO_SECRETS
from shiftline_tui.cli.json_records import of_request
from shiftline_tui.render.requests import request_card

ON_HOST = {"action": {"command": "true", "folder": "action"}, "commit": "c"}
IN_SANDBOX = {"action": {"command": "true", "folder": "/", "on_host": False}, "commit": "c", "base": "b"}
DISPUTE = {"dispute": {"subject": "db", "sides": [{"path": "a.md", "says": "1"}, {"path": "b.md", "says": "2"}]}}
BROKEN = BrokenStack(cause="once", title="T-1 was dropped", parent="T-1")
# The cause, kind and other fields that releases 0.1.0 and 0.2.0 stored; then the type and payload that they become.
OLD = [
    ("run-1:3", "question", {}, "question", {}),
    ("run-1:4", "spend", ON_HOST, "host_action", {"run": "run-1", "kind": "spend"}),
    ("run-1:5", "dependency", IN_SANDBOX, "dependency", {"run": "run-1", "packages": ""}),
    ("packages:T-1:ab:run-2:7", "dependency", IN_SANDBOX, "dependency", {"run": "run-2", "packages": "ab"}),
    ("manifests:T-1:cd:40", "dependency", IN_SANDBOX, "dependency", {"run": "", "packages": "cd"}),
    ("spend:day:2027-01-01:25:1", "spend", {"allowance": {"scope": "day", "key": "k"}}, "day_budget", {}),
    ("spend:T-1:3:1", "spend", {"allowance": {"scope": "ticket", "key": "T-1"}}, "ticket_budget", {}),
    ("revert:m:T-1", "other", {"base": "m", "commit": "c"}, "revert", {"base": "m"}),
    ("revert:m:T-2", "other", {"base": "m"}, "undo_migration", {"base": "m"}),
    ("dropped:T-2:T-1", "failure", {}, "dropped_dependency", {"parent": "T-1"}),
    ("broken_stack:T-3", "failure", {}, "broken_stack", {"parent": "T-3"}),
    ("dispute:1", "contradiction", DISPUTE, "contradiction", {}),
    ("prose:1", "contradiction", DISPUTE, "contradiction", {}),
    ("conflict:1", "contradiction", {"copies": [{"path": "a", "copy_path": "b"}]}, "note_conflict", {}),
    ("decision:D-1", "contradiction", {}, "notice", {"kind": "contradiction"}),
    ("stalled:remote:1", "failure", {}, "notice", {}),
    ("journal_restored:1", "failure", {}, "notice", {}),
    ("fact:facts/a.md:1", "fact", {"path": "facts/a.md"}, "fact", {}),
    ("prune:1", "delete", {"branches": [{"ticket": "T-1", "commit": "c", "merged": True}]}, "prune", {}),
    ("criterion:T-1:1", "failure", {"objection": {"check": "x", "reason": "y"}}, "criterion", {}),
    ("no_change:run-1:3", "no-change", {"path": "tickets/T-1.md", "digest": "d"}, "no_change", {}),
    ("added_note:R-1:d", "other", {"digest": "d"}, "added_note", {}),
    ("instruction:T-1:1", "instruction", {}, "instruction", {}),
    ("surfaced:1", "instruction", {}, "found_instruction", {}),
    ("already_merged:", "failure", {}, "already_merged", {}),
    ("lost_merge:c", "failure", {}, "lost_merge", {}),
    ("model", "failure", {}, "model_unusable", {}),
    ("red:c:9", "failure", {}, "red_base", {}),
    ("unknown:R-9", "failure", {}, "unknown_outcome", {}),
    ("yours:T-1:c", "failure", {}, "own_commits", {}),
    ("failure:T-1", "failure", {}, "failure", {}),
    ("setup:1", "failure", {}, "failure", {}),
    ("teleport:1", "teleport", {}, "unsupported", {}),
]


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "vault/.shiftline/journal.db", NO_SECRETS)) as journal:
        yield journal


def test_a_payload_is_read_back_only_as_its_own_type(journal):
    request = views.request(journal, open_request(journal, BROKEN))
    assert request.as_type(BrokenStack) == type_of(request) == BROKEN.model_copy(update={"request": "R-1"})
    assert (request.as_type(DroppedDependency), request.merge) == (None, None)


def test_a_move_that_is_under_way_keeps_the_payload_of_its_request(journal):
    move = TicketMoved(ticket="T-2", source="review", target="blocked", by="line")
    journal.append(TicketMoving(ticket="T-2", move=move, opens=BROKEN))
    name = open_request(journal, views.place(journal, "T-2").moving.opens)
    assert type_of(views.request(journal, name)).parent == "T-1"


def test_the_json_has_the_fields_that_a_type_lacks_with_empty_values(journal):
    record = of_request(views.request(journal, open_request(journal, BROKEN)))
    assert [record[name] for name in ("commit", "path", "evidence", "allowance", "action", "dispute")] == [None] * 6
    assert [record[name] for name in ("kind", "flags", "copies", "branches")] == ["failure", [], [], []]


def test_each_type_is_named_as_its_module():
    names = {module.name for module in pkgutil.iter_modules(types.__path__)} - {"unsupported"}
    assert {name: _class_named(name).model_fields["type_name"].default for name in names} == {n: n for n in names}


def test_a_new_type_takes_one_file(journal, tmp_path, monkeypatch):
    (tmp_path / "lunch.py").write_text("""
from shiftline.requests.request_type import DISMISS, RequestCard, RequestType
from shiftline.rows import text_row

class Lunch(RequestType):
    type_name: str = "lunch"
    kind: str = "other"
    dish: str

    def choices(self):
        return {"approved": DISMISS}

    def card(self):
        return RequestCard(rows=[text_row("Dish", self.dish)])
""")
    monkeypatch.setattr(types, "__path__", [*types.__path__, str(tmp_path)])
    from shiftline.requests.types.lunch import Lunch

    request = views.request(journal, open_request(journal, Lunch(cause="noon", title="Eat?", dish="soup")))
    console = Console(record=True, width=60)
    console.print(request_card(request))
    assert console.export_text().split() == ["Eat?", "Dish", "soup", "If", "approved", "dismisses", "this"]
    assert of_request(request).items() >= {"type_name": "lunch", "payload": {"dish": "soup"}, "commit": None}.items()


def test_every_request_of_an_earlier_release_gets_its_type_and_payload(journal):
    empty = dict.fromkeys(("commit", "digest", "path", "evidence", "allowance", "base", "action", "dispute"))
    old = [
        {"request": f"R-{number}", "cause": cause, "kind": kind, "title": "Well?", **empty, **fields}
        for number, (cause, kind, fields, _, _) in enumerate(OLD, 1)
    ]
    moving = {"ticket": "T-9", "move": {"source": "ready", "target": "blocked", "by": "line"}, "opens": old[0]}
    journal.set_meta("migrations", " ".join(set(MIGRATIONS) - {"typed_requests"}))
    journal.close()
    with closing(sqlite3.connect(journal.path)) as db, db:
        rows = [*(("RequestOpened", json.dumps(data)) for data in old), ("TicketMoving", json.dumps(moving))]
        db.executemany("INSERT INTO events VALUES (NULL, 1, ?, NULL, ?)", rows)

    with closing(Journal(journal.path, NO_SECRETS)) as migrated:
        for request, (cause, _, _, name, payload) in zip(views.requests(migrated), OLD, strict=True):
            typed = type_of(request)
            assert type(typed).__module__ == f"{types.__name__}.{name}", cause
            assert typed.model_dump(include=set(payload)) == payload, cause
        assert views.place(migrated, "T-9").moving.opens.type_name == "question"
