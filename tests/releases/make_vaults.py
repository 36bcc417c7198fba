"""Stores two vaults with their products and state, and the shapes that the release's programs are given.

Run `python tests/releases/make_vaults.py` on the release's code, once its `programs` folder is written.
It needs bubblewrap. A stored release is never made again.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from shiftline.line import Line

PROGRAMS = Path(__file__).resolve().parent / version("shiftline") / "programs"
sys.path.insert(0, str(PROGRAMS))

import stage  # noqa: E402

PRODUCT = {
    "README.md": "A calculator.\n",
    "AGENTS.md": "Write POSIX shell.\n",
    "calc.sh": "add() { echo $(($1 + $2)); }\n",
    "tests/run.sh": 'set -e\ntest -f installed/package.txt\nfor test in tests/test_*.sh; do sh "$test"; done\n',
    "tests/test_add.sh": '. ./calc.sh\n[ "$(add 2 3)" = 5 ]\n',
}
SETUP = "mkdir -p installed && echo from set-up >installed/package.txt"
HOOK = """#!/bin/sh
tee -a .shiftline/hook.log | grep forbidden >/dev/null && { echo 'That is not allowed.' >&2; exit 2; }
exit 0
"""
# Nothing may expire, however long after the release the vaults are opened.
SETTINGS = """
[[boundary.hooks]]
command = "hooks/guard.sh"
matcher = "Write|Edit"

[models.default.price]
input = 1
output = 2

[clock]
keep_awake = false

[memory]
episode_days = 36500
unused_days = 36500

[retention]
transcript_days = 36500
workspace_days = 36500

[[auto_merge]]
name = "texts"
paths = ["*.txt", "tests/**"]
enabled = false
"""
NOTES = {
    "decisions/D-1.md": "---\ntitle: Sums are exact\nstatus: accepted\n---\nNobody checks them by hand.\n",
    "decisions/D-2.md": "---\ntitle: Halves round up\nstatus: accepted\nparent: D-1\n---\nAs at school.\n",
    "drafts/notes.md": "---\ntitle: Notes\nclaims: {D-2.status: open}\n---\nHow halves round is undecided.\n",
    "skills/release/SKILL.md": "---\nname: release\ndescription: Use for a release\n---\nTag it.\n",
    "drafts/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Use to tidy up\n---\nSort it.\n",
    "archive/rules/old.md": "---\ntitle: An old rule\n---\nIndent with spaces.\n",
}
AGENT = """import json
import sys
from pathlib import Path

