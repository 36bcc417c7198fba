"""Vaults of any size for the benchmarks: tickets, the same as a Backlog.md board, and a journal with a past."""

import random
import re
import sqlite3
import sys
import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

import tomlkit

from shiftline.demo.server import Asked, Said, call
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import Proposal
from shiftline.git import LINE_IDENTITY, Git
from shiftline.identity.state import state_of
from shiftline.journal import events as e
from shiftline.journal import views
from shiftline.journal.evidence import Proof
from shiftline.journal.results.check import Checked
from shiftline.journal.results.develop import Work
from shiftline.journal.results.evidence import Evidence
from shiftline.journal.results.examine import Examined
from shiftline.journal.results.preview import Previewed
from shiftline.journal.results.review import Reviewed
from shiftline.line import Line
from shiftline.policy.tracking import notice_policy
from shiftline.repo.branch_names import branch_of
from shiftline.secrets import NO_SECRETS
from shiftline.trees.making import Trees

_MATERIAL = tomllib.loads((Path(__file__).parent / "recall/filler.toml").read_text())["en"]
_RESULTS = [
    Checked(commit="0" * 40, results=[]),
    Reviewed(commit="0" * 40, verdict="pass"),
    Examined(commit="0" * 40, proof=Proof(), marks=[]),
    Previewed(commit="0" * 40),
    Work(summary=""),
]
_EVIDENCE = Evidence(base="0" * 40, branch="b", into="main", files=[], results=_RESULTS, usd=0.1, turns=10)
_MERGE = {"type_name": "merge", "kind": "merge", "commit": "0" * 40, "path": "", "digest": "0", "evidence": _EVIDENCE}
_YEAR = 365 * 86400
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
_SHOP = {
    ".gitignore": ".packages\n__pycache__\n",
    "requirements.txt": "pytest\n",
    "shop/__init__.py": "",
    "tests/test_shop.py": "import shop\n\n\ndef test_shop():\n    assert shop.__name__ == 'shop'\n",
}


def commit_all(folder: Path) -> None:
    for command in ("init -q -b main", "add --all", "commit -qm Fill --allow-empty"):
        Git(folder)(*command.split(), env=LINE_IDENTITY)


def configure(vault: Path, **tables: dict[str, Any]) -> None:
    config = tomllib.loads((file := vault / "shiftline.toml").read_text())
    file.write_text(tomlkit.dumps(config | {name: config.get(name, {}) | table for name, table in tables.items()}))


def new_vault(folder: Path, address: str = "", setup: str = "") -> Path:
    (folder / "product").mkdir(parents=True, exist_ok=True)
    (folder / "product/README.md").write_text("A product.\n")
    commit_all(folder / "product")
    proposal = Proposal(str(folder / "product"), "main", [setup] * bool(setup), {"tests": "test -f README.md"})
    proposal.model, proposal.api_base = "openai/scripted", address
    create_vault(folder / "vault", proposal)
    configure(folder / "vault", clock={"keep_awake": False})
    return folder / "vault"


def tickets(count: int) -> Iterator[tuple[int, str, bool, str]]:
    """Number, title, whether it is done, and text. Four in five are done, and the rest lie in the backlog."""
    chance = random.Random(1)
    for number in range(1, count + 1):
        title = f"Change the {chance.choice(_MATERIAL['things'])} {chance.choice(_MATERIAL['aspects'])}"
        yield number, title, number % 5 > 0, " ".join(chance.choices(_MATERIAL["sentences"], k=5))


