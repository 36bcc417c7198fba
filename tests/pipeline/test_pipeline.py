import shutil

import pytest

from shiftline.demo.server import call
from shiftline.lifecycle import moves
from shiftline.line import Line
from starts import after_a_build
from world import SUBMIT, WRITE, commit, git, independent_test, ticket_of

BREAK = call("write", path="calc.sh", content="add() { echo 0; }\n")
CLAIM = call("submit_work", summary="All tests pass.")


def workspace(world):
    return next((world.folder / "state").glob("shiftline/*/workspaces/T-1"))


def test_one_wake_up_takes_an_idea_to_a_merge_request_with_a_bus_line_a_move(world):
    base = git(world.product, "rev-parse", "main")
    world.model.tester = independent_test()
    world.line.add("Make the file")
    assert world.line.tick()
    (request,) = world.line.inbox()
    assert (world.lane(), request.asks.kind, request.asks.flags) == ("review", "merge", [])
    assert [(check.command, check.passed) for check in request.merge.evidence.checks] == [
        ("sh tests/run.sh", True),
        ("test -f T-1.txt", True),
    ]
    assert git(world.product, "rev-parse", "main", "shiftline/T-1").split() == [base, request.asks.commit]
    moves = [line.text.partition(":")[0] for line in world.line.bus()]
    assert moves == ["added to idea", "idea → ready", "ready → building", "building → review"]
    assert git(world.vault, "status", "--porcelain", "tickets") == ""


def test_an_empty_board_costs_no_call_and_no_noise(world):
    world.line.add("Someday", lane="backlog")
    world.line.tick()
    events = world.line.log()
    assert len(world.line.bus()) == 1
    assert not any(world.line.tick() for _ in range(10))
    assert world.cli("tick").endswith("pool empty, sleeping\n")
    assert (world.model.asked, world.line.log()) == ([], events)


def test_a_failed_check_is_reworked_with_its_output(world):
    mend = call("run", command="git checkout shiftline-base -- calc.sh; touch mended")
    world.model.developer = lambda asked: [
        mend if "2 + 3 is not 5" in asked.goal.partition("<sent_back>")[2] else BREAK,
        CLAIM,
    ]
    request = world.build()
    assert [file.path for file in request.merge.evidence.files] == ["mended"]
    assert "after rework (check `tests` failed)" in world.line.bus()[-1].text


def test_a_model_that_says_the_tests_pass_never_reaches_the_inbox_and_dismissed_stays_dismissed(world):
    request = world.build(BREAK, CLAIM)
    assert (request.asks.kind, request.asks.title) == ("failure", "After 3 attempts, check `tests` failed.")
    for _ in range(5):
        world.line.tick()
    assert world.line.inbox() == [request]
    world.reject(request.id, "Not worth it.")
    for _ in range(5):
        world.line.tick()
    assert (world.line.inbox(), world.lane(), len(world.model.asked)) == ([], "backlog", 6)


def test_checks_run_on_the_commit_and_not_on_what_lies_in_the_workspace(world):
    world.configure(budget={"attempts": 1})
    hidden = call("run", command="echo needed >.gitignore; touch needed")
    request = world.build(hidden, CLAIM, body="## Criteria\n- [ ] It is there `test -f needed`")
    assert request.asks.title.endswith("1 criterion failed.")


def test_attempts_and_spend_hold_across_a_restart(world):
    world.model.developer = [BREAK, CLAIM]
    world.model.before = lambda asked: world.line.pause() if len(world.model.asked) == 3 else None
    world.line.add("One", lane="ready")
    world.line.tick()
    restarted = Line(world.vault)
    restarted.resume()
    restarted.tick()
    assert (world.lane(), len(world.model.asked), restarted.spend().calls) == ("blocked", 6, 6)


def test_advice_on_a_failure_reaches_the_developer_with_fresh_attempts(world):
    request = world.build(BREAK, CLAIM)
    world.line.answer(request.id, "Leave calc.sh alone.")
    world.line.tick()
    assert len(world.model.asked) == 12
    assert "Leave calc.sh alone." in world.model.asked[6].goal


def test_a_question_blocks_the_ticket_and_the_answer_resumes_the_same_run(world):
    request = world.build(WRITE, call("ask", question="Which colour?\nRed or blue."), SUBMIT)
    assert (request.asks.kind, request.asks.title, world.why()) == (
        "question",
        "Which colour?",
        "it waits for you: R-1",
    )
    assert "`shiftline answer R-1" in world.cli("approve", "R-1", code=1)
    world.cli("answer", "R-1", "Blue.")
    world.line.tick()
    assert [asked.turn for asked in world.model.to("developer")] == [0, 1, 2]
    assert (world.model.results()[-1], world.lane()) == ("The operator answers: Blue.", "review")


def test_priority_orders_the_work_and_without_stacks_after_holds_it_until_the_merge(world):
    world.configure(clock={"parallel": 1, "stack": 0})
    world.line.add("Normal")
    world.line.add("Urgent", priority="urgent")
    world.line.add("Later", priority="urgent", after=["T-1"])
    world.line.tick()
    assert [ticket_of(asked) for asked in world.model.to("reviewer")] == ["T-2", "T-1"]
    assert world.why("T-3") == "it waits for T-1 (review)"
    world.approve("R-2")
    world.line.tick()
    assert "T-1.txt" in world.model.to("planner")[-1].goal
    assert world.lane("T-3") == "review"


