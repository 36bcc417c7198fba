"""What may happen between an approval and the push."""

import threading
from contextlib import contextmanager

import pytest

from shiftline.errors import ShiftlineError
from shiftline.journal.results.check import Checked
from shiftline.requests.recording import decide
from starts import after_a_proven_build
from world import commit, git, proven, until, write


def on_main(world):
    return set(git(world.product, "ls-tree", "--name-only", "main").split())


def held_until(gate):
    return f"touch {gate}.reached; until test -e {gate}; do sleep 0.02; done"


@contextmanager
def held_at(world, request, gate):
    """Approve, and run the block while the engine waits at the gate."""
    decide(world.line.journal, request, "approved", "", "operator")
    thread = threading.Thread(target=world.line.settle)
    thread.start()
    try:
        until(gate.with_suffix(".reached").exists)
        yield
    finally:
        gate.touch()
        thread.join(60)


@pytest.mark.parametrize("how", ["command", "note"])
@after_a_proven_build
def test_a_revert_whose_ticket_is_moved_during_its_checks_does_not_land(world, how):
    world.settle("R-1")
    gate = world.folder / "gate"
    world.configure(boundary={"sandbox": "none"}, checks={"tests": held_until(gate)})
    request = world.line.merges.ask_to_revert("T-1")
    with held_at(world, request, gate):
        world.line.move("T-1", "dropped") if how == "command" else world.edit("T-1", "lane: done", "lane: dropped")
    assert world.line.request(request).outcome == "void"
    assert "T-1.txt" in on_main(world)


def test_a_slow_push_holds_no_lock_and_cannot_be_called_off(world):
    world.use_bare_product()
    request = world.build(*proven())
    gate = world.folder / "gate"
    write(world.bare, {"hooks/pre-receive": f"#!/bin/sh\n{held_until(gate)}\n"})
    (world.bare / "hooks/pre-receive").chmod(0o755)
    git(world.bare, "config", "core.hooksPath", str(world.bare / "hooks"))
    with held_at(world, request.id, gate):
        assert world.line.add("Another", lane="backlog").id == "T-2"
        with pytest.raises(ShiftlineError, match="too late to stop it"):
            world.line.move("T-1", "backlog")
        world.edit("T-1", "lane: review", "lane: backlog")
    assert (world.lane(), world.line.request(request.id).outcome) == ("done", "done")


def test_a_check_that_fails_once_on_the_merged_tree_is_run_again_and_costs_no_model_call(world, model):
    flake = world.folder / "flake"
    world.configure(boundary={"sandbox": "none"}, checks={"tests": f"! rm {flake}"})
    request = world.build(*proven())
    commit(world.product, {"other.txt": "A colleague's.\n"})
    flake.touch()
    calls = len(model.asked)
    assert world.settle(request.id).outcome == "done"
    assert [checked.results[0].passed for checked in world.events(Checked)[-2:]] == [False, True]
    assert len(model.asked) == calls and "failed once, and then passed" in world.said()
