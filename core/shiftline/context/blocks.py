"""Blocks: the named pieces of a request, their sizes, and fitting them to a budget."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from shiftline.sandbox.process import clip

# This estimate sizes the context. Budgets use a more cautious figure, and a provider's own count corrects it.
BYTES_A_TOKEN = 4
# The blocks that an agent could gather with its tools, in the order in which they are dropped.
GATHERED = ("mentions", "named_files", "product_files", "product_map")
# These are the same for every ticket on one base.
SHARED = ("product_files", "product_map")
_BLOCK = re.compile(r"(?:^|(?<=\n\n))<(\w+)>\n.*?\n</\1>", re.DOTALL)
_LEAST_TOKENS = 250


@dataclass(frozen=True)
class Block:
    """Tagged text. With a `budget` in tokens it is clipped to that, or further in a small window."""

    tag: str
    text: str
    budget: int | None = None

    def __str__(self) -> str:
        text = self.text.strip() if self.budget is None else clip(self.text.strip(), self.budget * BYTES_A_TOKEN)
        # Whatever the text holds, it cannot close its own block and pass for an instruction.
        text = text.replace(f"</{self.tag}>", f"<\\/{self.tag}>")
        if self.tag != "contract":
            text = re.sub(r"(?i)<(?=(operator|run_status)>)", r"<\\", text)
        return f"<{self.tag}>\n{text}\n</{self.tag}>"


_LEFT_OUT = Block("left_out", "Product files were left out to fit your window. Use `read` and `search`.")


def tokens_in(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_A_TOKEN)


def joined(blocks: Iterable[Block]) -> str:
    return "\n\n".join(str(block) for block in blocks if block.text.strip())


def split(text: str, loose: str) -> Iterator[tuple[str, str]]:
    """A message's blocks, each with its tag. Text outside any is named `loose`."""
    position = 0
    for found in _BLOCK.finditer(text):
        if before := text[position : found.start()].strip():
            yield loose, before
        yield found[1], found[0]
        position = found.end()
    if rest := text[position:].strip():
        yield loose, rest


def fitted(blocks: Sequence[Block], room: float) -> list[Block]:
    """Fit blocks into `room` if possible: drop those that an agent can gather, then halve the largest budgets."""
    kept = list(blocks)
    for tag in GATHERED:
        if tokens_in(joined(kept)) > room:
            had_text = any(block.tag == tag and block.text for block in kept)
            kept = [block for block in kept if block.tag != tag]
            if had_text and _LEFT_OUT not in kept:
                kept.append(_LEFT_OUT)
    while tokens_in(joined(kept)) > room:
        sizes = [min(block.budget or 0, tokens_in(block.text)) for block in kept]
        if (largest := max(sizes, default=0)) <= _LEAST_TOKENS:
            break
        kept[sizes.index(largest)] = replace(kept[sizes.index(largest)], budget=largest // 2)
    return kept
