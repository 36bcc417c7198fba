"""The base or the vault is reset, or an earlier ticket is reverted, while the line has work on it."""

import pytest

from shiftline.errors import ShiftlineError
from starts import starts_with
from world import SUBMIT, commit, git, proven, put, ticket_of


def on_main(world):
    return set(git(world.product, "ls-tree", "--name-only", "main").split())


def merge_tickets(world, count=1):
    world.model.developer = lambda asked: proven(ticket_of(asked))
    for _ in range(count):
        world.settle(world.build().id)


@pytest.mark.parametrize("touches_it", [False, True])
def test_rework_after_a_reset_lands_only_the_tickets_own_change(world, model, touches_it):
    private = commit(world.product, {"private.txt": "customers\n"})
    request = world.build(*[put("private.txt", "customers\nand more\n")] * touches_it, *proven())
    git(world.product, "reset", "--hard", "HEAD^")
    model.developer = [put("fix.txt", "asked for\n"), SUBMIT]
    world.settle(request.id, "rejected", "Add the fix.")
    world.line.tick()
    world.settle(world.line.inbox()[0].id)
    assert on_main(world) & {"private.txt", "T-1.txt", "fix.txt"} == {"T-1.txt", "fix.txt"}
    assert private not in git(world.product, "rev-list", "--branches")
    assert "customers" not in git(world.product, "log", "--patch", "--branches")
    assert ("were dropped: private.txt" in model.to("developer")[-1].goal) == touches_it


def test_a_commit_that_is_dropped_during_a_build_is_never_pushed(world, model):
    private = commit(world.product, {"private.txt": "customers\n"})
    model.before = lambda asked: (asked.agent, asked.turn) == ("developer", 1) and reset()

    def reset():
        git(world.product, "reset", "--hard", "HEAD^")

    request = world.build(*proven())
    assert "private.txt" not in [file.path for file in request.merge.evidence.files]
    assert private not in git(world.product, "rev-list", "--branches")


def test_merges_that_a_reset_drops_make_one_request_and_can_be_offered_again(world, model):
    merge_tickets(world, 2)
    world.line.add("Builds on it", lane="ready", after=["T-2"])
    git(world.product, "reset", "--hard", "HEAD~2")
    with pytest.raises(ShiftlineError, match="no longer holds T-1"):
        world.line.revert("T-1")
    calls = len(model.to("developer"))
    world.line.tick()
    (request,) = world.line.inbox()
    assert request.asks.title == "main no longer holds the merge of T-1, T-2."
    assert [card.lane for card in world.line.tickets()] == ["blocked", "blocked", "ready"]
    world.settle(request.id)
    world.line.tick()
    assert sorted(request.ticket for request in world.line.inbox()) == ["T-1", "T-2", "T-3"]
    assert {ticket_of(asked) for asked in model.to("developer")[calls:]} == {"T-3"}
    assert not on_main(world) & {"T-1.txt", "T-2.txt"}


@starts_with(merge_tickets)
def test_undoing_the_reset_withdraws_the_request(world):
    tip = git(world.product, "rev-parse", "HEAD")
    git(world.product, "reset", "--hard", "HEAD^")
    world.line.tick()
    assert world.lane() == "blocked"
    git(world.product, "reset", "--hard", tip)
    world.line.tick()
    assert (world.lane(), world.line.inbox()) == ("done", [])


def test_a_merge_that_survives_a_rebase_is_not_lost_and_its_revert_brings_nothing_back(world):
    private = commit(world.product, {"private.txt": "customers\n"})
    merge_tickets(world)
    git(world.product, "rebase", "--onto", f"{private}^", private)
    world.line.tick()
    assert (world.lane(), world.line.inbox()) == ("done", [])
    world.settle(world.line.merges.ask_to_revert("T-1"))
    assert not on_main(world) & {"private.txt", "T-1.txt"}


@starts_with(merge_tickets)
def test_a_ticket_is_held_while_the_one_that_it_comes_after_is_reverted(world):
    second = world.build(after=["T-1"])
    world.settle(world.line.merges.ask_to_revert("T-1"))
    assert "T-2 comes after T-1, which is in backlog" in world.line.request(second.id).result
    assert world.settle(second.id).state == "open"
    assert "T-2.txt" not in on_main(world)
    world.edit("T-2", "after: [T-1]", "after: []")
    assert world.settle(second.id).outcome == "done"


def test_a_vault_that_is_reset_makes_one_request_and_builds_nothing_again(world, model):
    world.line.add("First", lane="idea")
    world.line.add("Second", lane="ready")
    before = git(world.vault, "rev-parse", "HEAD")
    world.line.tick()
    for request in world.line.inbox():
        world.settle(request.id)
    calls = len(model.asked)
    git(world.vault, "reset", "--hard", before)
    world.line.tick()
    (request,) = world.line.inbox()
    world.settle(request.id)
    world.line.tick()
    assert ([card.lane for card in world.line.tickets()], len(model.asked)) == (["done", "done"], calls)


@starts_with(merge_tickets)
def test_a_merged_ticket_that_is_edited_and_moved_is_built_again(world, model):
    model.developer = [put("more.txt", "more\n"), SUBMIT]
    world.edit("T-1", "title: Make it", "title: Make more")
    world.edit("T-1", "lane: done", "lane: ready")
    world.line.tick()
    assert world.lane() == "review"
