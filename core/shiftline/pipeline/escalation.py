"""Which of an agent's models works on a ticket: the first that has not failed on it."""

from shiftline.config.globs import matcher
from shiftline.config.models import Model
from shiftline.journal import views
from shiftline.journal.events import OPERATOR, Built, Merged, MovedUp, SentBack
from shiftline.journal.evidence import CHANGE_KINDS, ROUTINE_KINDS
from shiftline.pipeline.job import Job
from shiftline.vault.agents import Agent
from shiftline.vault.tickets import Ticket

# Models in the order in which they get their turn, each with its name in the config.
Ladder = list[tuple[str, Model]]


class NextModel(Exception):
    """A run has failed, and its stage starts again with the agent's next model."""


def models_left(job: Job, ticket: Ticket, agent: Agent, base: str, resumed: views.Run | None = None) -> Ladder:
    """The agent's models that have not failed on the ticket. The last always stays, and a resumed run keeps its own."""
    ladder = agent.ladder(job.config, routine=True)
    if ladder != (usual := agent.ladder(job.config)) and not _is_routine(job, ticket, base):
        ladder = usual
    moves = job.journal.events(MovedUp, ticket=job.id, after=job.last_at(Merged))
    failed = {move.model for move in moves if move.agent == agent.name}
    *first, last = ladder.items()
    left = [*(rung for rung in first if rung[0] not in failed), last]
    names = [model.name for _, model in left]
    return left[names.index(resumed.model) :] if resumed and resumed.model in names else left


def moving_up(job: Job, agent: Agent, ladder: Ladder, reason: str) -> MovedUp:
    return MovedUp(ticket=job.id, agent=agent.name, model=ladder[0][0], to=ladder[1][0], reason=reason)


def after_rework(job: Job, ticket: Ticket, agent: Agent, base: str) -> MovedUp | None:
    """The move to the next model, if the last build was sent back for a fault and its model is not the last."""
    journal = job.journal
    built, back = journal.latest(Built, job.id), journal.latest(SentBack, job.id)
    if not (built and back) or back.blameless or built.by == OPERATOR or agent.command:
        return None
    runs = views.runs(journal, ticket=job.id, agent=agent.name)
    sent_at = job.last_at(SentBack)
    has_moved = any(move.agent == agent.name for move in journal.events(MovedUp, ticket=job.id, after=sent_at))
    if not runs or has_moved or sent_at < max(runs[-1].seq, job.last_at(Built)):
        return None
    ladder = models_left(job, ticket, agent, base, runs[-1])
    return moving_up(job, agent, ladder, back.headline) if ladder[1:] and ladder[0][1].name == runs[-1].model else None


def _is_routine(job: Job, ticket: Ticket, base: str) -> bool:
    """Whether the files that the ticket names promise a change that code can check, and that is not sensitive."""
    files = [pattern for pattern in ticket.card.files if not pattern.startswith("!")]
    kinds, sensitive = job.planned_kinds(base, files), matcher(job.config.evidence.sensitive)
    return set(kinds.names) <= ROUTINE_KINDS and not any(map(sensitive.match_file, kinds.paths(*CHANGE_KINDS)))
