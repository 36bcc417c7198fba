"""Counts and sums of money, as they are shown to people."""

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int = 3, between: str = ", ") -> str:
    """Such as "a, b, c and 2 more"."""
    return between.join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def dollars(usd: float) -> str:
    """Cents, or more digits where cents would show a real cost as nothing."""
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def cost(usd: float, unpriced_calls: int) -> str:
    if not unpriced_calls:
        return dollars(usd)
    return f"{dollars(usd)} + unknown" if usd else "unknown price"