def test_a_ticket_after_a_dropped_one_raises_one_request(world):
    world.line.add("Never", lane="dropped")
    request = world.build(after=["T-1"])
    world.line.tick()
    assert (world.line.inbox(), request.asks.title) == ([request], "T-2 comes after T-1, which was dropped.")
    world.approve(request.id)
    world.line.tick()
    assert world.lane("T-2") == "review"


def test_what_remains_becomes_a_few_slices_and_dependants_wait_for_the_last(world):
    more = call("submit_work", summary="Part.", remaining="The rest.")
    world.model.developer = lambda asked: [call("write", path=f"{ticket_of(asked)}.txt", content=""), more]
    world.line.add("Big")
    world.line.add("Dependant", after=["T-1"])
    world.line.tick()
    requests = world.line.inbox()
    assert [request.ticket for request in requests] == ["T-1", "T-3", "T-4", "T-5"]
    for request in requests:
        world.approve(request.id)
    world.line.tick()
    slices = [(card.title, card.lane, card.after) for card in world.line.tickets()[2:]]
    assert slices[0] == ("Big (part 2)", "done", ("T-1",))
    assert slices[3:] == [("Big (part 5)", "backlog", ("T-5",))]
    assert world.why("T-2") == "it waits for T-6 (backlog)"


@pytest.mark.parametrize("by", ["command", "editor"])
def test_moving_a_ticket_by_hand_stops_its_run_and_the_old_result_is_ignored(world, by):
    arrived, release = world.model.hold("developer", turn=1)
    world.line.add("One", lane="ready")
    with world.ticking():
        arrived.wait(60)
        world.line.move("T-1", "backlog") if by == "command" else world.edit("T-1", "building", "backlog")
        release.set()
    assert (world.lane(), world.line.inbox(), len(world.model.asked)) == ("backlog", [], 2)
    assert [run.state for run in world.line.runs()] == ["stopped"]


def test_an_old_runs_result_does_not_count_for_the_new_run(world):
    arrived, release = world.model.hold("developer", turn=1)
    world.line.add("One", lane="ready")
    with world.ticking():
        arrived.wait(60)
        world.line.move("T-1", "ready")
        release.set()
    assert [(run.agent, run.state) for run in world.line.runs()][:2] == [
        ("developer", "stopped"),
        ("developer", "handed off"),
    ]
    assert len(world.line.inbox()) == 1


def test_a_ticket_edited_while_it_is_specified_is_specified_again(world):
    world.model.before = lambda asked: world.edit("T-1", "Red", "Blue") if "Red" in asked.goal else None
    world.line.add("One", body="Red")
    world.line.tick()
    assert ["Blue" in asked.goal for asked in world.model.to("planner")] == [False, True]
    assert world.lane() == "review"


@pytest.mark.parametrize("harm", ["none", "gone", "no git", "base moved"])
@after_a_build
def test_a_retry_reuses_or_rebuilds_its_workspace_and_keeps_its_commits(world, harm):
    world.reject("R-1", "More.")
    if harm == "base moved":
        commit(world.product, {"other": ""})
    elif harm != "none":
        shutil.rmtree(workspace(world) / ("repo/.git" if harm == "no git" else ""))
    world.model.developer = [call("write", path="more", content=""), SUBMIT]
    world.line.tick()
    (request,) = world.line.inbox()
    assert [file.path for file in request.merge.evidence.files] == ["T-1.txt", "more"]
    assert git(world.product, "status", "--porcelain") == ""


def test_unmerged_work_is_kept_and_only_a_merged_workspace_is_cleared(world):
    world.build(WRITE, call("ask", question="Well?"))
    world.line.move("T-1", "dropped")
    world.line.tick()
    folder = workspace(world)
    assert (folder / "repo/T-1.txt").exists()
    commit(world.product, {"other": ""})
    world.model.developer = [SUBMIT]
    world.line.move("T-1", "ready")
    world.line.tick()
    world.approve(world.line.inbox()[0].id)
    assert (world.product / "T-1.txt").exists()
    assert not folder.exists()


def test_a_crash_between_the_note_and_the_journal_is_not_taken_for_a_move_by_hand(world, monkeypatch):
    complete = moves._complete

    def crash(journal, moving):
        if moving.move.target == "review":
            raise OSError("the power went")
        complete(journal, moving)

    world.line.add("One", lane="ready")
    with monkeypatch.context() as patch, pytest.raises(Exception, match="the power went"):
        patch.setattr(moves, "_complete", crash)
        world.line.tick()
    assert (world.lane(), world.line.inbox()) == ("review", [])
    world.line.tick()
    assert [request.asks.kind for request in world.line.inbox()] == ["merge"]


def test_a_change_to_ci_is_flagged_and_not_pushed_before_it_is_approved(world):
    world.model.developer = [WRITE, call("write", path=".github/workflows/ci.yml", content="on: push\n"), SUBMIT]
    world.line.add("One")
    world.line.tick()
    (request,) = world.line.inbox()
    assert request.asks.flags == ["checks-changed", "untested", "out-of-scope"]
    assert git(world.product, "branch", "--list", "shiftline/*") == ""
    world.approve(request.id)
    assert (world.product / ".github/workflows/ci.yml").exists()
