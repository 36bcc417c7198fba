import os
import time
from itertools import islice

import pytest

from shiftline import ShiftlineError
from shiftline.vault import index
from shiftline.vault.tickets import read_card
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
    assert [(card["id"], card["problem"]) for card in world.view("list", "--json")] == [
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


@pytest.mark.parametrize(
    ("fields", "meant"),
    [
        ("lane: ready\ndepends_on: [T-2]", "after"),
        ("lane: ready\nafter: []\nblockedBy:\n  - '[[T-2]]'", "after"),
        ("afer: T-2", "after"),
        ("priorty: P1", "priority"),
        ("priority: normal\nprio: High", "priority"),
        ("status: ready", "lane"),
        ("lanes: ready", "lane"),
        ("label: client", "labels"),
        ("part-of: T-2", "part_of"),
        ("status: waiting on Ann\nfiled: 2025-01-02\nline: 12\nlang: sl\nplan: pro\nowner: Sam\ntags: [a]", None),
        ("dependencies: [requests]\nrelated: [T-2]\nblocked_by: legal\nexpected: May\nresource: db", None),
        ("requires: Python 3.12\nneeds: 2 reviewers", None),
        ("depends_on: [2, 3]", "after"),
        ("lane: idea\nstatus: ready", None),
        ("lane: done\ndepends_on: [T-2]", None),
    ],
)
def test_a_key_that_was_meant_as_a_field_holds_the_ticket_and_any_other_is_free(tmp_path, fields, meant):
    write(tmp_path, {"T-1.md": f"---\n{fields}\n---\n"})
    problem = read_card(tmp_path, "T-1.md").problem
    assert f"Did you mean `{meant}`?" in problem if meant else problem is None


def test_a_ticket_with_a_misnamed_key_is_not_built(world):
    write(world.vault, {"tickets/T-1.md": CLEAN.replace("after: []", "depends_on: [T-2]")})
    assert "line 5: there is no field `depends_on`" in world.cli("tick") and not world.model.asked


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (CLEAN.replace("id: ", "id:\xa0"), "no-break space"),
        (CLEAN.replace("lane:", "lane\xa0:"), "no-break space"),
        (CLEAN.replace("ready", "ready\u200b"), "zero width space"),
        (CLEAN + "## Criteria\n- Made `test\xa0-f a`\n", "`test<U+00A0>-f a` holds a no-break space"),
        (CLEAN + "## Criteria\n- Made `test \u2013f a`\n", "en dash"),
        (CLEAN + "## Criteria\n- Shown\xa0`grep '10\xa0€' a`\n", None),
        (CLEAN.replace("after: []", "labels:\xa0[a]"), None),
    ],
)
def test_a_pasted_character_that_looks_ordinary_is_named(tmp_path, text, named):
    write(tmp_path, {"T-1.md": text})
    card = read_card(tmp_path, "T-1.md")
    assert named in card.problem if named else card.problem is None and card.labels in ((), ("a",))


@pytest.mark.parametrize("typed", ['tests = "sh\xa0tests/run.sh"', 'tests\xa0= "sh tests/run.sh"'])
def test_a_no_break_space_in_the_config_is_named(world, typed):
    config = world.vault / "shiftline.toml"
    config.write_text(config.read_text().replace('tests = "sh tests/run.sh"', typed))
    with pytest.raises(ShiftlineError, match="no-break space"):
        world.line.config()


def test_files_that_the_line_does_not_read_are_reported_and_attachments_are_not(world):
    files = ["tickets/note.txt", "agents/security.md", "rules/style.markdown"]
    quiet = ["tickets/my log.txt", "tickets/shot.png", "tickets/.T-1.md.swp", "agents/README.md"]
    write(
        world.vault, dict.fromkeys([*files, *quiet], "Words.\n") | {"tickets/T-1.md": CLEAN + "[Log](my%20log.txt)\n"}
    )
    assert {text.partition(" is not read")[0] for text in world.line.unread_files()} == set(files)
    assert "tickets/note.txt is not read" in world.view("list")
    assert any(found.state == "warning" and "security.md" in found.text for found in islice(world.line.doctor(), 6))
