"""Rust, with Cargo packages and workspaces."""

import shlex
import tomllib
from collections.abc import Sequence

from shiftline.ecosystems.common.packages import DESCRIPTION_KEYS, PACKAGE_KEYS, ManifestFormat, PackageManager
from shiftline.ecosystems.protocol import (
    Code,
    Discovery,
    Downloads,
    Ecosystem,
    FileNames,
    LockFormat,
    Packages,
    Suites,
    lazy,
)


def _update(packages: Sequence[tuple[str, str]]) -> str:
    calls = (["-p", name, *(["--precise", version] if version else [])] for name, version in packages)
    return " && ".join(f"cargo update {shlex.join(call)}" for call in calls)


_CARGO = PackageManager(
    ("Cargo.toml",),
    "cargo add",
    "--dev",
    update=_update,
    without_code="export CARGO_NET_GIT_FETCH_WITH_CLI=true",
    entry=r"(workspace\.|dev-|build-)?dependencies\.[\w-]+(\.version)? = <version>",
)
_FORMAT = ManifestFormat(tomllib.loads, rf"{PACKAGE_KEYS}|^patch\.", rf"(package\.)?{DESCRIPTION_KEYS}")

ECOSYSTEM = Ecosystem(
    "rust",
    files=FileNames(
        manifests=("Cargo.toml",),
        locks=("Cargo.lock",),
        install_settings=("rust-toolchain", "rust-toolchain.toml", "**/.cargo/config.toml"),
        check_settings=("Cargo.toml", "build.rs", "*clippy.toml", "/.cargo/"),
        formats={"Cargo.toml": _FORMAT},
    ),
    discovery=Discovery(
        marker=r"Cargo\.toml",
        plan=lazy(__name__, "proposal.plan"),
        covers=lambda files, folder, below: True,
        actions={"actions-rs/cargo": "cargo {command} {args}", "actions-rs/clippy-check": "cargo clippy {args}"},
        routine="rustup",
        tools=("cargo",),
        homes={"rustc": "rustc --print sysroot"},
    ),
    packages=Packages(
        runtime="rustc",
        programs=("cargo",),
        managers=(_CARGO._replace(lock_file="Cargo.lock", lock="cargo fetch", after_adding="cargo fetch"), _CARGO),
        locks=(LockFormat(("Cargo.lock",), lazy(__name__, "locks.read")),),
        only_install="rustup",
        unpacks="cargo fetch",
        folders=("target",),
        downloads=Downloads(
            variables=r"cargo_(http_\w+|registries_\w+_index)",
            home_files=(".cargo/config.toml",),
            no_retries={"CARGO_NET_RETRY": "0"},
            offline="export CARGO_NET_OFFLINE=true",
        ),
        failures={"wrong toolchain": "requires rustc"},
    ),
    suites=Suites(
        in_source=True,
        read_output=lazy(__name__, "runners.read_output"),
        summaries={
            "cargo test": r"^test result: \w+\. (?P<ran>\d+) passed",
            "its failures": r"^test result: FAILED\. \d+ passed; (?P<ran>\d+) failed",
        },
    ),
    code=Code(
        suffixes=(".rs",),
        test_mark=r"#\[(?:\w+::)?test\]",
        skips=r"#\[ignore",
        linters="clippy",
        silences_line=r"#\[allow\(",
        silences_file=r"^#!\[allow\(",
    ),
)
