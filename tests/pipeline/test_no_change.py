import pytest

from shiftline.demo.server import call
from shiftline.errors import ShiftlineError
from world import SUBMIT, WRITE, git, spec, ticket_of, write

ANSWER = call("submit_no_change", answer="`add` in calc.sh does that.")


def test_approving_an_answer_closes_the_ticket_and_frees_those_after_it(world):
    write(world.vault, {"agents/planner.md": "---\ntools: [read]\n---\nA note that does not name the tool.\n"})
    world.model.planner = lambda asked: ANSWER if ticket_of(asked) == "T-1" else spec("test -f T-2.txt", ["T-2.txt"])
    world.line.add("Can it add?")
    world.line.add("Next", after=["T-1"])
    world.line.tick()
    shown = world.view("show", "R-1", "--json")
    assert shown["kind"] == "no-change" and "`add` in calc.sh does that." in shown["detail"]
    assert world.settle("R-1").result == "T-1 is done, with no change."
    world.line.tick()
    assert (world.lane(), world.lane("T-2")) == ("done", "review")
    assert [request.id for request in world.line.inbox()] == ["R-2"]
    assert git(world.product, "rev-list", "--count", "main") == "1"
    assert world.view("report", "--json")["merges"] == 0
    with pytest.raises(ShiftlineError, match="has not been merged"):
        world.line.revert("T-1")

    world.line.move("T-1", "idea")
    world.line.tick()
    assert [request.asks.kind for request in world.line.inbox()] == ["merge", "no-change"]


def test_rejecting_an_answer_continues_the_run_with_the_reason(world):
    request = world.build(ANSWER, WRITE, SUBMIT)
    world.settle(request.id, "rejected", "It fails on negative numbers.")
    world.line.tick()
    assert "It fails on negative numbers." in world.model.results()[0]
    assert ([run.agent for run in world.line.runs()], world.lane()) == (["developer", "tester", "reviewer"], "review")


def test_an_answer_does_not_close_a_ticket_that_was_edited_since(world):
    request = world.build(ANSWER, body="Add.")
    world.edit("T-1", "Add.", "Subtract.")
    assert (world.settle(request.id).outcome, world.lane()) == ("void", "building")
