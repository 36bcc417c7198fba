"""Facts, decisions, skills and other notes as the operator reads them, in the room and on the command line."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from shiftline.library import Branch, Found, Reliance
from shiftline.memory.decisions import label
from shiftline.memory.recall import Contradiction
from shiftline.memory.skills import Skill
from shiftline.memory.sources import Source
from shiftline_tui.card import labelled
from shiftline_tui.text import cost, count, plain, row

_STYLES = {"active": "green", "accepted": "green", "proposed": "yellow", "open": "yellow", "stale": "red", "": "dim"}
_MOST_SIDES = 3
_SHOWN = {
    "proposed_by": "Proposed by",
    "confirmed_by": "Confirmed by",
    "confirmed": "Confirmed at",
    "evidence": "Evidence",
    "reason": "Reason",
    "description": "Use",
    "old_id": "Old id",
}


def fact_row(found: Found) -> Text:
    fact = found.source
    by = f"  by {fact.detail('confirmed_by')}" if fact.state == "active" and fact.detail("confirmed_by") else ""
    state = ("unreadable", "red") if fact.problem else (f"{fact.state:<10}", _STYLES.get(fact.state, "dim"))
    return row(
        (f"{fact.id or '-':<6}", "bold"), state, " " * bool(fact.problem), fact.title, (by, "dim"), _warning(found)
    )


def found_row(found: Found) -> Text:
    source = found.source
    return row(
        (f"{source.kind:<9} ", "cyan"), (f"{source.id} " if source.id else "", "bold"), source.title, _warning(found)
    )


def episode_row(found: Found) -> Text:
    return row((found.source.detail("date")[5:16].replace("T", " "), "dim"), f" {found.source.title}", _warning(found))


def note_card(found: Found) -> RenderableType:
    source, table = found.source, labelled()
    table.add_row("Note", plain(source.path))
    if source.state and source.kind != "episode":
        table.add_row("State", plain(source.state, _STYLES.get(source.state, "red")))
    if found.withheld:
        table.add_row("Withheld", plain(found.withheld, "yellow"))
    for name, title in _SHOWN.items():
        if source.detail(name):
            table.add_row(title, plain(source.detail(name)))
    return Group(plain(source.title, "bold"), table, *([Text(), plain(source.text[:20_000])] if source.text else []))


def contradiction_row(found: Contradiction) -> Text:
    verdict = f"{found.winner.value} holds" if found.winner else "neither is asserted"
    return row(
        (found.subject, "bold"),
        f": {' or '.join(dict.fromkeys(one.value for one in found.claims))}? ",
        (verdict, "dim"),
    )


def contradiction_card(found: Contradiction) -> RenderableType:
    """The sides next to each other, the highest on the left."""
    table = Table(box=box.SIMPLE_HEAD, expand=True, show_edge=False, pad_edge=False)
    for claim in found.claims[:_MOST_SIDES]:
        verdict = Text("withheld: ", "yellow") if claim in found.losers else Text("holds: ", "green")
        table.add_column(verdict + plain(claim.value), ratio=1, overflow="fold")
    table.add_row(*(plain(claim.source.path, "cyan") for claim in found.claims[:_MOST_SIDES]))
    table.add_row(*(plain(f"{claim.source.title}\n{claim.source.text[:1500]}") for claim in found.claims[:_MOST_SIDES]))
    more = [plain(f"{claim.value}, in {claim.source.path}") for claim in found.claims[_MOST_SIDES:]]
    return Group(table, *more, Text("Settle it in the inbox, or edit a note.", "dim"))


def decision_row(source: Source, depth: int = 0) -> Text:
    state = "unreadable" if source.problem else source.state or "no status"
    style = "red" if source.problem else _STYLES.get(source.state, "red")
    return row("  " * min(depth, 8), (f"{label(source)} ", "bold"), (f"{state} ", style), source.title)


def branch_row(branch: Branch) -> Text:
    work = f"  {count(len(branch.tickets), 'ticket')}, {cost(branch.usd, branch.unpriced_calls)}"
    return decision_row(branch.decision, len(branch.chain) - 1).append(work if branch.tickets else "", "cyan")


def branch_card(branch: Branch) -> RenderableType:
    decision = branch.decision
    lines = [decision_row(one, depth) for depth, one in enumerate(reversed(branch.chain))]
    lines += [plain(f"Work here does not run: {branch.barred}.", "yellow")] * bool(branch.barred)
    lines += [
        Text(),
        Text(f"{count(len(branch.tickets), 'ticket')}, {cost(branch.usd, branch.unpriced_calls)}", "bold"),
    ]
    lines += [
        row(
            (f"{card.id or '-':<7}", "bold"), (f"{card.lane or '?':<9}", "cyan"), f"{cost(usd, calls):>7}  ", card.title
        )
        for card, usd, calls in branch.tickets
    ]
    return Group(*lines, Text(), plain(decision.path, "dim"), plain(decision.text[:20_000]))


def skill_row(skill: Skill) -> Text:
    if skill.problem:
        return row((f"{skill.name} ", "bold"), (f"! {skill.problem}", "red"))
    record = ("draft", "yellow") if skill.draft else (skill_record(skill), "cyan")
    return row((f"{skill.name} ", "bold"), record, (f"  {skill.description}", "dim"))


def skill_record(skill: Skill) -> str:
    return f"merged {skill.merged}, rejected {skill.rejected}"


def reliance(relied: Reliance) -> Text:
    lines = [plain(f"{label(relied.fact)} is retracted: {relied.fact.title}")]
    if relied.briefs:
        briefs = ", ".join(f"{run.id} ({run.agent}, {run.ticket})" for run in relied.briefs)
        lines.append(plain(f"Briefs that carried it: {briefs}"))
    lines.append(Text("Tickets that relied on it:" if relied.tickets else "No ticket relied on it."))
    lines += [
        row((f"  {card.id:<7}", "bold"), (f"{card.lane or '?':<9}", "cyan"), card.title) for card in relied.tickets
    ]
    if any(card.lane in ("ready", "building", "review", "blocked") for card in relied.tickets):
        lines.append(Text("A spec may still repeat it. `shiftline move ID idea` has one written again.", "dim"))
    return Text("\n").join(lines)


def _warning(found: Found) -> tuple[str, str]:
    return f"  ! {found.withheld}" if found.withheld else "", "yellow"
