"""How requests are shown. No code outside this package tests a request's kind, cause or type."""

from shiftline_tui.render.requests.card import (
    approval_summary,
    comment_text,
    decision_row,
    follow_up_body,
    reply_prompt,
    request_card,
    request_heading,
)
from shiftline_tui.render.requests.views import VERBS, choices, request_label, view_of

__all__ = [
    "VERBS",
    "approval_summary",
    "choices",
    "comment_text",
    "decision_row",
    "follow_up_body",
    "reply_prompt",
    "request_card",
    "request_heading",
    "request_label",
    "view_of",
]
