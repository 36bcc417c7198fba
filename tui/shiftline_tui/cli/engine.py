"""`tick`, `run`, `service`, `stop`, `pause`, `resume`, `post` and `mcp`."""

import os
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer

from shiftline.demo.stage import staged
from shiftline.errors import extra
from shiftline.journal.views import BusLine
from shiftline.line import AlreadyRunning, Line
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say
from shiftline_tui.status import sleep_warning, warnings
from shiftline_tui.text import bus_row, count, plain

_REASONS_SHOWN = 10

TakeOver = Annotated[bool, typer.Option("--take-over", help="Move the engine here from another clone of the vault.")]


def tick(take_over: TakeOver = False, as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Do one wake-up in the foreground: take each ticket as far as it can go."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lines: list[BusLine] = []
    with staged(Line.find(vault)) as line:
        if not as_json:
            return print_tick(line, take_over)
        try:
            worked = line.tick(lines.append, take_over=take_over)
        except AlreadyRunning:
            worked = False
        return emit({"worked": worked, "bus": list(map(asdict, lines)), "held": line.why(), **asdict(line.status())})


def print_tick(line: Line, take_over: bool = False) -> None:
    _warn(line)
    try:
        worked = line.tick(lambda moved: say(bus_row(moved)), take_over=take_over)
    except AlreadyRunning as error:
        return say(f"{error} This wake-up is left to it.")
    board = line.vault.board()
    unreadable = {card.id or card.path: card.problem for card in board.cards if card.problem}
    held, status = list((unreadable | line.why(board=board)).items()), line.status()
    say(*(plain(f"{ticket}: {reason}", "yellow") for ticket, reason in held[:_REASONS_SHOWN]))
    if len(held) > _REASONS_SHOWN:
        say(f"and {len(held) - _REASONS_SHOWN} more")
    if status.engine == "paused":
        return say("The line is paused. `shiftline resume` lets it go on.")
    idle = "none of these can start; " * bool(held) + "pool empty, sleeping"
    return say(f"{count(status.waiting, 'request')} in the inbox" if worked else idle)


def run(
    detach: Annotated[bool, typer.Option("--detach", help="Run in the background, beyond this terminal.")] = False,
    take_over: TakeOver = False,
    vault: VaultOption = None,
) -> None:
    """Keep the line running: on its schedule, and at once when the board or a decision changes."""
    line = Line.find(vault)
    _warn(line)
    if detach:
        line.start(take_over=take_over)
        say(
            "The engine is running. `shiftline` watches it, and `shiftline stop` stops it.",
            *sleep_warning(line.status()),
        )
        say(*(f"It begins work when the action of {request} has ended." for request in line.actions_under_way()))
        if os.environ.get("SSH_AUTH_SOCK"):
            say("Your SSH agent may end with this login. `shiftline doctor --unattended` tries git without it.")
        return None
    for name in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(name) != signal.SIG_IGN:
            signal.signal(name, signal.default_int_handler)
    with suppress(KeyboardInterrupt), staged(line):
        line.run(
            lambda moved: say(bus_row(moved)),
            take_over=take_over,
            started=lambda: say(
                "On duty. Ctrl+C stops the line; its runs resume next time.", *sleep_warning(line.status())
            ),
        )
    return say("Stopped.")


def service(
    kind: Annotated[str, typer.Argument(help="systemd, launchd or cron.")] = "launchd"
    if sys.platform == "darwin"
    else "systemd",
    vault: VaultOption = None,
) -> None:
    """Print a systemd unit, launchd job or cron line that keeps the line going, and how to install it."""
    made = Line.find(vault).service(kind)
    sys.stdout.write(made.text)
    sys.stdout.flush()
    say("", *made.steps, error=True)


def stop(
    name: Annotated[str | None, typer.Argument(metavar="ID", help="A ticket or run, to stop that run alone.")] = None,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Stop the engine, once its calls in flight have ended; its runs resume next time. Or stop one run."""
    line = Line.find(vault)
    if name is None:
        return _report(line, "Stopped." if line.stop() else "The engine was not running.", as_json)
    ended = line.stop_run(name)
    again = f"`shiftline move {ended.ticket} {'idea' if ended.agent == 'planner' else 'ready'}` starts it again"
    return _report(line, f"Stopped {ended.id}. {ended.ticket} is in backlog with its work kept; {again}.", as_json)


def post(
    name: Annotated[str, typer.Argument(metavar="ID", help="A ticket or run.")],
    text: str,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Send a message to a run, which reads it on its next turn. Later runs on the ticket get it too."""
    line = Line.find(vault)
    reader = line.post(name, text)
    if as_json:
        return emit({"run": reader and reader.id})
    return say(f"The {reader.agent} reads it on its next turn." if reader else "The ticket's next run will read it.")


def pause(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Let the current model call or command end, and start no more."""
    line = Line.find(vault)
    line.pause()
    _report(line, "Paused. `shiftline resume` carries on.", as_json)


def resume(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Carry on after a pause."""
    line = Line.find(vault)
    line.resume()
    _report(line, "Resumed." if line.status().on_duty else "Resumed. `shiftline tick` or `run` does the work.", as_json)


def _report(line: Line, text: str, as_json: bool) -> None:
    emit(asdict(line.status())) if as_json else say(text)


def _warn(line: Line) -> None:
    line.config()
    say(*(plain(warning, "bold yellow") for warning in warnings(line.status())))


def mcp(vault: VaultOption = None) -> None:
    """Serve the board and memory to your own assistant, over MCP on standard input and output."""
    extra("shiftline_tui.assistant", "mcp").server_for(Line.find(vault)).run()
