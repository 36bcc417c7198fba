"""Puts an engine together from its watchers and the pipeline."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from shiftline.engine.engine import Engine
from shiftline.engine.live_config import LiveConfig
from shiftline.engine.threads import Task
from shiftline.errors import Later
from shiftline.identity.product import confirm_product
from shiftline.journal.views import BusLine
from shiftline.lifecycle.moves import Lanes
from shiftline.log import ignoring
from shiftline.trees.checkouts import Checkouts
from shiftline.vault.tickets import Card
from shiftline.watchers.bus import BusWatcher
from shiftline.watchers.forge import ForgeWatcher
from shiftline.watchers.identity import IdentityWatcher
from shiftline.watchers.journal_copy import JournalCopyWatcher
from shiftline.watchers.memory import MemoryWatcher
from shiftline.watchers.notify import Notifier
from shiftline.watchers.product import ProductWatcher
from shiftline.watchers.production import ProductionWatcher
from shiftline.watchers.retention import RetentionWatcher
from shiftline.watchers.returned import ReturnWatcher
from shiftline.watchers.rules import RuleWatcher
from shiftline.watchers.stacks import StackWatcher
from shiftline.watchers.stalls import StallWatcher
from shiftline.watchers.vault_remote import VaultRemoteWatcher

if TYPE_CHECKING:
    from shiftline.models.caller import Caller


def make_engine(
    lanes: Lanes,
    load: Callable[[], Checkouts],
    report: Callable[[BusLine], None] = lambda line: None,
    *,
    take_over: bool = False,
    may_start_afresh: bool = False,
) -> Engine:
    """Watchers of one phase look in the order of this list."""
    journal = lanes.journal
    # Without its product, the engine can still carry out some decisions. Work that needs it reports the cause.
    with ignoring(Later, doing="compare the vault with its product"):
        confirm_product(lanes, load(), may_start_afresh=may_start_afresh)
    caller = cache(partial(_new_caller, lanes))
    product = ProductWatcher(lanes)
    remote = VaultRemoteWatcher(lanes, report, take_over=take_over)
    watchers = [
        JournalCopyWatcher(lanes),
        product,
        ForgeWatcher(lanes, product.look_soon),
        StackWatcher(lanes),
        RuleWatcher(journal),
        ProductionWatcher(lanes),
        ReturnWatcher(lanes),
        StallWatcher(journal, lambda: remote.sync.trouble),
        RetentionWatcher(lanes),
        MemoryWatcher(lanes, caller),
        BusWatcher(journal, report),
        remote,
        IdentityWatcher(lanes),
        Notifier(journal),
    ]
    return Engine(lanes, LiveConfig(load), watchers, partial(_ticket_task, caller))


def _new_caller(lanes: Lanes) -> Caller:
    # A wake-up with nothing to do never loads the code that calls a model.
    from shiftline.models.caller import Caller

    return Caller(lanes.journal)


def _ticket_task(caller: Callable[[], Caller], engine: Engine, card: Card, last_move: int | None) -> Task:
    # A wake-up with nothing to do never loads the agents.
    from shiftline.pipeline.job import Job
    from shiftline.pipeline.runner import fail, work

    job = Job(
        engine.lanes, engine.checkouts, caller(), card.id or "", card, last_move, engine.stopping, engine.latest_config
    )
    return Task(job.id, partial(work, job), partial(fail, job), card)
