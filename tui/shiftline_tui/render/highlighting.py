"""Syntax colours from the terminal's own palette. It works one line at a time, so only visible lines are coloured."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate

from rich.text import Text

from shiftline import lexer_for

# Red and green are kept for removed and added lines.
_STYLES = (
    ("Comment", "dim italic"),
    ("Keyword", "magenta"),
    ("Operator.Word", "magenta"),
    ("Literal.String", "yellow"),
    ("Literal.Number", "cyan"),
    ("Name.Function", "bold"),
    ("Name.Class", "bold"),
    ("Name.Tag", "cyan"),
    ("Name.Builtin", "cyan"),
    ("Generic.Heading", "bold"),
)
_MAX_LINE_CHARS = 1000


@lru_cache(maxsize=2000)
def highlighted(path: str, code: str) -> Text:
    text = Text(code)
    lexer = lexer_for(path)
    if not lexer or len(code) > _MAX_LINE_CHARS:
        return text
    for start, token, value in lexer.get_tokens_unprocessed(f"{code}\n"):
        token_name = ".".join(token)
        if style := next((style for prefix, style in _STYLES if token_name.startswith(prefix)), None):
            text.stylize(style, start, start + len(value))
    return text


@lru_cache(maxsize=2000)
def changed_spans(code: str, other: str) -> list[tuple[int, int]]:
    """The spans of `code` that `other` lacks. There are none if the two lines have too little in common."""
    if not other or max(len(code), len(other)) > _MAX_LINE_CHARS:
        return []
    ours, theirs = (re.findall(r"\w+|\s+|.", text) for text in (code, other))
    edits = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    offsets = [0, *accumulate(map(len, ours))]
    shared = sum(len("".join(ours[start:end]).strip()) for tag, start, end, _, _ in edits if tag == "equal")
    if shared < min(len(code.strip()), len(other.strip())) / 2:
        return []
    return [(offsets[start], offsets[end]) for tag, start, end, _, _ in edits if tag != "equal" and start < end]
