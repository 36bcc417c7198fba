"""An outside agent that follows a script, on the bare wire. Each step is a shell command, an update or a request."""

import json
import subprocess
import sys
from pathlib import Path

turns = iter(json.loads(Path(sys.argv[1]).read_text()))
OPTIONS = [
    {"optionId": f"my-{kind}", "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]


def send(**message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def take(step):
    if isinstance(step, str):
        subprocess.run(step, shell=True, stdout=subprocess.DEVNULL)
    elif "sessionUpdate" in step:
        send(method="session/update", params={"sessionId": "s", "update": step})
    else:
        send(
            id="ask",
            method="session/request_permission",
            params={"sessionId": "s", "toolCall": step, "options": OPTIONS},
        )
        with Path("answers.txt").open("a") as file:
            print(json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"], file=file)


for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "session/prompt":
        for step in next(turns, []):
            take(step)
    if "id" in message:
        results = {"initialize": {"protocolVersion": 1}, "session/new": {"sessionId": "s"}}
        send(id=message["id"], result=results.get(message["method"], {"stopReason": "end_turn"}))
