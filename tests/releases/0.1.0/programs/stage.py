"""What the programs share: a scripted model, the stored vaults and the command. It imports nothing of Shiftline's."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ARCHIVE = Path(__file__).parents[1] / "vaults.tar.gz"
STORED_ADDRESS = "http://127.0.0.1:9/v1"
AGENTS = {"submit_spec": "planner", "submit_work": "developer", "submit_review": "reviewer"}
SUBMIT = ("submit_work", {"summary": "Did it."})
# The stored run of T-5 has been given the first two of these replies.
HALF_FINISHED = [
    ("write", {"path": "early.txt", "content": "written before\n"}),
    ("edit", {"path": "early.txt", "old": "written", "new": "edited"}),
    ("write", {"path": "late.txt", "content": "written after\n"}),
    ("edit", {"path": "late.txt", "old": "written", "new": "edited"}),
    ("write", {"path": "forbidden.txt", "content": "no\n"}),
    ("edit", {"path": "README.md", "old": "calculator", "new": "forbidden calculator"}),
    ("run", {"command": "cat installed/package.txt"}),
    SUBMIT,
]


def makes(name, text="made"):
    """A developer's replies for a file and its test."""
    test = {"path": f"tests/test_{name}.sh", "content": f"grep -q {text} {name}.txt\n"}
    return [("write", {"path": f"{name}.txt", "content": f"{text}\n"}), ("write", test), SUBMIT]


class Model:
    """Answers chat completions, streamed or not, from each agent's list of replies. `asked` has every request."""

    def __init__(self):
        self.planner, self.developer = [], HALF_FINISHED
        self.reviewer = [("submit_review", {"verdict": "pass", "findings": []})]
        self.asked, self.before = [], lambda agent, turn: None
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.model = self
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.address = f"http://127.0.0.1:{server.server_address[1]}/v1"

    def reply(self, body):
        tools = [tool["function"] for tool in body.get("tools", [])]
        agent = next((AGENTS[tool["name"]] for tool in tools if tool["name"] in AGENTS), None)
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        self.asked.append((agent, turn, body["messages"]))
        self.before(agent, turn)
        if agent:
            replies = getattr(self, agent)
            calls = [replies[min(turn, len(replies) - 1)]]
        else:
            # This is `doctor`, which wants to see tools used.
            required = [(tool["name"], tool["parameters"].get("required", [])) for tool in tools]
            calls = [] if turn else [(name, dict.fromkeys(keys, "README.md")) for name, keys in required]
        made = [
            {"id": f"call_{turn}_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
            for n, (name, given) in enumerate(calls)
        ]
        return {"role": "assistant", **({"content": None, "tool_calls": made} if made else {"content": "Done."})}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = self.server.model.reply(body)
        end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        head = {"id": "scripted", "created": 0, "model": body["model"]}
        usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
        if body.get("stream"):
            for index, call in enumerate(message.get("tool_calls", [])):
                call["index"] = index
            parts = [
                {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
                {"choices": [end | {"delta": {}}]},
                {"choices": [], "usage": usage},
            ]
            chunks = [json.dumps(head | {"object": "chat.completion.chunk"} | part) for part in parts]
            kind, text = "text/event-stream", "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
        else:
            whole = head | {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
            kind, text = "application/json", json.dumps(whole)
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


def enter(folder):
    """Work in this folder, with none of the user's state or git settings."""
    os.chdir(folder)
    os.environ |= {"XDG_STATE_HOME": f"{folder}/state", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def unpack(name="vault"):
    """Unpacks the archive in the folder that the program was given. The model's address is changed.

    The scripted model of this release cannot play the tester, so its note is added and deleted, which turns it off.
    """
    folder, model = Path(sys.argv[1]).resolve(), Model()
    enter(folder)
    subprocess.run(["tar", "-xzmf", ARCHIVE, "--no-same-owner"], check=True)
    replace_in(folder / name / "shiftline.toml", STORED_ADDRESS, model.address)
    write(folder / name, {"agents/tester.md": "You test.\n"})
    git(folder / name, "add", "agents/tester.md")
    git(folder / name, "commit", "-qm", "Add a tester", "agents/tester.md")
    git(folder / name, "rm", "-q", "agents/tester.md")
    git(folder / name, "commit", "-qm", "Do without a tester", "agents/tester.md")
    os.environ["SHIFTLINE_VAULT"] = str(folder / name)
    return folder / name, model


def replace_in(file, old, new):
    assert old in file.read_text(), f"{file} lacks {old}"
    file.write_text(file.read_text().replace(old, new))


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


def output_of(*argv, codes=(0,)):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode in codes and "Traceback" not in done.stderr, (
        argv,
        done.returncode,
        done.stdout,
        done.stderr,
    )
    return done.stdout


def shiftline(*args, codes=(0,)):
    printed = output_of(Path(sys.executable).with_name("shiftline"), *args, codes=codes)
    return json.loads(printed) if "--json" in args else printed


def git(folder, *args):
    return output_of("git", "-C", folder, "-c", "user.name=Operator", "-c", "user.email=operator@example.com", *args)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
