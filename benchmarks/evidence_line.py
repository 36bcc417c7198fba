"""Takes one change through the real line, with a script that replays it and a rule that merges any path."""

import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from shiftline import FIRST, Evidence, Passage
from shiftline.demo.server import Asked, Said, call, serve
from shiftline.discovery import toolchains
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import Proposal
from shiftline.git import LINE_IDENTITY, Git
from shiftline.line import Line

PASS = call("submit_review", verdict="pass", findings=[])
SUBMIT = call("submit_work", summary="Done.")


@dataclass(frozen=True)
class Result:
    """`stopped` is why no merge request was made, and `held` why the rule did not merge one."""

    name: str
    stopped: str = ""
    merged: bool = False
    held: str = ""
    evidence: Evidence | None = None
    passages: list[Passage] = field(default_factory=list)

    @property
    def flags(self) -> list[str]:
        return self.evidence.unexpected if self.evidence else []

    @property
    def first(self) -> list[Passage]:
        return [passage for passage in self.passages if passage.group == FIRST]


def through_the_line(
    folder: Path,
    proposal: Proposal,
    replies: dict[str, list[Said]],
    readable: list[Path],
    add_ticket: Callable[[Line], Any],
    relay: str = "",
) -> Result:
    """The product is in `folder/product`. The vault has a tester only if there are `replies` or a `relay` for it."""
    for command in ("init -q -b main", "add --all --force", "commit -qm Base"):
        Git(folder / "product")(*command.split(), env=LINE_IDENTITY)
    with serve(partial(_reply, replies)) as address:
        proposal.model, proposal.api_base = "openai/scripted", address
        node, path = toolchains.resolve(["node"], folder)
        proposal.path = [*proposal.path, *path]
        create_vault(folder / "vault", proposal)
        _configure(folder / "vault", [*node, *map(str, readable), sys.base_prefix], "tester" in replies, relay)
        line = Line(folder / "vault")
        add_ticket(line)
        line.tick()
    try:
        return _result(line)
    finally:
        line.close()


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def _reply(replies: dict[str, list[Said]], asked: Asked) -> Said:
    """A developer whose work is sent back hands in the same work again."""
    own = replies[asked.agent or ""]
    return SUBMIT if "<earlier_work>" in asked.goal else own[min(asked.turn, len(own) - 1)]


def _configure(vault: Path, readable: list[str], has_replies: bool, relay: str) -> None:
    file = vault / "shiftline.toml"
    config = tomllib.loads(file.read_text())
    config.setdefault("boundary", {}).setdefault("readable", []).extend(readable)
    config |= {"budget": {"attempts": 1}, "auto_merge": [{"name": "every path", "paths": ["**"]}]}
    note = vault / "agents/tester.md"
    if relay:
        config["models"]["relay"] = {"name": "openai/relay", "api_base": relay, "seconds": 3600}
        note.write_text(note.read_text().replace("model: default", "model: relay"))
    elif not has_replies:
        note.unlink()
    file.write_text(tomlkit.dumps(config))


def _result(line: Line) -> Result:
    name = line.card("T-1").title
    requests = line.requests("T-1") or sys.exit(f"{name}: {line.why()}")
    request = requests[-1]
    if not request.merge:
        return Result(name, stopped=request.asks.title)
    return Result(
        name,
        merged=line.card("T-1").lane == "done",
        held=line.merges.left_to_you(request).partition(": ")[2],
        evidence=request.merge.evidence,
        passages=line.merges.reading(request).passages,
    )
