"""What an ecosystem can tell the line. Every field has a default, so give only what you know.

A new one is useful with four: `files.manifests`, `files.locks`, `discovery.marker` and `discovery.plan`.
Text is a regular expression unless its comment says otherwise, and an empty one matches nothing. Every command loads
these declarations, so they are named tuples, which are quick to define, and larger code is reached through `lazy`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from shiftline.ecosystems.common.packages import ManifestFormat, Package, PackageManager, PackageScripts

if TYPE_CHECKING:
    from shiftline.ecosystems.common.locks import Lock
    from shiftline.ecosystems.common.migrations import Applied, Link
    from shiftline.ecosystems.common.product_files import ProductFiles
    from shiftline.ecosystems.common.project import Project, Site
    from shiftline.ecosystems.common.registries import DryRun, Registry
    from shiftline.ecosystems.common.syntax import Syntax
    from shiftline.ecosystems.common.test_reports import Count, NamedTest, Reporting
    from shiftline.shell.calls import Call

Globs = tuple[str, ...]  # Patterns as in .gitignore.
Cause = Literal["wrong toolchain", "needs credentials", "stale lock", "missing package"]
# GCC 13 is the last that accepts the loose C of many older native packages.
C_COMPILER = ("c-compiler=1.9", "cxx-compiler=1.9", "make", "pkg-config")


class FileNames(NamedTuple):
    """What a file is, by its name. Set-up is repeated when a file of the first three kinds changes."""

    manifests: Globs = ()  # They list packages.
    locks: Globs = ()
    install_settings: Globs = ()  # Version files, and the settings of package managers.
    dependencies: Globs = ()  # Further files whose change is flagged `dependency`, such as vendored packages.
    check_settings: Globs = ()  # They decide what the checks do.
    generated: Globs = ()
    litter: Globs = ()  # Tools leave them in a checkout. They are never committed.
    schemas: Globs = ()  # They define or change a database's schema.
    migrations: str = ""  # Paths of migrations outside the usual `migrations` folder.
    formats: Mapping[str, ManifestFormat] = {}  # By name, the manifests that hold more than a list of packages.


class Discovery(NamedTuple):
    """How `init` finds the ecosystem's projects and tools, and proposes their set-up and checks."""

    marker: str = ""  # The name of a file that marks a project's folder.
    plan: Callable[[Project], None] = lambda project: None
    lone_tests: str = ""  # Paths that mark a project where no folder has a marker.
    # Whether the project in the first folder already builds and tests the project in the second.
    covers: Callable[[ProductFiles, str, str], bool] = lambda files, folder, below: False
    # The commands behind a call of one of its task runners. None leaves the call to the others.
    follow: Callable[[ProductFiles, Call], list[Call] | None] = lambda files, call: None
    sites: Callable[[Project], Iterable[Site]] = lambda project: ()  # How the pages in a folder are served.
    actions: Mapping[str, str] = {}  # The command that a GitHub action stands for. Braces name the action's inputs.
    routine: str = ""  # Commands with which CI prepares its machine.
    tools: tuple[str, ...] = ()  # The programs that need the runtime.
    homes: Mapping[str, str] = {}  # By program: a shell command that prints its runtime's folder. `$0` is the program.


