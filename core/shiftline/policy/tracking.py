"""Reading the track record from a journal, and recording the rules and models that it depends on."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from weakref import WeakKeyDictionary

from shiftline.config import Config, load_config
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import CallReserved, Merged, PolicySet
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.policy.assurance import RuleRecord, record_of
from shiftline.policy.scope import terms_of
from shiftline.policy.track_record import EVENTS, RoleModels, TrackRecord, role_models
from shiftline.roles import TICKET_ROLES
from shiftline.vault.agents import OUTSIDE, Agent, read_agent, roles_in
from shiftline.vault.reviewers import own_reviewers
from shiftline.vault.store import Vault


@dataclass
class _KeptRecord:
    record: TrackRecord = field(default_factory=TrackRecord)
    seq: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


_KEPT = WeakKeyDictionary[Journal, _KeptRecord]()


def track_record(journal: Journal) -> TrackRecord:
    """The record up to the newest event. It is kept, so that each event is read once.

    In a transaction, call it before any append, since the record cannot be rolled back.
    """
    kept = _KEPT.setdefault(journal, _KeptRecord())
    if kept.seq > journal.head():
        # The journal of a copied vault was cleared.
        kept = _KEPT[journal] = _KeptRecord()
    entries = journal.entries(EVENTS, after=kept.seq)
    with kept.lock:
        for entry in entries:
            if entry.seq > kept.seq:
                kept.record.apply(entry.seq, entry.event)
                kept.seq = entry.seq
    return kept.record


def current_record(vault: Vault, journal: Journal, config: Config) -> TrackRecord:
    """As `track_record`, but it also has any edit of the rules or models that no engine has recorded yet."""
    last = journal.latest(PolicySet)
    if (policy := _policy_in(vault, config, last)) == last or not (last or config.auto_merge):
        return track_record(journal)
    record = next(_records_at(journal, [float("inf")]))
    record.apply(journal.head() + 1, policy)
    return record


def rule_records(vault: Vault, journal: Journal, config: Config, moments: Sequence[float]) -> list[list[RuleRecord]]:
    """For each of these moments, which are in order, the records that the rules of that time had up to then."""
    newest = journal.entries(last=1)
    past = [moment for moment in moments if newest and moment <= newest[0].at]
    present = (current_record(vault, journal, config) for _ in moments[len(past) :])
    records = chain(_records_at(journal, past) if past else (), present)
    return [[record_of(record, rule) for rule in record.rules.values()] for record in records]


def _records_at(journal: Journal, moments: Sequence[float]) -> Iterator[TrackRecord]:
    """The record as it was at each of these moments, which are in order. Each is valid until the next is asked for."""
    record, entries = TrackRecord(), journal.entries(EVENTS)[::-1]
    for moment in moments:
        while entries and entries[-1].at < moment:
            entry = entries.pop()
            record.apply(entry.seq, entry.event)
        yield record


def notice_policy(vault: Vault, journal: Journal) -> None:
    """Record the rules and models if they have changed. They are read afresh, since a thread's config may be old."""
    with ignoring(ShiftlineError, doing="read the rules and the models"), journal.transaction():
        last = journal.latest(PolicySet)
        if (policy := _policy_in(vault, load_config(vault.root), last)) != last:
            journal.append(policy)


def models_on(vault: Vault, journal: Journal, config: Config, ticket: str) -> dict[str, str]:
    """The model that each role last used on the ticket's unmerged work. A fallback counts if it was called at all."""
    since = next((entry.seq for entry in journal.entries([Merged], ticket=ticket, last=1)), 0)
    runs = {run.agent: run for run in views.runs(journal, ticket=ticket) if run.seq > since}
    calls = journal.events(CallReserved, ticket=ticket, after=since)
    called = {(call.run, call.model) for call in calls if not call.errand}
    models = {}
    roles = [*TICKET_ROLES, *(reviewer.role for reviewer in own_reviewers(vault))]
    for role in (role for role in roles if role.name in runs):
        run = runs[role.name]
        models[role.name] = run.model
        with ignoring(ShiftlineError, doing=f"read the models of the {role.name}"):
            fallback = read_agent(vault, role).fallback
            if fallback and (run.id, name := config.model(fallback).name) in called:
                models[role.name] = name
    return models


def _policy_in(vault: Vault, config: Config, last: PolicySet | None) -> PolicySet:
    """A role whose note cannot be read keeps its last model, since it does no work meanwhile."""
    roles = roles_in(vault)
    known = role_models(last) if last else {}
    models = {role.name: known[role.name] for role in roles if role.name in known}
    for role in roles:
        with ignoring(ShiftlineError, doing=f"read the model of the {role.name}"):
            models[role.name] = _models_of(read_agent(vault, role), config)
    reviewers = {reviewer.role.name: list(reviewer.paths) for reviewer in own_reviewers(vault)}
    rules = [terms_of(rule) for rule in config.auto_merge if rule.enabled]
    policy = PolicySet(
        rules=rules,
        models={role: own.usual[-1] for role, own in models.items()},
        reviewers=reviewers,
        first_models={role: list(own.usual[:-1]) for role, own in models.items() if own.usual[:-1]},
        routine_models={role: list(own.routine) for role, own in models.items() if own.routine},
    )
    return PolicySet.model_validate(vault.secrets.redacted(policy.model_dump()))


def _models_of(agent: Agent, config: Config) -> RoleModels:
    if agent.command:
        return RoleModels((OUTSIDE + agent.command,))
    usual, routine = ([model.name for model in agent.ladder(config, routine=on).values()] for on in (False, True))
    return RoleModels(tuple(usual), tuple(name for name in routine if name not in usual))
