"""Agents are notes in `agents/`: instructions in the body, settings in the front matter."""

from dataclasses import dataclass

from shiftline.vault.notes import NoteError
from shiftline.vault.store import Unreadable, Vault

ROLES = ("planner", "developer", "reviewer")


@dataclass(frozen=True)
class Agent:
    name: str
    model: str
    fallback: str | None
    tools: tuple[str, ...]
    instructions: str


def read_agent(vault: Vault, name: str) -> Agent:
    path = f"agents/{name}.md"
    note = vault.note(path)
    if not note.body.strip():
        raise Unreadable(f"{path} has no instructions below its front matter.")
    try:
        tools = tuple(dict.fromkeys(tool.lower() for tool in note.items("tools")))
        return Agent(name, note.word("model") or "default", note.word("fallback") or None, tools, note.body.strip())
    except NoteError as error:
        raise Unreadable(f"{path}, {error}") from None


def read_contract(vault: Vault) -> str:
    return vault.note("contract.md").body.strip()
