"""Arithmetic and text for amounts in cents."""

import re

from venue.models import Invalid


def divide(amount: int, divisor: int) -> int:
    """Divide to the nearest cent, with halves rounded up."""
    return (2 * amount + divisor) // (2 * divisor)


def percent_of(amount: int, percent: int) -> int:
    return divide(amount * percent, 100)


def format_amount(amount: int) -> str:
    return f"{amount // 100:,}.{amount % 100:02d}"


def parse_amount(text: str) -> int:
    """Read an amount as it is typed from a bank statement."""
    match = re.fullmatch(r"(\d+)(?:\.(\d+))?", text.strip().replace(",", ""))
    if match is None:
        raise Invalid(f"not an amount: {text!r}")
    units, cents = match.groups(default="0")
    return int(units) * 100 + int(cents)
