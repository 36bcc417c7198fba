"""Squashes, reverts, and what the operator does to branches with their own hands."""

import signal
import subprocess

import pytest

from shiftline.errors import ShiftlineError
from shiftline.journal.events import Merged
from shiftline.requests import recording as requests
from starts import after_a_build, after_a_proven_build
from world import SHIFTLINE, commit, git, put, write


def workspaces(world):
    return sorted(path.name for path in (world.folder / "state").glob("shiftline/*/workspaces/*"))


def commit_on_branch(world, files):
    git(world.product, "switch", "-q", "shiftline/T-1")
    made = commit(world.product, files, "By hand")
    git(world.product, "switch", "-q", "main")
    return made


def test_a_squash_names_its_ticket_and_decision_and_lands_once_through_a_crash(world):
    world.use_bare_product()
    world.configure(product={"merge": "squash"})
    request = world.build(decision="D-3")
    requests.decide(world.line.journal, request.id, "approved", "", "operator")
    write(world.bare, {"hooks/post-receive": f"#!/bin/sh\nkill -9 $(cat {world.folder}/engine)\n"})
    (world.bare / "hooks/post-receive").chmod(0o755)
    engine = subprocess.Popen([SHIFTLINE, "tick"], cwd=world.vault)
    (world.folder / "engine").write_text(str(engine.pid))
    assert engine.wait() == -signal.SIGKILL
    (world.bare / "hooks/post-receive").unlink()
    world.line.tick()
    assert (world.lane(), git(world.bare, "rev-list", "--count", "main")) == ("done", "2")
    assert (
        git(world.bare, "log", "-1", "--format=%B", "main")
        == "T-1: Make it\n\nTicket: T-1\nDecision: D-3\nRequest: R-1\nApproved-by: operator"
    )
    assert world.line.report()[0].outside == 0


@pytest.mark.parametrize("how", ["--ff-only", "--no-ff", "--squash"])
@after_a_build
def test_a_merge_made_by_hand_is_noticed_and_can_be_reverted(world, how):
    git(world.product, "merge", "-q", how, "shiftline/T-1")
    git(world.product, "commit", "-qm", "More", "--allow-empty")
    commit(world.product, {"later": ""})
    world.line.tick()
    assert (world.lane(), world.line.inbox(), workspaces(world)) == ("done", [], [])
    assert "by hand" in world.said()
    world.line.revert("T-1")
    assert {"later", "T-1.txt"} & set(git(world.product, "ls-files").split()) == {"later"}


@after_a_proven_build
def test_the_operators_commits_on_a_taken_branch_are_checked_and_make_a_new_request(world, model):
    assert "switch shiftline/T-1" in world.cli("take", "T-1")
    commit_on_branch(world, {"calc.sh": "add() { echo 0; }\n"})
    world.line.tick()
    (failure,) = world.line.inbox()
    assert failure.asks.title == "With your commits on shiftline/T-1, check `tests` failed."
    mended = commit_on_branch(world, {"calc.sh": "add() { expr $1 + $2; }\n"})
    world.line.tick()
    (again,) = world.line.inbox()
    assert (again.asks.kind, again.asks.commit, world.line.request("R-1").outcome) == ("merge", mended, "void")
    assert [run.agent for run in world.line.runs()] == ["developer", "tester", "reviewer", "reviewer"]
    world.approve(again.id)
    assert "expr" in (world.product / "calc.sh").read_text()


def test_taking_a_blocked_ticket_hands_over_its_unfinished_work(world):
    world.use_bare_product()
    world.try_tools(put("half.txt", "begun\n"))
    assert world.cli("take", "T-1", "--into", world.product, "--json")["branch"] == "shiftline/T-1"
    assert (git(world.product, "show", "shiftline/T-1:half.txt"), world.lane()) == ("begun", "backlog")
    finished = commit_on_branch(world, {"half.txt": "finished\n"})
    git(world.product, "push", "-q", "origin", "shiftline/T-1")
    world.line.tick()
    assert [request.asks.commit for request in world.line.inbox()] == [finished]


@after_a_build
def test_revert_is_one_command_and_is_refused_where_the_base_needs_the_change(world):
    world.approve("R-1")
    needs = commit(world.product, {"tests/test_needs.sh": "test -f T-1.txt\n"})
    assert "without the change, check `tests` failed" in world.cli("revert", "T-1", code=1)
    assert git(world.product, "rev-parse", "main") == needs
    commit(world.product, {"tests/test_needs.sh": "true\n"})
    assert "Reverted T-1" in world.cli("revert", "T-1", "--why", "Parents were confused.")
    assert not (world.product / "T-1.txt").exists()
    assert "Parents were confused." in git(world.product, "log", "-1")
    with pytest.raises(ShiftlineError, match="already reverted"):
        world.line.revert("T-1")
    world.line.move("T-1", "ready")
    world.line.tick()
    world.approve(world.line.inbox()[0].id)
    assert ((world.product / "T-1.txt").exists(), len(world.events(Merged))) == (True, 2)


@after_a_build
def test_a_branch_is_deleted_only_by_approval_and_only_as_it_was_shown(world):
    world.approve("R-1")
    world.build()
    assert "needs its branch" in world.cli("prune", "T-2", code=1)
    world.line.move("T-2", "dropped")
    assert [one["ticket"] for one in world.cli("prune", "--json")["branches"]] == ["T-1"]
    both = world.line.request(world.line.merges.ask_to_prune(["T-1", "T-2"]))
    assert "NOT MERGED" in both.asks.detail
    assert len(git(world.product, "branch", "--list", "shiftline/*").split()) == 2
    commit_on_branch(world, {"more": ""})
    assert "Deleted 1 of 2. shiftline/T-1 is kept" in world.approve(both.id)
    assert (git(world.product, "branch", "--list", "shiftline/*").split(), workspaces(world)) == (["shiftline/T-1"], [])
