"""What is asked of a model, and the arguments that make litellm ask it in the provider's own way."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from shiftline.config.models import Model
from shiftline.models import caching, history
from shiftline.models.caching import Marks, Message
from shiftline.models.catalog import is_ollama, listing, provider_of, whole_window
from shiftline.models.images import image_tokens, with_images
from shiftline.models.keys import api_key, has_custom_server
from shiftline.models.prices import BYTES_A_TOKEN
from shiftline.secrets import Secrets

_ENDPOINTS = ("/v1/chat/completions", "/v1/responses")
_HOUR_PRICE = "cache_creation_input_token_cost_above_1hr"


@dataclass(frozen=True)
class Prompt:
    """`known` is how many of the messages a provider has counted, and the tokens that they came to.

    `authors` names the model that wrote each message, and `cut_offs` counts the run's replies that were too long.
    """

    run: str
    ticket: str | None
    messages: list[Message]
    tools: list[Message]
    known: tuple[int, int] = (0, 0)
    marks: Marks = field(default_factory=Marks)
    authors: tuple[str | None, ...] = ()
    cut_offs: int = 0
    read_image: Callable[[str], bytes | None] = lambda name: None
    # Gets the arguments of the reply's tool calls while they arrive, each time from their start.
    on_arguments: Callable[[str], None] | None = None
    # Names a call that is not one of the run's own turns, such as a scout's or a summary.
    errand: str = ""

    def tokens(self) -> int:
        counted, tokens = self.known
        rest = self.messages[counted:] + ([] if counted else self.tools)
        tokens += sum(map(image_tokens, self.messages[counted:]))
        return tokens + int(len(json.dumps(rest, ensure_ascii=False).encode()) / BYTES_A_TOKEN)


def arguments_for(model: Model, prompt: Prompt, max_tokens: int, secrets: Secrets) -> dict[str, Any]:
    options = {"drop_params": True, **model.options}
    name, api_base = model.name, model.api_base
    if is_ollama(model):
        # With `ollama/`, litellm would use an endpoint that has no tool calls.
        name = "ollama_chat/" + name.partition("/")[2] if name.startswith("ollama/") else name
        api_base = api_base and api_base.removesuffix("/api/generate")
        options.setdefault("num_ctx", whole_window(model))
    elif model.endpoint == "chat":
        options["_skip_responses_api_bridge"] = True
    elif _uses_responses(model, secrets):
        provider = provider_of(model)
        name = f"{provider}/responses/{name.removeprefix(f'{provider}/').removeprefix('responses/')}"
        if listing(model).get("supports_reasoning", True):
            # The reasoning comes back encrypted and is sent with the history, so OpenAI need store nothing.
            stateless = {"store": False, "include": ["reasoning.encrypted_content"]}
            options["extra_body"] = stateless | options.get("extra_body", {})
    messages = history.for_model(model.name, prompt.messages, prompt.authors)
    # Gemini and local servers cache by themselves, and on Gemini a mark would cost money.
    if "claude" in model.name.lower() and "cache_control_injection_points" not in options:
        # An operator's price has no rate for the longer life, and not every host of Claude offers it.
        has_hour = provider_of(model) == "anthropic" and _HOUR_PRICE in listing(model) and not model.price
        messages = caching.for_claude(messages, prompt.marks, has_hour=has_hour)
    elif listing(model).get("litellm_provider") == "openai":
        options.setdefault("prompt_cache_key", caching.routing_key(messages, prompt.tools))
        if listing(model).get("supports_prompt_cache_breakpoint"):
            messages = caching.for_openai_breakpoints(messages, prompt.marks)
    return options | {
        "model": name,
        "api_base": api_base,
        "api_key": api_key(model, secrets),
        "messages": history.in_block_order(with_images(messages, model, prompt.read_image)),
        "tools": prompt.tools or None,
        "max_tokens": max_tokens,
        # This limits each read. The transport ends the call first, and does the streaming.
        "timeout": model.seconds + 5,
        "stream": False,
        "num_retries": 0,
        "max_retries": 0,
    }


def _uses_responses(model: Model, secrets: Secrets) -> bool:
    """Whether to use the Responses API, which keeps reasoning between calls. For other servers it is opt-in."""
    if model.endpoint or "/responses/" in model.name:
        return True
    redirected = not model.api_base and (secrets.variable("OPENAI_BASE_URL") or secrets.variable("OPENAI_API_BASE"))
    if provider_of(model) != "openai" or has_custom_server(model) or redirected:
        return False
    # A model that is too new for litellm's list is taken to reason, unless it is a fine-tuned one.
    entry = listing(model)
    if not entry:
        return "ft:" not in model.name
    return bool(entry.get("supports_reasoning")) and "/v1/responses" in entry.get("supported_endpoints", _ENDPOINTS)
