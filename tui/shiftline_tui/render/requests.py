"""A request's card, and the text of the dialogs that decide it."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from shiftline import CardRow, Finding, Request, Verdict, count, text_row, type_of
from shiftline_tui.render.card import Fold, MergeCardView, RowTable
from shiftline_tui.render.merge_request import (
    built_with,
    decision_of,
    evidence_of,
    inbox_facts,
    merge_facts,
    merge_warnings,
    whole_card,
)
from shiftline_tui.render.text import plain, row, timestamp

VERBS: dict[Verdict, str] = {"approved": "Approve", "answered": "Answer", "rejected": "Reject"}
_KIND_COLOURS = {"merge": "green", "question": "cyan", "spec": "cyan", "no-change": "cyan", "failure": "red"}
_COLUMNS_FOR_FULL_ROW, _LEAST_TITLE = 64, 6


def choices(request: Request) -> dict[Verdict, str]:
    """The verdicts that the request accepts, each with the words that say what it does."""
    return type_of(request).choice_words()


def kind_colour(request: Request) -> str:
    return _KIND_COLOURS.get(request.asks.kind, "yellow")


def clipboard_text(request: Request) -> str:
    """The text to copy: a merge request's preview address or branch, or another request's command or detail."""
    if evidence := evidence_of(request):
        previews = (live.text.split()[0] for live in evidence.live if live.text.startswith("http"))
        return next(previews, evidence.branch)
    return type_of(request).card().command or request.asks.detail or request.asks.title


def request_heading(request: Request) -> str:
    return " ".join(filter(None, [request.id, request.asks.kind, request.ticket]))


def request_card(request: Request, rule_note: str = "", unblocks: int = 0, fold: Fold | None = None) -> RenderableType:
    """The request's card. `unblocks` counts the tickets that wait for this request, including its own."""
    card = type_of(request).card()
    is_open = request.state == "open"
    top = [*_ticket_line(request), plain(request.asks.title, "bold")]
    other_tickets = unblocks - 1 if request.ticket else unblocks
    freed = count(other_tickets, "more ticket" if request.ticket else "ticket") if other_tickets > 0 else ""
    if request.merge:
        facts = [merge_facts(request), decision_of(request), freed and f"unblocks {freed}", built_with(request)]
        top.append(row((" · ".join(filter(None, facts)), "dim")))
    if request.decided_by and request.decided_at:
        top.append(
            plain(f"{str(request.verdict).title()} by {request.decided_by}, {timestamp(request.decided_at)}", "cyan")
        )
    if request.reply:
        top.append(plain(request.reply, "italic"))
    if request.result:
        top.append(plain(request.result, "yellow"))
    if request.has_draft:
        top.append(Text("Your edit is not sent yet. Approving offers to send it.", "bold cyan"))
    effects = [text_row(f"If {verdict}", effect) for verdict, effect in choices(request).items() if is_open]
    undo = text_row("To undo", card.undo if is_open else "")
    if request.merge:
        return MergeCardView(top, whole_card(request, rule_note, [*effects[:1], undo]), fold or Fold())

    detail = request.asks.detail.removeprefix(request.asks.title).strip()
    body: list[str | CardRow] = ["", *card.rows] if card.rows else []
    if is_open and card.fix:
        # It comes before the detail, which may be pages of a command's output.
        body += ["", f"`shiftline fix {request.id}` {card.fix.words}."]
    body += ["", detail, ""] if detail else [""]
    return Group(*top, *_rendered([*body, *effects, text_row("Unblocks", freed), undo, *card.appendix]))


def inbox_row(request: Request, width: int) -> Text:
    """A waiting request in one line. For a merge, the title gives way to its kind, its size and why it waits."""
    kind = (f"{request.asks.kind:<5} ", kind_colour(request))
    ticket = (f"{request.ticket} " if request.ticket else "", "bold")
    if not request.merge:
        start = row(kind, ticket, ("! " if request.result else "", "yellow"), request.asks.title)
        if not (note := type_of(request).card().note):
            return start
        start.truncate(width - len(note) - 1, overflow="ellipsis", pad=True)
        return start + row((f" {note}", "cyan"))
    facts = inbox_facts(request, brief=width < _COLUMNS_FOR_FULL_ROW)
    start = row(kind if width >= _COLUMNS_FOR_FULL_ROW else "", ticket, request.asks.title)
    start.truncate(max(width - facts.cell_len - 1, len(ticket[0]) + _LEAST_TITLE), overflow="ellipsis", pad=True)
    return start + Text(" ") + facts


def approval_summary(request: Request) -> RenderableType:
    """What the operator agrees to by approving the request."""
    effect = plain(f"\n\nThis {choices(request)['approved']}.")
    return Group(
        *_ticket_line(request),
        plain(request.asks.title, "bold") + effect,
        *merge_warnings(request),
        *_rendered(type_of(request).card().on_approval),
    )


def reply_prompt(request: Request, verdict: Verdict, comments: Sequence[Finding]) -> RenderableType:
    """What is shown above the field for an answer, or for the reason of a rejection."""
    effect = f"\nThis {choices(request)[verdict]}."
    if comments:
        effect += " The comments are sent too, so you may leave the reason empty."
    comment_lines = [plain(comment_text(comment), "cyan") for comment in comments]
    return Group(
        *_rendered(type_of(request).card().on_reply or [request.asks.title]), *comment_lines, plain(effect, "dim")
    )


def comment_text(comment: Finding) -> str:
    return f"{comment} ({comment.by})" if comment.by else str(comment)


def follow_up_body(request: Request, comments: Sequence[Finding]) -> str:
    lines = [f"This follows {request.ticket}: {request.asks.title}"]
    if comments:
        lines += ["", "Comments on that change:", *(f"- {' '.join(str(comment).split())}" for comment in comments)]
    return "\n".join(lines)


def decision_row(request: Request, product: str = "") -> Text:
    failed = request.outcome not in (None, "done")
    return row(
        (f"{timestamp(request.decided_at or request.at)} ", "dim"),
        (f"{product} " if product else "", "bold"),
        (f"{request.decided_by} ", "cyan"),
        (f"{request.verdict} ", "green" if request.verdict == "approved" else "yellow"),
        (f"{request_heading(request)} ", "bold"),
        ("(not carried out) " if failed else "", "red"),
        request.asks.title,
    )


def _rendered(parts: Sequence[str | CardRow]) -> list[RenderableType]:
    """Render texts and card rows. Rows that follow one another share a table."""
    shown: list[RenderableType] = []
    for _, group in groupby(parts, type):
        run = list(group)
        rows = [part for part in run if isinstance(part, CardRow)]
        shown += [RowTable(rows)] if rows else [plain(str(part)) for part in run]
    return shown


def _ticket_line(request: Request) -> list[Text]:
    if not request.ticket_title or request.ticket_title == request.asks.title:
        return []
    return [plain(f"{request.ticket} {request.ticket_title}", "cyan")]
