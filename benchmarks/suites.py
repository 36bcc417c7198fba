"""How many runs of a real test suite the evidence and the landing cost, and how much workers speed up trials.

    python benchmarks/suites.py [evidence] [landing] [workers] [--cache FOLDER]

The product is a source release of more-itertools, and a script plays the agents. It needs bubblewrap, and `workers`
needs the Temporal server from `make tools`.
"""

import argparse
import ast
import os
import shlex
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import large
from evidence_changes import release, write_tree
from evidence_line import PASS, SUBMIT
from shiftline import Line, Request
from shiftline.demo.server import Asked, Said, call, serve
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import Proposal
from shiftline.evidence.proof.trials import Trials
from shiftline.git import Git
from shiftline.requests.recording import decide
from shiftline.sandbox.base import Command, Sandbox, Tree

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from temporal import temporal_server, worker

SETUP = "python3 -m venv .venv && .venv/bin/pip install -q pytest==9.2.0 coverage==7.18.1"
PYTEST = ".venv/bin/python -m pytest -q"
# The project's own CI runs its suite under coverage.py too.
SUITE = ".venv/bin/python -m coverage run --include='more_itertools/*.py' -m pytest -q"
SOURCE = "more_itertools/more.py"
# Each of these gains a check of its argument, and a test. The call passes None for `n`.
CALLS = {
    "chunked_even": "[], None",
    "nth_or_last": "[], None",
    "intersperse": "0, [], None",
    "spy": "[], None",
    "sliced": "[], None",
    "repeat_each": "[], None",
    "distribute": "None, []",
    "divide": "None, []",
}
CLAIM = "raise ValueError if n is None"
GUARD = "if n is None:\n        raise ValueError('n is required')"
# Each of these gains a line that changes nothing.
UNNEEDED = ("exactly_n", "ichunked")
WORKERS, TRIALS, TRIAL_SECONDS = 4, 16, 8


class Timer:
    """Sums the time of the commands that run in the sandbox, however many run at once."""

    def __init__(self) -> None:
        self.commands: list[tuple[str, float]] = []

    @contextmanager
    def timing(self) -> Iterator[None]:
        run = Sandbox.run

        def timed(sandbox: Sandbox, tree: Tree, command: Command) -> object:
            began = time.perf_counter()
            try:
                return run(sandbox, tree, command)
            finally:
                self.commands.append((command.script, time.perf_counter() - began))

        with patch.object(Sandbox, "run", timed):
            yield

    def report(self, what: str, suite_seconds: float, target: int) -> None:
        times = sorted((taken / suite_seconds for _, taken in self.commands), reverse=True)
        long = [share for share in times if share > 0.5]
        short = sum(times[len(long) :])
        print(f"{what}: {sum(times):.2f} runs of the suite (target {target})")
        print(f"  {' + '.join(f'{share:.2f}' for share in long)}, and {short:.2f} in short commands")
        print(f"  the {len(times) - len(long)} short commands take {short * suite_seconds:.1f} s")


@contextmanager
def line_on(
    folder: Path, setup: list[str], check: str, script: Callable[[Asked], Said], **tables: dict[str, object]
) -> Iterator[Line]:
    large.commit_all(folder / "product")
    with serve(script) as address:
        proposal = Proposal(str(folder / "product"), "main", setup, {"tests": check}, tests=["tests/**"])
        proposal.model, proposal.api_base = "openai/scripted", address
        create_vault(folder / "vault", proposal)
        readable = {"readable": [sys.prefix, sys.base_prefix]}
        large.configure(folder / "vault", clock={"keep_awake": False, "max_waiting": 20}, boundary=readable, **tables)
        with closing(Line(folder / "vault")) as line:
            yield line


def _write_product(folder: Path, cache: Path) -> None:
    write_tree(folder, release(cache, "more-itertools", "10.8.0"))
    (folder / ".gitignore").write_text(".venv\n.coverage\n__pycache__\n")


def with_first_statements(source: str, statements: dict[str, str]) -> str:
    """The source, with a statement added after the docstring of each of these functions."""
    lines = source.splitlines(keepends=True)
    for node in reversed(ast.parse(source).body):
        if isinstance(node, ast.FunctionDef) and node.name in statements:
            lines.insert(node.body[0].end_lineno or 0, f"    {statements[node.name]}\n")
    return "".join(lines)


def tests_of(*names: str) -> str:
    case = "\n\ndef test_{0}():\n    with pytest.raises(ValueError, match='required'):\n        list(mi.{0}({1}))\n"
    return "import pytest\n\nimport more_itertools as mi\n" + "".join(case.format(name, CALLS[name]) for name in names)


def writing(files: dict[str, str]) -> Said:
    return Said([one for path, text in files.items() for one in call("write", path=path, content=text).calls])


