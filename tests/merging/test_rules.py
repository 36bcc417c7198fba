import pytest

from shiftline.config import Rule
from shiftline.policy.rules import obstacles_in_change
from world import SUBMIT, WRITE, git, independent_test, proven, put, ticket_of

EVERYTHING = {"name": "all", "paths": ["**"]}


@pytest.fixture(autouse=True)
def tested(model):
    model.tester = independent_test()
    model.developer = lambda asked: proven(ticket_of(asked))


def build(world):
    world.line.add("Make it", lane="ready")
    world.line.tick()


def test_a_rule_merges_a_clean_change_names_itself_and_is_suspended_by_a_revert(world):
    world.configure(auto_merge=[EVERYTHING])
    build(world)
    assert (world.lane(), world.line.inbox()) == ("done", [])
    assert "Rule: all" in git(world.product, "log", "-1")
    assert "by the rule `all`" in world.said()
    assert "is suspended" in world.line.revert("T-1")
    build(world)
    assert world.lane("T-2") == "review"
    (replay,) = world.view("policy", "--json")
    assert (replay["state"], replay["merged"], replay["reverted"]) == ("suspended", 1, ["R-1"])
    world.view("policy", "--resume")
    world.line.tick()
    assert world.lane("T-2") == "done"
    report = world.view("report", "--json")
    assert (report["by_rule"], report["by_hand"], report["revert_rate"], report["rules"]) == (2, 0, 0.5, {"all": 2})


def test_a_revert_made_with_git_suspends_the_rule_too(world):
    world.configure(auto_merge=[EVERYTHING])
    build(world)
    git(world.product, "revert", "--no-edit", "-m", "1", "HEAD")
    build(world)
    assert (world.lane("T-1"), world.lane("T-2")) == ("backlog", "review")


def test_a_rule_for_every_path_leaves_a_hunk_that_no_check_depends_on(world):
    world.configure(auto_merge=[EVERYTHING])
    assert "a hunk needs your eyes" in world.line.merges.left_to_you(world.build(put("stray.sh", "true\n"), *proven()))


def test_paths_size_and_labels_each_bound_a_rule_and_policy_replays_one_without_enabling_it(world):
    world.line.add("Make it", lane="ready")
    world.edit("T-1", "lane: ready", "lane: ready\nlabels: [Chore]")
    world.line.tick()
    (request,) = world.line.inbox()

    def why(**terms):
        return next(obstacles_in_change(Rule(**EVERYTHING | terms), request.merge), None)

    assert why(paths=["*.txt", "tests/"], max_lines=2, labels=["docs", "chore"]) is None
    assert why(paths=["*.txt"]) == why(paths=["**", "!tests/**"]) == "it touches other paths"
    assert (why(max_lines=1), why(labels=["docs"])) == ("it changes over 1 lines", "its ticket lacks the label")
    world.reject(request.id, "Not like that.")
    world.model.developer = [put("T-1.txt", "made well\n"), SUBMIT]
    assert "R-1 T-1 Make it" in world.view("policy", "--paths", "**")
    assert world.view("policy", "--max-lines", "1", "--json")[0]["would_merge"] == []
    world.configure(auto_merge=[EVERYTHING])
    world.line.tick()
    assert "you have had a hand in it" in world.line.merges.left_to_you(world.line.inbox()[0])
    assert world.view("policy", "--json")[0]["would_merge"] == ["R-1"]
    world.settle("R-2")
    assert world.view("policy", "--json")[0]["would_merge"] == ["R-1"]


def test_policy_leaves_out_a_request_that_a_rule_leaves_for_a_comment(world):
    build(world)
    assert world.view("policy", "--paths", "**", "--json")[0]["would_merge"] == ["R-1"]
    world.cli("comment", "R-1", "T-1.txt:1", "Why?")
    world.configure(auto_merge=[EVERYTHING])
    world.line.tick()
    assert (world.lane(), world.view("policy", "--json")[0]["would_merge"]) == ("review", [])


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("sed -n /sub/p calc.sh | grep -q .", "a hunk needs your eyes"),
        ("perl -0ne 'exit !/sub/' calc.sh", "nothing shows that its code ran"),
    ],
)
def test_without_a_tester_a_rule_needs_a_test_for_code_that_cannot_be_traced(world, check, reason):
    world.remove_tester()
    world.configure(auto_merge=[EVERYTHING])
    code = put("calc.sh", "add() { echo $(($1 + $2)); }\nsub() { echo 0; }\n")
    request = world.build(code, SUBMIT, body=f"## Criteria\n\n- It subtracts `{check}`")
    assert world.line.merges.left_to_you(request).endswith(reason)
    assert "a test fails before" not in world.view("show", request.id)


def test_without_a_tester_a_search_proves_prose_for_a_rule_and_nothing_else(world):
    world.remove_tester()
    world.configure(auto_merge=[EVERYTHING])
    request = world.build(WRITE, SUBMIT, body="## Criteria\n\n- It is there `cd . && grep -q made T-1.txt`")
    assert world.line.merges.left_to_you(request).endswith("only a search of its text proves it")
    world.build(put("README.md", "Sums.\n"), SUBMIT, body="## Criteria\n\n- It says so `grep -q Sums README.md`")
    assert world.lane("T-2") == "done"


def test_a_rule_that_is_off_merges_nothing(world):
    world.configure(auto_merge=[EVERYTHING | {"enabled": False}])
    assert world.build().state == "open"
