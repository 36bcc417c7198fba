"""Node's checks. They are the product's own scripts wherever those only read."""

import re
from collections.abc import Iterator
from dataclasses import replace

from shiftline.ecosystems.common.effects import ships, side_effect
from shiftline.ecosystems.common.product_files import table
from shiftline.ecosystems.common.project import HOST, Kind, Project, Site, within
from shiftline.ecosystems.node import MANAGERS
from shiftline.ecosystems.node.install import Installer, add_install, installer_of
from shiftline.ecosystems.node.scripts import Scripts, members_of
from shiftline.shell.calls import Call, parse, quoted, without
from shiftline.shell.paths import join

_TOOLS: dict[Kind, str] = {
    "tests": r"vitest|jest|_?mocha|ava|tap|tape|uvu|jasmine|borp|bun test|(node|tsx) (.* )?--test|\S+-scripts test",
    "lint": r"eslint|xo|standard|oxlint|stylelint|biome (check|lint|ci)|next lint",
    "format": r"prettier|dprint check|oxfmt|biome format",
    "types": r"(vue-)?tsc (.* )?--noEmit|tsd|svelte-check|flow|tstyche",
    "build": r"tsc|tsup|tsdown|unbuild|rollup|webpack|esbuild|(vite|next|nuxt|astro) build",
}
# The usual names of scripts, in the order in which they are proposed where CI does not say.
_NAMES: dict[Kind, str] = {
    "lint": r"lint(:(check|ci))?",
    "format": r"(format|fmt|prettier)[:-]check|check[:-]format",
    "types": r"type-?check|check[:-]types?|types?[:-]check|test[:-]types?|types|tsc",
    "build": r"build",
    "tests": r"test|test[:-](unit|ci|run)",
}
_BROWSERS = re.compile(r"playwright|cypress|karma|wdio")
_GENERATORS = re.compile(r"(\w+[:-])?(generate|codegen|gen|protoc?)([:-]\w+)?")
_REPORTING = r"--(coverage\S*|ci|silent|verbose|colors?)"


def plan(project: Project) -> None:
    manager = installer_of(project)
    checks = _Checks(project, manager)
    add_install(project, manager)
    checks.add_generators()
    for call in project.calls:
        checks.add(call, from_ci=True)
    if not project.checks_for("tests"):
        checks.add_usual_scripts(["tests"] if project.checks else list(_NAMES))
    project.tests += ["**/*.test.*", "**/*.spec.*"]
    project.tests += [f"/{project.at(name)}" for name in project.matching(r"test\.[cm]?[jt]s")]
    if project.matching(r"(.*/)?__tests__/.*"):
        project.tests.append("**/__tests__/**")
    if project.matching(r".*\.test-d\.ts"):
        project.tests.append("**/*.test-d.ts")


def sites(project: Project) -> Iterator[Site]:
    files = project.files
    for place in [project.folder, *members_of(files, project.folder)] if project.has("package.json") else ():
        manifest = files.json(join(place, "package.json"))
        packages = {*table(manifest, "dependencies"), *table(manifest, "devDependencies")}
        run = installer_of(project).exec
        if "next" in packages and files.matching(r"(src/)?(app|pages)/.*", place):
            start = f"NEXT_TELEMETRY_DISABLED=1 {run} next dev --hostname {HOST} --port 3000"
            # This element is the development server's own badge.
            yield Site(within(place, start), 3000, hide=("nextjs-portal",))
        elif "vite" in packages and files.matching(r"(src/)?index\.html|src/app\.html", place):
            yield Site(within(place, f"{run} vite --host {HOST} --port 5173 --strictPort"), 5173)


