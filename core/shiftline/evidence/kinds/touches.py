"""The kinds of thing that a change touches, told by its paths and by the code that it adds or removes."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from pathspec import GitIgnoreSpec

from shiftline.config import Config
from shiftline.context.instructions import INSTRUCTION_FILES
from shiftline.evidence.kinds.file_roles import holds_tests
from shiftline.evidence.kinds.manifests import manifest_parts
from shiftline.journal.evidence import Flag, Role
from shiftline.repo.diff import LINK, SUBMODULE, File, target_of
from shiftline.trees.dependencies import LOCK_FILES

_CI = (
    "/.github/workflows/", "/.github/actions/", "/.gitea/workflows/", "/.forgejo/workflows/", ".gitlab-ci.yml",
    "/.gitlab/", "/.circleci/", "/.buildkite/", "/.woodpecker*", "/.ci/", "Jenkinsfile*", ".travis.yml", ".drone.yml",
    "azure-pipelines*.yml", "bitbucket-pipelines.yml", "*appveyor.yml", ".cirrus.yml",
)  # fmt: skip
_PATHS = {
    "checks-changed": (
        *_CI, *INSTRUCTION_FILES, ".gitattributes", "Makefile", "GNUmakefile", "justfile", "Rakefile",
        "CMakeLists.txt", "meson.build", "build.rs", "conftest.py", "sitecustomize.py", "usercustomize.py", "*.pth",
        "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", "*mypy.ini", "*ruff.toml", ".flake8",
        "*pylintrc", ".coveragerc", "pyrightconfig.json", ".pre-commit-config.yaml", "tsconfig*.json", "jest.config.*",
        "vite.config.*", "vitest.config.*", "playwright.config.*", ".mocharc*", ".nycrc*", "eslint.config.*",
        ".eslintrc*", ".eslintignore", "biome.json*", ".golangci.*", "*clippy.toml", "/.cargo/", ".rspec",
        ".rubocop.yml", "phpunit.xml*", "pyproject.toml", "setup.cfg", "setup.py", "package.json", "Cargo.toml",
        "pom.xml", "*.gradle", "*.gradle.kts", "vitest.setup.*", "vitest.workspace.*", "jest.setup.*", "setupTests.*",
        "**/test/setup.*", "**/tests/setup.*", "test-setup.*",
    ),
    "schema": (
        "**/migrations/", "**/db/migrate/", "**/db/migration/", "**/alembic/versions/", "**/db/changelog/",
        "/drizzle/", "schema.prisma", "schema.rb", "schema.sql", "structure.sql",
    ),
    "access": (
        "CODEOWNERS", "authorized_keys", "sudoers*", ".htaccess", ".htpasswd", "pg_hba.conf", "auth", "auth.*",
        "authn*", "authz*", "authenticat*", "authoriz*", "oauth*", "permission*", "acl", "acl.*", "rbac*", "iam",
        "iam.*",
    ),
    "dependency": (
        *LOCK_FILES, "*requirements*.txt", "*requirements*.in", "**/requirements/*.txt", "constraints*.txt", "Pipfile",
        "go.mod", "Gemfile", "*.gemspec", "mix.exs", "pom.xml", "*.gradle", "*.gradle.kts", ".gitmodules", ".npmrc",
        "/vendor/", "_vendor/", "third_party/", "node_modules/", "*.whl", "*.jar",
    ),
}  # fmt: skip
# What added code may say, outside tests and prose. For `access`, removed code counts too.
_CODE = {
    "schema": re.compile(
        r"(?i:\b(alter|drop|rename) (table|index|view|type|schema|column)\b|\bcreate (table|(unique )?index) \S+ )"
        r"(?! ?(the|an?|of|for)\b)|\bop\.(add|drop|alter|create|rename)_\w+|\bmigrations\.[A-Z]\w+\("
        r"|\b(add|remove|rename|change)_column :|\b(create|drop)_table :|\.(create|alter|drop)Table\("
        r"|= ?(models\.(\w+Field|ForeignKey)|(sa|db|sqlalchemy)\.Column|mapped_column)\("
        r"|\b(pg|mysql|sqlite)(Table|Enum)\("
    ),
    "access": re.compile(
        r"\b(GRANT|REVOKE) \w[\w, ]{0,60} (ON|TO|FROM)\b|\b(CREATE|ALTER|DROP) (USER|ROLE|POLICY)\b"
        r"|is_(superuser|staff|admin)"
        r"|(login|permission|auth|roles?)_required|csrf_exempt|permission_classes|has_perm|\bAllowAny\b|isAdmin"
        r"|\bchmod\b|setuid|\bsudo |verify ?= ?False|CERT_NONE|rejectUnauthorized|InsecureSkipVerify|ALLOWED_HOSTS"
        r"|\b(?i:(require|ensure|assert|check|verify|has)_?(admin|auth|role|permission|login|owner|staff)s?)(?=\()"
        r"|Access-Control-Allow|CORS_\w+|0\.0\.0\.0/0|authenticate_user!|@PreAuthorize"
    ),
    "deletion": re.compile(
        r"(?i:\b(drop (table|database|schema|column)|truncate table|delete from \S+( where|;|\"|')))|\bDELETE FROM\b"
        r"|\brm -\w*[rR]|\b(rmtree|rmSync|RemoveAll|remove_dir_all|rm_rf|deleteMany|delete_many|drop_all|flushall)\b"
        r"|\b(destroy|delete)_all\b|\.objects\b.{0,200}\.delete\(\)"
    ),
    "checks-changed": re.compile(r"PYTEST_CURRENT_TEST|JEST_WORKER_ID|['\"](pytest|unittest)['\"] in sys\.modules"),
}
_SILENCES_A_FILE = re.compile(
    r"(ruff|flake8): ?noqa|mypy: ?ignore-errors|pylint: ?skip-file|^# ?type: ?ignore\s*$|@ts-nocheck"
    r"|eslint-disable(?!-)|^#!\[allow\("
)
_DEFINES_TABLES = re.compile(r"""from ['"]drizzle-orm/\w+-core['"]""")
_TEST_SETTINGS = re.compile(r"(.*/)?((vite|vitest|jest)\.config\.\w+|package\.json)")
_SETUP_FILES = re.compile(r"(?:setupFiles\w*|globalSetup|globalTeardown)\W?\s*:\s*(\[[^\]]*|\S+)")


