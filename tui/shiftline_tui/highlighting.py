"""Code in the terminal's own sixteen colours, a line at a time, so that only what is in view is coloured."""

from functools import lru_cache

from rich.text import Text

from shiftline.evidence.code import lexer_for

# Red and green are the diff's own.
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
_LONGEST = 1000


@lru_cache(maxsize=2000)
def highlighted(path: str, code: str) -> Text:
    text, lexer = Text(code), lexer_for(path)
    for start, token, value in lexer.get_tokens_unprocessed(f"{code}\n") if lexer and len(code) <= _LONGEST else ():
        kind = ".".join(token)
        if style := next((style for name, style in _STYLES if kind.startswith(name)), None):
            text.stylize(style, start, start + len(value))
    return text
