"""Git on the host, in repositories that no agent can write. It never prompts or runs a hook, and signs on request."""

import os
import signal
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten

from shiftline.errors import ShiftlineError
from shiftline.git.editing import edited_tree
from shiftline.git.objects import OBJECT_ID, TREE, GitObject, Request, entries_of, entry_of, find_entry, read_answer
from shiftline.git.repositories import open_repository
from shiftline.secrets import NO_SECRETS, Secrets, without_login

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
# Git sets these for its hooks. If the line inherited them, every command would use that repository.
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
# Given only object ids, these commands always print the same. Each has the exit codes that are answers, not errors.
_REPEATABLE = {"diff-tree": (0,), "ls-tree": (0,), "merge-base": (0, 1)}
_KEPT_SELECTIONS = 64
_CAT_FILE = ("cat-file", "--batch-command")


class GitError(ShiftlineError):
    """A git command failed."""


@dataclass(frozen=True)
class GitResult:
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
    """Runs git in one folder, with the variables of `secrets`. `config` are settings that stay off the command line."""

    folder: Path
    seconds: float = SECONDS
    config: tuple[tuple[str, str], ...] = ()
    secrets: Secrets = NO_SECRETS

    def at(self, folder: Path) -> "Git":
        """The same git, with the same variables, in another folder."""
        return Git(folder, secrets=self.secrets)

    def __call__(self, *args: str, env: Mapping[str, str] | None = None, stdin: str | bytes = "") -> str:
        reply = self.attempt(*args, env=env, stdin=stdin)
        if reply.code:
            raise GitError(f"git {args[0]} failed: {reply.cause}")
        return reply.out.removesuffix("\n")

    def attempt(self, *args: str, env: Mapping[str, str] | None = None, stdin: str | bytes = "") -> GitResult:
        """Run git, and return a failure rather than raise it. Results that cannot change are cached."""
        repeatable = not (env or stdin or self.config) and self._is_repeatable(args)
        repository = open_repository(self.folder, self.secrets) if repeatable else None
        if repository and (answer := repository.recall(args)):
            return GitResult(*answer, "")
        reply = self._run(args, env or {}, stdin.encode(errors="surrogateescape") if isinstance(stdin, str) else stdin)
        if repository and reply.code in _REPEATABLE[args[0]] and not reply.err:
            repository.remember(args, (reply.code, reply.raw))
        return reply

    def resolve(self, name: str, kind: str = "commit") -> str | None:
        """The commit, or the object of another kind, that `name` means, if any."""
        found = self._object("info", f"{name}^{{{kind}}}")
        return found.id if found else None

    def read(self, name: str) -> bytes | None:
        """The bytes of a blob, given as an object id or as `commit:path`, if it is there."""
        found = self._object("contents", name)
        return found.content if found and found.type == "blob" else None

    def entry(self, commit: str, path: str) -> tuple[str, str] | None:
        """The mode and the object id of a path in a commit, if it is there."""
        folder, _, name = path.rpartition("/")
        tree = self._object("contents", f"{commit}:{folder}/" if folder else f"{commit}:")
        return find_entry(tree, os.fsencode(name)) if tree and tree.type == "tree" else None

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer).code == 0

    def names(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [name for name in self(*args).split("\0") if name]

    def settings(self) -> list[tuple[str, str]]:
        """The git settings that apply in this folder, in order, without those that this class overrides them with."""
        entries = (entry.partition("\n") for entry in self.names("config", "--list", "-z")[: -len(_SETTINGS)])
        return [(key, value if has_value else "true") for key, has_value, value in entries]

    def listing(self, commit: str) -> Mapping[str, str]:
        """Each path in a commit, with its mode, type and object id."""
        return _parse_listing(self._output("ls-tree", "-r", "-z", commit))

    def differences(self, before: str, after: str) -> dict[str, tuple[str | None, str | None]]:
        """The paths whose entries in `listing` differ between two commits, with both entries."""
        return {
            path.decode(errors="replace"): (_entry(old_mode, old), _entry(mode, new))
            for path, (old_mode, mode, old, new, _) in self._raw_diff(before, after)
            if TREE not in (old_mode, mode)
        }

    def select(self, commit: str, wanted: Callable[[str, str], bool]) -> Mapping[str, str]:
        """The part of `listing` whose paths and entries are `wanted`, which must always give the same answers.

        For an equal `wanted`, only what differs from the last commit is looked at.
        """
        repository = open_repository(self.folder, self.secrets) if OBJECT_ID.fullmatch(commit) else None
        known = repository.selections.get(wanted, {}) if repository else {}
        if commit in known:
            return known[commit]
        if (last := next(reversed(known), None)) and self.resolve(last, "tree"):
            entries = {**known[last], **{path: new for path, (_, new) in self.differences(last, commit).items()}}
        else:
            entries = dict(self.listing(commit))
        found = dict(sorted((path, entry) for path, entry in entries.items() if entry and wanted(path, entry)))
        if repository:
            repository.selections[wanted] = dict([*known.items(), (commit, found)][-_KEPT_SELECTIONS:])
        return found

    def modes_changed(self, before: str | None, after: str) -> dict[str, str]:
        """The new mode of each file and folder that differs, parents first, by its name on disk. 000000 means gone."""
        if before is None:
            rows = (row.split("\t", 1) for row in os.fsdecode(self._output("ls-tree", "-rtz", after)).split("\0")[:-1])
            return {path: entry[:6] for entry, path in rows}
        modes: dict[str, str] = {}
        for path, (_, mode, *_) in self._raw_diff(before, after):
            # A file that takes a folder's place has two rows, in either order.
            modes[os.fsdecode(path)] = max(mode, modes.get(os.fsdecode(path), ""))
        return modes

    def names_at_top(self, commit: str) -> list[str]:
        """The names on disk of the files and folders at a commit's root."""
        return list(self._entries_in(self.resolve(commit, "tree") or commit))

    def blob(self, commit: str, path: str) -> str | None:
        """The object id of a file in a commit, if it is there."""
        entry = self("ls-tree", "-z", commit, "--", path).split()
        return entry[2] if entry[1:2] == ["blob"] else None

    def store(self, content: str | bytes) -> str:
        return self("hash-object", "-w", "--stdin", "--no-filters", stdin=content)

    def sizes(self, oids: Collection[str]) -> dict[str, int]:
        return {found.id: found.size for found in self._existing("info", oids)}

    def contents(self, oids: Collection[str], limit: int) -> dict[str, bytes]:
        """These objects' bytes, leaving out any of over `limit`."""
        wanted = [oid for oid, size in self.sizes(oids).items() if size <= limit]
        return {found.id: found.content for found in self._existing("contents", wanted)}

    def files_as_in(self, commit: str, paths: Collection[str]) -> tuple[dict[str, str | None], dict[str, str]]:
        """The objects and modes with which `tree_with` makes these paths as they are in a commit."""
        listing = self.listing(commit) if paths else {}
        entries = {path: listing[path].split() for path in paths if path in listing}
        blobs = {path: entries[path][2] if path in entries else None for path in paths}
        return blobs, {path: entry[0] for path, entry in entries.items()}

    def tree_with(self, tree: str, blobs: Mapping[str, str | None], modes: Mapping[str, str] | None = None) -> str:
        """A tree with these paths set to these objects, or removed. An executable stays so unless `modes` says."""
        edits = {}
        for path, blob in blobs.items():
            mode = ((modes or {}).get(path) or self._file_mode(tree, path)) if blob else ""
            edits[path] = _entry(mode, blob) if blob else None
        return edited_tree(self.resolve(tree, "tree") or tree, edits, self._entries_in, self._write_trees)

    def with_attribute(self, commit: str, paths: Collection[str], name: str, value: str) -> list[str]:
        """Those of `paths` to which the commit's `.gitattributes` files give this value."""
        with TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            self("read-tree", commit, env=env)
            fields = self("check-attr", "--cached", "-z", "--stdin", name, env=env, stdin="\0".join(paths)).split("\0")
        return [path for path, found in zip(fields[::3], fields[2::3], strict=False) if found == value]

    def operator_identity(self) -> dict[str, str]:
        """The environment for a commit in the operator's name, which is the line's where git knows none."""
        settings = dict(self.settings())
        return {} if "user.email" in settings and "user.name" in settings else LINE_IDENTITY

    def _entries_in(self, tree: str) -> dict[str, str]:
        (found,) = self._existing("contents", [tree])
        return {os.fsdecode(name): entry_of(mode.decode(), oid.hex()) for name, mode, oid in entries_of(found)}

    def _write_trees(self, folders: Sequence[Mapping[str, str]]) -> list[str]:
        rows = "".join("".join(f"{entry}\t{name}\0" for name, entry in one.items()) + "\0" for one in folders)
        return self("mktree", "-z", "--batch", stdin=os.fsencode(rows)).split()

    def _output(self, *args: str) -> bytes:
        reply = self.attempt(*args)
        if reply.code:
            raise GitError(f"git {args[0]} failed: {reply.cause}")
        return reply.raw

    def _raw_diff(self, before: str, after: str) -> list[tuple[bytes, list[str]]]:
        """Each file and folder that differs, with its two modes, its two object ids and a letter."""
        options = ("-r", "-t", "-z", "--no-renames", "--ignore-submodules=none")
        fields = self._output("diff-tree", *options, before, after).split(b"\0") if before != after else []
        return [(path, row[1:].decode().split()) for row, path in zip(fields[::2], fields[1::2], strict=False)]

    def _file_mode(self, tree: str, path: str) -> str:
        entry = self.entry(tree, path)
        return "100755" if entry and entry[0] == "100755" else "100644"

    def _is_repeatable(self, args: Sequence[str]) -> bool:
        if args[0] not in _REPEATABLE:
            return False
        words = args[1 : args.index("--")] if "--" in args else args[1:]
        only_ids = all(word.startswith("-") or OBJECT_ID.fullmatch(word) for word in words)
        # In a work tree, a diff also depends on the `.gitattributes` files as they are now.
        return only_ids and not (self.folder / ".git").exists()

    def _object(self, request: Request, name: str) -> GitObject | None:
        if not name.isprintable():
            # The batch format has one name per line, in UTF-8.
            name = self.attempt("rev-parse", "--verify", "--quiet", name).out.strip()
        return self._objects(request, [name])[0] if name else None

    def _existing(self, request: Request, oids: Collection[str]) -> list[GitObject]:
        names = list(oids)
        found = self._objects(request, names) if names else []
        if None in found:
            raise GitError(f"git cannot read the object {names[found.index(None)]} in {self.folder}.")
        return [item for item in found if item]

    def _objects(self, request: Request, names: Sequence[str]) -> list[GitObject | None]:
        """One result per name. It is None where git cannot read the object."""
        repository = None if self.config else open_repository(self.folder, self.secrets)
        if repository and (found := repository.read(request, names, partial(self._command, _CAT_FILE, {}))):
            return found
        reply = self.attempt(*_CAT_FILE, stdin="".join(f"{request} {name}\n" for name in names))
        found, answers = [], BytesIO(reply.raw)
        with suppress(EOFError):
            for _ in names:
                found.append(read_answer(request, answers))
        return found + [None] * (len(names) - len(found))

    def _command(self, args: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """The arguments and the environment of every git process that this class starts."""
        inherited = self.secrets.environment
        for name in REPOSITORY_VARIABLES:
            inherited.pop(name, None)
        for number, (key, value) in enumerate(self.config, int(inherited.get("GIT_CONFIG_COUNT") or 0)):
            inherited[f"GIT_CONFIG_KEY_{number}"] = key
            inherited[f"GIT_CONFIG_VALUE_{number}"] = value
            inherited["GIT_CONFIG_COUNT"] = str(number + 1)
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return ["git", "-C", str(self.folder), *settings, *args], {**inherited, **_ENVIRONMENT, **env}

    def _run(self, args: Sequence[str], env: Mapping[str, str], stdin: bytes) -> GitResult:
        argv, environment = self._command(args, env)
        # A session of its own leaves ssh no terminal to prompt on, and lets git release its locks if we are killed.
        with subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        ) as process:
            try:
                out, err = process.communicate(stdin, timeout=self.seconds)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):  # It ended just now.
                    os.killpg(process.pid, signal.SIGTERM)
                return GitResult(_TIMED_OUT, b"", f"it gave no answer in {self.seconds:.0f} s")
        return GitResult(process.returncode, out, err.decode(errors="replace"))


def _entry(mode: str, oid: str) -> str | None:
    return entry_of(mode, oid) if int(mode) else None


@lru_cache(maxsize=8)
def _parse_listing(output: bytes) -> Mapping[str, str]:
    rows = (row.split("\t", 1) for row in output.decode(errors="replace").split("\0") if row)
    return {path: entry for entry, path in rows}
