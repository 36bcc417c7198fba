"""A request's card, and the text of the dialogs that decide it."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from shiftline import CardRow, Finding, Request, Verdict, count, type_of
from shiftline_tui.render.merge_request import evidence_of, merge_request_rows, merge_warnings
from shiftline_tui.render.text import label_table, plain, row, row_text, timestamp

VERBS: dict[Verdict, str] = {"approved": "Approve", "answered": "Answer", "rejected": "Reject"}
_KIND_COLOURS = {"merge": "green", "question": "cyan", "no-change": "cyan", "failure": "red"}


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


def request_card(request: Request, rule_note: str = "", unblocks: int = 0) -> RenderableType:
    """The request's card. `unblocks` counts the tickets that wait for this request, including its own."""
    card = type_of(request).card()
    is_open = request.state == "open"
    table = label_table()
    rows = merge_request_rows(request, rule_note)
    for label, value in rows:
        table.add_row(label, value)
    if is_open:
        for verdict, effect in choices(request).items():
            if verdict == "approved" or not request.merge:
                table.add_row(f"If {verdict}", plain(effect))
    other_tickets = unblocks - 1 if request.ticket else unblocks
    if other_tickets > 0:
        table.add_row("Unblocks", count(other_tickets, "more ticket" if request.ticket else "ticket"))
    if is_open and card.undo and "To undo" not in dict(rows):
        table.add_row("To undo", plain(card.undo))

    top = [*_ticket_line(request), plain(request.asks.title, "bold")]
    if request.decided_by and request.decided_at:
        top.append(
            plain(f"{str(request.verdict).title()} by {request.decided_by}, {timestamp(request.decided_at)}", "cyan")
        )
    if request.reply:
        top.append(plain(request.reply, "italic"))
    if request.result:
        top.append(plain(request.result, "yellow"))
    detail = request.asks.detail.removeprefix(request.asks.title).strip()
    body: list[str | CardRow] = ["", *card.rows] if card.rows else []
    if is_open and card.fix:
        # It comes before the detail, which may be pages of a command's output.
        body += ["", f"`shiftline fix {request.id}` {card.fix.words}."]
    if not request.merge:
        body += ["", detail, ""] if detail else [""]
    return Group(*top, *_rendered(body), table)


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
    shown: list[Text | Table] = []
    for part in parts:
        if isinstance(part, str):
            shown.append(plain(part))
        elif part.lines:
            if not (shown and isinstance(table := shown[-1], Table)):
                shown.append(table := label_table())
            table.add_row(part.label, row_text(part))
    return list(shown)


def _ticket_line(request: Request) -> list[Text]:
    if not request.ticket_title or request.ticket_title == request.asks.title:
        return []
    return [plain(f"{request.ticket} {request.ticket_title}", "cyan")]
