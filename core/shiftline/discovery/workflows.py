"""Reads the commands that CI runs on a push or a pull request: GitHub Actions, GitLab CI, CircleCI and Travis."""

import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from shiftline.discovery.services import Container, variables_in
from shiftline.ecosystems import every
from shiftline.ecosystems.common.product_files import ProductFiles, items, strings, table
from shiftline.ecosystems.versions import ActionUse
from shiftline.shell.calls import UNKNOWN, Call, parse
from shiftline.shell.paths import join

_TRIGGERS = {"push", "pull_request", "pull_request_target", "merge_group", "workflow_call"}
_OTHER_PLATFORM = re.compile(r"windows|macos|nightly", re.IGNORECASE)
_NOT_A_CHECK = re.compile(
    r"(?<![a-z])(deploy|publish|release|pages|autofix|bench|fuzz|codeql|codspeed|docs?(?![a-z])|documentation)"
)
_CHECK_WORD = re.compile(r"test|lint|check|\bci\b")
_MOST_COMBINATIONS = 24
# Actions that run a check themselves, with the command that each stands for. Braces name the action's inputs.
_ACTIONS = {
    "nick-fields/retry": "{command}",
    "nick-invision/retry": "{command}",
    "coactions/setup-xvfb": "{run}",
    **dict(every(lambda ecosystem: ecosystem.discovery.actions.items())),
}


@dataclass
class Workflows:
    """`unknown` says what CI does that could not be read."""

    calls: list[Call] = field(default_factory=list)
    actions: list[ActionUse] = field(default_factory=list)
    services: list[Container] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    @contextmanager
    def in_job(self, job: str) -> Iterator[None]:
        """Mark the calls and services that are added meanwhile as this job's."""
        calls, services = len(self.calls), len(self.services)
        yield
        self.calls[calls:] = [replace(call, job=job) for call in self.calls[calls:]]
        self.services[services:] = [replace(service, job=job) for service in self.services[services:]]


