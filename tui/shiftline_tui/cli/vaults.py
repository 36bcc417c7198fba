"""Opening the vault that a command means."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from shiftline import Line, ShiftlineError, log_to_vault
from shiftline_tui.cli.json_records import Record, of_product
from shiftline_tui.cli.output import say
from shiftline_tui.render.text import plain

if TYPE_CHECKING:
    from shiftline import Product

T = TypeVar("T")
_opened: list[Line] = []


def open_line(vault: Path | None = None) -> Line:
    """Open the line, and send the command's log to the vault's log. Warnings also go to standard error."""
    line = Line.find(vault)
    _opened.append(line)
    log_to_vault(line.vault)
    if logging.lastResort:
        logging.getLogger("shiftline").addHandler(logging.lastResort)
    return line


def open_all(vault: Path | None = None) -> "list[Product]":
    """Every listed product, and the one that the command would mean without `--all`."""
    from shiftline import NoVault, open_products

    try:
        here = [Line.find(vault, shares_process=True)]
    except ShiftlineError as error:
        here = []
        if not isinstance(error, NoVault):
            say(str(error), error=True)
    products = open_products(*here)
    if not products:
        raise ShiftlineError("You have no products yet. `shiftline init` makes one, and `shiftline demo` shows one.")
    _opened.extend(product.line for product in products if product.line)
    return products


def read_each(vault: Path | None, read: Callable[[Line], T]) -> "Iterator[tuple[Product, T | None]]":
    """What `read` gives for each product. One that cannot be read gives None, and has its `problem`."""
    for product in open_all(vault):
        try:
            value = read(product.line) if product.line else None
        except (ShiftlineError, OSError, sqlite3.Error) as error:
            yield replace(product, problem=redact(str(error))), None
        else:
            yield product, value


def read_each_or_warn(vault: Path | None, read: Callable[[Line], T]) -> "list[tuple[Product, T]]":
    found = []
    for product, value in read_each(vault, read):
        if value is None:
            say(plain(f"{product.name} is left out: {product.problem}", "yellow"), error=True)
        else:
            found.append((product, value))
    return found


def read_with_origin(vault: Path | None, every_product: bool, read: Callable[[Line], T]) -> list[tuple[Record, T]]:
    """What `read` gives for one or every product. With `--all`, each comes with the JSON fields naming its product."""
    if not every_product:
        return [({}, read(open_line(vault)))]
    return [(of_product(product), value) for product, value in read_each_or_warn(vault, read)]


def redact(text: str) -> str:
    """Mask the secrets of every line that this command has opened."""
    for line in _opened:
        text = line.redact(text)
    return text
