"""JavaScript and TypeScript, with npm, pnpm, Yarn or Bun."""

import json
import re

from shiftline.ecosystems.common.packages import ManifestFormat, PackageManager, PackageScripts, updating
from shiftline.ecosystems.node.risks import RISKS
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

MANAGERS = ("npm", "pnpm", "yarn", "bun")
LOCKS = {
    "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm", "npm-shrinkwrap.json": "npm",
    "bun.lock": "bun", "bun.lockb": "bun",
}  # fmt: skip
IN_BERRY_LOCK = "__metadata:"
_NODEDIR = "npm_package_config_node_gyp_nodedir"
# An older node-gyp knows only this other name. npm warns of it on every run, so only set-up gets it.
_OWN_HEADERS = f'[ -z "${_NODEDIR}" ] || export npm_config_nodedir="${{npm_config_nodedir:-${_NODEDIR}}}"'
_NPM = "npm install --package-lock-only --ignore-scripts"
_PNPM = "--lockfile-only --ignore-scripts"
_PNPM_UPDATE = f"pnpm update {_PNPM} --no-save"
_YARN = "--ignore-scripts --non-interactive"
_BERRY = "--mode update-lockfile"
_AT_ROOT = "--ignore-workspace-root-check"
# A manager refuses to work on packages that were installed with other values of these.
_SETUP_OPTIONS = {"npm": r"--legacy-peer-deps", "pnpm": r"--store-dir[ =][\w./-]+"}
# Some versions of npm build a package from a repository in a child process, which sees only the variables.
_NO_SCRIPTS = "export npm_config_ignore_scripts=true npm_config_script_shell=/bin/false YARN_ENABLE_SCRIPTS=0"
_NAME = r"(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*"
_REGISTRY = lazy(__name__, "registry.registry")


def _manager(add: str, lock_file: str = "", lock: str = "", lock_says: str = "", update: str = "") -> PackageManager:
    program = add.split()[0]

    def as_in_setup(commands: list[str], setup: str) -> list[str]:
        option = re.search(_SETUP_OPTIONS[program], setup) if program in _SETUP_OPTIONS else None
        return [f"{command} {option[0]}" if option else command for command in commands]

    def keeps_range(name: str, manifest: str) -> tuple[str, str]:
        sign = found[1] if (found := re.search(rf'"{re.escape(name)}"\s*:\s*"([~^]?)\d', manifest)) else "^"
        # Yarn writes a version down as it is given.
        return ("", sign) if program == "yarn" else ({"": "--save-exact", "~": "--save-prefix='~'"}.get(sign, ""), "")

    return PackageManager(
        ("package.json",), add, "--dev" if program == "yarn" else "--save-dev", lock_file, lock, lock_says,
        names=_NAME, as_in_setup=as_in_setup, update=updating(update) if update else None, without_code=_NO_SCRIPTS,
        keeps_range=keeps_range, settles_conflicts=not lock_says,
        entry=rf"(?i)(dev|optional|peer)?dependencies\.{_NAME} = <version>",
    )  # fmt: skip


