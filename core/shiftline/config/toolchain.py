"""`[toolchain]`: the versions of the languages that the line installs for the product."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator
from pydantic_core import PydanticCustomError

from shiftline.config.values import Table

_VERSION = r"\d{1,4}(\.\d{1,8}){0,3}"


def _version(value: object) -> str:
    if isinstance(value, float):
        raise PydanticCustomError("string_type", 'put the version in quotes, as in "3.10". Without them it is 3.1.')
    if not re.fullmatch(_VERSION, str(value), re.ASCII):
        raise ValueError(f'`{value}` is not a version such as "24", "3.13" or "3.13.2".')
    return str(value)


def _package(spec: str) -> str:
    if not re.fullmatch(rf"[a-z0-9][a-z0-9_.-]*(={_VERSION})?", spec, re.ASCII) or spec.endswith((".conda", ".bz2")):
        raise ValueError(f'`{spec}` is not a package of conda-forge such as "libvips" or "libpq=17".')
    return spec


RuntimeVersion = Annotated[str, BeforeValidator(_version)]


class ToolchainSettings(Table):
    """Installed without root, and shared between vaults. A language that is left out comes from this machine."""

    python: RuntimeVersion | None = None  # Such as "3.13", which means the newest 3.13.x at its first install
    node: RuntimeVersion | None = None  # With npm
    ruby: RuntimeVersion | None = None  # With Bundler and a C compiler
    php: RuntimeVersion | None = None  # Without Composer, which set-up fetches
    go: RuntimeVersion | None = None  # It never switches to another version by itself
    java: RuntimeVersion | None = None  # OpenJDK
    packages: list[Annotated[str, AfterValidator(_package)]] = []  # More from conda-forge, such as "libvips"

    @property
    def versions(self) -> dict[str, str]:
        return self.model_dump(exclude={"packages"}, exclude_none=True)
