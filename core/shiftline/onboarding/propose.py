"""Proposes set-up, checks and a model from what the product and the environment hold."""

import json
import os
import re
import shlex
import shutil
import tempfile
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.redact import without_login

PROVIDERS = {
    "anthropic": ("ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5"),
    "openai": ("OPENAI_API_KEY", "openai/gpt-5.5"),
    "gemini": ("GEMINI_API_KEY", "gemini/gemini-3.1-pro-preview"),
}
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_POSTGRES = {
    "start": "initdb -D /tmp/pg -U postgres -A trust --no-sync && postgres -D /tmp/pg -k /tmp -c fsync=off",
    "ready": "pg_isready -h localhost",
}
_POSTGRES_ENV = {
    "PGHOST": "localhost",
    "PGUSER": "postgres",
    "PGDATABASE": "postgres",
    "DATABASE_URL": "postgres://postgres@localhost/postgres",
}


@dataclass
class Proposal:
    """A config in the making. The operator may change any of it before it is written."""

    repo: str
    base: str
    setup: list[str] = field(default_factory=list)
    checks: dict[str, str] = field(default_factory=dict)
    tests: list[str] = field(default_factory=list)
    services: dict[str, dict[str, str]] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    path: list[str] = field(default_factory=list)
    model: str = ""
    api_base: str = ""
    demo: bool = False
    probes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Product:
    paths: list[str]
    read: Callable[[str], str]

    def matching(self, pattern: str) -> list[str]:
        return [path for path in self.paths if re.fullmatch(pattern, path)]


def propose(repo: str, base: str | None = None) -> Proposal:
    with tempfile.TemporaryDirectory() as folder:
        git = _open(repo, Path(folder), base)
        proposal = Proposal(repo, base or _base_of(git))
        if not git.resolve(f"refs/heads/{proposal.base}"):
            raise ShiftlineError(f"{repo} has no commit on `{proposal.base}`. Make one, or name a branch with --base.")
        tip = f"refs/heads/{proposal.base}"
        paths = git.names("ls-tree", "-r", "--name-only", "-z", tip)
        product = _Product(paths, lambda path: git.attempt("cat-file", "blob", f"{tip}:{path}").out)
        for recognise in (_python, _node, _others, _postgres):
            recognise(product, proposal)
    folders = {match[0] for path in paths if (match := re.match(r"(?:[^/]+/)?(?:tests?|spec|__tests__)/", path))}
    proposal.tests += [f"{folder}**" for folder in sorted(folders)[:10]]
    proposal.model = next((model for key, model in PROVIDERS.values() if os.environ.get(key)), "")
    return proposal


def _open(repo: str, scratch: Path, base: str | None) -> Git:
    if not Path(repo).is_absolute():
        branch = ["--branch", base] if base else []
        reply = Git(scratch).attempt("clone", "--quiet", "--bare", "--depth=1", *branch, "--", repo, ".")
        if reply.code:
            raise ShiftlineError(f"{without_login(repo)} cannot be fetched: {reply.cause}")
        return Git(scratch)
    inside = Git(Path(repo)).attempt("rev-parse", "--show-prefix")
    if inside.code or inside.out.strip():
        raise ShiftlineError(f"{repo} is not the root of a git repository. Give --repo the product's checkout or URL.")
    return Git(Path(repo))


def _base_of(git: Git) -> str:
    current = git.attempt("symbolic-ref", "--short", "HEAD").out.strip()
    upstream = git.attempt("symbolic-ref", "--short", "refs/remotes/origin/HEAD").out.strip().removeprefix("origin/")
    candidates = [current] if git("rev-parse", "--is-bare-repository") == "true" else []
    candidates += [upstream, "main", "master", current]
    return next((name for name in candidates if name and git.resolve(f"refs/heads/{name}")), "main")


