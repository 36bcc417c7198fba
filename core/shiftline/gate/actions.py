"""Running an approved action. On the host it is begun at most once, whatever happens to the engine."""

import os
from collections.abc import Callable
from pathlib import Path

from shiftline.boundary.dependencies import install
from shiftline.boundary.files import FileRefused
from shiftline.boundary.process import run_bounded
from shiftline.boundary.sandbox import SHELL
from shiftline.boundary.trees import SetupFailed, Trees
from shiftline.disk import blame_disk, ensure_room, patiently, remove_tree
from shiftline.errors import Interrupted
from shiftline.gate.requests import find_request
from shiftline.git import REPOSITORY_VARIABLES
from shiftline.journal import views
from shiftline.journal.asking import open_request
from shiftline.journal.causes import UNKNOWN
from shiftline.journal.events import ActionEnded, ActionStarted, Event, Outcome, RequestOpened, SetupApproved
from shiftline.journal.store import Journal
from shiftline.journal.terms import Action
from shiftline.journal.views import Request

_CUT_OFF = "the line was interrupted while it ran"


def perform(
    journal: Journal, trees: Trees, request: Request, action: Action, cancelled: Callable[[], bool]
) -> ActionEnded:
    """How the action ended, now or before a crash."""
    if not _recorded(journal, ActionEnded, request):
        if _recorded(journal, ActionStarted, request):
            _record_unknown(journal, request, _CUT_OFF)
        elif action.on_host:
            _run_on_host(journal, trees, request, action)
        else:
            journal.append(*_install(trees, request, action, cancelled))
    return next(event for event in journal.events(ActionEnded, ticket=request.ticket) if event.request == request.id)


def under_way(journal: Journal) -> list[str]:
    ended = {event.request for event in journal.events(ActionEnded)}
    return [started.request for started in journal.events(ActionStarted) if started.request not in ended]


def report_cut_off(journal: Journal) -> None:
    """Call on taking the engine's lock. It covers an action whose ticket was moved by hand while it ran."""
    for request in under_way(journal):
        _record_unknown(journal, find_request(journal, request), _CUT_OFF)


def _run_on_host(journal: Journal, trees: Trees, request: Request, action: Action) -> None:
    mirror, commit, folder = trees.mirror, request.asks.commit or "", trees.state / Path(action.folder).name
    if not mirror.git.is_ancestor(commit, mirror.fetch_base()):
        text = f"Not run: {commit[:7]} is no longer part of {mirror.product.base}."
        return journal.append(_ended(request, "failed", text))
    remove_tree(folder)
    mirror.check_out_alone(commit, folder)
    ensure_room(trees.state, trees.vault)
    with journal.transaction():
        if find_request(journal, request.id).state != "decided":
            raise Interrupted("the request is void")
        journal.append(ActionStarted(ticket=request.ticket, request=request.id))
    # Not even `stop` cuts it short: half an action is worse than a wait.
    result = run_bounded(
        [SHELL, "-c", action.command],
        cwd=folder,
        env={name: value for name, value in dict(os.environ).items() if name not in REPOSITORY_VARIABLES},
        seconds=trees.config.boundary.action_seconds,
        limit=trees.config.boundary.output_chars,
    )
    if result.code is None:
        _record_unknown(journal, request, f"it {result.ending}", result.output)
    else:
        text = f"{request.id} {'ran' if result.ok else 'failed'} ({result.ending})."
        ended = _ended(request, "done" if result.ok else "failed", text, result.output)
        patiently(lambda: journal.append(ended), lambda: False)
    return remove_tree(folder)


def _install(trees: Trees, request: Request, action: Action, cancelled: Callable[[], bool]) -> list[Event]:
    """This happens in the sandbox, so it can simply be begun again."""
    asks, locking = request.asks, action.command if action.then else ""
    try:
        commit = install(trees, request.ticket or "", asks.base or "", asks.commit or "", locking, cancelled)
    except (SetupFailed, FileRefused) as error:
        blame_disk(error, trees.state)
        return [_ended(request, "failed", f"Not installed: {error}", getattr(error, "detail", ""))]
    installed = _ended(request, "done", "Set-up ran on the approved manifests, and the packages are installed.")
    return [SetupApproved(ticket=request.ticket, commit=commit), installed]


def _record_unknown(journal: Journal, request: Request, why: str, output: str = "") -> None:
    text = f"The outcome of {request.id} is unknown: {why}. It will not be run again."
    command = request.asks.action.command if request.asks.action else ""
    detail = f"It may have done all, part or none of this:\n\n{command}\n\nLook at what it was to change.\n\n{output}"
    with journal.transaction():
        journal.append(_ended(request, "unknown", text, output))
        cause = f"{UNKNOWN}{request.id}"
        open_request(
            journal, RequestOpened(ticket=request.ticket, kind="failure", cause=cause, title=text, detail=detail)
        )


def follow_up(journal: Journal, request: Request) -> RequestOpened | None:
    """The request about this action's unknown outcome, while it waits."""
    return next((one.asks for one in views.unsettled(journal, cause=f"{UNKNOWN}{request.id}")), None)


def _recorded(journal: Journal, kind: type[ActionStarted | ActionEnded], request: Request) -> bool:
    return any(vars(entry.event)["request"] == request.id for entry in journal.entries([kind], ticket=request.ticket))


def _ended(request: Request, outcome: Outcome, text: str, output: str = "") -> ActionEnded:
    return ActionEnded(ticket=request.ticket, request=request.id, outcome=outcome, text=text, output=output)
