"""How each agent ends its step, and what code demands of that before a ticket moves."""

from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, field_validator

from shiftline.agents.stops import Rejected
from shiftline.agents.tools import Arguments, Bench, Name, Prose
from shiftline.boundary.hooks import ToolUse
from shiftline.boundary.mirror import Mirror
from shiftline.boundary.workspace import CONFLICT_MARKER, NESTED_REPOSITORY, Workspace
from shiftline.disk import blame_disk
from shiftline.errors import ShiftlineError, suggest
from shiftline.evidence.change import refuse_if_too_large
from shiftline.evidence.criteria import criteria_problems
from shiftline.evidence.flags import ANNOUNCEABLE
from shiftline.evidence.places import confirm_place
from shiftline.evidence.secrets import masked
from shiftline.journal.evidence import Finding
from shiftline.redact import MASK, redact
from shiftline.vault.sections import Criterion

OneLine = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class ProposedCriterion(BaseModel):
    text: OneLine = Field(description="What must be true, in one sentence.")
    check: OneLine = Field(description="A shell command, on one line, that exits 0 only if it is true.")

    @field_validator("check")
    @classmethod
    def _one_line(cls, check: str) -> str:
        if not check.replace("\t", " ").isprintable():
            raise ValueError("must be one line; put anything longer in a test")
        return check


class SubmitSpec(Arguments):
    """Hand the spec to the developer. This ends your work."""

    name = "submit_spec"
    spec: Prose = Field(description="What to build, what to leave alone, and every fact that the developer needs.")
    criteria: list[ProposedCriterion] = Field(min_length=1, max_length=20)
    files: list[Name] = Field(min_length=1, max_length=100, description="Paths or globs to change, tests included.")
    flags: list[str] = Field([], description=f"Those that this work must raise, of: {', '.join(ANNOUNCEABLE)}.")

    @field_validator("flags")
    @classmethod
    def _announceable(cls, flags: list[str]) -> list[str]:
        if unknown := [name for name in flags if name not in ANNOUNCEABLE]:
            raise ValueError(f"`{unknown[0][:50]}` cannot be announced. {suggest(unknown[0][:50], ANNOUNCEABLE)}")
        return list(dict.fromkeys(flags))

    @field_validator("files")
    @classmethod
    def _inside(cls, files: list[str]) -> list[str]:
        paths = [PurePosixPath(name.strip().removeprefix("/workspace/")) for name in files]
        for path in paths:
            if path.is_absolute() or {"..", ".git"} & set(path.parts) or str(path)[0] in "!~" or "\\" in str(path):
                raise ValueError(f"`{path}` is not a path inside the repository")
        if sum(map(len, files)) > 8000:
            raise ValueError("too long a list; use globs")
        return list(dict.fromkeys("**" if str(path) == "." else str(path) for path in paths))

    def accepted_criteria(self, bench: Bench) -> list[Criterion]:
        criteria = [Criterion(" ".join(item.text.replace("`", "'").split()), item.check) for item in self.criteria]
        for criterion in self.criteria:
            bench.vet(ToolUse("Bash", {"command": criterion.check}), f"{bench.run}:criterion")
        if problems := criteria_problems(bench.trees.sandbox, bench.tree, criteria, self.files):
            raise Rejected(" ".join(problems))
        return criteria


class SubmitWork(Arguments):
    """Hand in the work. The line commits every changed file and runs the checks itself. This ends your work."""

    name = "submit_work"
    summary: Prose = Field(description="What changed and why, for the person who will decide the merge.")
    remaining: str | None = Field(
        None, max_length=30_000, description="Only if part of the ticket is left: what is left."
    )

    @property
    def left(self) -> str:
        text = (self.remaining or "").strip()
        return "" if text.lower().strip(".") in ("none", "nothing", "n/a", "null", "-") else text

    def accepted_commit(self, workspace: Workspace, subject: str, trailers: str) -> str:
        mirror = workspace.trees.mirror
        try:
            commit = workspace.propose(masked(redact(f"{subject}\n\n{self.summary}\n\n{trailers}")))
            refuse_if_too_large(mirror.git, workspace.base, commit)
        except ShiftlineError as error:
            blame_disk(error, workspace.trees.state)
            raise Rejected(str(error)) from None
        paths = [change.path for change in mirror.changes(workspace.base, commit)]
        if not paths:
            raise Rejected("Nothing has changed. Make the change, or use `ask` if none is needed.")
        if owned := [
            path for path in paths for own in workspace.installed if f"{path}/".startswith(f"{own.rstrip('/')}/")
        ]:
            raise Rejected(f"{owned[0]} belongs to set-up and cannot be committed. Run `git rm -r --cached` on it.")
        if leaks := mirror.leaks(workspace.base, commit):
            raise Rejected(f"{leaks[0]} holds one of the operator's secrets, shown to you as {MASK}. Take it out.")
        diff = mirror.diff(workspace.base, commit)
        if f"\n+{CONFLICT_MARKER}" in diff:
            raise Rejected(f"A merge conflict is unresolved. Search for `{CONFLICT_MARKER}`.")
        if NESTED_REPOSITORY in diff:
            raise Rejected("The change holds a nested git repository. Remove its .git folder.")
        workspace.accept(commit)
        return commit


class ProposedFinding(BaseModel):
    path: Name
    line: int = Field(description="The line in the changed file; 1 for the file as a whole.")
    text: Prose


class SubmitReview(Arguments):
    """Give your verdict. This ends your work."""

    name = "submit_review"
    verdict: Literal["pass", "rework"]
    findings: list[ProposedFinding] = Field([], max_length=30)

    def accepted_findings(self, mirror: Mirror, base: str, commit: str) -> list[Finding]:
        if self.verdict == "rework" and not self.findings:
            raise Rejected("`rework` needs at least one finding that says what to change.")
        findings = [
            Finding(path=f.path.removeprefix("/workspace/").removeprefix("./"), line=f.line, text=f.text)
            for f in self.findings
        ]
        try:
            for finding in findings:
                confirm_place(mirror, base, commit, finding.path, finding.line)
        except ShiftlineError as error:
            raise Rejected(str(error)) from None
        return findings
