"""Times each feature through each interface that offers it, in a vault of a usual size and in one of ten times that.

    python benchmarks/features.py [command] [python] [mcp] [room] [--only TEXT] [--keep FOLDER]

It needs bubblewrap. A script plays the model, and takes no time.
"""

import argparse
import json
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

import large
import room
from scale import SHIFTLINE, measured, seconds
from shiftline import Line, list_vault, open_products
from shiftline.demo.server import serve
from shiftline.journal.events import Event
from shiftline.journal.opening import open_request
from shiftline.requests.types.question import Question

# What the usual vault holds. The large one has ten times as many of each.
USUAL = {
    "files": 1000,
    "merges": 300,
    "waiting": 10,
    "rules": 20,
    "checks": 2,
    "decisions": 20,
    "standing rules": 2,
    "source items": 50,
    "recurring notes": 3,
    "reviewers": 1,
    "tools": 10,
    "products": 3,
}
_OTHERS_MERGES = 50
# A card shows earlier answers too, so this run's has a number of its own.
_RUN = os.getpid()
INTERFACES = ("command", "python", "mcp", "room")
_TOOL_SERVER = """
import sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("tools")
for number in range(int(sys.argv[1])):
    server.tool(name=f"get_{number}", description="Reads one record.")(lambda key: key)
server.run()
"""


class Site:
    """A vault, with the other products of its operator. `waiting` is a ticket that really went through the line."""

    def __init__(self, folder: Path, address: str, factor: int) -> None:
        self.folder, self.vault = folder, folder / "vault"
        self.counts = {name: count * factor for name, count in USUAL.items()}
        self.waiting = f"T-{self.counts['merges'] + 1}"
        self.enter()
        if not self.vault.exists():
            self._lay_out(address)
        large.configure(self.vault, models={"default": {"name": "openai/scripted", "api_base": address}})

    def enter(self) -> None:
        os.environ["XDG_STATE_HOME"] = f"{self.folder}/state"

    @contextmanager
    def fresh(self, kind: str) -> Iterator[str]:
        """The id of something for a feature to use up. Afterwards, its ticket and any new rule go."""
        with closing(Line(self.vault)) as line:
            rules = set(self.vault.glob("rules/*"))
            if kind == "merge":
                name = large.add_copy(line, self.waiting)
            elif kind == "question":
                asked = {"cause": str(time.time()), "title": "Which?", "options": ["This", "That"], "recommended": 1}
                name = open_request(line.journal, Question(ticket=line.add("Asks", lane="backlog").id, **asked))
            else:
                name = self._add(line) if kind == "ticket" else self.waiting
            yield name
            if kind == "ticket" and line.card(name).lane != "review":
                sys.exit(f"{name} did not reach its card: {line.why([name])}")
            for rule in set(self.vault.glob("rules/*")) - rules:
                rule.unlink()
            if kind:
                line.move(name if kind == "ticket" else line.request(name).ticket or "", "dropped")

    def _add(self, line: Line) -> str:
        name = f"scale_{line.journal.head()}"
        return line.add(f"Add {name}", lane="ready", body=f"{name} triples a number.").id or ""

    def _lay_out(self, address: str) -> None:
        counts, life = self.counts, self._merged_life(address)
        large.python_vault(self.folder, address, counts["files"])
        large.add_tickets(self.vault, counts["merges"])
        self._write_notes()
        tools = shlex.join([sys.executable, "-c", _TOOL_SERVER, str(counts["tools"])])
        large.configure(
            self.vault,
            clock={"max_waiting": 1000},
            sources={"client": {"kind": "command", "command": "cat items.jsonl"}},
            tools={"records": {"command": tools, "allow": [f"get_{number}" for number in range(counts["tools"])]}},
        )
        with (self.vault / "shiftline.toml").open("a") as config:
            for number in range(counts["standing rules"]):
                config.write(f'\n[[auto_merge]]\nname = "part {number}"\npaths = ["app0/part{number}/**"]\n')
        large.commit_all(self.vault)
        large.add_past(self.vault, counts["merges"] * len(life), life)
        with closing(Line(self.vault)) as line:
            self._add(line)
            line.tick()
            for _ in range(counts["waiting"] - 1):
                large.add_copy(line, self.waiting)
            line.tick()
        for number in range(counts["products"] - 1):
            large.add_tickets(other := large.new_vault(self.folder / f"other-{number}"), _OTHERS_MERGES)
            large.add_past(other, _OTHERS_MERGES * len(life), life)
            list_vault(other)

    def _merged_life(self, address: str) -> list[Event]:
        """The events of one ticket, from `add` to merged."""
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_STATE_HOME"] = f"{folder}/state"
            with closing(Line(large.python_vault(Path(folder), address, 0))) as line:
                ticket = self._add(line)
                line.tick()
                line.approve(ticket)
                life = large.life_of(line, ticket)
        self.enter()
        return life

    def _write_notes(self) -> None:
        counts, notes = self.counts, {}
        for number, title, _, text in large.tickets(counts["rules"]):
            # Every rule with a check, and a tenth of the others, covers the scripted change.
            checks = number <= counts["checks"]
            check = f'check: "! grep -rn forbidden_{number} shop"\n' * checks
            paths = "shop/**" if checks or number % 10 == 0 else f"app0/part{number}/**"
            notes[f"rules/rule-{number}.md"] = f"---\npaths: [{paths}]\n{check}---\n{text.partition('.')[0]}.\n"
            notes[f"decisions/D-{number}.md"] = f"---\ntitle: {title}\nstatus: accepted\n---\n{text}\n"
        for number in range(counts["recurring notes"]):
            notes[f"recurring/chore-{number}.md"] = f'---\ntitle: Chore {number}\nevery: "0 6 1 7 *"\n---\nDo it.\n'
        for number in range(counts["reviewers"]):
            notes[f"agents/expert-{number}.md"] = "---\nrole: reviewer\npaths: [shop/**]\n---\nCheck the numbers.\n"
        items = large.tickets(counts["source items"])
        notes["items.jsonl"] = "".join(
            json.dumps({"id": str(number), "title": title, "body": text}) + "\n" for number, title, _, text in items
        )
        for path, text in notes.items():
            (self.vault / path).parent.mkdir(exist_ok=True)
            (self.vault / path).write_text(text)


