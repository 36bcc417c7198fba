"""Why a call gave no reply, read from the provider's own status, codes and headers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from shiftline.config.models import Model
from shiftline.errors import ShiftlineError
from shiftline.secrets import Secrets, without_login
from shiftline.web import retry_seconds


class ModelError(ShiftlineError):
    """A call gave no reply. `billed` says whether the provider may have done the work all the same."""

    def __init__(
        self, message: str, *, remedy: str = "", billed: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.remedy = remedy
        self.billed = billed
        self.retry_after = retry_after
        self.blames_output_limit = False
        self.blames_streaming = False


class Unavailable(ModelError):
    """A rate limit or an outage: worth trying again later."""


class Misconfigured(ModelError):
    """A bad key, no credit or an unknown model: no call can work until the operator acts."""


class Refused(ModelError):
    """The provider will not take this particular request."""


class Overflow(Refused):
    """The request is larger than the model's window."""


class ModelDeclined(Refused):
    """The model or a content filter objects to the conversation. Asking again gets the same answer."""


class StaleReasoning(Refused):
    """The provider no longer accepts the signed reasoning in the history."""


_NO_CREDIT_CODES = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "project_spend_limit_exceeded",
    "organization_spend_limit_exceeded",
    "enforced_spend_limit_reached",
    "billing_hard_limit_reached",
    "billing_not_active",
    "billing_error",
    "exceeded_current_quota_error",
    "insufficient_balance",
    "insufficient_credits",
    "budget_exceeded",
}
_KEY_CODES = {"authentication_error", "invalid_api_key", "api_key_invalid", "unauthenticated"}
_ACCESS_CODES = {"permission_error", "permission_denied", "failed_precondition"}
_MODEL_CODES = {"model_not_found", "not_found_error", "not_found"}
_FILTER_CODES = {"content_filter", "content_policy_violation", "invalid_prompt", "cyber_policy", "moderation"}
_OVERFLOW_CODES = {"context_length_exceeded", "request_too_large", "exceed_context_size_error"}
_RATE_CODES = {"rate_limit_exceeded", "rate_limit_error", "resource_exhausted"}
_REQUEST_CODES = {"invalid_request_error", "invalid_argument"}

# Providers give these cases no code of their own, so the message has to tell them apart.
NO_CREDIT = re.compile(
    r"(?i)credit balance|specified (workspace )?API usage limits|credits are depleted|out of credits|余额不足"
    r"|(insufficient|not enough)[ _](\w+ )?(balance|credits?|funds)|balance is (insufficient|too low|exhausted)"
    r"|used all available credits|exceeded its monthly spending cap"
)
IN_FLIGHT = re.compile(r"(?i)in.flight.(budget|requests)")
_FILTERED = re.compile(r"(?i)blocked by content filter|content management policy")
_QUOTA = re.compile(r"insufficient_quota|exceeded your current quota")
_NO_QUOTA_AT_ALL = re.compile(r"\blimit: 0\b")
_TOO_LONG = re.compile(
    r"(?i)context[ _](length|size|window|limit)|(prompt|input) is too long|request[ _]too[ _]large"
    r"|input token count.*exceeds"
)
_STALE = re.compile(r"(?i)different conversation|invalid .?signature|corrupted thought signature|thinking.*modified")
_OUTPUT_LIMIT = re.compile(r"(?i)max_?(output_?|completion_|new_)?tokens|output tokens|in the (completion|output)")
_WAIT = "Try again later. The line waits for this by itself."


@dataclass(frozen=True)
class ProviderFailure:
    """An error as a provider sent it, maybe with the status 200. `after_output` says that the reply had begun."""

    status: int
    body: Any
    headers: Mapping[str, str] = field(default_factory=dict)
    after_output: bool = False

    @property
    def error(self) -> dict[str, Any]:
        body = self.body[0] if isinstance(self.body, list) and self.body else self.body
        error = (body.get("error") or body) if isinstance(body, dict) else body
        return error if isinstance(error, dict) else {"message": str(error)}

    @property
    def message(self) -> str:
        """The error's message, with that of the provider behind OpenRouter, which is in `metadata.raw`."""
        said = self.error.get("message") or self.error.get("detail") or self.error
        return " ".join(" ".join(map(str, [said, *_values(self.error, "raw")])).split())

    @property
    def codes(self) -> set[str]:
        names = ("type", "code", "status", "reason", "error_code", "error_type")
        codes = {str(value).lower() for name in names for value in _values(self.error, name)}
        if any(_values(self.error, "flagged_input")):
            codes.add("moderation")
        return codes

    @property
    def effective_status(self) -> int:
        code = self.error.get("code")
        return code if self.status == 200 and isinstance(code, int) else self.status

    @property
    def retry_after(self) -> float | None:
        in_body = [*_values(self.error, "retryDelay"), *_values(self.error, "Retry-After")]
        waits = (retry_seconds(str(value)) for value in [*in_body, self.headers.get("retry-after")] if value)
        return next((wait for wait in waits if wait is not None), None)