def _python(product: _Product, proposal: Proposal) -> None:
    requirements = product.matching(r"(tests?/)?((dev|tests?)[-_])?requirements([-_/](base|dev|tests?|testing))?\.txt")
    tests = product.matching(r"(.*/)?(test[^/]*|[^/]*_test)\.py")
    if not (tests or requirements or product.matching(r"pyproject\.toml|setup\.py|manage\.py")):
        return
    declared = "".join(map(product.read, ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", *requirements]))
    sample = [product.read(path) for path in tests[:10]]
    python = ".venv/bin/python"
    if "manage.py" in product.paths and "pytest-django" not in declared:
        runner = "manage.py test --noinput"
    elif "pytest" not in declared and any("unittest" in text for text in sample) and "pytest" not in "".join(sample):
        runner = "-m unittest" + (
            " discover -s tests" if tests[0].startswith("tests/") and "tests/__init__.py" not in product.paths else ""
        )
    else:
        runner = "-m pytest -q"
    wanted = _installable(product) + [word for path in requirements for word in ("-r", path)]
    if "uv.lock" in product.paths and shutil.which("uv"):
        proposal.setup.append("uv sync --frozen --all-extras")
    elif wanted := wanted + ["pytest"] * ("pytest" in runner):
        upgrade = " && .venv/bin/pip install -q --upgrade pip" if "--group" in wanted else ""
        proposal.setup.append(f"python3 -m venv .venv{upgrade} && .venv/bin/pip install -q {shlex.join(wanted)}")
    else:
        python = "python3"
    proposal.checks["tests"] = f"{python} {runner}"
    if "manage.py" in product.paths:
        # Tests pass on a model whose migration is missing, and two branches may each add the next one.
        proposal.checks["migrations"] = f"{python} manage.py makemigrations --check --dry-run"
    proposal.tests += ["**/test*.py"]


def _installable(product: _Product) -> list[str]:
    """pip's arguments for the product itself. Editable, so that the environment means the tree under test."""
    pyproject = {}
    with suppress(tomllib.TOMLDecodeError):
        pyproject = tomllib.loads(product.read("pyproject.toml"))
    if not ("setup.py" in product.paths or {"project", "build-system"} & set(pyproject)):
        return []
    extra = next(
        (name for name in _TEST_GROUPS if name in pyproject.get("project", {}).get("optional-dependencies", {})), ""
    )
    group = next((name for name in _TEST_GROUPS if name in pyproject.get("dependency-groups", {})), "")
    return ["-e", f".[{extra}]" if extra else ".", *(["--group", group] if group and not extra else [])]


def _node(product: _Product, proposal: Proposal) -> None:
    installers = {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "package-lock.json": "npm ci",
    }
    for manifest in product.matching(r"package\.json") or product.matching(r"[^/]+/package\.json"):
        folder, scripts = PurePosixPath(manifest).parent, {}
        with suppress(ValueError, AttributeError):
            scripts = json.loads(product.read(manifest)).get("scripts", {})
        install = next((how for lock, how in installers.items() if str(folder / lock) in product.paths), "npm install")
        within = f"(cd {shlex.quote(folder.name)} && {{}})" if folder.name else "{}"
        proposal.setup.append(within.format(install))
        for script in ("test", "lint", "typecheck"):
            if script in scripts and "no test specified" not in scripts[script]:
                proposal.checks[f"{folder.name or 'js'}-{script}"] = within.format(f"{install.split()[0]} run {script}")
        proposal.tests += ["**/*.test.*", "**/*.spec.*"]


def _others(product: _Product, proposal: Proposal) -> None:
    if "Cargo.toml" in product.paths:
        proposal.setup.append("cargo fetch")
        proposal.checks["cargo"] = "cargo test --offline"
    if "go.mod" in product.paths:
        proposal.setup.append("go mod download")
        proposal.checks["go"] = "go test ./..."
        proposal.tests.append("**/*_test.go")
    if not proposal.checks and (target := re.search(r"^(test|check)\s*:", product.read("Makefile"), re.MULTILINE)):
        proposal.checks["tests"] = f"make {target[1]}"


def _postgres(product: _Product, proposal: Proposal) -> None:
    manifests = product.matching(r"pyproject\.toml|package\.json|go\.mod|.*requirements.*\.txt")
    if not any(re.search(r'psycopg|asyncpg|"pg"|jackc/pgx|lib/pq', product.read(path)) for path in manifests[:20]):
        return
    proposal.services["db"], proposal.env = dict(_POSTGRES), dict(_POSTGRES_ENV)
    # Debian and Ubuntu keep the server's programs off the path.
    if not shutil.which("initdb"):
        proposal.path += [str(path.parent) for path in sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[-1:]]
