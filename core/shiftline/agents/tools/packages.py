"""The tool with which an agent, which has no network, looks up a package."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from pydantic import Field

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import AnyTool, Arguments, Name, from_root
from shiftline.agents.tools.tree import AgentTree
from shiftline.amounts import count
from shiftline.ecosystems.common.locks import Locked
from shiftline.ecosystems.common.packages import PLAIN_NAME
from shiftline.ecosystems.common.registries import Release
from shiftline.ecosystems.locks import is_small_step, lock_format, numbers
from shiftline.evidence.packages.vetting import LEAST_DAYS, age_in_days
from shiftline.trees.package_managers import locked_for, manager_for, versions_of
from shiftline.trees.registries import Asking, NoAnswer

_NEWEST = 8


class VersionsArguments(Arguments):
    """Look up a package: the version that the product has, and the later ones in its registry, with their ages."""

    name = "versions"
    package: Name = Field(max_length=214)
    manifest: Name = Field(description="The path of the file that lists it, or would.")


def versions_tool(tree: AgentTree) -> AnyTool:
    trees = tree.trees

    def use(given: VersionsArguments) -> str:
        config, mirror = trees.config, trees.mirror
        # Only the real base may decide where the look-up goes, whatever the agent's own files say.
        base = mirror.real_base(tree.commit)
        manifest = posixpath.normpath(from_root(given.manifest.strip()))
        if manifest not in mirror.listing(base):
            raise Rejected(f"{manifest} is not a file of the base branch.")
        manager = manager_for(config, mirror, base, manifest)
        name = given.package.strip()
        if not re.fullmatch(manager.names if manager else PLAIN_NAME, name, re.IGNORECASE | re.ASCII) or "[" in name:
            raise Rejected(f"`{name}` is not the name of a package in a registry.")
        path, on_base = locked_for(config, mirror, base, manifest)
        installed = versions_of(name, locked_for(config, mirror, tree.commit, manifest)[1])
        lines = [f"{path or manifest} has {name} {', '.join(one.version for one in installed)}."] if installed else []
        form = lock_format(path) if path else None
        if not (form and form.registry):
            return "\n".join([*lines, f"The line cannot ask a registry about the packages of {manifest}."])
        with trees.laid_out(base, base, tree.cancelled) as checkout:
            try:
                package = Locked(name, "", _source(name, on_base))
                releases = Asking(trees, checkout, tree.cancelled).releases(form.registry(), path, package)
            except NoAnswer as error:
                return "\n".join([*lines, f"The registry could not be asked: {error}"])
        return "\n".join([*(lines or [f"{path} does not have {name}."]), *_listing(releases, installed)])

    return VersionsArguments.tool(use, read_only=True)


def _source(name: str, packages: Sequence[Locked]) -> str:
    """The registry that the package is locked to, or else the one that most packages are."""
    sources = Counter(one.source for one in versions_of(name, packages) or packages if one.in_registry)
    return next((source for source, _ in sources.most_common(1)), "")


def _listing(releases: Mapping[str, Release], installed: Sequence[Locked]) -> list[str]:
    """The newest releases, and the newest small steps. Only numbers are passed on, since a registry's text is data."""
    usable = [version for version, release in releases.items() if numbers(version) and not release.withdrawn]
    usable.sort(key=lambda version: numbers(version) or (), reverse=True)
    if not usable:
        return ["The registry has no release of it."]
    current = installed[0].version if installed else ""
    later = [version for version in usable if (numbers(version) or ()) > (numbers(current) or ())]
    small = [version for version in later if is_small_step(current, version)]
    patches = [version for version in small if (numbers(version) or ())[:2] == (numbers(current) or ())[:2]]
    shown = {*later[:_NEWEST], *small[:_NEWEST], *patches[:_NEWEST]}
    lines = []
    for version in (version for version in later if version in shown):
        days = age_in_days(releases[version])
        step = "a patch" if version in patches else "a minor update" if version in small else "a major update"
        remarks = [step] if numbers(current) else []
        if days is not None:
            remarks.append(f"{count(days, 'day')} old" + (", which is very new" if days < LEAST_DAYS else ""))
        lines.append(f"{version}: {', '.join(remarks)}".removesuffix(": "))
    return (
        ["Later releases, newest first:" if installed else "Releases, newest first:", *lines]
        if lines
        else ["That is the newest."]
    )