class Runtime(NamedTuple):
    """How the line installs the language from conda-forge, and how `init` reads the version that a product wants."""

    name: str  # Its key under [toolchain].
    package: str
    usual: str  # The version to choose where the product admits it, or names none and this machine has none.
    series: int = 2  # How many numbers of a version name a release series.
    beside: tuple[str, ...] = ()  # Conda specs that are installed with it.
    programs: tuple[str, ...] = ()  # What its prefix puts on the path, besides `packages.runtime`.
    print_version: str = "--version"  # The arguments with which `doctor` starts it.
    compiles: bool = False  # Whether its packages may need a C compiler, and any will do.
    env: Mapping[str, str] = {}  # For every command. `{prefix}` and `{version}` are filled in.

    version_files: tuple[str, ...] = ()  # They hold only a version.
    aliases: tuple[str, ...] = ()  # Its other names, for version managers and container images.
    before_version: str = ""  # What may come before the numbers, as in `ruby-3.4.1`.
    codenames: Mapping[str, str] = {}
    actions: Mapping[str, str] = {}  # By GitHub action: the input that gives the version.
    # By file: the version that its tools insist on, as the last group. With no group, that of the version file.
    pins: Mapping[str, str] = {}
    ranges: Mapping[str, str] = {}  # By file: the versions that it admits, as the last group.
    tilde: str = "~"  # What `~1.2` means in such a range: `~` admits only 1.2, and `~>` later ones of 1 too.
    names_a_minimum: bool = False  # Whether such a range is one version, which also admits later ones.


class Downloads(NamedTuple):
    """How set-up reaches a registry, and how it is repeated offline from what it downloaded."""

    variables: str = ""  # The operator's variables that set-up is given. Case does not count.
    home_files: tuple[str, ...] = ()  # The operator's files that set-up is given, from the home folder.
    secret_files: str = ""  # Paths of settings that may read a secret as `${NAME}`.
    env: Mapping[str, str] = {}
    hooks: tuple[Path, ...] = ()  # Files that are copied to the folder `$SHIFTLINE_HOOKS`.
    online: str = ""  # Shell lines that come before set-up.
    offline: str = ""  # Shell lines that come before set-up when it is repeated.
    no_retries: Mapping[str, str] = {}  # For any command without the network, so that a download fails at once.
    caches: tuple[str, ...] = ()  # Globs under `repo/` or `home/` that only an install reads. Trees do not get them.
    missing: str = ""  # What an offline install prints if it lacks a download. Case does not count.


class LockFormat(NamedTuple):
    """How one kind of lock file is read, and how its package manager is asked about the packages in it."""

    names: Globs
    read: Callable[[str], Lock]
    registry: Callable[[], Registry] | None = None
    dry_run: Callable[[], DryRun] | None = None  # For a file that may leave out packages that an install brings.


class Packages(NamedTuple):
    """How packages are installed, locked and added."""

    runtime: str = ""  # The name of the interpreter or compiler.
    programs: tuple[str, ...] = ()  # The names of its package managers.
    managers: tuple[PackageManager, ...] = ()
    locks: tuple[LockFormat, ...] = ()
    # Returns a manifest's text with the packages added, or None. It is given the path, text, packages and set-up.
    edit: Callable[[str, str, list[Package], str], str | None] = lambda path, text, packages, setup: None
    scripts: PackageScripts | None = None
    only_install: str = ""  # Further programs that set-up runs, and that never generate the product's code.
    # Commands that run no code of the product or of a package, if `only_unpacked` holds for the tree that they leave.
    unpacks: str = ""
    only_unpacked: Callable[[Path], bool] = lambda tree: True
    folders: tuple[str, ...] = ()  # They hold packages or build results: names in a checkout, or paths from `~`.
    downloads: Downloads = Downloads()
    failures: Mapping[Cause, str] = {}  # What its tools print for each cause that `doctor` has a remedy for.
    remedies: Mapping[str, str] = {}  # By what is printed: the remedy for a cause of its own.


