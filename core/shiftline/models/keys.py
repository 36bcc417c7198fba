"""Which key a model call carries."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from shiftline.config.models import Model
from shiftline.models.catalog import provider_of
from shiftline.models.failures import Misconfigured
from shiftline.secrets import Secrets

# A local server wants no key, but the client libraries insist on one, and would otherwise find the user's own.
NO_KEY = "none"

_USUAL_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "gemini": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "openrouter": ("OPENROUTER_API_KEY",),
}
_AZURE = ("azure.com", "azure.us", "azure.cn", "azure-api.net", "api.cognitive.microsoft.com")
_OWN_DOMAINS = {
    "anthropic": ("api.anthropic.com",),
    "openai": ("api.openai.com",),
    "gemini": ("googleapis.com",),
    "vertex_ai": ("googleapis.com",),
    "openrouter": ("openrouter.ai",),
    "ollama": ("ollama.com",),
    "ollama_chat": ("ollama.com",),
    "bedrock": ("amazonaws.com",),
    "azure": _AZURE,
    "azure_ai": _AZURE,
}


def api_key(model: Model, secrets: Secrets) -> str | None:
    """The model's key, or None to leave it to litellm, as for a cloud's credentials. Nothing else reads a key."""
    if model.api_key_env:
        if key := secrets.variable(model.api_key_env).strip():
            return key
        raise Misconfigured(
            f"{model.name} needs a key in ${model.api_key_env}, which is not set.",
            remedy=f"Add {model.api_key_env}=... to the environment file.",
        )
    if has_custom_server(model):
        return NO_KEY
    usual = (secrets.variable(name).strip() for name in _USUAL_VARIABLES.get(provider_of(model), ()))
    return next(filter(None, usual), None)


def has_custom_server(model: Model) -> bool:
    """Whether the config sends the model's calls to a host that is not its provider's."""
    address = model.options.get("base_url") or model.api_base
    if not address:
        return False
    try:
        host = urlsplit(str(address)).hostname
    except ValueError:
        return True
    return not _is_own(provider_of(model), host or "")


def belongs_elsewhere(variable: str, host: str, reachable: Sequence[str]) -> bool:
    """Whether the variable holds a provider's key, and that provider is another of the reachable hosts."""
    return any(
        not _is_own(provider, host) and any(_is_own(provider, other.partition(":")[0]) for other in reachable)
        for provider, variables in _USUAL_VARIABLES.items()
        if variable in variables
    )


def _is_own(provider: str, host: str) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in _OWN_DOMAINS.get(provider, ()))
