"""The independent tester, through the whole line. The ticket says "100 or more", and the first try has `> 100`."""

import threading

import pytest

from shiftline.agents.handoffs.tests import SubmitTests
from shiftline.demo.server import Said, call
from shiftline.merging.pull_requests import _description
from world import SUBMIT, commit, git, proven, put, run

TICKET = "An order of 100 or more ships free."
CLAIM = "100 or more ships free"
EDGE = "tests/test_edge.sh"
OWN_TEST = put("tests/test_free.sh", ". ./free.sh\nfree 200 || exit 1\n! free 10\n")
WRONG = [OWN_TEST, put("free.sh", "free() { [ $1 -gt 100 ]; }\n"), SUBMIT]
FIX = [put("free.sh", "free() { [ $1 -ge 100 ]; }\n"), SUBMIT]
RIGHT = [OWN_TEST, *FIX]
AT_100 = '. ./free.sh\nfree 100 || { echo "free 100: expected yes, got no"; exit 1; }\n'
ADDS = {"path": "tests/test_kept.sh", "claim": "Sums are as before", "check": "sh tests/test_kept.sh", "existing": True}


def replies(claim=CLAIM, script=AT_100):
    files = [*put(EDGE, script).calls, *put(ADDS["path"], ". ./calc.sh\n[ $(add 1 1) = 2 ]\n").calls]
    return [Said(files), call("submit_tests", tests=[{"path": EDGE, "claim": claim, "check": f"sh {EDGE}"}, ADDS])]


def then(first, rework):
    return lambda asked: rework if "<sent_back>" in asked.goal else first


@pytest.fixture(autouse=True)
def with_a_tester(world, model):
    model.tester = replies()


def build(world):
    world.line.add("Free shipping", lane="ready", body=TICKET)
    world.line.tick()
    return world.line.requests("T-1")[-1]


def agents(world):
    return [run.agent for run in world.line.runs()]


def test_a_wrong_boundary_is_fixed_overnight_and_only_the_file_that_caught_it_joins_the_change(world, model):
    world.configure(budget={"attempts": 1})
    model.developer = then(WRONG, FIX)
    request = build(world)
    assert agents(world) == ["developer", "tester", "developer", "reviewer"]
    sent = model.to("developer")[-1].goal
    assert CLAIM in sent and "expected yes, got no" in sent and "test_kept" not in sent
    evidence = request.merge.evidence
    assert [file.path for file in evidence.files] == ["free.sh", EDGE, "tests/test_free.sh"]
    assert (request.asks.flags, EDGE in model.to("reviewer")[0].goal) == ([], True)
    shown = world.view("show", request.id)
    assert f"✓ {CLAIM} (independent test)" in shown and f"{CLAIM} (caught by the tester)" in shown
    assert "each source hunk is needed" not in shown
    verified, _, fixed = _description(request.merge).partition("**Fixed**")
    assert f"{CLAIM} (independent test)" in verified and f"{CLAIM} (caught by the tester)" in fixed
    record = world.view("show", request.id, "--json")
    assert record["claims"] == [
        {"text": CLAIM, "state": "verified", "how": "independent test"},
        {"text": "Sums are as before", "state": "verified", "how": "independent test, as before"},
    ]
    assert record["uncovered"] is None and "coverage not measured" in shown
    assert "[ $(add 1 1) = 2 ]" in world.view("show", request.id, "--tests")


def test_a_disputed_test_reaches_the_operator_as_contested_and_no_rule_merges_it(world, model):
    world.configure(auto_merge=[{"name": "all", "paths": ["**"]}])
    dispute = call("submit_work", summary="Same.", disputes=[{"check": f"sh {EDGE}", "reason": "100 itself pays."}])
    model.developer = then(WRONG, [dispute])
    request = build(world)
    assert (world.lane(), request.asks.flags) == ("review", ["contested"])
    shown = world.view("show", request.id)
    assert shown.index(CLAIM) < shown.index("expected yes, got no") < shown.index("100 itself") < shown.index("Checks")
    assert f"**Contested**\n\n    {CLAIM}\n" in _description(request.merge)
    assert "100 itself" not in model.to("reviewer")[0].goal
    assert "Independent tests: 1 failed, 1 passed.\n</checks>" in model.to("reviewer")[0].goal
    assert request.merge.evidence.claims[0].state == "failed"


def test_the_developer_cannot_edit_a_test_away_and_is_not_asked_for_ever(world, model):
    rounds = iter(range(99))
    model.developer = lambda asked: [*WRONG[:2], put(EDGE, f"true {next(rounds)}\n"), SUBMIT]
    assert "contested" in build(world).asks.flags
    assert agents(world).count("developer") == 3


def test_a_rule_merges_a_change_that_passes_the_independent_tests(world, model):
    world.configure(auto_merge=[{"name": "all", "paths": ["**"]}])
    model.developer = RIGHT
    build(world)
    assert world.lane() == "done"
    assert git(world.product, "ls-files", "tests/test_edge.sh", "tests/test_kept.sh") == ""


def test_code_that_was_changed_for_a_claim_that_the_ticket_does_not_make_is_flagged(world, model):
    model.tester = replies("Orders of 99 are free too", AT_100.replace("100", "99"))
    model.developer = then(RIGHT, [put("free.sh", "free() { [ $1 -ge 99 ]; }\n"), SUBMIT])
    request = build(world)
    assert "its claim is not copied from the ticket" in model.results("tester")[-1]
    assert request.asks.flags == ["unfounded-test"]
    assert "a claim that is not the ticket's" in " ".join(world.view("show", request.id).split())


