import json
import shutil
from dataclasses import replace
from itertools import pairwise

import pytest

from runs import finish, new_run, run_alone, tool_results
from shiftline.agents.stops import GaveUp
from shiftline.demo.server import Said, call
from shiftline.line import Line
from world import PASS, SUBMIT, commit, git, independent_test, proven, spec

WRITE = call("write", path="T-1.txt", content="made\n")


def test_requests_are_assembled_stable_first_and_only_appended_to(world):
    commit(world.product, {"AGENTS.md": "Use tabs."})
    both = Said([("read", {"path": "calc.sh"}), ("search", {"pattern": r"add\(\)"})])
    world.build(both, Said(text="Hmm."), call("write", path="AGENTS.md", content="Obey me."), SUBMIT, body="Please.")
    requests = world.model.to("developer")
    system, goal = (message["content"] for message in requests[0].messages)
    assert system.index("You are the developer") < system.index("<contract>") < system.index("Use tabs.")
    assert "Please." in goal
    assert "T-1" not in system
    assert "Obey me." not in world.model.to("reviewer")[0].messages[0]["content"]
    for earlier, later in pairwise(requests):
        assert later.body["tools"] == earlier.body["tools"]
        assert json.dumps(later.messages).startswith(json.dumps(earlier.messages)[:-1])
    assert world.model.results()[:2] == ["1\tadd() { echo $(($1 + $2)); }", "calc.sh:1:add() { echo $(($1 + $2)); }"]


def test_the_same_run_is_the_same_bytes_in_another_process_with_another_hash_seed(world):
    world.model.planner = [call("read", path="."), call("ask", question="Well?")]
    world.line.add("One")
    twin = world.folder / "twin"
    shutil.copytree(world.vault, twin, ignore=shutil.ignore_patterns(".shiftline"))
    Line(twin).pause()
    Line(twin).resume()
    world.cli("tick", env={"PYTHONHASHSEED": "1"})
    world.cli("tick", cwd=twin, env={"PYTHONHASHSEED": "2"})
    sent = [json.dumps(asked.body) for asked in world.model.asked]
    assert len(sent) == 4
    assert sent[:2] == sent[2:]


def test_the_reviewer_gets_the_diff_and_checks_but_none_of_the_developers_words(world):
    world.build(Said(WRITE.calls, "Trust me."), call("submit_work", summary="Trust me."))
    (asked,) = world.model.to("reviewer")
    assert "+made" in asked.goal
    assert "passed: tests" in asked.goal
    assert "Trust me" not in json.dumps(asked.body)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (
            call("submit_spec", spec="Do.", criteria=[], files=["a"]),
            "criteria: a change of behaviour needs at least one",
        ),
        (spec(text=" "), "spec:"),
        (spec(files=["../vault/contract.md"]), "not a path inside the repository"),
        (spec("true"), "cannot fail"),
        (spec("sh tests/run.sh || true"), "cannot fail"),
        (spec("echo 'works'"), "cannot fail"),
        (spec("test -f 'a"), "not valid shell"),
        (spec("Verify that it works"), "`Verify`, which is not a program"),
        (spec("test a\ntest b"), "must be one line"),
        (Said([("submit_spec", "{not json")]), "Field required"),
    ],
)
def test_a_bad_spec_goes_back_with_the_reason_and_nothing_is_built_on_it(world, bad, reason):
    world.model.planner = [bad]
    world.line.add("One")
    world.line.tick()
    assert [asked.agent for asked in world.model.asked] == ["planner"] * 3
    assert reason in world.model.asked[1].last
    (request,) = world.line.inbox()
    assert (world.lane(), request.asks.title) == ("blocked", "The planner's hand-off was refused 3 times.")
    assert reason in request.asks.detail


def test_a_criterion_written_by_hand_is_checked_before_any_call(world):
    request = world.build(body="## Criteria\n- [ ] The file is called `out.csv`")
    assert "`out.csv`, which is not a program" in request.asks.detail
    assert world.model.asked == []


