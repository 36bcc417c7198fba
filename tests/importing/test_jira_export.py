import pytest

from world import write

EXPORT = """\
Summary,Issue key,Issue id,Status,Resolution,Priority,Labels,Labels,Description,Comment,Parent,\
Inward issue link (Blocks),Outward issue link (Blocks)
"Pay, then ship",SHOP-10,10010,In Progress,,Highest,cart,web,"h2. Criteria
* It works {{rm x}}","02/May/26 9:00 AM;5b10a;Soon; please",10002,OTHER-1,
Käufe,SHOP-2,10002,Closed,Done,Medium,,,,,,,SHOP-10
'-10% banner,SHOP-3,10003,Closed,Won't Do,P9,,,,,,,SHOP-10
,SHOP-4,10004,To Do,,,,,,,,,
"""


def test_an_export_becomes_tickets_once_however_it_was_saved(world):
    write(world.folder, {"Jira.csv": EXPORT})
    said = world.view("import", str(world.folder / "Jira.csv"))
    assert "T-3: it is blocked by OTHER-1, which is not in the export" in said and "Jira.csv, line 6" in said
    assert [(card.old_id, card.title, card.lane, card.priority) for card in world.line.tickets()] == [
        ("SHOP-2", "Käufe", "done", "normal"),
        ("SHOP-3", "-10% banner", "dropped", "normal"),
        ("SHOP-10", "Pay, then ship", "backlog", "urgent"),
    ]
    ticket = world.line.ticket("SHOP-10")
    assert (ticket.card.after, ticket.card.labels, ticket.note.text("parent")) == (("T-1",), ("cart", "web"), "T-1")
    assert ticket.source and ticket.criteria == [] and ticket.note.body.endswith("> Soon; please")

    again = "sep=;\r\nIssue key;Summary;Parent\r\nSHOP-2;Käufe\r\n;\r\nSHOP-11;New, too;10.002\r\n"
    write(world.folder, {"Jira.csv": again.encode("utf-8-sig")})
    accounts = world.line.memory.import_(world.folder / "Jira.csv")
    assert [(account.id, account.outcome) for account in accounts] == [("T-1", "skipped"), ("T-4", "imported")]
    assert world.line.card("T-4").title == "New, too" and "parent 10.002 is not in" in accounts[1].reason


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"title,priority\nOne,high", "lacks the columns Summary and Issue key"),
        (EXPORT.encode("cp1252"), "not UTF-8"),
        (EXPORT.encode("utf-16"), "not UTF-8"),
        (EXPORT.partition("* It")[0].encode(), "line 2 is not valid CSV"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_whole(world, content, cause):
    write(world.folder, {"Jira.csv": content})
    (account,) = world.line.memory.import_(world.folder / "Jira.csv")
    assert cause in account.reason and world.line.tickets() == []
