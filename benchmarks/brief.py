"""Times the brief against Backlog.md's search of the same notes, and counts the needed facts that reach it.

    python benchmarks/brief.py [--notes 10000] [--seed 1] [--tasks held_out] [--backlog PROGRAM] [--small-only]

It first measures vaults of 100 facts, for both sets of tasks; --small-only stops there.
Without --backlog it then installs Backlog.md with npm, in a temporary folder.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import Proposal
from shiftline.line import Line
from shiftline.memory.words import terms
from shiftline.vault.notes import new_note

PEER = "backlog.md@1.52.0"
DATA = Path(__file__).parent / "recall"
TIMED_TASKS = 5
TASK_SETS = ["tasks", "held_out"]
SMALL_VAULT_FACTS = 100
Fact = dict[str, Any]


def filler(chance: random.Random, languages: list[str], count: int) -> Iterator[Fact]:
    """Facts about the same product, in the tasks' own languages, each on a subject of its own."""
    material = tomllib.loads((DATA / "filler.toml").read_text())
    for number in range(count):
        words = material[chance.choice(languages)]
        subject = f"{chance.choice(words['things'])} {chance.choice(words['aspects'])} {number}"
        yield {"subject": subject, "value": chance.choice(words["values"]), "note": chance.choice(words["sentences"])}


def lay_out(folder: Path, facts: list[Fact]) -> None:
    """The same notes twice: as a vault's active facts, oldest first, and as a board's documents."""
    vault, board = folder / "vault", folder / "board"
    create_vault(vault, Proposal(str(folder / "product"), "main", checks={"tests": "true"}, model="openai/unused"))
    for made in (vault / "facts", board / "backlog/docs", board / "backlog/tasks"):
        made.mkdir(parents=True)
    (board / "backlog/config.yml").write_text(
        'project_name: "notes"\nstatuses: ["To Do", "Done"]\nremote_operations: false\ncheck_active_branches: false\n'
    )
    subprocess.run(["git", "init", "--quiet"], cwd=board, check=True)
    for number, fact in enumerate(facts, 1):
        fact["path"] = f"facts/F-{number}.md"
        fields = {"subject": fact["subject"], "value": fact["value"], "state": "active"}
        (vault / fact["path"]).write_text(new_note(fields, fact["note"]).source)
        fields = {"id": f"doc-{number}", "title": f"{fact['subject']} = {fact['value']}", "type": "other"}
        (board / f"backlog/docs/doc-{number} - fact.md").write_text(new_note(fields, fact["note"]).source)


def seconds(task: Callable[..., object], *args: object) -> float:
    started = time.perf_counter()
    task(*args)
    return time.perf_counter() - started


def output(folder: Path, *command: str) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def report_recall(line: Line, tasks: list[Fact], facts: list[Fact]) -> None:
    needed, found, newest, wordless = Counter[str](), Counter[str](), Counter[str](), 0
    for task in tasks:
        carried = line.memory.brief("planner", line.ticket(task["id"]))
        sources = carried.sources if carried else []
        # The baseline gets as many lines as a brief may have at all.
        latest = [fact["path"] for fact in facts[-150:]]
        for fact in task["needs"]:
            for group in (task["language"], "all"):
                needed[group] += 1
                found[group] += fact["path"] in sources
                newest[group] += fact["path"] in latest
            if fact["path"] not in sources:
                own = terms(f"{fact['subject']} {fact['value']} {fact['note']}")
                wordless += not set(own) & set(terms(f"{task['title']} {task['body']}"))
                print(f"missed: {fact['subject']} for {task['title']!r}", file=sys.stderr)
    print(f"needed facts that reach the brief, for {len(tasks)} model-labelled tasks (target 95%):")
    for group in sorted(needed):
        share, baseline = found[group] / needed[group], newest[group] / needed[group]
        print(f"  {group:<4}{found[group]:>4} of {needed[group]:<4}{share:7.1%}   newest first {baseline:5.1%}")
    print(f"  {wordless} of those that were missed share no word with their ticket")


def read_tasks(name: str) -> list[Fact]:
    return tomllib.loads((DATA / f"{name}.toml").read_text())["task"]


