"""The `products` command, which manages the list of vaults that `--all` and the room cover."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from shiftline import list_vault, listed_vaults, unlist_vault
from shiftline_tui.cli.options import JsonOption
from shiftline_tui.cli.output import emit, say
from shiftline_tui.render.text import plain


class ProductsAction(StrEnum):
    LIST = "list"
    ADD = "add"
    REMOVE = "remove"


def products(
    action: Annotated[ProductsAction, typer.Argument(help="list, add or remove.")] = ProductsAction.LIST,
    vault: Annotated[str, typer.Argument(help="A vault's folder. To remove one, its product's name also does.")] = ".",
    as_json: JsonOption = False,
) -> None:
    """List your products, or add or remove a vault. Removing one deletes nothing, and does not stop its engine."""
    if action == ProductsAction.ADD:
        list_vault(Path(vault))
    elif action == ProductsAction.REMOVE:
        say(f"{unlist_vault(vault)} is off the list.", error=as_json)
    listed = listed_vaults()
    if as_json:
        emit([{"product": name, "vault": str(root)} for name, root in listed.items()])
        return
    width = max(map(len, listed), default=0)
    for name, root in listed.items():
        say(plain(f"{name:<{width}}  ", "bold") + plain(str(root)) + plain("" if root.is_dir() else "  missing", "red"))
    if not listed:
        say("No product is listed. `shiftline init` adds one, and so does `shiftline products add VAULT`.")
