"""A spec's criteria on the base, and disputes about them."""

import pytest

from shiftline.demo.server import call
from shiftline.errors import ShiftlineError
from shiftline.journal.results.settle_disputes import SettledCriteria
from shiftline.policy.rules import obstacles_in_change
from shiftline.shell.exit_status import can_fail
from world import SUBMIT, WRITE, independent_test, proven, run, spec

BROKEN = "grep --no-such-option made T-1.txt"
SOUND = "grep made T-1.txt"
FILES = ["T-1.txt", "tests/**"]


def disputing(check):
    return call("submit_work", summary="Made it.", disputes=[{"check": check, "reason": "No file passes that."}])


def from_idea(world, **fields):
    world.line.add("Make it", **fields)
    world.line.tick()
    (request,) = world.line.inbox()
    return request


def agents(world):
    return [run.agent for run in world.line.runs()]


@pytest.mark.parametrize(
    "script",
    [
        "pytest -q | tail -1",
        "pytest -q 2>&1 | tee log | head",
        "cd app && pytest 2>&1 | tail -n 5",
        "cd app && pytest | tail -n 5 > log",
        "grep -c x a | wc -l",
        "make | awk '{print $1}'",
        "true",
        "exit",
        "exit 0",
        "make || true",
        "make || echo 'failed; exit 1'",
        "make; echo $?",
        "make && echo yes || echo no",
        "(make; true)",
        "{ make || :; } >/dev/null",
        "make &",
        "true || make",
        "if make; then echo yes; else echo no; fi",
        "for f in *; do echo $f; done",
        "bash -c 'make | cat'",
        "timeout 5 sh -c 'make || exit 0'",
        'echo "$(make)"',
        "export X=$(make)",
        "set -e; make | tail",
        "set -e; ! make; echo done",
        "set -o pipefail; set +o pipefail; make | tail",
    ],
)
def test_a_command_that_cannot_fail_is_recognised(script):
    assert not can_fail(script)


@pytest.mark.parametrize(
    "script",
    [
        '[ "$(echo $(add 2 3))" = 5 ]',
        '. ./calc.sh; [ "$(add 2 3; echo x)" = 5 ]',
        "make && echo ok",
        "make | grep -q ok",
        "echo 2 3 | ./add",
        "set -o pipefail; pytest | tail -1",
        "bash -eo pipefail -c 'pytest | tail -1; echo done'",
        "pytest | tail -1; exit ${PIPESTATUS[0]}",
        "set -e; make; echo done",
        "make || exit 1; echo done",
        "make || { echo no; exit 1; }",
        "if make; then echo yes; elif true; then :; else exit 1; fi",
        "for f in *; do test -s $f; done",
        "! grep -q TODO a",
        "make | awk '/error/ { exit 1 }'",
        "ls | sort -c",
        "cat out.csv",
        "out=$(make)",
        "(( $(wc -l <a) > 3 ))",
        "python -c 'import a; print(1)'",
        "./true",
    ],
)
def test_a_command_that_can_fail_is_not_taken_for_one_that_cannot(script):
    assert can_fail(script)


def test_plainly_sound_criteria_cost_no_extra_turn_and_one_without_a_command_needs_eyes(world):
    world.configure(auto_merge=[{"name": "all", "paths": ["**"]}])
    world.model.tester = independent_test()
    checks = ['. ./calc.sh; [ "$(echo $(add 2 3))" = 5 ]', SOUND, "sh tests/test_T-1.sh"]
    criteria = [{"text": "It works", "check": check} for check in checks] + [{"text": "It reads `well`"}]
    world.model.planner = [call("submit_spec", spec="Make it.", criteria=criteria, files=FILES)]
    world.model.developer = proven()
    request = from_idea(world)
    assert len(world.model.to("planner")) == 1
    assert (world.lane(), request.asks.flags) == ("review", [])
    shown = world.view("show", request.id)
    assert "It reads 'well' (needs your eyes)" in shown
    assert (
        next(obstacles_in_change(world.line.config().auto_merge[0], request.merge), None)
        == "a criterion needs your eyes"
    )


def test_the_planner_sees_suspect_results_without_using_up_its_refusals(world):
    world.configure(boundary={"command_seconds": 2})
    suspects = [
        BROKEN,
        "test -d . && ./README.md",
        "cd tests && nosuch T-1.txt",
        "tail -f README.md",
        "test -f calc.sh",
    ]
    refused = spec("sh tests/run.sh | tail -1")
    world.model.planner = [refused, *map(spec, suspects), spec(SOUND)]
    assert from_idea(world).asks.kind == "merge"
    piped, usage, not_executable, not_found, endless, passing = world.model.results("planner")
    assert "cannot fail" in piped
    assert "--no-such-option'" in usage and "[exit 2]" in usage
    assert "[exit 126]" in not_executable and "[exit 127]" in not_found and "timed out" in endless
    assert "Every command passes already" in passing


