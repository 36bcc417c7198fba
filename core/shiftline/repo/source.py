"""The product's own repository, as the operator has set it up: its folder, git settings and upstream."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from shiftline.config.product import ProductSettings
from shiftline.git import Git

_HOOKS_AFTER_A_PUSH = ("post-receive", "post-update")
_ACCESS_SETTINGS = ("credential.", "http.", "url.", "core.sshcommand", "lfs.url", "protocol.")


@dataclass(frozen=True)
class ProductRepository:
    """The product's repository. If it is not on this machine, git commands about it run in `mirror`."""

    product: ProductSettings
    mirror: Git

    @property
    def local(self) -> Git | None:
        folder = Path(self.product.repo)
        return self.mirror.at(folder) if folder.is_absolute() and folder.is_dir() else None

    @property
    def git(self) -> Git:
        """Git with the product's settings. Naming the remote applies an `includeIf "hasconfig:remote.*.url:…"`."""
        return self.local or replace(self.mirror, config=(("remote.origin.url", self.product.repo),))

    def settings(self) -> dict[str, str]:
        return dict(self.git.settings())

    def upstream(self) -> str:
        """The address that the product was cloned from, or else its own."""
        settings = self.settings()
        remote = settings.get(f"branch.{self.product.base}.remote", "origin")
        address = settings.get(f"remote.{remote}.url", self.product.repo)
        return address if is_remote(address) or "://" in address else str(Path(self.product.repo, address))

    def is_private(self) -> bool:
        """Whether a push stays private: the product is a local, non-bare checkout with no post-push hook."""
        if not self.local or self.local("rev-parse", "--is-bare-repository") == "true":
            return False
        hooks = self.hooks_folder(self.local)
        return not any(os.access(hooks / name, os.X_OK) for name in _HOOKS_AFTER_A_PUSH)

    def hooks_folder(self, local: Git) -> Path:
        folder = local("rev-parse", "--path-format=absolute", "--git-common-dir")
        return local.folder / Path(self.settings().get("core.hookspath", f"{folder}/hooks")).expanduser()

    def access(self) -> tuple[tuple[str, str], ...]:
        """The settings for reaching other hosts that the product has and the mirror lacks."""
        shared = self.mirror.settings()
        return tuple(
            pair for pair in self.git.settings() if pair[0].startswith(_ACCESS_SETTINGS) and pair not in shared
        )


def is_remote(address: str) -> bool:
    return ":" in address.partition("/")[0] and not address.startswith("file://")
