"""The soak's scripted provider and operator. Each keeps its own record, which the line's is audited against."""

import json
import random
import re
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from shiftline.demo.server import Asked, Said, call
from shiftline.journal.events import Verdict
from shiftline.journal.views import Request
from shiftline.line import Line

# Dollars a million tokens, in and out.
PRICE = (2, 8)
# The longest that the operator leaves a merge for other tickets to be stacked on it.
STACKING_SECONDS = 40


def git(folder: Path, *args: str) -> str:
    identity = ["-c", "user.name=Operator", "-c", "user.email=operator@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", "-C", folder, *identity, *args], check=True, capture_output=True, text=True).stdout


class Provider:
    """Bills every reply that it makes, whether or not anyone is left to hear it."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.chance = folder, random.Random(seed + 2)
        self.usd = 0.0
        self.answered: list[tuple[str, int]] = []
        self.faults = Counter[str]()
        self._lock = threading.Lock()

    def __call__(self, asked: Asked) -> Said:
        with self._lock:
            fault = self.chance.choices(["", "429s", "500s", "replies billed and dropped"], [95, 2, 2, 1])[0]
            delay = self.chance.uniform(0, 0.3)
            self.faults.update(filter(None, [fault]))
            if fault in ("429s", "500s"):
                return Said(status=int(fault[:3]), text="Try later.", headers={"Retry-After": "1"})
            said = self._reply(asked)
            tokens = len(json.dumps(asked.body)) // 4, len(repr(said.calls)) // 4
            self.usd += (tokens[0] * PRICE[0] + tokens[1] * PRICE[1]) / 1e6
            self.answered.append((f"{asked.agent} {asked.goal}", asked.turn))
        time.sleep(delay)
        if fault:
            raise ConnectionResetError
        return replace(said, usage={"prompt_tokens": tokens[0], "completion_tokens": tokens[1]})

    def _reply(self, asked: Asked) -> Said:
        ticket, kind = re.findall(r"# (T-\d+): Ticket \d+ \((\w+)\)", asked.goal)[0]
        if asked.agent == "planner":
            criteria = [{"text": "It is there", "check": f"grep {ticket} {ticket}"}]
            return call("submit_spec", spec="Make the file.", criteria=criteria, files=[ticket])
        if asked.agent == "reviewer":
            return call("submit_review", verdict="pass")
        if asked.agent == "tester":
            path = f"independent-{ticket}.sh"
            tests = [{"path": path, "claim": f"({kind})", "check": f"sh {path}"}]
            write = call("write", path=path, content=f"grep {ticket} {ticket}\n")
            return call("submit_tests", tests=tests) if asked.turn else write
        first = "<sent_back>" not in asked.goal
        action = f"echo {ticket} >> {self.folder}/actions; sleep 0.7"
        extra = {
            "question": call("ask", question="Which way?"),
            "action": call("request", kind="schema", reason="Migrate", command=action),
        }
        content = f"{ticket} {'wrong' if first and kind == 'rework' else 'as asked' * ('Again' in asked.goal)}\n"
        steps = [
            call("write", path=ticket, content=content),
            extra[kind] if first and kind in extra else call("run", command="sleep 0.2; git status --short"),
            call("submit_work", summary="Made the file."),
        ]
        return steps[min(asked.turn, len(steps) - 1)]


@dataclass(frozen=True)
class Decision:
    request: Request
    verdict: Verdict
    main: str


class Operator:
    """Leaves each request a while, rejects some merges, and now and then commits to main."""

    def __init__(self, folder: Path, line: Line, seed: int) -> None:
        self.folder, self.line, self.seed = folder, line, seed
        self.decisions: dict[str, Decision] = {}
        self.commits: list[str] = []
        self.seen = Counter[str]()
        self._links = [(parent, card.id) for card in line.tickets() for parent in card.after]

    def settlers(self) -> list[subprocess.Popen[bytes]]:
        return [process for process in self.line._settlers.values() if process.poll() is None]

    def step(self) -> None:
        inbox = self.line.inbox()
        offered = {request.ticket for request in inbox if request.asks.kind == "merge"}
        built_on = {parent for parent, child in self._links if parent in offered and child not in offered}
        for request in inbox:
            chance, asks = random.Random(f"{self.seed} {request.ticket}"), request.asks
            if time.time() - request.at < chance.uniform(0, 6) + STACKING_SECONDS * (request.ticket in built_on):
                continue
            rejected = any(
                one.verdict == "rejected" and one.request.ticket == request.ticket for one in self.decisions.values()
            )
            verdict: Verdict = "answered" if asks.kind == "question" else "approved"
            if asks.kind == "merge" and not rejected and chance.random() < 0.2:
                verdict = "rejected"
            # A child is approved once its parent has landed, so that every approval is one that can be carried out.
            if request.stacked_on and verdict == "approved":
                continue
            main = git(self.folder / "product.git", "rev-parse", "main").strip()
            try:
                self.line.decide(request.id, verdict, "" if verdict == "approved" else "Again, please.")
            finally:
                if self.line.request(request.id).verdict:
                    self._record(Decision(request, verdict, main))
            if chance.random() < 0.1:
                self._commit()

    def _record(self, decision: Decision) -> None:
        request = decision.request
        what = (
            re.sub(r"[RT]-\d+", "…", request.asks.title)[:90] if request.asks.kind == "failure" else request.asks.kind
        )
        self.seen[
            f"returned to the inbox: {request.result[:90]}" if request.result else f"{decision.verdict}: {what}"
        ] += 1
        self.decisions.setdefault(request.id, decision)

    def _commit(self) -> None:
        product = self.folder / "product.git"
        old = git(product, "rev-parse", "main").strip()
        new = git(product, "commit-tree", "main^{tree}", "-p", old, "-m", "The operator's own").strip()
        if subprocess.run(["git", "-C", product, "update-ref", "refs/heads/main", new, old]).returncode == 0:
            self.commits.append(new)
            self.seen["commits by the operator"] += 1
