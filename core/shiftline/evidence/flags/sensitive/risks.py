"""The risks that the reviewer names. A later review can add to them, and cannot take one back."""

from collections.abc import Sequence

from shiftline.journal.evidence import Risk
from shiftline.journal.results.review import Reviewed
from shiftline.repo.diff import File
from shiftline.repo.mirror import Mirror


def standing_risks(
    mirror: Mirror, last: Reviewed | None, named: Sequence[Risk], files: Sequence[File], commit: str
) -> list[Risk]:
    """The risks of the change at `commit`: those just `named`, and those of the `last` review, at their new lines.

    An earlier risk ends only when the change no longer touches its file, and its line has not moved to another.
    """
    changed = {path for file in files for path in file.paths}
    risks = [risk.model_copy(update={"in_change": risk.path in changed}) for risk in named]
    added = {row.text.strip() for file in files for hunk in file.hunks for row in hunk.rows if row.sign == "+"}
    for risk in last.risks if last else ():
        before = (mirror.text(last.commit, risk.path) or "").split("\n") if last else []
        code = before[risk.line - 1].strip() if risk.line and risk.line <= len(before) else ""
        if risk.in_change and risk.path not in changed and code and code not in added:
            continue
        line = _nearest(code, mirror.text(commit, risk.path) or "", risk.line or 0)
        if not any(other.path == risk.path and other.text == risk.text for other in risks):
            risks.append(risk.model_copy(update={"line": line}))
    return list(dict.fromkeys(risks))


def _nearest(code: str, text: str, line: int) -> int | None:
    """The line of `text` that reads `code` and is nearest to `line`."""
    same = (number for number, other in enumerate(text.split("\n"), 1) if code and other.strip() == code)
    return min(same, key=lambda number: abs(number - line), default=None)
