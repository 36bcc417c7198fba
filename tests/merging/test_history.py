"""The product's history is rewritten, rebased or built on while a request waits."""

import pytest

from shiftline.errors import ShiftlineError
from starts import after_a_proven_build
from world import SUBMIT, commit, git, independent_test, proven, put


def on_main(world):
    return set(git(world.product, "ls-tree", "--name-only", "main").split())


@pytest.mark.parametrize(
    "steps",
    [
        ["merge --no-edit main", "checkout -q main", "merge --no-ff --no-edit shiftline/T-1"],
        ["merge --no-edit main", "checkout -q main", "merge shiftline/T-1"],
        ["rebase main", "checkout -q main", "merge shiftline/T-1"],
        ["rebase main", "reset --soft main", "commit -m Tidied", "checkout -q main", "merge shiftline/T-1"],
    ],
)
@after_a_proven_build
def test_reverting_a_branch_that_was_updated_and_merged_by_hand_keeps_other_peoples_work(world, steps):
    commit(world.product, {"other.txt": "A colleague's.\n"})
    for step in ["checkout -q shiftline/T-1", *steps]:
        git(world.product, *step.split())
    world.line.tick()
    assert world.lane() == "done"
    world.line.revert("T-1")
    assert on_main(world) & {"other.txt", "T-1.txt"} == {"other.txt"}


def test_a_commit_that_was_taken_off_the_base_does_not_come_back_with_a_merge(world):
    leak = commit(world.product, {"dump.sql": "customers\n"})
    request = world.build(*proven())
    git(world.product, "reset", "--hard", "HEAD~1")
    with pytest.raises(ShiftlineError, match="main was rewritten"):
        world.approve(request.id)
    world.line.tick()
    world.approve(world.line.inbox()[0].id)
    assert on_main(world) & {"dump.sql", "T-1.txt"} == {"T-1.txt"}
    assert leak not in git(world.product, "rev-list", "--branches")


@after_a_proven_build
def test_rework_that_could_not_be_pushed_is_kept_when_the_operator_commits_too(world, model):
    request = world.line.request("R-1")
    git(world.product, "checkout", "-q", "shiftline/T-1")
    model.developer = [put("fix.txt", "asked for\n"), SUBMIT]
    world.reject(request.id, "Add the fix.")
    world.line.tick()
    commit(world.product, {"mine.txt": "mine\n"})
    world.line.tick()
    assert {"fix.txt", "mine.txt"} <= {file.path for file in world.line.inbox()[-1].merge.evidence.files}


def test_comments_that_were_never_sent_pass_to_the_next_request_which_no_rule_merges(world, model):
    world.model.tester = independent_test()
    world.line.merges.comment(world.build(*proven(), body="Plain.").id, "T-1.txt", 1, "Do not ship.")
    world.configure(auto_merge=[{"name": "all", "paths": ["**"]}])
    world.edit("T-1", "Plain.", "Plainer.")
    world.line.tick()
    world.reject(world.line.inbox()[0].id, "")
    world.line.tick()
    assert "T-1.txt:1: Do not ship." in model.to("developer")[-1].goal
    assert world.line.merges.comments(world.line.inbox()[0]) == []


def test_a_private_key_is_known_by_all_of_its_body(world, model):
    def key(body):
        edge = "OPENSSH PRIVATE" + " KEY-----"
        return f"-----BEGIN {edge}\n{'b3BlbnNzaC1rZXkt' * 4}\n{body}\n-----END {edge}\n"

    commit(world.product, {"host_key": key("oldMadeUpBody")})
    asks = world.build(put("host_key", key("newMadeUpBody")), *proven()).merge
    assert "secret" in asks.flags and not asks.evidence.pushed and "oldMadeUpBody" not in model.asked[0].goal
