"""The models that `init` proposes."""

import os
from typing import Any, NamedTuple

from shiftline.models.catalog import entry_in
from shiftline.models.sdk import bundled_list


class Provider(NamedTuple):
    key: str
    default: str
    small: str


PROVIDERS = {
    "anthropic": Provider("ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5", "anthropic/claude-haiku-5-5"),
    "openai": Provider("OPENAI_API_KEY", "openai/gpt-5.5", "openai/gpt-6-luna"),
    "gemini": Provider("GEMINI_API_KEY", "gemini/gemini-3.1-pro-preview", "gemini/gemini-3.5-flash-lite"),
    "openrouter": Provider("OPENROUTER_API_KEY", "openrouter/openai/gpt-6.2-sol", "openrouter/openai/gpt-6-luna"),
}


def default_model() -> str:
    """The model of the first provider whose key is set, if any is."""
    return next((provider.default for provider in PROVIDERS.values() if os.environ.get(provider.key)), "")


def provider_in(name: str) -> Provider | None:
    return PROVIDERS.get(name.partition("/")[0])


def small_beside(default: dict[str, Any]) -> dict[str, Any] | None:
    """The table of the provider's small model. None beside another server, or a model not known to cost more."""
    name = str(default.get("name"))
    provider = provider_in(name)
    if not provider or default.get("api_base") or os.environ.get(provider.key.replace("API_KEY", "BASE_URL")):
        return None
    if name != provider.default:
        table = bundled_list()
        own, small = (entry_in(table, model).get("output_cost_per_token", 0) for model in (name, provider.small))
        if not 0 < 2 * small <= own:
            return None
    return {"name": provider.small} | {key: default[key] for key in ("api_key_env",) if key in default}