def evidence(folder: Path, cache: Path) -> None:
    _write_product(folder / "product", cache)
    statements = dict.fromkeys(CALLS, GUARD) | dict.fromkeys(UNNEEDED, "iterable = iter(iterable)")
    source = with_first_statements((folder / "product" / SOURCE).read_text(), statements)
    work = [writing({SOURCE: source, "tests/test_required.py": tests_of(*CALLS)})]
    own = "tests/test_independent.py"
    tester = [
        writing({own: tests_of(*CALLS)}),
        call("submit_tests", tests=[{"path": own, "claim": CLAIM, "check": f"{PYTEST} {own}"}]),
    ]
    timer = Timer()
    before_hand_off = []

    def script(asked: Asked) -> Said:
        if asked.agent == "developer" and asked.turn:
            before_hand_off.extend(timer.commands)
            timer.commands.clear()
            return SUBMIT
        return {"developer": work, "tester": tester, "reviewer": [PASS]}[asked.agent or ""][asked.turn]

    with line_on(folder, [SETUP], SUITE, script) as line, timer.timing():
        line.add("Require n", lane="ready", body=f"{', '.join(CALLS)} {CLAIM}.")
        line.tick()
        suite_seconds = max(taken for command, taken in before_hand_off if command == SUITE)
        print(f"the suite takes {suite_seconds:.0f} s on the base")
        request = _examined(line, needed=len(CALLS), unneeded=len(UNNEEDED))
        timer.report("10 hunks, from hand-off to merge request", suite_seconds, 3)

        work[0] = writing({SOURCE: source.replace("n is required", "a number is required", 1)})
        line.reject(request.id, "Say what n is.")
        line.tick()
        _examined(line, needed=len(CALLS), unneeded=len(UNNEEDED))
        timer.report("the same after a one-line rework", suite_seconds, 2)


def _examined(line: Line, needed: int, unneeded: int) -> Request:
    (request,) = line.inbox()
    marks = request.merge.evidence.marks if request.merge else sys.exit(request.asks.detail)
    found = [mark.undone for mark in marks if mark.role == "source"]
    if (found.count("noticed"), found.count("unnoticed")) != (needed, unneeded):
        sys.exit(f"The hunks were judged wrongly: {found}")
    return request


def landing(folder: Path, cache: Path) -> None:
    """To save time, the eight changes are built while the check runs their own tests alone."""
    _write_product(folder / "product", cache)
    base = (folder / "product" / SOURCE).read_text()

    def script(asked: Asked) -> Said:
        if asked.agent == "reviewer" or asked.turn:
            return PASS if asked.agent == "reviewer" else SUBMIT
        name = next(name for name in CALLS if f"Require n in {name}!" in asked.goal)
        return writing({SOURCE: with_first_statements(base, {name: GUARD}), f"tests/test_{name}.py": tests_of(name)})

    quick = f"{PYTEST} --ignore tests/test_more.py --ignore tests/test_recipes.py; test $? != 1"
    with line_on(folder, [SETUP], quick, script, evidence={"seconds": 0, "coverage": False}) as line:
        (line.root / "agents/tester.md").unlink()
        for name in CALLS:
            line.add(f"Require n in {name}!", lane="ready")
        line.tick()
        large.configure(line.root, checks={"tests": SUITE})
        product = Git(folder / "product")
        moves = len(product("reflog", "main").splitlines())
        timer = Timer()
        with timer.timing():
            _approve(line, *(request.id for request in line.inbox()))
        if [card.lane for card in line.tickets()] != ["done"] * len(CALLS):
            sys.exit(f"Not every change landed: {line.why()}")
        moves = len(product("reflog", "main").splitlines()) - moves
        # A revert runs the suite once, and so gives the baseline.
        with (alone := Timer()).timing():
            _approve(line, line.merges.ask_to_revert("T-4"))
        if product("show", f"main:{SOURCE}").count(GUARD) != len(CALLS) - 1:
            sys.exit("The revert did not take out one change.")
        timer.report(f"landing 8 changes, in {moves} move of the base", max(taken for _, taken in alone.commands), 2)


def _approve(line: Line, *requests: str) -> None:
    """In this process, where the commands are timed."""
    for request in requests:
        decide(line.journal, request, "approved", "", line.operator)
    line.settle()


def workers(folder: Path, _cache: Path) -> None:
    """The time from the first trial's start to the last one's end, with one worker and with several."""
    with temporal_server() as address:
        one, several = (_trial_seconds(folder / str(count), address, count) for count in (1, WORKERS))
    print(f"{TRIALS} trials of {TRIAL_SECONDS} s take {one:.0f} s on one worker, and {several:.0f} s on {WORKERS}")
    print(f"  {one / several / WORKERS:.0%} of the ideal speed-up (target 80%)")


def _trial_seconds(folder: Path, address: str, count: int) -> float:
    (folder / "product").mkdir(parents=True)
    (folder / "product/README.md").write_text("A product.\n")
    files = {f"part_{number}.txt": "text\n" for number in range(TRIALS)}
    # It fails if some of the parts are missing, and waits only then.
    check = f'n=$(ls | grep -c part_); test "$n" = 0 -o "$n" = {TRIALS} || {{ sleep {TRIAL_SECONDS}; false; }}'
    replies = defaultdict(lambda: [PASS], developer=[writing(files), SUBMIT])
    spans = []
    in_parallel = Trials.in_parallel

    def timed(*arguments: object) -> object:
        began = time.perf_counter()
        results = in_parallel(*arguments)
        spans.append(time.perf_counter() - began)
        return results

    tables = {"workers": {"temporal": address, "store": f"file://{folder}/store"}, "evidence": {"seconds": 3000}}
    with ExitStack() as stack:
        line = stack.enter_context(line_on(folder, [], check, lambda asked: replies[asked.agent][asked.turn], **tables))
        (line.root / "agents/tester.md").unlink()
        for number in range(count):
            stack.enter_context(worker(folder / f"worker-{number}", *shlex.split(line.workers().command)[2:]))
        line.add("Add the parts", lane="ready")
        with patch.object(Trials, "in_parallel", timed):
            line.tick()
        _examined(line, needed=TRIALS, unneeded=0)
    return max(spans)


def main() -> None:
    parts = {"evidence": evidence, "landing": landing, "workers": workers}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--cache", type=Path, help="keeps downloads between runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = f"{scratch}/state"
        for name in given.parts:
            parts[name](Path(scratch) / name, given.cache or Path(scratch))


if __name__ == "__main__":
    main()
