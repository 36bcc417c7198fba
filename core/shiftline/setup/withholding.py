"""Keeps the operator's credentials from commands that a model wrote, which run with the network."""

import re
from pathlib import Path

from shiftline.config import Config
from shiftline.environment.guessing import is_secret
from shiftline.sandbox.base import Command
from shiftline.sandbox.setup_files import setup_names_files
from shiftline.secrets import Secrets, without_login
from shiftline.setup.draft import SetupDraft
from shiftline.trees.downloads import with_package_settings

_CREDENTIAL = re.compile(
    r"""(?i)(auth(?!or)|token|passw|passphrase|secret|credential|api_?key)[\w-]*["']?\s*[=:>]|password\s+\S"""
    r"|://[^/\s]*@|/t/[\w-]{8,}|PRIVATE KEY|<httpHeaders>"
)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*")


class WithheldSecrets(Secrets):
    """Masks what a line's secrets mask. It gives out the settings for package mirrors, but no login among them."""

    withholds = True

    def __init__(self, real: Secrets) -> None:
        super().__init__()
        self._real = real

    @property
    def environment(self) -> dict[str, str]:
        plain = {name: without_login(value) for name, value in self._real.environment.items()}
        return {name: value for name, value in plain.items() if not (is_secret(name, value) or self.found_in(value))}

    def variable(self, name: str) -> str:
        return self.environment.get(name, "")

    def may_lend(self, path: Path) -> bool:
        if not path.is_file():
            return True
        text = _CERTIFICATE.sub("", path.read_text(errors="replace"))
        return not (_CREDENTIAL.search(text) or self.found_in(text))

    def _refresh(self) -> None:
        self._real._refresh()
        self._values = self._real._values


def sets_up_as_confirmed(draft: SetupDraft, config: Config, current: Config) -> bool:
    """Whether nothing that a model wrote can run in the draft's set-up."""
    ours, theirs = config.product, current.product
    if draft.files and setup_names_files(config):
        return False
    return (ours.setup, ours.env, config.toolchain) == (theirs.setup, theirs.env, current.toolchain)


def withheld_from(config: Config, secrets: Secrets) -> list[str]:
    """The variables and files that the config's set-up gets only once it is confirmed."""
    if not config.product.setup:
        return []
    full, plain = (with_package_settings(Command(""), given) for given in (secrets, WithheldSecrets(secrets)))
    names = sorted(name for name, value in full.env.items() if plain.env.get(name) != value)
    names += [f"~/{name}" for name in full.home_files if name not in plain.home_files]
    names += sorted(str(path) for path in full.visible if path not in plain.visible)
    return [*config.product.setup_secrets, *(f"the login in {name}" for name in names)]


def without_setup_secrets(config: Config) -> Config:
    """The config with each of `product.setup_secrets` as an empty variable."""
    product = config.product
    update = {"setup_secrets": [], "env": dict.fromkeys(product.setup_secrets, "") | product.env}
    return config.model_copy(update={"product": product.model_copy(update=update)})