FILES = {"outside.txt": "made\\n", "tests/test_outside.sh": "test -f outside.txt\\n"}
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
RESULTS = {"initialize": {"protocolVersion": 1}, "session/new": {"sessionId": "s"}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "session/prompt":
        for path, text in FILES.items():
            call = {"toolCallId": path, "kind": "edit", "rawInput": {"file_path": path, "content": text}}
            asked = {"sessionId": "s", "toolCall": call, "options": OPTIONS}
            send(id=path, method="session/request_permission", params=asked)
            if json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"] == "allow_once":
                Path(path).write_text(text)
        said = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Made it."}}
        send(method="session/update", params={"sessionId": "s", "update": said})
    if "id" in message:
        send(id=message["id"], result=RESULTS.get(message["method"], {"stopReason": "end_turn"}))
"""


def start(vault, product, files, model):
    stage.write(product, files)
    stage.git(product, "init", "-q", "-b", "main", "--template=")
    stage.git(product, "add", "--all")
    stage.git(product, "commit", "-qm", "Add two numbers")
    flags = ["--model", "openai/scripted", "--api-base", model.address, "--check", "sh tests/run.sh", "--setup", SETUP]
    stage.shiftline("init", vault, "--repo", product, *flags, "--yes")
    stage.write(vault, {"hooks/guard.sh": HOOK, "shiftline.toml": Path(vault, "shiftline.toml").read_text() + SETTINGS})
    Path(vault, "hooks/guard.sh").chmod(0o755)
    return Line(Path(vault))


def make_vault(model):
    """T-1 is merged, T-2 and T-3 wait for review, T-4 asks a question, and T-5 is half built."""
    line = start("vault", "product", PRODUCT, model)
    stage.write("vault", NOTES)
    criteria = [{"text": "It is there", "check": "test -f one.txt"}]
    model.planner = [
        ("propose_fact", {"subject": "shell.name", "value": "sh", "note": "The check starts with it."}),
        ("submit_spec", {"spec": "Make the file.", "criteria": criteria, "files": ["one.txt", "tests/test_one.sh"]}),
    ]
    model.developer = stage.makes("one")
    line.add("Make the first file", body="Halves round up in it. See [[D-2]].", decision="D-2")
    line.tick()
    line.approve(line.requests("T-1")[-1].id)
    line.approve("F-1")
    passes, finding = model.reviewer, {"path": "two.txt", "line": 1, "text": "This could say more."}
    for title, developer, reviewer in [
        ("Make a second", stage.makes("two"), [("submit_review", {"verdict": "pass", "findings": [finding]})]),
        ("Make a third", [stage.makes("three")[0], stage.SUBMIT], passes),
        ("Paint it", [("ask", {"question": "Which colour?"})], passes),
    ]:
        model.developer, model.reviewer = developer, reviewer
        line.add(title, lane="ready")
        line.tick()
    model.developer = stage.HALF_FINISHED
    model.before = lambda agent, turn: turn == 1 and line.pause()
    line.add("Write and edit two files", lane="ready")
    line.tick()
    line.resume()
    line.close()


def make_outside_vault(model):
    line = start("outside-vault", "outside-product", PRODUCT | {"tools/agent.py": AGENT}, model)
    stage.write("outside-vault", {"agents/developer.md": "---\ncommand: python3 tools/agent.py\n---\nBuild.\n"})
    stage.replace_in(Path("outside-vault/shiftline.toml"), "[boundary]\n", '[boundary]\nsandbox = "none"\n')
    stage.replace_in(Path("outside-vault/shiftline.toml"), "enabled = false", "enabled = true")
    line.add("Make a file", lane="ready")
    line.close()


def pack(folder, model):
    """Without what names this machine: the register of products, logs, and the sandbox's list of users."""
    for vault in ("vault", "outside-vault"):
        stage.replace_in(folder / vault / "shiftline.toml", model.address, stage.STORED_ADDRESS)
    for path in [*folder.glob("state/*/products"), *folder.rglob(".git/logs"), *folder.glob("*/.git/hooks")]:
        shutil.rmtree(path)
    for path in [*folder.glob("*/.shiftline/*.log"), *folder.glob("state/*/*/passwd"), *folder.glob("state/*/*/group")]:
        path.unlink()
    stage.write(folder, {"incoming/adr/0007-use-tabs.md": "# 7. Use tabs\n\n## Status\n\nAccepted\n"})
    anonymous = ["--owner=0", "--group=0", "--numeric-owner", "--sort=name"]
    subprocess.run(["tar", "-czf", stage.ARCHIVE, *anonymous, *sorted(os.listdir(folder))], check=True)  # noqa: PTH208


if __name__ == "__main__":
    if stage.ARCHIVE.exists():
        sys.exit(f"{stage.ARCHIVE} is already stored.")
    os.environ |= {"PATH": os.defpath, "LOGNAME": "operator"}
    with tempfile.TemporaryDirectory() as name:
        stage.enter(name)
        scripted = stage.Model()
        make_vault(scripted)
        make_outside_vault(scripted)
        pack(Path(name), scripted)
        os.chdir(PROGRAMS)
    for program in ("python", "declarations", "commands", "assistant"):
        with tempfile.TemporaryDirectory() as name:
            subprocess.run([sys.executable, f"{program}.py", name], check=True, env=os.environ | {"RECORD_SHAPES": "1"})
