"""Notifies the operator once of each request, and of what merged unread in the quiet hours, through apprise."""

import hashlib
import logging
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from zlib import crc32

from shiftline.config import Config
from shiftline.disk import DISK_TROUBLE
from shiftline.engine.cron import Backoff, within
from shiftline.engine.watcher import Round, Watcher
from shiftline.environment import notify_urls
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import Merged, Notified
from shiftline.journal.opening import announce
from shiftline.journal.store import Journal
from shiftline.log import ignoring, log
from shiftline.secrets import Secrets
from shiftline.vault.store import Vault
from shiftline.watchers.sent import Sent

# Requests that have waited longer than this were held back, and go out together.
_FRESH_SECONDS = 120
_MOST_LINES = 15
# An engine that was stopped in the morning still reports the night's merges within this time.
_MERGE_NEWS_SECONDS = 86400


class Notifier(Watcher):
    def __init__(self, vault: Vault, journal: Journal) -> None:
        super().__init__(vault, journal)
        self._backoffs: dict[str, Backoff] = defaultdict(Backoff)
        self._sent = Sent(journal)

    def after_round(self, round_: Round) -> None:
        config = round_.config
        for number, url, target in self._reachable(config):
            self._sent.catch_up()
            waiting = views.requests(self.journal, state="open")
            new = [request for request in waiting if (target, _notification_key(request)) not in self._sent.keys]
            held = [request for request in new if request.at < time.time() - _FRESH_SECONDS]
            names = (name for name in self._merged_quietly(config) if (target, _merge_key(name)) not in self._sent.keys)
            morning = [*held, *(request for name in names for request in views.requests(self.journal, id=name))]
            for batch in filter(None, [morning, *([request] for request in new[len(held) :])]):
                try:
                    send(url, *_message(config, batch))
                except ShiftlineError as error:
                    self._backoffs[target].fail()
                    text = f"notification address {number} {error} It is tried again."
                    announce(self.journal, f"notify:{target}:{batch[0].id}", text)
                    break
                self._backoffs[target].clear()
                self._sent.keys |= {(target, _notification_key(request)) for request in batch}
                self.journal.append(Notified(target=target, requests=list(map(_notification_key, batch))))

    def trouble(self, config: Config, error: Exception) -> None:
        """Send a daily notification about a disk error. It cannot be a request, since the journal cannot be written."""
        if not isinstance(error, DISK_TROUBLE):
            return
        cause = f"disk {date.today()}"
        for _, url, target in self._reachable(config):
            if (target, cause) not in self._sent.keys:
                try:
                    send(url, f"{config.product_name}: the line is held up", self.journal.secrets.redact(str(error)))
                    self._sent.keys.add((target, cause))
                except ShiftlineError as failure:
                    log.info("a notification address %s", failure)
                    self._backoffs[target].fail()

    def _merged_quietly(self, config: Config) -> Iterator[str]:
        """The requests that a rule merged in the last quiet hours."""
        if quiet := config.notify.quiet_hours:
            for entry in self.journal.entries(
                [Merged], after=self.journal.last_before(time.time() - _MERGE_NEWS_SECONDS)
            ):
                if isinstance(entry.event, Merged) and entry.event.rule and within(quiet, config.clock, entry.at):
                    yield entry.event.request

    def _reachable(self, config: Config) -> Iterator[tuple[int, str, str]]:
        quiet = config.notify.quiet_hours
        if not (quiet and within(quiet, config.clock, time.time())):
            for number, url in enumerate(notify_urls(config, self.journal.secrets.environment), 1):
                target = hashlib.sha256(url.encode()).hexdigest()[:12]
                if self._backoffs[target].over:
                    yield number, url, target


def tell_of_failure(secrets: Secrets, config: Config, text: str) -> None:
    """Notify the operator that the engine has stopped. Quiet hours are ignored, since this cannot be sent later."""
    for url in notify_urls(config, secrets.environment):
        with ignoring(ShiftlineError, doing="notify an address"):
            send(url, f"{config.product_name}: the line has stopped", text)


def send(url: str, title: str | None = None, body: str = "") -> None:
    """Send a notification, or with no title only validate the URL. Errors never quote the URL, which holds a token."""
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL)
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Shiftline", async_mode=False))
    if unset := re.search(r"^\$\{?(\w+)|\$\{(\w+)\}", url):
        raise ShiftlineError(f"needs ${unset[1] or unset[2]}, which is not set.")
    if not sender.add(url):
        raise ShiftlineError("is not one that apprise knows, such as ntfy://TOPIC.")
    if title and not sender.notify(title=inert(title), body=inert(body), body_format=apprise.NotifyFormat.TEXT):
        raise ShiftlineError("did not take the message.")


def _notification_key(request: views.Request) -> str:
    """The key under which a request is notified once. A request that is reopened for a new reason gets a new key."""
    if request.state == "closed":
        return _merge_key(request.id)
    return f"{request.id} again {crc32(request.result.encode())}" if request.result else request.id


def _merge_key(request: str) -> str:
    return f"{request} merged"


def _message(config: Config, batch: list[views.Request]) -> tuple[str, str]:
    waiting = [request for request in batch if request.state == "open"]
    merged = [request for request in batch if request.state != "open"]
    what = f"{waiting[0].id} waits" if len(waiting) == 1 else f"{len(waiting)} requests wait"
    news = [f"{what} for you"] if waiting else []
    lines = _lines(waiting)
    if merged:
        news.append(f"{len(merged)} merged unread")
        lines += ["Merged unread:", *_lines(merged)]
    return f"{config.product_name}: {', '.join(news)}", "\n".join(lines)


def _lines(requests: list[views.Request]) -> list[str]:
    lines = [
        " ".join(f"{request.id} {request.asks.kind} {request.ticket or ''} {request.asks.title[:200]}".split())
        for request in requests
    ]
    return lines[:_MOST_LINES] + ([f"and {len(lines) - _MOST_LINES} more"] if lines[_MOST_LINES:] else [])


def inert(text: str) -> str:
    """Remove control characters and break chat mentions, since a model may have written the text."""
    shown = "".join(c for c in text if c == "\n" or c.isprintable())
    return re.sub(r"(@|<(?=[!#]))", "\\1\u200b", shown)