@dataclass(frozen=True)
class Feature:
    """How each interface offers a feature. `{}` is the id of what it `uses` up, or else of a waiting ticket.

    For the `room`, the keys lead up to it, and the last is timed until the text is on the screen.
    """

    name: str
    command: str = ""
    python: Callable[[Line, str], object] | None = None
    mcp: tuple[str, dict[str, str]] | None = None
    room: tuple[str, str] | None = None
    uses: str = ""
    options: list[str] = field(default_factory=list)
    times: int = 2


def _try(line: Line, name: str) -> None:
    with line.try_out(name):
        pass


def _close_all(line: Line) -> None:
    for product in open_products(line):
        if product.line:
            product.line.status()
            product.line.close()


FEATURES = (
    Feature("tickets (baseline)", "list", lambda line, _: line.tickets(), ("board", {}), ("2", "backlog")),
    Feature("status", "status", lambda line, _: line.status(), room=("", "behavior")),
    Feature("inbox, with kinds", "inbox", lambda line, _: line.inbox(), room=("j", "scale_")),
    Feature("a card", "show {}", lambda line, name: line.merges.reading(line.request(name)), ("ticket", {"id": "{}"})),
    Feature("history", "history", lambda line, _: line.history(), room=("l", "← inbox")),
    Feature("plan", "plan", lambda line, _: line.plan()),
    Feature("earned rules", "policy", lambda line, _: line.merges.policy(), ("policy", {})),
    Feature("trying a rule", "policy --paths 'shop/**' --paths 'tests/**'"),
    Feature("report", "report", lambda line, _: line.report(), room=("4", "Merges per")),
    Feature("report by day", "report --by day", lambda line, _: line.report(by="day")),
    Feature("report by model", "report --by model", lambda line, _: line.report(by="model")),
    Feature("report by kind", "report --by kind", lambda line, _: line.report(by="kind")),
    Feature("client's report", "report --markdown --cost", lambda line, _: line.client_report()),
    Feature("rules", "rules", lambda line, _: line.rules.all()),
    Feature("replaying a check", "rules rule-1 --commits 1", lambda line, _: line.rules.replay("rule-1", 1)),
    Feature("decisions", "decisions", lambda line, _: line.memory.decisions(), room=("5", "Facts")),
    Feature(
        "search",
        "search gradebook",
        lambda line, _: line.memory.search("gradebook"),
        ("search", {"text": "gradebook"}),
    ),
    Feature(
        "brief",
        "brief planner {}",
        lambda line, name: line.memory.brief("planner", line.ticket(name)),
        ("brief", {"ticket": "{}"}),
    ),
    Feature(
        "ask",
        "ask {} Why?",
        lambda line, name: line.ask(name, "Why?"),
        ("ask", {"name": "{}", "question": "Why?"}),
        (f"iWhy {_RUN}?\r", f"number{_RUN}"),
        times=1,
    ),
    Feature("try", "try {} -- true", _try, times=1),
    Feature("answer", "answer {} 2", lambda line, name: line.answer(name, "2"), uses="question", times=1),
    Feature(
        "reject --always",
        "reject {} --why 'Name the factor.' --always",
        lambda line, name: line.reject(name, "Name the factor.", always=True),
        uses="merge",
        times=1,
    ),
    Feature("sources and recurring tickets", "tick", lambda line, _: line.tick()),
    Feature("checks, reviewers and tools", "tick", uses="ticket", times=1),
    Feature("products", "products", lambda line, _: _close_all(line), room=("", "behavior"), options=["--all"]),
    Feature("report on all products", "report --all"),
)


