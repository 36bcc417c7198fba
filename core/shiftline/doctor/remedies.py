"""Chooses the remedy for a failed set-up or check from what it printed. An unknown failure gets none."""

import json
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from shiftline.config import Config
from shiftline.discovery import toolchains
from shiftline.ecosystems import any_of, every
from shiftline.ecosystems.protocol import Cause
from shiftline.sandbox.visible import SYSTEM_PATH

_MISSING_PROGRAM = re.compile(
    r"([\w./+-]+): (?:command )?not found$|^env: \W?([\w.+-]+)\W?: No such file|line \d+: ([\w./+-]+): No such file",
    re.MULTILINE,
)
_NAMES_AN_ERROR = re.compile(
    r"^\s*(FAIL(ED)?\b|ERROR\b|--- FAIL|not ok |[✖✗●] )|(Error|Exception)( \[\w+\])?: |\b(error|fatal|panic)(:| TS\d)"
)
_LAST_LINES, _ERROR_LINES, _LINE_CHARS = 12, 8, 240
_NO_NETWORK = (
    r"ENOTFOUND|EAI_AGAIN|ENETUNREACH|[Nn]etwork is unreachable|failure in name resolution|Could not resolve host"
    r"|Name or service not known|UnknownHostException|no such host|dial (tcp|udp).*lookup|in offline mode|--offline"
    r" was|dns error|All attempts to connect"
)


def _printed_for(cause: Cause, general: str = "") -> str:
    return any_of(lambda ecosystem: ecosystem.packages.failures.get(cause, ""), general)


_FOR_BOTH = {
    **dict(every(lambda ecosystem: ecosystem.packages.remedies.items())),
    _printed_for("wrong toolchain"): (
        "The product needs another version of its toolchain. Name that under [toolchain], or install it yourself and "
        "put its folder first in `readable` and its bin folder first in `path`, under [boundary]."
    ),
}
_FOR_SETUP = {
    _printed_for("needs credentials", r"\b40[13] (Unauthorized|Forbidden|Client Error)"): (
        "A registry wants credentials. Name the variables that hold them in product.setup_secrets, and set them."
    ),
    _NO_NETWORK: (
        "Set-up could not reach a host. Check your proxy and package-mirror settings, and REQUESTS_CA_BUNDLE if you "
        "use your own certificates. Under srt, add the host to boundary.allow."
    ),
    r"CERTIFICATE_VERIFY_FAILED|self.signed certificate|UNABLE_TO_GET_ISSUER_CERT|UnknownIssuer": (
        "A certificate is not trusted. Name your own in SSL_CERT_FILE, REQUESTS_CA_BUNDLE and NODE_EXTRA_CA_CERTS."
    ),
    _printed_for("stale lock", "lock ?file (needs to be updated|would have been modified)"): (
        "The lock file does not match the manifest. Update it, and commit it."
    ),
}
_FOR_CHECKS = {
    _NO_NETWORK: "Checks have no network. Download what this needs in product.setup, or leave out the tests that do.",
    r"ECONNREFUSED|[Cc]onnection refused": "It expects a server. Start that under [services].",
    _printed_for("missing package"): "A package is missing. Make product.setup install it.",
}


@dataclass(frozen=True)
class FailedCommand:
    """`paths` are the base's files. `is_data` is for `migrate` and `seed`, which have set-up's time and no network."""

    config: Config
    command: str
    output: str
    paths: list[str]
    is_setup: bool = False
    timed_out: bool = False
    is_data: bool = False


def explained(failure: FailedCommand) -> str:
    """What matters of the output, and then what to do."""
    remedy = _timeout(failure) or _hidden_tool(failure) or _env_file(failure) or _missing_tool(failure)
    patterns = _FOR_BOTH | (_FOR_SETUP if failure.is_setup else _FOR_CHECKS)
    remedy = remedy or next((text for pattern, text in patterns.items() if re.search(pattern, failure.output)), "")
    return "\n".join([*_excerpt(failure.output), remedy]).strip()


