"""The reviewer's hand-off."""

from typing import Literal

from pydantic import BaseModel, Field

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import Arguments, Name, Prose
from shiftline.errors import ShiftlineError
from shiftline.evidence.citations import confirm_place
from shiftline.journal.evidence import Finding
from shiftline.repo.mirror import Mirror


class ProposedFinding(BaseModel):
    path: Name
    line: int = Field(description="The line in the changed file; 1 for the file as a whole.")
    text: Prose
    check: Name | None = Field(None, description="A one-line command that fails while the defect is there.")


class SubmitReview(Arguments):
    """Give your verdict. This ends your work."""

    name = "submit_review"
    verdict: Literal["pass", "rework"]
    findings: list[ProposedFinding] = Field([], max_length=30)
    fixed: list[int] = Field([], max_length=100, description="The numbers of earlier findings that no longer apply.")

    def accepted_findings(self, mirror: Mirror, base: str, commit: str) -> list[Finding]:
        if self.verdict == "rework" and not self.findings:
            raise Rejected("`rework` needs at least one finding that says what to change.")
        findings = [
            Finding(path=given.path.removeprefix("/workspace/").removeprefix("./"), line=given.line, text=given.text)
            for given in self.findings
        ]
        try:
            for finding in findings:
                confirm_place(mirror, base, commit, finding.path, finding.line)
        except ShiftlineError as error:
            raise Rejected(str(error)) from None
        return findings
