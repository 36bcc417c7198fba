"""The user's package-mirror, proxy and certificate settings, which set-up alone is given."""

import re
from dataclasses import replace
from pathlib import Path

from shiftline.ecosystems import any_of, every
from shiftline.sandbox.base import Command
from shiftline.secrets import Secrets

_FOR_ANY_TOOL = r"(https?|all|no)_proxy|ssl_cert_(file|dir)|(requests|curl)_ca_bundle|git_ssl_cainfo"
_VARIABLES = re.compile(any_of(lambda ecosystem: ecosystem.packages.downloads.variables, _FOR_ANY_TOOL), re.IGNORECASE)
_HOME_FILES = every(lambda ecosystem: ecosystem.packages.downloads.home_files)
_ENV = dict(every(lambda ecosystem: ecosystem.packages.downloads.env.items()))


def with_package_settings(command: Command, secrets: Secrets) -> Command:
    env = {name: value for name, value in secrets.environment.items() if _VARIABLES.fullmatch(name)}
    paths = [Path(word.removeprefix("file://")) for value in env.values() for word in value.split()]
    return replace(
        command,
        network=True,
        env={**_ENV, **env},
        visible=tuple(
            {path.resolve() for path in paths if path.is_absolute() and not Path.home().is_relative_to(path)}
        ),
        home_files=tuple(name for name in _HOME_FILES if (Path.home() / name).is_file()),
    )
