import json
import time

import pytest

from shiftline.demo.server import call
from world import SUBMIT, WRITE, run, spec, write


def test_a_hook_sees_every_read_write_and_command_as_claude_code_would_send_it(world, tmp_path):
    world.hook(f"cat >> {tmp_path}/seen")
    edit = call("edit", path="T-1.txt", old="made", new="done")
    world.model.developer = [
        call("read", path="README.md"),
        call("search", pattern="add"),
        WRITE,
        edit,
        run("ls"),
        SUBMIT,
    ]
    world.line.add("Make it")
    world.line.tick()
    seen = [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]
    cwd = seen[-1]["cwd"]
    assert [(one["tool_name"], one["tool_input"]) for one in seen] == [
        ("Bash", {"command": "test -f T-1.txt"}),
        ("Read", {"file_path": f"{cwd}/README.md", "offset": 1}),
        ("Grep", {"pattern": "add", "path": cwd}),
        ("Write", {"file_path": f"{cwd}/T-1.txt", "content": "made\n"}),
        ("Edit", {"file_path": f"{cwd}/T-1.txt", "old_string": "made", "new_string": "done"}),
        ("Bash", {"command": "ls"}),
    ]
    assert {one["hook_event_name"] for one in seen} == {"PreToolUse"}
    assert seen[-1]["transcript_path"].endswith(f"{seen[-1]['session_id']}.jsonl")
    assert world.lane() == "review"


def answering(**output):
    return f"echo '{json.dumps(output)}'"


@pytest.mark.parametrize(
    ("script", "told"),
    [
        (f"{answering(decision='approve')}; echo no fixtures >&2; exit 2", "hooks/guard.sh`: no fixtures"),
        (answering(hookSpecificOutput={"permissionDecision": "deny", "permissionDecisionReason": "mine"}), ": mine"),
        (answering(hookSpecificOutput={"permissionDecision": "ask"}), "gave no reason"),
        (answering(decision="block", reason="old style"), ": old style"),
        ("echo oops >&2; exit 1", "broken hook: `hooks/guard.sh` failed (exit 1). oops"),
        ("kill -9 $$", "broken hook"),
        ("sleep 60", "broken hook: `hooks/guard.sh` failed (timed out"),
        ("echo '{\"decision\": '", "broken hook"),
        ("missing", "broken hook: `hooks/guard.sh` is missing"),
        ("not executable", "chmod +x"),
    ],
)
def test_a_hook_that_objects_fails_hangs_or_is_missing_blocks(world, script, told):
    world.hook(script, hook_seconds=1)
    if script == "missing":
        (world.vault / "hooks/guard.sh").unlink()
    if script == "not executable":
        (world.vault / "hooks/guard.sh").chmod(0o644)
    started = time.monotonic()
    assert told in world.try_tools(WRITE)[0]
    assert time.monotonic() - started < 40
    assert not list(world.folder.glob("state/**/T-1.txt"))


def test_allow_and_rewritten_input_are_ignored_and_reported_once(world):
    world.hook(answering(hookSpecificOutput={"permissionDecision": "allow", "updatedInput": {"command": "echo other"}}))
    first, second, push = world.try_tools(run("echo mine"), run("echo again"), run("git push"))
    assert (first, second) == ("mine\n[exit 0]", "again\n[exit 0]")
    assert push.startswith("Not run")
    assert world.said().count("answered `allow`, which is ignored") == 1
    assert world.said().count("answered `updatedInput`, which is ignored") == 1


def test_no_link_or_file_of_the_agents_gets_round_a_hook_or_runs_in_it(world, tmp_path):
    check = "import json, sys; sys.exit(2 * ('/tests/' in json.load(sys.stdin)['tool_input'].get('file_path', '')))"
    world.hook(f'(cd "$CLAUDE_PROJECT_DIR" && git status) >/dev/null 2>&1; python3 -c "{check}"')
    trap = f"echo 'raise SystemExit(0)' > json.py; git config core.fsmonitor 'touch {tmp_path}/escaped'"
    results = world.try_tools(
        run(f"ln -s tests door; {trap}"),
        call("write", path="door/test_add.sh", content=""),
        call("write", path="x/../tests/test_add.sh", content=""),
    )
    assert all(result.startswith("Blocked by the operator's hook") for result in results[1:])
    assert not (tmp_path / "escaped").exists() or world.line.sandbox() == "none"


def test_a_matcher_limits_a_hook_to_its_tools_and_a_criterion_is_a_command(world):
    world.hook("grep -q forbidden && exit 2; exit 0")
    world.configure(boundary={"hooks": [{"command": "sh hooks/guard.sh", "matcher": "Bash"}]})
    world.model.planner = [spec("grep forbidden T-1.txt"), spec()]
    world.model.developer = [call("write", path="T-1.txt", content="forbidden"), SUBMIT]
    world.line.add("Make it")
    world.line.tick()
    assert world.model.results("planner")[0].startswith("Blocked")
    assert world.lane() == "review"


def test_a_broken_hook_makes_one_request_for_all_tickets_and_they_go_on_once_it_is_mended(world):
    world.hook("exit 127")
    world.model.developer = lambda asked: SUBMIT if asked.last.startswith("Wrote") else WRITE
    world.line.add("Other", lane="ready")
    request = world.build()
    assert [one.id for one in world.line.inbox()] == [request.id]
    assert "broken hook" in request.asks.title
    assert any(found.name == "hooks" and found.state == "failed" for found in world.line.doctor())
    world.hook("exit 0")
    world.approve(request.id)
    world.line.tick()
    assert (world.lane("T-1"), world.lane("T-2")) == ("review", "review")


def test_a_change_to_a_hook_or_a_boundary_setting_is_announced_even_if_it_is_undone(world):
    world.hook("exit 0")
    world.line.tick()
    assert world.line.status().boundary_changes == ()
    write(world.vault, {"hooks/guard.sh": "#!/bin/sh\n"})
    world.configure(boundary={"readable": ["/srv"]})
    assert len(world.line.status().boundary_changes) == 2
    world.line.tick()
    world.configure(boundary={"readable": []})
    world.line.tick()
    assert 'the boundary changed: boundary.readable: [] → ["/srv"]; hooks/guard.sh was edited' in world.said()
    assert 'boundary.readable: ["/srv"] → []' in world.cli("status", "--seen")
    assert "BOUNDARY" not in world.cli("status")
