"""The tools that read and change files."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, model_validator

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import AnyTool, Arguments, Name, ToolResult
from shiftline.agents.tools.editing import EditedFile
from shiftline.agents.tools.output import ToolOutput
from shiftline.agents.tools.tree import AgentTree
from shiftline.sandbox.files import FileRefused, read_untrusted
from shiftline.sandbox.hooks import ToolUse, watches_reads
from shiftline.vault.pictures import ENDINGS, MAX_FILE_BYTES, BadPicture, open_picture

_FOOTNOTE_CHARS = 60


class ReadArguments(Arguments):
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


def read_tool(tree: AgentTree, output: ToolOutput) -> AnyTool:
    def use(given: ReadArguments) -> str | ToolResult:
        file = tree.files.locate(given.path)
        if file.suffix.lower() in ENDINGS and file.is_file():
            try:
                picture = open_picture(read_untrusted(file, MAX_FILE_BYTES + 1))
            except BadPicture as error:
                raise Rejected(f"{given.path} cannot be shown, because {error}.") from None
            return output.with_picture(f"{picture.width} by {picture.height} pixels.", given.path, picture)
        room = output.chars - _FOOTNOTE_CHARS
        return output.clipped(tree.files.read(given.path, given.start, room, given.end))

    def hook_inputs(given: ReadArguments) -> list[ToolUse]:
        limit = {"limit": given.end - given.start + 1} if given.end else {}
        return [ToolUse("Read", {"file_path": tree.real_path(given.path), "offset": given.start, **limit})]

    return ReadArguments.tool(use, hook_inputs=hook_inputs, read_only=True)


class WriteArguments(Arguments):
    """Create or overwrite a file. Folders are made as needed."""

    name = "write"
    path: Name
    content: str


def write_tool(tree: AgentTree) -> AnyTool:
    def use(given: WriteArguments) -> str:
        if tree.files.write(given.path, given.content):
            return f"Wrote {given.path}, and kept its CRLF line endings or byte order mark. A command can change those."
        return f"Wrote {given.path}."

    def hook_inputs(given: WriteArguments) -> list[ToolUse]:
        return [ToolUse("Write", {"file_path": tree.real_path(given.path), "content": given.content})]

    return WriteArguments.tool(use, hook_inputs=hook_inputs, repeatable=True)


class Replacement(BaseModel):
    # If it is empty, the call's own path counts.
    path: Name = ""
    old: str = Field(min_length=1)
    new: str
    replace_all: bool = False


class EditArguments(Arguments):
    """Replace `old`, which must occur once, with `new`. Or give several `edits`: all are made in order, or none."""

    name = "edit"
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
        if not all(edit.path for edit in self.replacements):
            raise ValueError("Give `path`, for the call or in each edit.")
        return self

    @property
    def replacements(self) -> list[Replacement]:
        edits = self.edits or [Replacement(old=self.old or "", new=self.new or "", replace_all=self.replace_all)]
        return [edit.model_copy(update={"path": edit.path or self.path}) for edit in edits]


def edit_tool(tree: AgentTree, output: ToolOutput) -> AnyTool:
    def use(given: EditArguments) -> str:
        files, may_quote = tree.files, not watches_reads(tree.trees.config)
        edited: dict[Path, EditedFile] = {}
        for number, edit in enumerate(given.replacements, 1):
            try:
                if (file := files.locate(edit.path)) not in edited:
                    edited[file] = EditedFile(edit.path, files.stored(edit.path), may_quote)
                edited[file].replace(edit.old, edit.new, edit.replace_all)
            except (FileRefused, Rejected) as error:
                lead = f"No edit was made. Edit {number} of {len(given.edits)}: " if len(given.edits) > 1 else ""
                raise Rejected(output.clipped(f"{lead}{error}")) from None
        files.store({file.name: file.stored for file in edited.values()})
        return output.clipped("\n\n".join(file.report() for file in edited.values()))

    def hook_inputs(given: EditArguments) -> list[ToolUse]:
        uses = []
        for edit in given.replacements:
            named = {"file_path": tree.real_path(edit.path), "old_string": edit.old, "new_string": edit.new}
            uses.append(ToolUse("Edit", {**named, "replace_all": True} if edit.replace_all else named))
        return uses

    def paths(given: EditArguments) -> str:
        return " ".join(dict.fromkeys(edit.path for edit in given.replacements))

    return EditArguments.tool(use, hook_inputs=hook_inputs, subject=paths)