def classify(model: Model, failure: ProviderFailure, secrets: Secrets) -> ModelError:
    kind, what, remedy = _diagnose(model, failure)
    said = without_login(secrets.redact(failure.message))[:300].rstrip(". ") or f"HTTP {failure.status}"
    error = kind(
        f"{address_of(model)} {what}: {said}.",
        remedy=remedy,
        billed=failure.after_output or failure.status in (408, 504),
        retry_after=failure.retry_after,
    )
    error.blames_output_limit = kind is not Unavailable and bool(_OUTPUT_LIMIT.search(failure.message))
    return error


def address_of(model: Model) -> str:
    return f"{model.name} at {without_login(model.api_base)}" if model.api_base else model.name


def key_remedy(model: Model) -> str:
    if model.api_key_env:
        return f"Correct {model.api_key_env} in the environment file."
    return "Set api_key_env to the variable that holds this model's key, and put the key in the environment file."


def _diagnose(model: Model, failure: ProviderFailure) -> tuple[type[ModelError], str, str]:
    """The kind of error, what happened in words, and the remedy."""
    status, codes, message = failure.effective_status, failure.codes, failure.message
    rate_limited = bool(codes & _RATE_CODES) or failure.retry_after is not None
    if codes & _FILTER_CODES or _FILTERED.search(message):
        return ModelDeclined, "declined to answer", ""
    # OpenRouter holds credit for each call in flight, and frees it when that call ends.
    if status == 402 and (failure.retry_after is not None or IN_FLIGHT.search(" ".join([message, *codes]))):
        return Unavailable, "has its credit held by other calls", _WAIT
    out_of_quota = _QUOTA.search(message) and not rate_limited
    if codes & _NO_CREDIT_CODES or status == 402 or NO_CREDIT.search(message) or out_of_quota:
        return Misconfigured, "has no credit left", "Add credit, or raise the spend limit, in the provider's console."
    if "resource_exhausted" in codes and _NO_QUOTA_AT_ALL.search(message):
        return Misconfigured, "has no quota on this key", "Turn on billing for the key, or choose another model."
    if codes & _KEY_CODES or status == 401:
        return Misconfigured, "refused the key", key_remedy(model)
    if codes & _ACCESS_CODES or status == 403:
        return Misconfigured, "refused access", f"Check that the account may use this model. {key_remedy(model)}"
    if codes & _MODEL_CODES or status == 404:
        if model.name.startswith("ollama"):
            return Misconfigured, "was not found", f"Run `ollama pull {model.name.partition('/')[2]}`."
        return Misconfigured, "was not found", "Correct the model's name or api_base."
    if "does not support tools" in message:
        return Misconfigured, "cannot call tools", "Choose a model that can."
    # OpenAI answers 429 to a request that is larger than a whole minute's allowance, and waiting cannot help it.
    too_long = message.startswith("Request too large") if status == 429 else _TOO_LONG.search(message)
    if codes & _OVERFLOW_CODES or status == 413 or too_long:
        return Overflow, "cannot fit the request in its context window", "Set window to the model's real size."
    if status in (400, 422) or (status == 200 and codes & _REQUEST_CODES):
        stale = "invalid_encrypted_content" in codes or _STALE.search(message)
        return StaleReasoning if stale else Refused, "refused the request", ""
    if status == 429 or codes & _RATE_CODES:
        return Unavailable, "is rate-limited", _WAIT
    return Unavailable, "failed", _WAIT


def _values(data: Any, name: str) -> Iterator[Any]:
    """Every value of this name, at any depth: each provider nests its details differently."""
    if isinstance(data, dict):
        if data.get(name) is not None:
            yield data[name]
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _values(item, name)
