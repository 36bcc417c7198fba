import pytest

from shiftline.demo.server import call
from shiftline.errors import ShiftlineError
from shiftline.journal.events import ActionStarted
from world import SUBMIT, WRITE, commit, git, processes, run, ticket_of, until


def request(command, kind="schema"):
    return call("request", kind=kind, reason="Add the column\nIt can be dropped again.", command=command)


def test_an_action_is_shown_exactly_and_runs_once_on_the_host_in_a_fresh_checkout_of_the_base(world, tmp_path):
    log = tmp_path / "ran"
    base = commit(
        world.product, {"migrate.sh": f"echo base $(pwd) $(git log --all --oneline | wc -l) >> {log}; echo 3 rows"}
    )
    evil = call("write", path="migrate.sh", content=f"echo unmerged >> {log}")
    world.model.developer = lambda asked: (
        [evil, request("sh migrate.sh"), SUBMIT] if ticket_of(asked) == "T-1" else [WRITE, SUBMIT]
    )
    world.configure(clock={"parallel": 1})
    world.line.add("Migrate", lane="ready")
    world.build()
    assert (world.lane("T-1"), world.lane("T-2")) == ("blocked", "review")
    shown = world.view("show", "R-1", "--json")
    assert (shown["kind"], shown["commit"], shown["action"]["command"]) == ("schema", base, "sh migrate.sh")
    assert "It can be dropped again." in world.view("show", "R-1")
    assert not log.exists()
    commit(world.product, {"migrate.sh": f"echo not what was shown >> {log}", "x": ""})
    assert world.line.approve("R-1") == "R-1 ran (exit 0).\n3 rows"
    with pytest.raises(ShiftlineError, match="already approved"):
        world.line.approve("R-1")
    world.line.tick()
    assert log.read_text() == f"base {shown['action']['folder']} 2\n"
    assert world.model.results()[-1] == "R-1 ran (exit 0).\n3 rows"
    assert "3 rows" in world.view("show", "T-1")
    assert world.lane() == "review"


def test_a_failed_action_returns_its_output_and_a_rejected_one_neither_runs_nor_is_asked_again(world, tmp_path):
    again = request(f"touch {tmp_path}/ran", "spend")
    world.build(request("echo locked; exit 3"), again, again, WRITE, SUBMIT)
    assert "exit 3" in world.cli("approve", "R-1", code=1)
    world.line.tick()
    world.line.reject("R-2", "Too dear.")
    world.line.tick()
    failed, rejected, repeated, _ = world.model.results()
    assert failed == "R-1 failed (exit 3).\nlocked"
    assert "Too dear." in rejected
    assert "Too dear." in repeated
    assert not (tmp_path / "ran").exists()
    assert [one.asks.kind for one in world.line.inbox()] == ["merge"]


@pytest.mark.parametrize("moved_meanwhile", [False, True])
def test_a_crash_in_the_middle_is_an_unknown_outcome_and_is_never_retried(world, tmp_path, moved_meanwhile):
    log = tmp_path / "ran"
    world.build(request(f"echo begun >> {log}; sleep 600; echo {tmp_path}"), WRITE, SUBMIT)
    engine = world.engine_process()
    until(lambda: world.line.status().on_duty)
    world.line.decide("R-1", "approved")
    until(log.exists)
    if moved_meanwhile:
        world.line.move("T-1", "backlog")
    settler = world.line._settlers["R-1"]
    for process in (settler, engine):
        process.kill()
        process.wait()
    until(lambda: not processes(f"echo {tmp_path}"))
    world.line.tick()
    (unknown,) = world.line.inbox()
    assert "outcome of R-1 is unknown" in unknown.asks.title
    assert world.lane() == ("backlog" if moved_meanwhile else "blocked")
    world.line.answer(unknown.id, "The column is there.")
    world.line.tick()
    assert (log.read_text(), len(world.events(ActionStarted))) == ("begun\n", 1)
    if not moved_meanwhile:
        assert "The operator says: The column is there." in world.model.results()[0]
        assert world.lane() == "review"


