"""The product's `[toolchain]`, as prefixes to install and as variables for its commands."""

import shutil
from collections.abc import Callable

from shiftline.config.toolchain import ToolchainSettings
from shiftline.ecosystems import RUNTIMES
from shiftline.ecosystems.protocol import C_COMPILER
from shiftline.sandbox.prefixes import installed_prefix, packages_in, prefix_of
from shiftline.sandbox.visible import SYSTEM_PATH
from shiftline.secrets import Secrets


def toolchain_sets(toolchain: ToolchainSettings) -> dict[str, tuple[str, ...]]:
    """The conda specs of each prefix, by the name of its language, in their order on PATH.

    A prefix for each language can be shared by more products, and keeps their libraries from conflicting.
    """
    versions = toolchain.versions
    runtimes = [runtime for name, runtime in RUNTIMES.items() if name in versions]
    sets = {runtime.name: (f"{runtime.package}={versions[runtime.name]}", *runtime.beside) for runtime in runtimes}
    if toolchain.packages:
        # A native package finds headers and libraries only in the prefix of its own runtime.
        first = next(iter(sets), "packages")
        sets[first] = (*sets.get(first, ()), *toolchain.packages)
    if any(runtime.compiles for runtime in runtimes) and not _host_has_compiler():
        sets["compiler"] = C_COMPILER
    return sets


def toolchain_variables(toolchain: ToolchainSettings) -> dict[str, str]:
    sets = toolchain_sets(toolchain)
    return {
        variable: value.format(prefix=prefix_of(sets[name]), version=version)
        for name, version in toolchain.versions.items()
        for variable, value in RUNTIMES[name].env.items()
    }


def installed_toolchain(
    toolchain: ToolchainSettings, secrets: Secrets, cancelled: Callable[[], bool] = lambda: False
) -> dict[str, list[str]]:
    """The exact packages of each prefix. What is missing is installed first."""
    sets = toolchain_sets(toolchain)
    return {name: packages_in(installed_prefix(specs, secrets, cancelled)) for name, specs in sets.items()}


def exact_versions(
    toolchain: ToolchainSettings, secrets: Secrets, cancelled: Callable[[], bool] = lambda: False
) -> ToolchainSettings:
    """`toolchain` with each language at the version that is installed here, such as 3.13.2 for 3.13."""
    installed = installed_toolchain(toolchain, secrets, cancelled)
    exact = {
        name: version
        for name in toolchain.versions
        for package, version, _ in map(str.split, installed[name])
        if package == RUNTIMES[name].package
    }
    return toolchain.model_copy(update=exact)


def _host_has_compiler() -> bool:
    """The host's compiler is preferred, since it also finds the libraries that the host has."""
    return all(shutil.which(program, path=":".join(SYSTEM_PATH)) for program in ("cc", "c++", "make"))
