"""Times the commands against Backlog.md, many runs at once, and the line in large repositories.

    python benchmarks/scale.py [commands] [growth] [parallel] [workspace] [ticket] [prune]
                               [--backlog PROGRAM] [--keep FOLDER]

It needs bubblewrap, and without --backlog installs Backlog.md with npm.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import large
from shiftline.demo.server import Asked, Said, call, serve
from shiftline.evidence.flags.diff import diff_flags
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.pushing import surroundings
from shiftline.git import Git
from shiftline.identity.state import state_of
from shiftline.journal.events import Merged, Pushed
from shiftline.line import Line
from shiftline.repo.branch_names import PREFIX, branch_of
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.secrets import NO_SECRETS
from shiftline.trees.making import Trees
from shiftline.trees.workspace import open_workspace

PEER, SHIFTLINE = "backlog.md@1.52.0", Path(sys.executable).with_name("shiftline")
COMMANDS = (("list",), ("search", "gradebook"), ("inbox",), ("status",), ("tick",))
RUNS, TURNS, TURN_SECONDS = 32, 30, 2
SETUP = "python3 -m venv .venv && .venv/bin/pip install -q django djangorestframework requests pytest"
# A child starts out with its parent's peak memory, so a small one does the starting.
_MEASURE = """
import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def measured(folder: Path, *command: str | Path, times: int = 7) -> tuple[float, float]:
    """The best seconds, since other load only adds to them, and peak megabytes of a whole process."""
    argv = [sys.executable, "-S", "-c", _MEASURE, *command]
    runs = [subprocess.run(argv, cwd=folder, check=True, stdout=subprocess.PIPE).stdout.split() for _ in range(times)]
    return min(float(run[0]) for run in runs), max(float(run[1]) for run in runs)


def seconds(task: Callable[[], object]) -> float:
    began = time.perf_counter()
    task()
    return time.perf_counter() - began


def vault_of(folder: Path, tickets: int, events: int = 0) -> Path:
    vault = folder / f"{tickets}-{events}/vault"
    if not vault.exists():
        large.add_tickets(large.new_vault(vault.parent), tickets)
        large.add_past(vault, events)
        # The index does not trust a file that is less than two seconds old.
        time.sleep(2)
    return vault


def commands(folder: Path, backlog: str) -> None:
    print("times faster than Backlog.md's list, and share of its memory (targets at 10,000: 15 and 0.25; at 100: 1)")
    for count in (100, 1000, 10_000):
        board, vault = folder / f"board-{count}", vault_of(folder, count)
        board = board if board.exists() else large.backlog_board(board, count)
        theirs, their_memory = measured(board, backlog, "task", "list", "--plain", times=3)
        print(f"  {count:,} tickets: Backlog.md takes {theirs:.2f} s and {their_memory:.0f} MB")
        for command, index in ((COMMANDS[0], "index.db"), (COMMANDS[1], "search-*")):
            first = min(_unindexed(vault, command, index) for _ in range(3))
            print(f"    first {command[0]:8}{first:6.2f} s {theirs / first:6.1f}   building its index (target 3)")
        for command in COMMANDS:
            ours, memory = measured(vault, SHIFTLINE, *command)
            print(
                f"    {command[0]:14}{ours:6.2f} s {theirs / ours:6.1f} {memory:5.0f} MB {memory / their_memory:5.2f}"
            )


def _unindexed(vault: Path, command: tuple[str, ...], index: str) -> float:
    for file in (vault / ".shiftline").glob(index):
        file.unlink()
    return measured(vault, SHIFTLINE, *command, times=1)[0]


def growth(folder: Path) -> None:
    print("the time for ten times as much (target: at most 12)")
    for command in COMMANDS:
        small, big = (measured(vault_of(folder, count), SHIFTLINE, *command)[0] for count in (1000, 10_000))
        none, some, many = (measured(vault_of(folder, 10_000, n), SHIFTLINE, *command)[0] for n in (0, 10**5, 10**6))
        print(f"  {command[0]:8}tickets {big / small:4.1f}  events {many / some:4.1f}  1M to none {many / none:4.2f}")
    small, big = (_diff_seconds(Path(tempfile.mkdtemp(dir=folder)), files) for files in (10, 100))
    print(f"  reading and flagging a diff of 5,000 and 50,000 lines: {big / small:.1f} ({big:.1f} s)")


def _diff_seconds(folder: Path, files: int) -> float:
    trees = _trees(large.new_vault(folder))
    base = trees.mirror.fetch_base()
    for number in range(files):
        (folder / f"product/part_{number}.py").write_text("".join(f"v{n} = f({number})  # ok\n" for n in range(500)))
    large.commit_all(folder / "product")
    commit = trees.mirror.fetch_base()

    def flag() -> object:
        change = read_change(trees.mirror.git, base, commit)
        roles, around = (
            FileRoles(trees.mirror, base),
            surroundings(trees.config, trees.mirror, Change(base, commit), change),
        )
        return list(diff_flags(change, roles, around))

    return min(seconds(flag) for _ in range(2))


