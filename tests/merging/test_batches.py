"""Approved changes that land together."""

import pytest

from shiftline.journal.results.check import Checked
from shiftline.merging.merge import MergeLanding
from shiftline.requests.recording import decide
from world import SUBMIT, commit, git, put, ticket_of


def approve_all(world, count):
    """Returns a function that counts the runs of the checks since."""
    for number in range(count):
        world.line.add(f"Change {number}", lane="ready")
    world.line.tick()
    for request in sorted(world.line.inbox(), key=lambda request: request.ticket):
        decide(world.line.journal, request.id, "approved", "", "first")
    head = world.line.journal.head()
    return lambda: len({event.commit for event in world.line.journal.events(Checked, after=head)})


def lanes(world):
    return [card.lane for card in world.line.tickets()]


def test_eight_changes_take_one_run_and_one_move_of_the_base_and_each_can_be_reverted(world):
    runs = approve_all(world, 8)
    world.line.settle()
    assert lanes(world) == ["done"] * 8 and runs() == 1
    assert len(git(world.product, "reflog", "main").splitlines()) == 2
    world.line.revert("T-4")
    files = git(world.product, "ls-tree", "--name-only", "main").split()
    assert "T-4.txt" not in files and {"T-3.txt", "T-5.txt"} <= set(files)


def test_a_failure_finds_its_culprit_and_a_conflict_or_an_edit_keeps_out_only_its_own_change(world):
    approve_all(world, 6)
    commit(world.product, {"tests/test_not_3.sh": "! test -f T-3.txt\n", "T-5.txt": "someone else's\n"})
    world.edit("T-2", "title: Change 1", "title: Something else")
    world.line.settle()
    assert lanes(world) == ["done", "ready", "ready", "done", "ready", "done"]
    assert "T-3.txt" not in git(world.product, "log", "--name-only", "main")


def test_an_approval_that_is_withdrawn_during_the_checks_does_not_land(world):
    approve_all(world, 3)
    move = f"sed -i 's/lane: review/lane: backlog/' {world.vault}/tickets/T-2.md"
    world.configure(boundary={"sandbox": "none"}, checks={"meanwhile": move})
    world.line.settle()
    assert lanes(world) == ["done", "backlog", "done"]
    assert "T-2.txt" not in git(world.product, "log", "--name-only", "main")


def test_after_a_crash_just_after_the_push_every_change_is_recorded_and_none_lands_twice(world, monkeypatch):
    def crash(self, commit):
        raise OSError("the power is cut")

    approve_all(world, 3)
    with monkeypatch.context() as patch, pytest.raises(Exception, match="power"):
        patch.setattr(MergeLanding, "landed", crash)
        world.line.settle()
    tip = git(world.product, "rev-parse", "main")
    world.line.settle()
    assert lanes(world) == ["done"] * 3 and git(world.product, "rev-parse", "main") == tip


def test_a_change_is_checked_with_the_set_up_that_an_earlier_approval_brings(world, model):
    commit(world.product, {"setup.sh": "echo alpha beta >installed\n", ".gitignore": "installed\n"})
    world.configure(product={"setup": "sh setup.sh"})
    edits = {"T-1": ("setup.sh", "echo alpha >installed\n"), "T-2": ("tests/test_beta.sh", "grep -q beta installed\n")}
    model.developer = lambda asked: [put(*edits[ticket_of(asked)]), SUBMIT]
    approve_all(world, 2)
    world.line.settle()
    assert lanes(world)[0] == "done" and "test_beta" not in git(world.product, "ls-tree", "-r", "main")
