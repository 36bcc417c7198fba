"""What a call costs. An unknown price is None, never zero."""

from dataclasses import dataclass

from shiftline.config.models import Price

MILLION = 1_000_000
# Prose runs near four bytes a token and dense code near three, so this errs on the side of the budget.
BYTES_A_TOKEN = 2.5


@dataclass(frozen=True)
class Usage:
    """`input_tokens` includes cache reads and writes."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


def cost(price: Price, usage: Usage) -> float:
    fresh = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    inputs = fresh * price.input + usage.cache_read_tokens * read + usage.cache_write_tokens * write
    return (inputs + usage.output_tokens * price.output) / MILLION


def worst_case(price: Price, input_tokens: int, output_tokens: int) -> float:
    return (input_tokens * max(price.input, price.cache_write or 0) + output_tokens * price.output) / MILLION