def test_criteria_are_tried_in_a_fresh_tree_and_confirmed_by_repeating_them(world):
    world.model.planner = [run("rm calc.sh"), spec("test -f calc.sh")]
    assert from_idea(world).asks.kind == "merge"
    assert len(world.model.to("planner")) == 3
    assert "passes: test -f calc.sh" in world.model.results("planner")[1]


def test_a_disputed_criterion_goes_back_to_the_planner_and_the_work_is_kept(world):
    world.configure(auto_merge=[{"name": "all", "paths": ["**"]}])
    world.model.tester = independent_test()
    widened = spec(SOUND, ["**"], "Anything goes.")
    world.model.planner = lambda asked: widened if "<disputed>" in asked.goal else spec(BROKEN, FILES)
    world.model.developer = [proven()[0], disputing("make"), disputing(BROKEN)]
    request = from_idea(world)
    assert "`make` is not a criterion" in world.model.results()[-1]
    assert agents(world) == ["planner", "developer", "tester", "planner", "reviewer"]
    told = world.model.to("planner")[-1].goal.partition("<disputed>")[2]
    assert "No file passes that." in told and "[exit 2]" in told
    ticket = world.line.ticket("T-1")
    assert [criterion.check for criterion in ticket.criteria] == [SOUND]
    assert (ticket.spec, ticket.card.files) == ("Make the file.", tuple(FILES))
    assert (world.lane(), request.asks.flags) == ("review", ["criterion-changed"])
    shown = world.view("show", request.id)
    assert "by the planner, after a dispute" in shown and BROKEN in shown and "No file passes that." in shown
    assert world.settle(request.id).outcome == "done"


def test_a_dispute_that_the_planner_will_not_yield_on_ends_with_the_operator(world):
    kept = call("submit_spec", criteria=[{"text": "It is there", "check": BROKEN}], reason="It is right.")
    world.model.planner = lambda asked: kept if "<disputed>" in asked.goal else spec(BROKEN)
    world.model.developer = [WRITE, disputing(BROKEN)]
    request = from_idea(world)
    assert agents(world) == ["planner", "developer", "tester", *["planner", "developer"] * 2]
    assert "It is right." in world.model.to("developer")[-1].goal
    assert request.asks.title == "The developer and the planner cannot agree on a criterion."
    world.settle(request.id)
    world.line.tick()
    assert agents(world)[7:] == ["reviewer"]
    assert len(world.line.inbox()[0].merge.evidence.result(SettledCriteria).unchecked) == 1


def test_only_the_operator_changes_their_own_criterion_even_if_the_planner_repeats_it(world):
    world.model.planner = [spec(BROKEN)]
    world.model.developer = [WRITE, disputing(BROKEN)]
    request = from_idea(world, body=f"## Criteria\n- [ ] It is there `{BROKEN}`")
    assert request.asks.title == "The developer disputes a criterion of yours."
    assert "No file passes that." in request.asks.detail and "[exit 2]" in request.asks.detail
    with pytest.raises(ShiftlineError, match="in backticks"):
        world.settle(request.id, "answered", "Just drop it")
    world.settle(request.id, "answered", f"`{SOUND}`")
    world.line.tick()
    assert agents(world) == ["planner", "developer", "tester", "reviewer"]
    assert list(map(str, world.line.ticket("T-1").criteria)) == [f"It is there `{SOUND}`"]
    assert world.line.inbox()[0].asks.flags == ["untested", "criterion-changed"]


def test_a_criterion_that_the_operator_keeps_is_not_asked_about_again(world):
    world.configure(budget={"attempts": 2})
    request = world.build(WRITE, disputing("test -f other"), body="## Criteria\n- [ ] Other `test -f other`")
    world.settle(request.id, "rejected", "Make that one too.")
    world.line.tick()
    assert "Make that one too." in world.model.to("developer")[-1].goal
    assert [request.asks.title for request in world.line.inbox()] == ["After 2 attempts, 1 criterion failed."]


def test_a_hand_written_criterion_that_cannot_run_is_settled_without_editing_the_ticket(world):
    request = world.build(WRITE, SUBMIT, body="## Criteria\n- [ ] The file is called `out.csv`")
    world.settle(request.id)
    world.line.tick()
    evidence = world.line.inbox()[0].merge.evidence
    assert (evidence.result(SettledCriteria).unchecked, evidence.result(SettledCriteria).changed_criteria) == (
        ["The file is called (not run: out.csv)"],
        [],
    )
