"""The planner's hand-offs: a spec, and its ruling on criteria that the developer disputes."""

from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, field_validator, model_validator

from shiftline.agents.tools.base import Arguments, Name, Prose, from_root
from shiftline.config.pages import MAX_PAGES, parse_page
from shiftline.ecosystems.common.packages import Package
from shiftline.errors import suggest
from shiftline.evidence.flags.names import ANNOUNCEABLE
from shiftline.journal.evidence import SENSITIVE
from shiftline.vault.sections import Criterion

OneLine = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class ProposedCriterion(BaseModel):
    text: OneLine = Field(description="What must be true, in one sentence.")
    check: str | None = Field(
        None,
        max_length=2000,
        description="A one-line shell command that exits 0 only if it is true. Omit it if only a person can tell.",
    )

    @field_validator("check")
    @classmethod
    def _one_line(cls, check: str | None) -> str | None:
        check = (check or "").strip()
        if not check.replace("\t", " ").isprintable():
            raise ValueError("must be one line; put anything longer in a test")
        return check or None


def as_criteria(proposed: list[ProposedCriterion]) -> list[Criterion]:
    """The criteria without duplicates, each on one line and with no backticks in its text."""
    return list(dict.fromkeys(Criterion(" ".join(one.text.replace("`", "'").split()), one.check) for one in proposed))


class ProposedPackage(BaseModel):
    name: Name
    manifest: Name = Field(description="The path of the file that lists it.")
    version: str | None = Field(None, max_length=100)
    dev: bool = False
    indirect: bool = Field(False, description="True to update one that only another package needs.")

    def as_package(self) -> Package:
        manifest = str(PurePosixPath(from_root(self.manifest.strip())))
        return Package(manifest, self.name.strip(), (self.version or "").strip(), self.dev, self.indirect)


class SubmitSpec(Arguments):
    """Hand the spec to the developer. This ends your work."""

    name = "submit_spec"
    spec: Prose = Field(description="What to build, what to leave alone, and every fact that the developer needs.")
    criteria: list[ProposedCriterion] = Field(max_length=20, description="At least one, if behaviour changes.")
    files: list[Name] = Field(min_length=1, max_length=100, description="Paths or globs to change, tests included.")
    flags: list[str] = Field([], description=f"Those that this work must raise, of: {', '.join(ANNOUNCEABLE)}.")
    packages: list[ProposedPackage] = Field([], max_length=20, description="Packages to add or to update.")
    pages: list[str] = Field([], max_length=MAX_PAGES, description="Pages that show the work in a browser, if any.")
    decision: str = Field("", max_length=100, description="The id of the decision that the work follows most, if any.")

    @field_validator("pages")
    @classmethod
    def _readable_pages(cls, pages: list[str]) -> list[str]:
        return list(dict.fromkeys(str(parse_page(page)) for page in pages))

    @field_validator("flags")
    @classmethod
    def _announceable(cls, flags: list[str]) -> list[str]:
        # A planner may foresee `sensitive`, or `access` as 0.2.0 called it. That is no error, but it has no effect.
        flags = [name for name in flags if name not in (SENSITIVE, "access")]
        if unknown := [name for name in flags if name not in ANNOUNCEABLE]:
            raise ValueError(f"`{unknown[0][:50]}` cannot be announced. {suggest(unknown[0][:50], ANNOUNCEABLE)}")
        return list(dict.fromkeys(flags))

    @field_validator("files")
    @classmethod
    def _inside(cls, files: list[str]) -> list[str]:
        paths = [PurePosixPath(from_root(name.strip())) for name in files]
        for path in paths:
            if path.is_absolute() or {"..", ".git"} & set(path.parts) or str(path)[0] in "!~" or "\\" in str(path):
                raise ValueError(f"`{path}` is not a path inside the repository")
        if sum(map(len, files)) > 8000:
            raise ValueError("too long a list; use globs")
        return list(dict.fromkeys("**" if str(path) == "." else str(path) for path in paths))


class SubmitRevision(Arguments):
    """Rule on the disputed criteria. The spec and the other criteria stay as they are. This ends your work."""

    name = "submit_spec"
    criteria: list[ProposedCriterion] = Field(
        min_length=1, max_length=20, description="For each disputed criterion: itself to keep it, or its replacement."
    )
    reason: str = Field("", max_length=4000, description="If you keep one: why, for the developer.")

    @model_validator(mode="before")
    @classmethod
    def _without_the_rest_of_a_spec(cls, given: Any) -> Any:
        """Drop the other fields of a spec. The planner may send them, but must not fit them to finished work."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if key == "criteria" or key not in SubmitSpec.model_fields}
