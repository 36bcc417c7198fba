"""The operations that the line needs from a forge. Each module of `kinds` implements them for one make."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

from shiftline.config.integrations import Forge
from shiftline.errors import ShiftlineError
from shiftline.forge.answers import Answers
from shiftline.forge.rest import Api, Declined, Rest
from shiftline.log import log
from shiftline.secrets import Secrets
from shiftline.web import NotFetched

# The suffix of a placeholder check, which stands for the checks that the token may not read. It never passes.
UNREADABLE = " (the token cannot read them)"
MERGE_SECONDS, POLL_SECONDS = 60, 1
_MOST_PICTURES = 10
Confirm = Callable[[], None]


@dataclass(frozen=True)
class Pull:
    """A pull request. `merge` is the commit that it was merged as."""

    number: int
    url: str
    base: str
    open: bool
    merge: str | None


@dataclass(frozen=True)
class Remark:
    """A comment or a review. One that `rejects` asks for changes."""

    id: str
    author: str
    text: str
    path: str = ""
    line: int | None = None
    rejects: bool = False


@dataclass(frozen=True)
class Issue:
    url: str
    title: str
    text: str
    number: int
    open: bool


@dataclass(frozen=True)
class Upload:
    """A file that someone put into an issue. Only its content can tell whether it is really a picture."""

    name: str
    content: bytes


@dataclass(frozen=True)
class QueueEvent:
    id: str
    entered: bool


@dataclass(frozen=True)
class Signs:
    """How `init` recognises a make of forge, apart from a host that has the make in its name."""

    # The host of the service that needs no `forge.url`.
    hosted: str = ""
    # A pattern for the files that only this make reads.
    files: str = ""
    # What `forge.url` needs after the server's address.
    api_path: str = ""


class ForgeClient(ABC):
    signs: ClassVar[Signs]
    # Whether it runs the files of GitHub Actions.
    runs_workflows: ClassVar[bool] = False
    # What `doctor` advises if the token cannot read some checks.
    checks_advice: ClassVar[str] = ""

    def __init__(self, settings: Forge, secrets: Secrets, answers: Answers | None = None) -> None:
        self.settings = settings
        self._secrets = secrets
        self._rest = Rest(self.api(settings), secrets, answers)
        self._names_now: dict[str, str] = {}

    @classmethod
    @abstractmethod
    def api(cls, settings: Forge) -> Api: ...

    @abstractmethod
    def pull(self, number: int) -> Pull: ...

    @abstractmethod
    def find(self, branch: str, base: str) -> Pull | None:
        """The open pull request from this branch of the repository itself into `base`."""

    @abstractmethod
    def offer(self, branch: str, base: str, title: str, body: str) -> Pull:
        """Update the text of the branch's open pull request, or open one if there is none."""

    @abstractmethod
    def retarget(self, number: int, base: str) -> None: ...

    @abstractmethod
    def close(self, number: int) -> None: ...

    @abstractmethod
    def remarks(self, number: int) -> Iterator[Remark]: ...

    def checks(self, commit: str) -> dict[str, str]:
        """The result of each of the forge's own checks: `passed`, `failed` or `pending`. A skipped one has none."""
        # Two workflows may each have a job of one name, and the worse one counts.
        return dict(sorted(self._results(commit), key=lambda result: ("passed", "pending", "failed").index(result[1])))

    def expects_checks(self, paths: Collection[str]) -> bool:
        """Whether the forge's own CI should run on a commit with these files. Workflows are judged elsewhere."""
        return False

    def demands_current_base(self) -> bool:
        """Whether it merges only a branch that holds the base's latest commit."""
        return False

    @abstractmethod
    def issues(self, label: str) -> Iterator[Issue]:
        """The open issues with this label, newest first."""

    @abstractmethod
    def issue(self, number: int) -> Issue:
        """An issue, open or closed. It raises `Declined` for one that was deleted."""

    @abstractmethod
    def comment_on_issue(self, number: int, text: str) -> None: ...

    def pictures(self, issue: Issue) -> Iterator[Upload]:
        """The first pictures that were uploaded into an issue. One that is gone or too large is left out."""
        for name, address in list(dict.fromkeys(self._uploads(issue)))[:_MOST_PICTURES]:
            try:
                yield Upload(name, self._rest.download(address))
            except NotFetched as error:
                log.info("%s of %s is left out: %s", name, issue.url, error)

    def name_now(self, repo: str) -> str:
        """What a repository is called today, which differs if it has been renamed or moved."""
        if repo not in self._names_now:
            other = type(self)(self.settings.model_copy(update={"repo": repo}), self._secrets)
            self._names_now[repo] = other._full_name()
        return self._names_now[repo]

    def issue_number(self, url: str) -> str | None:
        """The issue's number, if the address belongs to this repository under any name that it has had."""
        if not (found := self._issue_address(url)):
            return None
        ours = self.settings.repo
        try:
            return (
                found[2] if found[1].lower() == ours.lower() or self.name_now(found[1]) == self.name_now(ours) else None
            )
        except Declined as refusal:
            log.info("%s is taken for an issue of another repository: %s", url, refusal)
            return None

    @abstractmethod
    def examine(self, base: str, method: str) -> list[str]:
        """Raises if the token or a setting keeps the line from merging into `base`. Returns any lesser problems."""

    def try_reading(self) -> None:
        """Raises unless the token may read what the line needs in order to follow a pull request."""
        attempts: dict[str, Callable[[], object]] = {
            "pull requests": lambda: next(self._open_pulls(), None),
            "who has write access": lambda: self.may_write(self.settings.repo.partition("/")[0]),
            "issues": lambda: self.settings.label and next(self.issues(self.settings.label), None),
        }
        for what, attempt in attempts.items():
            try:
                attempt()
            except Declined as refusal:
                raise ShiftlineError(f"The token in ${self.settings.token_env} cannot read {what}: {refusal}") from None

    def queue_history(self, number: int) -> list[QueueEvent] | None:
        """Each time that the pull request entered or left a merge queue. None if that cannot be found out."""
        return None

    @abstractmethod
    def merge(self, number: int, head: str, method: str, title: str, message: str, confirm: Confirm) -> str | None:
        """Merge exactly `head`. Returns the merge commit, or None if it is only queued. May raise `Declined`.

        No forge can be told which commit of the base to merge into. So `confirm` is called after any wait, just before
        the forge is asked, and raises if the base has moved.
        """

    def refused_as_behind(self, number: int, refusal: Declined) -> bool:
        """Whether a merge was refused because its branch lacks the base's latest commit."""
        return False

    @abstractmethod
    def may_write(self, login: str) -> bool: ...

    @abstractmethod
    def protection(self, branch: str) -> list[str]:
        """What the branch demands of a merge, in words."""

    @abstractmethod
    def _open_pulls(self) -> Iterator[Any]: ...

    @abstractmethod
    def _results(self, commit: str) -> Iterator[tuple[str, str]]:
        """The name and result of each check."""

    @abstractmethod
    def _full_name(self) -> str: ...

    @abstractmethod
    def _issue_address(self, url: str) -> re.Match[str] | None:
        """A match whose groups are the repository and the number."""

    @abstractmethod
    def _uploads(self, issue: Issue) -> Iterator[tuple[str, str]]:
        """The name and address of each picture that the forge itself stores for an issue."""

    def _if_allowed(self, path: str, key: str = "", **query: str) -> list[Any] | None:
        """All items of a list, or None if the token, the plan or the server's version does not offer it."""
        try:
            return list(self._rest.pages(path, key, **query))
        except Declined as refusal:
            if refusal.status not in (403, 404):
                raise
            log.debug("%s cannot be read: %s", path, refusal)
            return None


def client_type(kind: str) -> type[ForgeClient]:
    client: type[ForgeClient] = import_module(f"shiftline.forge.kinds.{kind}").CLIENT
    return client


def forge_for(settings: Forge, secrets: Secrets, answers: Answers | None = None) -> ForgeClient:
    return client_type(settings.kind)(settings, secrets, answers)
