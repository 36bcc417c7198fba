"""The kinds of thing that a change touches, told by its paths and by the code that it adds or removes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from pathspec import GitIgnoreSpec

from shiftline.boundary.dependencies import LOCK_FILES
from shiftline.boundary.shell import invocations
from shiftline.config import Config
from shiftline.evidence.change import LINK, SUBMODULE, File, target_of
from shiftline.evidence.manifests import manifest_parts
from shiftline.evidence.roles import holds_tests
from shiftline.journal.evidence import Flag, Role

_CI = (
    "/.github/workflows/", "/.github/actions/", "/.gitea/workflows/", "/.forgejo/workflows/", ".gitlab-ci.yml",
    "/.gitlab/", "/.circleci/", "/.buildkite/", "/.woodpecker*", "/.ci/", "Jenkinsfile*", ".travis.yml", ".drone.yml",
    "azure-pipelines*.yml", "bitbucket-pipelines.yml", "*appveyor.yml", ".cirrus.yml",
)  # fmt: skip
_PATHS = {
    "checks-changed": (
        *_CI, "AGENTS.md", "CLAUDE.md", ".gitattributes", "Makefile", "GNUmakefile", "justfile", "Rakefile",
        "CMakeLists.txt", "meson.build", "build.rs", "conftest.py", "sitecustomize.py", "usercustomize.py", "*.pth",
        "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", "*mypy.ini", "*ruff.toml", ".flake8",
        "*pylintrc", ".coveragerc", "pyrightconfig.json", ".pre-commit-config.yaml", "tsconfig*.json", "jest.config.*",
        "vite.config.*", "vitest.config.*", "playwright.config.*", ".mocharc*", ".nycrc*", "eslint.config.*",
        ".eslintrc*", ".eslintignore", "biome.json*", ".golangci.*", "*clippy.toml", "/.cargo/", ".rspec",
        ".rubocop.yml", "phpunit.xml*", "pyproject.toml", "setup.cfg", "setup.py", "package.json", "Cargo.toml",
        "pom.xml", "*.gradle", "*.gradle.kts",
    ),
    "schema": (
        "**/migrations/", "**/db/migrate/", "**/db/migration/", "**/alembic/versions/", "**/db/changelog/",
        "schema.prisma", "schema.rb", "schema.sql", "structure.sql",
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
    ),
    "access": re.compile(
        r"\b(GRANT|REVOKE) \w[\w, ]{0,60} (ON|TO|FROM)\b|\b(CREATE|ALTER|DROP) (USER|ROLE|POLICY)\b"
        r"|is_(superuser|staff|admin)"
        r"|(login|permission|auth|roles?)_required|csrf_exempt|permission_classes|has_perm|\bAllowAny\b|isAdmin"
        r"|\bchmod\b|setuid|\bsudo |verify ?= ?False|CERT_NONE|rejectUnauthorized|InsecureSkipVerify|ALLOWED_HOSTS"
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
_SHELLS = re.compile(r"(ba|z|da)?sh|node|ruby|perl|python[\d.]*|source|\.")


@dataclass(frozen=True)
class Surroundings:
    """`links` are where the tree's symbolic links lead, and `deploys` the changed files that staging runs."""

    config: Config
    links: Mapping[str, str]
    deploys: Sequence[str] = ()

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
        for name, pattern in _CODE.items():
            now, before = ([found[0].strip() for found in pattern.finditer(code)] for code in (added, removed))
            if len(now) > len(before) or (now and name in ("schema", "access") and added != removed):
                yield Flag(name=name, text=f"adds `{now[0][:60]}`", path=file.path, line=hunk.line)
            elif before and not now and name in ("schema", "access"):
                yield Flag(name=name, text=f"removes `{before[0][:60]}`", path=file.path, line=hunk.line)
    for hunk in file.hunks if role in ("source", "test") else ():
        if any(row.sign == "+" and _SILENCES_A_FILE.search(row.text) for row in hunk.rows):
            yield Flag(name="checks-changed", text="turns a checker off", path=file.path, line=hunk.line)


def _by_name(file: File, role: Role, around: Surroundings) -> Iterator[Flag]:
    names, parts = around.names(file), manifest_parts(file)
    for flag, keys in zip(("dependency", "checks-changed"), parts or ((), ()), strict=True):
        if keys:
            yield Flag(name=flag, text=", ".join(keys[:3]) + " and more" * (len(keys) > 3), path=file.path)
    for flag, patterns in _PATHS.items():
        applies = flag == "checks-changed" or role not in ("test", "prose") or (flag, role) == ("dependency", "test")
        named = any(_spec(patterns).match_files(names)) or (flag == "checks-changed" and touches_ci([file], around))
        if applies and named and not (parts and flag in ("dependency", "checks-changed")):
            yield Flag(name=flag, path=file.path)
    run = {path for command in around.config.checks.values() for path in _programs(command)}
    if any(not holds_tests(name) and {name, name.partition("/")[0] + "/"} & run for name in names):
        yield Flag(name="checks-changed", text="a check runs it", path=file.path)
    if set(names) & set(around.deploys):
        yield Flag(name="checks-changed", text="staging runs it", path=file.path)


def _programs(command: str) -> Iterator[str]:
    """The product's files that a check would start, or that would stand in for a module that it starts."""
    for module in re.findall(r"python[\d.]* -m (\w+)", command):
        yield from (f"{module}.py", f"{module}/")
    words = [word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)]
    for call in invocations(command):
        script = next((word for word in call.arguments if not word.startswith("-")), "")
        yield from (word for word in words if word.rpartition("/")[2] == call.program)
        yield from [script.removeprefix("./")] * bool(_SHELLS.fullmatch(call.program))


@cache
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)
