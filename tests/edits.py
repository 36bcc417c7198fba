"""A change to a small real repository, for testing what is decided from a diff alone."""

from shiftline.config import Config
from shiftline.evidence.flags.diff import diff_flags
from shiftline.evidence.kinds.classify import classify
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.pushing import surroundings
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.repo.mirror import Mirror
from shiftline.secrets import NO_SECRETS
from world import commit


class Repository:
    def __init__(self, folder, files, check="true"):
        commit(folder / "product", files)
        settings = {"checks": {"tests": check}, "models": {"default": {"name": "openai/none"}}}
        self.config = Config.model_validate({"product": {"repo": str(folder / "product")}, **settings})
        self.mirror = Mirror(folder, self.config.product, NO_SECRETS)
        self.base = self.mirror.fetch_base()
        self.roles = FileRoles(self.mirror, self.base)

    def edit(self, files, modes=None):
        """The diff from the base to the base with these files. None deletes one."""
        git = self.mirror.git
        blobs = {path: None if text is None else git.store(text) for path, text in files.items()}
        self.head = self.mirror.commit(git.tree_with(self.base, blobs, modes or {}), [self.base], "Edit")
        return read_change(git, self.base, self.head)

    def kinds(self, files, words="", modes=None):
        return classify(self.edit(files, modes), self.roles, words).names

    def flags(self, files):
        diff = self.edit(files)
        around = surroundings(self.config, self.mirror, Change(self.base, self.head), diff)
        return {flag.name for flag in diff_flags(diff, self.roles, around)}