ECOSYSTEM = Ecosystem(
    "js",
    files=FileNames(
        manifests=("package.json",),
        locks=tuple(LOCKS),
        install_settings=(
            "pnpm-*.yaml", ".pnpmfile.cjs", ".nvmrc", ".node-version", ".npmrc", ".yarnrc", ".yarnrc.yml",
            "**/.yarn/patches/*", "**/.yarn/releases/*", "**/patches/*.patch",
        ),
        dependencies=(".npmrc", "node_modules/"),
        check_settings=(
            "package.json", "tsconfig*.json", "jest.config.*", "vite.config.*", "vitest.config.*",
            "playwright.config.*", ".mocharc*", ".nycrc*", "eslint.config.*", ".eslintrc*", ".eslintignore",
            "biome.json*", "vitest.setup.*", "vitest.workspace.*", "jest.setup.*", "setupTests.*", "**/test/setup.*",
            "**/tests/setup.*", "test-setup.*",
        ),
        generated=("*.min.js", "*.min.css", "*.js.map", "*.css.map", "**/__generated__/"),
        litter=("node_modules/",),
        formats={"package.json": ManifestFormat(json.loads)},
        schemas=("/drizzle/", "schema.prisma"),
        migrations=r"drizzle/[^/]+\.sql",
    ),
    discovery=Discovery(
        marker=r"package\.json",
        plan=lazy(__name__, "proposal.plan"),
        covers=lazy(__name__, "scripts.is_member"),
        sites=lazy(__name__, "proposal.sites"),
        actions={"pnpm/action-setup": "npm install --global pnpm@{version}"},
        # The first two are what is left of `corepack enable` and `corepack prepare`.
        routine=r"enable|prepare|yarn( -\S+)*$",
        tools=("npm", "npx", "pnpm", "yarn", "corepack"),
        homes={"node": """node -p "require('path').resolve(process.execPath, '../..')" """},
    ),
    packages=Packages(
        runtime="node",
        programs=MANAGERS,
        managers=(
            _manager(f"pnpm add {_PNPM} {_AT_ROOT}", "pnpm-lock.yaml", f"pnpm install {_PNPM}", update=_PNPM_UPDATE),
            _manager(f"yarn add {_BERRY}", "yarn.lock", f"yarn install {_BERRY}", IN_BERRY_LOCK),
            _manager(f"yarn add {_YARN} {_AT_ROOT}", "yarn.lock", f"yarn install {_YARN}"),
            _manager(_NPM, "package-lock.json", _NPM, update=_NPM.replace("install", "update")),
            _manager(_NPM, "npm-shrinkwrap.json", _NPM, update=_NPM.replace("install", "update")),
            _manager("npm install --no-package-lock --ignore-scripts"),
        ),
        locks=(
            LockFormat(("package-lock.json", "npm-shrinkwrap.json"), lazy(__name__, "locks.read_npm"), _REGISTRY),
            LockFormat(("pnpm-lock.yaml",), lazy(__name__, "locks.read_pnpm"), _REGISTRY),
            LockFormat(("yarn.lock",), lazy(__name__, "locks.read_yarn"), _REGISTRY),
        ),
        scripts=PackageScripts(
            "package.json",
            named=lazy(__name__, "scripts.scripts_named"),
            install=r"(npm|pnpm|yarn|bun)( (ci|i|install)( .*)?| -.*)?",
            run_by_install=lazy(__name__, "scripts.scripts_run_by_install"),
        ),
        only_install="corepack",
        folders=("node_modules", ".pnpm-store"),
        downloads=Downloads(
            variables=(
                r"(npm_config|yarn|yarn_npm|corepack_npm)_(registry|registry_server|cafile|strict_ssl)"
                r"|node_extra_ca_certs|corepack_integrity_keys"
            ),
            home_files=(".npmrc", ".yarnrc", ".yarnrc.yml"),
            secret_files=r"\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml",
            online=_OWN_HEADERS,
            offline=f"{_OWN_HEADERS}\nexport npm_config_offline=true YARN_ENABLE_NETWORK=0",
            no_retries={"npm_config_fetch_retries": "0", "YARN_HTTP_RETRY": "0"},
            # Yarn 2's cache is read by every build, so it stays in the trees.
            caches=(
                "repo/.pnpm-store/v*/files", "home/.local/share/pnpm/store/v*/files", "home/.cache/pnpm",
                "home/.npm/_cacache", "home/.cache/yarn", "home/.bun/install/cache",
            ),
            missing="ENOTCACHED|NO_OFFLINE",
        ),
        failures={
            "wrong toolchain": 'ERR_PNPM_UNSUPPORTED_ENGINE|engine "node" is incompatible|requires at least Node',
            "needs credentials": r"\bE40[13]\b|FETCH_40[13]|Failed to replace env",
            "stale lock": r"OUTDATED_LOCKFILE|package-lock\.json.* are in sync",
            "missing package": "Cannot find (module|package) '[^./]",
        },
    ),
    suites=Suites(
        files=(
            *(f"*.{kind}.{suffix}" for kind in ("test", "spec") for suffix in ("[jt]s", "[jt]sx", "[cm][jt]s")),
            "__tests__/",
        ),
        setup_files=lazy(__name__, "runners.setup_files"),
        attach=lazy(__name__, "runners.attach"),
        readers={".json": lazy(__name__, "runners.from_jest")},
        summaries={
            "vitest, jest": r"\bTests:? +(?:\d+ [\w ]+?(?:,| \|) )*(?P<ran>\d+) passed",
            "vitest's and jest's failures": r"\bTests:? +(?P<ran>\d+) failed",
            "mocha": r"\b(?P<ran>\d+) (?:passing\b|failing$)",
            "playwright test": r"^ +(?P<ran>\d+) (?:passed \([\d.]+m?[smh]\)|failed|flaky)$",
            "ava": r"\b(?P<ran>\d+) tests? (?:passed|failed$)",
            "node --test, tap": r"(?:#|\u2139) (?:pass|fail) +(?P<ran>\d+)$",
            "bun test": r"^ *(?P<ran>\d+) (?:pass|fail)$",
            "uvu": r"^ +Passed: +(?P<ran>\d+)$",
            "jasmine": r"^(?P<ran>\d+) specs?, \d+ failures?(?:, (?P<skipped>\d+) pending)?",
        },
        none_ran=r"No test files found|No tests found|\bTests:? +\d+ (skipped|todo)|no test specified",
    ),
    code=Code(
        suffixes=(".ts", ".mts", ".cts", ".tsx", ".js", ".jsx", ".mjs", ".cjs"),
        syntax=lazy(__name__, "syntax.syntax"),
        skips=(
            r"\b(it|test|describe|context|suite)\.(skip|todo|only|failing)\b|\b(skip|todo): ?true"
            r"""|^\s*(xit|xtest|xdescribe|fit|fdescribe)\s*\(\s*['"`]"""
        ),
        detects_tests="JEST_WORKER_ID",
        linters=r"\btsc\b",
        silences_line="eslint-disable|@ts-(ignore|expect-error)",
        silences_file="@ts-nocheck|eslint-disable(?!-)",
        changes_schema=r"\.(create|alter|drop)Table\(|\b(pg|mysql|sqlite)(Table|Enum)\(",
        defines_tables=r"""from ['"]drizzle-orm/\w+-core['"]""",
        migrators=("prisma", "knex", "sequelize", "npm", "yarn", "pnpm"),
    ),
    runtime=Runtime(
        "node",
        "nodejs",
        usual="24",
        series=1,
        programs=("npm", "npx"),
        compiles=True,
        # Native packages are built with its own headers, which would otherwise be downloaded.
        env={_NODEDIR: "{prefix}"},
        version_files=(".nvmrc", ".node-version"),
        codenames={
            "lts/fermium": "14", "lts/gallium": "16", "lts/hydrogen": "18", "lts/iron": "20", "lts/jod": "22",
            "lts/krypton": "24",
        },
        actions={"actions/setup-node": "node-version"},
        # Volta's is the version in use, so it comes before the range in `engines`.
        ranges={"package.json": r'(?s)\A(?:.*?"volta"|.*?"engines")\s*:\s*\{[^}]*"node"\s*:\s*"([^"]+)'},
    ),
    risks=RISKS,
    migrations=Migrations(
        ledgers=r"knex_migrations(_lock)?|SequelizeMeta|(_prisma|__drizzle|mikro_orm)_migrations|pgmigrations",
        models=("schema.prisma",),
        rewrites=r"\.(update|del|delete|insert|truncate|increment|decrement|bulk(Update|Delete|Insert))\(",
        way_back=(
            r"^[ \t]*((module\.)?exports\.|(export|public|async|function|const) )*down\b *[=:(].*?"
            r"(?=^[ \t]*((module\.)?exports\.|(export|public|async|function|const) )*up\b *[=:(]|\Z)"
        ),
        rollback=lazy(__name__, "migrations.rollback"),
    ),
)  # fmt: skip
