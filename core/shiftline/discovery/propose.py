"""Proposes set-up, checks and a model from the product's CI and manifests, and from the environment."""

import json
import os
import re
import tempfile
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from shiftline.browser.finding import NoBrowser, find_browser
from shiftline.config.globs import matcher
from shiftline.discovery import conventions
from shiftline.discovery.forge import forge_at
from shiftline.discovery.providers import PROVIDERS, default_model
from shiftline.discovery.services import propose_services
from shiftline.discovery.survey import survey
from shiftline.ecosystems import every
from shiftline.ecosystems.common.product_files import ProductFiles
from shiftline.errors import ShiftlineError
from shiftline.evidence.flags.sensitive.paths import may_be_proposed, proposed_paths
from shiftline.git import Git
from shiftline.sandbox.bubblewrap import HOME
from shiftline.secrets import without_login
from shiftline.shell.paths import join

_RECENT_COMMITS = 30
# Other files are judged by their names alone, so that `init` stays quick.
_MOST_SOURCES, _LARGEST_SOURCE = 3000, 100_000
_NAMED_AS_TEST = r"(.*/)?(test_[^/]+|[^/]*([._-](tests?|spec)|Tests?)\.\w+)"


@dataclass
class Proposal:
    """A config in the making. The operator may change any of it before it is written.

    `sources` says where each check was found, and `unknown` what could not be worked out. `settings` are further
    keys of the config, each as `KEY=VALUE`, and they override the rest. `forge` is the forge that was recognised
    at the git `address`. The config gets it only if a setting names `forge`, since the line then pushes its branches.
    """

    repo: str
    base: str
    setup: list[str] = field(default_factory=list)
    checks: dict[str, str] = field(default_factory=dict)
    tests: list[str] = field(default_factory=list)
    services: dict[str, dict[str, Any]] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    path: list[str] = field(default_factory=list)
    model: str = ""
    api_base: str = ""
    demo: bool = False
    probes: dict[str, str] = field(default_factory=dict)
    folder: str = ""
    generate: str = ""
    setup_secrets: list[str] = field(default_factory=list)
    commit_subject: str = ""
    sources: dict[str, str] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    browser: dict[str, Any] = field(default_factory=dict)
    toolchain: dict[str, str] = field(default_factory=dict)
    toolchain_sources: dict[str, str] = field(default_factory=dict)
    sensitive: list[str] = field(default_factory=list)
    address: str = ""
    forge: dict[str, str] = field(default_factory=dict)


def propose(repo: str, base: str | None = None, folder: str = "") -> Proposal:
    """Propose a config. `repo` is a URL, or an absolute path to or into a repository. `folder` starts from there."""
    repo, prefix = split_repository(repo)
    with tempfile.TemporaryDirectory() as scratch:
        git = Git(Path(repo)) if Path(repo).is_absolute() else _clone(repo, Path(scratch), base)
        proposal = Proposal(repo, base or _base_of(git), folder=join(prefix, folder))
        tip = f"refs/heads/{proposal.base}"
        if not git.resolve(tip):
            raise ShiftlineError(f"{repo} has no commit on `{proposal.base}`. Make one, or name a branch with --base.")
        paths = git.names("ls-tree", "-r", "--name-only", "-z", tip)
        files = ProductFiles(paths, lambda path: git.attempt("cat-file", "blob", f"{tip}:{path}").raw)
        if proposal.folder and not files.matching(r"(?s).+", proposal.folder):
            raise ShiftlineError(
                f"`{proposal.base}` has no committed folder {proposal.folder}. "
                "Name one by its path from the repository's root, such as apps/web."
            )
        _fill(proposal, files)
        proposal.address = _address_of(git, proposal)
        proposal.forge = forge_at(proposal.address, paths)
        proposal.sensitive = _sensitive_paths(git, tip, proposal)
        _allow_colour(proposal, git.attempt("grep", "-Ilz", "NO_COLOR", tip, "--").out.replace(f"{tip}:", ""))
        subjects = git("log", "--no-merges", "--no-show-signature", f"-{_RECENT_COMMITS}", "--format=%s", tip, "--")
        if conventions.uses_conventional_commits(files, subjects.splitlines()):
            proposal.commit_subject = "{type}: {title}"
    proposal.model = default_model()
    return proposal


def split_repository(repo: str) -> tuple[str, str]:
    """The root of the repository that holds a path, and the folder from there. A URL is its own root."""
    if not Path(repo).is_absolute():
        return repo, ""
    inside = Git(Path(repo)).attempt("rev-parse", "--show-prefix")
    if inside.code:
        raise ShiftlineError(
            f"{repo} is not the root of a git repository or a folder in one. Give --repo the product's checkout or URL."
        )
    prefix = inside.out.removesuffix("\n").rstrip("/")
    return (Git(Path(repo))("rev-parse", "--show-toplevel") if prefix else repo), prefix


def _clone(url: str, scratch: Path, base: str | None) -> Git:
    branch = ["--branch", base] if base else []
    reply = Git(scratch).attempt("clone", "--quiet", "--bare", f"--depth={_RECENT_COMMITS}", *branch, "--", url, ".")
    if reply.code:
        raise ShiftlineError(f"{without_login(url)} cannot be fetched: {reply.cause}")
    return Git(scratch)


