"""The one litellm call, and what its failures mean for the line."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

from shiftline.config import Model, Price
from shiftline.errors import ShiftlineError
from shiftline.models import caching
from shiftline.models.caching import Marks
from shiftline.models.caching import Message as Message
from shiftline.models.prices import MILLION, Usage, cost
from shiftline.redact import redact, without_login

_TOO_LONG = re.compile(r"(?i)context[ _](length|size|window)|prompt is too long|request_too_large")
_NO_CREDIT = ("insufficient_quota", "credit balance", "exceeded your current quota")
_importing = threading.Lock()


class ModelError(ShiftlineError):
    """A call gave no reply. `billed` says whether the provider may have done the work all the same."""

    def __init__(self, message: str, *, billed: bool = False, retry_after: float | None = None) -> None:
        super().__init__(redact(message))
        self.billed = billed
        self.retry_after = retry_after


class Unavailable(ModelError):
    """A rate limit or an outage: worth trying again later."""


class Misconfigured(ModelError):
    """A bad key, no credit or an unknown model: no call can work until the operator acts."""


class Refused(ModelError):
    """The provider will not take this particular request."""


class Overflow(Refused):
    """The request is larger than the model's window."""


@dataclass(frozen=True)
class Reply:
    """`usage` is None where the provider reported none, and `usd` where the price is unknown."""

    message: Message
    usage: Usage | None
    usd: float | None
    cut_short: bool
    model: str


def complete(model: Model, messages: list[Message], tools: list[Message], max_tokens: int, marks: Marks) -> Reply:
    litellm = _litellm()
    options = {"drop_params": True, **model.options, "api_key": _key(model), "tools": tools or None}
    # Gemini and local servers cache by themselves, and on Gemini a mark would cost money.
    if "claude" in model.name.lower() and "cache_control_injection_points" not in options:
        messages = caching.for_claude(messages, marks)
    elif _listed(model.name).get("litellm_provider") == "openai":
        options.setdefault("prompt_cache_key", caching.routing_key(messages, tools))
        if _listed(model.name).get("supports_prompt_cache_breakpoint"):
            messages = caching.for_openai_breakpoints(messages, marks)
    options |= {"max_tokens": max_tokens, "timeout": model.seconds, "num_retries": 0, "max_retries": 0, "stream": False}
    try:
        response = litellm.completion(model=model.name, messages=messages, api_base=model.api_base, **options)
        choice = response.choices[0]
    except Exception as error:
        raise _classify(model, error) from None
    message = choice.message.model_dump(exclude_none=True, warnings=False)
    usage, price = _usage(getattr(response, "usage", None)), price_of(model)
    listed = None if model.price else response._hidden_params.get("response_cost")
    usd = (listed or (cost(price, usage) if price else None)) if usage else None
    return Reply(message, usage, usd, choice.finish_reason == "length", model.name)


def price_of(model: Model) -> Price | None:
    """The operator's price, else litellm's. litellm lists some unpriced models at zero, so its zero is unknown."""
    return model.price or _listed_price(model.name)


def window_of(model: Model) -> int | None:
    """The most tokens that a request may have, leaving room for the reply, if that is known."""
    whole = model.window or _listed(model.name).get("max_input_tokens")
    return whole - min(model.max_output_tokens, whole // 4) if whole else None


def _listed(name: str) -> dict[str, Any]:
    table = _litellm().model_cost
    provider, _, bare = name.partition("/")
    entry = table.get(name) or {}
    if not entry and table.get(bare, {}).get("litellm_provider", "").startswith(provider):
        entry = table[bare]
    return dict(entry)


@cache
def _listed_price(name: str) -> Price | None:
    entry = _listed(name)
    keys = (
        "input_cost_per_token",
        "output_cost_per_token",
        "cache_read_input_token_cost",
        "cache_creation_input_token_cost",
    )
    fresh, output, read, write = (entry[key] * MILLION if entry.get(key) else None for key in keys)
    return Price(input=fresh, output=output, cache_read=read, cache_write=write) if fresh and output else None


def _litellm() -> Any:
    """Imported on first use, since that takes seconds, and told first to fetch nothing and load no `.env`."""
    with _importing:
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
        os.environ["LITELLM_MODE"] = "PRODUCTION"
        import litellm

        litellm.suppress_debug_info = True
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
        return litellm


def _key(model: Model) -> str | None:
    if model.api_key_env:
        if key := os.environ.get(model.api_key_env, "").strip():
            return key
        raise Misconfigured(f"{model.name} needs a key in ${model.api_key_env}, which is not set.")
    # A local server wants no key, but the client libraries insist on one.
    if model.api_base and not _litellm().validate_environment(model.name)["keys_in_environment"]:
        return "none"
    return None


def _usage(reported: Any) -> Usage | None:
    if not getattr(reported, "prompt_tokens", 0):
        return None
    details = getattr(reported, "prompt_tokens_details", None)
    written = [getattr(details, name, 0) for name in ("cache_creation_tokens", "cache_write_tokens")]
    return Usage(
        input_tokens=reported.prompt_tokens,
        output_tokens=reported.completion_tokens or 0,
        cache_read_tokens=getattr(details, "cached_tokens", 0) or getattr(reported, "cache_read_input_tokens", 0) or 0,
        cache_write_tokens=max(count or 0 for count in [*written, getattr(reported, "cache_creation_input_tokens", 0)]),
    )


def _classify(model: Model, error: Exception) -> ModelError:
    litellm = _litellm()
    said = " ".join(str(error).split())
    said = without_login(said.partition("Exception - ")[2] or said.removeprefix("litellm."))[:300].rstrip(". ")
    causes = {type(cause).__name__ for cause in _causes(error)}
    where = f"{model.name} at {without_login(model.api_base)}" if model.api_base else model.name
    if causes & {"ConnectError", "ConnectTimeout", "ConnectionRefusedError"}:
        return Unavailable(f"{where} cannot be reached.")
    status = getattr(error, "status_code", None)
    if isinstance(error, litellm.ContextWindowExceededError) or (status in (400, 413) and _TOO_LONG.search(said)):
        return Overflow(f"The request does not fit the context window of {model.name}: {said}.")
    if isinstance(error, litellm.AuthenticationError | litellm.PermissionDeniedError) or "Missing credentials" in said:
        return Misconfigured(f"{where} refused the key: {said}.")
    if status in (401, 402, 403, 404) or "LLM Provider NOT provided" in said or any(s in said for s in _NO_CREDIT):
        return Misconfigured(f"{where} cannot be used: {said}.")
    if isinstance(error, litellm.BadRequestError) or status in (413, 422):
        return Refused(f"{model.name} refused the request: {said}.")
    answered = "HTTPStatusError" in causes and status not in (408, 504)
    return Unavailable(f"{where} failed: {said}.", billed=not answered, retry_after=_retry_after(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _retry_after(error: Exception) -> float | None:
    for cause in _causes(error):
        if value := getattr(getattr(cause, "response", None), "headers", {}).get("retry-after"):
            with suppress(ValueError):
                return float(value) if value[0].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    return None
