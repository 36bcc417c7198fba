"""The reviewer's hand-off."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import Arguments, Name, Prose, from_root
from shiftline.errors import ShiftlineError
from shiftline.evidence.citations import confirm_place
from shiftline.evidence.rules.verdicts import by_reviewer
from shiftline.journal.evidence import Finding, Risk
from shiftline.journal.results.check_rules import RuleVerdict
from shiftline.memory.rule_notes import RuleNote
from shiftline.memory.sources import key
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.repo.mirror import Mirror


class ProposedFinding(BaseModel):
    path: Name
    line: int = Field(description="The line in the changed file; 1 for the file as a whole.")
    text: Prose
    check: Name | None = Field(None, description="A one-line command that fails while the defect is there.")
    rule: Name | None = Field(None, description="Report each added line that breaks a <ticket_rules> note. Its path.")

    def breaks(self, rule: RuleNote) -> bool:
        return key(self.rule or "").removesuffix(".md") in rule.source.names


class ProposedRisk(BaseModel):
    path: Name
    line: int = Field(description="The line in the changed file; 1 for the file as a whole.")
    text: Prose = Field(description="What changes for whom, in one sentence.")


class SubmitReview(Arguments):
    """Give your verdict. This ends your work."""

    name = "submit_review"
    verdict: Literal["pass", "rework"]
    findings: list[ProposedFinding] = Field([], max_length=30)
    risks: list[ProposedRisk] = Field(
        [], max_length=30, description="Changes to who may do what, to security, to money or to personal data."
    )
    fixed: list[int] = Field([], max_length=100, description="The numbers of earlier findings that no longer apply.")

    def accepted(
        self, mirror: Mirror, change: Change, rules: Sequence[RuleNote]
    ) -> tuple[list[Finding], list[RuleVerdict]]:
        """The findings, and a verdict on each of `rules`. One that a finding names is broken."""
        if self.verdict == "rework" and not self.findings:
            raise Rejected("`rework` needs at least one finding that says what to change.")
        findings = [
            Finding(path=_cited_path(mirror, change, given), line=given.line, text=given.text)
            for given in self.findings
        ]
        pairs = list(zip(self.findings, findings, strict=True))
        against = [(rule, [found for given, found in pairs if given.breaks(rule)]) for rule in rules]
        for rule, found in ((rule, found) for rule, own in against for found in own):
            if not (rule.covers(found.path) and _is_changed(mirror, change, found)):
                raise Rejected(
                    f"{found.path}:{found.line} is not a changed line within the paths of {rule.path}. Older code is "
                    "not judged. Cite the changed line that breaks the rule, or line 1 of a changed file, or drop it."
                )
        return findings, [by_reviewer(rule, own) for rule, own in against]

    def accepted_risks(self, mirror: Mirror, change: Change) -> list[Risk]:
        return [Risk(path=_cited_path(mirror, change, given), line=given.line, text=given.text) for given in self.risks]


def _is_changed(mirror: Mirror, change: Change, found: Finding) -> bool:
    """Whether a finding is at a line that the diff shows, or about a changed file as a whole."""
    index = (found.line or 1) - 1
    return any(
        index == 0 or found.path != file.path or not file.new or any(index in hunk.new for hunk in file.hunks)
        for file in read_change(mirror.git, change.base, change.head)
        if found.path in file.paths
    )


def _cited_path(mirror: Mirror, change: Change, given: ProposedFinding | ProposedRisk) -> str:
    path = from_root(given.path).removeprefix("./")
    try:
        confirm_place(mirror, change.base, change.head, path, given.line)
    except ShiftlineError as error:
        raise Rejected(str(error)) from None
    return path
