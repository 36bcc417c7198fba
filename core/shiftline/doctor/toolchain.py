"""Installs `[toolchain]`, and says which version of each language the product's commands really get."""

from collections.abc import Iterator
from pathlib import Path

from shiftline.config import CONFIG_NAME
from shiftline.doctor import progress
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.ecosystems import ECOSYSTEMS
from shiftline.sandbox.prefixes import NotInstalled, installed_prefix
from shiftline.sandbox.toolchain import exact_versions, toolchain_sets
from shiftline.trees.making import Trees


def try_toolchain(trees: Trees) -> Iterator[Diagnosis]:
    sandbox = trees.sandbox
    toolchain = sandbox.config.toolchain
    sets = toolchain_sets(toolchain)
    prefixes: dict[str, Path] = {}
    for name, specs in sets.items():
        progress.starting(f"toolchain {name} {toolchain.versions.get(name, '')}")
        try:
            prefixes[name] = installed_prefix(specs, sandbox.secrets)
        except NotInstalled as error:
            yield Diagnosis("toolchain", "failed", str(error))
    if len(prefixes) < len(sets):
        return
    versions = exact_versions(toolchain, sandbox.secrets).versions
    for ecosystem in ECOSYSTEMS:
        if ecosystem.runtime and (name := ecosystem.runtime.name) in versions:
            program = ecosystem.packages.runtime
            result = sandbox.try_out(f"command -v {program} && {program} {ecosystem.runtime.print_version}")
            if not result.ok:
                yield Diagnosis("toolchain", "failed", f"{name} {versions[name]} does not start here.", str(result))
            elif not result.output.startswith(f"{prefixes[name]}/"):
                text = f"`{program}` is {result.output.splitlines()[0]}, not {name} {versions[name]}."
                yield Diagnosis("toolchain", "failed", text, f"Look for PATH under [product.env] in {CONFIG_NAME}.")
            else:
                yield Diagnosis("toolchain", "ok", f"{name} {versions[name]}")
    if toolchain.packages:
        yield Diagnosis("toolchain", "ok", f"installed {', '.join(toolchain.packages)}")
