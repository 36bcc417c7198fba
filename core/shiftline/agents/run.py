"""An agent's run: a role, its models, a budget and a transcript. A ticket and a tree are optional."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shiftline.agents.record import RunRecord
from shiftline.agents.tools.output import ToolOutput
from shiftline.agents.tools.tree import AgentTree
from shiftline.config import Config
from shiftline.config.boundary import Hook
from shiftline.config.models import Model
from shiftline.context.transcript import Transcript
from shiftline.errors import ShiftlineError
from shiftline.journal.opening import announce
from shiftline.journal.store import Journal
from shiftline.models.caller import Caller
from shiftline.models.catalog import window_of
from shiftline.models.images import why_blind
from shiftline.sandbox.advice import refuse_outside_work
from shiftline.sandbox.hooks import Hooks, ToolUse
from shiftline.vault.agents import Agent
from shiftline.vault.store import Vault


@dataclass(frozen=True)
class AgentRun:
    """One run of an agent. Its calls count against the budgets of the day, the run and any ticket."""

    id: str
    agent: Agent
    # The models are tried in order.
    models: Sequence[Model]
    config: Config
    vault: Vault
    journal: Journal
    caller: Caller
    # Called before every model call and tool call. It raises when the run must end or wait.
    raise_if_stopped: Callable[[], None] = lambda: None
    # Whether a model call or command that is under way should be cut off.
    cancelled: Callable[[], bool] = lambda: False
    ticket: str | None = None
    works_in: AgentTree | None = None
    # A run that another run started shares its parent's id. This suffix gives it a transcript of its own.
    suffix: str = ""
    # What such a run does for its parent. See `Prompt`.
    errand: str = ""
    # For a run that a person watches. See `Prompt`.
    on_arguments: Callable[[str], None] | None = None

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript(self.vault.transcript(self.id + self.suffix), self.vault.secrets)

    @cached_property
    def record(self) -> RunRecord:
        return RunRecord(self.id, self.agent.role, self.ticket, self.journal, self.transcript)

    @cached_property
    def window(self) -> int | None:
        return None if self.agent.command else window_of(self.models[0])

    @cached_property
    def output(self) -> ToolOutput:
        blind = "an outside agent is sent only text" if self.agent.command else why_blind(self.models[0])
        limit = self.config.boundary.output_chars
        return ToolOutput(self.transcript, limit, self.window, blind, self.vault, self.ticket or self.id)

    @property
    def tree(self) -> AgentTree:
        if self.works_in is None:
            raise ShiftlineError(f"The {self.agent.name} has no checkout, and one of its tools needs one.")
        return self.works_in

    @property
    def state(self) -> Path:
        """Where its temporary files go."""
        return self.works_in.trees.state if self.works_in else self.vault.private

    def vet(self, use: ToolUse, call: str) -> None:
        """Run the built-in hook and the operator's hooks on a tool call. Raises `Blocked` if any of them objects."""
        if use.name == "Bash":
            refuse_outside_work(use.arguments["command"])
        vault, path, ignored = self.vault, self.transcript.path, self._announce_ignored
        folder = self.works_in.checkout.repo.resolve() if self.works_in else vault.root
        hooks = Hooks(
            self.config, vault.secrets, vault.root, self.state, folder, self.id, path, ignored, self.cancelled
        )
        hooks.consult(use, call)

    def _announce_ignored(self, hook: Hook, what: str) -> None:
        text = f"the hook `{hook.command}` answered `{what}`, which is ignored: a hook can only block"
        announce(self.journal, f"hook:{hook.command}:{what}", text)
