"""Runs one vault's engine, and kills it at moments that are spread over its work."""

import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from shiftline.journal import events
from shiftline.line import Line

# The moments for a kill, with how likely each is next to the others. Those that come seldom weigh more.
MODEL_CALL, FORGE_WRITE, START = "in a model call", "before the forge's reply", "while starting or recovering"
EVENTS = {
    events.Built: ("between stages", 0.5),
    events.Pushed: ("around a push", 1),
    events.RequestDecided: ("after a decision", 1),
    events.Landing: ("in a landing", 1.5),
    events.Merged: ("after a merge", 0.7),
    events.Carried: ("in a rebase", 2),
    events.SentBack: ("as a change was sent back", 2),
    **dict.fromkeys([events.SpotCheckDrawn, events.FixTraced, events.PolicySet], ("in a rule's work", 2)),
}
WEIGHTS = {MODEL_CALL: 0.15, FORGE_WRITE: 1.5, **dict(EVENTS.values())}
# The chance that a kill is followed by another, before the next engine is at work.
AGAIN = 0.45
# The chance of a kill at a moment of weight 1, for each kill that is due.
CHANCE_A_KILL, MOST_LIKELY = 0.12, 0.6


class Trouble:
    """Kills fall due with `share_done`. Up to `excused_until`, a full disk or bad config may keep it from starting."""

    def __init__(self, folder: Path, name: str, line: Line, seed: int, kills: int) -> None:
        self.line, self.chance, self.kills_left = line, random.Random(f"{seed} {name} trouble"), kills
        self.log = (folder / f"{name}.log").open("ab")
        self.kills, self.exits = Counter[str](), Counter[str]()
        self.share_done, self.is_idle, self.excused_until = 0.0, False, 0.0
        self._due: tuple[float, str] | None = None
        self._lock, self._stopping = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def begin(self) -> None:
        self._start()
        self._thread.start()

    def end(self) -> None:
        self._stopping.set()
        self._thread.join()
        self.kills_left = 0
        while self.engine.poll() is None:
            self.line.stop()
            time.sleep(0.2)

    def moment(self, name: str) -> None:
        with self._lock:
            made = self.kills.total()
            due = min(self.kills_left, (made + self.kills_left) * self.share_done - made)
            if self._due or self.chance.random() >= min(due * CHANCE_A_KILL * WEIGHTS[name], MOST_LIKELY):
                return
            if name == FORGE_WRITE:
                self._kill(name)
            else:
                self._due = time.monotonic() + self.chance.uniform(0, 1) ** 3, name

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", "shiftline", "run", str(self.line.root)]
        self._head, self._started = self.line.journal.head(), time.monotonic()
        self.engine = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self.log, stderr=self.log)

    def _kill(self, moment: str) -> None:
        settlers = list(self.line._settlers.values()) if self.chance.random() < 0.5 else []
        self._due = None
        if self.engine.poll() is not None:
            return
        for process in [self.engine, *settlers]:
            process.kill()
        self.engine.wait()
        self.kills[moment] += 1
        self.kills_left -= 1
        self._start()
        if self.kills_left and self.chance.random() < AGAIN:
            self._due = time.monotonic() + self.chance.uniform(0.3, 2.5), START

    def _watch(self) -> None:
        seen = self.line.journal.head()
        while not self._stopping.wait(0.05):
            with self._lock:
                for entry in self.line.journal.entries(list(EVENTS), after=seen):
                    seen = entry.seq
                    self.moment(EVENTS[type(entry.event)][0])
                if self.kills_left and self.is_idle and not self._due:
                    self._due = time.monotonic() + self.chance.uniform(0.3, 2.5), "with no work left"
                if self._due and time.monotonic() >= self._due[0]:
                    self._kill(self._due[1])
                if self.engine.poll() is not None and time.monotonic() > self._started + 3:
                    began = self.line.journal.events(events.EngineStarted, after=self._head)
                    self.exits["refused" if not began and self._started < self.excused_until else "other"] += 1
                    self._start()


class Disk:
    """Fills the disk of both vaults for a few seconds, each time that a share of the work is done."""

    def __init__(self, folder: Path, seed: int, fills: int) -> None:
        self.filler, self.chance = folder / "disk" / "filler", random.Random(f"{seed} disk")
        self.due = sorted(self.chance.uniform(0, 0.9) for _ in range(fills))
        self.fills, self.empty_at = 0, 0.0

    def step(self, share_done: float) -> None:
        now = time.monotonic()
        if self.empty_at and now >= self.empty_at:
            self.filler.unlink()
            self.empty_at = 0
        elif self.due and self.due[0] <= share_done and not self.empty_at:
            self.due.pop(0)
            self.fills += 1
            self.empty_at = now + self.chance.uniform(3, 10)
        if self.empty_at:
            with suppress(OSError), self.filler.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
