"""What must be true after a soak, judged from git, the process table and the cast's own records."""

import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from shiftline.journal import views
from shiftline.journal.events import ActionEnded, CallReserved, CallSettled
from shiftline.journal.views import Request
from shiftline.line import Line
from soak_cast import Operator, Provider, git


def audit(folder: Path, line: Line, tickets: int, provider: Provider, operator: Operator) -> dict[str, bool]:
    product, names = folder / "product.git", [f"T-{number}" for number in range(1, tickets + 1)]
    on_main = set(git(product, "rev-list", "main").split())
    mainline = [row.split() for row in git(product, "rev-list", "--first-parent", "--parents", "main").splitlines()]
    landings = [row[0] for row in mainline[:-1] if row[0] not in operator.commits]
    merged = {
        commit: git(product, "log", "-1", "--format=%(trailers:key=Request,valueonly)", commit).strip()
        for commit in landings
    }
    decisions = list(operator.decisions.values())
    approvals = {one.request.id: one for one in decisions if one.request.merge and one.verdict == "approved"}
    rejected = [one.request.ticket for one in decisions if one.verdict == "rejected"]
    ran = Counter((folder / "actions").read_text().split() if (folder / "actions").exists() else [])
    allowed = Counter(one.request.ticket for one in decisions if one.request.asks.type_name == "host_action")
    finished = [event.ticket for event in line.journal.events(ActionEnded) if event.outcome == "done"]
    spent, repeats = line.spend().usd, len(provider.answered) - len(set(provider.answered))
    stacked = [request for request in views.merge_requests(line.journal) if request.merge.evidence.stacked_on]
    print(f"  {len({one.ticket for one in stacked}):5} tickets were built on an unmerged one")
    print(f"  {len(provider.answered):5} calls billed, of which {repeats} were made again after being cut off")
    print(f"  the provider billed ${provider.usd:.2f}, and the line counted ${spent:.2f}")
    return {
        "every ticket is done": [(card.id, card.lane) for card in line.tickets()] == [(name, "done") for name in names],
        "every ticket's change is on main": set(names) <= set(git(product, "ls-tree", "--name-only", "main").split()),
        "the vault has nothing uncommitted": not git(line.vault.root, "status", "--porcelain"),
        "no commit of the operator's is lost": on_main >= set(operator.commits),
        "each merge holds the approved diff, and nothing of another ticket": all(
            name in approvals and _holds_only(product, commit, approvals[name].request)
            for commit, name in merged.items()
        ),
        "every decision was carried out as it was made": all(
            (request.state, request.verdict) == ("closed", one.verdict) and request.outcome != "void"
            for one in decisions
            for request in [line.request(one.request.id)]
        ),
        "every rejection was acted on": all("as asked" in git(product, "show", f"main:{name}") for name in rejected),
        "nothing was merged unapproved": set(merged.values()) <= set(approvals)
        and all(git(product, "rev-list", "-1", f"{approvals[name].main}..{commit}") for commit, name in merged.items()),
        "nothing was merged twice": sorted(
            approvals[name].request.ticket for name in merged.values() if name in approvals
        )
        == sorted(names),
        "no action ran twice or unapproved": ran <= allowed and max(allowed.values(), default=0) <= 1,
        "every action that is reported as done ran": all(ran[ticket] == 1 for ticket in finished),
        "spend covers the provider's ledger": spent >= provider.usd - 1e-6,
        "no finished turn was paid for again": _only_forwards(provider.answered),
        "no run was begun again with the same goal": _paid_runs(line) <= len({goal for goal, _ in provider.answered}),
        "no process is left": not _processes_left(line),
    }


def _holds_only(product: Path, merge: str, request: Request) -> bool:
    """Each ticket writes one file, which is named after it."""
    paths = git(product, "diff", "--name-only", f"{merge}^", merge).split()
    landed, shown = (git(product, "show", f"{commit}:{request.ticket}") for commit in (merge, request.asks.commit))
    return paths == [request.ticket] and landed == shown


def _paid_runs(line: Line) -> int:
    """This leaves out a run that was killed before its first reply, and whose change was then restacked."""
    settled = {event.call for event in line.journal.events(CallSettled)}
    return len({event.run for event in line.journal.events(CallReserved) if event.call in settled})


def _only_forwards(answered: list[tuple[str, int]]) -> bool:
    reached: dict[str, int] = {}
    for goal, turn in answered:
        if turn < reached.get(goal, 0):
            return False
        reached[goal] = turn
    return True


def _processes_left(line: Line) -> list[str]:
    """The soak has its own process table, so anything but itself and process 1 is the line's."""
    line.close()
    time.sleep(3)
    left = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(entry.name) not in (1, os.getpid()):
                left.append((entry / "cmdline").read_text())
    print(*(f"  left: {command!r}\n" for command in left), sep="", end="")
    return left
