"""Tells the operator, through apprise, of each request once."""

import hashlib
import logging
import re
import time
from collections import defaultdict
from collections.abc import Iterator

from shiftline.config import Config
from shiftline.engine.timetable import Backoff, within
from shiftline.environment import notify_urls
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.asking import announce
from shiftline.journal.events import Notified
from shiftline.journal.store import Journal
from shiftline.redact import redact

# Requests that have waited longer than this were held back, and go out together.
_FRESH_SECONDS = 120
_MOST_LINES = 15


class Notifier:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._backoffs: dict[str, Backoff] = defaultdict(Backoff)
        self._told: set[tuple[str, str]] = set()
        self._read = 0

    def tell_of_requests(self, config: Config) -> None:
        for number, url, target in self._reachable(config):
            head = self._journal.head()
            for event in self._journal.events(Notified, after=self._read):
                self._told |= {(event.target, name) for name in event.requests}
            self._read = head
            waiting = views.requests(self._journal, state="open")
            new = [one for one in waiting if (target, _occasion(one)) not in self._told]
            held = [one for one in new if one.at < time.time() - _FRESH_SECONDS]
            for batch in filter(None, [held, *([one] for one in new[len(held) :])]):
                try:
                    send(url, *_message(config, batch))
                except ShiftlineError as error:
                    self._backoffs[target].fail()
                    text = f"notification address {number} {error} It is tried again."
                    announce(self._journal, f"notify:{target}:{batch[0].id}", text)
                    break
                self._backoffs[target].clear()
                self._told |= {(target, _occasion(one)) for one in batch}
                self._journal.append(Notified(target=target, requests=list(map(_occasion, batch))))

    def tell_of_trouble(self, config: Config, cause: str, text: str) -> None:
        """For what cannot become a request because the journal cannot be written."""
        for _, url, target in self._reachable(config):
            if (target, cause) not in self._told:
                try:
                    send(url, f"{config.product_name}: the line is held up", text)
                    self._told.add((target, cause))
                except ShiftlineError:
                    self._backoffs[target].fail()

    def _reachable(self, config: Config) -> Iterator[tuple[int, str, str]]:
        quiet = config.notify.quiet_hours
        if not (quiet and within(quiet, config.clock, time.time())):
            for number, url in enumerate(notify_urls(config), 1):
                target = hashlib.sha256(url.encode()).hexdigest()[:12]
                if self._backoffs[target].over:
                    yield number, url, target


def send(url: str, title: str | None = None, body: str = "") -> None:
    """With no title, only checks that the address can be used. Errors never quote it, since it holds a token."""
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL)
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Shiftline", async_mode=False))
    if unset := re.search(r"^\$\{?(\w+)|\$\{(\w+)\}", url):
        raise ShiftlineError(f"needs ${unset[1] or unset[2]}, which is not set.")
    if not sender.add(url):
        raise ShiftlineError("is not one that apprise knows, such as ntfy://TOPIC.")
    if title and not sender.notify(title=_inert(title), body=_inert(body), body_format=apprise.NotifyFormat.TEXT):
        raise ShiftlineError("did not take the message.")


def _occasion(request: views.Request) -> str:
    """An approval that could not be carried out is news again."""
    return request.id + " again" * bool(request.result)


def _message(config: Config, batch: list[views.Request]) -> tuple[str, str]:
    lines = [" ".join(f"{one.id} {one.asks.kind} {one.ticket or ''} {one.asks.title[:200]}".split()) for one in batch]
    more = [f"and {len(lines) - _MOST_LINES} more"] * (len(lines) > _MOST_LINES)
    what = f"{batch[0].id} waits" if len(batch) == 1 else f"{len(batch)} requests wait"
    return f"{config.product_name}: {what} for you", "\n".join(lines[:_MOST_LINES] + more)


def _inert(text: str) -> str:
    """A title is a model's text. In a chat it must not be able to call everyone."""
    shown = "".join(c for c in redact(text) if c == "\n" or c.isprintable())
    return re.sub(r"(@|<(?=[!#]))", "\\1\u200b", shown)
