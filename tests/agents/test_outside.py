import json
import sys
import uuid
from pathlib import Path

import pytest

from world import git, processes, until, write


def says(text):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}


def costs(usd):
    return {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": usd, "currency": "USD"}}


def hire(world, *turns, command=None, **settings):
    write(world.folder, {"turns.json": json.dumps(turns)})
    command = command or f"{sys.executable} -S {Path(__file__).with_name('acp_agent.py')} {world.folder}/turns.json"
    write(world.vault, {"agents/developer.md": f"---\ncommand: {command}\n---\nBuild.\n"})
    world.configure(boundary={"sandbox": "none"}, **settings)


def test_its_requests_pass_through_the_hooks_and_its_work_through_the_checks(world):
    world.hook("grep -q fixtures && { echo 'Not the fixtures.' >&2; exit 2; }; exit 0")
    announced = {
        "sessionUpdate": "tool_call",
        "toolCallId": "1",
        "title": "Edit",
        "kind": "edit",
        "locations": [{"path": "fixtures/a"}],
    }
    asks = [{"toolCallId": "2", "kind": "execute", "rawInput": {"command": ["ls", "-l"]}}, {"toolCallId": "3"}]
    outside = {"toolCallId": "4", "kind": "read", "rawInput": {"filePath": str(world.vault / "contract.md")}}
    hire(world, [announced, {"toolCallId": "1"}, *asks, outside], [says("All "), says("done.")])
    request = world.build()
    answers = git(world.product, "show", "shiftline/T-1:answers.txt").split()
    assert answers == ["my-reject_once", "my-allow_once", "my-reject_once", "my-reject_once"]
    assert "Not accepted yet: Blocked by the operator's hook" in json.dumps(world.line.transcript("run-1"))
    assert (request.asks.evidence.summary, request.asks.evidence.review) == ("All done.", "pass")
    assert request.asks.evidence.unpriced_calls == 1 and "an outside agent" in world.cli("show", request.id)


def test_its_word_counts_for_nothing(world):
    hire(world, ["echo 'add() { :; }' >calc.sh", says("All tests pass.")], budget={"attempts": 1})
    assert world.build().asks.title == "After 1 attempt, check `tests` failed."


@pytest.mark.parametrize(
    ("steps", "settings", "kind", "said"),
    [
        (["sleep {}"], {"outside": {"seconds": 1}}, "failure", "did not finish in 1 s"),
        ([costs(2), costs(3.5), "sleep {}"], {}, "spend", "$3.50 of $3.00 is spent"),
        (["echo Out of luck >&2; kill $PPID"], {}, "failure", "Out of luck"),
        ([says("Nothing to do.")], {}, "failure", "Nothing has changed"),
    ],
)
def test_it_is_held_to_its_time_and_money_and_leaves_no_process(world, steps, settings, kind, said):
    marker = f"600.{uuid.uuid4().int % 10**9}"
    hire(world, [step.format(marker) if isinstance(step, str) else step for step in steps], **settings)
    asks = world.build().asks
    assert asks.kind == kind and said in f"{asks.title} {asks.detail}"
    until(lambda: not processes(f"sleep {marker}"), 5)


def test_stop_ends_it_at_once(world):
    marker = f"600.{uuid.uuid4().int % 10**9}"
    hire(world, [f"sleep {marker}"])
    world.line.add("Make it", lane="ready")
    with world.ticking():
        until(lambda: processes(f"sleep {marker}"))
        world.line.stop_run("T-1")
        until(lambda: not processes(f"sleep {marker}"), 10)
    assert world.line.runs()[0].state == "stopped"


def test_it_is_not_started_where_it_could_not_be_held_to_its_provider(world, sandboxed):
    hire(world, command="opencode acp")
    world.configure(boundary={"sandbox": "auto"})
    assert 'Set boundary.sandbox = "srt"' in world.build().asks.title
