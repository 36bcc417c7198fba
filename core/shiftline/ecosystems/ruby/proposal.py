"""Proposes set-up with Bundler, and the checks that it runs."""

import re

from shiftline.ecosystems.common.effects import ships
from shiftline.ecosystems.common.project import Kind, Project
from shiftline.shell.calls import Call, quoted, without

_TOOLS: dict[str, Kind] = {"rspec": "tests", "rubocop": "lint", "standardrb": "lint", "srb": "types", "steep": "types"}
_TASKS: dict[Kind, str] = {"tests": r"(test|spec)\w*(:(?!system)\w+)?|default|ci", "lint": r"rubocop|lint|standard"}
_REWRITING = r"-[aAx]|--auto-?correct(-all)?|--fix(-layout)?"


def plan(project: Project) -> None:
    project.tools.append("bundle")
    project.add_setup("bundle config set --local path vendor/bundle && bundle install")
    for call in project.calls:
        _from_ci(project, call)
    if not project.checks_for("tests"):
        if not project.checks and project.has(".rubocop.yml") and "rubocop" in project.text("Gemfile", "Gemfile.lock"):
            project.add_check("lint", "bundle exec rubocop")
        _tests_from_manifests(project)
    project.tests += ["**/*_spec.rb", "**/*_test.rb"]


def _from_ci(project: Project, call: Call) -> None:
    if call.program in _TOOLS:
        args = without(call.args, _REWRITING, "-f|--format|-o|--out")
        project.add_check(_TOOLS[call.program], quoted(["bundle", "exec", call.program, *args]), call)
    elif call.program in ("rake", "rails") and not any(map(ships, call.operands)):
        start = ["bin/rails"] if call.program == "rails" and project.has("bin/rails") else ["bundle", "exec", "rake"]
        if not call.operands and call.program == "rake":
            project.add_check("tests", quoted(start), call)
        for kind, pattern in _TASKS.items():
            if tasks := [task for task in call.operands if re.fullmatch(pattern, task)]:
                prepare = [task for task in call.operands if kind == "tests" and task.startswith("compile")]
                project.add_check(kind, quoted([*start, *prepare, *tasks]), call)
                if kind == "tests" and (left := [task for task in call.operands if task.startswith("db:")]):
                    project.unknown.append(f"CI runs `{' '.join(left)}` before the tests. Set product.migrate.")


def _tests_from_manifests(project: Project) -> None:
    if project.has(".rspec") or project.matching(r"spec/.*_spec\.rb"):
        project.add_check("tests", "bundle exec rspec")
    elif project.has("bin/rails"):
        project.add_check("tests", "bin/rails test")
    elif project.has("Rakefile") and project.matching(r"(test|spec)/.*\.rb"):
        task = "spec" if re.search(r"[:\"']spec\b", project.text("Rakefile")) else "test"
        project.add_check("tests", f"bundle exec rake {task}")
