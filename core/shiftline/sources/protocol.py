"""What the line needs from a source of tickets. Each module of `kinds` implements it for one kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Self

from shiftline.config import Config
from shiftline.config.sources import FORGE
from shiftline.journal.events import IssueTaken
from shiftline.vault.pictures import MAX_FILE_BYTES
from shiftline.vault.store import Vault
from shiftline.web import NotFetched, download

MAX_ITEMS = 10_000


@dataclass(frozen=True)
class Item:
    """An issue, a card or an error at a source. `body` is Markdown, and `key` is the id that people use, if it has one.

    `picture_names` are the pictures that it has, if the source lists them. A change to those counts as an edit.
    """

    id: str
    title: str
    body: str = ""
    url: str = ""
    key: str = ""
    closed: bool = False
    picture_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Picture:
    """An image of the body whose address ends in `name` shows it. `fault` says why there is no `content`."""

    name: str
    content: bytes = b""
    fault: str = ""

    @classmethod
    def fetched(cls, name: str, address: str, login: Mapping[str, str] | None = None) -> Self:
        try:
            return cls(name, download(address, MAX_FILE_BYTES, login))
        except NotFetched as error:
            return cls(name, fault=str(error))


@dataclass(frozen=True)
class Access:
    """What a source works with. `name` is its name in the config, and `state` the vault's state folder."""

    name: str
    config: Config
    vault: Vault
    state: Path
    cancelled: Callable[[], bool] = lambda: False


class TicketSource(ABC):
    """A source, for one wake-up. A method raises `Later` if it is down, and `ShiftlineError` if it refuses."""

    def __init__(self, access: Access) -> None:
        self.access = access

    @abstractmethod
    def items(self) -> Iterator[Item]:
        """The items that should be tickets, in the order in which to add them."""

    def look_up(self, id: str) -> Item | None:
        """An item that `items` no longer gives, or None if it is gone."""
        return None

    def id_of(self, taken: IssueTaken) -> str | None:
        """The id of the item that a ticket was made from, if that item is this source's."""
        return taken.item if taken.source == self.access.name else None

    @abstractmethod
    def pictures(self, item: Item) -> Iterator[Picture]: ...

    @abstractmethod
    def post(self, id: str, text: str) -> None:
        """Add a comment to an item. For one that is gone, it does nothing."""

    def try_rights(self, item: Item | None, *, posts: bool) -> None:
        """Raises if the source can tell that it may not read items or, with `posts`, comment on one."""
        return None


def sources_in(config: Config) -> dict[str, bool]:
    """The name of each source, and whether it gets status lines."""
    forge = {FORGE: config.forge.post_status} if config.forge and config.forge.label else {}
    return forge | {name: settings.post_status for name, settings in config.sources.items()}


def open_source(access: Access) -> TicketSource:
    kind = FORGE if access.name == FORGE else access.config.sources[access.name].kind
    source: TicketSource = import_module(f"shiftline.sources.kinds.{kind}").SOURCE(access)
    return source
