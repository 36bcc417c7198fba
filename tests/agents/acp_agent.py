"""An outside agent that follows a script, on the bare wire. A step is a shell command, update, request or error.

With $LOGIN_BEFORE, it refuses that method until it has been logged in, as codex-acp does.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

turns = iter(json.loads(Path(sys.argv[1]).read_text()))
OPTIONS = [
    {"optionId": f"my-{kind}", "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]
METHODS = [
    {"id": "browser", "name": "Log in with a browser"},
    {"id": "other-api-key", "name": "Use OTHER_API_KEY", "type": "env_var", "vars": [{"name": "OTHER_API_KEY"}]},
    {"id": "own-api-key", "name": "Use OWN_API_KEY", "type": "env_var", "vars": [{"name": "OWN_API_KEY"}]},
]
RESULTS = {
    "initialize": {"protocolVersion": 1, "authMethods": METHODS},
    "authenticate": {},
    "session/new": {"sessionId": "s"},
}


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


def error_for(method, params):
    if method == "authenticate":
        assert params["methodId"] != "browser", "nobody is there to use a browser"
        if os.environ.get(params["methodId"].upper().replace("-", "_")) != "a-valid-key":
            return {"code": -32603, "message": "Internal error", "data": "The key is not set."}
        del os.environ["LOGIN_BEFORE"]
    if method == os.environ.get("LOGIN_BEFORE"):
        return {"code": -32000, "message": "Authentication required"}
    for step in next(turns, []) if method == "session/prompt" else ():
        if isinstance(step, dict) and "code" in step:
            return step
        take(step)


for line in sys.stdin:
    message = json.loads(line)
    if error := error_for(message["method"], message.get("params")):
        send(id=message["id"], error=error)
    elif "id" in message:
        send(id=message["id"], result=RESULTS.get(message["method"], {"stopReason": "end_turn"}))
