"""Agents are notes in `agents/`: instructions in the body, settings in the front matter."""

from dataclasses import dataclass

from shiftline.vault.notes import NoteError
from shiftline.vault.store import Unreadable, Vault

ROLES = ("planner", "developer", "reviewer")
LIBRARIAN = "librarian"
SCOUT = "scout"
# What any agent is asked when its earlier turns have to go.
SUMMARY = "agents/summary.md"
# What an outside agent is told, and how the name of its model begins in the journal.
OUTSIDE_NOTE, OUTSIDE = "agents/outside.md", "outside: "


@dataclass(frozen=True)
class Agent:
    name: str
    model: str
    fallback: str | None
    tools: tuple[str, ...]
    instructions: str
    gets_brief: bool = False
    # None means all of them.
    skills: tuple[str, ...] | None = None
    # An outside agent, which is run in place of a model.
    command: str = ""


def read_agent(vault: Vault, name: str) -> Agent:
    path = f"agents/{name}.md"
    note = vault.note(path)
    if not note.body.strip():
        raise Unreadable(f"{path} has no instructions below its front matter.")
    try:
        tools = tuple(dict.fromkeys(tool.lower() for tool in note.items("tools")))
        wanted = note.word("brief").lower() or str(name == "planner").lower()
        if wanted not in ("true", "yes", "false", "no"):
            raise note.error("brief", "`brief` is true or false")
        if (gets_brief := wanted in ("true", "yes")) and name != "planner":
            raise note.error("brief", "only the planner gets a brief, and carries what matters into the spec")
        skills = tuple(note.items("skills")) if "skills" in note.fields else None
        model, fallback = note.word("model") or "default", note.word("fallback") or None
        if (command := note.text("command")) and name != "developer":
            raise note.error("command", "only the developer may be an outside agent; the others judge its work")
        return Agent(name, model, fallback, tools, note.body.strip(), gets_brief, skills, command)
    except NoteError as error:
        raise Unreadable(f"{path}, {error}") from None


def read_contract(vault: Vault) -> str:
    return vault.note("contract.md").body.strip()
