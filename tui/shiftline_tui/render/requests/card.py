"""A request's card, and the text of the dialogs that decide it. Whatever depends on its type comes from its view."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from shiftline import Finding, Request, Verdict
from shiftline_tui.render.requests.views import choices, request_label, undo_hint, view_of
from shiftline_tui.render.text import count, label_table, plain, row, timestamp


def request_heading(request: Request) -> str:
    return " ".join(filter(None, [request.id, request_label(request), request.ticket]))


def request_card(request: Request, rule_note: str = "", unblocks: int = 0) -> RenderableType:
    """`unblocks` counts the tickets that wait for this request, including its own."""
    view = view_of(request)
    is_open = request.state == "open"
    table = label_table()
    for label, value in view.rows(rule_note):
        table.add_row(label, value)
    if is_open:
        for verdict, effect in choices(request).items():
            if verdict in view.choices_on_card:
                table.add_row(f"If {verdict}", plain(effect))
    other_tickets = unblocks - 1 if request.ticket else unblocks
    if other_tickets > 0:
        table.add_row("Unblocks", count(other_tickets, "more ticket" if request.ticket else "ticket"))
    if is_open and (undo := undo_hint(request)):
        table.add_row("To undo", plain(undo))

    top = [*_ticket_line(request), plain(request.asks.title, "bold")]
    if request.decided_by and request.decided_at:
        top.append(
            plain(f"{str(request.verdict).title()} by {request.decided_by}, {timestamp(request.decided_at)}", "cyan")
        )
    if request.reply:
        top.append(plain(request.reply, "italic"))
    if request.result:
        top.append(plain(request.result, "yellow"))
    return Group(*top, *view.body(), table)


def approval_summary(request: Request) -> RenderableType:
    """What the operator agrees to by approving the request."""
    effect = plain(f"\n\nThis {choices(request)['approved']}.")
    return Group(
        *_ticket_line(request), plain(request.asks.title, "bold") + effect, *view_of(request).approval_details()
    )


def reply_prompt(request: Request, verdict: Verdict, comments: Sequence[Finding]) -> RenderableType:
    """What is shown above the field for an answer, or for the reason of a rejection."""
    effect = f"\nThis {choices(request)[verdict]}."
    if comments:
        effect += " The comments are sent too, so you may leave the reason empty."
    comment_lines = [plain(comment_text(comment), "cyan") for comment in comments]
    return Group(*view_of(request).reply_context(), *comment_lines, plain(effect, "dim"))


def comment_text(comment: Finding) -> str:
    return f"{comment} ({comment.by})" if comment.by else str(comment)


def follow_up_body(request: Request, comments: Sequence[Finding]) -> str:
    lines = [f"This follows {request.ticket}: {request.asks.title}"]
    if comments:
        lines += ["", "Comments on that change:", *(f"- {' '.join(str(comment).split())}" for comment in comments)]
    return "\n".join(lines)


def decision_row(request: Request, product: str = "") -> Text:
    """One line of the history of decisions."""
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


def _ticket_line(request: Request) -> list[Text]:
    if not request.ticket_title or request.ticket_title == request.asks.title:
        return []
    return [plain(f"{request.ticket} {request.ticket_title}", "cyan")]
