"""Starts the line as service files do. The stored run goes on where it was, and its hook sees each write and edit."""

import json
import subprocess
import sys

from stage import HALF_FINISHED, git, output_of, shiftline, unpack, until

vault, model = unpack()
MODULE = [sys.executable, "-P", "-m", "shiftline"]

output_of(*MODULE, "tick", vault)
asked = [(turn, messages) for agent, turn, messages in model.asked if agent == "developer"]
assert [turn for turn, _ in asked] == list(range(2, len(HALF_FINISHED))), "a paid turn was asked for again"
assert "from set-up" in json.dumps(asked[-1][1]), "the workspace has lost what set-up installed"
ticket = shiftline("show", "T-5", "--json")
assert ticket["lane"] == "review" and [run["agent"] for run in ticket["runs"]].count("developer") == 1
changed = git("product", "diff", "--name-only", "main...shiftline/T-5").split()
assert changed == ["early.txt", "late.txt"], changed

uses = [json.loads(row) for row in (vault / ".shiftline/hook.log").read_text().splitlines()]
seen = [(use["tool_name"], use["tool_input"]["file_path"].rpartition("/")[2]) for use in uses]
wanted = [(tool.title(), given["path"]) for tool, given in HALF_FINISHED[2:] if "path" in given]
assert seen[-4:] == wanted, seen
assert uses[-4]["tool_input"]["content"] == "written after\n"
assert (uses[-3]["tool_input"]["old_string"], uses[-3]["tool_input"]["new_string"]) == ("written", "edited")

with subprocess.Popen([*MODULE, "run", vault], stdin=subprocess.DEVNULL) as engine:
    try:
        until(lambda: engine.poll() is not None or shiftline("status", "--json")["on_duty"])
        shiftline("approve", *[each["id"] for each in shiftline("inbox", "--json") if each["ticket"] == "T-5"])
        output_of(*MODULE, "tick", vault)
    finally:
        engine.terminate()
assert engine.returncode == 0
assert git("product", "show", "main:early.txt", "main:late.txt") == "edited before\nedited after\n"

output_of(*MODULE, "settle", vault)
diagnoses = [json.loads(row) for row in output_of(*MODULE, "doctor", vault).splitlines()]
assert diagnoses and all({"name", "state", "text", "detail"} <= set(each) for each in diagnoses)
# A later doctor may ask more of a model than this script can answer.
failed = [each for each in diagnoses if each["state"] == "failed" and "model" not in each["name"]]
assert not failed, failed
