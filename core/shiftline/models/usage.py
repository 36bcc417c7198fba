"""A provider's token counts, if they can be believed. Without them a call stays counted at its reservation."""

from collections.abc import Sequence
from typing import Any

from shiftline.log import log
from shiftline.models.prices import Usage

_MOST_TOKENS = 10**9
_TOTALS = ("total_tokens", "totalTokenCount")


def is_credible(reported: Any, required: Sequence[str]) -> bool:
    """Whether counts, as the provider sent them, are all there, are whole and not negative, and fit their total."""
    if not isinstance(reported, dict) or any(reported.get(name) is None for name in required):
        return False
    if _are_counts(reported):
        parts = sum(reported[name] for name in required if name not in _TOTALS)
        if all(parts <= reported[name] for name in _TOTALS if reported.get(name)):
            return True
    log.warning("ignored token counts that cannot be right: %.300s", reported)
    return False


def _are_counts(reported: dict[str, Any]) -> bool:
    for name, value in reported.items():
        if isinstance(value, dict):
            if not _are_counts(value):
                return False
        elif value is not None and name.lower().endswith(("_tokens", "count")) and not _is_count(value):
            return False
    return True


def _is_count(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < _MOST_TOKENS and value == int(value)


def usage_of(parsed: Any) -> Usage | None:
    """The counts in litellm's form, which spells the cache's in several ways."""
    if not getattr(parsed, "prompt_tokens", 0):
        return None
    details = getattr(parsed, "prompt_tokens_details", None)
    read = getattr(details, "cached_tokens", 0) or getattr(parsed, "cache_read_input_tokens", 0) or 0
    written = (
        getattr(details, "cache_creation_tokens", 0)
        or getattr(details, "cache_write_tokens", 0)
        or getattr(parsed, "cache_creation_input_tokens", 0)
        or 0
    )
    counts = (parsed.prompt_tokens, parsed.completion_tokens or 0, read, written)
    if all(map(_is_count, counts)) and read + written <= parsed.prompt_tokens:
        return Usage(*counts)
    log.warning("ignored token counts that cannot be right: %s", counts)
    return None
