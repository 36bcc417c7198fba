import subprocess

import pytest

from shiftline import ShiftlineError, tickets_in
from world import SHIFTLINE, write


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


@pytest.mark.parametrize(
    "text",
    [
        "Hi Sam,\n\n- One\n- Two\n- Three\n\nThanks, Ann",
        "Hi Sam,\n- One\n- Two\n- Three\nThanks,\nAnn\nHead of Sales",
        "Bonjour Sam,\r\n\r\n  1. One\r\n\r\n  2. Two\r\n\r\n  3. Three\r\n",
        "* One\n* Two\n* Three\n\nKind regards\nAnn",
        "Good morning Sam\n\n● One\n● Two\n● Three\n\nBest,\n- Ann",
        "One\n---\nTwo\n---\nThree",
    ],
)
def test_a_letter_gives_its_items(text):
    assert tickets_in(text) == [("One", ""), ("Two", ""), ("Three", "")]


@pytest.mark.parametrize(
    "text",
    [
        "Dear Sam\n\nAll for the shop.\n\n- One\n  soon\n- Two\n\nNot before May.\n\nCheers\nAnn",
        "- One\n  soon\n- Two\nThanks,\nAnn\n\n-----Original Message-----\n- All for the shop\n- Not before May.",
        "All for the shop:\n- One\n  soon\n- Two\n\nThanks\nAnn\nPS Not before May.",
    ],
)
def test_the_words_around_a_list_go_into_every_ticket(text):
    (one, first), (two, second) = tickets_in(text)
    assert (one, two) == ("One", "Two") and first == f"soon\n\n{second}"
    assert "All for the shop" in second and "Not before May." in second and "Ann" not in second


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("title,priority\nOne,high\nTwo,low", "CSV"),
        ('Export of May\nNaslov;Rok\n"One; soon";May\nTwo;June', "CSV"),
        ("One\thigh\nTwo\tlow", "CSV"),
        ("| Title | Who |\n|---|---|\n| One | Ann |", "table"),
        ('[\n  {"title": "One"},\n  {"title": "Two"}\n]', "JSON"),
        ('["One", "Two"]', "JSON"),
        ("Received: by x\n y\nFrom: ann@example.com\nSubject: Work\n\n- One\n- Two", "mail"),
        ("<ul>\n<li>One</li>\n</ul>", "HTML"),
        ("- title: One\n  priority: high", "YAML"),
        ("Hi Sam,\nplease fix the\nlogin.\nThanks", "no list"),
        ("One\nTwo\n- Three", "mixes"),
        ("Please fix the\nlogin.\nThanks, Ann", "no list"),
        ("name, priority\nOne, high\nTwo, low", "CSV"),
        ('[[ticket]]\ntitle = "One"', "TOML"),
    ],
)
def test_what_is_not_a_list_is_refused_with_the_cause(text, cause):
    with pytest.raises(ShiftlineError, match=cause):
        tickets_in(text)


@pytest.mark.parametrize(
    "titles",
    [
        ["Fix login, then logout", "Add export, with CSV"],
        ["Show 1,000 rows", "Allow 2,000 users"],
        ["Hello world page", "Thanks page", "[WIP] Search"],
        ["Login: retry", "Cart: keep items"],
        ["Summary"],
        ["Search", "Best Sellers"],
    ],
)
def test_ordinary_titles_are_not_taken_for_another_format(titles):
    assert [title for title, _ in tickets_in("\n".join(titles))] == titles


def test_add_refuses_a_data_file_by_its_name_and_reads_a_body_from_standard_input(world):
    write(world.folder, {"work.csv": "One\nTwo\n"})
    assert "is CSV" in world.cli("add", "--list", world.folder / "work.csv", code=1)
    assert "was empty" in world.cli("add", "Export", "--body", "-", code=1)
    subprocess.run(
        [SHIFTLINE, "add", "Export", "--body", "-"], cwd=world.vault, input=b"As CSV.\r\nSoon.\r\n", check=True
    )
    assert world.line.ticket("T-1").note.body == "As CSV.\nSoon."
