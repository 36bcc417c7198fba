"""Agents are notes in `agents/`: instructions in the body, settings in the front matter."""

from dataclasses import dataclass

from shiftline.config import Config
from shiftline.config.models import Model
from shiftline.roles import TESTER, TICKET_ROLES, Role
from shiftline.vault.misnamed import misnamed_keys
from shiftline.vault.notes import Note, NoteError, read_note
from shiftline.vault.release import STARTER, was_given
from shiftline.vault.reviewers import own_reviewers
from shiftline.vault.store import Unreadable, Vault

ROLES = tuple(role.name for role in TICKET_ROLES)
_FIELDS = ("model", "routine_model", "fallback", "tools", "brief", "skills", "command")
_OWN_REVIEWERS_TOOLS = ("read", "search", "glob", "run", "look")
_TESTER_NOTE = f"agents/{TESTER.name}.md"
# The note that asks an agent to summarise its earlier turns before they are dropped.
SUMMARY = "agents/summary.md"
# The note that holds an outside agent's instructions.
OUTSIDE_NOTE = "agents/outside.md"
# In the journal, an outside agent's command is recorded as its model, with this prefix.
OUTSIDE = "outside: "


@dataclass(frozen=True)
class Agent:
    """`models` are names in the config. It starts on the first, and moves to the next after a failed attempt."""

    role: Role
    models: tuple[str, ...]
    fallback: str | None
    tools: tuple[str, ...]
    instructions: str
    gets_brief: bool = False
    # None means all skills.
    skills: tuple[str, ...] | None = None
    # The command of an outside agent, which is run in place of a model.
    command: str = ""
    # The model that goes before `models` on a change that code can check.
    routine_model: str = ""

    @property
    def name(self) -> str:
        return self.role.name

    def ladder(self, config: Config, *, routine: bool = False) -> dict[str, Model]:
        """Its models by name, in order and without repeats. Raises if the config lacks any that the note names."""
        # Without a small model, routine work stays with the agent's own model, which may not be the default.
        has_routine = self.routine_model and (self.routine_model != "small" or "small" in config.models)
        named = {name: config.model(name) for name in [*([self.routine_model] if has_routine else []), *self.models]}
        self.with_fallback(config, config.model(self.models[0]))
        ladder: dict[str, Model] = {}
        for name, model in named.items():
            if (routine or name in self.models) and model not in ladder.values():
                ladder[name] = model
        return ladder

    def with_fallback(self, config: Config, model: Model) -> list[Model]:
        """The models of one run, in the order in which a call tries them."""
        return [model, config.model(self.fallback)] if self.fallback else [model]

    def first_models(self, config: Config) -> list[Model]:
        return self.with_fallback(config, config.model(self.models[0]))


def read_agent(vault: Vault, role: Role) -> Agent:
    path = role.note
    is_missing = role.optional_note and not (vault.root / path).exists()
    uses_starter = is_missing or (path == _TESTER_NOTE and _predates_tester(vault))
    note = read_note(STARTER / path) if uses_starter else vault.note(path)
    if not note.body.strip():
        raise Unreadable(f"{path} has no instructions below its front matter.")
    try:
        if slip := next(misnamed_keys(note, _FIELDS, {}), None):
            raise slip
        tools = tuple(dict.fromkeys(tool.lower() for tool in note.items("tools")))
        if role.own_note and "tools" not in note.fields:
            tools = _OWN_REVIEWERS_TOOLS
        wanted = note.word("brief").lower() or str(role.gets_brief).lower()
        if wanted not in ("true", "yes", "false", "no"):
            raise note.error("brief", "`brief` is true or false")
        if (gets_brief := wanted in ("true", "yes")) and not role.gets_brief:
            raise note.error("brief", "only the planner gets a brief, and carries what matters into the spec")
        skills = tuple(note.items("skills")) if "skills" in note.fields else None
        if (routine := note.word("routine_model")) and not role.writes:
            raise note.error("routine_model", "only the developer has a `routine_model`")
        fallback = note.word("fallback") or None
        if (command := note.text("command")) and not role.writes:
            raise note.error("command", "only the developer may be an outside agent; the others judge its work")
        return Agent(role, _models(note), fallback, tools, note.body.strip(), gets_brief, skills, command, routine)
    except NoteError as error:
        raise Unreadable(f"{path}, {error}") from None


def _models(note: Note) -> tuple[str, ...]:
    field = note.fields.get("model")
    names = note.word("model").split(",") if field and isinstance(field.value, str) else note.items("model")
    return tuple(filter(None, map(str.strip, names))) or ("default",)


def read_summary(vault: Vault) -> tuple[str, str]:
    """The words that ask for a summary, and the name of the model that may write it in place of the run's own."""
    note = vault.note(SUMMARY)
    try:
        return note.body.strip(), note.word("model")
    except NoteError as error:
        raise Unreadable(f"{SUMMARY}, {error}") from None


def has_tester(vault: Vault) -> bool:
    """A vault has a tester unless the operator deleted its note."""
    return (vault.root / _TESTER_NOTE).exists() or _predates_tester(vault)


def _predates_tester(vault: Vault) -> bool:
    """Whether the vault was never given the tester's note. It then uses the starter note in the package."""
    return not (vault.root / _TESTER_NOTE).exists() and not was_given(vault.history.git, _TESTER_NOTE)


def roles_in(vault: Vault) -> list[Role]:
    """The roles that work on this vault's tickets, including the operator's own reviewers."""
    roles = [role for role in TICKET_ROLES if not role.tests or has_tester(vault)]
    return roles + [reviewer.role for reviewer in own_reviewers(vault)]


def read_contract(vault: Vault) -> str:
    return vault.note("contract.md").body.strip()
