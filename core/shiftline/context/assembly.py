"""The opening of a run, stable parts first. It holds no clock, run id or counter, so providers can cache it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from shiftline.boundary.process import clip
from shiftline.config import Config
from shiftline.journal.events import OPERATOR
from shiftline.journal.evidence import CheckResult
from shiftline.models.client import Message
from shiftline.vault.tickets import Ticket

MAX_LISTED_FILES = 300
MAX_RULES_CHARS = 32_000
MAX_DIFF_CHARS = 120_000
MAX_FAILURE_CHARS = 6000


@dataclass(frozen=True)
class Block:
    tag: str
    text: str

    def __str__(self) -> str:
        # Whatever the text holds, it cannot close its own block and speak as the line.
        text = self.text.strip().replace(f"</{self.tag}>", f"<\\/{self.tag}>")
        if self.tag != "contract":
            text = re.sub(r"(?i)<(?=operator>)", r"<\\", text)
        return f"<{self.tag}>\n{text}\n</{self.tag}>"


def opening(instructions: str, rules: Sequence[Block], goal: Sequence[Block]) -> list[Message]:
    return [
        {"role": "system", "content": f"{instructions}\n\n{_joined(rules)}"},
        {"role": "user", "content": _joined(goal)},
    ]


def skill_headers(descriptions: Mapping[str, str]) -> Block:
    return Block("skills", "\n".join(f"{name}: {text}" for name, text in descriptions.items()))


def project_rules(contract: str, agents_md: str | None, config: Config) -> list[Block]:
    facts = [f"Check `{name}`: {command}" for name, command in config.checks.items()]
    if config.product.setup:
        facts.append(f"Already installed by: {config.product.setup}")
    facts.append(f"Tests live in: {', '.join(config.product.tests)}")
    if config.services:
        facts.append(f"Started afresh for every command: {', '.join(config.services)}")
    return [
        Block("contract", contract),
        Block("product_rules", clip(agents_md or "", MAX_RULES_CHARS)),
        Block("product", "\n".join(facts)),
    ]


def file_list(paths: Iterable[str]) -> Block:
    """The shallowest paths of the product, which show its shape."""
    ordered = sorted(paths, key=lambda path: (path.count("/"), path))
    more = [f"[and {len(ordered) - MAX_LISTED_FILES:,} more]"] if len(ordered) > MAX_LISTED_FILES else []
    return Block("files", "\n".join(sorted(ordered[:MAX_LISTED_FILES]) + more))


def ticket_block(ticket: Ticket) -> Block:
    files = f"\n\nFiles to change: {', '.join(ticket.card.files)}" if ticket.card.files else ""
    return Block("ticket", f"# {ticket.id}: {ticket.card.title}\n\n{ticket.note.body.strip()}{files}")


def message_block(sender: str, text: str) -> Block:
    return Block("operator", text) if sender == OPERATOR else Block("message", f"From the {sender}:\n{text}")


def check_report(results: Iterable[CheckResult]) -> str:
    """Every result, with the output of those that failed."""
    return "\n".join(
        f"passed: {result.name}: {result.command}"
        if result.passed
        else f"FAILED: {result.name}: {result.command}\n{clip(result.output, MAX_FAILURE_CHARS)}"
        for result in results
    )


def _joined(blocks: Sequence[Block]) -> str:
    return "\n\n".join(str(block) for block in blocks if block.text.strip())
