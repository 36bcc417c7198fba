"""The commands that control the engine: `tick`, `run`, `service`, `stop`, `pause`, `resume`, `post` and `mcp`."""

import logging
import os
import signal
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from shiftline import AlreadyRunning, BusLine, JournalInUse, Line, count, extra, serving_demo_model, stop_earlier_engine
from shiftline_tui.cli.options import JsonOption, VaultOption, text_or_input
from shiftline_tui.cli.output import emit, print_result, say
from shiftline_tui.cli.read_only import is_read_only
from shiftline_tui.cli.vaults import open_line
from shiftline_tui.render.status import sleep_warning, warnings
from shiftline_tui.render.text import bus_row, plain

log = logging.getLogger("shiftline")


_MAX_REASONS = 10
_DEFAULT_SERVICE = "launchd" if sys.platform == "darwin" else "systemd"

TakeOver = Annotated[bool, typer.Option("--take-over", help="Move the engine here from another clone of the vault.")]


def tick(take_over: TakeOver = False, as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Do one wake-up in the foreground: take each ticket as far as it can go."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lines: list[BusLine] = []
    with serving_demo_model(open_line(vault)) as line:
        if not as_json:
            print_tick(line, take_over)
            return
        try:
            worked = line.tick(lines.append, take_over=take_over)
        except AlreadyRunning as error:
            log.info("this wake-up is left to the running engine: %s", error)
            worked = False
        emit({"worked": worked, "bus": list(map(asdict, lines)), "held": line.why(), **asdict(line.status())})


def print_tick(line: Line, take_over: bool = False) -> None:
    _print_warnings(line)
    try:
        worked = line.tick(_print_bus_line, take_over=take_over)
    except AlreadyRunning as error:
        say(f"{error} This wake-up is left to it.")
        return
    board = line.board(rescan=worked)
    unreadable = {card.id or card.path: card.problem for card in board.cards if card.problem}
    held = list((unreadable | line.why(board=board)).items())
    for ticket, reason in held[:_MAX_REASONS]:
        say(plain(f"{ticket}: {reason}", "yellow"))
    if len(held) > _MAX_REASONS:
        say(f"and {len(held) - _MAX_REASONS} more")
    status = line.status()
    if status.engine == "paused":
        say("The line is paused. `shiftline resume` lets it go on.")
    elif worked:
        say(f"{count(status.waiting, 'request')} in the inbox")
    elif held:
        say("None of these can start now: pool empty, sleeping")
    else:
        say("No ticket needs work: pool empty, sleeping")


def run(
    detach: Annotated[bool, typer.Option("--detach", help="Run in the background, and outlive this terminal.")] = False,
    take_over: TakeOver = False,
    vault: VaultOption = None,
) -> None:
    """Keep the line running: on its schedule, and at once when the board or a decision changes."""
    line = open_line(vault)
    _print_warnings(line)
    if detach:
        _run_detached(line, take_over)
    else:
        _run_in_foreground(line, take_over)


def _run_detached(line: Line, take_over: bool) -> None:
    line.start(take_over=take_over)
    say("The engine is running. `shiftline` watches it, and `shiftline stop` stops it.")
    say(*sleep_warning(line.status()))
    for request in line.actions_under_way():
        say(f"It begins work when the action of {request} has ended.")
    if os.environ.get("SSH_AUTH_SOCK"):
        say("Your SSH agent may end with this login. `shiftline doctor --unattended` tries git without it.")


def _run_in_foreground(line: Line, take_over: bool) -> None:
    def announce() -> None:
        say(
            "On duty: the engine is running. Ctrl+C stops it, and its runs resume next time.",
            *sleep_warning(line.status()),
        )

    for stop_signal in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop_signal) != signal.SIG_IGN:
            signal.signal(stop_signal, signal.default_int_handler)
    try:
        with serving_demo_model(line):
            line.run(_print_bus_line, take_over=take_over, started=announce)
    except KeyboardInterrupt:
        log.info("stopped by a signal")
    say("Stopped.")


def service(
    kind: Annotated[str, typer.Argument(help="systemd, launchd or cron.")] = _DEFAULT_SERVICE,
    vault: VaultOption = None,
) -> None:
    """Print a systemd unit, launchd job or cron line that keeps the line going, and how to install it."""
    definition = open_line(vault).service(kind)
    sys.stdout.write(definition.text)
    sys.stdout.flush()
    say("", *definition.steps, error=True)


def stop(
    name: Annotated[str | None, typer.Argument(metavar="ID", help="A ticket or run, to stop that run alone.")] = None,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Stop the engine and its model calls; its runs resume next time. Or stop one run."""
    try:
        line = open_line(vault)
    except JournalInUse:
        if name or not stop_earlier_engine(vault):
            raise
        _print_status(open_line(vault), "Stopped.", as_json)
        return
    if name is None:
        _print_status(line, "Stopped." if line.stop() else "The engine was not running.", as_json)
        return
    stopped = line.stop_run(name)
    lane = line.lane_to_retry(stopped)
    hint = f"`shiftline move {stopped.ticket} {lane}` starts it again"
    _print_status(line, f"Stopped {stopped.id}. {stopped.ticket} is in backlog with its work kept; {hint}.", as_json)


def post(
    name: Annotated[str, typer.Argument(metavar="ID", help="A ticket or run.")],
    text: str,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Send a message to a run, which reads it on its next turn. Later runs on the ticket get it too."""
    line = open_line(vault)
    reader = line.post(name, text_or_input(text))
    said = f"The {reader.agent} reads it on its next turn." if reader else "The ticket's next run will read it."
    print_result(as_json, {"run": reader.id if reader else None}, said)


def pause(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Let the current model call or command end, and start no more."""
    line = open_line(vault)
    line.pause()
    _print_status(line, "Paused. `shiftline resume` carries on.", as_json)


def resume(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Carry on after a pause."""
    line = open_line(vault)
    line.resume()
    text = "Resumed." if line.status().on_duty else "Resumed. `shiftline tick` or `run` does the work."
    _print_status(line, text, as_json)


def _print_status(line: Line, text: str, as_json: bool) -> None:
    if as_json:
        emit(asdict(line.status()))
    else:
        say(text)


def _print_bus_line(bus_line: BusLine) -> None:
    say(bus_row(bus_line))


def _print_warnings(line: Line) -> None:
    line.config()  # Raises if the config is invalid.
    say(*(plain(warning, "bold yellow") for warning in warnings(line.status())))


def mcp(context: typer.Context, vault: VaultOption = None) -> None:
    """Serve the board and memory to your own assistant, over MCP on standard input and output."""
    extra("shiftline_tui.mcp", "mcp").server_for(open_line(vault), may_write=not is_read_only(context)).run()
