"""A real terminal at 80×24: tmux, on a socket of the test's own."""

import shlex
import shutil
import subprocess
import uuid
from contextlib import contextmanager

from world import need, until


class Terminal:
    def __init__(self):
        self.socket = f"shiftline-test-{uuid.uuid4().hex[:8]}"

    def tmux(self, *args):
        command = ["tmux", "-u", "-f", "/dev/null", "-L", self.socket, *args]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, text, seconds=60):
        try:
            return until(lambda: text in (screen := self.screen()) and screen, seconds)
        except AssertionError:
            raise AssertionError(f"{text!r} never appeared on:\n{self.screen()}") from None


@contextmanager
def terminal(*command):
    need(shutil.which("tmux"), "tmux")
    opened = Terminal()
    opened.tmux("new-session", "-d", "-x", "80", "-y", "24", f"{shlex.join(map(str, command))}; echo exit=$?; read _")
    try:
        yield opened
    finally:
        opened.tmux("kill-server")
