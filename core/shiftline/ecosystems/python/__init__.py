"""Python, with pip, uv, Poetry or Pipenv, and pytest or unittest."""

import re
import tomllib
from pathlib import Path

from shiftline.ecosystems.common.packages import (
    DESCRIPTION_KEYS,
    PACKAGE_KEYS,
    ManifestFormat,
    PackageManager,
    updating,
)
from shiftline.ecosystems.protocol import (
    Code,
    Discovery,
    Downloads,
    Ecosystem,
    FileNames,
    LockFormat,
    Migrations,
    Packages,
    Runtime,
    Suites,
    lazy,
)
from shiftline.ecosystems.python.risks import RISKS

TEST_FILE = r"(.*/)?(test_[^/]*|[^/]*_test|tests?)\.py"
_PRINT_HOME = "-c 'import sys; print(sys.base_prefix)'"
_PACKAGE_KEYS = rf"^(?!scripts|.*(pytest.ini|tool:)).*({PACKAGE_KEYS}|tool\.uv\.)"
_DESCRIPTION_KEYS = (
    rf"(project\.|tool\.poetry\.|metadata\.|options\.|tool\.flit\.metadata\.)?{DESCRIPTION_KEYS}"
    r"|(egg_info|bumpversion|tool\.(bumpversion|towncrier))\b.*"
)
_DESCRIPTION_LINES = (
    r"""\s*((version|\w*description\w*|url|author\w*|maintainer\w*|license|keywords|python_requires)"""
    r"""\s*=\s*['"][^'"]*['"]|['"][^'"]* :: [^'"]*['"]),?\s*"""
)
_ENTRY = (
    r"(project\.dependencies|(project\.optional-dependencies|dependency-groups)\.[\w-]+)"
    r" = \w[\w.-]*(\[[\w, -]+\])? ?(<version>)?"
)
_REGISTRY = lazy(__name__, "registry.registry")
# Poetry 1 upgrades every package unless it is told not to. Poetry 2 does not, and has dropped the option.
_POETRY_LOCK = "if poetry lock --help | grep -q -e --no-update; then poetry lock --no-update; else poetry lock; fi"
# Other tools have a key `python` too, so only Poetry's counts, and only where `requires-python` is missing.
_PYTHON_KEY = (
    r"(?s)\A(?:.*?^[ \t]*requires-python|(?!.*^[ \t]*requires-python)"
    r".*?^[ \t]*\[tool\.poetry\.dependencies\](?:(?!^[ \t]*\[).)*?^[ \t]*python)\s*=\s*"
)


def requirement(name: str, version: str) -> str:
    return f"{name}=={version}" if version[:1].isdigit() else name + version


def _manager(program: str, add: str, dev: str, lock: str) -> PackageManager:
    def as_in_setup(commands: list[str], setup: str) -> list[str]:
        if not re.search(rf"pip install[^&;|]* {program}\b", setup):
            return commands
        install = f'python3 -m venv "$tool" && "$tool"/bin/pip install -q {program}'
        return [f'tool=$(mktemp -d) && {install} && PATH="$PATH:$tool/bin"', *commands]

    return PackageManager(
        ("pyproject.toml",), add, dev, f"{program}.lock", lock,
        versioned=lambda name, version: [requirement(name, version)], as_in_setup=as_in_setup,
    )  # fmt: skip


