"""Git objects, and the formats in which `git cat-file --batch-command` prints them."""

import re
from collections.abc import Iterator
from typing import IO, Literal, NamedTuple

# `info` asks for an object's id, type and size, and `contents` also for its bytes.
Request = Literal["info", "contents"]
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
TREE, LINK, SUBMODULE = "040000", "120000", "160000"
_TYPES = {TREE: "tree", SUBMODULE: "commit"}
_HEADER = re.compile(rb"([0-9a-f]{40,64}) (blob|tree|commit|tag) (\d+)\n")


class GitObject(NamedTuple):
    id: str
    type: str
    size: int
    content: bytes


def read_answer(request: Request, stream: IO[bytes]) -> GitObject | None:
    """Read one object, or None if git says it is missing. Raises `EOFError` if git ended before it had answered."""
    if not (line := stream.readline()):
        raise EOFError("git cat-file has ended")
    if not (header := _HEADER.fullmatch(line)):
        return None
    size = int(header[3])
    content = stream.read(size) if request == "contents" else b""
    if request == "contents" and stream.read(1) != b"\n":
        raise EOFError("git cat-file ended in the middle of an object")
    return GitObject(header[1].decode(), header[2].decode(), size, content)


def entry_of(mode: str, oid: str) -> str:
    """A mode, a type and an object id, as `git ls-tree` prints them."""
    mode = mode.zfill(6)
    return f"{mode} {_TYPES.get(mode, 'blob')} {oid}"


def entries_of(tree: GitObject) -> Iterator[tuple[bytes, bytes, bytes]]:
    """The name, the mode and the binary object id of each entry in a tree."""
    position = 0
    while position < tree.size:
        end = tree.content.index(b"\0", position)
        mode, _, name = tree.content[position:end].partition(b" ")
        position = end + 1 + len(tree.id) // 2
        yield name, mode, tree.content[end + 1 : position]


def find_entry(tree: GitObject, name: bytes) -> tuple[str, str] | None:
    """The mode and the object id of a name in a tree."""
    return next(((mode.decode(), oid.hex()) for own, mode, oid in entries_of(tree) if own == name), None)
