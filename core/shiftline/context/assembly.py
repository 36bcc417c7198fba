"""The opening of a run, stable parts first. It holds no clock, run id or counter, so providers can cache it."""

import math
from collections.abc import Iterable, Mapping, Sequence

from shiftline.boundary.process import clip
from shiftline.config import Config
from shiftline.context.blocks import Block, fitted, joined, tokens_in
from shiftline.journal.events import OPERATOR
from shiftline.journal.evidence import CheckResult
from shiftline.models.client import Message
from shiftline.vault.tickets import Ticket

RULES_TOKENS = 8000
DIFF_TOKENS = 30_000
REPORT_TOKENS = 6000
MAX_FAILURE_CHARS = 6000
# The opening's share of the window. The rest is for the work.
OPENING_SHARE = 0.6


def opening(instructions: str, rules: Sequence[Block], goal: Sequence[Block], room: float = math.inf) -> list[Message]:
    """The rules are fitted without regard to the goal, so that all runs of an agent begin alike."""
    system = f"{instructions}\n\n{joined(fitted(rules, room / 2 - tokens_in(instructions)))}"
    return [
        {"role": "system", "content": system},
        {"role": "user", "content": joined(fitted(goal, room - tokens_in(system)))},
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
        Block("product_rules", agents_md or "", RULES_TOKENS),
        Block("product", "\n".join(facts)),
    ]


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
