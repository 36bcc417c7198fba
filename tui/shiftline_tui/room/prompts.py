"""What the room asks before it records a decision or a comment."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from shiftline.gate.consequences import consequences
from shiftline.journal.events import Verdict
from shiftline.journal.evidence import Finding
from shiftline.journal.views import Request
from shiftline_tui.card import action_facts, heading, sides
from shiftline_tui.diff import DiffLine
from shiftline_tui.evidence import flag_names, forge_checks
from shiftline_tui.room.dialogs import Confirm, Write
from shiftline_tui.text import count, plain, row


def approval(requests: Sequence[Request], unsent_comments: int) -> Confirm:
    warning = [Text(f"\nNobody will get your {count(unsent_comments, 'comment')}.", "yellow")] * bool(unsent_comments)
    if len(requests) > 1:
        rows = [row((f"{heading(one)} ", "bold"), one.asks.title) for one in requests]
        effect = Text("\nThey are carried out in this order. A merge lands only on a tree that has passed.")
        return Confirm(f"Approve these {len(requests)}?", Group(*rows, effect, *warning))
    asks = requests[0].asks
    body = plain(asks.title, "bold") + plain(f"\n\nThis {consequences(asks)['approved']}.")
    body += plain(f"\nFlags: {flag_names(asks.evidence)}" if asks.evidence and asks.flags else "", "yellow")
    if pull := requests[0].pull:
        body += Text("\nForge: ") + forge_checks(pull)
    shown: list[RenderableType] = [Text(), action_facts(asks.action, asks.commit or "")] if asks.action else []
    shown += [plain(asks.detail)] * bool(asks.branches)
    return Confirm(f"Approve {heading(requests[0])}?", Group(body, *shown, *warning))


def reply(request: Request, verdict: Verdict, verb: str, comments: Sequence[Finding]) -> Write:
    asks = request.asks
    parts: list[RenderableType] = [plain(asks.detail if asks.kind == "question" else asks.title)]
    parts += [sides(asks.dispute)] if asks.dispute else [plain(str(one), "cyan") for one in comments]
    optional = " Your comments go too, so the reason may be empty." * bool(comments)
    effect = plain(f"\nThis {consequences(asks)[verdict]}.{optional}", "dim")
    return Write(f"{verb} {heading(request)}", Group(*parts, effect), may_be_empty=bool(comments))


def comment(line: DiffLine, comments: Sequence[Finding]) -> Write:
    earlier = next((one.text for one in comments if (one.path, one.line) == (line.path, line.number)), "")
    body = Group(plain(line.text, line.style), Text("\nIt waits until you reject. Empty, it is withdrawn.", "dim"))
    place = f"{line.path}:{line.number}" if line.number else line.path
    return Write(f"Comment on {place}", body, earlier, may_be_empty=True)
