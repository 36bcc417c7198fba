"""Reading what a change does to a style sheet, in CSS, SCSS or Less. Sass's indented syntax has no rules here."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from shiftline.repo.diff import File, Version

STYLE_SUFFIXES = (".css", ".scss", ".sass", ".less")
# No comment starts, and no declaration ends, within one of these.
_OPAQUE = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|url\([^)"']*\)|[#@]\{[^{}]*\}|\\."""
_INLINE = re.compile(r"""(?i)"data:image/[^"]*"|'data:image/[^']*'|\(data:image/[^)]*\)""")
_OUTSIDE = re.compile(r"(?i)(?:\b[a-z][a-z+.-]*:)?//[^\s\"')]+|\b(?:https?|ftp|data):[^\s\"')]+")
_ZERO = r"0*\.?0+[a-z%]*\b(?!\.)"
_CONCERNS = {
    "can hide something": re.compile(
        rf"(?i)^(display: none|(content-)?visibility: (hidden|collapse)|opacity: (0*\.[0-2]|{_ZERO})"
        rf"|((max-)?(width|height)|font-size|scale): {_ZERO}|clip(-path)?:|(-webkit-)?mask\b|color: transparent"
        rf"|(text-indent|left|right|top): -\d{{3}}|transform:.*\bscale[xy]?\({_ZERO}|pointer-events: none"
        rf"|outline(-style|-width)?: (none|{_ZERO})|overflow(-[xy])?: (hidden|clip)|filter:.*\b(blur|opacity)\("
        r"|@apply\b.* (hidden|invisible)\b)"
    ),
    "can cover something": re.compile(r"(?i)^(position: (fixed|absolute|sticky)|z-index:)"),
    "shows text of its own": re.compile(r"""(?i)^content:.*("[^"\\]*\w{2}|'[^'\\]*\w{2}|attr\()"""),
    "runs code": re.compile(r"(?i)^@(plugin|config)\b|`"),
    "has an escape that can hide what it does": re.compile(r"(?i)^(?!content: (\"[^\"]*\"|'[^']*')$).*\\"),
}


@dataclass(frozen=True)
class Declaration:
    """A declaration or statement. `within` are the selectors and at-rules around it, outermost first."""

    within: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return f"{' '.join(self.within)[:80]} {{ {self.text[:60]} }}" if self.within else self.text[:100]


def changed_declarations(file: File) -> tuple[list[Declaration], list[Declaration]]:
    """Those that the change removes, and those that it adds. One that moves is in both, since order counts."""
    old, new = _declarations(file.old), _declarations(file.new)
    edits = [edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    return (
        [one for _, start, end, _, _ in edits for one in old[start:end]],
        [one for *_, start, end in edits for one in new[start:end]],
    )


def style_concerns(files: Sequence[File]) -> list[str]:
    """What the changed style sheets do that a picture may not show. No rule merges a change with any."""
    return [f"{file.path}: {concern}" for file in files if file.path.endswith(STYLE_SUFFIXES) for concern in _of(file)]


def _of(file: File) -> Iterator[str]:
    old, new = (dict.fromkeys(_declarations(side)) for side in (file.old, file.new))
    for one in (one for one in new if one not in old):
        # An inline picture names its XML namespace, which is never fetched.
        text = _INLINE.sub("", one.text)
        yield from (f"it names the outside address {address[:100]}" for address in _OUTSIDE.findall(text))
        yield from (f"`{one}` {effect}" for effect, pattern in _CONCERNS.items() if pattern.search(text))
    for one in (one for one in old if one not in new):
        if re.match(r"(?i)display: none|visibility: hidden", one.text):
            yield f"without `{one}`, something hidden can show"


def _declarations(side: Version | None) -> list[Declaration]:
    if not side:
        return []
    comment = r"/\*.*?(?:\*/|\Z)" + ("" if side.path.endswith(".css") else r"|//[^\n]*")
    ends = "{};\n" if side.path.endswith(".sass") else "{};"
    found, within, text = [], list[str](), ""
    pieces = rf"(?is){_OPAQUE}|(?P<comment>{comment})|(?P<end>[{ends}]|\Z)|\w+|."
    for piece in re.finditer(pieces, side.text.lstrip("\ufeff")):
        if piece["end"] is None:
            text += " " if piece["comment"] else piece[0]
            continue
        words, text = " ".join(text.split()), ""
        if piece[0] == "{":
            within.append(words)
        elif words:
            found.append(Declaration(tuple(within), re.sub(r"^([\w$-]+) ?: ?", r"\1: ", words)))
        if piece[0] == "}":
            within = within[:-1]
    return found
