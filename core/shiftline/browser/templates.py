"""Marking the changed lines of templates, so that a page shows which of them it rendered.

A mark is an attribute on a tag, or an empty element before some text. It passes through any template engine or
bundler. The files that a server opens would not tell: it reads a template once, and may skip the changed lines.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from shiftline.git.objects import LINK
from shiftline.journal.pages import UnseenTemplate
from shiftline.repo.diff import File

# The driver looks for this, followed by a number.
MARK = "data-shiftline-"
_MARKUP = re.compile(r"(?i).*\.(x?html?|html([.+]\w+)+|blade\.php|phtml|gohtml|heex|jspx?|vue|svelte)")
# These engines also write settings and plain text.
_MAYBE_MARKUP = re.compile(r"(?i).*\.(erb|twig|jinja2?|j2|hbs|handlebars|mustache|ejs|eex|njk|liquid|tmpl|tpl|ftlh?)")
_UNMARKABLE = re.compile(r"(?i).*\.(haml|slim|pug|jade|cshtml|razor|astro|templ)")
_HAS_TAGS = re.compile(r"</(a|b|body|button|div|form|h[1-6]|label|li|option|p|section|span|td|ul)>")

_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_IN_BRACES = r"(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_LOGIC = (
    r"\A\ufeff|\A\ufeff?---\r?\n.*?\n---|<!--.*?-->|<![^>]*>|\{%-?\s*comment\b.*?endcomment\s*-?%\}|\{%.*?%\}"
    r"|\{\{--.*?--\}\}|<%(?![=-]).*?%>|<%=[^%]*\bdo\b[^%]*%>|<\?(?!=).*?(?:\?>|\Z)"
    r"|\{\{[-~\s]*(?:[#/^!]|(?:if|else|end|range|with|define|block)\b).*?\}\}"
)
_VALUE = r"\{\{.*?\}\}+|\{!!.*?!!\}|<%.*?%>|<\?=.*?\?>"
_COMPONENT_PARTS = r"<script\b.*?</script>|<style\b.*?</style>"
# By the end of a file's name: what prints nothing, and what prints a value.
_SYNTAX = {
    ".svelte": (rf"<!--.*?-->|{_COMPONENT_PARTS}|\{{(?:[#:/]|@const){_IN_BRACES}", rf"\{{{_IN_BRACES}"),
    ".vue": (rf"<!--.*?-->|{_COMPONENT_PARTS}", _VALUE),
    ".blade.php": (rf"{_LOGIC}|@php\b(?!\s*\().*?@endphp|\B@\w+(?:[ \t]*{_PARENTHESES})?", _VALUE),
    "": (rf"{_LOGIC}|\{{#.*?#\}}", _VALUE),
}
_ATTRIBUTES = r"""(?:"[^"]*"|'[^']*'|[^'">])*+>"""
# No element can go inside those of the first group, so their tag's mark stands for their content.
_PIECE = re.compile(
    rf"<(?P<whole>script|style|title|textarea|option|noscript)\b{_ATTRIBUTES}.*?</(?P=whole)>"
    rf"|<(?P<tag>[A-Za-z][\w:.-]*){_ATTRIBUTES}|</[^>]*>|(?P<text>[^<\s][^<\n]*)",
    re.DOTALL,
)
# A component may drop an attribute that it does not know.
_PLAIN_TAG = re.compile(r"(?!template$|slot$)([a-z][a-z0-9]*|[A-Z][A-Z0-9]*)")


@dataclass(frozen=True)
class _Spot:
    """Where a mark can go, and the lines that it stands for."""

    offset: int
    lines: range
    is_tag: bool


@dataclass
class MarkedTemplates:
    """`texts` are the changed templates with their marks in."""

    texts: dict[str, bytes] = field(default_factory=dict)
    # Each is a path, a line, and marks of which a page must show one.
    _needs: list[tuple[str, int, set[int]]] = field(default_factory=list)
    _unmarkable: list[str] = field(default_factory=list)
    _count: int = 0

    def unseen(self, shown: Collection[int], reason: str) -> list[UnseenTemplate]:
        """The templates with a changed line whose marks are not among those `shown`."""
        lines: dict[str, set[int]] = {}
        for path, line, marks in self._needs:
            if marks.isdisjoint(shown):
                lines.setdefault(path, set()).add(line)
        unknown = "it is not known whether a page rendered it, since its language is not HTML"
        return [
            *(UnseenTemplate(path=path, lines=sorted(own), reason=reason) for path, own in lines.items()),
            *(UnseenTemplate(path=path, reason=unknown) for path in self._unmarkable),
        ]

    def add(self, file: File) -> None:
        """Mark a changed file, if it is a template."""
        if not file.new or file.binary or file.new.mode == LINK:
            return
        path, text = file.path, (file.new.content or b"").decode(errors="surrogateescape")
        if _UNMARKABLE.fullmatch(path):
            self._unmarkable.append(path)
        elif _MARKUP.fullmatch(path) or (_MAYBE_MARKUP.fullmatch(path) and _HAS_TAGS.search(text)):
            self._mark(path, file.old.text if file.old else "", file.new.text, text)

    def _mark(self, path: str, old: str, new: str, stored: str) -> None:
        spots = list(_spots(path, stored)) or [_Spot(len(stored), range(0), is_tag=False)]
        numbers: dict[_Spot, int] = {}
        for line, is_written in _changed_lines(old, new):
            own = [[spot] for spot in spots if is_written and line in spot.lines]
            # Logic and removed lines print nothing, so what stands before or after them has to do.
            before = [spot for spot in spots if spot.lines.start < line][-1:]
            after = [spot for spot in spots if spot.lines.start >= line][:1] or spots[:1]
            for choice in own or [before + after]:
                marks = {numbers.setdefault(spot, self._count + len(numbers)) for spot in choice}
                self._needs.append((path, line, marks))
        self._count += len(numbers)
        for spot, number in sorted(numbers.items(), key=lambda pair: -pair[0].offset):
            mark = f" {MARK}{number} " if spot.is_tag else f"<wbr {MARK}{number} />"
            stored = stored[: spot.offset] + mark + stored[spot.offset :]
        if numbers:
            self.texts[path] = stored.encode(errors="surrogateescape")


def mark_templates(files: Iterable[File]) -> MarkedTemplates:
    marked = MarkedTemplates()
    for file in files:
        marked.add(file)
    return marked


def _changed_lines(old: str, new: str) -> Iterator[tuple[int, bool]]:
    """Each line that was written (True), or before which lines were removed (False). Indentation does not count."""
    before, after = ([line.strip() for line in text.split("\n")] for text in (old, new))
    for action, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        written = [number + 1 for number in range(first, last) if after[number]]
        if action != "equal" and written:
            yield from ((line, True) for line in written)
        elif action != "equal" and any(before[start:end]):
            yield first + 1, False


def _spots(path: str, text: str) -> Iterator[_Spot]:
    logic, value = next(syntax for ending, syntax in _SYNTAX.items() if path.endswith(ending))

    def blanked(code: re.Match[str]) -> str:
        """The engine's code as filler of the same length, which is text only at the start of a value."""
        blank = re.sub(r"[^\n]", " ", code[0])
        return f"x{blank[1:]}" if code["value"] else blank

    plain = re.sub(f"{logic}|(?P<value>{value})", blanked, text, flags=re.DOTALL)
    line, position = 1, 0
    for piece in _PIECE.finditer(plain):
        line += plain.count("\n", position, piece.start())
        position = piece.start()
        lines = range(line, line + piece[0].count("\n") + 1)
        if piece["text"]:
            yield _Spot(position, lines, is_tag=False)
        elif _PLAIN_TAG.fullmatch(name := piece["whole"] or piece["tag"] or ""):
            yield _Spot(position + 1 + len(name), lines, is_tag=True)
