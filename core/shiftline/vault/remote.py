"""The vault's remote: pulling and pushing its notes, and the record of which clone runs the engine."""

from collections.abc import Callable

from shiftline.errors import Later, ShiftlineError
from shiftline.git import LINE_IDENTITY, Git
from shiftline.secrets import without_login
from shiftline.vault.history import VaultBusy
from shiftline.vault.merging import merge_trees
from shiftline.vault.store import Vault

ENGINE_REF = "refs/shiftline/engine"
_THEIRS = "refs/shiftline/theirs"
_TIMEOUT_SECONDS = 120


class Remote:
    def __init__(self, vault: Vault, name: str) -> None:
        self.vault = vault
        self.name = name
        self.git = Git(vault.root, _TIMEOUT_SECONDS, secrets=vault.secrets)

    def fetch(self) -> None:
        local_refs = {f"refs/heads/{self._branch()}": _THEIRS, ENGINE_REF: ENGINE_REF}
        rows = self._call_remote("ls-remote", "--", self.name, *local_refs).splitlines()
        listed = {ref: commit for commit, ref in map(str.split, rows)}
        for remote_ref, local_ref in local_refs.items():
            if remote_ref not in listed:
                self.git("update-ref", "-d", local_ref)
            elif listed[remote_ref] != self.git.resolve(local_ref):
                refspec = f"+{remote_ref}:{local_ref}"
                self._call_remote("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", self.name, refspec)

    def engine(self) -> str:
        """The description that the engine's clone wrote of itself, as last fetched. It is empty if there is none."""
        return self.git.attempt("log", "-1", "--format=%B", "--no-show-signature", ENGINE_REF, "--").out.strip()

    def claim(self, description: str) -> None:
        """Record that this clone runs the engine. If two clones claim at once, one of them fails."""
        commit = self.git("commit-tree", "--no-gpg-sign", self.git("mktree"), stdin=description, env=LINE_IDENTITY)
        lease = f"--force-with-lease={ENGINE_REF}:{self.git.resolve(ENGINE_REF) or ''}"
        self._call_remote("push", "--quiet", lease, "--", self.name, f"{commit}:{ENGINE_REF}")
        self.git("update-ref", ENGINE_REF, commit)

    def merge(self, conflicted: Callable[[dict[str, str], str], None]) -> None:
        """Merge what was fetched. `conflicted` is given the paths of the other versions, and how they differ."""
        git = self.git
        history = self.vault.history
        theirs = git.resolve(_THEIRS)
        if theirs is None or git.is_ancestor(theirs, "HEAD"):
            return
        with self.vault.locked():
            history.wait_until_free()
            history.finish()
            if git.attempt("merge-base", "HEAD", theirs).code == 0:
                incoming = set(git.names("diff", "--name-only", "--no-renames", "-z", f"HEAD...{theirs}"))
                status = git.names("status", "--porcelain", "--no-renames", "--untracked-files=all", "-z")
                for path in sorted(incoming & {row[3:] for row in status}):
                    history.commit([path], f"Edit {path}")
            ours = git("rev-parse", "HEAD")
            merged = theirs
            if not git.is_ancestor(ours, theirs):
                tree, copies = merge_trees(git, ours, theirs)
                parents = ("-p", ours, "-p", theirs)
                merged = git(
                    "commit-tree", "--no-gpg-sign", tree, *parents, stdin="Merge the remote", env=LINE_IDENTITY
                )
                if copies:
                    options = ("--no-ext-diff", "--no-textconv", "--no-color")
                    pairs = ([f"{tree}:{path}" for path in pair] for pair in copies.items())
                    conflicted(copies, "\n".join(git("diff", *options, *pair) for pair in pairs))
            reply = git.attempt("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", merged)
            if reply.code:
                raise VaultBusy(f"The vault could not take in its remote's changes: {reply.cause}")

    def push(self) -> None:
        if self.git.resolve("HEAD") != self.git.resolve(_THEIRS):
            self._call_remote("push", "--quiet", "--", self.name, f"HEAD:refs/heads/{self._branch()}")

    def try_pushing(self) -> None:
        """Authenticate as a push does, without changing anything."""
        self._call_remote("push", "--quiet", "--dry-run", "--", self.name, "HEAD:refs/heads/shiftline-doctor")

    def _branch(self) -> str:
        branch = self.git.attempt("symbolic-ref", "--short", "HEAD").out.strip()
        if not branch:
            raise VaultBusy("The vault is on no branch. Check one out, and the line pulls and pushes it.")
        return branch

    def _call_remote(self, *args: str) -> str:
        reply = self.git.attempt(*args)
        if reply.code and not {"/", ":"} & set(self.name) and self.name not in self.git("remote").split():
            raise ShiftlineError(f"The vault has no remote `{self.name}`. Run `git remote add {self.name} URL` in it.")
        if reply.code:
            raise Later(f"git {args[0]} failed for the vault's remote {without_login(self.name)}: {reply.cause}")
        return reply.out
