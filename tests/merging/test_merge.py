import os
import signal
import subprocess

import pytest

from shiftline.demo.server import call
from shiftline.errors import ShiftlineError
from shiftline.journal.events import Merged
from shiftline.journal.results.check import Checked
from shiftline.requests import recording as requests
from starts import after_a_build, starts_with
from world import SHIFTLINE, SUBMIT, commit, git, run, ticket_of, until, write


def merges(repo):
    return git(repo, "log", "--merges", "--first-parent", "--format=%s", "main").splitlines()


@after_a_build
def test_approving_on_the_operators_checkout_keeps_their_uncommitted_work(world):
    request = world.line.request("R-1")
    write(world.product, {"README.md": "Half a thought", "staged": "s", "untracked": "u"})
    git(world.product, "add", "staged")
    before = git(world.product, "status", "--porcelain")
    assert "Merged T-1 into main" in world.cli("approve", request.id, cwd=world.product)
    assert (world.product / "T-1.txt").read_text() == "made\n"
    assert (world.product / "README.md").read_text() == "Half a thought"
    assert git(world.product, "status", "--porcelain") == before
    assert (world.lane(), merges(world.product)) == ("done", ["Merge T-1: Make it"])


@pytest.mark.parametrize("ignored", [False, True])
@after_a_build
def test_a_merge_that_would_overwrite_the_operators_file_waits_until_it_would_not(world, ignored):
    request = world.line.request("R-1")
    write(world.product, {"T-1.txt": "mine", ".git/info/exclude": "T-1.txt" * ignored})
    assert "Your uncommitted T-1.txt" in world.cli("approve", request.id, code=1)
    assert ((world.product / "T-1.txt").read_text(), merges(world.product)) == ("mine", [])
    (world.product / "T-1.txt").unlink()
    world.approve(request.id)
    assert world.lane() == "done"


@after_a_build
def test_approving_leaves_a_checkout_that_is_on_another_branch_alone(world):
    request = world.line.request("R-1")
    git(world.product, "switch", "-qc", "feature")
    world.approve(request.id)
    assert git(world.product, "show", "main:T-1.txt") == "made"
    assert git(world.product, "status", "--porcelain", "--branch") == "## feature"


def test_approving_on_a_remote_lands_exactly_the_checked_tree_after_the_base_moved(world):
    world.use_bare_product()
    request = world.build()
    commit(world.product, {"other": "x"})
    git(world.product, "push", "-q", "origin", "main")
    world.approve(request.id)
    assert git(world.bare, "rev-parse", "main") == world.events(Checked)[-1].commit
    assert {"other", "T-1.txt"} <= set(git(world.bare, "ls-tree", "--name-only", "main").split())


def test_a_push_that_the_remote_refuses_puts_the_request_back_with_the_reason(world):
    world.use_bare_product()
    request = world.build()
    write(world.bare, {"hooks/pre-receive": "#!/bin/sh\necho main is protected >&2; exit 1\n"})
    (world.bare / "hooks/pre-receive").chmod(0o755)
    with pytest.raises(ShiftlineError, match="main is protected"):
        world.approve(request.id)
    assert ([waiting.id for waiting in world.line.inbox()], world.lane()) == ([request.id], "review")


@after_a_build
def test_a_change_that_fails_on_the_moved_base_goes_back_and_main_is_untouched(world):
    request = world.line.request("R-1")
    base = commit(world.product, {"tests/test_no_txt.sh": "! ls *.txt || { echo no text files; exit 1; }\n"})
    assert "check `tests` failed" in world.cli("approve", request.id, code=1)
    assert (git(world.product, "rev-parse", "main"), world.lane()) == (base, "ready")
    world.model.developer = [call("run", command="mv T-1.txt T-1.md"), SUBMIT]
    world.line.tick()
    assert "no text files" in world.model.to("developer")[-1].goal
    (again,) = world.line.inbox()
    assert (again.id, again.merge.evidence.base) == ("R-2", base)


@after_a_build
def test_a_conflict_goes_back_to_the_developer_with_the_base_merged_in(world):
    request = world.line.request("R-1")
    commit(world.product, {"T-1.txt": "theirs\n"})
    with pytest.raises(ShiftlineError, match=r"conflicts with main in T-1\.txt"):
        world.approve(request.id)
    world.model.developer = [
        call("read", path="T-1.txt"),
        SUBMIT,
        call("write", path="T-1.txt", content="both\n"),
        SUBMIT,
    ]
    world.line.tick()
    seen, refused, _ = world.model.results()
    assert all(side in seen for side in ("made", "theirs", ">>>>>>>"))
    assert "conflict is unresolved" in refused
    world.approve("R-2")
    assert (world.product / "T-1.txt").read_text() == "both\n"


@after_a_build
def test_a_check_added_since_the_request_is_run_before_the_merge(world):
    request = world.line.request("R-1")
    world.configure(checks={"lint": "! test -f T-1.txt"})
    with pytest.raises(ShiftlineError, match="check `lint` failed"):
        world.approve(request.id)
    assert merges(world.product) == []


@after_a_build
def test_a_branch_that_gained_a_commit_is_refused_and_comes_back_as_a_new_request(world):
    request = world.line.request("R-1")
    git(world.product, "switch", "-q", "shiftline/T-1")
    added = commit(world.product, {"unseen": "x"})
    git(world.product, "switch", "-q", "main")
    assert "changed after this request was made" in world.cli("approve", request.id, code=1)
    assert merges(world.product) == []
    world.line.tick()
    assert [(again.id, again.asks.commit) for again in world.line.inbox()] == [("R-2", added)]


