"""`doctor STEP`, and the progress inside a step."""

import os

import pytest

from shiftline.doctor.progress import listening
from shiftline.errors import ShiftlineError
from terminal import terminal
from world import SHIFTLINE


def states(line, step):
    return [(found.name, found.state) for found in line.doctor(step)]


def test_one_step_runs_only_what_it_needs(world):
    world.configure(product={"setup": "touch installed"}, checks={"lint": "false", "last": "test -e installed"})
    started = []
    with listening(started.append):
        assert states(world.line, "check last") == [("check last", "ok")]
    assert [step.partition(":")[0] for step in started[:-1]] == ["sandbox", "set-up", "set-up", "check last"]
    assert states(world.line, "set-up") == [("set-up", "ok"), ("trees", "ok")]
    assert states(world.line, "commits") == [("commits", "ok")]
    assert [name for name, _ in states(world.line, "check")] == ["check tests", "check lint", "check last"]

    (found,) = world.cli("doctor", "check", "lint", "--json", code=1)
    assert found["name"] == "check lint" and "without the checks that come before it: tests." in found["detail"]
    with pytest.raises(ShiftlineError, match="Did you mean `check lint`"):
        states(world.line, "check lnt")


def test_a_step_that_cannot_be_reached_fails_with_the_cause(world):
    world.configure(product={"setup": "false"}, browser={"start": "true", "url": "http://localhost:8000"})
    assert states(world.line, "check tests") == states(world.line, "browser") == [("set-up", "failed")]


@pytest.mark.parametrize("options", [[], ["--unattended"]], ids=["attended", "unattended"])
def test_the_latest_output_of_a_step_is_shown_masked(world, options):
    (world.vault / ".shiftline/env").write_text("REGISTRY_TOKEN=a-private-value-1234\n")
    setup = f'echo first; echo "$((6 * 7)) with $REGISTRY_TOKEN done"; sleep 600.{os.getpid()}'
    world.configure(product={"setup": setup, "setup_secrets": ["REGISTRY_TOKEN"]})
    with terminal(SHIFTLINE, "doctor", "set-up", *options, "--vault", world.vault) as tty:
        screen = tty.shows("42 with")
        tty.press("C-c")
    assert "a-private-value" not in screen and screen.count("set-up: echo") == 1
