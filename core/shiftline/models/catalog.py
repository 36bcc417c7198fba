"""A model's provider, price, window and output limit: the operator's settings first, then litellm's list."""

import math
import re
from datetime import date
from typing import Any

from shiftline.config.models import Model, Price
from shiftline.models.prices import MILLION
from shiftline.models.sdk import load_litellm

# Nearly every server accepts this limit, so a model that is not known to reason starts with it.
SMALL_OUTPUT_TOKENS = 8192
# Reasoning counts against the limit.
REASONING_OUTPUT_TOKENS = 32_000
LARGEST_OUTPUT_TOKENS = 64_000

FLEX = "flex"

# Ollama's own default is a few thousand tokens, and it cuts a longer prompt without saying so.
_OLLAMA_WINDOW = 32_768
_PRICE_KEYS = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)
_TIER_KEY = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


def listing(model: Model) -> dict[str, Any]:
    """litellm's entry for the model, which is empty if it has none."""
    return entry_in(load_litellm().model_cost, model.name)


def entry_in(table: dict[str, Any], name: str) -> dict[str, Any]:
    name = name.replace("/responses/", "/", 1)
    provider, _, bare = name.partition("/")
    entry = table.get(name) or {}
    if not entry and table.get(bare, {}).get("litellm_provider", "").startswith(provider):
        entry = table[bare]
    return dict(entry)


def provider_of(model: Model) -> str:
    """The prefix of the model's name, or for a name without one, the provider that litellm lists."""
    if chosen := model.options.get("custom_llm_provider"):
        return str(chosen)
    prefix, slash, _ = model.name.partition("/")
    return prefix if slash else str(listing(model).get("litellm_provider", ""))


def is_ollama(model: Model) -> bool:
    return provider_of(model) in ("ollama", "ollama_chat")


def price_of(model: Model, input_tokens: int = 0) -> Price | None:
    """The price of a request of this size. litellm lists some unpriced models at zero, so its zero is unknown."""
    if model.price:
        return model.price
    entry = listing(model)
    if not entry and model.name.startswith("openrouter/openai/gpt-") and "-oss" not in model.name:
        # litellm lists few of OpenRouter's models. OpenAI's own cost the same there.
        entry = entry_in(load_litellm().model_cost, model.name.removeprefix("openrouter/"))
    rates = _with_surcharges(model, _rates(entry, input_tokens))
    fresh, output, read, write = (rates[key] * MILLION if rates.get(key) else None for key in _PRICE_KEYS)
    return Price(input=fresh, output=output, cache_read=read, cache_write=write) if fresh and output else None


def flex_price_of(model: Model, input_tokens: int) -> Price | None:
    """The price on the flex tier: the standard price, or the operator's, less the discounts that litellm lists."""
    price, entry = price_of(on_tier(model, None), input_tokens), listing(model)
    if price is None:
        return None
    listed = {key.removesuffix("_flex"): entry[key] for key in entry if key.endswith("_flex")}
    # Some models have no flex price for long prompts, so the share is never below that for short ones.
    pairs = [(_rates(listed, size), _rates(entry, size)) for size in (0, input_tokens)]
    fresh, output, read, write = (
        max(flex[key] / usual[key] if flex.get(key) and usual.get(key) else 1 for flex, usual in pairs)
        for key in _PRICE_KEYS
    )
    return Price(
        input=price.input * fresh,
        output=price.output * output,
        cache_read=price.cache_read and price.cache_read * read,
        cache_write=price.cache_write and price.cache_write * write,
    )


def has_flex(model: Model) -> bool:
    """Whether its unattended calls should ask for the flex tier. The operator's own choice of a tier stands."""
    if model.flex is not None:
        return model.flex
    if "service_tier" in _options(model):
        return service_tier(model) == FLEX
    return bool(listing(model).get(f"{_PRICE_KEYS[0]}_{FLEX}")) and not (model.price and not model.price.output)


