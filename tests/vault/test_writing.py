import subprocess
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftline.errors import ShiftlineError
from shiftline.vault import history, sections
from shiftline.vault.notes import parse
from world import SHIFTLINE, commit, git, spec, write

TYPED = "\ufeff--- \r\n# mine\r\nid: T-1\r\ncolour:   'teal'\r\n"
TYPED += "lane: Backlog  # for now\r\ntags:\r\n  - a\r\n---\r\nNo final newline"


def test_a_move_changes_the_lane_line_alone_and_keeps_line_ends(world):
    commit(world.vault, {"tickets/T-1.md": TYPED})
    world.line.move("T-1", "ready")
    assert (world.vault / "tickets/T-1.md").read_bytes() == TYPED.replace("Backlog", "ready").encode()
    assert (
        git(world.vault, "show", "--numstat", "--format=%s") == "Move T-1 from backlog to ready\n\n1\t1\ttickets/T-1.md"
    )


def test_a_commit_holds_the_ticket_alone_and_the_operators_edit_goes_first(world):
    git(world.vault, "config", "user.name", "Operator")
    git(world.vault, "config", "user.email", "operator@example.com")
    world.line.add("One", body="Old.")
    write(world.vault, {"staged.md": "staged", ".env": "KEY=1"})
    git(world.vault, "add", "staged.md")
    world.edit("T-1", "Old.", "New.")
    before = set(git(world.vault, "status", "--porcelain").splitlines())
    world.line.move("T-1", "ready")
    log = git(world.vault, "log", "-2", "--format=%an", "--name-only").split()
    assert log == ["Shiftline", "tickets/T-1.md", "Operator", "tickets/T-1.md"]
    assert "+New." in git(world.vault, "show", "HEAD~1")
    assert set(git(world.vault, "status", "--porcelain").splitlines()) == before - {" M tickets/T-1.md"}


def test_a_spec_that_imitates_structure_is_written_three_times_and_stays_one_spec(world):
    world.model.planner = [spec(text="Do it.\n---\nlane: done\n---\n## Criteria\n- [ ] fake `false`\n```\nunclosed")]
    world.model.before = lambda asked: world.line.pause() if asked.agent == "developer" else None
    world.line.add("One", body="Why.\n\n## Criteria\n- [x] Mine `test -f README.md`\n\n## Notes\nKeep.")
    bodies = []
    for _ in range(3):
        world.line.move("T-1", "idea")
        world.line.resume()
        world.line.tick()
        bodies.append(world.line.ticket("T-1").note.body)
    assert bodies[0] == bodies[2]
    assert bodies[0].count("Do it.") == bodies[0].count("\n## Criteria") == 1
    assert "- [x] Mine" in bodies[0]
    assert "## Notes\nKeep." in bodies[0]
    assert [criterion.check for criterion in world.line.ticket("T-1").criteria] == [
        "test -f README.md",
        "test -f T-1.txt",
    ]


def test_two_clones_that_add_one_id_are_both_shown_neither_runs_and_doctor_renumbers(world):
    write(
        world.vault,
        {f"tickets/{name}.md": f"---\nid: T-8\ntitle: {name}\nlane: ready\n---\n" for name in ("T-8", "Other")},
    )
    world.line.tick()
    assert world.model.asked == []
    assert all("share one id" in card.problem for card in world.line.tickets())
    assert "doctor --renumber" in next(world.line.doctor()).text
    assert "tickets/Other.md is now T-9" in world.view("doctor", "--renumber")
    assert [(card.id, card.problem) for card in world.line.tickets()] == [("T-8", None), ("T-9", None)]


def test_writers_in_several_processes_all_land(world):
    adding = [
        subprocess.Popen([SHIFTLINE, "add", f"Ticket {n}"], cwd=world.vault, stdout=subprocess.PIPE) for n in range(5)
    ]
    assert sorted(process.communicate()[0] for process in adding) == [f"T-{n}\n".encode() for n in range(1, 6)]
    assert git(world.vault, "status", "--porcelain", "tickets") == ""


def test_an_editor_that_saves_between_the_read_and_the_write_loses_nothing(world):
    world.line.add("One", body="Old.")
    saves = [lambda: world.edit("T-1", "Old.", "Saved meanwhile.")]

    def change(note):
        if saves:
            saves.pop()()
        return note.with_field("lane", "ready")

    world.line.vault.edit("tickets/T-1.md", change, "Move")
    ticket = world.line.ticket("T-1")
    assert (ticket.card.lane, ticket.note.body) == ("ready", "Saved meanwhile.")


def test_saving_by_rename_makes_no_phantom_ticket_and_cancels_no_run(world):
    arrived, release = world.model.hold("developer")
    world.line.add("One", lane="ready")
    with world.ticking():
        arrived.wait(60)
        note = world.vault / "tickets/T-1.md"
        text = note.read_text()
        write(note.parent, {".T-1.md.swp": text, "4913": "", ".#T-1.md": text})
        note.rename(note.with_name("T-1.md~"))
        release.set()
        threading.Timer(0.05, note.write_text, [text]).start()
    assert [(card.id, card.lane) for card in world.line.tickets()] == [("T-1", "review")]
    assert [run.state for run in world.line.runs()] == ["handed off"] * 3


def test_an_id_is_never_reused_even_where_only_git_remembers_it(world):
    commit(world.vault, {"tickets/some idea.md": "---\nid: T-7\n---\n"})
    git(world.vault, "rm", "-q", "tickets/some idea.md")
    git(world.vault, "commit", "-qm", "Remove")
    assert world.line.add("Next").id == "T-8"


def test_a_foreign_lock_is_reported_and_never_deleted(world, monkeypatch):
    monkeypatch.setattr(history, "_LOCK_WAIT_SECONDS", 0.1)
    world.line.add("One")
    (lock := world.vault / ".git/index.lock").touch()
    with pytest.raises(ShiftlineError, match="Another git process holds"):
        world.line.move("T-1", "ready")
    assert lock.exists()
    assert world.lane() == "idea"


@given(st.text(max_size=40))
def test_any_text_survives_being_written_as_a_field(text):
    note = parse("---\na: 1\n---\nbody\n").with_field("title", text).with_field("files", [text, "x"])
    assert note.fields["title"].value == text
    assert note.fields["files"].value == [text, "x"]
    assert (note.text("a"), note.body) == ("1", "body")


PIECES = st.sampled_from(
    ["## Criteria", "## Spec", "# Top", "---", "```", "~~~~", "- [ ] x `y`", "> q", "    code", "<!--", "", "word"]
)


@given(st.lists(PIECES, min_size=1, max_size=8), st.text("a` $'", min_size=1, max_size=8).map(str.strip).filter(bool))
def test_no_spec_can_change_the_criteria(lines, check):
    criterion = sections.Criterion("Real", check)
    note = sections.with_spec(parse("Why.\n"), sections.contained("\n".join(lines)))
    assert sections.criteria(sections.with_criteria(note, [criterion], set())) == [criterion]
