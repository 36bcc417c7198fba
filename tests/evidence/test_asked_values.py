"""An old assertion may take the value that the operator's own words give, and no other."""

import pytest

from shiftline.evidence.tests.asked_values import _asked
from shiftline.journal.results.examine import Examined
from world import SUBMIT, commit, put


@pytest.mark.parametrize(
    ("line", "old", "new", "words", "is_asked"),
    [
        ("assert limit() == @", "10", "4000", "Raise the limit to 4,000.", True),
        ("expect(limit()).toBe(@);", "10", "20", "Raise it from 10 to 20", True),
        ("expect(page.title).to eq(@)", '"Log in now"', '"Sign in now"', 'Say "Sign in" everywhere', True),
        ("self.assertEqual(title(), @)", "'Home'", "'Start'", "Call it Start", True),
        ("assert limit() == @", "10", "20", "Raise the limit to 200, or 20.5", False),
        ("assert limit() == @", "10", "20", "Lower it from 20", False),
        ("assert limit() == @", "10", "1", "1. Fix it, as in #1 and T-1", False),
        ("assert limit(@) == 3", "10", "20", "Make it 20", False),
        ("expect(@).toBe(20)", "10", "20", "Make it 20", False),
        ("assert limit() @", "== 10", ">= 20", "Make it 20", False),
        ("assert @ in said()", "'error: full'", "'error'", "Report the error", False),
        ("assert is_open() is @", "False", "True", "True story", False),
        ("size = @", "10", "20", "Make it 20", False),
    ],
)
def test_only_an_expected_value_that_the_words_give_is_asked_for(line, old, new, words, is_asked):
    assert bool(_asked(line.replace("@", old), line.replace("@", new), words)) == is_asked


@pytest.mark.parametrize(("title", "is_held"), [("Show 20 rows", False), ("Show more rows", True)])
def test_the_edit_is_held_unless_the_operator_gave_the_value(world, title, is_held):
    test = ". ./rows.sh\nalias assert=test\nassert $ROWS = {}\n"
    commit(world.product, {"rows.sh": "ROWS=10\n", "tests/test_rows.sh": test.format(10)})
    world.configure(checks={"tests": "sh tests/test_rows.sh"})
    edits = put("rows.sh", "ROWS=20\n"), put("tests/test_rows.sh", test.format(20))
    request = world.build(*edits, SUBMIT, title=title)
    examined = request.merge.evidence.result(Examined)
    assert ("tests-weakened" in request.asks.flags) == is_held
    assert any(mark.doubts for mark in examined.marks) == is_held
    assert examined.proof.asked_values == ([] if is_held else ["tests/test_rows.sh:3 now expects 20"])
