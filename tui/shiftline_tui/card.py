"""A request as the operator reads it, in the room and on the command line."""

from collections.abc import Iterator
from string import ascii_lowercase

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from shiftline.evidence.flags import MEANINGS
from shiftline.gate.consequences import consequences
from shiftline.journal.events import Action, CheckResult, Dispute, Evidence
from shiftline.journal.views import Request
from shiftline_tui.text import cost, count, plain

KIND_STYLES = {"merge": "green", "question": "cyan", "failure": "red"}
_VERBS = {"approved": "Approve", "answered": "Answer", "rejected": "Reject"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def heading(request: Request) -> str:
    return " ".join(filter(None, [request.id, request.asks.kind, request.ticket]))


def card(request: Request) -> RenderableType:
    asks = request.asks
    facts = labelled()
    parts: list[RenderableType] = [plain(asks.title, "bold")]
    if request.result:
        parts.append(plain(request.result, "yellow"))
    if asks.evidence:
        for label, value in _evidence(asks.evidence, asks.commit or "", asks.flags):
            facts.add_row(label, value)
        return Group(*parts, facts)
    if asks.action:
        parts += [Text(), action_facts(asks.action, asks.commit or "")]
    if asks.dispute:
        parts += [Text(), sides(asks.dispute)]
    if detail := asks.detail.removeprefix(asks.title).strip():
        parts += [Text(), plain(detail)]
    if request.state == "open":
        for verdict, effect in consequences(asks).items():
            facts.add_row(_VERBS[verdict], plain(effect))
    return Group(*parts, Text(), facts)


def action_facts(action: Action, commit: str) -> Table:
    """The command is folded and never cut, and each of its lines is marked, so that no part of it can hide."""
    facts = labelled()
    for number, line in enumerate(action.command.split("\n")):
        facts.add_row("+" if number else "Command", plain(line, "bold yellow"))
    if action.then:
        facts.add_row("Then", plain(action.then, "bold yellow"))
    facts.add_row("Folder", plain(action.folder))
    what = "the base, freshly checked out" if action.on_host else "the base with these manifests"
    facts.add_row("Commit", plain(f"{commit[:7]}, {what}"))
    return facts


def sides(dispute: Dispute) -> Table:
    table = labelled()
    for number, (letter, side) in enumerate(zip(ascii_lowercase, dispute.sides, strict=False)):
        says = plain(f'"{side.says}"' if dispute.prose else side.says, "bold")
        rank = Text(" ranks highest" * (number == dispute.holds), "green")
        table.add_row(f"({letter})", Text.assemble(says, "\n", plain(side.path, "dim"), rank))
    return table


def diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each line of a diff with its style. A file's several header lines become one."""
    in_header = False
    for line in diff.split("\n") if diff else ():
        if line.startswith("diff --git "):
            in_header, names = True, line.removeprefix("diff --git ")
            old, new = names[: len(names) // 2], names[len(names) // 2 + 1 :]
            yield from (("", ""), (new[2:] if old[2:] == new[2:] else names, "bold underline"))
        elif in_header and not line.startswith("@@"):
            if not line.startswith(("index ", "--- ", "+++ ")):
                yield line.removesuffix(" mode 100644") if " file " in line else line, "dim"
        else:
            in_header = False
            yield line.removesuffix("\r"), _DIFF_STYLES.get(line[:1], "")


def labelled() -> Table:
    facts = Table.grid(padding=(0, 1))
    facts.add_column(style="dim", no_wrap=True)
    facts.add_column(overflow="fold")
    return facts


def _evidence(evidence: Evidence, commit: str, flags: list[str]) -> Iterator[tuple[str, Text]]:
    if evidence.why:
        yield "Why", plain(evidence.why)
    checks = [_result(check, f"{check.name} {check.seconds:.1f} s") for check in evidence.checks if not check.criterion]
    yield "Checks", Text("  ").join(checks)
    criteria = [
        _result(check, check.name).append_text(plain(f"\n{check.command}", "dim"))
        for check in evidence.checks
        if check.criterion
    ]
    criteria += [plain(f"? {text} (no command checks this)", "yellow") for text in evidence.unchecked]
    yield "Criteria", Text("\n").join(criteria) or Text("none", "yellow")
    if evidence.live:
        marks = {True: ("✓ ", "green"), False: ("? ", "yellow")}
        yield "Live", Text("\n").join(Text.assemble(marks[seen.passed], plain(seen.text)) for seen in evidence.live)
    verdict = Text.assemble(("✓", "green"), " pass") if evidence.review == "pass" else Text("! unreviewed", "yellow")
    yield "Review", Text("\n").join([verdict, *(plain(str(finding)) for finding in evidence.findings)])
    yield (
        "Flags",
        Text("\n").join(plain(f"! {flag}: {MEANINGS.get(flag, '')}", "yellow") for flag in flags) or Text("none"),
    )
    added, removed = sum(file.added for file in evidence.files), sum(file.removed for file in evidence.files)
    held = "" if evidence.pushed else f"\nnot pushed, since {evidence.held}"
    yield (
        "Change",
        plain(f"{count(len(evidence.files), 'file')} +{added} -{removed}, {commit[:7]} on {evidence.base[:7]}{held}"),
    )
    yield "Cost", plain(f"{cost(evidence.usd, evidence.unpriced_calls)}, {count(evidence.turns, 'turn')}")
    yield "It says", plain(evidence.summary, "italic")
    if evidence.remaining:
        yield "Left", plain(evidence.remaining, "italic")


def _result(check: CheckResult, label: str) -> Text:
    return Text.assemble(("✓ ", "green") if check.passed else ("✗ ", "red"), plain(label))
