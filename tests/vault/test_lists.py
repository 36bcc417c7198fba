import pytest

from shiftline import ShiftlineError, tickets_in


@pytest.mark.parametrize(
    "text", ["One\nTwo\n", "\ufeff- One\r\n\r\n- [ ] Two", "  1. One\n  2) Two", "•\xa0One\r•\tTwo", "One\nTwo\n\n\n"]
)
def test_a_list_gives_the_same_tickets_however_it_was_typed(text):
    assert tickets_in(text) == [("One", ""), ("Two", "")]


def test_what_stands_beneath_an_item_or_a_lone_title_is_its_body():
    assert tickets_in("- One\n  - a\n  - b\n- Two") == [("One", "- a\n- b"), ("Two", "")]
    assert tickets_in("# One\n\nFirst line\nSecond line") == [("One", "First line\nSecond line")]


def test_a_list_with_a_bad_item_adds_nothing(world):
    for text, message in ((f"- One\n- {'long ' * 100}", "A title needs"), ("a\n" * 101, "may have 100")):
        with pytest.raises(ShiftlineError, match=message):
            world.line.add_list(text)
    assert world.line.tickets() == []
