"""Proposes set-up and checks for Maven and Gradle.

Both download plugins and test runners only when a task first needs them. So set-up runs the checks' own tasks once,
lets tests fail, and removes what was built.
"""

import posixpath
import re
import shlex

from shiftline.ecosystems.common.effects import ships
from shiftline.ecosystems.common.project import Kind, Project
from shiftline.shell.calls import Call, quoted, without
from shiftline.shell.paths import join, upwards

_MAVEN = ("mvn", "mvnw")
_GRADLE = ("gradle", "gradlew")
_MAVEN_LINT = r"(checkstyle|spotless|pmd|spotbugs|fmt):check"
_GRADLE_LINT = r"spotlessCheck|checkstyle\w+|ktlintCheck|detekt|pmd\w+|lint"


def plan(project: Project) -> None:
    project.tools.append("java")
    used = [call.program for call in project.calls if call.program in (*_MAVEN, *_GRADLE)]
    has_gradle = bool(project.matching(r"(build|settings)\.gradle(\.kts)?"))
    if project.has("pom.xml") and not (has_gradle and used and not set(used) & set(_MAVEN)):
        _maven(project)
    else:
        _gradle(project)
    project.tests.append("**/src/test/**")


def _program(project: Project, root: str, wrapper: str, installed: str) -> str:
    if join(root, wrapper) in project.files:
        return f"./{wrapper}"
    project.tools.append(installed)
    return installed


def _maven(project: Project) -> None:
    root = project.folder
    while root and "<module>" in project.files.text(join(parent := _parent_with(project, root), "pom.xml")):
        root = parent
    mvn = f"{_program(project, root, 'mvnw', 'mvn')} -B"
    if root != project.folder:
        mvn += f" -pl {shlex.quote(posixpath.relpath(project.folder, root or '.'))} -am"
    goals: dict[Kind, tuple[str, Call | None]] = {}
    for call in (call for call in project.calls if call.program in _MAVEN):
        if lint := [goal for goal in call.operands if re.fullmatch(_MAVEN_LINT, goal)]:
            goals.setdefault("lint", (quoted(lint), call))
        if re.search(r"-D ?(skipTests|maven\.test\.skip)(?!=false)", str(call)) or "deploy" in call.operands:
            continue
        if {"verify", "install", "integration-test"} & set(call.operands):
            goals["tests"] = ("verify", call)
        elif {"test", "package"} & set(call.operands):
            goals.setdefault("tests", ("test", call))
    project.understood += [call for call in project.calls if call.program in _MAVEN and "compile" in str(call)]
    goals.setdefault("tests", ("test", None))
    steps = [f"{mvn} -q clean {goals['tests'][0]} -Dmaven.test.failure.ignore=true"]
    if "lint" in goals:
        steps.append(f"{mvn} -q --fail-never {goals['lint'][0]}")
    project.add_setup(" && ".join([*steps, f"{mvn} -q clean"]), root)
    for kind, (goal, origin) in goals.items():
        project.add_check(kind, f"{mvn} --offline {goal}", origin, root)


def _parent_with(project: Project, folder: str) -> str:
    return next((up for up in upwards(folder)[1:] if join(up, "pom.xml") in project.files), "")


def _gradle(project: Project) -> None:
    settings = project.files.nearest(project.folder, "settings.gradle", "settings.gradle.kts")
    root = posixpath.dirname(settings) if settings else project.folder
    gradle = f"{_program(project, root, 'gradlew', 'gradle')} --no-daemon --no-build-cache"
    if root != project.folder:
        gradle += f" -p {shlex.quote(posixpath.relpath(project.folder, root or '.'))}"
    tasks: dict[Kind, tuple[list[str], Call | None]] = {}
    for call in (call for call in project.calls if call.program in _GRADLE):
        words = without(call.args, valued="-x|--exclude-task|-p|--tests")
        named = [word for word in words if not word.startswith("-") and not ships(word)]
        if lint := [task for task in named if re.fullmatch(_GRADLE_LINT, task)]:
            tasks.setdefault("lint", (lint, call))
        # `build` is `check` and packaging.
        tests = [
            "check" if task == "build" else task for task in named if re.fullmatch(r"build|check|\w*[tT]est", task)
        ]
        if tests and not re.search(r"(-x|--exclude-task) (test|check)", str(call)):
            tasks.setdefault("tests", (list(dict.fromkeys(tests)), call))
    tasks.setdefault("tests", (["test"], None))
    everything = quoted(task for names, _ in tasks.values() for task in names)
    project.add_setup(f"({gradle} --continue {everything} || {gradle} testClasses) && {gradle} clean", root)
    for kind, (names, origin) in tasks.items():
        project.add_check(kind, f"{gradle} --offline {quoted(names)}", origin, root)
