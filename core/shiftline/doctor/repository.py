"""Tries git and the product's repository: its commits, hooks, submodules, LFS files and generated code."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from shiftline.config.product import DEFAULT_SUBJECT
from shiftline.discovery.conventions import NOT_SECRET
from shiftline.doctor import progress
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.ecosystems import ECOSYSTEMS
from shiftline.environment import env_path, setup_secrets
from shiftline.errors import SharedFailure, ShiftlineError
from shiftline.log import ignoring
from shiftline.repo.branch_names import branch_of
from shiftline.repo.mirror import Mirror
from shiftline.repo.submodules import gitlinks
from shiftline.repo.upstream import stale_base_warning
from shiftline.sandbox.base import Sandbox
from shiftline.secrets import without_login
from shiftline.trees.generation import find_generator
from shiftline.trees.installing import installation_in
from shiftline.trees.making import Trees
from shiftline.trees.manifests import is_manifest, is_read_by_name
from shiftline.trees.outdating import outdated_by
from shiftline.trees.repeating import works_offline
from shiftline.vault.store import Vault

GIT_FINDINGS = ("upstream", "folder", "commits", "git hooks", "submodules", "set-up secrets", "git lfs")
_CLIENT_HOOKS = (
    "pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-checkout", "post-merge",
    "pre-push",
)  # fmt: skip
_HOOK_MANAGERS = re.compile(rf"\.pre-commit-config\.yaml|\.?lefthook\.ya?ml|\.husky/({'|'.join(_CLIENT_HOOKS)})")
# The hooks that git-lfs installs. The line does their work itself.
_LFS_HOOK = re.compile(r'#!/bin/sh\ncommand -v git-lfs .*\ngit lfs \S+ "\$@"\s*')
_COMMIT_LINTER = re.compile(r"\.commitlintrc.*|commitlint\.config\.\w+")


def try_git(vault: Vault, trees: Trees) -> Iterator[Diagnosis]:
    mirror = trees.mirror
    git, product = vault.history.git, trees.config.product
    version = git("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (2, 38):
        raise ShiftlineError(f"Merging needs git 2.38 or later, and this is {version}. Upgrade git.")
    vault.history.wait_until_free()
    try:
        base = mirror.fetch_base()
    except ShiftlineError as error:
        raise ShiftlineError(f"{error}\n{_fetch_remedy(mirror)}") from None
    trial = mirror.git.attempt("push", "--dry-run", "--", product.repo, f"{base}:refs/heads/{branch_of('doctor')}")
    if trial.code:
        raise ShiftlineError(f"The product can be fetched but not pushed to: {trial.cause}")
    yield Diagnosis("git", "ok", f"{product.base} is at {base[:7]} in {without_login(product.repo)}")
    if stale := stale_base_warning(mirror.source):
        yield Diagnosis("upstream", "warning", stale)
    if product.folder and not any(path.startswith(f"{product.folder}/") for path in mirror.listing(base)):
        yield Diagnosis("folder", "failed", f"{product.base} has no folder {product.folder}. Fix product.folder.")
    yield from _commits(mirror, base)
    yield from _skipped_hooks(mirror, base)
    yield from _submodules(mirror, base)
    yield from _setup_secrets(trees, base)
    with ignoring(ShiftlineError, doing="use the sandbox, for a cause that a later step reports"):
        yield from _lfs(mirror, trees.sandbox, base)


def _fetch_remedy(mirror: Mirror) -> str:
    if (local := mirror.source.local) and any(key.endswith(".partialclonefilter") for key, _ in local.settings()):
        return "The product is a partial clone, which lacks old files. Set product.repo to its URL or to a full clone."
    return "Check product.repo and product.base."


def _commits(mirror: Mirror, base: str) -> Iterator[Diagnosis]:
    commits = mirror.commits
    try:
        commits.create(f"{base}^{{tree}}", [base], "A trial")
    except SharedFailure as error:
        yield Diagnosis("commits", "failed", str(error), error.detail)
        return
    yield Diagnosis("commits", "ok", f"{'signed' if commits.signs() else 'unsigned'}, as {commits.committer()}")
    linter = next(filter(_COMMIT_LINTER.fullmatch, mirror.listing(base)), None)
    if linter and mirror.product.commit_subject == DEFAULT_SUBJECT:
        text = f'The product has {linter}. Set commit_subject = "{{type}}: {{title}}" under [product].'
        yield Diagnosis("commits", "warning", text)


def _skipped_hooks(mirror: Mirror, base: str) -> Iterator[Diagnosis]:
    names = list(filter(_HOOK_MANAGERS.fullmatch, mirror.listing(base)))
    if local := mirror.source.local:
        folder = mirror.source.hooks_folder(local)
        # husky installs every hook, and each runs only the file of its name in .husky.
        for hook in (folder / name for name in _CLIENT_HOOKS if folder.parent.name != ".husky"):
            if hook.is_file() and os.access(hook, os.X_OK):
                is_listed = f"{folder.name}/{hook.name}" in names
                if not (is_listed or _LFS_HOOK.fullmatch(hook.read_text(errors="replace"))):
                    names.append(hook.name)
    if names:
        text = f"The line's commits skip these: {', '.join(names)}. Put what must hold under [checks]."
        yield Diagnosis("git hooks", "warning", text)


def _submodules(mirror: Mirror, base: str) -> Iterator[Diagnosis]:
    if gitlinks(mirror.git, base):
        progress.starting("submodules")
    submodules = mirror.submodules.of(base, base, retry=True)
    for module in submodules:
        if module.problem:
            remedy = "Run `git submodule update --init --recursive` in your checkout, or give git access to it."
            yield Diagnosis("submodules", "warning", f"{module.path} stays empty. {remedy}", module.problem)
        elif not module.available:
            text = f"{module.path} stays empty: .gitmodules has no address for it, or says `update = none`."
            yield Diagnosis("submodules", "warning", text)
    if available := [module.path for module in submodules if module.available]:
        yield Diagnosis("submodules", "ok", ", ".join(available))


def _lfs(mirror: Mirror, sandbox: Sandbox, base: str) -> Iterator[Diagnosis]:
    lfs = mirror.lfs
    if not lfs.declared_in(base):
        return
    if not lfs.installed:
        text = "git-lfs is missing, so agents see pointers and new files are committed raw. Install git-lfs."
        yield Diagnosis("git lfs", "warning", text)
        return
    progress.starting("git lfs")
    cause = lfs.fetch(base, retry=True)
    if missing := list(lfs.missing(base)):
        text = f"{len(missing)} of its files stay pointers, such as {missing[0]}. Run `git lfs pull` in your checkout."
        yield Diagnosis("git lfs", "warning", text, cause)
    if not sandbox.try_out("git lfs version").ok:
        text = "The sandbox has no git-lfs. Name its folder in `readable` and `path` under [boundary]."
        yield Diagnosis("git lfs", "warning", text)
    elif not missing:
        yield Diagnosis("git lfs", "ok", f"every file has its content ({len(lfs.pointers(base))})")


def _setup_secrets(trees: Trees, base: str) -> Iterator[Diagnosis]:
    config = trees.config
    product, keys = config.product, env_path(trees.vault, config)
    for name, value in setup_secrets(config, trees.secrets).items():
        if not value:
            yield Diagnosis("set-up secrets", "failed", f"Set-up needs ${name}, which is not set. Put it in {keys}.")
    texts: dict[str, str] = {}
    for packages in (ecosystem.packages for ecosystem in ECOSYSTEMS):
        reads_secrets = re.compile(packages.downloads.secret_files).fullmatch
        paths = [path for path in trees.mirror.listing(base) if reads_secrets(Path(path).name)]
        texts |= {path: trees.mirror.text(base, path) or "" for path in paths if is_manifest(product, path)}
        for file in (Path.home() / name for name in packages.downloads.home_files if reads_secrets(name)):
            if file.is_file() and set(packages.programs) & set(re.findall(r"\w+", product.setup)):
                texts[str(file)] = file.read_text(errors="replace")
    for path, text in texts.items() if product.setup else ():
        for name in dict.fromkeys(re.findall(r"\$\{(\w+)\}", re.sub(r"(?m)^\W*[#;].*", "", text))):
            if name not in (*product.setup_secrets, *product.env, *NOT_SECRET):
                remedy = f"Add it to product.setup_secrets, and put its value in {keys}."
                yield Diagnosis("set-up secrets", "warning", f"{path} reads ${name}, which set-up lacks. {remedy}")


def try_setup_again(trees: Trees) -> Iterator[Diagnosis]:
    """Say which code set-up generates, and whether it can run again offline for a change to a file that it reads."""
    base = trees.mirror.fetch_base()
    generator = find_generator(trees, base)
    if generator.command:
        text = f"set-up makes {generator.outputs[0]}, so `{generator.command}` runs again in each tree, offline"
        yield Diagnosis("generated code", "ok", text)
    with trees.laid_out(base, base, lambda: False) as tree:
        installation = installation_in(tree)
        assert installation
        paths = [path for path in installation.reads.files if not is_read_by_name(trees.config.product, path)]
        read = outdated_by(trees.config, trees.mirror, installation, generator, dict.fromkeys(paths, False))
        if not read:
            return
        first = min(read, key=lambda path: (read[path], path))
        named = f"{first} and {len(read) - 1:,} more" if len(read) > 1 else first
        step = installation.restart_for(read[first])
        if works_offline(trees, installation, base, step, lambda: False):
            yield Diagnosis("set-up again", "ok", f"set-up reads {named}, and runs again offline when that changes")
        else:
            text = f"set-up reads {named}, and cannot run again offline. A change to that will need your approval."
            remedy = "Put the downloads in an earlier step of product.setup, or set product.generate."
            yield Diagnosis("set-up again", "warning", text, remedy)