class _Checks:
    def __init__(self, project: Project, manager: Installer) -> None:
        self.project = project
        self.manager = manager
        self.scripts = Scripts(project)
        self.covered: set[tuple[str, ...]] = set()

    def add(self, call: Call, *, from_ci: bool) -> None:
        """Propose a script or a tool, unless earlier checks already run all that it runs."""
        names = [name for _, name in self.scripts.named_by(call)]
        tools = list(self.scripts.tools(call))
        kind = _kind(names, tools)
        if kind is None or any(map(ships, names)) or any("no test specified" in str(tool) for tool in tools):
            return
        obstacle = next(filter(None, map(self._obstacle, tools)), "")
        origin = call if from_ci else None
        if names and not obstacle:
            if self._covers_more(tools):
                self.project.add_check(kind, self._command(call), origin)
        else:
            if names:
                self.project.leave_out(call, f"it {obstacle}")
            for tool in tools:
                self._add_tool(tool, origin)
        self.project.understood.append(call)

    def _add_tool(self, tool: Call, origin: Call | None) -> None:
        """Propose a check that runs a tool directly, in the form that changes no file."""
        args = without(tool.args, rf"{_REPORTING}|--fix|--watch(All)?", "--shard|--reporters?")
        if tool.program == "prettier":
            args = ["--check" if word in ("--write", "-w") else word for word in args]
        if tool.program == "vitest" and not {"run", "--run"} & set(args):
            args.insert(0, "run")
        reading = replace(tool, words=(tool.program, *args))
        kind = _kind([], [reading])
        if kind and not self._obstacle(reading) and self._covers_more([reading]):
            start = "" if tool.program in ("node", "bun") else f"{self.manager.exec} "
            self.project.add_check(kind, start + quoted(reading.words), origin, tool.folder)

    def _obstacle(self, tool: Call) -> str:
        if _BROWSERS.search(tool.program) or "--browser" in tool.args:
            return "needs a browser"
        if _kind([], [tool]) == "build" and self.project.files.matching(r"dist/.*", tool.folder):
            return "rewrites the committed files in dist/"
        if tool.program in MANAGERS and tool.subcommand in ("install", "ci", "i", "add", "audit", "dlx"):
            return "needs the network"
        return side_effect(tool)

    def _covers_more(self, tools: list[Call]) -> bool:
        runs = {(tool.folder, tool.program, *without(tool.args, f"{_REPORTING}|run|--run")) for tool in tools}
        is_new = not runs <= self.covered
        self.covered |= runs
        return is_new

    def _command(self, call: Call) -> str:
        args = without(call.args, _REPORTING, "--shard|--reporters?")
        if call.program not in MANAGERS:
            return f"{self.manager.exec} {quoted([call.program, *args])}"
        if args[:1] and args[0] in self.scripts.own:
            args = ["run", *args]
        return quoted([call.program, *args])

    def add_usual_scripts(self, kinds: list[Kind]) -> None:
        in_members = list(dict.fromkeys(name for member in self.scripts.members for name in self.scripts.of(member)))
        for kind in kinds:
            own = [self.manager.run(name) for name in _named(kind, list(self.scripts.own))]
            shared = [self.manager.run_in_workspaces(name) for name in _named(kind, in_members)]
            for command in [*own, *shared]:
                if not self.project.checks_for(kind):
                    self.add(parse(command, Call(folder=self.project.folder))[0], from_ci=False)

    def add_generators(self) -> None:
        project = self.project
        if project.matching(r"(prisma/(.*/)?)?[^/]+\.prisma") and '"prisma"' in project.text("package.json"):
            project.add_generator(f"{self.manager.exec} prisma generate")
            project.understood += [call for call in project.calls if "prisma generate" in str(call)]
        for name in filter(_GENERATORS.fullmatch, self.scripts.own) if project.ignores_generated_code() else ():
            tools = list(self.scripts.tools(Call(("npm", "run", name), project.folder)))
            is_other = any(re.match(r"prisma|drizzle-kit|nuxi?t?|typedoc|typeorm", tool.program) for tool in tools)
            if not is_other and not any(map(side_effect, tools)) and self._covers_more(tools):
                project.add_generator(self.manager.run(name))
                project.understood += [call for call in project.calls if name in call.args]


def _named(kind: Kind, names: list[str]) -> list[str]:
    return sorted(filter(re.compile(_NAMES[kind]).fullmatch, names), key=len)


def _kind(names: list[str], tools: list[Call]) -> Kind | None:
    """What a command is for, by the tools that it runs and else by the name of its script."""
    lines = [" ".join([tool.program, *tool.args]) for tool in tools]
    by_tool = [kind for kind, pattern in _TOOLS.items() if any(re.match(rf"({pattern})( |$)", line) for line in lines)]
    by_name = [kind for kind in _NAMES if _named(kind, names)]
    if "tests" in by_tool:
        return "tests"
    if names and by_tool[:1] == ["build"] and not by_name:
        return "types" if all(tool.program == "tsc" for tool in tools) and "build" not in names[0] else None
    return next(iter([*by_name, *by_tool]), None)
