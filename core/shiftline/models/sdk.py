"""The one module that imports litellm. That takes seconds, so it is done on first use."""

import json
import logging
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_importing = threading.Lock()
_variables: ContextVar[Mapping[str, str]] = ContextVar("variables")


def load_litellm() -> Any:
    """litellm, told before its import to fetch nothing and to load no `.env`."""
    with _importing:
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
        os.environ["LITELLM_MODE"] = "PRODUCTION"
        # litellm's types make pydantic print this in the middle of a command's output.
        warnings.filterwarnings("ignore", message=".*the `ReadOnly` qualifier", module="pydantic")
        import litellm

        litellm.suppress_debug_info = True
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
        return litellm


def bundled_list() -> dict[str, Any]:
    """litellm's list of models, for a command that calls none and so should not wait for the import."""
    package = find_spec("litellm")
    assert package and package.origin
    return dict(json.loads(Path(package.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()))


def completion(arguments: Mapping[str, Any], variables: Mapping[str, str]) -> Callable[[], Any]:
    """The call, to be made in a thread of its own. During it, litellm sees `variables` as if they were set."""
    litellm = load_litellm()
    if names := {name for name, value in variables.items() if value != arguments.get("api_key")}:
        with _importing:
            settings = _use_secret_manager()
            settings.hosted_keys = sorted({*settings.hosted_keys, *names})

    def call() -> Any:
        _variables.set(variables)
        return litellm.completion(**arguments)

    return call


@cache
def _use_secret_manager() -> Any:
    """litellm asks a secret manager for the names in the returned settings, and the process for all others."""
    import litellm
    from litellm.integrations.custom_secret_manager import CustomSecretManager
    from litellm.types.secret_managers.main import KeyManagementSettings, KeyManagementSystem

    class CallersVariables(CustomSecretManager):  # type: ignore[misc]
        def sync_read_secret(self, secret_name: str, *args: Any, **options: Any) -> str | None:
            return _variables.get({}).get(secret_name, os.environ.get(secret_name))

        async def async_read_secret(self, secret_name: str, *args: Any, **options: Any) -> str | None:
            return self.sync_read_secret(secret_name)

    litellm._key_management_settings = KeyManagementSettings(hosted_keys=[], access_mode="read_only")
    litellm._key_management_system = KeyManagementSystem.CUSTOM
    litellm.secret_manager_client = CallersVariables()
    return litellm._key_management_settings
