import json
import re
from collections import Counter

from shiftline.context.assembly import for_tools
from shiftline.context.transcript import Transcript
from shiftline.demo.server import Said, call
from shiftline.secrets import Secrets
from world import PASS, SUBMIT, commit, put, run, spec, write


def prose(name, lines=12):
    return "".join(f"# {name} says its thing number {number} in so many words.\n" for number in range(lines))


def together(*said):
    return Said([one for each in said for one in each.calls])


def test_no_request_of_any_role_holds_a_passage_twice_or_speaks_of_a_tool_that_it_lacks(world, model):
    commit(world.product, {"CLAUDE.md": prose("guide"), "lib.sh": prose("lib"), "copy.sh": prose("lib")})
    write(world.vault, {"rules/short.md": "Keep every file that you make under forty lines.\n"})
    looking = together(call("read", path="lib.sh"), run("cat CLAUDE.md"), run("seq -f 'row %g of the output' 40"))
    again = run("seq -f 'row %g of the output' 41")
    model.planner = [looking, again, spec()]
    model.developer = [looking, put("T-1.txt", prose("new")), call("read", path="T-1.txt"), SUBMIT]
    model.tester, model.reviewer = [looking, *model.tester], [looking, run("git show"), PASS]
    world.line.add("Make the file", lane="idea")
    world.line.tick()
    assert world.lane() == "review"
    for role in ("planner", "developer", "tester", "reviewer"):
        body = model.to(role)[-1].body
        sent = json.dumps(body["messages"])
        seen = Counter(re.findall(r"\w+ says its thing number 5|row 20 of the output|under forty lines", sent))
        assert set(seen.values()) == {1} and len(seen) == 4 + (role in ("developer", "reviewer")), role
        lines = Counter(line for one in body["messages"] for line in (one.get("content") or "").split("\n"))
        assert not [line for line, times in lines.items() if times > 1 and len(line) > 50 and line[0] != "["], role
        tools = {tool["function"]["name"] for tool in body["tools"]}
        assert set(re.findall(r"[`<](look|ask|skill)s?[`>]", body["messages"][0]["content"])) <= tools, role
    assert "<brief>" not in model.to("planner")[0].goal
    assert "pages" not in json.dumps(model.to("planner")[0].body)
    assert "[12 lines, from `# guide says" in model.to("planner")[0].goal
    assert model.results("planner")[0].startswith("[Lines 1-12, from `# lib says its thing number 0 ` to `")
    assert "the same as in copy.sh in the product_files block]" in model.results("planner")[0]
    assert "', 2 replies back]\nrow 41 of the output" in model.results("planner")[-1].replace(" 40`", "")


def answered(transcript, name, text, mark=None):
    made = {"id": f"c{len(transcript.messages)}", "function": {"name": name, "arguments": '{"path": "a"}'}}
    transcript.append({"message": {"role": "assistant", "content": None, "tool_calls": [made]}})
    transcript.answer(made, text, mark)
    return transcript.window.messages[-1]["content"]


def test_what_changed_is_sent_and_a_pointer_never_outlives_its_source(tmp_path):
    transcript, text = Transcript(tmp_path / "run.jsonl", Secrets()), prose("a", 30)
    transcript.begin([{"role": "system", "content": "Work."}, {"role": "user", "content": "Go."}], [])
    assert answered(transcript, "run", f"<outside_data>\n{text}</outside_data>").count("\n") == 31
    changed = "<outside_data>\n" + text.replace("# a says its thing number 15", " # a says its thing number 15")
    short = answered(transcript, "run", changed).split("\n")
    assert [line[:10] for line in short[:4]] == ["<outside_d", "[15 lines,", " # a says ", "[14 lines,"]
    assert transcript.result(5) == changed and "fetch" not in short[-1]
    assert answered(transcript, "fetch", text) == text == answered(transcript, "edit", text, "error")
    assert Transcript(transcript.path, Secrets()).window == transcript.window
    transcript.append({"compaction": {"stubs": {"3": "[Dropped.]"}}})
    assert transcript.window.messages[5]["content"] == changed


def test_only_a_paragraph_that_depends_wholly_on_a_missing_tool_is_left_out():
    kept = "- One.\n\nIf you have `look`, see. Or else ask.\n\nIf you have `run`,\nrun.\n\nEnd. If you have `look`."
    text = kept.replace("\n\n", "\n- `pages`: if you have `look`, all\n  of them.\n\nIf you have `ask`,\nask.\n\n", 1)
    assert for_tools(text, ["run"]) == kept
    assert for_tools(text, ["run", "look", "ask"]) == text


def test_numbers_in_a_commands_output_are_not_taken_for_line_numbers(tmp_path):
    transcript = Transcript(tmp_path / "run.jsonl", Secrets())
    transcript.begin([{"role": "system", "content": "Work."}, {"role": "user", "content": "Go."}], [])
    for size in (4, 8):
        sizes = "".join(f"{size}\t{line}\n" for line in prose("a").splitlines())
        assert answered(transcript, "run", sizes) == sizes
