"""What a developer is told about earlier work on its ticket, and what a new hand-off keeps of that work."""

from collections.abc import Sequence

from shiftline.agents.handoffs.work import SubmitWork
from shiftline.context.assembly import REPORT_TOKENS, REWORK_DIFF_TOKENS, finding_text
from shiftline.context.blocks import Block
from shiftline.evidence.flags.secret_patterns import masked
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.kinds.readable import to_be_read
from shiftline.journal.events import OPERATOR
from shiftline.pipeline.progress import History, Progress
from shiftline.pipeline.write_tests import failure_report
from shiftline.repo.diff import as_patch, read_change
from shiftline.repo.mirror import BASE, Mirror
from shiftline.sandbox.process import clip
from shiftline.trees.workspace import Workspace

_MAX_COMMITS = 20
_MAX_PATHS = 100
_MAX_SUMMARY_CHARS = 30_000


def work_so_far(workspace: Workspace, work: str, built_on: str, dropped: Sequence[str]) -> list[Block]:
    """Tell the developer of `work`, its workspace as a commit. `built_on` is the base from before this run."""
    mirror = workspace.trees.mirror
    files = read_change(mirror.git, workspace.base, work)
    paths = ", ".join(file.path for file in files[:_MAX_PATHS]) or "no file"
    lines = [f"Your workspace already holds changes to: {paths}", *_base_moves(mirror, built_on, workspace.base)]
    if dropped:
        lines.append(f"The base was rewritten, and your changes to these files were dropped: {', '.join(dropped)}")
    if conflicts := workspace.conflicts:
        lines.append(f"The merge left conflict markers, which you must resolve first, in: {', '.join(conflicts)}")
    patch = as_patch(to_be_read(files, FileRoles(mirror, workspace.base)))
    return [Block("earlier_work", "\n".join(lines)), Block("current_diff", masked(patch), REWORK_DIFF_TOKENS)]


def earlier_hand_offs(progress: Progress) -> list[Block]:
    history = progress.history
    back = progress.sent_back
    blocks = []
    if history.summary:
        advice = "Write the next one about the whole change, with every caveat that still holds."
        blocks.append(Block("earlier_summary", f"{history.summary}\n\n({advice})", REPORT_TOKENS))
    if history.remaining:
        advice = 'This is kept unless you give `remaining` again. Give "none" once nothing is left.'
        blocks.append(Block("remaining", f"{history.remaining}\n\n({advice})", REPORT_TOKENS))
    findings = [finding for finding in history.findings if not back or str(finding) not in back.detail]
    blocks.append(Block("earlier_findings", "\n".join(map(finding_text, findings)), REPORT_TOKENS))
    latest = history.tested[-1] if history.tested else None
    if history.tests and latest and back and back.by == OPERATOR:
        failed = [result for result in latest.results if result.state == "failed"]
        blocks.append(Block("failing_independent_tests", failure_report(failed, history.tests), REPORT_TOKENS))
    if back:
        budget = None if back.by == OPERATOR else REPORT_TOKENS
        blocks.append(Block("sent_back", f"{back.headline}\n\n{back.detail}", budget))
    return blocks


def whole_summary(history: History, work: SubmitWork) -> str:
    """The new summary is added to the earlier one, unless the developer says that it replaces that."""
    if work.replaces_summary or history.summary in work.summary:
        return work.summary
    if history.summary.endswith(work.summary):
        return history.summary
    return clip(f"{history.summary}\nAfter rework: {work.summary}", _MAX_SUMMARY_CHARS)


def _base_moves(mirror: Mirror, before: str, base: str) -> list[str]:
    lines = [f"The base is {base[:7]}, and `git diff {BASE}` shows your whole change."]
    if before == base:
        return [*lines, "The base has not moved since that work."]
    log = mirror.git("log", "--first-parent", "--format=  %h %s", f"--max-count={_MAX_COMMITS}", f"{before}..{base}")
    paths = ", ".join(file.path for file in mirror.changes(before, base)[:_MAX_PATHS])
    return [
        *lines,
        f"The base has moved from {before[:7]}, and the line has merged it in. Do not undo its newest commits:",
        masked(log),
        f"They changed: {paths}",
    ]
