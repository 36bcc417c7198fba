"""Writes the reference pages from the code. A test fails while one is out of date."""

from collections.abc import Iterator
from pathlib import Path

from shiftline_tui.room.keys import MOVEMENT, PLACES, spelled

HERE = Path(__file__).parent


def keys() -> Iterator[str]:
    yield "# Keys\n"
    yield "Rebind an action by its name in `room.keys`. Those marked * are off in a read-only room.\n"
    yield from (f"- `{name}`: {text}" for name, text in MOVEMENT.items())
    for place, own in PLACES.items():
        yield f"\n## {place}\n\n| Key | Name | Does |\n|---|---|---|"
        yield from (f"| `{spelled(key)}` | {key.name}{'*' * key.acts} | {key.help} |" for key in own)


def pages() -> dict[Path, str]:
    return {HERE / f"{page.__name__}.md": "\n".join(page()) + "\n" for page in (keys,)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