def read_workflows(files: ProductFiles) -> Workflows:
    found = Workflows()
    paths = files.matching(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
    for path in sorted(paths, key=lambda path: not re.search(r"/(ci|tests?|main)\.", path)):
        _GitHubWorkflow(files, path, found).read()
    for read in (_gitlab, _circleci, _travis):
        if not found.calls:
            read(files, found)
    for path in files.matching(r"Jenkinsfile|azure-pipelines\.yml|bitbucket-pipelines\.yml|\.buildkite/pipeline\.yml"):
        found.unknown.append(f"{path} was not read. Compare its steps with the checks.")
    return found


def _is_check(name: str) -> bool:
    return bool(_CHECK_WORD.search(name.lower())) or not _NOT_A_CHECK.search(name.lower())


@dataclass
class _GitHubWorkflow:
    files: ProductFiles
    path: str
    found: Workflows

    def read(self) -> None:
        workflow = self.files.yaml(self.path)
        on = workflow.get("on")
        triggers = set(on if isinstance(on, dict) else strings(on))
        if "tags" in table(on, "push") and not {"branches", "branches-ignore"} & set(table(on, "push")):
            triggers.discard("push")
        if not triggers & _TRIGGERS:
            return
        is_for_checks = _is_check(self.path.rpartition("/")[2])
        for name, job in table(workflow, "jobs").items():
            if _is_check(name) and (is_for_checks or _CHECK_WORD.search(name)):
                with self.found.in_job(f"{self.path} {name}"):
                    self._job(workflow, table(job))

    def _job(self, workflow: dict[str, Any], job: dict[str, Any]) -> None:
        if _is_skipped(job) or _OTHER_PLATFORM.search(str(job.get("runs-on"))):
            return
        if (uses := str(job.get("uses", "./"))) and not uses.startswith("./"):
            self.found.unknown.append(f"{self.path} calls {uses.partition('@')[0]}, which is in another repository.")
        defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
        for matrix in _combinations(table(job, "strategy", "matrix")):
            known = dict(matrix)
            for name, given in table(workflow, "on", "workflow_call", "inputs").items():
                known[f"inputs.{name}"] = str(table(given).get("default", UNKNOWN))
            env = _environment(table(workflow, "env") | table(job, "env"), known)
            self._services(job, env, known)
            self._steps(items(job.get("steps")), str(defaults.get("working-directory", "")), env, known)

    def _services(self, job: dict[str, Any], env: dict[str, str], known: dict[str, str]) -> None:
        scope = known | {f"env.{name}": value for name, value in env.items()}
        job_env = dict(env)
        for step in items(job.get("steps")):
            job_env |= _environment(table(step, "env"), scope)
        for name, given in table(job, "services").items():
            image = _filled(str(table(given).get("image", given)), scope)
            own = _environment(table(given, "env"), scope)
            ports = [_filled(port, scope) for port in strings(table(given).get("ports"))]
            if image and not image.startswith(UNKNOWN):
                self.found.services.append(Container(name, image, own, ports, self.path, job_env))

    def _steps(self, steps: list[Any], folder: str, env: dict[str, str], known: dict[str, str], depth: int = 0) -> None:
        is_on_artifact = False
        checkout = ""
        for step in map(table, steps):
            step_env = env | _environment(table(step, "env"), known)
            scope = known | {f"env.{name}": value for name, value in step_env.items()}
            if _is_skipped(step) or _is_false(str(step.get("if", "")), scope):
                continue
            inputs = {name: _filled(str(value), scope) for name, value in table(step, "with").items()}
            action, _, version = str(step.get("uses", "")).partition("@")
            if "toolchain" in action and "nightly" in version + inputs.get("toolchain", ""):
                return
            self.found.actions.append(ActionUse(action, inputs, self.path))
            if action == "actions/checkout" and "repository" not in inputs:
                checkout = join("", inputs.get("path", ""))
            if action.startswith("./") and depth < 3:
                self._local_action(action, inputs, step_env, depth)
            script = _filled(str(step.get("run", "")), scope) or _action_script(action, inputs)
            where = _filled(str(step.get("working-directory", inputs.get("working-directory", folder))), scope)
            # After a built package is downloaded, variables point the tools at it and not at the checkout.
            is_on_artifact = is_on_artifact or action == "actions/download-artifact"
            passed = {} if is_on_artifact else self._without_constants(step_env, script)
            for call in parse(script, Call(folder=join("", where), env=passed, source=self.path)):
                placed = replace(call, folder=_from_checkout(call.folder, checkout))
                if placed not in self.found.calls:
                    self.found.calls.append(placed)

    def _without_constants(self, env: dict[str, str], script: str) -> dict[str, str]:
        """`env` without the variables that only the workflow's own expressions read, which are not for the tools."""
        constants = set(re.findall(r"\benv\.(\w+)", self.files.text(self.path)))
        return {name: value for name, value in env.items() if name not in constants or name in script}

    def _local_action(self, folder: str, inputs: dict[str, str], env: dict[str, str], depth: int) -> None:
        action = self.files.yaml(join(folder, "action.yml")) or self.files.yaml(join(folder, "action.yaml"))
        defaults = {name: str(table(given).get("default", "")) for name, given in table(action, "inputs").items()}
        known = {f"inputs.{name}": value for name, value in (defaults | inputs).items()}
        self._steps(items(table(action, "runs").get("steps")), "", env, known, depth + 1)


def _from_checkout(folder: str, checkout: str) -> str:
    """`folder` from the repository's root, for a job that checks the product out into the folder `checkout`."""
    return join("", posixpath.relpath(f"/{folder}", f"/{checkout}")) if checkout else folder


def _action_script(action: str, inputs: Mapping[str, str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda match: inputs.get(match[1], ""), _ACTIONS.get(action, ""))


def _is_skipped(step: dict[str, Any]) -> bool:
    """Whether a job or step may fail, is for another platform, or runs only for a release or after a failure."""
    condition = str(step.get("if", ""))
    special = re.search(r"windows|macos|nightly|refs/tags|failure\(\)|^false$", condition, re.IGNORECASE)
    is_required = "!" not in condition and "||" not in condition
    return step.get("continue-on-error") == "true" or (bool(special) and is_required)


def _is_false(condition: str, known: Mapping[str, str]) -> bool:
    """Whether a comparison that the condition needs is false for this entry of the matrix."""
    if "||" in condition or "!(" in condition:
        return False
    comparisons = re.findall(r"(matrix\.[\w.-]+)\s*([=!])=\s*'([^']*)'", condition)
    return any((known.get(name, "") == value) != (sign == "=") for name, sign, value in comparisons)


def _combinations(matrix: dict[str, Any]) -> list[dict[str, str]]:
    """The matrix's entries for Linux and stable toolchains, as values by expression."""
    axes = {
        name: [value for value in items(axis) if not _OTHER_PLATFORM.search(str(value))]
        for name, axis in matrix.items()
        if name not in ("include", "exclude")
    }
    rows = itertools.islice(itertools.product(*axes.values()), _MOST_COMBINATIONS)
    entries = [dict(zip(axes, row, strict=True)) for row in rows]
    included = [entry for entry in map(table, items(matrix.get("include"))) if not _OTHER_PLATFORM.search(str(entry))]
    if included and not axes:
        entries = []
    extended = []
    for entry in entries:
        fitting = (extra for extra in included if all(entry.get(key, value) == value for key, value in extra.items()))
        extended.append(entry | next(fitting, {}))
    return [dict(_flat("matrix", entry)) for entry in [*extended, *included[:_MOST_COMBINATIONS]]]


def _flat(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(f"{name}.{key}", inner)
    else:
        yield name, UNKNOWN if "${{" in str(value) else str(value)


def _environment(env: dict[str, Any], known: Mapping[str, str]) -> dict[str, str]:
    return {name: _filled(value, known) for name, value in env.items() if isinstance(value, str)}


def _filled(text: str, known: Mapping[str, str]) -> str:
    """Replace each expression that is a name, or alternatives joined by `||`."""

    def value_of(match: re.Match[str]) -> str:
        for term in map(str.strip, match[1].split("||")):
            if re.fullmatch(r"'[^']*'", term):
                return term[1:-1]
            if term == "github.workspace":
                return "."
            if known.get(term):
                return known[term]
            if not re.fullmatch(r"(matrix|env|inputs)\.[\w.-]+", term):
                return UNKNOWN
        return ""

    return re.sub(r"\$\{\{(.*?)\}\}", value_of, text, flags=re.DOTALL)


def _gitlab(files: ProductFiles, found: Workflows) -> None:
    path = ".gitlab-ci.yml"
    config = files.yaml(path)
    if "include" in config:
        found.unknown.append(f"The files that {path} includes were not read.")
    for name, own in config.items():
        job = {key: config[key] for key in ("before_script", "services") if key in config} | table(config, "default")
        for parent in strings(table(own).get("extends")):
            job |= table(config, parent)
        job |= table(own, "<<") | table(own)
        optional = job.get("when") == "manual" or job.get("allow_failure") == "true" or "environment" in job
        if name.startswith(".") or "script" not in job or optional or not _is_check(f"{name} {job.get('stage', '')}"):
            continue
        lines = [line for key in ("before_script", "script") for part in items(job.get(key)) for line in strings(part)]
        env = _environment(table(config, "variables") | table(job, "variables"), {})
        found.calls += parse("\n".join(lines), Call(env=env, source=path, job=name))
        for service in items(job.get("services")):
            if "$" not in (image := str(table(service).get("name", service))).partition(":")[0]:
                alias = str(table(service).get("alias", image.partition(":")[0].replace("/", "-")))
                own = env | variables_in(table(service, "variables"))
                found.services.append(Container(alias, image, own, [], path, env, name))


def _circleci(files: ProductFiles, found: Workflows) -> None:
    path = ".circleci/config.yml"
    for name, job in table(files.yaml(path), "jobs").items():
        for step in items(table(job).get("steps")) if _is_check(name) else ():
            script = table(step, "run").get("command") or table(step).get("run", "")
            found.calls += parse(re.sub(r"<<.*?>>", UNKNOWN, "\n".join(strings(script))), Call(source=path))


def _travis(files: ProductFiles, found: Workflows) -> None:
    config = files.yaml(".travis.yml")
    lines = [line for key in ("install", "script") for line in strings(config.get(key))]
    found.calls += parse("\n".join(lines), Call(source=".travis.yml"))