def parallel(folder: Path) -> None:
    """Whole tickets, from `ready` to a merge request. Half of the turns run a command in the sandbox."""
    calls = []

    def script(asked: Asked) -> Said:
        calls.append(time.perf_counter())
        time.sleep(TURN_SECONDS)
        if asked.agent == "reviewer":
            return call("submit_review", verdict="pass", findings=[])
        if asked.turn == TURNS - 2:
            return call("submit_work", summary="Done.")
        name = f"step-{asked.turn // 2}.txt"
        return call("read", path=name) if asked.turn % 2 else call("run", command=f"seq {asked.turn + 500} >{name}")

    with serve(script) as address:
        vault = large.new_vault(Path(tempfile.mkdtemp(dir=folder)), address)
        large.configure(vault, clock={"parallel": RUNS, "max_waiting": RUNS}, evidence={"seconds": 0})
        for number in range(RUNS):
            Line(vault).add(f"Ticket {number}", lane="ready")
        taken, memory = measured(vault, SHIFTLINE, "tick", times=1)
    if len(calls) != RUNS * TURNS or len(Line(vault).inbox()) != RUNS:
        sys.exit("Not every ticket became a merge request.")
    third = len(calls) // 3
    steady = third * TURN_SECONDS / RUNS / (calls[2 * third] - calls[third])
    print(f"{RUNS} tickets at once, {TURNS} turns of {TURN_SECONDS} s each (targets: 80% of the ideal, 600 MB)")
    print(f"  {steady:.0%} while all are running; {TURNS * TURN_SECONDS / taken:.0%} overall; {memory:.0f} MB")


def workspace(folder: Path) -> None:
    folder = Path(tempfile.mkdtemp(dir=folder))
    large.add_modules(folder / "product", 20_000)
    trees = _trees(large.new_vault(folder, setup=SETUP))
    base = trees.mirror.fetch_base()
    ours = [seconds(partial(open_workspace, trees, f"T-{number}", base, base, lambda: False)) for number in range(4)]
    by_hand = f"git clone -q product clone && cd clone && {SETUP}"
    theirs = seconds(partial(subprocess.run, by_hand, shell=True, cwd=folder, check=True, capture_output=True))
    again = statistics.median(ours[1:])
    print(f"a workspace on 20,000 files: {again:.1f} s, {again / theirs:.2f} of a clone and a set-up (target 0.5)")


def ticket(folder: Path) -> None:
    """The commands that take a change of two files from `add` to merged, with a tester and all the evidence."""
    print("a ticket in a repository of 5,000 files, and of 50,000 (target: 1.5 times)")
    with serve(large.scripted) as address:
        vaults = [large.python_vault(Path(tempfile.mkdtemp(dir=folder)), address, files) for files in (5000, 50_000)]
        for number, name in enumerate(("the first", "the second", "the third"), 1):
            commands = (
                ("add", f"Add scale_{number}", "--lane", "ready", "--body", f"scale_{number} triples a number."),
                ("tick",),
                ("approve", f"T-{number}"),
            )
            small, big = (sum(measured(vault, SHIFTLINE, *one, times=1)[0] for one in commands) for vault in vaults)
            print(f"  {name:12}{small:5.1f} s {big:5.1f} s {big / small:5.2f}", flush=True)


def prune(folder: Path) -> None:
    small, big = (_prune_seconds(Path(tempfile.mkdtemp(dir=folder)), count) for count in (200, 2000))
    print(
        f"prune of 200 and of 2,000 merged branches: {small:.1f} and {big:.1f} s, {big / small:.1f} times (target 10)"
    )


def _prune_seconds(folder: Path, count: int) -> float:
    """Each ticket has a commit of its own, and the product's refs are packed, as a forge's are."""
    large.add_tickets(vault := large.new_vault(folder), count * 5 // 4)
    done = [f"T-{number}" for number, _, is_done, _ in large.tickets(count * 5 // 4) if is_done]
    product, commit = Git(folder / "product"), "committer A <a@localhost> 1 +0000\ndata 0\nfrom refs/heads/main^0"
    script = (f"commit refs/heads/{branch_of(name)}\n{commit}\nM 644 inline {name}\ndata 0\n\n" for name in done)
    product("fast-import", "--quiet", stdin="".join(script))
    product("pack-refs", "--all")
    with closing(Line(vault)) as line:
        mirror = _trees(vault, state_of(line.journal)).mirror
        mirror.fetch_base()
        mirror.git("fetch", "--quiet", str(product.folder), f"refs/heads/{PREFIX}*:refs/pinned/*")
        for branch, tip in mirror.all_branches().items():
            own = {"ticket": branch.removeprefix(PREFIX), "commit": tip}
            line.journal.append(Pushed(**own), Merged(**own, request="", merge=mirror.fetch_base()))
    taken = sum(measured(vault, SHIFTLINE, *command, times=1)[0] for command in (["prune"], ["approve", "R-1"]))
    if mirror.all_branches():
        sys.exit("Some branches were not deleted.")
    return taken


def _trees(vault: Path, state: Path | None = None) -> Trees:
    return Trees(Line(vault).config(), vault, state or vault.parent / "state", NO_SECRETS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["commands", "growth", "parallel", "workspace", "ticket", "prune"])
    parser.add_argument("--backlog")
    parser.add_argument("--keep", type=Path, help="keeps the vaults between runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (given.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        os.environ["XDG_STATE_HOME"], backlog = (
            f"{folder}/state",
            given.backlog or f"{folder}/node_modules/.bin/backlog",
        )
        if "commands" in given.parts and not Path(backlog).exists():
            subprocess.run(["npm", "install", "--silent", "--prefix", folder, PEER], check=True)
        parts = {
            "commands": partial(commands, backlog=backlog),
            "growth": growth,
            "parallel": parallel,
            "workspace": workspace,
            "ticket": ticket,
            "prune": prune,
        }
        for name in given.parts:
            parts[name](folder)


if __name__ == "__main__":
    main()
