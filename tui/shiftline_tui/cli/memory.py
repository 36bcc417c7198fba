"""`facts`, `retract`, `brief`, `search`, `decisions`, `skills` and `restore`."""

from dataclasses import asdict
from typing import Annotated

import typer
from rich.console import Group

from shiftline.errors import ShiftlineError, suggest
from shiftline.line import Line
from shiftline.vault.tickets import read_card
from shiftline_tui import knowledge
from shiftline_tui.cli import records
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say
from shiftline_tui.text import plain, row


def facts(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """List the facts, and the contradictions that are not settled."""
    memory = Line.find(vault).memory
    found = memory.facts()
    if as_json:
        return emit(list(map(records.of_fact, found)))
    say(*map(knowledge.fact_row, found) if found else ["No facts. Agents propose them, and you or a probe confirm."])
    return say(*(row(("! ", "yellow")) + knowledge.contradiction_row(one) for one in memory.contradictions()))


def retract(
    name: Annotated[str, typer.Argument(metavar="FACT", help="A fact's id (F-3), or its subject.")],
    why: Annotated[str, typer.Option(help="Your reason, which is kept in the fact.")] = "",
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Take a fact back, and list the briefs and tickets that relied on it."""
    relied = Line.find(vault).memory.retract(name, why)
    if not as_json:
        return say(knowledge.reliance(relied))
    briefs = [{"run": run.id, "agent": run.agent, "ticket": run.ticket} for run in relied.briefs]
    fact = {"id": relied.fact.id, "subject": relied.fact.detail("subject"), "value": relied.fact.detail("value")}
    return emit({**fact, "state": relied.fact.state, "briefs": briefs, "tickets": [card.id for card in relied.tickets]})


def brief(agent: str, ticket: str, as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Print the brief that an agent would be given for a ticket now."""
    line = Line.find(vault)
    made = line.memory.brief(agent, line.ticket(ticket))
    if as_json:
        return emit(asdict(made) if made else {"text": "", "sources": []})
    return say(made.text) if made else say(f"The {agent} gets no brief: it works from the ticket.", error=True)


def search(
    text: Annotated[list[str], typer.Argument(help="Words, in any of their forms.")],
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=100_000, help="How many notes at most.")] = 20,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Find the tickets and other notes that hold all of these words."""
    line = Line.find(vault)
    hits = line.memory.search(" ".join(text), limit)
    if as_json:
        ids = {
            hit.source.path: read_card(line.vault.root, hit.source.path).id
            for hit in hits
            if hit.source.kind == "ticket"
        }
        return emit(
            [
                records.of_note(hit) | {"id": hit.source.id or ids.get(hit.source.path), "excerpt": hit.excerpt}
                for hit in hits
            ]
        )
    for hit in hits:
        say(knowledge.found_row(hit), plain(f"          {hit.source.path}", "dim"))
        say(*[plain(f"          {hit.excerpt[:68]}{'…' * (len(hit.excerpt) > 68)}")] * bool(hit.excerpt))
    return say(*["No note holds all of these words."] * (not hits))


def decisions(
    name: Annotated[str | None, typer.Argument(metavar="ID", help="One decision, with its tickets.")] = None,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show the tree of decisions, with the tickets beneath each and what they cost."""
    memory = Line.find(vault).memory
    if name:
        branch = memory.decision(name)
        return emit(records.of_branch(branch)) if as_json else say(knowledge.branch_card(branch))
    tree = memory.decisions()
    if as_json:
        return emit(list(map(records.of_branch, tree)))
    return say(
        *map(knowledge.branch_row, tree) if tree else ["No decisions. Write notes in decisions/, or `import` some."]
    )


def skills(
    name: Annotated[str | None, typer.Argument(help="One skill or draft, with its text.")] = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Make this draft a skill that agents are offered.")] = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """List the skills and drafts, each with how the work that used it fared."""
    memory = Line.find(vault).memory
    if adopt and not name:
        raise typer.BadParameter("Name the draft to adopt.")
    if adopt and name:
        say(f"Adopted as {memory.adopt(name)}.", error=as_json)
    every = memory.skills()
    found = [skill for skill in every if name in (None, skill.name)]
    if name and not found:
        raise ShiftlineError(f"There is no skill `{name}`. {suggest(name, [one.name for one in every]) * bool(every)}")
    if as_json:
        return emit(list(map(records.of_skill, found)))
    if name and not adopt:
        say(knowledge.note_card(memory.note(found[0].path)), "")
        return say(
            f"`shiftline skills {name} --adopt` adopts it." if found[0].draft else knowledge.skill_record(found[0])
        )
    rows = list(map(knowledge.skill_row, found))
    return say(Group(*rows) if rows else "No skills. Write skills/NAME/SKILL.md, or `import` some.")


def restore(
    name: Annotated[str, typer.Argument(metavar="NOTE", help="Its id, name or path.")],
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Bring a note back from the archive, for good."""
    path = Line.find(vault).memory.restore(name)
    emit({"path": path}) if as_json else say(f"{path} is back, and marked `kept` so that it does not fade again.")
