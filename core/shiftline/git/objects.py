"""Git objects, and the formats in which `git cat-file --batch-command` prints them."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Literal, NamedTuple

# `info` asks for an object's id, type and size, and `contents` also for its bytes.
Request = Literal["info", "contents"]
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_HEADER = re.compile(rb"([0-9a-f]{40,64}) (blob|tree|commit|tag) (\d+)\n")


class GitObject(NamedTuple):
    id: str
    type: str
    size: int
    content: bytes = b""


def parse_header(line: bytes) -> GitObject | None:
    """None if git says that the object is missing."""
    found = _HEADER.fullmatch(line)
    return GitObject(found[1].decode(), found[2].decode(), int(found[3])) if found else None


def parse_answers(request: Request, output: bytes) -> Iterator[GitObject | None]:
    stream = BytesIO(output)
    while line := stream.readline():
        found = parse_header(line)
        if found and request == "contents":
            content = stream.read(found.size)
            if stream.read(1) != b"\n":
                return  # Git ended in the middle of this object.
            found = found._replace(content=content)
        yield found


def find_entry(tree: GitObject, name: bytes) -> tuple[str, str] | None:
    """The mode and the object id of a name in a tree."""
    position = 0
    while position < tree.size:
        end = tree.content.index(b"\0", position)
        mode, _, entry_name = tree.content[position:end].partition(b" ")
        position = end + 1 + len(tree.id) // 2
        if entry_name == name:
            return mode.decode(), tree.content[end + 1 : position].hex()
    return None
