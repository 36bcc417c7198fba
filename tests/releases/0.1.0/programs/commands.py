"""Uses every command and flag as a shell script would, and reads every field of the JSON."""

import csv
import os
import re
import shlex

from shapes import Shapes
from stage import git, shiftline, unpack, write

vault, model = unpack()
saw = Shapes("commands", keys_are_fields=True)


def ask(command, codes=(0,)):
    label = re.sub(r"R-\d+", "REQUEST", command.replace(model.address, "ADDRESS"))
    return saw(label, shiftline(*shlex.split(command), "--json", codes=codes))


assert shiftline("--version").strip()
usage = shiftline("--help")
assert all(flag in usage for flag in ("--read-only", "--install-completion", "--show-completion"))
assert "--headless" in shiftline("demo", "--help")
shiftline("no-such-command", codes=[2])
shiftline("show", "T-99", codes=[1])

assert [ticket["id"] for ticket in ask("list --lane review --vault vault")] == ["T-2", "T-3"]
assert ask("show T-1")["lane"] == "done"
requests = {request["ticket"]: request["id"] for request in ask("inbox")}
assert "+made" in ask(f"show {requests['T-2']} --whole")["diff"]
assert ask("show D-2")["status"] == "accepted"
assert ask("show drafts/notes.md")["body"]
run = ask("post T-5 'Keep it short.'")["run"]
assert len(ask(f"context {run}")["turns"]) == 2 and ask(f"context {run} --turn 1")["turns"]
assert "assistant" in [message["role"] for message in ask(f"log {run}")]
ask("stop T-5")
assert ask("move T-5 dropped")["lane"] == "dropped"
added = ask("add Later --lane backlog --body Text. --after T-2 --after T-3 --decision D-1 --priority low")
assert (added["after"], added["decision"], added["priority"]) == (["T-2", "T-3"], "D-1", "low")

assert len(ask("search halves --limit 1")) == 1
assert ask("facts")[0]["id"] == "F-1"
assert ask("retract F-1 --why Wrong.")["state"] == "retracted"
assert len(ask("decisions")) == 2 and ask("decisions D-1")["tickets"]
assert len(ask("skills")) == 2
ask("skills tidy --adopt")
assert "decisions/D-2.md" in ask("brief planner T-1")["sources"]
assert ask("restore rules/old.md")["path"] == "rules/old.md"
assert (vault / ask("import incoming")[0]["target"]).is_file()

assert ask(f"comment {requests['T-2']} two.txt:1 'Say more.'") == [{"path": "two.txt", "line": 1, "text": "Say more."}]
assert ask(f"comment {requests['T-2']} two.txt:1 --drop") == []
assert ask("take T-3 --into product")["branch"] == "shiftline/T-3"
assert ask("pause")["engine"] == "paused"
shiftline("run", "--detach", "--take-over")
try:
    assert ask(f"answer {requests['T-4']} Blue.")["reply"] == "Blue."
    assert ask(f"reject {requests['T-3']} --why No.")["verdict"] == "rejected"
    assert ask(f"approve {requests['T-2']}")["outcome"] == "done" and git("product", "show", "main:two.txt") == "made\n"
    assert ask("revert T-2 --why 'Not yet.'")["outcome"] == "done"
    prune = ask("prune T-1")["id"]
    assert len(ask(f"approve {prune} {shiftline('prune', 'T-2', '--json')['id']}")) == 2
finally:
    assert ask("stop")["on_duty"] is False
for ticket in ("T-3", "T-4"):
    shiftline("move", ticket, "backlog")
assert ask("resume")["engine"] == "stopped"
assert ask("tick --take-over")["worked"] is False

assert ask("policy")[0]["name"] == "texts"
ask("policy --paths '*.txt' --paths 'tests/**' --max-lines 50 --label small")
shiftline("policy", "texts", "--resume", codes=[1])
ask("status --seen")
assert ask("report")["by_hand"] == 2
ask("report --since 2d --until today --by day")
saw("report --csv", dict.fromkeys(next(csv.reader(shiftline("report", "--csv").splitlines()))))
assert len(ask("bus T-1 --last 2")) == 2
assert "Merged" in [event["type"] for event in ask("log --last 0")]

os.environ["PATH"] = os.defpath
assert "-m shiftline tick" in shiftline("service", "cron")
shiftline("backup", "saved.tar.gz")
shiftline("backup", "saved.tar.gz", "--restore", "copy")
assert (vault.parent / "copy/tickets/T-1.md").is_file()

write(vault, {"tickets/copy.md": (vault / added["path"]).read_text()})
assert "ok" in [each["state"] for each in ask("doctor --renumber --unattended --notify", codes=[0, 1])]
assert f"id: {added['id']}\n" not in (vault / "tickets/copy.md").read_text()
flags = f"--model openai/scripted --api-base {model.address} --check true --check 'sh tests/run.sh' --setup true"
proposal = ask(f"init new --repo product {flags} --base main --yes")
assert list(proposal["checks"].values()) == ["true", "sh tests/run.sh"]
saw.compare()