def _base_of(git: Git) -> str:
    current = git.attempt("symbolic-ref", "--short", "HEAD").out.strip()
    upstream = git.attempt("symbolic-ref", "--short", "refs/remotes/origin/HEAD").out.strip().removeprefix("origin/")
    candidates = [current] if git("rev-parse", "--is-bare-repository") == "true" else []
    candidates += [upstream, "main", "master", current]
    return next((name for name in candidates if name and git.resolve(f"refs/heads/{name}")), "main")


def _address_of(git: Git, proposal: Proposal) -> str:
    """The address that the product is cloned from, without any password."""
    settings = dict(git.settings())
    remote = settings.get(f"branch.{proposal.base}.remote", "origin")
    address = settings.get(f"remote.{remote}.url", "")
    return without_login(address) if address.startswith("http") else address


def _fill(proposal: Proposal, files: ProductFiles) -> None:
    found = survey(files, proposal.folder)
    projects = found.projects
    folders = list(dict.fromkeys([proposal.folder, *(project.folder for project in projects)]))
    steps = [step for project in projects for step in project.setup]
    proposal.setup = list(dict.fromkeys([*conventions.env_file_copies(files, folders), *steps]))
    proposal.checks = found.checks
    proposal.sources = found.sources
    proposal.toolchain = {name: wanted.version for name, wanted in found.toolchain.items()}
    proposal.toolchain_sources = {name: wanted.source for name, wanted in found.toolchain.items() if wanted.source}
    proposal.generate = " && ".join(command for project in projects for command in project.generate)
    proposal.path = list(dict.fromkeys(str(HOME / place) for project in projects for place in project.path))
    patterns = [pattern for project in projects for pattern in project.tests]
    proposal.tests = list(dict.fromkeys([*patterns, *_test_folders(files, proposal.folder)]))
    proposal.unknown = found.unknown
    _add_secrets(proposal, conventions.registry_secrets(files, folders))
    is_tested_in_ci = any(check.source for project in projects for check in project.checks_for("tests"))
    jobs = {check.job for project in projects for check in project.checks if check.source and is_tested_in_ci}
    beside = propose_services(files, proposal.folder, found.services, found.calls, jobs)
    proposal.services, proposal.env = beside.services, beside.env
    proposal.unknown += beside.unknown
    _add_browser(proposal, conventions.browser_settings(files, proposal.folder, projects))
    compiled = [project for project in projects if project.matching(r".*\.proto") and project.ignores_generated_code()]
    if compiled and not proposal.generate:
        proposal.unknown.append("No command was found that compiles the .proto files. Set product.generate.")
    proposal.unknown = list(dict.fromkeys([*files.problems, *proposal.unknown]))


def _sensitive_paths(git: Git, tip: str, proposal: Proposal) -> list[str]:
    tests = matcher([*proposal.tests, *every(lambda ecosystem: ecosystem.suites.files)])
    prefix = f"{proposal.folder}/" if proposal.folder else ""
    files = {path: entry for path, entry in git.listing(tip).items() if path.startswith(prefix)}
    sources = {
        path: entry.split()[2] for path, entry in files.items() if may_be_proposed(path) and not tests.match_file(path)
    }
    contents = git.contents(set(islice(sources.values(), _MOST_SOURCES)), _LARGEST_SOURCE)
    texts = {path: contents.get(oid, b"").decode(errors="replace") for path, oid in sources.items()}
    return proposed_paths(texts, files, proposal.folder)


def _allow_colour(proposal: Proposal, mentions: str) -> None:
    """Unset the sandbox's NO_COLOR for the tests if they mention it. `mentions` lists the files that do."""
    if any(matcher(proposal.tests).match_files(filter(None, mentions.split("\0")))):
        for name in (name for name in proposal.checks if "tests" in name):
            proposal.checks[name] = f"unset NO_COLOR && {proposal.checks[name]}"


def _test_folders(files: ProductFiles, folder: str) -> list[str]:
    pattern = re.compile(r"(?:[^/]+/){0,2}?(?:tests?|spec)/")
    found = {match[0] for path in files.matching(".*", folder) if (match := pattern.match(path))}
    # A package may be named `test`, as in lib/rack/test, so a deeper folder must hold files that are named as tests.
    found = {place for place in found if place.count("/") == 1 or files.matching(_NAMED_AS_TEST, join(folder, place))}
    if len(found) > 10:
        return sorted({f"**/{place.split('/')[-2]}/**" for place in found})
    # A folder such as [id] would otherwise be read as a pattern.
    return [re.sub(r"([\\\[*?]|^[!#])", r"\\\1", join(folder, place)) + "/**" for place in sorted(found)]


def _add_secrets(proposal: Proposal, names: list[str]) -> None:
    """Propose `names` as set-up secrets, except for model keys, which a product's files must never obtain."""
    model_keys = [provider.key for provider in PROVIDERS.values()]
    proposal.setup_secrets = [name for name in names if name not in model_keys]
    for name in proposal.setup_secrets:
        if not os.environ.get(name):
            proposal.unknown.append(
                f"The package settings read ${name}, which is not set. "
                "Set it, or remove it from product.setup_secrets if installing does not need it."
            )


def _add_browser(proposal: Proposal, settings: dict[str, Any]) -> None:
    """Propose the `[browser]` table, unless no browser is installed: it would then flag every change."""
    if not settings:
        return
    try:
        find_browser()
        proposal.browser = settings
    except NoBrowser as error:
        keys = f"start = {json.dumps(settings['start'])} and url = {json.dumps(settings['url'])}"
        proposal.unknown.append(f"Changes will not be opened in a browser. {error} Then set {keys} under [browser].")
