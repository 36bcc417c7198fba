"""Finds the product's projects, lets each ecosystem plan its own, and says what is left over."""

import posixpath
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from shiftline.discovery.follow import followed
from shiftline.discovery.services import Container
from shiftline.discovery.toolchains import provided_by
from shiftline.discovery.workflows import Workflows, read_workflows
from shiftline.ecosystems import ECOSYSTEMS, PACKAGE_PROGRAMS, any_of
from shiftline.ecosystems.common.effects import side_effect
from shiftline.ecosystems.common.product_files import ProductFiles
from shiftline.ecosystems.common.project import Project, shortened
from shiftline.ecosystems.protocol import Discovery, Ecosystem
from shiftline.ecosystems.versions import NamedVersion, version_wanted
from shiftline.shell.calls import Call, quoted, without
from shiftline.shell.make import Makefile
from shiftline.shell.paths import join, upwards

_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\.[^/]+|docs?|website|examples?|samples?|demos?|bench\w*|fuzz|tests?|testdata|fixtures|vendor[\w-]*"
    r"|third_party|node_modules|playground|templates?|scripts|tools|requirements)(/|$)"
)
# Commands that prepare CI's machine or report on a run. Nobody expects them to be checks.
_ROUTINE = re.compile(
    r"(echo|printf|cat|ls|pwd|mkdir|rm|mv|cp|ln|touch|chmod|set|source|\.|exit|true|false|:|test|\[|sleep|which|tar"
    r"|unzip|tee|sed|grep|find|git|gh|sudo|apt|apt-get|brew|curl|wget|popd|codecov|coveralls|printenv|jq|\S*\$\S*"
    rf"|{any_of(lambda ecosystem: ecosystem.discovery.routine)}|({PACKAGE_PROGRAMS}) (-\S+ )*"
    r"(ci|i|install|add|update|config|env|get|mod|require|remove|version|self|cache|clean|store|info|why|ls|list|show"
    r"|set))( |$)"
)
_MOST_PROJECTS = 8
_MOST_LEFT_OVER = 6


@dataclass
class Survey:
    """`sources` gives, for each check, the CI file that it was read from, or `manifests`.

    `toolchain` has the version of each language that is to be installed. `services` and `calls` are all of CI's.
    """

    projects: list[Project] = field(default_factory=list)
    checks: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    toolchain: dict[str, NamedVersion] = field(default_factory=dict)
    services: list[Container] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


def survey(files: ProductFiles, folder: str) -> Survey:
    workflows = read_workflows(files)
    calls = [inner for call in workflows.calls for inner in followed(files, call) if _is_about_product(files, inner)]
    places = [
        (ecosystem, place) for ecosystem in ECOSYSTEMS for place in _folders(files, ecosystem.discovery, folder, calls)
    ]
    if not places:
        places = [
            (ecosystem, folder) for ecosystem in ECOSYSTEMS if files.matching(ecosystem.discovery.lone_tests, folder)
        ]
    found = Survey(services=workflows.services, calls=calls, unknown=list(workflows.unknown))
    if left_out := [place for _, place in places[_MOST_PROJECTS:]]:
        found.unknown.append(f"Nothing is proposed for {', '.join(left_out)}. Use --folder for a vault per project.")
    planned: list[tuple[str, Project]] = []
    languages: list[str] = []
    for ecosystem, place in places[:_MOST_PROJECTS]:
        own = [call for call in calls if call.folder == place]
        project = Project(files, place, own, partial(followed, files), is_alone=len(places) == 1)
        wanted = _version_for(ecosystem, project, workflows)
        project.has_toolchain = bool(wanted or (ecosystem.runtime and ecosystem.runtime.name in found.toolchain))
        ecosystem.discovery.plan(project)
        if project.checks or project.is_alone:
            if ecosystem.runtime:
                languages.append(ecosystem.runtime.name)
                _add_toolchain(found, ecosystem.runtime.name, wanted)
            planned.append((ecosystem.name if place == folder else posixpath.basename(place), project))
    if not any(project.checks_for("tests") for _, project in planned):
        planned.append(("make", _own_test_command(files, folder, workflows.calls)))
    for label, project in planned:
        found.projects.append(project)
        found.unknown += project.unknown
        _name_checks(found, project, label, is_ambiguous=len(planned) > 1 and project.folder != folder)
    found.unknown += [
        f"No version of {name} is named, so this machine's is used. To have one installed, set toolchain.{name}."
        for name in dict.fromkeys(languages)
        if name not in found.toolchain
    ]
    found.unknown += _gaps(found, [call for call in calls if folder in upwards(call.folder)])
    return found


