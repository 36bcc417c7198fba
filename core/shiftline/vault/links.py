"""The addresses that a note's text links to or embeds."""

import re
from collections.abc import Iterator

_HTML_IMAGE = re.compile(r"""(?i)<img\s[^<>]*?(?<![\w-])src\s*=\s*["']?((?<=")[^"]+|(?<=')[^']+|[^\s"'>]+)""")
_EMBED = re.compile(r"!\[\[([^\]|#\n]+\.\w+)[\]|#]")
# CommonMark does not read an image whose address has a space, but people type such addresses.
_SPACED_IMAGE = re.compile(r"!\[[^\]\n]*\]\(([^()\n]+\.\w+)\)")


def links_in(body: str) -> Iterator[tuple[str, bool]]:
    """Each address outside code, and whether it is shown as an image."""
    if not re.search(r"(?i)\]\(|\]:|!\[\[|<img", body):
        return
    from markdown_it import MarkdownIt

    for token in (part for block in MarkdownIt().parse(body) for part in block.children or [block]):
        if token.type in ("image", "link_open"):
            yield str(token.attrGet("src") or token.attrGet("href") or ""), token.type == "image"
        elif token.type == "text":
            yield from (
                (name, True) for name in [*_EMBED.findall(token.content), *_SPACED_IMAGE.findall(token.content)]
            )
        elif token.type in ("html_block", "html_inline"):
            yield from ((name, True) for name in _HTML_IMAGE.findall(token.content))