def add_modules(product: Path, count: int) -> None:
    """Python files of about 500 bytes, 25 to a folder."""
    for number, title, _, text in tickets(count):
        file = product / f"app{number // 1000}/part{number // 25}/module_{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'"""{title}"""\n\n\ndef text_{number}():\n    return {text!r}\n')


def scripted(asked: Asked) -> Said:
    """Every role of a ticket that is titled "Add scale_N". The change is a function and its test."""
    if asked.agent == "explainer":
        numbers = re.findall(r"Why (\d+)\?", asked.goal)
        return call("submit_answer", answer=f"It triples the number{''.join(numbers[-1:])}.")
    name = re.findall(r"Add (scale_\d+)", asked.goal)[0]
    test = f"from shop.{name} import {name}\n\n\ndef test_{name}():\n    assert {name}(2) == 6\n"
    own = f"tests/test_{name}_independent.py"
    turns = {
        "tester": [
            call("write", path=own, content=test.replace("(2) == 6", "(0) == 0")),
            call("submit_tests", tests=[{"path": own, "claim": f"{name} triples", "check": f"{PYTEST} {own}"}]),
        ],
        "developer": [
            call("write", path=f"shop/{name}.py", content=f"def {name}(number):\n    return 3 * number\n"),
            call("write", path=f"tests/test_{name}.py", content=test),
            call("run", command=f"{PYTEST} tests/test_{name}.py"),
            call("submit_work", summary="Done."),
        ],
        "reviewer": [call("submit_review", verdict="pass", findings=[])],
    }
    # Work is handed in again once the developer has been shown the rules that cover it.
    return turns[asked.agent or ""][: asked.turn + 1][-1]


def python_vault(folder: Path, address: str, files: int) -> Path:
    """A vault with default settings for `scripted`. Its product has a set-up, and tests that take no time."""
    add_modules(product := folder / "product", files)
    for path, text in _SHOP.items():
        (product / path).parent.mkdir(parents=True, exist_ok=True)
        (product / path).write_text(text)
    vault = new_vault(folder, address, "mkdir .packages && touch .packages/installed")
    readable = {"readable": [sys.prefix, sys.base_prefix]}
    configure(vault, product={"tests": ["tests/**"]}, checks={"tests": f"{PYTEST} tests"}, boundary=readable)
    return vault


def add_tickets(vault: Path, count: int) -> None:
    for number, title, done, text in tickets(count):
        after = f"after: [T-{number - 5}]\n" * (number > 5 and number % 3 == 0)
        fields = f"id: T-{number}\ntitle: {title}\nlane: {'done' if done else 'backlog'}\npriority: normal\n{after}"
        criteria = "## Criteria\n- [ ] It works `make test`\n"
        (vault / f"tickets/T-{number}.md").write_text(f"---\n{fields}---\n{text}\n\n{criteria}")
    commit_all(vault)


def backlog_board(folder: Path, count: int) -> Path:
    (tasks := folder / "backlog/tasks").mkdir(parents=True)
    settings = (
        'project_name: "p"\nstatuses: ["To Do", "Done"]\nremote_operations: false\ncheck_active_branches: false\n'
    )
    (folder / "backlog/config.yml").write_text(settings)
    for number, title, done, text in tickets(count):
        fields = f"id: task-{number}\ntitle: {title}\nstatus: {'Done' if done else 'To Do'}\npriority: medium\n"
        body = f"## Description\n\n{text}\n\n## Acceptance Criteria\n- [ ] #1 It works\n"
        (tasks / f"task-{number} - {title.replace(' ', '-')}.md").write_text(f"---\n{fields}---\n\n{body}")
    commit_all(folder)
    return folder


def add_past(vault: Path, count: int, life: Sequence[e.Event] = ()) -> None:
    """A year of about `count` events, in which tickets repeat one `life`. They are written in bulk."""
    life = life or list(_life())
    texts, runs = [event.model_dump_json() for event in life], _runs_in(life)
    began, lives = time.time() - _YEAR, count // len(life)
    rows = (
        (began + _YEAR * number / (lives + 1) + step, event.stored_name, ticket, text)
        for number in range(1, lives + 1)
        for ticket in [f"T-{number - (number % 5 == 0)}"]
        for own in [_renamed(texts, runs, ticket, f"R-{number}", (number - 1) * len(runs) + 1)]
        for step, (event, text) in enumerate(zip(life, own, strict=True))
    )
    with closing(Line(vault)) as line:
        with patch("time.time", return_value=began):
            notice_policy(line.vault, line.journal)
        with closing(sqlite3.connect(vault / ".shiftline/journal.db")) as db, db:
            db.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", rows)
        line.journal.rebuild_views()
        # The past's commits are made up, so the product has none of them.
        line.accept_repository()


def life_of(line: Line, ticket: str) -> list[e.Event]:
    """A ticket's events. Its runs count as remembered, or the engine would write an episode for each copy's."""
    life = [entry.event for entry in line.log(ticket)]
    return [*life, *(e.Remembered(run=run) for run in _runs_in(life))]


def add_copy(line: Line, original: str) -> str:
    """Add a ticket that waits with the same merge request as `original`. Returns the new request."""
    life, source = life_of(line, original), line.card(original)
    card, note = line.add(source.title, lane="backlog"), line.root / source.path
    ticket, mirror = card.id or "", Trees(line.config(), line.root, state_of(line.journal), NO_SECRETS).mirror
    (line.root / card.path).write_text(note.read_text().replace(original, ticket))
    request, first_run = views.next_id(line.journal, "requests", "R"), views.next_id(line.journal, "runs", "")
    texts = _renamed([event.model_dump_json() for event in life], _runs_in(life), ticket, request, int(first_run[1:]))
    line.journal.append(*(type(event).model_validate_json(text) for event, text in zip(life, texts, strict=True)))
    mirror.keep(ticket, commit := mirror.tip(original) or "")
    mirror.push(commit, branch_of(ticket), None)
    return request


def _runs_in(life: Sequence[e.Event]) -> list[str]:
    return [event.run for event in life if isinstance(event, e.RunStarted)]


def _renamed(texts: list[str], runs: list[str], ticket: str, request: str, first_run: int) -> list[str]:
    """One ticket's events, as another's."""
    text = re.sub(r"\bR-\d+", request, re.sub(r"\bT-\d+", ticket, "\n".join(texts)))
    text = re.sub(r"\brun-\d+", lambda found: f"run-{first_run + runs.index(found[0])}", text)
    return text.replace('"call":"', f'"call":"{request}-').split("\n")


def _life() -> Iterator[e.Event]:
    own = {"ticket": "T-1"}
    run, request = {**own, "run": "run-1"}, {**own, "request": "R-1"}
    yield e.TicketMoved(**own, source="ready", target="building", by="line")
    yield e.RunStarted(**run, agent="developer", model="openai/scripted", base="0" * 40, digest="0")
    for turn in range(22):
        tokens = {"input_tokens": 20_000, "cache_read_tokens": 18_000, "cache_write_tokens": 0, "output_tokens": 200}
        yield e.RunActed(**run, doing="thinking")
        yield e.CallReserved(**run, call=str(turn), model="openai/scripted", usd=0.1, tokens=30_000)
        yield e.CallSettled(**own, call=str(turn), usd=0.01, **tokens)
        yield e.RunActed(**run, doing="run make test")
    yield e.RunEnded(**run, outcome="handed off")
    yield e.Remembered(run="run-1")
    yield e.Built(**own, commit="0" * 40, base="0" * 40, digest="0", summary="Did it.")
    yield e.RequestOpened(**request, **_MERGE, cause="merge:T-1", title="A change")
    yield e.TicketMoved(**own, source="building", target="review", by="developer", note="2 files, checks green")
    yield e.Viewed(**request, seconds=70)
    yield e.RequestDecided(**request, verdict="approved", by="operator", title="A change")
    yield e.Merged(**request, commit="0" * 40, merge="1" * 40)
    yield e.RequestClosed(**request, outcome="done")
    yield e.TicketMoved(**own, source="review", target="done", by="line")
