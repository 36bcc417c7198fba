"""What a changed file is to the reader: source, a test, prose, or something that a tool wrote."""

import re
from collections.abc import Iterable
from functools import cache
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
# `init` has written these for Python products. They also match modules such as `testing.py` and `testimonials.py`.
_LOOSE_PATTERNS = ("**/test*.py", "**/tests.py")
_NAMED_AS_A_TEST = re.compile(r"tests?[_A-Z\d].*")
_DEFINES_A_TEST = re.compile(r"^[ \t]*(async )?def test", re.MULTILINE)
_DEFINES_ANYTHING = re.compile(r"^(async def|def|class) ", re.MULTILINE)
_USES_A_RUNNER = re.compile(r"^(import|from) (unittest|pytest|django\.test)\b|^class \w+\(.*TestCase", re.MULTILINE)


class FileRoles:
    """A file is generated if its name or the real base says so. A mark that an unmerged change adds does not count."""

    def __init__(self, mirror: Mirror, base: str) -> None:
        self.mirror = mirror
        self.base = base
        self._real_base = mirror.real_base(base)
        attributes = (line.split() for line in (mirror.text(self._real_base, ".gitattributes") or "").splitlines())
        marked = [words[0] for words in attributes if {"linguist-generated", "linguist-generated=true"} & set(words)]
        marked = [glob for glob in marked if glob[0] not in "!\\"]
        self._marked = GitIgnoreSpec.from_lines(marked)
        self._generated = GitIgnoreSpec.from_lines([*_GENERATED, *marked])
        self._tests = GitIgnoreSpec.from_lines(patterns := mirror.product.tests)
        self._surely_tests = GitIgnoreSpec.from_lines(glob for glob in patterns if glob not in _LOOSE_PATTERNS)
        self._on_base = cache(lambda path: mirror.text(base, path) or "")

    def is_test(self, path: str) -> bool:
        return self._tests.match_file(path) and (self._surely_tests.match_file(path) or self._is_python_test(path))

    def _is_python_test(self, path: str) -> bool:
        """Where the name leaves it open, what the file holds on the base decides."""
        file = PurePosixPath(path)
        if _NAMED_AS_A_TEST.fullmatch(file.stem) or {"test", "tests"} & set(file.parent.parts):
            return True
        text = self._on_base(path)
        if _DEFINES_A_TEST.search(text) and ("assert" in text or _USES_A_RUNNER.search(text)):
            return True
        return file.stem in ("test", "tests") and bool(
            _USES_A_RUNNER.search(text) or not _DEFINES_ANYTHING.search(text)
        )

    def is_prose(self, path: str) -> bool:
        return bool(_PROSE.fullmatch(path)) and not self.is_test(path)

    def of(self, file: File) -> Role:
        if all(any(map(PurePosixPath(path).match, LOCK_FILES)) for path in file.paths):
            return "lock"
        if all(map(self.is_test, file.paths)):
            return "test"
        if all(map(self._generated.match_file, file.paths)) or self._says_it_is_generated(file):
            return "generated"
        return "prose" if all(map(_PROSE.fullmatch, file.paths)) else "source"

    def is_generated_by_name_alone(self, file: File) -> bool:
        """A change chooses the name of a file that it adds, so that name shows nothing."""
        return not file.old and self.of(file) == "generated" and not self._marked.match_file(file.path)

    def _says_it_is_generated(self, file: File) -> bool:
        if not (file.old and _SAYS_GENERATED.search(file.old.text[:400])):
            return False
        return self._real_base == self.base or bool(
            _SAYS_GENERATED.search((self.mirror.text(self._real_base, file.old.path) or "")[:400])
        )


def holds_tests(path: str) -> bool:
    """Whether test runners would collect a file of this name. Any other under the test paths supports those."""
    return bool(_HOLDS_TESTS.fullmatch(PurePosixPath(path).name))


def within(patterns: Iterable[str], paths: Iterable[str]) -> bool:
    """Whether every path is one of these paths, folders or globs, all taken from the repository's root."""
    given = [pattern.removeprefix("./") for pattern in patterns]
    named = GitIgnoreSpec.from_lines(
        f"!/{pattern[1:].lstrip('/')}" if pattern[:1] == "!" else f"/{pattern.lstrip('/')}" for pattern in given
    )
    return all(path in given or named.match_file(path) for path in paths)
