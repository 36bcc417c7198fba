"""Git on the host, in repositories that no agent can write. It never prompts, signs or runs a hook."""

import os
import signal
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten

from shiftline.errors import ShiftlineError
from shiftline.redact import without_login

LINE_IDENTITY = {
    "GIT_AUTHOR_NAME": "Shiftline",
    "GIT_AUTHOR_EMAIL": "shiftline@localhost",
    "GIT_COMMITTER_NAME": "Shiftline",
    "GIT_COMMITTER_EMAIL": "shiftline@localhost",
}
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "commit.gpgSign=false",
    "push.gpgSign=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "safe.bareRepository=all",
)
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_EDITOR": "true",
    "SSH_ASKPASS_REQUIRE": "never",
    "LC_ALL": "C",
}
# Set when the line is started from a git hook; they would point every command at that repository.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
)
SECONDS = 900
_TIMED_OUT = 124


class GitError(ShiftlineError):
    """A git command failed."""


@dataclass(frozen=True)
class Reply:
    code: int
    raw: bytes
    err: str

    @property
    def out(self) -> str:
        return self.raw.decode(errors="replace")

    @property
    def cause(self) -> str:
        lines = [line.strip() for line in (self.err or self.out).splitlines() if not line.startswith("hint:")]
        return shorten(without_login(" ".join(lines)), 400, placeholder=" …").rstrip(".") + "."


@dataclass(frozen=True)
class Git:
    """Runs git in one folder."""

    folder: Path
    seconds: float = SECONDS

    def __call__(self, *args: str, env: Mapping[str, str] | None = None, stdin: str | bytes = "") -> str:
        reply = self.attempt(*args, env=env, stdin=stdin)
        if reply.code:
            raise GitError(f"git {args[0]} failed: {reply.cause}")
        return reply.out.removesuffix("\n")

    def attempt(self, *args: str, env: Mapping[str, str] | None = None, stdin: str | bytes = "") -> Reply:
        inherited = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        # A session of its own leaves ssh no terminal to prompt on, and lets git release its locks if we are killed.
        with subprocess.Popen(
            ["git", "-C", str(self.folder), *settings, *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**inherited, **_ENVIRONMENT, **(env or {})},
            start_new_session=True,
        ) as process:
            try:
                out, err = process.communicate(
                    stdin.encode() if isinstance(stdin, str) else stdin, timeout=self.seconds
                )
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
                return Reply(_TIMED_OUT, b"", f"it gave no answer in {self.seconds:.0f} s")
        return Reply(process.returncode, out, err.decode(errors="replace"))

    def resolve(self, name: str) -> str | None:
        """The commit that `name` means, if any."""
        return self.attempt("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").out.strip() or None

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer).code == 0

    def names(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [name for name in self(*args).split("\0") if name]

    def blob(self, commit: str, path: str) -> str | None:
        """The object id of a file in a commit, if it is there."""
        entry = self("ls-tree", "-z", commit, "--", path).split()
        return entry[2] if entry[1:2] == ["blob"] else None

    def store(self, content: str | bytes) -> str:
        return self("hash-object", "-w", "--stdin", "--no-filters", stdin=content)

    def sizes(self, oids: Collection[str]) -> dict[str, int]:
        rows = map(str.split, self("cat-file", "--batch-check", stdin="\n".join(oids)).splitlines() if oids else [])
        return {oid: int(size) for oid, _, size in rows}

    def contents(self, oids: Collection[str], limit: int) -> dict[str, bytes]:
        """These objects' bytes, leaving out any of over `limit`."""
        sizes = {oid: size for oid, size in self.sizes(oids).items() if size <= limit}
        stream = self.attempt("cat-file", "--batch", stdin="\n".join(sizes)).raw if sizes else b""
        found, position = {}, 0
        for oid, size in sizes.items():
            start = stream.index(b"\n", position) + 1
            found[oid], position = stream[start : start + size], start + size + 1
        return found

    def tree_with(self, tree: str, blobs: Mapping[str, str | None], modes: Mapping[str, str] | None = None) -> str:
        """A tree with these paths set to these objects, or removed. Without its mode, an executable path stays so."""
        with TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            self("read-tree", tree, env=env)
            rows, absent = "", "0" * len(self("rev-parse", tree))
            for path, blob in sorted(blobs.items(), key=lambda pair: bool(pair[1])):
                mode = (modes or {}).get(path) if blob else "0"
                mode = mode or ("100755" if self("ls-tree", tree, "--", path).startswith("100755") else "100644")
                rows += f"{mode} {blob or absent}\t{path}\0"
            self("update-index", "-z", "--index-info", env=env, stdin=rows)
            return self("write-tree", env=env)

    def operator_identity(self) -> dict[str, str]:
        """The environment for a commit in the operator's name, which is the line's where git knows none."""
        return (
            {}
            if self.attempt("config", "user.email").out and self.attempt("config", "user.name").out
            else LINE_IDENTITY
        )