def test_a_test_of_new_behavior_that_passes_on_the_base_verifies_nothing(world, model):
    world.configure(auto_merge=[{"name": "all", "paths": ["**"]}])
    model.tester, model.developer = replies(script="test -f calc.sh\n"), WRONG
    request = build(world)
    assert request.merge.evidence.claims[0].state == "unverified"
    assert "no independent test fails without it" in world.line.merges.left_to_you(request)


@pytest.mark.parametrize("said", [Said(text="All good!"), Said(status=400, text="no")])
def test_a_tester_that_fails_leaves_the_change_untested_and_never_blocks_it(world, model, said):
    model.tester, model.developer = [said], RIGHT
    assert build(world).asks.flags == ["untested"]


def test_the_tester_works_beside_the_developer_on_its_own_model_and_sees_nothing_of_the_change(world, model):
    other = {"name": "openai/other", "api_base": world.address, "price": {"input": 1, "output": 2}}
    world.configure(models={"other": other})
    note = (world.vault / "agents/tester.md").read_text()
    commit(world.vault, {"agents/tester.md": note.replace("model: default", "model: other")})
    tester_began = threading.Event()

    def before(asked):
        if asked.agent == "tester":
            tester_began.set()
        elif asked.agent == "developer":
            assert tester_began.wait(60)

    model.before = before
    model.planner = [
        call("submit_spec", spec="Add free.", criteria=[{"text": "Free", "check": "test -f free.sh"}], files=["*.sh"])
    ]
    model.developer = [*RIGHT[:2], call("submit_work", summary="The developer's words.")]
    world.line.add("Free shipping", body=TICKET)
    world.line.tick()
    assert world.line.inbox()[0].merge.evidence.testing.usd > 0
    assert {asked.body["model"] for asked in model.to("tester")} == {"other"}
    world.reject("R-1", "Once more.")
    world.edit("T-1", "ships free.", "ships free. That includes 100.")
    model.tester = [run("git cat-file --batch-all-objects --batch; ls"), *replies()]
    world.line.tick()
    seen = str([asked.messages for asked in model.to("tester")])
    assert "calc.sh" in model.results("tester")[0]
    assert "-ge 100" not in seen and "The developer's words" not in seen


def test_the_tests_are_reused_across_rework_and_written_again_when_the_ticket_is_edited(world, model):
    model.developer = RIGHT
    build(world)
    model.developer = [put("notes.sh", "true\n"), SUBMIT]
    world.reject("R-1", "Add notes.")
    world.line.tick()
    assert agents(world).count("tester") == 1
    assert [result.state for result in world.line.inbox()[0].merge.evidence.testing.results] == ["passed", "passed"]
    world.edit("T-1", "ships free.", "ships free, at home.")
    world.line.tick()
    assert agents(world).count("tester") == 2


def test_a_change_of_prose_alone_costs_no_tester_run(world, model):
    request = world.build(put("README.md", "A better calculator.\n"), SUBMIT)
    assert (agents(world), "untested" in request.asks.flags) == (["developer", "reviewer"], False)


def test_the_tester_cannot_hand_in_a_file_of_the_product_or_a_command_that_a_hook_blocks(world, model):
    world.hook("if grep -q 'sh forbidden'; then echo 'Not that.' >&2; exit 2; fi")
    old = {"path": "tests/test_add.sh", "claim": CLAIM, "check": "sh tests/test_add.sh"}
    blocked = {"path": EDGE, "claim": CLAIM, "check": f"sh {EDGE} forbidden"}
    write, good = replies()
    model.tester = [write, call("submit_tests", tests=[old]), call("submit_tests", tests=[blocked]), good]
    model.developer = RIGHT
    assert build(world).asks.flags == []
    assert "is a file of the product" in model.results("tester")[-2] and "Not that." in model.results("tester")[-1]


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (run(f"sh {EDGE}"), None),
        (call("edit", path=EDGE, old="absent", new="there"), "an earlier call of this reply did not succeed"),
        (put(EDGE, "echo 'NameError: expected'; exit 1\n"), "not for a mistake of yours:\nNameError"),
    ],
)
def test_the_tester_hands_in_as_it_writes_and_takes_another_turn_only_for_a_likely_mistake(world, model, first, told):
    tests = [{"claim": CLAIM, "name": "edge"}, ADDS]
    submit = call("submit_tests", path=EDGE, check="sh tests/test_{name}.sh", tests=tests)
    write = replies(script='test -f free.sh || { echo "expected free.sh"; exit 1; }\n')[0]
    model.tester = [Said([*write.calls, *first.calls, *submit.calls]), Said([*write.calls, *submit.calls])]
    model.developer = RIGHT
    results = build(world).merge.evidence.testing.results
    assert [(one.test.check, one.state) for one in results] == [(f"sh {EDGE}", "passed"), (ADDS["check"], "passed")]
    assert len(model.to("tester")) == (2 if told else 1)
    assert not told or told in model.results("tester")[-1]


@pytest.mark.parametrize(
    ("shared", "own", "problem"),
    [
        ({"path": EDGE}, {}, "Give a shared `check`"),
        ({"path": EDGE, "check": "sh {name}"}, {}, "a `name`"),
        ({"path": EDGE, "check": "sh all"}, {"name": "edge"}, "in the shared `check`"),
        ({"check": "sh all"}, {}, "tests.0.path"),
    ],
)
def test_a_claim_that_lacks_its_file_or_its_command_is_refused(shared, own, problem):
    with pytest.raises(ValueError, match=problem):
        SubmitTests.model_validate(shared | {"tests": [{"claim": CLAIM, **own}]})


def test_without_a_tester_the_card_says_that_nobody_tested_the_change(world):
    world.remove_tester()
    shown = world.view("show", world.build(*proven()).id)
    assert "no independent test was run" in shown
