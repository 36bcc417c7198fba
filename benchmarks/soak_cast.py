"""The soak's product, and the scripted provider that writes its changes and keeps a bill of its own.

A ticket's title names its vault and its kind. Each adds a source file and a test, and by its kind:

    rework    fails its test at first
    question  asks the operator
    action    asks to run a command on the host
    list      adds its name to the one line of `names`, as the other vault and the operator do
    slot      takes the next free number, so two that pass alone fail together
    long      is longer than an earned rule allows
    faulty    has a fault that its tests miss
    fix       changes the faulty file in place of adding one
"""

import json
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from shiftline.demo.server import Asked, Said, call

# Dollars a million tokens, in and out.
PRICE = (2, 8)
REJECTION = "Again, please."
# The check ends by saying which edition of its command ran, and on which files.
PRODUCT = {
    "check.sh": """for test in tests/*/test_*.sh; do [ ! -f "$test" ] || . "./$test" || exit 1; done
[ -z "$(cat shop/slots/* 2>/dev/null | sort | uniq -d)" ] || { echo "a slot is taken twice"; exit 1; }
echo "edition $1 passed on $(find . -type f ! -path './.git*' | LC_ALL=C sort | xargs cat | md5sum)"
""",
    "names": "start\n",
}


def add_name(name: str) -> str:
    """A command that adds a name to the line. It keeps both sides of a conflict."""
    return f"echo $( (grep -v '^[<=>|]' names | tr ' ' '\\n'; echo {name}) | sort -u) > names"


@dataclass
class Bill:
    usd: float = 0.0
    answered: list[tuple[str, int]] = field(default_factory=list)


class Provider:
    """One vault's provider. It bills every reply that it makes, whether or not anyone is left to hear it."""

    def __init__(self, folder: Path, vault: str, seed: int) -> None:
        self.folder, self.vault, self.chance = folder, vault, random.Random(f"{seed} {vault} provider")
        self.bill, self.faults = Bill(), Counter[str]()
        self.on_call: Callable[[], None] = lambda: None
        self.faulty = ""
        self._rejected: set[str] = set()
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
            self.bill.usd += (tokens[0] * PRICE[0] + tokens[1] * PRICE[1]) / 1e6
            self.bill.answered.append((f"{asked.agent} {asked.goal}", asked.turn))
        self.on_call()
        time.sleep(delay)
        if fault:
            raise ConnectionResetError
        return replace(said, usage={"prompt_tokens": tokens[0], "completion_tokens": tokens[1]})

    def _reply(self, asked: Asked) -> Said:
        if not (named := re.search(r"# (T-\d+): Ticket \d+ \((\w+)\)", asked.goal)) or not asked.agent:
            return Said(text="Nothing to add.")
        vault, (ticket, kind) = self.vault, named.groups()
        owner = self.faulty if kind == "fix" else ticket
        source, test = f"{vault}/src/{owner}.sh", f"tests/{vault}/test_{ticket}.sh"
        slot = f"{vault}/slots/{ticket}"
        # A fix has three changed lines, like a plain change, so that an earned rule covers it too.
        script = f'said=; . ./{source}\n[ "${{said%% *}}" = {ticket} ]\n'
        script = f"! grep -rs wrong {vault}/src\n" if kind == "fix" else script
        if asked.agent == "planner":
            criteria = [{"text": "It is right", "check": f"sh {test}"}]
            files = [source, test, *{"list": ["names"], "slot": [slot]}.get(kind, [])]
            return call("submit_spec", spec="Write the file.", criteria=criteria, files=files)
        if asked.agent == "reviewer":
            return call("submit_review", verdict="pass")
        if asked.agent == "tester":
            path = f"tests/{vault}/test_independent_{ticket}.sh"
            tests = [{"path": path, "claim": f"({kind})", "check": f"sh {path}"}]
            return call("submit_tests", tests=tests) if asked.turn else call("write", path=path, content=script)
        if REJECTION in asked.goal:
            self._rejected.add(ticket)
        first = "<sent_back>" not in asked.goal
        words = ["broken" if first and kind == "rework" else owner]
        words += ["wrong"] * (kind == "faulty") + ["as asked"] * (ticket in self._rejected)
        commands = [
            f"mkdir -p {vault}/src {vault}/slots tests/{vault}",
            f"echo 'said=\"{' '.join(words)}\"' > {source}",
            f"cat > {test} <<'END'\n{script}END",
            {
                "list": add_name(f"{vault}-{ticket}"),
                "slot": f"rm -f {slot}; taken=$(cat {vault}/slots/* | sort -n | tail -1); echo $((taken + 1)) > {slot}",
                "long": f"seq -f '# %g' 20 >> {source}",
            }.get(kind, "sleep 0.2"),
        ]
        action = f"echo {ticket} >> {self.folder}/actions-{vault}; sleep 0.7"
        extra = {
            "question": call("ask", question="Which way?"),
            "action": call("request", kind="schema", reason="Migrate", command=action),
        }
        steps = [
            call("run", command="\n".join(commands)),
            *([extra[kind]] if first and kind in extra else []),
            call("submit_work", summary="Wrote the file."),
        ]
        return steps[min(asked.turn, len(steps) - 1)]
