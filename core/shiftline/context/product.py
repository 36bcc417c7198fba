"""The product as a run first sees it: whole if it fits, and else a map, with the parts that the ticket names."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from shiftline.boundary.dependencies import LOCK_FILES
from shiftline.boundary.mirror import Mirror
from shiftline.config import Config
from shiftline.context.blocks import BYTES_A_TOKEN, Block, tokens_in
from shiftline.vault.tickets import Ticket

_NOT_SHOWN = (
    *LOCK_FILES, ".env", ".env.*", "*.pem", "*.key", "*.min.*", "*.map", "*.svg", "*.png", "*.jpg", "*.jpeg", "*.gif",
    "*.ico", "*.pdf", "*.woff*", "LICENSE*", "COPYING*", "/AGENTS.md",
)  # fmt: skip
_DEFINES = (
    r"^(?:(?:export|default|pub(?:\(\w+\))?|public|abstract|final|async|data) )*"
    r"(?:def|class|func(?: \([^)]*\))?|fn|function|struct|interface|trait|enum|module|type|const) +\K[A-Za-z]\w*"
    r"|^[A-Za-z]\w*(?=\(\) *\{)"
)
_NAMES = re.compile(r"`([A-Za-z_][\w.]{3,60})(?:\(.*?\))?`|\b([a-z]+_\w+|[A-Za-z][a-z]+[A-Z]\w+)\b")
_MOST_FILES_SEARCHED = 1000
_MOST_NAMES = 10
_MENTION_TOKENS = 1000


@dataclass(frozen=True)
class Product:
    """`scrub` takes secrets out of a file's text."""

    mirror: Mirror
    commit: str
    config: Config
    scrub: Callable[[str], str]

    def blocks(self, ticket: Ticket, room: float) -> list[Block]:
        if self._watched:
            return [self.outline()]
        size = sum(self._files[path][1] + len(path) for path in self._readable) / BYTES_A_TOKEN
        if size + tokens_in(" ".join(self._files)) <= min(self.config.context.whole_tokens, room / 2):
            shown = self._texts(self._readable)
            rest = "\n".join(path for path in self._files if path not in shown)
            lead = "The whole product, as it was when this run began."
            return [Block("product_files", f"{lead}\n\n{_laid_out(shown)}" + f"\n\n=== Not shown\n{rest}" * bool(rest))]
        return [self.outline(), *self._for(ticket)]

    def outline(self) -> Block:
        tokens = self.config.context.map_tokens
        if self._watched:
            return Block("product_map", _folders(self._files, tokens))
        folders = _folders(self._files, tokens // 2)
        return Block("product_map", f"{folders}\n\n{self._symbols(tokens - tokens_in(folders))}")

    @property
    def _watched(self) -> bool:
        """A hook must see every read, so where there is one, only the names of files are given."""
        return any(hook.matches(tool) for hook in self.config.boundary.hooks for tool in ("Read", "Grep"))

    @cached_property
    def _files(self) -> dict[str, tuple[str, int]]:
        """Each path's object and size. A link or a submodule has no size."""
        rows = (row.split("\t", 1) for row in self.mirror.git.names("ls-tree", "-r", "-l", "-z", self.commit))
        return {
            path: (oid, int(size) if mode.startswith("100") else -1)
            for (mode, _, oid, size), path in ((entry.split(), path) for entry, path in rows)
        }

    @cached_property
    def _readable(self) -> list[str]:
        hidden = set(GitIgnoreSpec.from_lines(_NOT_SHOWN).match_files(self._files))
        return [path for path, (_, size) in self._files.items() if size >= 0 and path not in hidden]

    def _texts(self, paths: list[str]) -> dict[str, str]:
        contents = self.mirror.git.contents({self._files[path][0] for path in paths}, 10_000_000)
        texts = {path: contents.get(self._files[path][0], b"\0").decode(errors="replace") for path in paths}
        return {path: self.scrub(text) for path, text in texts.items() if "\0" not in text}

    def _grep(self, paths: list[str], *options: str) -> Iterable[tuple[str, str, str]]:
        """Path, line number and text."""
        found = self.mirror.git.attempt("grep", "-InzP", *options, self.commit, "--", *paths).out if paths else ""
        rows = (row.removeprefix(f"{self.commit}:").split("\0") for row in found.split("\n"))
        return ((row[0], row[1], row[2]) for row in rows if len(row) == 3)

    @cached_property
    def _sources(self) -> list[str]:
        tests = set(GitIgnoreSpec.from_lines(self.config.product.tests).match_files(self._readable))
        paths = [one for one in self._readable if one not in tests and not one.endswith((".md", ".rst", ".txt"))]
        return sorted(paths, key=lambda path: (path.count("/"), path))[:_MOST_FILES_SEARCHED]

    def _symbols(self, tokens: int) -> str:
        """The top-level names of each source file, as many of each as there is room for."""
        names = defaultdict(list)
        for path, _, name in self._grep(self._sources, "-o", "-e", _DEFINES):
            names[path].append(name)
        for most in (100, 16, 8, 4):
            lines = {
                path: f"{path}: {' '.join(list(dict.fromkeys(own))[:most])}{' …' * (len(set(own)) > most)}"
                for path, own in sorted(names.items(), key=lambda pair: (-len(pair[1]), pair[0].count("/")))
            }
            if len(fitting := _fitting(lines.values(), tokens)) == len(lines):
                break
        return "\n".join(sorted(fitting))

    def _for(self, ticket: Ticket) -> list[Block]:
        text, room = f"{ticket.card.title}\n{ticket.note.body}", self.config.context.named_tokens * BYTES_A_TOKEN
        wanted, named = [*ticket.card.files, *(word.rstrip(".") for word in re.findall(r"[\w./-]+", text))], []
        readable = set(self._readable)
        for path in (path for path in dict.fromkeys(wanted) if path in readable):
            if self._files[path][1] <= room:
                named.append(path)
                room -= self._files[path][1]
        names = list(dict.fromkeys((quoted or bare).rpartition(".")[2] for quoted, bare in _NAMES.findall(text)))
        pattern = "|".join([name for name in names if len(name) > 3][:_MOST_NAMES])
        hits = self._grep([path for path in self._sources if path not in named and pattern], "-w", "-m3", "-e", pattern)
        mentions = _fitting((f"{path}:{line}: {text.strip()[:160]}" for path, line, text in hits), _MENTION_TOKENS)
        return [Block("named_files", _laid_out(self._texts(named))), Block("mentions", self.scrub("\n".join(mentions)))]


def _laid_out(texts: dict[str, str]) -> str:
    return "\n\n".join(f"=== {path}\n{text.rstrip()}" for path, text in texts.items())


def _folders(paths: Iterable[str], tokens: int) -> str:
    """A line a folder, shallowest first. The largest folders give their size in place of their files."""
    folders = defaultdict(list)
    for path in paths:
        folders[posixpath.dirname(path) or "."].append(posixpath.basename(path))
    for most in (1000, 40, 20, 8, 0):
        lines = [
            f"{folder}/ {' '.join(names) if len(names) <= max(most, 60 * (folder == '.')) else _tally(names)}"
            for folder, names in sorted(folders.items(), key=lambda pair: (pair[0].count("/"), pair[0]))
        ]
        if len(fitting := _fitting(lines, tokens)) == len(lines):
            return "\n".join(sorted(lines))
    return "\n".join([*sorted(fitting), f"[and {len(lines) - len(fitting):,} deeper folders]"])


def _tally(names: list[str]) -> str:
    kinds = Counter(PurePosixPath(name).suffix or "other" for name in names).most_common(2)
    return f"({len(names)} files: {' '.join(kind for kind, _ in kinds)})"


def _fitting(lines: Iterable[str], tokens: int) -> list[str]:
    left = tokens

    def fits(line: str) -> bool:
        nonlocal left
        left -= tokens_in(line + "\n")
        return left >= 0

    return list(takewhile(fits, lines))
