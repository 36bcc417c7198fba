"""Approved changes that land together."""

import pytest

from shiftline.journal.results.check import Checked
from shiftline.merging.merge import MergeLanding
from shiftline.requests.recording import decide
from starts import starts_with
from world import SUBMIT, commit, git, put, ticket_of


def build(world, count):
    for number in range(1, count + 1):
        world.line.add(f"Change {number}", lane="ready")
    world.line.tick()


def ten_changes(world):
    """Each writes the file that is named after it, except that T-9 writes T-10's."""
    world.configure(clock={"max_waiting": 20})
    world.model.developer = lambda asked: [
        put(f"{ticket_of(asked).replace('T-9', 'T-10')}.txt", ticket_of(asked)),
        SUBMIT,
    ]
    build(world, 10)


def approve_first(world, count):
    """Returns a function that counts the runs of the checks since."""
    waiting = {request.ticket: request.id for request in world.line.inbox()}
    for number in range(1, count + 1):
        decide(world.line.journal, waiting[f"T-{number}"], "approved", "", "first")
    head = world.line.journal.head()
    return lambda: len({event.commit for event in world.line.journal.events(Checked, after=head)})


def lanes(world, count):
    return [card.lane for card in world.line.tickets()[:count]]


@starts_with(ten_changes)
def test_ten_approved_at_once_land_in_order_on_trees_that_passed_and_a_conflict_goes_back(world):
    waiting = {request.ticket: request.id for request in world.line.inbox()}
    order = [f"T-{number}" for number in range(10, 0, -1)]
    assert "There is no request R-99" in world.cli("approve", "R-1", "R-99", code=1)
    assert "conflicts with main in T-10.txt" in world.cli("approve", *map(waiting.get, order), code=1)
    subjects = git(world.product, "log", "--first-parent", "--reverse", "--format=%s", "main").splitlines()[1:]
    assert [subject.split()[1] for subject in subjects] == [f"{one}:" for one in order if one != "T-9"]
    green = {event.commit for event in world.events(Checked) if all(result.passed for result in event.results)}
    mirror = world.line._trees().mirror.git
    passed = {mirror("rev-parse", f"{one}^{{tree}}") for one in green}
    moves = git(world.product, "log", "--walk-reflogs", "--format=%T", "main").split()[:-1]
    assert 1 < len(moves) < 9 and set(moves) <= passed
    workspaces = [path.name for path in (world.folder / "state").glob("shiftline/*/workspaces/*")]
    assert (world.lane("T-9"), workspaces) == ("ready", ["T-9"])


@starts_with(ten_changes)
def test_eight_changes_take_one_run_and_one_move_of_the_base_and_each_can_be_reverted(world):
    runs = approve_first(world, 8)
    world.line.settle()
    assert lanes(world, 8) == ["done"] * 8 and runs() == 1
    assert len(git(world.product, "reflog", "main").splitlines()) == 2
    world.line.revert("T-4")
    files = git(world.product, "ls-tree", "--name-only", "main").split()
    assert "T-4.txt" not in files and {"T-3.txt", "T-5.txt"} <= set(files)


@starts_with(ten_changes)
def test_a_failure_finds_its_culprit_and_a_conflict_or_an_edit_keeps_out_only_its_own_change(world):
    approve_first(world, 6)
    commit(world.product, {"tests/test_not_3.sh": "! test -f T-3.txt\n", "T-5.txt": "someone else's\n"})
    world.edit("T-2", "title: Change 2", "title: Something else")
    world.line.settle()
    assert lanes(world, 6) == ["done", "ready", "ready", "done", "ready", "done"]
    assert "T-3.txt" not in git(world.product, "log", "--name-only", "main")


@starts_with(ten_changes)
def test_an_approval_that_is_withdrawn_during_the_checks_does_not_land(world):
    approve_first(world, 3)
    move = f"sed -i 's/lane: review/lane: backlog/' {world.vault}/tickets/T-2.md"
    world.configure(boundary={"sandbox": "none"}, checks={"meanwhile": move})
    world.line.settle()
    assert lanes(world, 3) == ["done", "backlog", "done"]
    assert "T-2.txt" not in git(world.product, "log", "--name-only", "main")


@starts_with(ten_changes)
def test_after_a_crash_just_after_the_push_every_change_is_recorded_and_none_lands_twice(world, monkeypatch):
    def crash(self, commit):
        raise OSError("the power is cut")

    approve_first(world, 3)
    with monkeypatch.context() as patch, pytest.raises(Exception, match="power"):
        patch.setattr(MergeLanding, "landed", crash)
        world.line.settle()
    tip = git(world.product, "rev-parse", "main")
    world.line.settle()
    assert lanes(world, 3) == ["done"] * 3 and git(world.product, "rev-parse", "main") == tip


def test_a_change_is_checked_with_the_set_up_that_an_earlier_approval_brings(world, model):
    commit(world.product, {"setup.sh": "echo alpha beta >installed\n", ".gitignore": "installed\n"})
    world.configure(product={"setup": "sh setup.sh"})
    edits = {"T-1": ("setup.sh", "echo alpha >installed\n"), "T-2": ("tests/test_beta.sh", "grep -q beta installed\n")}
    model.developer = lambda asked: [put(*edits[ticket_of(asked)]), SUBMIT]
    build(world, 2)
    approve_first(world, 2)
    world.line.settle()
    assert world.lane() == "done" and "test_beta" not in git(world.product, "ls-tree", "-r", "main")
