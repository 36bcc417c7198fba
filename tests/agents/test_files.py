import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs import tool_results
from shiftline.agents.stops import Rejected
from shiftline.agents.tools.editing import EditedFile
from shiftline.context.compaction import label, written_paths
from shiftline.demo.server import Said, call
from shiftline.sandbox.files import FileRefused, Files
from shiftline.text import encoded_like, plain, readable, styled_like
from world import SUBMIT, commit, git, put, run, write

SOURCE = "def area(width, height):\n    return width * height\n\n\ndef half(width):\n    return width / 2\n"


def together(*calls):
    return Said([made for said in calls for made in said.calls])


def change(old, new, **more):
    return {"old": old, "new": new, **more}


def test_read_stops_at_end_and_an_unknown_argument_is_named_with_the_right_ones(world):
    commit(world.product, {"long.txt": "".join(f"line {n}\n" for n in range(1, 451))})
    lines, backwards, unknown, nested, handoff = tool_results(
        world,
        together(
            call("read", path="long.txt", end=45),
            call("read", path="long.txt", start=50, end=5),
            call("read", path="long.txt", limit=45),
            call("edit", path="long.txt", edits=[change("line 450", "", all=True)]),
            call("submit_work", summary="Did it.", caveats="None."),
        ),
    )
    assert lines.splitlines() == [f"{n}\tline {n}" for n in range(1, 46)]
    assert "`end` is before `start`" in backwards
    assert unknown == "Bad arguments: Unknown argument `limit`. Use: path, start, end."
    assert nested == "Bad arguments: Unknown argument `edits.0.all`. Use: path, old, new, replace_all."
    assert handoff.startswith("Not accepted: Unknown argument `caveats`. Use: summary, ")


def test_edits_across_files_are_all_made_or_none_and_keep_endings_marks_and_modes(world):
    commit(world.product, {"mixed.sh": "\ufeffone\r\ntwo\nthree\r\nfour\n", "dos.bat": "\ufeffa\r\nb\r\n"})
    edits = [change("one\ntwo\nthree", "one\n2\nthree\n3.5"), change("$", "%", path="calc.sh", replace_all=True)]
    _, read, missed, edited, _, _, stored = tool_results(
        world,
        together(
            run("chmod 755 mixed.sh dos.bat"),
            call("read", path="mixed.sh"),
            call("edit", path="mixed.sh", edits=[*edits, change("absent", "")]),
            call("edit", path="./mixed.sh", edits=edits),
            call("write", path="dos.bat", content="c\nd\n"),
            call("plan", items=["Look"]),
            run("test -x mixed.sh -a -x dos.bat && cat mixed.sh dos.bat"),
        ),
    )
    assert read == "1\tone\n2\ttwo\n3\tthree\n4\tfour"
    assert missed.startswith("No edit was made. Edit 3 of 3: `old` is not in mixed.sh.")
    assert edited == (
        "Edited ./mixed.sh:\n1\tone\n2\t2\n3\tthree\n4\t3.5\n5\tfour\n\n"
        "Edited calc.sh:\n1\tadd() { echo %((%1 + %2)); }"
    )
    assert stored == "\ufeffone\r\n2\nthree\r\n3.5\r\nfour\n\ufeffc\r\nd\n[exit 0]"
    assert "You have changed: mixed.sh, calc.sh, dos.bat" in world.model.asked[-1].last


def test_hooks_see_each_edit_and_one_that_is_blocked_blocks_all(world, tmp_path):
    world.hook(f"tee -a {tmp_path}/seen | grep -q forbidden && exit 2; exit 0")
    first = change("calculator", "sum", path="README.md")
    second = change("add", "forbidden", path="calc.sh", replace_all=True)
    blocked, edited = tool_results(world, together(call("edit", edits=[first, second]), call("edit", edits=[first])))
    seen = [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]
    assert [(use["tool_name"], use["tool_input"]["old_string"]) for use in seen] == [
        ("Edit", "calculator"),
        ("Edit", "add"),
        ("Edit", "calculator"),
    ]
    assert seen[1]["tool_input"]["replace_all"] is True
    assert blocked.startswith("Blocked by the operator's hook")
    # This hook watches reads too, so the result quotes nothing.
    assert edited == "Edited README.md, at line 1."