ECOSYSTEM = Ecosystem(
    "python",
    files=FileNames(
        manifests=(
            "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "*requirements*.in",
            "**/requirements/*.txt", "constraints*.txt", "Pipfile",
        ),
        locks=("uv.lock", "poetry.lock", "Pipfile.lock"),
        install_settings=(".python-version", "poetry.toml", "uv.toml"),
        dependencies=("*.whl",),
        check_settings=(
            "pyproject.toml", "setup.cfg", "setup.py", "conftest.py", "sitecustomize.py", "usercustomize.py", "*.pth",
            "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", "*mypy.ini", "*ruff.toml", ".flake8",
            "*pylintrc", ".coveragerc", "pyrightconfig.json", ".pre-commit-config.yaml",
        ),
        generated=("*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py"),
        litter=("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
        formats={
            "pyproject.toml": ManifestFormat(tomllib.loads, _PACKAGE_KEYS, _DESCRIPTION_KEYS),
            "setup.cfg": ManifestFormat(lazy(__name__, "manifests.read_ini"), _PACKAGE_KEYS, _DESCRIPTION_KEYS),
            "setup.py": ManifestFormat(None, r"_requires?\b(?<!python_requires)", _DESCRIPTION_LINES),
        },
        schemas=("**/alembic/versions/",),
        migrations=r"(?i:alembic\w*/versions/.+\.(py|sql))",
    ),
    discovery=Discovery(
        marker=r"pyproject\.toml|setup\.py|manage\.py|Pipfile|requirements[\w.-]*\.txt",
        plan=lazy(__name__, "proposal.plan"),
        lone_tests=TEST_FILE,
        follow=lazy(__name__, "task_runners.follow"),
        sites=lazy(__name__, "proposal.sites"),
        actions={
            "astral-sh/ruff-action": "ruff {args}",
            "chartboost/ruff-action": "ruff {args}",
            "psf/black": "black --check .",
            "pre-commit/action": "pre-commit run",
            "j178/prek-action": "pre-commit run",
        },
        routine=r"coverage|pipx|pip3?|python\S* -c|tox .*--notest|uv (sync|pip|venv|python|lock|tool)",
        tools=("poetry", "pipenv"),
        homes={"python3": f'"$0" {_PRINT_HOME}', "uv": f'"$(uv python find --offline)" {_PRINT_HOME}'},
    ),
    packages=Packages(
        runtime="python3",
        programs=("pip", "pip3", "pipx", "uv", "poetry", "pdm", "pipenv"),
        managers=(
            _manager("uv", "uv add --no-sync", "--dev", "uv lock")._replace(
                update=updating("uv lock", "--upgrade-package={0}=={1}"), prefers_update=True,
                without_code="export UV_NO_BUILD=1", entry=_ENTRY,
            ),
            _manager("poetry", "poetry add --lock", "--group dev", _POETRY_LOCK)._replace(
                update=updating("poetry update --lock")
            ),
        ),
        locks=(
            LockFormat(("uv.lock",), lazy(__name__, "locks.read_uv"), _REGISTRY),
            LockFormat(("poetry.lock",), lazy(__name__, "locks.read_poetry"), _REGISTRY),
            LockFormat(("Pipfile.lock",), lazy(__name__, "locks.read_pipenv"), _REGISTRY),
            LockFormat(
                ("*requirements*.txt", "**/requirements/*.txt", "constraints*.txt"),
                lazy(__name__, "locks.read_requirements"), _REGISTRY, lazy(__name__, "registry.dry_run"),
            ),
        ),
        edit=lazy(__name__, "manifests.with_packages"),
        only_install="venv|virtualenv",
        unpacks="venv|virtualenv|pip3? install|uv (venv|sync|pip (install|sync))",
        only_unpacked=lazy(__name__, "wheels.only_unpacked"),
        folders=("site-packages", "~/.cache/pypoetry/virtualenvs", "~/.local/share/virtualenvs", "~/.local/lib"),
        downloads=Downloads(
            variables=(
                r"pip_(index_url|extra_index_url|find_links|no_index|trusted_host|cert|proxy|default_timeout"
                r"|config_file)|uv_(default_index|index|index_url|index_\w+|extra_index_url|find_links|native_tls"
                r"|system_certs|http_timeout)|poetry_(repositories_\w+_url|certificates_\w+_cert)"
            ),
            home_files=(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"),
            secret_files=r"Pipfile|[\w-]*requirements[\w/-]*\.txt",
            # pip's cache cannot be used offline. uv would link every tree's files to its cache.
            env={"PIP_NO_CACHE_DIR": "1", "UV_LINK_MODE": "copy"},
            hooks=(Path(__file__).with_name("pip_hook") / "sitecustomize.py",),
            online='export PYTHONPATH="$SHIFTLINE_HOOKS${PYTHONPATH:+:$PYTHONPATH}"',
            offline=(
                "export PIP_NO_INDEX=1 PIP_FIND_LINKS=~/.cache/pip-archives PIP_RETRIES=0\n"
                "export PIP_DISABLE_PIP_VERSION_CHECK=1 UV_OFFLINE=1 UV_LINK_MODE=copy\n"
                "mkdir -p ~/.cache/pip-archives"
            ),
            no_retries={"PIP_RETRIES": "0", "UV_HTTP_RETRIES": "0"},
            caches=(
                "home/.cache/uv", "home/.cache/pip-archives", "home/.cache/pipenv", "home/.cache/pypoetry/cache",
                "home/.cache/pypoetry/artifacts",
            ),
            missing="no matching distribution",
        ),
        failures={
            "wrong toolchain": "requires a different Python",
            "stale lock": "changed significantly",
            "missing package": "No module named",
        },
        remedies={"ensurepip is not": "Python's venv module is missing. Install it: `sudo apt install python3-venv`."},
    ),
    suites=Suites(
        # These also match modules such as `testing.py` and `testimonials.py`.
        loose_globs=("**/test*.py", "**/tests.py"),
        is_test=lazy(__name__, "runners.is_test"),
        attach=lazy(__name__, "runners.attach"),
        readers={".jsonl": lazy(__name__, "runners.from_lines")},
        summaries={
            "pytest": r"^[= ]*(?:\d+ \w+, )*(?P<ran>\d+) passed\b.* in [\d.]+ ?s",
            "pytest's failures": r"^[= ]*(?P<ran>\d+) failed\b.* in [\d.]+ ?s",
            "pytest's errors": r"^[= ]*\d+ (?:failed|passed), (?:\d+ \w+, )*(?P<ran>\d+) errors? in [\d.]+ ?s",
            "unittest": r"^Ran (?P<ran>\d+) tests? in .*(?:\s+(?:OK|FAILED) \(.*?skipped=(?P<skipped>\d+))?",
        },
        none_ran=r"^[= ]*(no tests ran|(\d+ (skipped|deselected|warnings?),? )+)\s*in [\d.]+ ?s|^Found 0 test",
        estimate=lazy(__name__, "runners.count_dots"),
    ),
    code=Code(
        suffixes=(".py",),
        syntax=lazy(__name__, "syntax.syntax"),
        skips=(
            r"\b(mark\.(skip|xfail)|pytest\.(skip|xfail|importorskip)|unittest\.skip|skipTest|SkipTest|expectedFailure)"
            r"|^\s*@skip|__test__\s*=\s*False|collect_ignore"
        ),
        redefining=(".py",),
        detects_tests=r"""PYTEST_CURRENT_TEST|['"](pytest|unittest)['"] in sys\.modules""",
        linters="mypy|ruff|pyright|flake8",
        silences_line=r"#\s*(noqa|nosec|type: ?ignore|pragma: no cover|pylint: ?disable|pyright: ?ignore)",
        silences_file=r"(ruff|flake8): ?noqa|mypy: ?ignore-errors|pylint: ?skip-file|^# ?type: ?ignore\s*$",
        changes_schema=(
            r"\bop\.(add|drop|alter|create|rename)_\w+|\bmigrations\.[A-Z]\w+\("
            r"|= ?(models\.(\w+Field|ForeignKey)|(sa|db|sqlalchemy)\.Column|mapped_column)\("
        ),
        migrators=("manage.py", "django-admin", "alembic", "flask"),
    ),
    runtime=Runtime(
        "python",
        "python",
        usual="3.13",
        beside=("pip",),
        programs=("python", "pip", "pip3"),
        compiles=True,
        env={
            # uv would otherwise download the very version that .python-version names.
            "UV_PYTHON": "{version}",
            "UV_PYTHON_DOWNLOADS": "never",
            # The linker records where a program that embeds Python will find it.
            "LD_RUN_PATH": "{prefix}/lib/embedded",
        },
        version_files=(".python-version", "runtime.txt"),
        before_version="c?python[-@]",
        actions={"actions/setup-python": "python-version", "astral-sh/setup-uv": "python-version"},
        pins={"pyproject.toml": _PYTHON_KEY + r"""["'](?:==\s*)?(\d+\.\d+\.\d+)["']"""},
        ranges={
            "pyproject.toml": _PYTHON_KEY + r"""["']([^"'\n]+)""",
            "Pipfile": r"""^python_(?:full_)?version\s*=\s*["']([^"'\n]+)""",
            "setup.cfg": r"^python_requires\s*=(.+)",
            "setup.py": r"""python_requires\s*=\s*["']([^"'\n]+)""",
        },
    ),
    risks=RISKS,
    migrations=Migrations(
        ledgers=r"django_(migrations|content_type)|auth_permission|alembic_version\w*|_yoyo_\w+",
        rewrites=r"\bRunPython\((?!(migrations\.)?RunPython\.noop)|(\b|bulk_)(update|delete|insert)\(",
        way_back=r"^def \w*(downgrade|reverse|backward)\w*\(.*?(?=^[^\s)#]|\Z)",
        link=lazy(__name__, "migrations.link"),
        rollback=lazy(__name__, "migrations.rollback"),
    ),
)  # fmt: skip