class Suites(NamedTuple):
    """How its tests are recognised, named, narrowed and counted."""

    files: Globs = ()  # These are tests in any product, whatever `product.tests` says.
    loose_globs: Globs = ()  # Values of `product.tests` that match other files too, so `is_test` decides.
    # Whether a file is a test, given its path, a reader of its text and whether a loose glob matches it.
    is_test: Callable[[str, Callable[[], str], bool], bool] = lambda path, read, is_listed: False
    in_source: bool = False  # Whether source files hold tests too.
    # The files that a runner loads before the tests, given the product's paths and a reader of files.
    setup_files: Callable[[Iterable[str], Callable[[str], str | None]], Iterable[str]] = lambda paths, read: ()

    attach: Callable[[Reporting], None] = lambda run: None  # Makes its runners name each result, and narrows them.
    readers: Mapping[str, Callable[[str], Iterable[NamedTest]]] = {}  # By suffix, for reports that are not JUnit XML.
    read_output: Callable[[str], list[NamedTest] | None] = lambda output: None  # None if no runner of its own ran.
    by_name: bool = False  # Whether its runner knows a test by name, and not by file.
    # Whether a run was narrowed, given its output. For a runner that cannot write the file `narrowed`.
    was_narrowed: Callable[[Reporting, str], bool] = lambda run, output: False

    # By runner: its summary line. The tests that ran are the group `ran` (1 without it) less the group `skipped`.
    # Failed tests count too, or leaving one out would not show as fewer tests. All matches are added up.
    summaries: Mapping[str, str] = {}
    none_ran: str = ""
    estimate: Callable[[str], Count | None] = lambda output: None  # For output with no summary.
    print_summaries: Mapping[str, str] = {}  # By a check's command: a shell command that prints its summaries.


class Code(NamedTuple):
    """How its source is read. Without `syntax`, tests are judged by their text, and changed lines get no probes."""

    suffixes: tuple[str, ...] = ()
    syntax: Callable[[], Syntax] | None = None
    test_mark: str = ""  # An annotation that makes a function a test.
    skips: str = ""
    redefining: tuple[str, ...] = ()  # Suffixes of files in which a second function of one name replaces the first.
    detects_tests: str = ""  # Code that asks whether a test is running.
    linters: str = ""  # Words in the name of a check that runs no code.
    silences_line: str = ""  # A comment that turns a linter off.
    silences_file: str = ""
    changes_schema: str = ""
    defines_tables: str = ""  # Code that shows that the whole of its file is a schema.
    migrators: tuple[str, ...] = ()  # The programs that can run a migration.


class Risks(NamedTuple):
    """What its frameworks write where a change is `sensitive`. Each expression is searched for in one line.

    Names such as `login_required` need no entry, since their words are recognised in every language.
    """

    routes: str = ""
    access: str = ""  # Guards, and lists of the fields that a request may read or set.
    settings: str = ""  # Security settings.
    injection: str = ""  # Code that runs its input, or shows it unescaped.
    silences: str = ""  # A comment or annotation that turns a security scanner off.
    files: Globs = ()  # The settings of security scanners.


class Migrations(NamedTuple):
    """What its migration tools do that a look at the database does not show."""

    ledgers: str = ""  # The tables in which the tools keep their own records. Case does not count.
    models: Globs = ()  # Those of `files.schemas` from which the product's code is generated.
    rewrites: str = ""  # Code in a migration that changes rows, other than SQL.
    way_back: str = ""  # The lines of a migration that undo it. `^` starts a line, and `.` also matches its end.
    in_order: str = ""  # File names of the tools that skip or refuse a migration that is older than the last.
    # For a tool whose migrations name those that they follow. It is given the path and the text.
    link: Callable[[str, str], Link | None] = lambda path, text: None
    rollback: Callable[[Applied], str] = lambda applied: ""  # The command that undoes them, or "".


class Ecosystem(NamedTuple):
    name: str  # It starts a check's name where two ecosystems share a folder, as in `js-tests`.
    files: FileNames = FileNames()
    discovery: Discovery = Discovery()
    packages: Packages = Packages()
    suites: Suites = Suites()
    code: Code = Code()
    runtime: Runtime | None = None
    migrations: Migrations = Migrations()
    risks: Risks = Risks()


def lazy(package: str, function: str) -> Callable[..., Any]:
    """A function of a package, given as `module.name`. Its module is imported only when it is called."""
    module, _, name = function.rpartition(".")
    return lambda *arguments: getattr(import_module(f"{package}.{module}"), name)(*arguments)
