"""What a changed file is to the reader: source, a test, prose, or something that a tool wrote."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from shiftline.boundary.dependencies import LOCK_FILES
from shiftline.boundary.mirror import Mirror
from shiftline.evidence.change import File
from shiftline.journal.evidence import Role

_GENERATED = (
    "*.min.js", "*.min.css", "*.js.map", "*.css.map", "*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py", "*.pb.go", "*.pb.cc",
    "*.pb.h", "*.generated.*", "*.g.dart", "**/__generated__/",
)  # fmt: skip
_SAYS_GENERATED = re.compile(r"@generated\b|generated\b.{0,100}\bdo not (edit|modify)", re.IGNORECASE | re.DOTALL)
_PROSE = re.compile(
    r"(?i).*\.(md|markdown|rst|adoc)|docs?/.*\.txt"
    r"|(.*/)?(readme|change(s|log)|history|news|licen[cs]e|copying|notice|authors|contributors|thanks)(\.txt)?"
)
_HOLDS_TESTS = re.compile(r"(?i)test[^/]*\.\w+|.*([._-](tests?|spec)|(?-i:Tests?|Spec))\.\w+")


class Roles:
    """Only the base can say that a file is generated, so a change cannot fold itself away."""

    def __init__(self, mirror: Mirror, base: str) -> None:
        attributes = (line.split() for line in (mirror.text(base, ".gitattributes") or "").splitlines())
        marked = [words[0] for words in attributes if {"linguist-generated", "linguist-generated=true"} & set(words)]
        self._generated = GitIgnoreSpec.from_lines([*_GENERATED, *(glob for glob in marked if glob[0] not in "!\\")])
        self._tests = GitIgnoreSpec.from_lines(mirror.product.tests)

    def is_test(self, path: str) -> bool:
        return self._tests.match_file(path)

    def of(self, file: File) -> Role:
        if all(any(map(PurePosixPath(path).match, LOCK_FILES)) for path in file.paths):
            return "lock"
        if all(map(self.is_test, file.paths)):
            return "test"
        if all(map(self._generated.match_file, file.paths)) or (
            file.old and _SAYS_GENERATED.search(file.old.text[:400])
        ):
            return "generated"
        return "prose" if all(map(_PROSE.fullmatch, file.paths)) else "source"


def holds_tests(path: str) -> bool:
    """Whether test runners would collect a file of this name. Any other under the test paths supports those."""
    return bool(_HOLDS_TESTS.fullmatch(PurePosixPath(path).name))


def within(patterns: Iterable[str], paths: Iterable[str]) -> bool:
    """Whether every path is one of these paths, folders or globs, all taken from the repository's root."""
    given = [pattern.removeprefix("./") for pattern in patterns]
    named = GitIgnoreSpec.from_lines(
        f"!/{one[1:].lstrip('/')}" if one[:1] == "!" else f"/{one.lstrip('/')}" for one in given
    )
    return all(path in given or named.match_file(path) for path in paths)
