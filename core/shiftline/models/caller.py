"""A model call as the line makes it: reserved first, recorded after, and backed off when the provider is down."""

import json
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from shiftline.config import Config, Model
from shiftline.disk import patiently
from shiftline.errors import Later
from shiftline.journal.events import BackedOff, CallRefused, CallReserved, CallSettled
from shiftline.journal.store import Journal
from shiftline.models import client
from shiftline.models.budget import SHORTEST_REPLY_TOKENS, purses
from shiftline.models.caching import Marks
from shiftline.models.client import Message, ModelError, Reply, Unavailable
from shiftline.models.prices import BYTES_A_TOKEN, worst_case
from shiftline.redact import without_login

_FIRST_DELAY_SECONDS = 1
_LONGEST_DELAY_SECONDS = 900
_LONGEST_RETRY_AFTER_SECONDS = 6 * 3600
# A run waits this long for a provider. Beyond it, the run is put aside and resumed later.
PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Prompt:
    """`known` is how many of the messages a provider has counted, and the tokens that they came to."""

    run: str
    ticket: str | None
    messages: list[Message]
    tools: list[Message]
    known: tuple[int, int] = (0, 0)
    marks: Marks = field(default_factory=Marks)

    def tokens(self) -> int:
        counted, tokens = self.known
        rest = self.messages[counted:] + ([] if counted else self.tools)
        return tokens + int(len(json.dumps(rest, ensure_ascii=False).encode()) / BYTES_A_TOKEN)


class Caller:
    """Shared by all of an engine's runs."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._in_flight: set[str] = set()
        self._settled = threading.Condition()

    def call(
        self,
        config: Config,
        models: Sequence[Model],
        prompt: Prompt,
        check: Callable[[], None],
        keep: Callable[[Reply], None],
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        """Ask the first of `models` that is up, and pass its reply to `keep`. `check` raises to give up."""
        give_up = time.time() + PATIENCE_SECONDS
        while True:
            check()
            outages = [self._outage(model) for model in models]
            up = [
                model
                for model, outage in zip(models, outages, strict=True)
                if not outage or outage.until <= time.time()
            ]
            if not up:
                soonest = min(filter(None, outages), key=lambda outage: outage.until)
                if soonest.until > give_up:
                    raise Later(soonest.reason, soonest.until)
                time.sleep(0.1)
                continue
            try:
                if self.call_once(config, up[0], prompt, lambda reply: patiently(lambda: keep(reply), cancelled)):
                    return
            except Unavailable as error:
                self._back_off(up[0], error)

    def call_once(self, config: Config, model: Model, prompt: Prompt, keep: Callable[[Reply], None]) -> bool:
        """False if the call was not made because other calls in flight hold the budget that it needs."""
        call = uuid.uuid4().hex
        try:
            max_tokens = self._reserve(config, model, prompt, call)
            if max_tokens is None:
                return False
            try:
                reply = client.complete(model, prompt.messages, prompt.tools, max_tokens, prompt.marks)
            except ModelError as error:
                if not error.billed:
                    self._journal.append(CallRefused(ticket=prompt.ticket, call=call, reason=str(error)))
                raise
            # Kept first: after a crash in between, the reservation stands and the turn is not bought again.
            keep(reply)
            self._settle(model, prompt, call, reply)
            return True
        finally:
            with self._settled:
                if call in self._in_flight:
                    self._in_flight.remove(call)
                    self._settled.notify_all()

    def _reserve(self, config: Config, model: Model, prompt: Prompt, call: str) -> int | None:
        price, input_tokens = client.price_of(model), prompt.tokens()
        with self._settled:
            with self._journal.transaction():
                paying = purses(self._journal, config, prompt.run, prompt.ticket)
                tightest = min(paying, key=lambda one: one.reply_tokens(price, input_tokens))
                room = min(tightest.reply_tokens(price, input_tokens), model.max_output_tokens)
                crowded = tightest.scope == "day" and bool(self._in_flight) and room < model.max_output_tokens
                if not crowded:
                    if room < min(SHORTEST_REPLY_TOKENS, model.max_output_tokens):
                        raise tightest.reached(price, input_tokens, model.max_output_tokens)
                    usd, tokens = price and worst_case(price, input_tokens, int(room)), input_tokens + int(room)
                    self._journal.append(
                        CallReserved(
                            ticket=prompt.ticket, call=call, run=prompt.run, model=model.name, usd=usd, tokens=tokens
                        )
                    )
                    self._in_flight.add(call)
                    return int(room)
            self._settled.wait(1)
            return None

    def _settle(self, model: Model, prompt: Prompt, call: str, reply: Reply) -> None:
        """A reply that reports no usage leaves its reservation standing."""
        if reply.usage:
            self._journal.jot(CallSettled(ticket=prompt.ticket, call=call, usd=reply.usd, **asdict(reply.usage)))
        if self._outage(model):
            self._journal.append(BackedOff(model=_address(model), until=0, failures=0, reason=""))

    def _outage(self, model: Model) -> BackedOff | None:
        events = reversed(self._journal.events(BackedOff, last=50))
        latest = next((event for event in events if event.model == _address(model)), None)
        return latest if latest and latest.failures else None

    def _back_off(self, model: Model, error: Unavailable) -> None:
        earlier = self._outage(model)
        failures = earlier.failures + 1 if earlier else 1
        delay = min(_FIRST_DELAY_SECONDS * 2 ** min(failures - 1, 20), _LONGEST_DELAY_SECONDS)
        until = time.time() + max(delay, min(error.retry_after or 0, _LONGEST_RETRY_AFTER_SECONDS))
        until = max(until, earlier.until if earlier else 0)
        self._journal.append(BackedOff(model=_address(model), until=until, failures=failures, reason=str(error)))


def _address(model: Model) -> str:
    return f"{model.name} {without_login(model.api_base or '')}".strip()
