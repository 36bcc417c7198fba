import json
import sqlite3
from contextlib import closing

import pytest

from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import Built, Posted, PullSeen, SentBack, SetupApproved, TicketMoved, TicketMoving
from shiftline.journal.migrations import MIGRATIONS, personal_visits, proof_kinds, recorded_bases, transcript_replies
from shiftline.journal.migrations.stored import StoredEvents
from shiftline.journal.store import Journal
from shiftline.secrets import NO_SECRETS
from world import commit, git


@pytest.fixture
def path(tmp_path):
    Journal(path := tmp_path / "vault/.shiftline/journal.db", NO_SECRETS).close()
    return path


@pytest.fixture
def stored(path):
    """The journal as a migration sees it."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("DROP TRIGGER no_update")
        yield StoredEvents(db, path.parent), db


def forget(journal, migration):
    journal.set_meta("migrations", " ".join(set(MIGRATIONS) - {migration}))


def store(db, *events):
    rows = [(name, json.dumps({"ticket": "T-1", **data})) for name, data in events]
    db.executemany("INSERT INTO events VALUES (NULL, 1, ?, 'T-1', ?)", rows)


def test_a_migration_runs_once_and_changes_nested_events_and_the_projections(path, monkeypatch):
    def migrate(stored):
        for event in stored.each("TicketMoved"):
            event.data["note"] += stored.before(event, "Posted", sender="operator")["text"]

    move = TicketMoved(ticket="T-1", source="idea", target="ready", by="line", note="Said: ")
    with closing(Journal(path, NO_SECRETS)) as journal:
        said = [("T-1", "operator", "yes"), ("T-2", "operator", "other ticket"), ("T-1", "line", "other sender")]
        journal.append(*(Posted(ticket=ticket, sender=sender, text=text) for ticket, sender, text in said))
        journal.append(TicketMoving(ticket="T-1", move=move), move, Posted(ticket="T-1", sender="operator", text="no"))
        forget(journal, "personal_visits")
    monkeypatch.setattr(personal_visits, "migrate", migrate)
    for _ in range(2):
        with closing(Journal(path, NO_SECRETS)) as journal:
            assert journal.latest(TicketMoving).move.note == "Said: yes"
            assert views.bus(journal)[-2].text == "idea → ready: Said: yes"
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                journal.query("UPDATE events SET data = ''")


def test_a_migration_that_fails_leaves_the_journal_as_it_was(path, monkeypatch):
    def migrate(stored):
        for event in stored.each("SentBack"):
            del event.data["headline"]

    with closing(Journal(path, NO_SECRETS)) as journal:
        journal.append(SentBack(ticket="T-1", by="line", headline="Again"))
        forget(journal, "personal_visits")
    before = path.read_bytes()
    monkeypatch.setattr(personal_visits, "migrate", migrate)
    with pytest.raises(ShiftlineError, match=r"(?s)cannot be converted.*headline.*left as it is"):
        Journal(path, NO_SECRETS)
    assert path.read_bytes() == before


def test_bases_come_from_the_request_or_else_from_git_or_else_from_the_run(stored, tmp_path):
    events, db = stored
    fork = commit(tmp_path / "product", {"a": "1"})
    git(tmp_path / "product", "branch", "shiftline-base")
    own = commit(tmp_path / "product", {"a": "2"})
    git(tmp_path, "clone", "-q", "--bare", "product", f"state/shiftline/{events.journal_id}/mirror.git")
    merge = {"request": "R-2", "kind": "merge", "commit": "shown", "evidence": {"base": "on the card", "into": "main"}}
    store(
        db,
        ("RunStarted", {"base": "of the run"}),
        ("RequestOpened", {"request": "R-1", "kind": "dependency", "commit": "m", "base": "asked", "evidence": None}),
        ("SetupApproved", {"commit": "locked"}),
        *(("Built", {"commit": head, "digest": "", "summary": ""}) for head in ("gone", "shown", own)),
        ("RequestOpened", merge),
        ("PullSeen", {"request": "R-2", "number": 1, "url": ""}),
    )
    recorded_bases.migrate(events)

    def read(kind):
        return [kind(**event.data) for event in events.each(kind.stored_name)]

    assert [built.base for built in read(Built)] == ["of the run", "on the card", fork]
    assert [approved.base for approved in read(SetupApproved)] == ["asked"]
    assert [(pull.base, pull.commit) for pull in read(PullSeen)] == [("main", "shown")]


@pytest.mark.parametrize(("marks", "kept"), [({}, {"question"}), ({"strict": True}, {"question", "urgency"})])
def test_a_call_that_the_first_release_left_waiting_loses_its_unknown_arguments(tmp_path, marks, kept):
    ask = {"id": "1", "function": {"name": "ask", "arguments": '{"question": "Which?", "urgency": "high"}'}}
    reply = json.dumps({"message": {"role": "assistant", "tool_calls": [ask]}, **marks})
    (transcript := tmp_path / "run-1.jsonl").write_text(f'{reply}\n{reply}\n{{"half a li')
    transcript_replies.convert(transcript)
    earlier, last, unfinished = transcript.read_text().split("\n")
    assert (earlier, unfinished) == (reply, '{"half a li')
    assert json.loads(json.loads(last)["message"]["tool_calls"][0]["function"]["arguments"]).keys() == kept


def test_a_proof_that_recorded_no_kinds_still_tells_a_search_from_a_test(stored):
    events, db = stored
    on_base = [{"command": command, "passed": command == "lint"} for command in ("lint", "pytest", "grep -q a b")]
    store(
        db, ("Examined", {"proof": {"on_base": on_base}}), ("Examined", {"proof": {"on_base": on_base, "failing": {}}})
    )
    proof_kinds.migrate(events)
    kinds = [event.data["proof"]["kinds"] for event in events.each("Examined")]
    assert kinds == [{"pytest": "test", "grep -q a b": "search"}, {}]
