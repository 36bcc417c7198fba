import os
import time

import pytest

from shiftline.vault import index
from world import write

CLEAN = "---\nid: T-1\ntitle: Export\nlane: ready\nafter: []\n---\nText.\n"


def only(world, text):
    write(world.vault, {"tickets/T-1.md": text})
    (card,) = world.line.tickets()
    return card


def test_a_bare_at_sign_hides_no_ticket_and_its_id_is_not_given_away(world):
    tickets = {f"tickets/{n}.md": f"---\nid: T-{n}\ntitle: Ticket {n}\n---\n" for n in (1, 2)}
    tickets["tickets/3.md"] = "---\nid: T-3\ntitle: Ticket 3\nassignee: [@sam]\n---\n"
    write(world.vault, tickets)
    assert [(card["id"], card["problem"]) for card in world.cli("list", "--json")] == [
        (f"T-{n}", None) for n in (1, 2, 3)
    ]
    assert world.cli("add", "Next") == "T-4\n"
    assert {name: (world.vault / name).read_text() for name in tickets} == tickets


@pytest.mark.parametrize(
    "title",
    [
        "Login: retry on timeout",
        "2025-10-24",
        "no",
        "1.10",
        "Fix #12 now",
        "#12 again",
        "[[Note]]",
        "[WIP] x",
        '"Save" fails',
        "@sam's *idea*",
        "Čšž: мир",
    ],
)
def test_a_title_is_read_as_typed(world, title):
    assert only(world, CLEAN.replace("Export", title)).title == title


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "\n" + CLEAN,
        CLEAN.replace("---", "--- "),
        CLEAN.replace("ready", "Ready"),
        CLEAN.replace("lane: ready", "Lane:ready  # soon"),
        CLEAN.replace("Export", '"Export" # quoted').replace("ready", "'ready'"),
        CLEAN.replace("Export", ">-\n  Export"),
        CLEAN.replace("[]", "null").replace("T-1", "t-01"),
        CLEAN.rstrip(),
    ],
)
def test_a_note_as_editors_save_it_gives_the_clean_result(world, text):
    assert only(world, text) == only(world, CLEAN)


@pytest.mark.parametrize(
    "after", ["[T-2, T-3]", "T-2, T-3", "\n- T-2\n- t3", '\n  - "[[T-2]]"\n  - "[[T-3|that]]"', "[[T-2]], [[T-3]]"]
)
def test_after_may_be_typed_in_any_usual_way(world, after):
    assert only(world, CLEAN.replace("[]", after)).after == ("T-2", "T-3")


def test_a_note_without_front_matter_is_in_the_backlog_and_gets_an_id(world):
    write(world.vault, {"tickets/an idea.md": "# Dark mode\r\n\r\nPlease.\r\n"})
    world.line.tick()
    (card,) = world.line.tickets()
    assert (card.id, card.title, card.lane) == ("T-1", "Dark mode", "backlog")
    assert (world.vault / card.path).read_bytes() == b"---\r\nid: T-1\r\n---\r\n# Dark mode\r\n\r\nPlease.\r\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("[]", "[T-2"), "line 5: not valid YAML"),
        (CLEAN.replace("Export", '"Export'), "line 3: not valid YAML"),
        (CLEAN.replace("ready", "redy"), "line 4: There is no lane `redy`. Did you mean `ready`?"),
        (CLEAN.replace("after: []", "lane: done"), "line 5: `lane` is given twice"),
        (CLEAN.replace("after: []", "stray words"), "line 5: expected `key: value`"),
        ("---\nid: T-1\n", "line 1: the front matter that starts here has no closing"),
        (CLEAN + "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n", "line 8: a merge conflict"),
        (CLEAN.replace("Text", "Žoga").encode("cp1250"), "line 7: not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: not UTF-8"),
        (CLEAN + "x" * 1_000_000, "line 1: a note may hold at most"),
        (CLEAN.replace("[]", "[" * 9000 + "]" * 9000), "line 5: this value is nested too deeply"),
        (
            CLEAN.replace(
                "[]",
                "\n - &a [x, x]\n"
                + "".join(f" - &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefghi", "bcdefghij", strict=True)),
            ),
            "line 5: a value may hold at most 12 aliases",
        ),
    ],
    ids=range(12),
)
def test_an_unreadable_note_is_listed_with_file_line_and_cause_and_never_written(world, text, cause):
    card = only(world, text)
    before = (world.vault / card.path).read_bytes()
    assert card.id == "T-1"
    assert card.problem.startswith(f"tickets/T-1.md, {cause}")
    with pytest.raises(Exception, match=r"tickets/T-1\.md, line"):
        world.line.move("T-1", "idea")
    world.line.tick()
    assert (world.vault / card.path).read_bytes() == before
    assert world.model.asked == []


def test_missing_ids_and_cycles_are_explained_and_do_not_run(world):
    links = {1: "T-2", 2: "T-1", 3: "T-9", 4: "T-4"}
    write(world.vault, {f"tickets/T-{n}.md": f"---\nlane: ready\nafter: {after}\n---\n" for n, after in links.items()})
    world.line.tick()
    assert "T-1 → T-2 → T-1" in world.why("T-1")
    assert "T-9, which does not exist" in world.why("T-3")
    assert "T-4 → T-4" in world.why("T-4")
    assert world.model.asked == []


def test_the_index_reads_only_what_changed_and_is_disposable(world, monkeypatch):
    monkeypatch.setattr(index, "_RACY_SECONDS", -1)
    for title in "abc":
        world.line.add(title)
    world.line.tickets()
    read = []
    read_card = index.read_card
    monkeypatch.setattr(index, "read_card", lambda vault, path: read.append(path) or read_card(vault, path))
    path = world.vault / "tickets/T-2.md"
    stamp = path.stat()
    time.sleep(0.02)
    path.write_text(path.read_text().replace("title: b", "title: x"))
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    (world.vault / "tickets/T-3.md").unlink()
    assert [card.title for card in world.line.tickets()] == ["a", "x"]
    assert read == ["tickets/T-2.md"]
    (world.vault / ".shiftline/index.db").write_bytes(b"not a database" * 100)
    assert [card.title for card in world.line.tickets()] == ["a", "x"]
