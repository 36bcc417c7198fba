"""The product's instructions for agents, wherever it keeps them. They are read from a commit, never from a disk."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

from shiftline.git.objects import LINK
from shiftline.repo.mirror import Mirror

_USUAL = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
# These tend to be copies for other tools, so only the first is read, and only in a folder with none of the usual ones.
_OTHERS = (
    "AGENT.md", "agents.md", "claude.md", "GEMINI.md", ".github/copilot-instructions.md", ".cursorrules",
    ".windsurfrules", ".clinerules",
)  # fmt: skip
INSTRUCTION_FILES = tuple(f"**/{name}" for name in (*_USUAL, *_OTHERS))
SECRET_FILES = (".env", ".env.*", "*.pem", "*.key")
_IMPORT = re.compile(r"(?<![^\s(])@([\w.~/-]*[\w-])")
_MOST_FILES, _MOST_HOPS, _MOST_LINKS, _MOST_BYTES = 30, 5, 10, 1_000_000


class Instructions:
    """Those of the repository's root, and of each folder down to `product.folder`.

    `texts` has each file that was read. `paths` has every path that decides them, including links and missing files.
    `unread` says why each file that is there was not read.
    """

    def __init__(self, mirror: Mirror, commit: str) -> None:
        self._git, self._listing = mirror.git, mirror.listing(commit)
        self.texts: dict[str, str] = {}
        self.paths: set[str] = set()
        self.unread: dict[str, str] = {}
        product = PurePosixPath(mirror.product.folder)
        waiting = [(path, 0) for folder in (*reversed(product.parents), product) for path in self._found_in(folder)]
        for path, hops in waiting:
            if path in self.texts:
                continue
            if hops > _MOST_HOPS or len(self.texts) == _MOST_FILES:
                self.unread[path] = f"the limit is {_MOST_FILES} files, and {_MOST_HOPS} imports in a row"
            elif (text := self._text(path)) and text not in self.texts.values():
                self.texts[path] = text
                waiting += [(imported, hops + 1) for imported in self._imports(path, text)]

    def _found_in(self, folder: PurePosixPath) -> list[str]:
        usual, others = ([self._resolve(str(folder / name)) for name in names] for names in (_USUAL, _OTHERS))
        for name, found in zip((*_USUAL, *_OTHERS), (*usual, *others), strict=True):
            if not found and self._listing.get(path := str(folder / name), "").startswith(LINK):
                self.unread[path] = "it is a link that leads to no file in the repository"
        return list(filter(None, usual)) or list(filter(None, others))[:1]

    def _imports(self, path: str, text: str) -> Iterator[str]:
        """The files that `@path` names, outside code. It starts from the file's folder, or else from the root."""
        words = (
            part.content for token in MarkdownIt().parse(text) for part in token.children or () if part.type == "text"
        )
        names = [name for run in words for name in _IMPORT.findall(run)]
        # Where a checkout cannot make links, a link gets committed as a file that holds only its target.
        names += re.findall(r"\A[\w./-]+\.md\Z", text)
        for name in dict.fromkeys(names):
            if found := self._resolve(posixpath.join(posixpath.dirname(path), name)) or self._resolve(name):
                yield found

    def _resolve(self, path: str) -> str | None:
        """The file that a path leads to through any links. None if it is missing or outside the repository."""
        left, here, links = path.split("/"), list[str](), 0
        if path.startswith(("/", "~")):
            return None
        while left:
            part = left.pop(0)
            if part == ".." and not here:
                return None
            here = here[:-1] if part == ".." else here if part in ("", ".") else [*here, part]
            if self._listing.get(reached := "/".join(here), "").startswith(LINK):
                self.paths.add(reached)
                target, links = self._blob(reached) or "", links + 1
                if target.startswith("/") or links > _MOST_LINKS:
                    return None
                here, left = here[:-1], [*target.split("/"), *left]
        self.paths.add(reached := "/".join(here))
        return reached if self._listing.get(reached, "").startswith("100") else None

    def _text(self, path: str) -> str:
        if any(map(PurePosixPath(path).match, SECRET_FILES)):
            self.unread[path] = "it may hold a secret"
        elif (text := self._blob(path)) is None:
            self.unread[path] = f"it is over {_MOST_BYTES:,} bytes"
        elif "\0" in text:
            self.unread[path] = "it is not UTF-8 text"
        else:
            return "\n".join(text.splitlines()).strip()
        return ""

    def _blob(self, path: str) -> str | None:
        oid = self._listing[path].split()[2]
        content = self._git.contents([oid], _MOST_BYTES).get(oid)
        return None if content is None else content.decode("utf-8-sig", errors="replace")
