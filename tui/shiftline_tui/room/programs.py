"""Hands the terminal to another program: the operator's editor, pager or shell, or a `shiftline` command."""

import logging
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from textual.app import App, SuspendNotSupported

from shiftline import Line, Request, ShiftlineError
from shiftline_tui.render.text import safe

log = logging.getLogger("shiftline")


_RUN_CLI = "from shiftline_tui.main import main; main()"


def open_editor(app: App[None], path: Path) -> None:
    _hand_over(app, [*_configured_program(("VISUAL", "EDITOR"), "vi"), str(path)])


def open_pager(app: App[None], text: str) -> None:
    _hand_over(app, _configured_program(("PAGER",), "less"), stdin=safe(text) + "\n")


def run_command(app: App[None], line: Line, typed: str) -> None:
    try:
        words = shlex.split(typed)
    except ValueError as error:
        raise ShiftlineError(f"That is not a command: {error}.") from None
    command = [sys.executable, "-P", "-c", _RUN_CLI, "--vault", str(line.root), *words]
    _hand_over(app, command, wait_for_enter=True)


def open_shell(app: App[None], line: Line, request: Request) -> Path | None:
    """Open a shell on a copy of a change. Returns the copy if the operator has changed it, and otherwise removes it."""
    folder = Path(tempfile.mkdtemp(prefix=f"shiftline-{request.id}-"))
    copy = folder / "change"
    notice = f"This is a copy of {request.id}; `git diff base` shows the change. There is no sandbox. Exit to go back."
    changed = False
    try:
        line.merges.copy_into(request, copy)
        _hand_over(app, _configured_program(("SHELL",), "sh"), copy, notice=notice)
        # If git cannot read the copy any more, it is kept.
        changed = True
        changed = bool(line.merges.edits_in(request, copy)) or line.merges.has_side_work_in(request, copy)
    finally:
        if not changed:
            remove_copy(copy)
    return copy if changed else None


def remove_copy(copy: Path) -> None:
    folder = copy.parent
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        log.info("could not remove %s", folder)


def _configured_program(variables: tuple[str, ...], default: str) -> list[str]:
    """The command in the first of these environment variables that is set."""
    typed = next(filter(None, map(os.environ.get, variables)), default)
    missing = ShiftlineError(f"There is no program `{typed}`. Set ${variables[-1]}.")
    try:
        words = shlex.split(typed)
    except ValueError as error:
        raise missing from error
    if not words or not shutil.which(words[0]):
        raise missing
    return words


def _hand_over(
    app: App[None],
    command: list[str],
    folder: Path | None = None,
    stdin: str | None = None,
    notice: str = "",
    wait_for_enter: bool = False,
) -> None:
    """Run a program in the room's terminal. Errors are raised afterwards, since Textual would stay suspended."""
    failure = None
    with ExitStack() as stack:
        try:
            stack.enter_context(app.suspend())
        except SuspendNotSupported:
            log.debug("running %s without suspending the room, which this terminal cannot do", command[0])
        # Ctrl+C is meant for the program. It would inherit SIG_IGN, but it does not inherit a handler.
        previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
        stack.callback(signal.signal, signal.SIGINT, previous_handler)
        try:
            if notice:
                os.write(1, f"{notice}\n".encode())
            subprocess.run(command, cwd=folder, input=stdin, text=True)
            if wait_for_enter and not app.is_headless:
                os.write(1, b"\nPress Enter to go back to the room. ")
                os.read(0, 4096)
        except OSError as error:
            failure = error
    if failure:
        raise ShiftlineError(f"{command[0]} did not run: {failure.strerror}.")
