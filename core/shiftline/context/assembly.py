"""The opening of a run, stable parts first. It holds no clock, run id or counter, so providers can cache it."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from shiftline.config import Config
from shiftline.context.blocks import BYTES_A_TOKEN, Block, fitted, joined, tokens_in
from shiftline.journal.events import OPERATOR
from shiftline.journal.evidence import Finding
from shiftline.log import ignoring
from shiftline.models.caching import Message
from shiftline.sandbox.process import clip
from shiftline.vault.store import Unreadable, Vault
from shiftline.vault.tickets import Ticket

_INSTRUCTIONS_TOKENS = 8000
DIFF_TOKENS = 30_000
REWORK_DIFF_TOKENS = 8000
REPORT_TOKENS = 6000
# The opening's share of the window. The rest is for the work.
OPENING_SHARE = 0.6
# Room for the heading of a file, and for the note that says what was clipped from it.
_HEADING_CHARS = 100
_PARAGRAPH = re.compile(r"(?m)^\S.*(?:\n(?!- |\d+\. ).+)*\n*")
_CONDITION = re.compile(r"(?:- (?:`\w+`: )?)?[Ii]f you have `(\w+)`")
_ALTERNATIVE = re.compile(r"(?i)\b(otherwise|or else|if not|if you (do not|don't))\b")
_PART_ADVICE = (
    "Your ticket is one part of this request. Do only that part, and leave the other parts to their own tickets."
)


def opening(instructions: str, rules: Sequence[Block], goal: Sequence[Block], room: float = math.inf) -> list[Message]:
    """The first two messages. Rules are clipped regardless of the goal, so that an agent's runs share a prefix."""
    system = f"{instructions}\n\n{joined(fitted(rules, room / 2 - tokens_in(instructions)))}"
    return [
        {"role": "system", "content": system},
        {"role": "user", "content": joined(fitted(goal, room - tokens_in(system)))},
    ]


def for_tools(text: str, tools: Collection[str]) -> str:
    """Instructions without the paragraphs and bullets that begin "If you have `TOOL`", for any tool not in `tools`."""

    def kept(paragraph: re.Match[str]) -> str:
        condition = _CONDITION.match(whole := paragraph[0])
        if not condition or condition[1] in tools or _ALTERNATIVE.search(whole):
            return whole
        return "\n" * (whole.startswith("- ") and whole.endswith("\n\n"))

    return _PARAGRAPH.sub(kept, text).strip()


def project_rules(contract: str, instructions: Mapping[str, str], config: Config) -> list[Block]:
    facts = [f"Check `{name}`: {command}" for name, command in config.checks.items()]
    if config.product.setup:
        facts.append(f"Already installed by: {config.product.setup}")
    facts.append(f"Tests live in: {', '.join(config.product.tests)}")
    facts += _data_facts(config)
    if browser := config.browser:
        steps = f"{'log in, ' if browser.login else ''}open, click, fill, press, expect and expect no"
        facts.append(f"Opened in a browser for every change, with the ticket's own pages: {', '.join(browser.pages)}")
        facts.append(f"A page's steps are {steps}. Each takes visible words, or css=SELECTOR.")
    return [
        Block("contract", contract),
        Block("product_rules", _laid_out(instructions), _INSTRUCTIONS_TOKENS),
        Block("product", "\n".join(facts)),
    ]


def _data_facts(config: Config) -> list[str]:
    product, facts = config.product, []
    if config.services:
        named = (f"{name} ({service.summary})" if service.kind else name for name, service in config.services.items())
        facts.append(f"Started afresh for every command: {', '.join(named)}")
    if made_by := " and then ".join(f"`{command}`" for command in (product.migrate, product.seed) if command):
        facts.append(
            f"Every command starts from its own copy of the data that {made_by} made on the base. "
            "Query it to see what is there. What a command writes to a database is gone by the next."
        )
    if product.migrate:
        facts.append(
            "Before a change is checked or opened, it is migrated on that data. Never edit an old migration. "
            f"To try a migration that you have just written, start the same command with `{product.migrate} &&`."
        )
    return facts


def feature_block(vault: Vault, ticket: Ticket) -> Block:
    """The original request and its other tickets. It is empty for a ticket that stands alone."""
    card = ticket.card
    if not (card.part_of or card.continues):
        return Block("feature", "")
    board = vault.board()
    slices = board.earlier_slices(card)
    original = board.get(card.part_of) or (slices[-1] if slices else None)
    if not original:
        return Block("feature", "")
    text = f"{_PART_ADVICE}\n\nThe request, {original.id}: {original.title}"
    with ignoring(Unreadable, doing=f"read {original.id}"):
        text += f"\n\n{vault.ticket(original).note.body.strip()}"
    for other in board.parts(original) or reversed(slices[:-1]):
        if other.id == card.id:
            text += f"\n\n{other.id} is your ticket."
            continue
        text += f"\n\n{other.id} ({other.lane}): {other.title}"
        with ignoring(Unreadable, doing=f"read {other.id}"):
            text += "\n" + vault.ticket(other).note.body.partition("## Spec")[0].strip()
    return Block("feature", text, 2 * REPORT_TOKENS)


def _laid_out(instructions: Mapping[str, str]) -> str:
    """Join the instruction files. They share the budget, so that a long one cannot push a short one out."""
    if len(instructions) < 2:
        return "".join(instructions.values())
    room = _INSTRUCTIONS_TOKENS * BYTES_A_TOKEN - sum(len(path) + _HEADING_CHARS for path in instructions)
    kept: dict[str, str] = {}
    for path in sorted(instructions, key=lambda path: len(instructions[path])):
        kept[path] = clip(instructions[path], room // (len(instructions) - len(kept)))
        room -= min(len(kept[path]), room // (len(instructions) - len(kept) + 1))
    return "\n\n".join(f"=== {path}\n{kept[path]}" for path in instructions)


def ticket_block(ticket: Ticket) -> Block:
    files = f"\n\nFiles to change: {', '.join(ticket.card.files)}" if ticket.card.files else ""
    return Block("ticket", f"# {ticket.id}: {ticket.card.title}\n\n{ticket.note.body.strip()}{files}")


def message_block(sender: str, text: str) -> Block:
    return Block("operator", text) if sender == OPERATOR else Block("message", f"From the {sender}:\n{text}")


def finding_text(finding: Finding) -> str:
    if not (run := finding.reproduction):
        return str(finding)
    return f"{finding}\nThis is {run}: {run.on_change.command}\n{run.on_change.output}"
