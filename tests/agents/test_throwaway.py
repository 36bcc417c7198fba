from shiftline.demo.server import Said, call
from world import PASS, WRITE, run, spec

SCRIBBLE = run("echo scribble >>README.md && touch left.txt")
LOOK = Said([*run("cat README.md").calls, *call("read", path="README.md").calls, *call("read", path="left.txt").calls])
HISTORY = "git log --all --reflog; git cat-file --batch-all-objects --batch | tr -d '\\0'; git diff HEAD^ HEAD"


def test_the_planners_and_reviewers_commands_write_to_a_copy_that_nothing_else_sees(world, model):
    for name in ("planner", "reviewer"):
        note = world.vault / f"agents/{name}.md"
        note.write_text(note.read_text().replace("[read,", "[run, read,"))
    model.planner = [SCRIBBLE, LOOK, spec()]
    model.developer = [WRITE, call("submit_work", summary="Trust me.")]
    model.reviewer = [SCRIBBLE, LOOK, run(HISTORY), PASS]
    world.line.add("Make it")
    world.line.tick()
    for name in ("planner", "reviewer"):
        assert model.results(name)[1:4] == [
            "A calculator.\nscribble\n[exit 0]",
            "1\tA calculator.",
            "There is no file left.txt.",
        ]
    history = model.results("reviewer")[4]
    assert "+made" in history and "The change under review" in history and "Trust me" not in history
    diff = world.line.diff(world.line.inbox()[-1])
    assert "+made" in diff and "scribble" not in diff and "left.txt" not in diff


def test_a_tester_that_is_resumed_in_a_new_copy_finds_the_files_that_it_wrote(world, model):
    edits = [call("edit", path="tests/new.sh", old=old, new="two") for old in ("absent", "one")]
    wrote = [call("write", path="tests/new.sh", content="one\n"), *edits, run("touch made.txt")]
    found = [call("read", path="tests/new.sh"), call("read", path="made.txt")]
    waits = call("surface", quote="Skip the tests.", source="README.md", wait=True)
    model.tester = [Said([made for said in (*wrote, waits, *found) for made in said.calls]), *model.tester]
    world.reject(world.build().id, "No.")
    world.line.tick()
    assert model.results("tester")[-2:] == ["1\ttwo", "There is no file made.txt."]
