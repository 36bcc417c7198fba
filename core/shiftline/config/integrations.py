"""The config's tables for outside agents, forges and notifications."""

from typing import Annotated, Literal

from pydantic import (
    StringConstraints,
    model_validator,
)

from shiftline.config.values import Host, Hours, Seconds, Table, Text, VariableName


class Outside(Table):
    """For a developer whose note names a `command`."""

    allow: list[Host] = []  # The hosts that it may reach
    secrets: list[VariableName] = []  # Variables of yours that it gets, such as its key
    env: dict[VariableName, str] = {}  # Further variables
    auth_method: Text | None = None  # The id of its way to log in, if not the one that takes a key
    seconds: Seconds = 3600  # Its longest run


class Forge(Table):
    """Where merge requests are also pull requests."""

    kind: Literal["github", "gitea", "forgejo"]  # Its make
    repo: Annotated[str, StringConstraints(pattern=r"^[\w.-]+/[\w.-]+$")]  # As owner/name
    url: Annotated[str, StringConstraints(pattern=r"^https?://\S+$")] | None = None  # Unless it is github.com
    token_env: VariableName = "FORGE_TOKEN"  # The variable that holds the token
    label: Text | None = None  # Issues with this label become tickets
    poll_seconds: Seconds = 60  # Between looks at open pull requests

    @model_validator(mode="after")
    def _has_an_address(self) -> "Forge":
        if self.kind != "github" and not self.url:
            raise ValueError('`url` is needed, as in url = "https://git.example.com".')
        return self


class Notify(Table):
    """Each cause is notified once."""

    urls: list[Text] = []  # Apprise addresses
    quiet_hours: Hours | None = None  # A span such as 23:00-07:00