def _version_for(ecosystem: Ecosystem, project: Project, workflows: Workflows) -> NamedVersion | None:
    """The version to install. There is none if the product names none and this machine has the language."""
    if not (runtime := ecosystem.runtime):
        return None
    wanted = version_wanted(runtime, project.files, project.folder, workflows.actions)
    return wanted or (None if shutil.which(ecosystem.packages.runtime) else NamedVersion(runtime.usual, ""))


def _add_toolchain(found: Survey, name: str, wanted: NamedVersion | None) -> None:
    earlier = found.toolchain.get(name)
    if wanted and not (earlier and earlier.source):
        found.toolchain[name] = wanted
    elif wanted and earlier and wanted.source and wanted.version != earlier.version:
        found.unknown.append(
            f"{wanted.source} wants {name} {wanted.version}, but a vault has one version: {earlier.version}, "
            f"from {earlier.source}. Use --folder for a vault per project."
        )


def _is_about_product(files: ProductFiles, call: Call) -> bool:
    """False for a CI command that prints a version, or runs in a folder that the product does not have."""
    return call.args[-1:] not in (("--version",), ("-version",)) and bool(files.matching(".+", call.folder))


def _folders(files: ProductFiles, discovery: Discovery, folder: str, calls: list[Call]) -> list[str]:
    """The project folders: `folder` if it has a manifest, plus those below that CI uses; else the nearest below."""
    manifests = files.matching(rf"(.*/)?({discovery.marker})", folder)
    inside = [place for place in dict.fromkeys(map(posixpath.dirname, manifests)) if not _NOT_THE_PRODUCT.search(place)]
    in_ci = {call.folder for call in calls}
    if "" in inside:
        below = [join(folder, place) for place in inside if place]
        return [folder, *(place for place in below if place in in_ci and not discovery.covers(files, folder, place))]
    outermost = [place for place in inside if not set(upwards(place)[1:]) & set(inside)]
    is_bare = not any(files.matching(other.discovery.marker, folder) for other in ECOSYSTEMS)
    deepest = 1 if is_bare else 0
    return [join(folder, place) for place in outermost if place.count("/") <= deepest or join(folder, place) in in_ci]


def _own_test_command(files: ProductFiles, folder: str, calls: list[Call]) -> Project:
    """For a product in no known ecosystem: the make target or script that runs its tests."""
    project = Project(files, folder, [], partial(followed, files))
    targets = [
        Call(("make", name), folder)
        for name in ("test", "check")
        if name in Makefile(files.paths, files.text, folder).rules
    ]
    for call in [*(call for call in calls if call.folder == folder), *targets]:
        is_own = call.program in ("make", "sh", "bash") or join(folder, call.words[0]) in files
        if is_own and re.search(r"(?<![a-z])(tests?|check)(?![a-z])", str(call)):
            inner = list(followed(files, call))
            if reason := next(filter(None, map(side_effect, [call, *inner])), ""):
                project.leave_out(call, f"it {reason}")
                continue
            project.add_check("tests", quoted(without(call.words)), call if call.source else None)
            project.understood += inner
            break
    return project


def _name_checks(found: Survey, project: Project, label: str, *, is_ambiguous: bool) -> None:
    """Name each check for its kind, after the folder or the ecosystem where the kind alone is ambiguous."""
    prefix = label if is_ambiguous or any(check.kind in found.checks for check in project.checks) else ""
    for check in project.checks:
        stem = re.sub(r"[^\w-]", "-", f"{prefix}-{check.kind}") if prefix else check.kind
        name, number = stem, 1
        while name in found.checks:
            number += 1
            name = f"{stem}-{number}"
        found.checks[name] = check.command
        found.sources[name] = check.source or "manifests"


def _gaps(found: Survey, calls: list[Call]) -> Iterator[str]:
    tests = [check for project in found.projects for check in project.checks_for("tests")]
    if not tests:
        yield "No command that runs the tests was found."
    elif not any(check.source for check in tests):
        yield "No test command was found in CI, so it is a guess from the manifests."
    for tool in dict.fromkeys(tool for project in found.projects for tool in project.tools):
        if tool not in provided_by(found.toolchain) and not shutil.which(tool):
            yield f"`{tool}` is not installed here. Install it, and `shiftline doctor` will say if it needs settings."
    understood = {(call.folder, call.words) for project in found.projects for call in project.understood}
    left = [
        f"`{shortened(call)}`"
        for call in calls
        if (call.folder, call.words) not in understood and not _ROUTINE.match(" ".join([call.program, *call.args]))
    ]
    if left := list(dict.fromkeys(left)):
        more = f" and {len(left) - _MOST_LEFT_OVER} more" if len(left) > _MOST_LEFT_OVER else ""
        yield f"CI also runs these, which are not checks here: {', '.join(left[:_MOST_LEFT_OVER])}{more}."
