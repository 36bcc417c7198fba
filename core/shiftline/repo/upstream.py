"""Whether a local product's base branch lacks commits that its upstream has. The product is only read."""

import json
import time
from dataclasses import replace

from shiftline.amounts import count
from shiftline.disk import replace_file
from shiftline.git import Git
from shiftline.log import ignoring
from shiftline.repo.source import ProductRepository, is_remote
from shiftline.secrets import without_login

_PATIENCE_SECONDS = 3
# `plan` and every ticket ask the upstream, so its answer is cached for this long.
_FRESH_SECONDS = 60


def behind_upstream(source: ProductRepository) -> str:
    """Describe how far the base lags, as in "2 commits behind origin/main". "" if it is current or has no upstream."""
    local, base = source.local, source.product.base
    ours = local.resolve(f"refs/heads/{base}") if local else None
    if not (local and ours):
        return ""
    settings = source.settings()
    remote = settings.get(f"branch.{base}.remote", "origin")
    if not (address := settings.get(f"remote.{remote}.url")):
        return ""
    branch = settings.get(f"branch.{base}.merge", base).removeprefix("refs/heads/")
    name = f"{remote}/{branch}"
    fetched = local.resolve(f"refs/remotes/{name}")
    theirs = _upstream_tip(source, local, address, branch, fetched) or fetched
    if not theirs:
        return ""
    if not local.resolve(theirs):
        return f"behind {name}"
    missing = int(local("rev-list", "--count", f"{ours}..{theirs}"))
    return f"{count(missing, 'commit')} behind {name}" if missing else ""


def stale_base_warning(source: ProductRepository) -> str:
    """A warning for `plan` and `doctor` if the base is behind its upstream, or ""."""
    product, behind = source.product, behind_upstream(source)
    advice = f"Pull it in {product.repo}, or tickets are built on the old code."
    return f"{product.base} is {behind}. {advice}" if behind else ""


def _upstream_tip(source: ProductRepository, local: Git, address: str, branch: str, fetched: str | None) -> str:
    """The tip of the upstream's branch, or "" if the upstream cannot be reached."""
    file = source.mirror.folder.with_name("upstream.json")
    ref = f"refs/heads/{branch}"
    # After a fetch or a push, the operator's repository knows better than the saved answer.
    key = [without_login(address), ref, fetched]
    if is_remote(address) and file.exists() and 0 <= time.time() - file.stat().st_mtime < _FRESH_SECONDS:
        saved_key, tip = json.loads(file.read_text())
        if saved_key == key:
            return str(tip)
    reply = replace(local, seconds=_PATIENCE_SECONDS).attempt("ls-remote", "--", address, ref)
    tip = next((row.split()[0] for row in reply.out.splitlines() if row.split()[1:] == [ref]), "")
    with ignoring(OSError, doing="save the upstream's answer"):
        replace_file(file, json.dumps([key, tip]).encode())
    return tip
