"""The config's tables for models, their prices and budgets."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    field_validator,
)

from shiftline.config.values import Amount, Count, Seconds, Table, Text, VariableName


class Price(Table):
    """US dollars a million tokens. Cache prices default to the input price."""

    input: Amount  # Fresh input
    output: Amount  # The reply
    cache_read: Amount | None = None  # Input read from the cache
    cache_write: Amount | None = None  # Input written to it


class Model(Table):
    """`default` is needed, and `small` does side jobs and routine changes. An agent's note may name any other."""

    name: Text  # Any litellm name
    api_base: Text | None = None  # A local or private server
    api_key_env: VariableName | None = None  # The variable that holds the key
    price: Price | None = None
    window: Annotated[int, Field(ge=1000)] | None = None  # Its context window in tokens, if not litellm's
    max_output_tokens: Count | None = None  # The longest reply, with its reasoning; by default it fits the model
    flex: bool | None = None  # Whether unattended calls use the cheaper, slower tier. By default, if litellm lists one
    seconds: Seconds = 1200  # The deadline for a whole call
    endpoint: Literal["chat", "responses"] | None = None  # Which of OpenAI's APIs to use
    vision: bool | None = None  # Whether it takes images, if litellm does not know or is wrong
    stream: bool = True  # Ask for the reply as a stream
    options: dict[str, Any] = {}  # Further arguments for litellm

    @field_validator("name", mode="before")
    @classmethod
    def _named(cls, name: Any) -> Any:
        if name == "":
            raise ValueError('it is empty. Write for example name = "anthropic/claude-sonnet-5-5".')
        return name


class Budget(Table):
    """Checked before each call. Tokens count for calls of unknown price."""

    run_usd: Amount = 3  # Dollars per run
    ticket_usd: Amount = 10  # Dollars per ticket
    feature_usd: Amount = 40  # Dollars for all the tickets that one idea is split into
    day_usd: Amount = 25  # Dollars per day
    run_tokens: Count = 2_000_000  # Tokens per run
    ticket_tokens: Count = 6_000_000  # Tokens per ticket
    feature_tokens: Count = 24_000_000  # Tokens per feature
    day_tokens: Count = 20_000_000  # Tokens per day
    run_turns: Count = 150  # Model calls in a run
    idle_turns: Count = 30  # Turns with no changed file before a nudge
    attempts: Count = 3  # Builds of a ticket before it is blocked
