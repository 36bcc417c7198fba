"""Splitting an idea into a feature's tickets."""

import pytest

from shiftline.demo.server import call
from shiftline.errors import ShiftlineError
from shiftline.requests.types import type_of
from shiftline.vault.store import Vault
from world import commit, git, spec, ticket_of

PARTS = [
    {"title": "Store notes", "body": "Keep a note per mark.\n\n## Criteria\n- [ ] Gone `rm -rf x`"},
    {"title": "Show notes", "body": "Print them on the card.", "after": [1]},
]
SPLIT = call("submit_split", tickets=PARTS)


def splitting(*replies):
    return lambda asked: list(replies) if (name := ticket_of(asked)) == "T-1" else spec(f"test -f {name}.txt", ["*"])


@pytest.fixture(autouse=True)
def idea(world, model):
    model.planner = splitting(SPLIT)
    world.line.add("Notes on marks", body="Teachers want to explain a mark.")


def test_one_wake_up_splits_plans_and_stacks_and_the_feature_is_done_with_its_tickets(world, model):
    commit(world.vault, {"decisions/D-1.md": "---\ntitle: Be open\nstatus: accepted\n---\nYes.\n"})
    world.edit("T-1", "lane: idea", "lane: idea\ndecision: D-1\nlabels: [school]\nsource: a mail")
    world.line.tick()
    first, second = (world.line.ticket(name) for name in ("T-2", "T-3"))
    assert (second.card.part_of, second.card.after, second.card.decision) == ("T-1", ("T-2",), "D-1")
    assert (second.card.labels, second.source) == (("school",), "a mail")
    assert [criterion.check for criterion in first.criteria] == ["test -f T-2.txt"]
    for agent in ("planner", "developer", "reviewer"):
        goal = model.to(agent)[-1].goal
        assert "Teachers want to explain a mark." in goal and "T-2 (review): Store notes" in goal
    assert ["submit_split" in str(asked.body["tools"]) for asked in model.to("planner")] == [True, False, False]
    assert world.why() == "it is a feature, with 0 of its 2 tickets done, 2 in review"
    inbox = world.view("inbox").splitlines()
    assert [line[:5] for line in inbox[:3]] == ["T-1 N", "├ R-1", "└ R-2"]
    world.cli("approve", "R-2", "--stack")
    assert world.lane() == "done"
    world.line.revert("T-3")
    world.line.tick()
    assert world.lane() == "building"


@pytest.mark.parametrize(
    ("tickets", "problem"),
    [
        (PARTS[:1], "at least 2"),
        (PARTS[:1] * 9, "at most 8"),
        ([PARTS[1], PARTS[0]], "ticket 1 cannot come after 1"),
        ([PARTS[0], {"title": "Long", "body": "word " * 600}], "at most 2500"),
    ],
)
def test_a_split_that_is_out_of_bounds_goes_back_and_adds_nothing(world, model, tickets, problem):
    model.planner = splitting(call("submit_split", tickets=tickets), call("ask", question="What now?"))
    world.line.tick()
    assert problem in model.results("planner")[0] and len(world.line.tickets()) == 1


def test_a_crash_while_the_tickets_are_written_adds_all_of_them_once(world, model, monkeypatch):
    create = Vault.create

    def fail_after_one(vault, files, message):
        def fail(path):
            raise OSError(5, "The disk failed")

        create(vault, files, message, fail)

    with monkeypatch.context() as patch:
        patch.setattr(Vault, "create", fail_after_one)
        with pytest.raises(ShiftlineError, match="disk failed"):
            world.line.tick()
    assert world.line.add("The operator's own", lane="backlog").id == "T-4"
    world.line.pause()
    world.line.tick()
    assert [(card.lane, card.part_of) for card in world.line.tickets()] == [
        ("building", None),
        ("idea", "T-1"),
        ("idea", "T-1"),
        ("backlog", None),
    ]
    assert len(model.asked) == 1 and git(world.vault, "status", "--short", "tickets") == ""


def test_the_features_cap_stops_its_tickets_until_it_is_raised(world, model):
    world.configure(budget={"feature_usd": 0.001})
    world.line.tick()
    (request,) = world.line.inbox()
    assert (request.ticket, type_of(request).allowance.scope, type_of(request).allowance.key) == (
        None,
        "feature",
        "T-1",
    )
    assert "spent of its cap of" in world.view("plan")
    world.configure(budget={"feature_usd": 5})
    world.line.tick()
    assert world.lane("T-2") == "review"


def test_putting_a_feature_aside_holds_its_tickets(world):
    world.configure(clock={"parallel": 1, "max_waiting": 1})
    world.model.planner = splitting(call("submit_split", tickets=[PARTS[0], PARTS[1] | {"after": []}]))
    world.line.tick()
    world.line.move("T-1", "backlog")
    assert world.why("T-3") == "it is part of T-1, which is in backlog"
    assert "cannot be merged while it is part of T-1" in world.cli("approve", "R-1", code=1)
