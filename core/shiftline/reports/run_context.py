"""`Line.context`: what a run's model was sent, what that cost, and how much came from the cache."""

from dataclasses import dataclass

from shiftline.context.accounts import Turn, turns_of
from shiftline.context.transcript import Transcript, opening_of
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.store import Journal
from shiftline.vault.store import Vault


@dataclass(frozen=True)
class Ledger:
    """A run's turns and cost. `spend` includes its summaries and its `scouts`, which also have their own ledgers."""

    name: str
    run: views.Run
    turns: list[Turn]
    spend: views.Spend
    scouts: list[str]

    @property
    def cache_share(self) -> float | None:
        sent = sum(turn.input_tokens or 0 for turn in self.turns)
        return sum(turn.cached_tokens or 0 for turn in self.turns) / sent if sent else None


def find_run(vault: Vault, journal: Journal, typed: str) -> tuple[views.Run, str]:
    """The run that `typed` names, or a ticket's last run, and the name of its transcript or its scout's."""
    name = typed.strip().lower()
    name = f"run-{name}" if name.isdecimal() else name
    if not name.startswith("run-"):
        runs = views.runs(journal, ticket=vault.board().find(typed).id or "", last=1)
        name = runs[0].id if runs else name
    for run in views.runs(journal, id=name.partition(".")[0]):
        if name in (run.id, *_scouts(vault, run)):
            return run, name
    raise ShiftlineError(f"There is no run {typed}. `shiftline show TICKET` lists a ticket's runs.")


def ledger_of(vault: Vault, journal: Journal, typed: str) -> Ledger:
    run, name = find_run(vault, journal, typed)
    before = views.run_before(journal, run) if name == run.id else None
    earlier = opening_of(vault.transcript(before)) if before else []
    turns = list(turns_of(Transcript(vault.transcript(name), vault.secrets).entries, earlier))
    return Ledger(name, run, turns, views.spend(journal, run=run.id), _scouts(vault, run))


def _scouts(vault: Vault, run: views.Run) -> list[str]:
    return sorted(path.stem for path in vault.transcripts.glob(f"{run.id}.scout-*.jsonl"))
