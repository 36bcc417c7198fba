"""The tools that read and change files."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, model_validator

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import Name, Shown, Tool
from shiftline.agents.tools.context import RunContext
from shiftline.agents.tools.editing import Draft
from shiftline.agents.tools.showing import showing
from shiftline.sandbox.files import FileRefused, read_untrusted
from shiftline.sandbox.hooks import ToolUse, watches_reads
from shiftline.vault.pictures import ENDINGS, MAX_FILE_BYTES, BadPicture, open_picture

_FOOTNOTE_CHARS = 60


class Read(Tool):
    """Read a file, with line numbers, see an image, or list a folder. Paths start at the repository's root."""

    name = "read"
    path: Name
    start: int = Field(1, ge=1, description="First line.")
    end: int | None = Field(None, ge=1, description="Last line.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end is not None and self.end < self.start:
            raise ValueError("`end` is before `start`. It is the number of the last line, not a count.")
        return self

    def use(self, context: RunContext, call: str) -> str | Shown:
        file = context.files.locate(self.path)
        if file.suffix.lower() in ENDINGS and file.is_file():
            try:
                picture = open_picture(read_untrusted(file, MAX_FILE_BYTES + 1))
            except BadPicture as error:
                raise Rejected(f"{self.path} cannot be shown, because {error}.") from None
            return showing(context, f"{picture.width} by {picture.height} pixels.", self.path, picture)
        room = context.output_chars - _FOOTNOTE_CHARS
        return context.clipped(context.files.read(self.path, self.start, room, self.end))

    def as_hooks_see_it(self, context: RunContext) -> ToolUse:
        limit = {"limit": self.end - self.start + 1} if self.end else {}
        return ToolUse("Read", {"file_path": context.real_path(self.path), "offset": self.start, **limit})


class Write(Tool):
    """Create or overwrite a file. Folders are made as needed."""

    name = "write"
    writes = True
    path: Name
    content: str

    def use(self, context: RunContext, call: str) -> str:
        if context.files.write(self.path, self.content):
            return f"Wrote {self.path}, and kept its CRLF line endings or byte order mark. A command can change those."
        return f"Wrote {self.path}."

    def as_hooks_see_it(self, context: RunContext) -> ToolUse:
        return ToolUse("Write", {"file_path": context.real_path(self.path), "content": self.content})


class Replacement(BaseModel):
    # If it is empty, the call's own path counts.
    path: Name = ""
    old: str = Field(min_length=1)
    new: str
    replace_all: bool = False


class Edit(Tool):
    """Replace `old`, which must occur once, with `new`. Or give several `edits`: all are made in order, or none."""

    name = "edit"
    writes = True
    repeatable = False
    path: Name = ""
    old: str | None = None
    new: str | None = None
    replace_all: bool = False
    edits: list[Replacement] = Field([], max_length=100)

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.edits and (self.old or self.new or self.replace_all):
            raise ValueError("With `edits`, give `old`, `new` and `replace_all` inside each edit.")
        if not self.edits and (not self.old or self.new is None):
            raise ValueError("Give `old` and `new`, or `edits`. `old` cannot be empty; `write` creates a file.")
        if not all(edit.path for edit in self._replacements):
            raise ValueError("Give `path`, for the call or in each edit.")
        return self

    @property
    def _replacements(self) -> list[Replacement]:
        edits = self.edits or [Replacement(old=self.old or "", new=self.new or "", replace_all=self.replace_all)]
        return [edit.model_copy(update={"path": edit.path or self.path}) for edit in edits]

    def use(self, context: RunContext, call: str) -> str:
        files, may_quote = context.files, not watches_reads(context.config)
        drafts: dict[Path, Draft] = {}
        for number, edit in enumerate(self._replacements, 1):
            try:
                if (file := files.locate(edit.path)) not in drafts:
                    drafts[file] = Draft(edit.path, files.stored(edit.path), may_quote)
                drafts[file].replace(edit.old, edit.new, edit.replace_all)
            except (FileRefused, Rejected) as error:
                lead = f"No edit was made. Edit {number} of {len(self.edits)}: " if len(self.edits) > 1 else ""
                raise Rejected(context.clipped(f"{lead}{error}")) from None
        files.store({draft.name: draft.stored for draft in drafts.values()})
        return context.clipped("\n\n".join(draft.report() for draft in drafts.values()))

    def hook_inputs(self, context: RunContext) -> list[ToolUse]:
        uses = []
        for edit in self._replacements:
            given = {"file_path": context.real_path(edit.path), "old_string": edit.old, "new_string": edit.new}
            uses.append(ToolUse("Edit", {**given, "replace_all": True} if edit.replace_all else given))
        return uses

    def __str__(self) -> str:
        paths = " ".join(dict.fromkeys(edit.path for edit in self._replacements))
        return f"{self.name} {' '.join(paths.split())[:200]}"
