"""PHP, with Composer."""

import json
import re
import shlex

from shiftline.ecosystems.common.migrations import stepping_back
from shiftline.ecosystems.common.packages import ManifestFormat, PackageManager, updating
from shiftline.ecosystems.php.risks import RISKS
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
from shiftline.log import ignoring

_ONLY_LOCK = "--no-install --no-scripts --no-interaction"
_COMPOSER = PackageManager(
    ("composer.json",),
    "composer require --no-update --no-interaction",
    "--dev",
    names=r"[a-z0-9][\w.-]*/[a-z0-9][\w.-]*",
    versioned=lambda name, version: [f"{name}:{version}"],
    update=updating(f"composer update {_ONLY_LOCK}", "{0}:{1}"),
    # It installs nothing, so only the plug-ins of the approved packages are there to run.
    without_code="export COMPOSER_NO_INTERACTION=1",
    entry=r"require(-dev)?\.[\w.-]+/[\w.-]+ = <version>",
)


def _lock(before: str, after: str) -> str:
    """The command that locks only the changed packages. Without their names, Composer would upgrade them all."""
    old = _required(before)
    changed = [name for name, version in _required(after).items() if old.get(name) != version]
    return f"composer update {_ONLY_LOCK} " + (f"--with-dependencies {shlex.join(changed)}" if changed else "--lock")


def _required(text: str) -> dict[str, object]:
    with ignoring(ValueError, TypeError, AttributeError, doing="read the packages of composer.json"):
        manifest = json.loads(text)
        required = {**manifest.get("require", {}), **manifest.get("require-dev", {})}
        return {name: version for name, version in required.items() if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)}
    return {}


ECOSYSTEM = Ecosystem(
    "php",
    files=FileNames(
        manifests=("composer.json",),
        locks=("composer.lock",),
        check_settings=("phpunit.xml*",),
        formats={"composer.json": ManifestFormat(json.loads)},
    ),
    discovery=Discovery(marker=r"composer\.json", plan=lazy(__name__, "proposal.plan"), tools=("composer",)),
    packages=Packages(
        runtime="php",
        programs=("composer",),
        managers=(
            _COMPOSER._replace(add=f"composer require {_ONLY_LOCK}", lock_file="composer.lock", lock=_lock),
            _COMPOSER,
        ),
        locks=(LockFormat(("composer.lock",), lazy(__name__, "locks.read")),),
        downloads=Downloads(offline="export COMPOSER_DISABLE_NETWORK=1", caches=("home/.cache/composer",)),
    ),
    suites=Suites(
        summaries={
            "phpunit": r"^(?:OK \(|Tests: )(?P<ran>\d+)(?: tests?,|, Assertions)(?:.*Skipped: (?P<skipped>\d+))?"
        },
        none_ran="No tests executed",
    ),
    code=Code(suffixes=(".php",), skips="markTestSkipped", linters="phpstan|psalm", migrators=("php",)),
    runtime=Runtime(
        "php",
        "php",
        usual="8.5",
        version_files=(".php-version",),
        actions={"shivammathur/setup-php": "php-version"},
        tilde="~>",
        ranges={"composer.json": r'"require"\s*:\s*\{[^}]*"php"\s*:\s*"([^"]+)'},
    ),
    risks=RISKS,
    migrations=Migrations(
        ledgers="doctrine_migration_versions|phinxlog",
        rewrites=r"(->|::)(update|delete|insert|truncate|save)\(",
        way_back=r"^[^\n]*\bfunction down\(.*?(?=^[^\n]*\bfunction \w|\Z)",
        rollback=stepping_back({r"\bartisan (migrate)(?!\S)": "migrate:rollback --step={count}"}),
    ),
)
