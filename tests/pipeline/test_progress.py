"""How a ticket's events add up."""

from shiftline.journal.events import OPERATOR, Built, EditAccepted, TicketMoved
from shiftline.pipeline.progress import fold


def test_an_accepted_edit_holds_for_its_change_and_not_for_one_built_after_the_edit_was_undone():
    def built(commit):
        return Built(commit=commit, base="base", digest="first text", summary="")

    carried = [built("a"), EditAccepted(before="first text", after="second text"), built("a, rebased")]
    assert fold(carried).history.digest_for("first text") == "second text"
    built_again = [*carried, TicketMoved(source="review", target="ready", by=OPERATOR), built("b")]
    assert fold(built_again).history.digest_for("first text") == "first text"
