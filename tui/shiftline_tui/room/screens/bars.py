"""The rows around every screen: the bar of screens, the alerts beneath it, and the footer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.text import Text

from shiftline import Status, count, dollars
from shiftline_tui.render.status import sleep_warning, waiting_text, warnings
from shiftline_tui.render.text import plain, row, tabs
from shiftline_tui.room.base import BaseRoom
from shiftline_tui.room.keys import SCREENS

# The share of the day's budget from which the spend is shown.
_NEAR_BUDGET = 0.8


def header(room: BaseRoom, screen: str, spans_products: bool) -> Text:
    """The bar of screens, and at its right the product and how much waits. That moves down if it does not fit."""
    width = room.size.width
    names = {name: f"{room.key_for(name)} {name.title()}" for name in SCREENS}
    bar = tabs(names.values(), names[screen], width)
    shown = room.shown_products if spans_products else [room.product]
    waiting = sum(product.snapshot.status.waiting for product in shown)
    place = row(
        (f"{room.key_for('products')} " if room.has_other_products else "", "bold cyan"),
        (count(len(shown), "product") if shown[1:] else room.product.name[:24], "bold"),
        f"  {waiting_text(waiting)}" if waiting else "",
    )
    gap = width - bar.cell_len - place.cell_len - 1
    return bar + Text(" " * gap if gap > 0 else "\n ") + place


def alerts(room: BaseRoom) -> Text:
    """What is wrong, or keeps the line from working. It is empty while all is well."""
    owner = f"{room.product.name}: " if room.shows_all else ""
    states = " ".join(_states(room, room.snapshot.status))
    faults = " · ".join(_faults(room))
    return Text.assemble(
        plain(f" {owner}{states} " if states else "", "yellow"),
        plain(f" {faults} " if faults else "", "bold reverse yellow"),
    )


def footer(keys: Sequence[tuple[str, str]], width: int) -> Text:
    """Each key with its label. On a narrow screen they take further rows, so that none is hidden."""
    rows = [Text()]
    for key, label in keys:
        part = row((f" {key} ", "bold cyan"), f"{label} ")
        if rows[-1].cell_len + part.cell_len > width:
            rows.append(Text())
        rows[-1] += part
    return Text("\n").join(rows)


def _states(room: BaseRoom, status: Status) -> Iterator[str]:
    if status.engine == "paused":
        yield "The line is paused" + ("." if room.read_only else f": {room.key_for('pause')} resumes it.")
    elif not status.on_duty:
        yield "The engine is stopped" + ("." if room.read_only else f": {room.key_for('start')} starts it.")
    if status.red_base:
        yield f"{status.red_base} is red, so only a repair can merge."
    if status.day_usd and status.spend_usd >= _NEAR_BUDGET * status.day_usd:
        yield f"{dollars(status.spend_usd)} of today's {dollars(status.day_usd)} is spent."
    yield from (warning.plain for warning in sleep_warning(status))


def _faults(room: BaseRoom) -> Iterator[str]:
    yield from warnings(room.snapshot.status, boundary_hint=f": press {room.key_for('boundary')}")
    for product in room.shown_products:
        # Another product's serious warnings must be seen even while this one is selected.
        serious = warnings(replace(product.snapshot.status, unsandboxed=False, scripted=False))
        if problem := ("; ".join(serious) if product is not room.product else "") or product.problem:
            yield f"{product.name}: {problem}"
    if room.shows_all:
        yield from (f"{name}: {problem}" for name, problem in room.unopened.items())
    if room.read_only:
        yield "READ-ONLY"
    if room.keymap_problem:
        yield room.keymap_problem
