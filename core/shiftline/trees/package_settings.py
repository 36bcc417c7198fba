"""The user's package-mirror, proxy and certificate settings, which set-up alone is given."""

import re
from dataclasses import replace
from pathlib import Path

from shiftline.sandbox.base import Command
from shiftline.secrets import Secrets

_VARIABLES = re.compile(
    r"(https?|all|no)_proxy|ssl_cert_(file|dir)|(requests|curl)_ca_bundle|node_extra_ca_certs|git_ssl_cainfo"
    r"|pip_(index_url|extra_index_url|find_links|no_index|trusted_host|cert|proxy|default_timeout|config_file)"
    r"|uv_(default_index|index|index_url|index_\w+|extra_index_url|find_links|native_tls|system_certs|http_timeout)"
    r"|(npm_config|yarn|yarn_npm|corepack_npm)_(registry|registry_server|cafile|strict_ssl)"
    r"|go(proxy|private|sumdb|nosumdb|flags)|cargo_(http_\w+|registries_\w+_index)|conda_channel_alias"
    r"|corepack_integrity_keys|poetry_(repositories_\w+_url|certificates_\w+_cert)|bundle_(mirror__\w+|ssl_ca_cert)",
    re.IGNORECASE,
)
HOME_FILES = (
    ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".npmrc", ".yarnrc", ".yarnrc.yml",
    ".cargo/config.toml", ".config/go/env", ".m2/settings.xml", ".gemrc", ".condarc",
)  # fmt: skip
# pip's cache cannot be used offline. uv would link every tree's files to its cache.
_CACHES = {"PIP_NO_CACHE_DIR": "1", "UV_LINK_MODE": "copy"}


def with_package_settings(command: Command, secrets: Secrets) -> Command:
    env = {name: value for name, value in secrets.environment.items() if _VARIABLES.fullmatch(name)}
    paths = [Path(word.removeprefix("file://")) for value in env.values() for word in value.split()]
    return replace(
        command,
        network=True,
        env={**_CACHES, **env},
        visible=tuple(
            {path.resolve() for path in paths if path.is_absolute() and not Path.home().is_relative_to(path)}
        ),
        home_files=tuple(name for name in HOME_FILES if (Path.home() / name).is_file()),
    )