@dataclass(frozen=True)
class Surroundings:
    """`links` are where the tree's symbolic links lead, and `deploys` the changed files that staging runs.

    `instructions` are the paths that decide what agents are told on the base. `scripts` are those that the checks run,
    and `paths` are all of the changed product's.
    """

    config: Config
    links: Mapping[str, str]
    deploys: Sequence[str] = ()
    instructions: Collection[str] = ()
    scripts: Collection[str] = ()
    paths: Collection[str] = ()

    def names(self, file: File) -> list[str]:
        """Every path by which the file can be reached."""
        through = [
            link + path.removeprefix(target)
            for path in file.paths
            for link, target in self.links.items()
            if f"{path}/".startswith(f"{target}/")
        ]
        return [*file.paths, *through]


def touches_ci(files: Sequence[File], around: Surroundings) -> bool:
    """Pushing such a change would run it with the forge's secrets."""
    paths = [path for file in files for path in around.names(file)]
    return any(_spec(_CI).match_file(name) for path in paths for name in (path, f"{path}/", f"{path}/workflows/"))


def touched(file: File, role: Role, around: Surroundings) -> Iterator[Flag]:
    if not _goes_with_its_folder(file, around):
        yield from _by_name(file, role, around)
    new = file.new
    if new is None and role != "test":
        yield Flag(name="deletion", text="the file is deleted", path=file.path)
    if SUBMODULE in (side.mode for side in file.sides):
        yield Flag(name="dependency", text="a submodule", path=file.path)
    if new and new.mode == LINK and re.match(r"/|\.\.(/|$)|\.git(/|$)", target_of(new.path, new.text)):
        yield Flag(name="access", text="a link that leads out of the repository", path=file.path)
    for hunk in file.hunks if role in ("source", "generated") else ():
        added, removed = (" ".join(" ".join(file.code(hunk, sign)).split()) for sign in "+-")
        if added != removed and any(_DEFINES_TABLES.search(side.text) for side in file.sides):
            yield Flag(name="schema", text="it defines tables", path=file.path, line=hunk.line)
        for name, pattern in _CODE.items():
            now, before = ([found[0].strip() for found in pattern.finditer(code)] for code in (added, removed))
            if len(now) > len(before) or (now and name in ("schema", "access") and added != removed):
                yield Flag(name=name, text=f"adds `{now[0][:60]}`", path=file.path, line=hunk.line)
            elif before and not now and name in ("schema", "access"):
                yield Flag(name=name, text=f"removes `{before[0][:60]}`", path=file.path, line=hunk.line)
    for hunk in file.hunks if role in ("source", "test") else ():
        if any(row.sign == "+" and _SILENCES_A_FILE.search(row.text) for row in hunk.rows):
            yield Flag(name="checks-changed", text="turns a checker off", path=file.path, line=hunk.line)


