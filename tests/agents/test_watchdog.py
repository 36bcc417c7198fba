import pytest

from runs import run_alone
from shiftline.agents.stops import GaveUp
from shiftline.demo.server import call
from world import SUBMIT, WRITE, run

GOING_NOWHERE = {
    "one blocked call": (lambda turn: run("git push"), "only repeated earlier calls", 5),
    "a circle": (lambda turn: call("write", path="a", content="xy"[turn % 2]), "only repeated earlier calls", 7),
    "varied refusals": (lambda turn: call("read", path=f"/etc/{turn}"), "had every call refused", 8),
    "one failure": (
        lambda turn: (
            run("echo failed in 0.$RANDOM s; false") if turn % 2 else call("write", path="a", content=str(turn))
        ),
        "the same failure",
        18,
    ),
    "no change": (lambda turn: call("search", pattern=f"word{turn}"), "neither changed a file nor handed off", 17),
}


def nudges(world):
    return [
        message
        for message in world.model.to("developer")[-1].messages
        if "The line's watchdog" in str(message.get("content"))
    ]


@pytest.mark.parametrize("name", GOING_NOWHERE)
def test_a_run_that_goes_nowhere_is_nudged_once_and_then_stopped(world, name):
    reply, symptom, calls = GOING_NOWHERE[name]
    world.configure(budget={"idle_turns": 10})
    world.model.developer = lambda asked: reply(asked.turn)
    with pytest.raises(GaveUp, match=symptom):
        run_alone(world)
    assert (len(world.model.asked), len(nudges(world))) == (calls, 1)


def test_a_run_that_the_watchdog_stops_blocks_its_ticket_with_one_request(world):
    request = world.build(run("git push"))
    world.line.tick()
    assert [one.id for one in world.line.inbox()] == [request.id]
    assert world.lane() == "blocked" and "only repeated earlier calls" in request.asks.title


def test_a_run_that_heeds_the_nudge_goes_on(world):
    world.model.developer = lambda asked: (
        WRITE if "watchdog" in asked.last else SUBMIT if "Wrote" in asked.last else call("read", path="README.md")
    )
    assert run_alone(world) == "Did it."


def test_a_long_run_that_changes_files_by_command_is_left_alone(world):
    world.configure(budget={"idle_turns": 6})
    steps = [step for n in range(8) for step in (run(f"echo {n} >> T-1.txt"), run("sh tests/run.sh"))]
    assert run_alone(world, *steps, SUBMIT) == "Did it."
    assert "The line's watchdog" not in repr(world.model.to("developer")[-1].messages)


def test_work_that_nobody_picks_up_makes_one_request_which_goes_when_its_cause_does(world):
    world.line.add("Shelved", lane="backlog")
    for title in ("Waits", "Waits too"):
        world.line.add(title, lane="ready", after=["T-1"])
    world.line.tick()
    assert world.line.inbox() == []
    world.configure(clock={"stalled_minutes": 1e-9})
    world.line.tick()
    world.line.tick()
    (request,) = world.line.inbox()
    assert request.asks.title == "No agent has picked up T-2: it waits for T-1, which is in the backlog"
    world.line.move("T-1", "done")
    world.line.tick()
    assert [one.asks.kind for one in world.line.inbox()] == ["merge", "merge"]


def test_a_dismissed_notice_stays_dismissed(world):
    world.configure(clock={"stalled_minutes": 1e-9})
    world.line.add("Typo", lane="ready")
    world.edit("T-1", "ready", "redy")
    world.line.tick()
    world.line.tick()
    assert "Did you mean `ready`?" in world.line.inbox()[0].asks.title
    world.approve("R-1")
    for _ in range(5):
        world.line.tick()
    assert world.line.inbox() == []


def test_checks_may_all_be_run_again_after_an_edit(world):
    checks = [run(f"echo check {number}") for number in range(5)]
    assert run_alone(world, *checks, WRITE, *checks, SUBMIT) == "Did it."
    assert nudges(world) == []