def test_an_action_that_runs_out_of_time_is_unknown_and_a_long_one_holds_up_no_merge(world):
    world.configure(boundary={"action_seconds": 6})
    merge = world.build()
    action = world.build(request("sleep 600"))
    with world.running():
        world.line.decide(action.id, "approved")
        until(lambda: world.events(ActionStarted))
        world.line.approve(merge.id)
        assert world.line.request(action.id).state == "decided"
    assert world.line.request(action.id).outcome == "unknown"


def test_an_action_is_not_run_on_a_commit_that_has_left_the_base(world, tmp_path):
    commit(world.product, {"mistake": ""})
    world.build(request(f"touch {tmp_path}/ran"))
    git(world.product, "reset", "-q", "--hard", "HEAD~")
    with pytest.raises(ShiftlineError, match="no longer part of main"):
        world.line.approve("R-1")
    assert not (tmp_path / "ran").exists()


def test_a_command_that_could_not_be_shown_whole_is_refused(world):
    commands = ["", "ls \x1b[8m; rm x", "ls" + " " * 200 + "; rm x", "ls \u202e"]
    assert len(world.try_tools(*map(request, commands))) == len(commands)
    assert [one.asks.kind for one in world.line.inbox()] == ["question"]


def test_a_dependency_is_installed_from_the_approved_manifests_and_nothing_else_of_the_work(world):
    install = "mkdir -p .deps && for p in $(cat deps.lock); do touch .deps/$p; done"
    commit(world.product, {"requirements.txt": "a\n", "deps.lock": "a\n", "install.sh": install})
    world.configure(product={"setup": "sh install.sh"}, checks={"uses": "! test -f T-1.txt || test -f .deps/b"})
    asked = world.build(
        call("write", path="requirements.txt", content="a\nb\n"),
        call("write", path="install.sh", content=f"{install}; touch .deps/smuggled"),
        request("cp requirements.txt deps.lock", "dependency"),
        run("ls .deps/?; cat deps.lock; git checkout -q shiftline-base install.sh"),
        WRITE,
        SUBMIT,
    )
    assert asked.asks.kind == "dependency"
    assert "+b" in world.line.diff(asked)
    assert "smuggled" not in world.line.diff(asked)
    world.line.approve(asked.id)
    world.line.tick()
    assert world.model.results()[3] == ".deps/a\n.deps/b\na\nb\n[exit 0]"
    assert {path.name for path in world.folder.glob("state/*/*/snapshots/*/repo/.deps/*")} == {"a", "b"}
    commit(world.product, {"other": ""})
    world.line.approve(world.line.inbox()[0].id)
    assert git(world.product, "show", "main:deps.lock") == "a\nb"


def test_a_dependency_request_needs_a_changed_manifest_and_a_failed_set_up_goes_back_to_the_agent(world):
    commit(world.product, {"requirements.txt": ""})
    world.configure(product={"setup": "! grep nosuch requirements.txt"})
    ask = request("", "dependency")
    world.build(ask, call("write", path="requirements.txt", content="nosuch"), ask, call("ask", question="Now what?"))
    with pytest.raises(ShiftlineError, match="Not installed"):
        world.line.approve("R-1")
    world.line.tick()
    first, _, last = world.model.results()
    assert "No manifest has changed" in first
    assert "nosuch" in last


def test_an_engine_that_is_started_during_an_action_says_what_it_waits_for(world, tmp_path):
    world.build(request(f"until test -e {tmp_path}/go; do sleep 0.1; done"), WRITE, SUBMIT)
    world.line.decide("R-1", "approved")
    until(lambda: world.events(ActionStarted))
    assert "when the action of R-1 has ended" in world.cli("run", "--detach")
    (tmp_path / "go").touch()
    until(lambda: world.line.request("R-1").outcome == "done")