def _excerpt(output: str) -> list[str]:
    """The last lines, after the first that name an error. A coverage table or warnings often follow the cause."""
    lines = output.strip().splitlines()
    earlier, tail = lines[:-_LAST_LINES], lines[-_LAST_LINES:]
    errors = dict.fromkeys(line.strip()[:_LINE_CHARS] for line in earlier if _NAMES_AN_ERROR.search(line[:_LINE_CHARS]))
    return [*list(errors)[:_ERROR_LINES], "…", *tail] if errors else tail


def _timeout(failure: FailedCommand) -> str:
    if not failure.timed_out:
        return ""
    if re.search(r"Waiting for file changes|Watch Usage|\bDEV +v\d", failure.output):
        setting = "" if failure.config.product.ci else "Remove ci = false from [product], or use"
        return f"It is waiting for files to change. {setting or 'Use'} the command that runs the tests once."
    key = "setup_seconds" if failure.is_setup or failure.is_data else "command_seconds"
    return f"It ran out of time. If it only needs longer, raise `{key}` under [boundary]."


def _missing_program(output: str) -> str:
    match = _MISSING_PROGRAM.search(output)
    return next(filter(None, match.groups())) if match else ""


def _hidden_tool(failure: FailedCommand) -> str:
    """The remedy for a tool that this machine has but the sandbox cannot fully see, or ""."""
    missing = _missing_program(failure.output)
    if missing:
        tools = [missing] if "/" not in missing and shutil.which(missing) else []
    elif re.search(r"Cannot find module '(?!/workspace)[./]|bad interpreter|JAVA_HOME", failure.output):
        tools = toolchains.programs_in([failure.command])
    else:
        return ""
    boundary = failure.config.boundary
    readable, path = toolchains.resolve(tools, Path.cwd(), failure.config.toolchain.versions)
    if set(readable) <= set(boundary.readable) and set(path) <= {*boundary.path, *SYSTEM_PATH}:
        return ""
    # An entry inside a folder that is now shown would still replace a link with a copy.
    kept = [entry for entry in boundary.readable if not any(map(Path(entry).is_relative_to, readable))]
    return (
        "The sandbox cannot see all of a tool that is installed here. Under [boundary], set:\n"
        f"readable = {json.dumps([*kept, *readable], ensure_ascii=False)}\n"
        f"path = {json.dumps(list(dict.fromkeys([*path, *boundary.path])), ensure_ascii=False)}"
    )


def _missing_tool(failure: FailedCommand) -> str:
    missing = _missing_program(failure.output)
    if "/" in missing:
        return f"{missing} is not in a fresh checkout. Commit it, or make product.setup create it."
    if missing and not shutil.which(missing):
        return (
            f"`{missing}` is not on your PATH either. Make product.setup install it, or install it on this machine. "
            "If it goes in your home folder, name its folder in `readable` and `path` under [boundary]."
        )
    return ""


def _env_file(failure: FailedCommand) -> str:
    named = r"(?<![\w.])\.env(?![\w.])"
    absent = r"No such file|not found|ENOENT|[Mm]issing|not exist|cannot open|[Cc]an't open|[Uu]nable to read"
    if not any(re.search(named, line) and re.search(absent, line) for line in failure.output.splitlines()):
        return ""
    examples = [path for path in failure.paths if re.fullmatch(r"(.*/)?\.env\.(example|sample|dist|template)", path)]
    examples.sort(key=lambda path: (not path.startswith(failure.config.product.folder), len(path)))
    if not examples:
        return "A fresh checkout has no .env. Write one in product.setup, or give its variables in product.env."
    copy = shlex.join(["cp", examples[0], examples[0].rpartition(".")[0]])
    return f"A fresh checkout has no .env. Add `{copy}` to product.setup."