@pytest.mark.parametrize(
    ("old", "told"),
    [
        ("def half(size):\n    return size / 2", "nearest match is at line 5:\n4\t\n5\tdef half(width):\n6\t    ret"),
        ("\treturn width * height", "at line 2, and differs only in whitespace"),
        ("5\tdef half(width):", "Leave out the line numbers"),
        ("import os", "Nothing there is like it"),
        ("return width", "occurs 2 times in a.py, at line 2, 6."),
    ],
)
def test_a_miss_shows_the_nearest_lines_and_an_ambiguous_edit_shows_each_match(old, told):
    with pytest.raises(Rejected) as raised:
        EditedFile("a.py", SOURCE).replace(old, "", False)
    assert told in str(raised.value)


def test_the_result_shows_each_change_where_later_edits_have_moved_it():
    draft = EditedFile("a", "".join(f"<{n}>\n" for n in range(1, 101)))
    draft.replace("<80>", "late", False)
    draft.replace("<10>\n", "early\n" * 11, False)
    report = draft.report()
    assert "\n20\tearly\n21\t<11>" in report and "\n89\t<79>\n90\tlate\n" in report and "<50>" not in report


@given(st.lists(st.sampled_from(["a\n", "a\r\n", "b\n", "b\r\n", "\r", "\n", "c"])), st.text("ab\n"))
def test_restoring_line_endings_changes_nothing_else(pieces, text):
    stored = "".join(pieces)
    assert styled_like(stored, plain(stored)) == stored
    assert plain(styled_like(stored, text)) == text


def test_one_digit_changes_in_files_that_are_not_utf8_and_every_other_byte_is_merged_as_it_was(world):
    source = "# Café Müller\r\nprix = 1  # £\r\n".encode("latin-1")
    commit(world.product, {"a.ini": source, "b.ini": source, "crlf.txt": "one\r\n"})
    commit(world.product, {".gitattributes": "*.txt text eol=lf\n"})
    request = world.build(
        together(
            call("read", path="a.ini"),
            call("edit", path="a.ini", old="1  # £", new="2  # £"),
            call("write", path="b.ini", content="# Café Müller\nprix = 2  # £\n"),
            put("tests/test_price.sh", "grep -aq 'prix = 2' a.ini\n"),
            run("touch crlf.txt"),
        ),
        SUBMIT,
    )
    assert world.model.results()[0] == "1\t# Café Müller\n2\tprix = 1  # £"
    assert "+prix = 2  # £" in world.line.merges.reading(request).diff
    world.approve(request.id)
    assert git(world.product, "diff", "--name-only", "main^", "main").split() == [
        "a.ini",
        "b.ini",
        "tests/test_price.sh",
    ]
    assert {(world.product / name).read_bytes() for name in ("a.ini", "b.ini")} == {source.replace(b"1", b"2")}


@given(*[st.lists(st.sampled_from([b"a", b"\n", b"\r\n", b"\xe9", b"\xc3\xa9", b"\x81", b"\x80", b"\x93\xfa"]))] * 2)
def test_a_changed_digit_changes_one_byte_in_any_encoding(start, end):
    content = b"".join([*start, b"1", *end])
    assert encoded_like(content, readable(content).replace("1", "2")) == content.replace(b"1", b"2")


def test_new_text_takes_the_files_encoding_or_is_refused(tmp_path):
    write(tmp_path, {"latin": b"caf\xe9\n", "wide": "1\n".encode("utf-16"), "mixed": "čšž\n".encode() + b"\xe9\n"})
    files = Files(tmp_path, tmp_path)
    files.write("latin", "café\ncrème\n")
    files.write("mixed", "čšž\né\nć\n")
    for name, text in (("latin", "caf\ufffd\n"), ("latin", "café ✓\n"), ("wide", "2\n")):
        with pytest.raises(FileRefused, match="UTF-"):
            files.write(name, text)
    assert (tmp_path / "latin").read_bytes() == b"caf\xe9\ncr\xe8me\n"
    assert (tmp_path / "mixed").read_bytes() == "čšž\n".encode() + b"\xe9\n" + "ć\n".encode()


def test_a_write_that_fails_undoes_the_earlier_ones(tmp_path):
    (tmp_path / "a").write_text("before")
    with pytest.raises(OSError):
        Files(tmp_path, tmp_path).store({"a": "after", "a/b": "a file cannot hold this"})
    assert (tmp_path / "a").read_text() == "before"


def test_compaction_knows_the_files_of_an_edit_of_any_shape():
    def edit(**arguments):
        return {"name": "edit", "arguments": json.dumps(arguments)}

    assert label(edit(edits=[{"path": "./b"}, {}], path="a")) == "edit b a"
    assert written_paths(edit(edits="nonsense")) == written_paths(edit(edits=[1])) == []