def on_tier(model: Model, tier: str | None) -> Model:
    """The model, asking for this tier. The standard one is not named, since litellm can take `auto` for `priority`."""
    options = {key: value for key, value in model.options.items() if key != "service_tier"}
    if "extra_body" in options:
        options["extra_body"] = {key: value for key, value in options["extra_body"].items() if key != "service_tier"}
    return model.model_copy(update={"options": options | ({"service_tier": tier} if tier else {})})


def _rates(entry: dict[str, Any], input_tokens: int) -> dict[str, Any]:
    """The rates for a request of this size. A tier applies to all of its tokens. litellm lists tiers in two forms."""
    rates = dict(entry)
    for tier in entry.get("tiered_pricing", []):
        if "range" in tier and input_tokens >= tier["range"][0]:
            rates |= tier
    tiers = sorted((int(found[2]) * 1000, found[1]) for key in entry if (found := _TIER_KEY.fullmatch(key)))
    for threshold, suffix in tiers:
        if input_tokens > threshold:
            rates |= {key: entry[key + suffix] for key in _PRICE_KEYS if key + suffix in entry}
    return rates


def _with_surcharges(model: Model, rates: dict[str, Any]) -> dict[str, Any]:
    """`rates` with the options' surcharges. Discounts are left out, since a call may still pay the usual price."""
    entry, options, tier = listing(model), _options(model), service_tier(model)
    extras = entry.get("provider_specific_entry") or {}
    factor = math.prod(extras.get(str(options.get(name)), 1) for name in ("speed", "inference_geo"))

    def share(key: str) -> float:
        listed = next((name for name in (key, _PRICE_KEYS[0]) if entry.get(name) and entry.get(f"{name}_{tier}")), None)
        return max(1, entry[f"{listed}_{tier}"] / entry[listed]) if listed else 1

    return {key: rates[key] * share(key) * factor for key in _PRICE_KEYS if rates.get(key)}


def service_tier(model: Model) -> str:
    tier = str(_options(model).get("service_tier")).lower()
    # litellm asks Gemini for its priority tier when the option says `auto`.
    return "priority" if tier == "fast" or (tier, provider_of(model)) == ("auto", "gemini") else tier


def _options(model: Model) -> dict[str, Any]:
    return {**model.options, **model.options.get("extra_body", {})}


def retirement_of(model: Model) -> date | None:
    """The day on which the provider stops serving it, if litellm lists one."""
    listed = str(listing(model).get("deprecation_date"))
    return date.fromisoformat(listed) if re.fullmatch(r"\d{4}-\d\d-\d\d", listed) else None


def window_of(model: Model) -> int | None:
    """The most tokens that a request may have, leaving room for the reply, if that is known."""
    whole = whole_window(model)
    return whole - min(output_limit(model), whole // 4) if whole else None


def output_limit(model: Model, cut_offs: int = 0) -> int:
    """The longest reply. Unless the operator has set it, it grows with the number of replies that were cut off."""
    if model.max_output_tokens:
        return model.max_output_tokens
    entry = listing(model)
    steps = [SMALL_OUTPUT_TOKENS, REASONING_OUTPUT_TOKENS, LARGEST_OUTPUT_TOKENS]
    if entry.get("supports_reasoning"):
        steps.remove(SMALL_OUTPUT_TOKENS)
    limit = steps[min(cut_offs, len(steps) - 1)]
    if whole := whole_window(model):
        limit = min(limit, max(whole // 4, SMALL_OUTPUT_TOKENS))
    return min(limit, int(entry.get("max_output_tokens") or limit))


def whole_window(model: Model) -> int | None:
    tokens = model.window or model.options.get("num_ctx")
    listed = listing(model).get("max_input_tokens")
    if is_ollama(model) and not tokens:
        return min(int(listed or _OLLAMA_WINDOW), _OLLAMA_WINDOW)
    tokens = tokens or listed
    return tokens if isinstance(tokens, int) else None
