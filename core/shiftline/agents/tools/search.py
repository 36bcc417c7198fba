"""The tools that find lines and files. Both run git in the sandbox, so they see what a command would see."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from pydantic import Field

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import AnyTool, Arguments, Name
from shiftline.agents.tools.output import KEPT_CHARS, ToolOutput
from shiftline.agents.tools.tree import AgentTree
from shiftline.config.globs import escape_glob, readings
from shiftline.sandbox.base import Command
from shiftline.sandbox.files import Files
from shiftline.sandbox.hooks import ToolUse

_MOST_LINES = 200
_MOST_FILES_COUNTED = 8
_MOST_ALTERNATIVES = 64
_LINE_CHARS = 300
_FOOTNOTE_CHARS = 500
_SECONDS = 60
_WILDCARD = re.compile(r"[*?\[{\\]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_NO_MATCH = "No match. A folder that git ignores is searched only when you name it."


@dataclass(frozen=True)
class Scope:
    """The files that a call covers. `start` is the deepest file or folder that holds them all."""

    start: str
    pathspecs: list[str]

    def run(self, tree: AgentTree, output: ToolOutput, usual: str, if_ignored: str) -> str:
        """The output of one of two scripts, by whether git ignores `start`. Both get the pathspecs as arguments."""
        start = shlex.quote(f"./{self.start}")
        script = f"""set -- {shlex.join(self.pathspecs)}
            [ -e {start} ] || {{ printf 'There is no file or folder %s.' {shlex.quote(self.start)}; exit 2; }}
            if [ {start} != ./. ] && git check-ignore -q --no-index {start} 2>/dev/null
            then {if_ignored}; else {usual}; fi"""
        command = Command(script, _SECONDS, writable=False, output_chars=KEPT_CHARS, cancelled=tree.cancelled)
        result = tree.trees.sandbox.run(tree.checkout, command)
        if result.code not in (0, 1):
            raise Rejected(output.clipped(result.output.strip() if result.code == 2 else str(result)))
        return result.output


class SearchArguments(Arguments):
    """Find lines that match a Perl-style regex. Folders that git ignores are skipped unless `path` names one."""

    name = "search"
    pattern: Name
    path: Name = "."
    glob: str = Field("", max_length=1000, pattern=r"^[^\x00]*$", description="Only such files, as in *.{ts,tsx}")
    context: int = Field(0, ge=0, le=100, description="Lines to show around each match.")
    ignore_case: bool = False
    files_only: bool = False


def search_tool(tree: AgentTree, output: ToolOutput) -> AnyTool:
    def use(given: SearchArguments) -> str:
        options = ["-IPz", "--no-color"]
        options += ["-l"] if given.files_only else ["-n", "--column", f"-C{given.context}"]
        if given.ignore_case:
            options.append("-i")
        rest = f'{shlex.join([*options, "-e", given.pattern])} -- "$@"'
        # Only a search without the index enters submodules and finds untracked files too.
        usual = "$([ -f .gitmodules ] && echo --no-index --exclude-standard || echo --untracked)"
        scope = _scope(tree.files, given.path, given.glob)
        found = scope.run(tree, output, f"git grep {usual} {rest}", f"git grep --no-index {rest}")
        if given.files_only:
            return _file_list(output.chars, found)
        return _match_list(output.chars, found, by_file=given.context > 0)

    def hook_inputs(given: SearchArguments) -> list[ToolUse]:
        named = {"glob": given.glob, "-i": given.ignore_case, "-C": given.context}
        options = {name: value for name, value in named.items() if value}
        path = _scope(tree.files, given.path, given.glob).start if given.glob else given.path
        return [ToolUse("Grep", {"pattern": given.pattern, "path": tree.real_path(path), **options})]

    return SearchArguments.tool(use, hook_inputs=hook_inputs, read_only=True)


class GlobArguments(Arguments):
    """Find files by name, as in *.py (at any depth) or src/**/*.{ts,tsx}"""

    name = "glob"
    pattern: Name
    path: Name = "."


def glob_tool(tree: AgentTree, output: ToolOutput) -> AnyTool:
    def use(given: GlobArguments) -> str:
        listing = 'git ls-files -z --cached --recurse-submodules -- "$@"; git ls-files -z --others'
        # The index still lists a deleted file.
        existing = """xargs -0 sh -c 'for f; do [ ! -e "$f" ] || printf "%s\\0" "$f"; done' sh"""
        usual = f'{{ {listing} --exclude-standard -- "$@"; }} | {existing}'
        found = _scope(tree.files, given.path, given.pattern).run(tree, output, usual, f'{listing} -- "$@"')
        return _file_list(output.chars, found)

    def hook_inputs(given: GlobArguments) -> list[ToolUse]:
        path = tree.real_path(_scope(tree.files, given.path, given.pattern).start)
        return [ToolUse("Grep", {"pattern": "", "path": path, "glob": given.pattern})]

    return GlobArguments.tool(use, hook_inputs=hook_inputs, read_only=True)


def _scope(files: Files, path: str, glob: str) -> Scope:
    """The files that `glob` selects below `path`. With no slash it matches at any depth; a leading `!` excludes."""
    if glob.startswith("!"):
        scope = _scope(files, path, "")
        excluded = [f":(glob,exclude)**/{name}{below}" for name in _readings(glob[1:]) for below in ("", "/**")]
        return Scope(scope.start, scope.pathspecs + excluded)
    start, pattern = _split(files, path)
    if glob and not files.locate(start).is_file():
        if "/" not in glob:
            glob = f"**/{glob}"
        # Models give the glob from the root as often as from `path`.
        from_root = glob.startswith(f"{start}/") and not pattern
        start, pattern = _split(files, glob if from_root else posixpath.join(start, pattern, glob))
    elif pattern:
        return Scope(start, [posixpath.join(_escaped(start), name) for name in _readings(pattern)])
    if not pattern:
        return Scope(start, [f":(literal){start}"])
    return Scope(start, [f":(glob){posixpath.join(_escaped(start), name)}" for name in _readings(pattern)])


def _split(files: Files, path: str) -> tuple[str, str]:
    """The real path before the first wildcard, and the rest. A name that exists, such as `[id]`, is no wildcard."""
    parts = Path(path).parts

    def is_literal(count: int) -> bool:
        return not _WILDCARD.search(parts[count]) or files.locate(str(Path(*parts[: count + 1]))).exists()

    literal = len(list(takewhile(is_literal, range(len(parts)))))
    rest = "/".join(parts[literal:])
    if ".." in re.split(r"[/{},]", rest):
        raise Rejected("A pattern cannot hold `..` after a wildcard.")
    return files.relative(str(Path(*parts[:literal]))), rest


def _escaped(path: str) -> str:
    return f"./{escape_glob(path)}"


def _readings(pattern: str) -> list[str]:
    return [reading for name in _expanded(pattern) for reading in readings(name)]


def _expanded(pattern: str) -> list[str]:
    """Expand braces, which git does not know: `*.{a,b}` becomes `*.a` and `*.b`."""
    done, pending = list[str](), [pattern]
    while pending:
        name = pending.pop()
        if braces := _BRACES.search(name):
            pending += [name[: braces.start()] + word + name[braces.end() :] for word in braces[1].split(",")]
        else:
            done.append(name)
        if len(done) + len(pending) > _MOST_ALTERNATIVES:
            raise Rejected(f"A pattern may have at most {_MOST_ALTERNATIVES} alternatives.")
    return done


def _file_list(chars: int, output: str) -> str:
    paths = sorted(set(output.split("\0")[:-1]))
    shown = _fitting(chars, paths)
    folders = Counter(f"{posixpath.dirname(path) or '.'}/" for path in paths[len(shown) :])
    return "\n".join([*shown, *_left_out(folders, "files", output)]) or _NO_MATCH


def _match_list(chars: int, output: str, *, by_file: bool) -> str:
    rows = list(_rows(output, by_file))
    shown = _fitting(chars, [text for text, _ in rows])
    files = Counter(path for _, path in rows[len(shown) :] if path)
    return "\n".join([*shown, *_left_out(files, "matches", output)]) or _NO_MATCH


def _rows(output: str, by_file: bool) -> Iterator[tuple[str, str | None]]:
    """Each line as grep prints it, or `by_file` as `read` does, with its file if it is a match."""
    heading = None
    matched: str | None
    for row in output.split("\n"):
        match row.removesuffix("\r").split("\0"):
            case [path, number, column, text] if column.isdigit():
                text, matched = _excerpt(text, int(column)), path
            case [path, number, text]:
                text, matched = _excerpt(text, 0), None
            case ["--"]:
                yield "--", None
                continue
            case _:
                continue
        if by_file and path != heading:
            yield f"=== {(heading := path)}", None
        yield f"{number}\t{text}" if by_file else f"{path}:{number}:{text}", matched


def _excerpt(line: str, column: int) -> str:
    """A long line is cut to the part around `column`, which counts bytes."""
    if len(line) <= _LINE_CHARS:
        return line.removeprefix("\ufeff")
    first = max(len(line.encode()[:column].decode(errors="ignore")) - _LINE_CHARS // 3, 0)
    return f"{line[first : first + _LINE_CHARS]} [from character {first + 1:,} of {len(line):,}]"


def _fitting(chars: int, lines: list[str]) -> list[str]:
    room = chars - _FOOTNOTE_CHARS
    for count, line in enumerate(lines[:_MOST_LINES]):
        room -= len(line) + 1
        if room < 0:
            return lines[: max(count, 1)]
    return lines[:_MOST_LINES]


def _left_out(counts: Counter[str], what: str, output: str) -> list[str]:
    if not counts:
        return []
    total = f"over {counts.total():,}" if len(output.encode()) > KEPT_CHARS else f"{counts.total():,}"
    places = ", ".join(f"{place} ({count:,})" for place, count in counts.most_common(_MOST_FILES_COUNTED))
    if len(counts) > _MOST_FILES_COUNTED:
        places += f" and {len(counts) - _MOST_FILES_COUNTED:,} other places"
    return [f"[Left out: {total} more {what}, in {places}. Narrow the pattern or the path.]"]
