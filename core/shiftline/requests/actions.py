"""Running an approved action. On the host it is begun at most once, whatever happens to the engine."""

from collections.abc import Callable
from pathlib import Path

from shiftline.disk import ensure_room, raise_if_disk_full, remove_tree, retry_on_disk_error
from shiftline.errors import Interrupted
from shiftline.git import REPOSITORY_VARIABLES
from shiftline.journal import views
from shiftline.journal.causes import UNKNOWN
from shiftline.journal.events import (
    LINE,
    ActionEnded,
    ActionStarted,
    Outcome,
    Posted,
    RequestOpened,
    SetupApproved,
)
from shiftline.journal.opening import open_request
from shiftline.journal.store import Journal
from shiftline.journal.terms import Action
from shiftline.journal.views import Request
from shiftline.lifecycle import transitions
from shiftline.lifecycle.lane import Lane
from shiftline.lifecycle.moves import move_ticket, tickets_waiting_on, unblock_ticket
from shiftline.requests.decision import Decision
from shiftline.sandbox.base import SHELL
from shiftline.sandbox.files import FileRefused
from shiftline.sandbox.process import clip, run_bounded
from shiftline.trees.dependencies import install
from shiftline.trees.installing import SetupFailed

_RESULT_CHARS = 600
_CUT_OFF = "the line was interrupted while it ran"


def run_once(decision: Decision, run: Callable[[Decision, Action], None]) -> None:
    """Run the request's action unless it was begun before a crash, and give its result to the ticket."""
    journal = decision.journal
    request = decision.request
    assert request.asks.action
    if not _ending(journal, request):
        if any(started.request == request.id for started in journal.events(ActionStarted, ticket=request.ticket)):
            _record_unknown(journal, request, _CUT_OFF)
        else:
            run(decision, request.asks.action)
    ended = _ending(journal, request)
    assert ended
    _return_result(decision, ended)


def report_cut_off(journal: Journal) -> None:
    """Call on taking the engine's lock. It covers an action whose ticket was moved by hand while it ran."""
    for request in views.actions_under_way(journal):
        _record_unknown(journal, views.request(journal, request), _CUT_OFF)


def run_on_host(decision: Decision, action: Action) -> None:
    journal = decision.journal
    request = decision.request
    mirror = decision.mirror
    commit = request.asks.commit or ""
    folder = decision.trees.state / Path(action.folder).name
    if not mirror.git.is_ancestor(commit, mirror.fetch_base()):
        text = f"Not run: {commit[:7]} is no longer part of {mirror.product.base}."
        return journal.append(_ended(request, "failed", text))
    remove_tree(folder)
    mirror.check_out_alone(commit, folder)
    ensure_room(decision.trees.state, decision.vault.root)
    decision.confirm()
    with journal.transaction():
        if views.request(journal, request.id).state != "decided":
            raise Interrupted("the request is void")
        journal.append(ActionStarted(ticket=request.ticket, request=request.id))
    # Not even `stop` cuts it short: half an action is worse than a wait.
    result = run_bounded(
        [SHELL, "-c", action.command],
        cwd=folder,
        env={
            name: value
            for name, value in decision.trees.secrets.environment.items()
            if name not in REPOSITORY_VARIABLES
        },
        seconds=decision.config.boundary.action_seconds,
        limit=decision.config.boundary.output_chars,
        secrets=decision.trees.secrets,
    )
    if result.code is None:
        _record_unknown(journal, request, f"it {result.ending}", result.output)
    else:
        text = f"{request.id} {'ran' if result.ok else 'failed'} ({result.ending})."
        ended = _ended(request, "done" if result.ok else "failed", text, result.output)
        retry_on_disk_error(lambda: journal.append(ended), lambda: False)
    return remove_tree(folder)


def install_packages(decision: Decision, action: Action) -> None:
    """This happens in the sandbox, so it is safe to begin again."""
    request = decision.request
    asks = request.asks
    locking = action.command if action.then else ""
    try:
        commit = install(
            decision.trees, request.ticket or "", asks.base or "", asks.commit or "", locking, decision.cancelled
        )
    except (SetupFailed, FileRefused) as error:
        raise_if_disk_full(error, decision.trees.state)
        decision.journal.append(_ended(request, "failed", f"Not installed: {error}", getattr(error, "detail", "")))
    else:
        installed = _ended(request, "done", "Set-up ran on the approved manifests, and the packages are installed.")
        decision.journal.append(SetupApproved(ticket=request.ticket, commit=commit, base=asks.base or ""), installed)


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


def _ending(journal: Journal, request: Request) -> ActionEnded | None:
    endings = journal.events(ActionEnded, ticket=request.ticket)
    return next((ended for ended in endings if ended.request == request.id), None)


def _return_result(decision: Decision, ended: ActionEnded) -> None:
    """The ticket goes on with the result. If nobody knows the result, it waits for the request about that."""
    request = decision.request
    unknown = views.unsettled(decision.journal, cause=f"{UNKNOWN}{request.id}")
    closes = decision.closing(f"{ended.text}\n{clip(ended.output.strip(), _RESULT_CHARS)}".strip(), ended.outcome)
    with decision.vault.locked():
        waiting = tickets_waiting_on(decision.vault, decision.journal, request.id)
        if not waiting:
            decision.journal.append(closes, Posted(ticket=request.ticket, sender=LINE, text=ended.text))
        elif unknown:
            opens = unknown[0].asks
            move_ticket(
                decision.vault,
                decision.journal,
                waiting[0],
                transitions.UNBLOCKED,
                LINE,
                ended.text,
                to=Lane.BLOCKED,
                closes=closes,
                opens=opens,
            )
        else:
            unblock_ticket(decision.vault, decision.journal, waiting[0], ended.text, closes=closes)


def _ended(request: Request, outcome: Outcome, text: str, output: str = "") -> ActionEnded:
    return ActionEnded(ticket=request.ticket, request=request.id, outcome=outcome, text=text, output=output)