def by_command(site: Site, feature: Feature, name: str) -> float:
    return measured(site.vault, SHIFTLINE, *shlex.split(feature.command.format(name)), times=1)[0]


def by_python(site: Site, feature: Feature, name: str) -> float:
    assert feature.python
    with closing(Line(site.vault)) as line:
        return seconds(partial(feature.python, line, name))


def by_mcp(call: Callable[[str, dict[str, str]], Any], site: Site, feature: Feature, name: str) -> float:
    assert feature.mcp
    tool, arguments = feature.mcp
    began = time.perf_counter()
    if (result := call(tool, {key: value.format(name) for key, value in arguments.items()})).is_error:
        sys.exit(f"{tool} failed: {result.content}")
    return time.perf_counter() - began


def by_room(site: Site, feature: Feature, name: str) -> float:
    assert feature.room
    keys, text = feature.room
    with room.opened(SHIFTLINE, "--vault", site.vault, *feature.options) as terminal:
        began = terminal.began
        if keys:
            terminal.until(b"behavior")
        for key in keys:
            terminal.drain(0.3)
            began = time.perf_counter()
            os.write(terminal.descriptor, key.encode())
        return terminal.until(text.encode()) - began


@contextmanager
def timer_for(site: Site, interface: str) -> Iterator[Callable[[Site, Feature, str], float]]:
    if interface != "mcp":
        yield {"command": by_command, "python": by_python, "room": by_room}[interface]
        return
    site.enter()
    server = StdioServerParameters(command=str(SHIFTLINE), args=["mcp"], env=dict(os.environ), cwd=site.vault)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield partial(by_mcp, partial(portal.call, client.call_tool))


def best(timer: Callable[[Site, Feature, str], float], site: Site, feature: Feature) -> float:
    site.enter()
    times = []
    for _ in range(feature.times):
        with site.fresh(feature.uses) as name:
            times.append(timer(site, feature, name))
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("interfaces", nargs="*", default=INTERFACES)
    parser.add_argument("--only", default="", help="times only the baseline and the features with this in their names")
    parser.add_argument("--keep", type=Path, help="keeps the vaults between runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, serve(large.scripted) as address:
        folder = (given.keep or Path(scratch)).resolve()
        sites = [Site(folder / name, address, factor) for name, factor in (("usual", 1), ("large", 10))]
        for interface in given.interfaces:
            print(f"{interface:32} usual   large  growth  large / the usual baseline")
            with ExitStack() as stack:
                timers, baseline = [stack.enter_context(timer_for(site, interface)) for site in sites], 0.0
                for feature in FEATURES:
                    if getattr(feature, interface) and (given.only in feature.name or not baseline):
                        usual, big = (best(timer, site, feature) for timer, site in zip(timers, sites, strict=True))
                        baseline = baseline or usual
                        figures = f"{usual:5.2f} s {big:5.2f} s {big / usual:7.1f} {big / baseline:7.1f}"
                        print(f"  {feature.name:29}{figures}", flush=True)


if __name__ == "__main__":
    main()
