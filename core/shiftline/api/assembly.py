"""Puts an engine together from its watchers and the pipeline."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from shiftline.engine.engine import Engine
from shiftline.engine.live_config import LiveConfig
from shiftline.engine.slack import slack
from shiftline.engine.threads import Task
from shiftline.errors import Later
from shiftline.identity.product import confirm_product
from shiftline.journal.store import Journal
from shiftline.journal.views import BusLine
from shiftline.log import ignoring
from shiftline.trees.making import Trees
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card
from shiftline.watchers.bus import BusWatcher
from shiftline.watchers.causes import CauseWatcher
from shiftline.watchers.forge import ForgeWatcher
from shiftline.watchers.identity import IdentityWatcher
from shiftline.watchers.journal_copy import JournalCopyWatcher
from shiftline.watchers.memory import MemoryWatcher
from shiftline.watchers.notify import Notifier
from shiftline.watchers.phone import PhoneWatcher
from shiftline.watchers.product import ProductWatcher
from shiftline.watchers.production import ProductionWatcher
from shiftline.watchers.recurring import RecurringWatcher
from shiftline.watchers.retention import RetentionWatcher
from shiftline.watchers.returned import ReturnWatcher
from shiftline.watchers.rule_notes import RuleNoteWatcher
from shiftline.watchers.rules import RuleWatcher
from shiftline.watchers.sources import SourceWatcher
from shiftline.watchers.stacks import StackWatcher
from shiftline.watchers.stalls import StallWatcher
from shiftline.watchers.vault_remote import VaultRemoteWatcher

if TYPE_CHECKING:
    from shiftline.models.caller import Caller


def make_engine(
    vault: Vault,
    journal: Journal,
    load: Callable[[], Trees],
    report: Callable[[BusLine], None] = lambda line: None,
    *,
    take_over: bool = False,
    may_start_afresh: bool = False,
) -> Engine:
    """Build an engine. It calls the watchers in the order in which they are listed here."""
    # Without its product, the engine can still carry out some decisions. Work that needs it reports the cause.
    with ignoring(Later, doing="compare the vault with its product"):
        trees = load()
        confirm_product(vault, journal, trees, may_start_afresh=may_start_afresh)
    caller = cache(partial(_new_caller, vault, journal))
    product = ProductWatcher(vault, journal)
    remote = VaultRemoteWatcher(vault, journal, report, take_over=take_over)
    watchers = [
        JournalCopyWatcher(vault, journal),
        product,
        ForgeWatcher(vault, journal, product.look_soon),
        SourceWatcher(vault, journal),
        RecurringWatcher(vault, journal),
        StackWatcher(vault, journal),
        CauseWatcher(vault, journal),
        RuleWatcher(vault, journal),
        ProductionWatcher(vault, journal),
        ReturnWatcher(vault, journal),
        StallWatcher(vault, journal, lambda: remote.sync.trouble),
        RetentionWatcher(vault, journal),
        MemoryWatcher(vault, journal, caller),
        RuleNoteWatcher(vault, journal, caller),
        BusWatcher(vault, journal, report),
        remote,
        IdentityWatcher(vault, journal),
        PhoneWatcher(vault, journal),
        Notifier(vault, journal),
    ]
    return Engine(vault, journal, LiveConfig(load), watchers, partial(_ticket_task, caller))


def _new_caller(vault: Vault, journal: Journal) -> Caller:
    # This import is late so that an idle wake-up does not load the model client.
    from shiftline.models.caller import Caller

    return Caller(journal, partial(slack, vault, journal))


def _ticket_task(caller: Callable[[], Caller], engine: Engine, card: Card, last_move: int | None) -> Task:
    # These imports are late so that an idle wake-up does not load the agents.
    from shiftline.pipeline.job import Job
    from shiftline.pipeline.runner import fail, work

    job = Job(
        engine.vault,
        engine.journal,
        engine.trees,
        caller(),
        card.id or "",
        card,
        last_move,
        engine.stopping,
        engine.latest_config,
    )
    return Task(job.id, partial(work, job), partial(fail, job), card)
