"""One call to a model, through litellm."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from shiftline.config.models import Model
from shiftline.errors import Interrupted
from shiftline.log import log
from shiftline.models.caching import Message
from shiftline.models.catalog import FLEX, flex_price_of, price_of, provider_of, service_tier
from shiftline.models.failures import (
    Misconfigured,
    ModelError,
    ProviderFailure,
    Unavailable,
    address_of,
    classify,
    key_remedy,
)
from shiftline.models.keys import has_custom_server
from shiftline.models.prices import Usage, cost
from shiftline.models.sdk import completion
from shiftline.models.usage import usage_of
from shiftline.secrets import Secrets

if TYPE_CHECKING:
    from shiftline.models.request import Prompt
    from shiftline.models.transport import Exchange


@dataclass(frozen=True)
class ModelReply:
    """`usage` is None where the provider reported none that can be believed, and `usd` where the price is unknown.

    `cut_short` says that it reached `max_tokens`. With a `refusal`, the message must not be used. `flex`
    says that this tier served it.
    """

    message: Message
    usage: Usage | None
    usd: float | None
    cut_short: bool
    model: str
    max_tokens: int = 0
    refusal: str | None = None
    flex: bool = False


def complete(
    model: Model, prompt: "Prompt", max_tokens: int, secrets: Secrets, cancelled: Callable[[], bool]
) -> ModelReply:
    """Call the model. Raises a `ModelError`, or `Interrupted` as soon as `cancelled` is true."""
    # Commands that call no model import this module too, and need no HTTP client.
    from shiftline.models.request import arguments_for
    from shiftline.models.transport import DeadlinePassed, Exchange

    call = completion(arguments_for(model, prompt, max_tokens, secrets), secrets.own_variables)
    exchange = Exchange(model.stream, prompt.on_arguments)
    try:
        response = exchange.run(call, model.seconds, cancelled)
        return _reply(model, exchange, response, max_tokens)
    except Interrupted:
        raise
    except DeadlinePassed:
        if exchange.wire and not exchange.connected:
            raise _unreachable(model) from None
        message = f"{address_of(model)} did not finish its reply within {model.seconds:g} s, the limit in `seconds`."
        raise Unavailable(message, remedy="If the model is just slow, raise seconds.", billed=True) from None
    except Exception as error:
        if refusal := _refusal(exchange):
            log.info("litellm could not read a refusal: %s", type(error).__name__)
            return ModelReply({}, None, None, False, model.name, max_tokens, refusal)
        raise _explain(model, exchange, error, secrets) from None


def _reply(model: Model, exchange: "Exchange", response: Any, max_tokens: int) -> ModelReply:
    choice = response.choices[0]
    message = choice.message.model_dump(exclude_none=True, warnings=False)
    refusal = _refusal(exchange)
    reported = response._hidden_params.get("response_cost")
    if exchange.wire and exchange.body:
        message |= exchange.wire.extras(exchange.body)
        reported = exchange.wire.cost(exchange.body) or reported
    elif choice.finish_reason == "content_filter":
        refusal = "content_filter"
    if (
        provider_of(model) == "gemini"
        and service_tier(model) == "priority"
        and not getattr(response, "service_tier", None)
    ):
        # Where Gemini does not say which tier served the call, litellm would price it at the standard one.
        reported = None
    if service_tier(model) == FLEX and provider_of(model) != "openrouter":
        # litellm may price the tier that was asked for, and not the one that served the call.
        reported = None
    usage, flex = usage_of(getattr(response, "usage", None)), _was_on_flex(model, exchange, response)
    usd = _cost(model, usage, reported, flex) if usage else None
    return ModelReply(message, usage, usd, choice.finish_reason == "length", model.name, max_tokens, refusal, flex)


def _was_on_flex(model: Model, exchange: "Exchange", response: Any) -> bool:
    """A reply that names no tier counts as standard, except from Gemini itself, which never changes the tier."""
    said = exchange.wire.tier(exchange.body) if exchange.wire and exchange.body else None
    if said := said or getattr(response, "service_tier", None):
        return str(said).lower().endswith(FLEX)
    return service_tier(model) == FLEX and provider_of(model) == "gemini" and not has_custom_server(model)


def _refusal(exchange: "Exchange") -> str | None:
    return exchange.wire.refusal(exchange.body) if exchange.wire and exchange.body else None


def _cost(model: Model, usage: Usage, reported: Any, flex: bool) -> float | None:
    """A call's cost: by the operator's price if set, else as the provider or litellm reported, else by the list."""
    if not model.price and isinstance(reported, int | float) and 0 < reported < math.inf:
        return float(reported)
    price = (flex_price_of if flex else price_of)(model, usage.input_tokens)
    return cost(price, usage) if price else None


def _explain(model: Model, exchange: "Exchange", error: Exception, secrets: Secrets) -> ModelError:
    if exchange.failure:
        return classify(model, exchange.failure, secrets)
    causes = list(_causes(exchange.broken or error))
    names = {type(cause).__name__ for cause in causes}
    if "SSLCertVerificationError" in names:
        remedy = "For a private authority or a proxy, set SSL_CERT_FILE to its certificate."
        return Unavailable(f"{address_of(model)} has a certificate that is not trusted.", remedy=remedy)
    if names & {"ConnectError", "ConnectTimeout", "ConnectionRefusedError"}:
        return _unreachable(model)
    if names & {"UnsupportedProtocol", "InvalidURL"}:
        return Misconfigured(f"{address_of(model)} is not a web address.", remedy="Begin api_base with http(s)://.")
    if exchange.broken:
        log.info("the reply of %s is incomplete: %s", model.name, type(exchange.broken).__name__)
        remedy = "If that happens every time, check api_base, or set stream = false."
        incomplete = Unavailable(f"{address_of(model)} did not send a whole reply.", remedy=remedy, billed=True)
        # A server that closes its stream properly, but names no finish reason, may never name one.
        incomplete.blames_streaming = exchange.stream_was_closed
        return incomplete
    said = " ".join(str(error).split())
    said = said.partition("Exception - ")[2] or said.removeprefix("litellm.")
    if "LLM Provider NOT provided" in said:
        remedy = "Begin the name with its provider, as in anthropic/claude-sonnet-5-5."
        return Misconfigured(f"{model.name} names no provider that litellm knows.", remedy=remedy)
    if not exchange.connected and ("AuthenticationError" in names or "Missing credentials" in said):
        return Misconfigured(f"{model.name} has no key.", remedy=key_remedy(model))
    # What is left is an error in another wire format, or one of litellm's own.
    for cause in causes:
        if type(cause).__name__.endswith("HTTPStatusError"):
            response = cause.response  # type: ignore[attr-defined]
            return classify(model, ProviderFailure(response.status_code, said, response.headers), secrets)
    status = getattr(error, "status_code", None) or 500
    failure = classify(model, ProviderFailure(status, said), secrets)
    failure.billed = exchange.body is not None or (exchange.connected and status >= 500)
    return failure


def _unreachable(model: Model) -> Unavailable:
    remedy = "Start the server, or correct api_base." if model.api_base else "Check the network and any proxy."
    return Unavailable(f"{address_of(model)} cannot be reached.", remedy=remedy)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