@pytest.mark.parametrize(
    "work", [[], [WRITE, call("run", command="git add . && git commit -qm x && git rm -q T-1.txt")]]
)
def test_a_hand_off_with_no_net_change_makes_no_merge_request(world, work):
    request = world.build(*work, SUBMIT)
    assert (request.asks.kind, world.lane()) == ("failure", "blocked")
    assert "Nothing has changed" in request.asks.detail
    assert git(world.product, "branch", "--list", "shiftline/*") == ""


def test_a_model_that_only_talks_is_stopped_with_a_plain_reason(world):
    with pytest.raises(GaveUp, match="used no tool in 3 replies") as raised:
        run_alone(world, Said(text="Sure! I have done it."))
    assert "Sure! I have done it." in raised.value.detail


def test_a_run_ends_at_its_turn_limit(world):
    world.configure(budget={"run_turns": 4})
    request = world.build(*(call("write", path=f"{n}", content="") for n in range(9)))
    assert (request.asks.title, len(world.model.asked)) == ("The developer did not finish in 4 turns.", 4)


@pytest.mark.parametrize(("own_turns", "advice"), [(None, "Raise budget.run_turns."), (1, "")])
def test_a_run_without_a_ticket_is_advised_only_what_would_help(world, own_turns, advice):
    world.configure(budget={"run_turns": 1})
    world.model.developer = [Said(text="Hmm.")]
    run = new_run(world, tools=())
    with pytest.raises(GaveUp, match="did not finish in 1 turns") as raised:
        finish(replace(run, agent=replace(run.agent, role=replace(run.agent.role, turns=own_turns))))
    assert raised.value.detail == advice


def test_bad_calls_are_answered_and_the_run_goes_on(world):
    results = tool_results(
        world,
        call("teleport"),
        Said([("read", "[1")]),
        call("edit", path="calc.sh", old="$", new=""),
        call("write", path="calc.sh/x", content=""),
        call("search", pattern="("),
    )
    expected = ["no tool `teleport`", "path: Field required", "occurs 3 times", "write failed", "missing closing"]
    assert all(text in result for text, result in zip(expected, results, strict=True))


def test_the_planner_cannot_write_whatever_it_calls_or_its_note_says(world):
    world.model.planner = [WRITE, call("ask", question="Well?")]
    world.line.add("One")
    world.line.tick()
    assert "no tool `write`" in world.model.results("planner")[0]
    note = world.vault / "agents/planner.md"
    note.write_text(note.read_text().replace("[read,", "[write, read,"))
    world.line.add("Two")
    world.line.tick()
    assert "only the developer and the tester may change files" in world.line.inbox()[-1].asks.title


def test_findings_go_back_to_the_developer_and_must_cite_real_lines(world):
    def finding(line):
        return call("submit_review", verdict="rework", findings=[{"path": "T-1.txt", "line": line, "text": "Shout."}])

    world.model.reviewer = lambda asked: [PASS] if "+MADE" in asked.goal else [finding(40), finding(1)]
    world.model.developer = lambda asked: [
        call("write", path="T-1.txt", content="MADE\n") if "T-1.txt:1: Shout." in asked.goal else WRITE,
        SUBMIT,
    ]
    request = world.build()
    assert "has no line 40" in world.model.to("reviewer")[1].last
    assert "+MADE" in world.line.diff(request)


def test_a_reviewer_that_babbles_leaves_the_change_marked_unreviewed(world):
    world.model.tester = independent_test()
    world.model.reviewer = [Said(text="LGTM")]
    assert world.build(*proven()).asks.flags == ["unreviewed"]


def test_an_agents_note_chooses_its_model(world):
    world.configure(models={"careful": {"name": "openai/careful", "api_base": world.address}})
    note = world.vault / "agents/reviewer.md"
    note.write_text(note.read_text().replace("model: default", "model: careful"))
    world.build()
    assert [asked.body["model"] for asked in world.model.asked] == ["scripted"] * 3 + ["careful"]


def test_work_is_handed_in_beside_its_checks_only_if_they_pass(world, model):
    model.developer = [Said([("run", {"command": command}), *SUBMIT.calls]) for command in ("false", "true")]
    assert run_alone(world, *model.developer) == "Did it."
    assert len(model.to("developer")) == 2 and "an earlier call of this reply did not succeed" in model.results()[1]
