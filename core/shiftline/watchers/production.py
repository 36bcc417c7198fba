"""After a merge: watching for it in production."""

from collections.abc import Callable
from functools import partial

from shiftline.config import Config
from shiftline.engine.threads import Task
from shiftline.engine.watcher import Phase, Round, Watcher
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import LINE, Merged, Posted, Sighted
from shiftline.journal.evidence import Sighting
from shiftline.journal.opening import open_request, withdraw
from shiftline.journal.store import Journal
from shiftline.live.sightings import Awaited, address_for, await_page
from shiftline.log import ignoring
from shiftline.repo.mirror import BASE, Mirror
from shiftline.requests.types.revert import RevertRequest, revert_request
from shiftline.requests.types.undo_migration import UndoMigration
from shiftline.vault.store import Vault

_NOT_SHOWN = "Production does not show it."


class ProductionWatcher(Watcher):
    phase = Phase.DECISIONS

    def __init__(self, vault: Vault, journal: Journal) -> None:
        self._vault = vault
        self._journal = journal
        self._woken = False

    def wake(self, config: Config) -> None:
        self._woken = True

    def look(self, round_: Round) -> None:
        threads = round_.threads

        def check() -> None:
            if threads.stopping.is_set() or round_.yielding():
                raise Interrupted("the next engine goes on watching")

        for merged in views.unwatched_merges(self._journal):
            if merged.merge not in threads and not round_.yielding():
                threads.start(
                    Task(
                        merged.merge,
                        partial(
                            watch_production, self._vault, self._journal, round_.config, round_.mirror, merged, check
                        ),
                    )
                )
        if self._woken and "production" not in threads and (doubted := open_revert_requests(self._journal)):
            threads.start(
                Task(
                    "production", partial(look_again, self._vault, self._journal, round_.config, round_.mirror, doubted)
                )
            )
        self._woken = False


def open_revert_requests(journal: Journal) -> list[RevertRequest | UndoMigration]:
    """The line's own open requests to undo a merge."""
    waiting = views.requests(journal, state="open")
    reverts = (request.as_type(RevertRequest) or request.as_type(UndoMigration) for request in waiting)
    return [revert for revert in reverts if revert and revert.by == LINE]


def look_again(
    vault: Vault, journal: Journal, config: Config, mirror: Mirror, doubted: list[RevertRequest | UndoMigration]
) -> None:
    """Check production again, and withdraw the request to revert a merge that is live now."""
    for request in doubted if config.live.production else ():
        seen = _look(vault, config, mirror, request.ticket or "", request.base, 0, lambda: None)
        if seen.passed:
            withdraw(journal, request.cause, seen.text)
            journal.append(Posted(ticket=request.ticket, sender=LINE, text=f"is live after all: {seen.text}"))


def _look(
    vault: Vault, config: Config, mirror: Mirror, ticket: str, merge: str, seconds: float, check: Callable[[], None]
) -> Sighting:
    def commits() -> list[str]:
        """A later commit of the base holds this one, and may be deployed in its place."""
        with ignoring(ShiftlineError, doing="fetch the base"):
            mirror.fetch_base()
        return [merge, *mirror.git("rev-list", "--ancestry-path", f"{merge}..refs/heads/{BASE}").split()]

    expect = ""
    with ignoring(ShiftlineError, doing=f"read {ticket}"):
        expect = vault.ticket(vault.board().find(ticket)).expect
    address = address_for(config.live.production or "", ticket, merge, mirror.names.of(ticket))
    return await_page("production", address, Awaited(commits, expect), seconds, check)


def watch_production(
    vault: Vault, journal: Journal, config: Config, mirror: Mirror, merged: Merged, check: Callable[[], None]
) -> None:
    live, ticket = config.live, merged.ticket or ""
    if not live.production:
        return journal.append(Sighted(ticket=ticket, commit=merged.merge, sightings=[]))
    seen = _look(vault, config, mirror, ticket, merged.merge, live.seconds, check)
    request = None if seen.passed else revert_request(mirror, merged, _NOT_SHOWN, f"{seen.text}.\n{seen.detail}")
    with journal.transaction():
        journal.append(
            Sighted(ticket=ticket, commit=merged.merge, sightings=[seen]),
            Posted(ticket=ticket, sender=LINE, text=f"{'is' if seen.passed else 'is not'} live: {seen.text}"),
        )
        if request:
            open_request(journal, request, once=True)
    return None
