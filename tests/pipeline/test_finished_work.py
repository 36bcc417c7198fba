"""A finished change is not built again because its ticket got a note, or was moved away and back."""

import pytest

from starts import after_a_build


def add_note(world):
    path = world.vault / "tickets/T-1.md"
    path.write_text(path.read_text() + "\nThe client asked for this on Monday.\n")


def test_a_note_on_a_ticket_in_review_is_asked_about_and_the_change_can_be_kept_for_free(world, model):
    first = world.build(body="Make the file.")
    calls = len(model.asked)
    add_note(world)
    world.line.tick()
    (question,) = world.line.inbox()
    assert "+ The client asked" in question.asks.detail and world.line.request(first.id).outcome == "void"

    world.settle(question.id)
    world.line.tick()
    (again,) = world.line.inbox()
    assert (again.asks.commit, len(model.asked)) == (first.asks.commit, calls)
    assert world.settle(again.id).outcome == "done"


@after_a_build
def test_a_note_that_needs_work_goes_to_the_developer(world, model):
    add_note(world)
    world.line.tick()
    world.settle(world.line.inbox()[0].id, "rejected", "It needs that too.")
    world.line.tick()
    assert "asked for this on Monday" in model.to("developer")[-1].goal and world.lane() == "review"


@pytest.mark.parametrize(("lanes", "is_reused"), [("backlog review", True), ("dropped ready", True), ("ready", False)])
@after_a_build
def test_a_ticket_that_is_moved_out_of_review_and_back_keeps_its_change(world, model, lanes, is_reused):
    first = world.line.request("R-1")
    calls = len(model.asked)
    for lane in lanes.split():
        world.line.move("T-1", lane)
        world.line.tick()
    (again,) = world.line.inbox()
    assert again.id != first.id and again.asks.kind == "merge" and (len(model.asked) == calls) == is_reused
