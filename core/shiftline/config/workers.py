"""The config's table for running checks on other machines."""

import re
from typing import Annotated

from pydantic import StringConstraints, model_validator

from shiftline.config.values import Table, Text, VariableName


class Workers(Table):
    """Sends check runs and trials through Temporal to `shiftline worker` processes. It needs the `workers` extra."""

    temporal: Annotated[str, StringConstraints(pattern=r"^[\w.\[\]:-]+:\d+$")]  # The server, as HOST:PORT
    store: Text  # An fsspec URL that this machine and the workers can write, for commits and results
    namespace: Text = "default"  # Temporal's namespace
    queue: Annotated[str, StringConstraints(pattern=r"^[\w-]+$")] | None = None  # By default, one of this vault's own
    api_key_env: VariableName | None = None  # The variable that holds the server's API key
    tls: bool = False  # Use TLS on loopback too. Off loopback it is always used
    ca_file: Text | None = None  # The certificate that signed the server's, if the system does not trust that
    cert_file: Text | None = None  # A client certificate, for mutual TLS
    key_file: Text | None = None  # Its private key

    @property
    def is_local(self) -> bool:
        return bool(re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\]):\d+", self.temporal))

    @property
    def uses_tls(self) -> bool:
        return self.tls or not self.is_local or bool(self.ca_file or self.cert_file)

    def queue_for(self, journal_id: str) -> str:
        return self.queue or f"shiftline-{journal_id}"

    @model_validator(mode="after")
    def _authenticates(self) -> "Workers":
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file go together.")
        if not (self.is_local or self.api_key_env or self.cert_file):
            raise ValueError("a server off loopback must authenticate. Set api_key_env, or cert_file and key_file.")
        return self
