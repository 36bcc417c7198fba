"""A run's context as the operator reads it, in the room and on the command line."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from shiftline.context.accounts import Compaction, Turn
from shiftline.ledger import Ledger
from shiftline.models.prices import dollars
from shiftline_tui.card import labelled
from shiftline_tui.plots import Bars
from shiftline_tui.text import cost, count, plain, row
from shiftline_tui.transcript import NOTHING_KEPT

TURN_HEADING = "turn   tokens   cached    fresh     cost"
_REASONS = {"price": "to save money", "window": "to fit the window", "overflow": "after an overflow"}


def overview(ledger: Ledger, height: int = 4) -> RenderableType:
    run, turns, spent = ledger.run, ledger.turns, ledger.spend
    compacted = [number for number, turn in enumerate(turns) if turn.compactions]
    share = f"{ledger.cache_share:.0%} cached" if ledger.cache_share else "no cache use reported"
    figures = [count(len(turns), "turn"), cost(spent.usd, spent.unpriced_calls) * (ledger.name == run.id), share]
    who = run.agent if ledger.name == run.id else "scout"
    heading = row((f"{ledger.name} {who} {run.ticket}  ", "bold"), ", ".join(filter(None, figures)))
    if not (turns or run.live):
        return Group(heading, plain(NOTHING_KEPT, "dim"))
    ends, marks = ("turn 1", f"turn {len(turns)}"), f", ▲ {count(len(compacted), 'compaction')}" * bool(compacted)
    if any(turn.usd for turn in turns):
        return Group(heading, Bars(f"Cost a turn{marks}", [one.usd for one in turns], dollars, ends, compacted, height))
    fresh = [turn.fresh_tokens for turn in turns]
    return Group(heading, Bars(f"Fresh tokens a turn{marks}", fresh, "{:,.0f}".format, ends, compacted, height))


def turn_row(turn: Turn) -> Text:
    counts = (turn.input_tokens, turn.cached_tokens, turn.fresh_tokens)
    figures = "".join(f"{'?' if one is None else f'{one:,}':>9}" for one in counts)
    mark = " ▲" if turn.compactions else " !" if turn.miss else ""
    return row(f"{turn.turn:>4}{figures}{'?' if turn.usd is None else dollars(turn.usd):>9}", (mark, "yellow"))


def turn_notes(turn: Turn) -> Iterator[Text]:
    yield from (plain(_compaction(one), "yellow") for one in turn.compactions)
    if miss := turn.miss:
        yield plain(f"Cache miss: {miss.cause}", "yellow")
        if miss.block:
            yield plain(f"in {miss.block}, from byte {miss.offset:,}")
            yield from (plain(f"- {miss.was!r}", "red"), plain(f"+ {miss.now!r}", "green"))


def turn_blocks(turn: Turn) -> RenderableType:
    table, largest = labelled(), max(turn.blocks.values())
    for name, tokens in turn.blocks.items():
        table.add_row(name, Text(f"{tokens:>7,} ") + Text("▪" * round(8 * tokens / largest), "cyan"))
    return Group(Text(f"Turn {turn.turn}, in estimated tokens", "bold"), table)


def _compaction(one: Compaction) -> str:
    summary = ", and a summary" + f" for {dollars(one.usd or 0)}" * bool(one.usd)
    made = count(one.stubs, "stub") + summary * one.summarised
    return f"Compacted {_REASONS[one.reason]}: {one.before:,} → {one.after:,} tokens, {made}"
