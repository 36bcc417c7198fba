"""Marking changed style sheets, so that a page shows whether it loads one, and which changed rules apply on it.

A mark is a custom property, in a rule that is added at the end of the sheet. It passes through any preprocessor or
bundler, whose output would not tell from which file it came.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from shiftline.browser.style_sheets import STYLE_SUFFIXES, Declaration, changed_declarations
from shiftline.browser.templates import MARK
from shiftline.git.objects import LINK
from shiftline.journal.pages import StyleSheet
from shiftline.repo.diff import File

# The marks of templates have lower numbers.
FIRST_STYLE_MARK = 100_000_000
_MOST_RULES = 300
_CONDITIONS = ("@media", "@container", "@supports", "@include")
# Such a rule can be written again at the end of its sheet.
_REPEATABLE = re.compile(r"(@(media|container|supports|include|layer)\b|(?!@))[^{}]*[^:{}]")
_VARIABLE = re.compile(r"--|\$|@[\w-]+ ?:")


@dataclass(frozen=True)
class _Sheet:
    """`loaded` is the mark of the whole sheet, and `rules` has each changed rule's. None stands for no mark."""

    path: str
    loaded: int | None
    rules: dict[str, int | None]
    has_indirect_changes: bool


@dataclass
class MarkedStyles:
    """`texts` are the changed style sheets with their marks in."""

    texts: dict[str, bytes] = field(default_factory=dict)
    _sheets: list[_Sheet] = field(default_factory=list)
    _count: int = FIRST_STYLE_MARK

    def sheets(self, shown: Collection[int]) -> list[StyleSheet]:
        """What is known of each sheet, if the pages showed these marks."""
        return [
            StyleSheet(
                path=sheet.path,
                loaded=sheet.loaded in shown,
                unseen_rules=[rule[:100] for rule, mark in sheet.rules.items() if mark not in shown],
                has_indirect_changes=sheet.has_indirect_changes,
            )
            for sheet in self._sheets
        ]

    def add(self, file: File) -> None:
        if not file.new or file.binary or file.new.mode == LINK:
            self._sheets.append(_Sheet(file.path, None, {}, True))
            return
        changed = [one for side in changed_declarations(file) for one in side]
        # A CSS module may hold only classes, and a tool that drops unused rules keeps the one for `html`.
        loaded, text = self._mark([".shiftline" if ".module." in file.path else "html"], "loaded")
        if file.path.endswith(".sass"):
            text = text.replace("{", "\n  ").replace("}", "")
        rules: dict[str, int | None] = {}
        for within in dict.fromkeys(one.within for one in changed if _is_in_a_rule(one)):
            mark, rule = self._mark(within, "applied") if len(rules) < _MOST_RULES else (None, "")
            rules[" ".join(within)] = mark
            # Links are followed on a wide screen only. This mark finds the pages for a rule of a narrow one.
            bare = [part for part in within if not part.startswith(_CONDITIONS)]
            text += rule + (self._mark(bare, "applied")[1] if mark and len(bare) < len(within) else "")
        is_indirect = any(not _is_in_a_rule(one) or _VARIABLE.match(one.text) for one in changed)
        self._sheets.append(_Sheet(file.path, loaded, rules, is_indirect or bool(file.paths[1:])))
        self.texts[file.path] = (file.new.content or b"") + text.encode()

    def _mark(self, within: Sequence[str], value: str) -> tuple[int, str]:
        self._count += 1
        opening, closing = "{".join(within), "}" * len(within)
        return self._count, f"\n{opening}{{--{MARK}{self._count}: {value}{closing}\n"


def mark_styles(files: Iterable[File]) -> MarkedStyles:
    marked = MarkedStyles()
    for file in files:
        if file.path.endswith(STYLE_SUFFIXES):
            marked.add(file)
    return marked


def _is_in_a_rule(declaration: Declaration) -> bool:
    within = declaration.within
    return any(not part.startswith("@") for part in within) and all(map(_REPEATABLE.fullmatch, within))