@after_a_build
def test_rework_keeps_a_commit_that_someone_made_on_the_branch(world):
    request = world.line.request("R-1")
    git(world.product, "switch", "-q", "shiftline/T-1")
    commit(world.product, {"theirs": "x"})
    git(world.product, "switch", "-q", "main")
    world.reject(request.id, "More.")
    world.model.developer = [call("write", path="more", content=""), SUBMIT]
    world.line.tick()
    assert [file.path for file in world.line.inbox()[0].merge.evidence.files] == ["T-1.txt", "more", "theirs"]


def a_full_ticket(world):
    world.build(body="Red.\n\n## Criteria\n- [ ] Kept `test -f README.md`", decision="D-1")


@pytest.mark.parametrize(
    ("old", "new"), [("Make it", "Unmake it"), ("Red.", "Blue."), ("README.md", "calc.sh"), ("D-1", "D-2")]
)
@starts_with(a_full_ticket)
def test_an_approval_binds_what_the_ticket_asked_for(world, old, new):
    request = world.line.request("R-1")
    world.edit("T-1", old, new)
    with pytest.raises(ShiftlineError, match="the ticket was edited"):
        world.approve(request.id)
    assert (merges(world.product), world.lane()) == ([], "ready")


@starts_with(a_full_ticket)
def test_ticking_a_criterion_or_changing_priority_voids_nothing(world):
    request = world.line.request("R-1")
    world.edit("T-1", "[ ]", "[x]")
    world.edit("T-1", "normal", "high")
    world.line.tick()
    assert world.approve(request.id).startswith("Merged")


@after_a_build
def test_moving_a_ticket_by_hand_voids_its_request(world):
    request = world.line.request("R-1")
    world.edit("T-1", "review", "backlog")
    with pytest.raises(ShiftlineError, match="moved to backlog by hand"):
        world.approve(request.id)
    assert (merges(world.product), world.line.inbox()) == ([], [])


@after_a_build
def test_the_reason_for_a_rejection_reaches_the_developer(world):
    request = world.line.request("R-1")
    world.cli("reject", request.id, code=2)
    world.cli("reject", request.id, "--why", "Use semicolons.")
    assert world.lane() == "ready"
    world.line.tick()
    assert "Use semicolons." in world.model.to("developer")[-1].goal
    assert "already rejected" in world.cli("approve", request.id, code=1)


@after_a_build
def test_a_decision_is_carried_out_although_the_client_is_killed(world):
    request = world.line.request("R-1")
    commit(world.product, {"tests/test_slow.sh": "sleep 1\n"})
    client = subprocess.Popen([SHIFTLINE, "approve", request.id], cwd=world.vault, start_new_session=True)
    until(lambda: list((world.folder / "state").glob("shiftline/*/scratch/*")))
    os.killpg(client.pid, signal.SIGKILL)
    assert client.wait() == -signal.SIGKILL
    until(lambda: world.lane() == "done")
    assert merges(world.product) == ["Merge T-1: Make it"]


def test_killed_after_the_merge_and_before_the_move_it_is_done_and_merged_once(world):
    world.use_bare_product()
    request = world.build()
    requests.decide(world.line.journal, request.id, "approved", "", "operator")
    write(world.bare, {"hooks/post-receive": f"#!/bin/sh\nkill -9 $(cat {world.folder}/engine)\n"})
    (world.bare / "hooks/post-receive").chmod(0o755)
    engine = subprocess.Popen([SHIFTLINE, "tick"], cwd=world.vault)
    (world.folder / "engine").write_text(str(engine.pid))
    assert (engine.wait(), world.lane()) == (-signal.SIGKILL, "review")
    (world.bare / "hooks/post-receive").unlink()
    world.line.tick()
    assert (world.lane(), merges(world.bare)) == ("done", ["Merge T-1: Make it"])
    assert [event.merge for event in world.events(Merged)] == [git(world.bare, "rev-parse", "main")]


@after_a_build
def test_a_decision_is_carried_out_while_a_run_is_in_the_middle_of_a_call(world):
    request = world.line.request("R-1")
    arrived, release = world.model.hold("planner")
    world.line.add("Two")
    with world.ticking():
        arrived.wait(60)
        assert world.line.approve(request.id).startswith("Merged")
        release.set()
    assert world.lane("T-2") == "review"


def test_changes_to_a_file_that_is_merged_by_union_do_not_conflict(world, model):
    commit(world.product, {".gitattributes": "CHANGE*.md merge=union\n", "CHANGE [log].md": "# Changes\n"})
    model.developer = lambda asked: [run(f"echo {ticket_of(asked)} >>'CHANGE [log].md'"), SUBMIT]
    requests = [world.build() for _ in range(3)]
    calls = len(model.asked)
    for request in requests:
        assert world.settle(request.id).outcome == "done"
    assert git(world.product, "show", "main:CHANGE [log].md") == "# Changes\nT-1\nT-2\nT-3"
    assert len(model.asked) == calls


def test_a_union_keeps_a_removed_line_out(world):
    commit(world.product, {".gitattributes": "LIST merge=union\n", "LIST": "a\nb\n"})
    request = world.build(run("echo a >LIST"), SUBMIT)
    commit(world.product, {"LIST": "a\nb\nc\n"})
    assert "by hand" not in world.settle(request.id).result
    assert git(world.product, "show", "main:LIST") == "a\nc"

    world.settle(world.build(run("echo d >>LIST"), SUBMIT).id)
    commit(world.product, {"LIST": "a\nc\nd\ne\n"})
    world.line.revert("T-2", "Not d.")
    assert git(world.product, "show", "main:LIST") == "a\nc\ne"
