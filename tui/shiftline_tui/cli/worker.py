"""The `worker` command."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from shiftline import CONFIG_NAME, ShiftlineError, Workers, describe, run_worker
from shiftline_tui.cli.options import VaultOption
from shiftline_tui.cli.output import say
from shiftline_tui.cli.vaults import open_line


def worker(
    temporal: Annotated[
        str | None, typer.Option(help="The server, as HOST:PORT. Default: the vault's [workers].")
    ] = None,
    store: Annotated[str | None, typer.Option(help="The fsspec URL of the shared store.")] = None,
    queue: Annotated[str | None, typer.Option(help="The vault's queue, as `status` shows it.")] = None,
    namespace: Annotated[str | None, typer.Option(help="Temporal's namespace.")] = None,
    api_key_env: Annotated[str | None, typer.Option(help="The variable that holds the server's API key.")] = None,
    tls: Annotated[bool, typer.Option("--tls", help="Use TLS on loopback too.")] = False,
    ca_file: Annotated[str | None, typer.Option(help="The certificate that signed the server's.")] = None,
    cert_file: Annotated[str | None, typer.Option(help="A client certificate.")] = None,
    key_file: Annotated[str | None, typer.Option(help="Its private key.")] = None,
    secret: Annotated[list[str] | None, typer.Option(help="A variable that set-up may use. Repeatable.")] = None,
    slots: Annotated[int, typer.Option(min=1, help="Runs at once.")] = 1,
    no_sandbox: Annotated[bool, typer.Option("--no-sandbox", help="Serve a vault that uses no sandbox.")] = False,
    vault: VaultOption = None,
) -> None:
    """Run a vault's checks and trials on this machine, until stopped. It needs neither the vault nor a model key."""
    given: dict[str, Any] = {"temporal": temporal, "store": store, "queue": queue, "namespace": namespace, "tls": tls}
    given |= {"api_key_env": api_key_env, "ca_file": ca_file, "cert_file": cert_file, "key_file": key_file}
    given = {name: value for name, value in given.items() if value}
    folder = Path.cwd()
    variable: Callable[[str], str | None] = os.environ.get
    if not temporal:
        line = open_line(vault)
        config = line.config()
        if config.workers is None:
            raise ShiftlineError(f"{CONFIG_NAME} has no [workers]. Add it, or give --temporal, --store and --queue.")
        given = config.workers.model_dump() | {"queue": line.status().workers_queue} | given
        folder = line.root
        variable = line.vault.secrets.variable
        secret = secret or config.product.setup_secrets
        no_sandbox = no_sandbox or config.boundary.sandbox == "none"
        line.close()
    try:
        settings = Workers.model_validate(given)
    except ValidationError as error:
        raise typer.BadParameter(describe(error)) from None
    run_worker(
        settings,
        folder=folder,
        slots=slots,
        variable=variable,
        setup_secrets=secret or [],
        may_run_unsandboxed=no_sandbox,
        started=lambda name: say(f"The worker {name} takes runs from {settings.queue}. Ctrl+C stops it."),
    )
