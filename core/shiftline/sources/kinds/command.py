"""A command of the operator's that prints one JSON object a line."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, ValidationError

from shiftline.config.values import Text
from shiftline.errors import ShiftlineError, describe
from shiftline.sandbox.process import Result
from shiftline.sources.host_command import failure, run_on_host
from shiftline.sources.protocol import MAX_ITEMS, Access, Item, Picture, TicketSource
from shiftline.vault.links import links_in
from shiftline.web import same_site

_MAX_BYTES = 30_000_000


class PrintedItem(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Text
    title: Text
    body: str | None = None
    url: str | None = None
    closed: bool = False
    pictures: list[str] = []


class CommandSource(TicketSource):
    def __init__(self, access: Access) -> None:
        super().__init__(access)
        self._settings = access.config.sources[access.name]
        self._listed_pictures: dict[str, list[str]] = {}

    def items(self) -> Iterator[Item]:
        """A bad line raises only after the good ones, so that it holds none of them up."""
        output = self._run(self._settings.command or "").output.removeprefix("\ufeff")
        if "\n[… " in output:
            raise ShiftlineError(f"Its command printed over {_MAX_BYTES // 10**6} MB.")
        lines = [(number, line) for number, line in enumerate(output.split("\n"), 1) if line.strip()]
        if len(lines) > MAX_ITEMS:
            raise ShiftlineError(f"Its command printed over {MAX_ITEMS:,} lines.")
        faults = []
        for number, line in lines:
            try:
                yield self._item(PrintedItem.model_validate_json(line))
            except ValidationError as error:
                faults.append(f"Line {number} of its output is no item ({describe(error)}).")
        if faults:
            raise ShiftlineError(f"{faults[0]} Print one JSON object a line, with id, title, body and url.")

    def pictures(self, item: Item) -> Iterator[Picture]:
        """The pictures that the command lists, and those of the body that are on the item's own site.

        The body is outside text, so it must not choose which other hosts this machine calls.
        """
        own = [link for link, is_image in links_in(item.body) if is_image and same_site(link, item.url)]
        addresses = {_unsigned(address): address for address in [*own, *self._listed_pictures.get(item.id, ())]}
        return (Picture.fetched(name, address) for name, address in addresses.items())

    def post(self, id: str, text: str) -> None:
        self._run(self._settings.status_command or "", SHIFTLINE_ITEM=id, SHIFTLINE_STATUS=text)

    def _item(self, printed: PrintedItem) -> Item:
        self._listed_pictures[printed.id] = printed.pictures
        body = printed.body or ""
        # A signature differs at every call, which would look like an edit.
        for address in printed.pictures:
            body = body.replace(address, _unsigned(address))
        names = tuple(map(_unsigned, printed.pictures))
        return Item(printed.id, printed.title, body, printed.url or "", closed=printed.closed, picture_names=names)

    def _run(self, command: str, **variables: str) -> Result:
        access = self.access
        result = run_on_host(access.vault, command, self._settings.seconds, _MAX_BYTES, access.cancelled, variables)
        if not result.ok:
            raise failure(result)
        return result


def _unsigned(address: str) -> str:
    return urlsplit(address)._replace(query="").geturl() if same_site(address, address) else address


SOURCE = CommandSource
