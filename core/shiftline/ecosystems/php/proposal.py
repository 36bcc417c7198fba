"""Proposes set-up with Composer, and the checks that it installs."""

from collections.abc import Iterator

from shiftline.ecosystems.common.product_files import strings, table
from shiftline.ecosystems.common.project import Kind, Project
from shiftline.shell.calls import Call, parse, quoted, without

# Each tool's kind, a word in the name of its package, and the option that stops it from rewriting files.
_TOOLS: dict[str, tuple[Kind, str, str]] = {
    "pest": ("tests", "pestphp", ""),
    "phpunit": ("tests", "phpunit", ""),
    "simple-phpunit": ("tests", "phpunit-bridge", ""),
    "phpspec": ("tests", "phpspec", ""),
    "phpstan": ("types", "stan", ""),
    "psalm": ("types", "psalm", ""),
    "phpcs": ("lint", "cod", ""),
    "php-cs-fixer": ("format", "php-cs-fixer", "--dry-run"),
    "pint": ("format", "pint", "--test"),
}
# conda-forge has no Composer, and a distribution's own starts that distribution's PHP.
_TOOLS_FOLDER = ".php-tools"
_COMPOSER_URL = "https://getcomposer.org/download/latest-2.x/composer.phar"
_FETCH_COMPOSER = (
    f"mkdir -p ~/{_TOOLS_FOLDER} && "
    f"php -r 'exit(copy($argv[1], $argv[2]) ? 0 : 1);' {_COMPOSER_URL} ~/{_TOOLS_FOLDER}/composer && "
    f"chmod +x ~/{_TOOLS_FOLDER}/composer"
)
_REPORTING = r"--coverage-\w+|--log-\w+|--min|--error-format|--output-format|--report"


def plan(project: Project) -> None:
    if project.has_toolchain:
        project.add_setup(_FETCH_COMPOSER, "")
        project.path.append(_TOOLS_FOLDER)
    else:
        project.tools += ["php", "composer"]
    project.add_setup("composer install --no-interaction --no-progress")
    for call in project.calls:
        for tool in _tools(project, call):
            _add(project, tool, call)
    if not project.checks_for("tests"):
        usual = [] if project.checks else ["composer lint", "composer analyse"]
        if not project.checks and project.matching(r"phpstan(\.dist)?\.neon(\.dist)?"):
            usual.append("phpstan analyse")
        for command in [*usual, "composer test", "pest", "phpunit"]:
            for tool in [] if project.checks_for("tests") else _tools(project, Call(tuple(command.split()))):
                _add(project, tool, None)
    project.tests.append("**/*Test.php")


def _tools(project: Project, call: Call, depth: int = 0) -> Iterator[Call]:
    """Follow Composer's scripts, and `php` itself, to the tools that they start."""
    scripts = table(project.files.json(project.at("composer.json")), "scripts")
    name = next((word for word in call.operands if word not in ("run", "run-script")), "")
    if call.program == "composer" and name in scripts and depth < 5:
        for line in strings(scripts[name]):
            line = line[1:] if line.startswith(("@php ", "@composer ")) else line.replace("@", "composer ", 1)
            for command in parse(line, Call(folder=project.folder)):
                for inner in project.follow(command):
                    yield from _tools(project, inner, depth + 1)
    elif call.program == "php" and (words := without(call.args, valued="-d")):
        yield Call(tuple(words))
    else:
        yield call


def _add(project: Project, tool: Call, origin: Call | None) -> None:
    if tool.words[:2] == ("artisan", "test"):
        project.add_check("tests", "php artisan test", origin)
    # Further calls of one tool are for other versions of PHP, or for tests that need a server.
    if tool.program not in _TOOLS or any(f"/{tool.program}" in check.command for check in project.checks):
        return
    kind, package, read_only = _TOOLS[tool.program]
    manifest = project.files.json(project.at("composer.json"))
    if not any(package in name for key in ("require", "require-dev") for name in table(manifest, key)):
        if origin:
            project.leave_out(origin, f"composer.json does not install {tool.program}")
        return
    args = without(tool.args, r"--|--coverage|--alter|--verbose|-v+|--colors", _REPORTING)
    if read_only and read_only not in args and tool.subcommand != "check":
        args.append(read_only)
    folder = str(table(manifest, "config").get("bin-dir", "vendor/bin"))
    project.add_check(kind, quoted([f"{folder}/{tool.program}", *args]), origin)