def lists_packages(path: str) -> bool:
    return _spec(_PATHS["dependency"]).match_file(path)


def setup_files(paths: Iterable[str], read: Callable[[str], str | None]) -> set[str]:
    """The files that Vitest's or Jest's settings run before the tests."""
    found = set()
    for path in filter(_TEST_SETTINGS.fullmatch, paths):
        for value in _SETUP_FILES.findall(read(path) or ""):
            for name in re.findall(r"""['"](?:<rootDir>/)?([^'"]+)['"]""", value):
                file = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                found |= {file, f"{file}.ts", f"{file}.js"}
    return found


def _goes_with_its_folder(file: File, around: Surroundings) -> bool:
    """A deleted example takes its own manifests and settings with it. They decided nothing for the product."""
    is_example = re.search(r"(?i)(^|/)(examples?|samples?|demos?|templates?|docs?)/", file.path)
    folder = f"{posixpath.dirname(file.path)}/"
    return bool(
        is_example
        and not file.new
        and file.path not in around.scripts
        and not any(path.startswith(folder) for path in around.paths)
    )


def _by_name(file: File, role: Role, around: Surroundings) -> Iterator[Flag]:
    names, parts = around.names(file), manifest_parts(file)
    for flag, keys in zip(("dependency", "checks-changed"), parts or ((), ()), strict=True):
        if keys:
            yield Flag(name=flag, text=", ".join(keys[:3]) + (" and more" if keys[3:] else ""), path=file.path)
    for flag, patterns in _PATHS.items():
        applies = flag == "checks-changed" or role not in ("test", "prose") or (flag, role) == ("dependency", "test")
        named = any(_spec(patterns).match_files(names)) or (flag == "checks-changed" and touches_ci([file], around))
        if applies and named and not (parts and flag in ("dependency", "checks-changed")):
            yield Flag(name=flag, path=file.path)
    if any(not holds_tests(name) and {name, name.partition("/")[0] + "/"} & set(around.scripts) for name in names):
        yield Flag(name="checks-changed", text="a check runs it", path=file.path)
    if set(file.paths) & set(around.instructions) and not any(_spec(INSTRUCTION_FILES).match_files(names)):
        yield Flag(name="checks-changed", text="agents are given it as instructions", path=file.path)
    if set(names) & set(around.deploys):
        yield Flag(name="checks-changed", text="staging runs it", path=file.path)


@cache
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)