def small_vaults(chance: random.Random, tasks: list[Fact]) -> Iterator[tuple[list[Fact], list[Fact]]]:
    """Groups of tasks, each with a vault's facts. A vault is in one language, since some take twice the bytes."""
    per_vault = SMALL_VAULT_FACTS // max(len(task["needs"]) + len(task["near"]) for task in tasks)
    for language in sorted({task["language"] for task in tasks}):
        in_language = [task for task in tasks if task["language"] == language]
        for start in range(0, len(in_language), per_vault):
            group = in_language[start : start + per_vault]
            facts = [fact for task in group for fact in (*task["needs"], *task["near"])]
            facts += filler(chance, [language], SMALL_VAULT_FACTS - len(facts))
            chance.shuffle(facts)
            yield group, facts


def report_small_vaults(folder: Path, seed: int) -> bool:
    """A fact counts if its subject and value are in the brief's text. Returns whether every needed one was."""
    print(f"needed facts that reach the brief in vaults of {SMALL_VAULT_FACTS} facts, seed {seed} (target 100%):")
    all_reached = True
    for name in TASK_SETS:
        totals = Counter[str]()
        for number, (tasks, facts) in enumerate(small_vaults(random.Random(seed), read_tasks(name))):
            lay_out(folder / f"{name}-{number}", facts)
            line = Line(folder / f"{name}-{number}" / "vault")
            for task in tasks:
                card = line.add(task["title"], body=task["body"], lane="backlog")
                text = line.memory.brief("planner", line.ticket(card.id)).text
                stated = [fact for fact in facts if f"[{fact['path']}] {fact['subject']} = {fact['value']}" in text]
                totals["complete"] += len(stated) == len(facts)
                totals["tasks"] += 1
                for fact in task["needs"]:
                    totals["needed"] += 1
                    totals["reached"] += fact in stated
                    totals["with note"] += f"{fact['value']}: {fact['note']}" in text
            line.close()
        print(
            f"  {name:<9}{totals['reached']:>4} of {totals['needed']}, {totals['with note']} with their note;"
            f" {totals['complete']} of {totals['tasks']} briefs hold every fact of their vault"
        )
        all_reached = all_reached and totals["reached"] == totals["needed"]
    return all_reached


def report_time(folder: Path, line: Line, tasks: list[Fact], backlog: str, first: float) -> None:
    """Each is given the task's title. The brief also has the body to search for."""
    times: dict[str, list[float]] = {}
    shiftline = str(Path(sys.executable).parent / "shiftline")
    if "doc-" not in output(folder / "board", backlog, "search", tasks[0]["needs"][0]["subject"], "--plain"):
        sys.exit("Backlog.md finds nothing, so it has not read the notes.")
    for task in tasks[:: len(tasks) // TIMED_TASKS]:
        ways = {
            "backlog search": (output, folder / "board", backlog, "search", task["title"], "--plain"),
            "the brief, as a run builds it": (line.memory.brief, "planner", line.ticket(task["id"])),
            "`shiftline brief`, with start-up": (output, folder / "vault", shiftline, "brief", "planner", task["id"]),
        }
        for name, (run, *args) in ways.items():
            times.setdefault(name, []).append(seconds(run, *args))
    times["the first brief, which builds the index"] = [first]
    peer = statistics.median(times["backlog search"])
    print(f"median seconds, and the share of {PEER}'s (target 0.05):")
    for name, taken in times.items():
        print(f"  {name:<42}{statistics.median(taken):7.3f}{statistics.median(taken) / peer:8.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tasks", choices=TASK_SETS, default="tasks")
    parser.add_argument("--backlog")
    parser.add_argument("--small-only", action="store_true")
    given = parser.parse_args()
    chance, tasks = random.Random(given.seed), read_tasks(given.tasks)
    facts = [fact for task in tasks for fact in (*task["needs"], *task["near"])]
    facts += filler(chance, [task["language"] for task in tasks], given.notes - len(facts))
    chance.shuffle(facts)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_STATE_HOME"] = str(folder / "state")
        if not report_small_vaults(folder, given.seed):
            sys.exit("A needed fact did not reach the brief of a small vault.")
        if given.small_only:
            return
        if not given.backlog:
            output(folder, "npm", "install", "--prefix", name, PEER)
        lay_out(folder, facts)
        line = Line(folder / "vault")
        for task in tasks:
            task["id"] = line.add(task["title"], body=task["body"], lane="backlog").id
        first = seconds(line.memory.brief, "planner", line.ticket(tasks[0]["id"]))
        print(f"{len(facts):,} notes, seed {given.seed}")
        report_recall(line, tasks, facts)
        report_time(folder, line, tasks, given.backlog or str(folder / "node_modules/.bin/backlog"), first)


if __name__ == "__main__":
    main()
