"""The state of the whole line, in a few figures and warnings."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from shiftline.config import Config, ConfigError
from shiftline.disk import ensure_room, state_home
from shiftline.engine.cron import in_working_hours, next_wake, next_working_moment
from shiftline.engine.failure import last_failure
from shiftline.journal import views
from shiftline.journal.events import EngineStarted
from shiftline.journal.held import red_base
from shiftline.journal.store import Journal
from shiftline.models.budget import budget_state
from shiftline.sandbox.settings import settings_of, unseen_changes
from shiftline.vault.store import Vault


@dataclass(frozen=True)
class Status:
    """The line's state. Spend and calls are today's. `problem` is any fault of the config, disk or engine."""

    engine: Literal["running", "paused", "stopped"]
    on_duty: bool
    waiting: int
    spend_usd: float
    calls: int
    unpriced_calls: int
    cache_share: float | None
    day_usd: float | None = None
    next_wake: float | None = None
    product: str = ""
    unsandboxed: bool = False
    scripted: bool = False
    problem: str | None = None
    may_sleep: str | None = None
    boundary_changes: tuple[str, ...] = ()
    # Outside the working hours: when they next begin.
    work_starts: float | None = None
    # The queue on which workers take the checks, if the config has any.
    workers_queue: str | None = None
    # The base branch's name, while it fails its own checks. Nothing is built or merged then.
    red_base: str | None = None


def status_of(vault: Vault, journal: Journal, read_config: Callable[[], Config], on_duty: bool) -> Status:
    root, config, problem = vault.root, None, None
    try:
        config = read_config()
        ensure_room(root, *filter(lambda folder: folder.exists(), [state_home()]))
    except ConfigError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.strerror}."
    today = budget_state(journal, config, "day") if config else None
    spent = today.spent if today else views.spend(journal, since=time.time() - 86400)
    started = journal.latest(EngineStarted) if on_duty else None
    return Status(
        engine="paused" if views.pause(journal) else "running" if on_duty else "stopped",
        on_duty=on_duty,
        waiting=len(views.requests(journal, state="open")),
        spend_usd=max(0.0, round(spent.usd - (views.reserved(journal) if on_duty else 0), 9)),
        calls=spent.calls,
        unpriced_calls=spent.unpriced_calls,
        cache_share=spent.cache_read_tokens / spent.input_tokens if spent.input_tokens else None,
        day_usd=today.usd if today else None,
        next_wake=next_wake(config.clock, time.time()) if config and on_duty else None,
        work_starts=_work_starts(config) if config else None,
        workers_queue=config.workers.queue_for(journal.id) if config and config.workers else None,
        red_base=config.product.base if config and red_base(journal) else None,
        product=config.product_name if config else root.name,
        unsandboxed=bool(config and (config.boundary.sandbox == "none" or (config.demo and not _sandbox_starts()))),
        scripted=bool(config and config.demo),
        problem=problem or (None if on_duty else last_failure(vault)),
        may_sleep=started.may_sleep if started else None,
        boundary_changes=tuple(unseen_changes(journal, settings_of(config, root, vault.secrets))) if config else (),
    )


def _work_starts(config: Config) -> float | None:
    now = time.time()
    return None if in_working_hours(config.clock, now) else next_working_moment(config.clock, now)


def _sandbox_starts() -> bool:
    from shiftline.sandbox.bubblewrap import sandbox_starts

    return sandbox_starts()
