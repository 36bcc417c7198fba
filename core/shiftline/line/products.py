"""Opening all of a user's vaults in one process. Each keeps its own engine, budget and secrets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shiftline.disk import DISK_TROUBLE, state_home
from shiftline.engine.log_file import log_to_file
from shiftline.errors import ShiftlineError
from shiftline.line import Line
from shiftline.vault.locate import listed_vaults


@dataclass(frozen=True)
class Product:
    """It has no `line` if its vault cannot be opened, and `problem` then says why."""

    name: str
    vault: Path
    line: Line | None = None
    problem: str = ""


def open_products(*opened: Line) -> list[Product]:
    """The listed products, and those of the lines that are open already.

    From here on no line sets a variable of the process, and the process logs to no one vault.
    """
    lines = {line.root: line for line in opened}
    for line in opened:
        line.vault.secrets.keep_to_itself()
    products: list[Product] = []
    log_to_file(state_home() / "products.log", lambda text: _redacted_by_all(products, text))
    for name, root in listed_vaults(*lines).items():
        try:
            products.append(Product(name, root, lines.get(root) or Line.find(root, shares_process=True)))
        except (ShiftlineError, *DISK_TROUBLE) as error:
            products.append(Product(name, root, problem=str(error)))
    return products


def _redacted_by_all(products: Sequence[Product], text: str) -> str:
    for product in products:
        text = product.line.redact(text) if product.line else text
    return text
