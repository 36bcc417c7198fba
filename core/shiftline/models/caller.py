"""A model call as the line makes it: reserved first, recorded after, and backed off when the provider is down."""

import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict

from shiftline.config import Config
from shiftline.config.models import Model, Price
from shiftline.disk import retry_on_disk_error
from shiftline.errors import Interrupted, Later
from shiftline.journal import views
from shiftline.journal.events import (
    THINKING,
    THINKING_ON_FLEX,
    BackedOff,
    CallRefused,
    CallReserved,
    CallSettled,
    RunActed,
)
from shiftline.journal.opening import announce
from shiftline.journal.store import Journal
from shiftline.log import log
from shiftline.models import client
from shiftline.models.budget import SHORTEST_REPLY_TOKENS, budget_states
from shiftline.models.catalog import FLEX, SMALL_OUTPUT_TOKENS, has_flex, on_tier, output_limit, price_of, service_tier
from shiftline.models.client import ModelReply
from shiftline.models.failures import ModelDeclined, ModelError, Overflow, StaleReasoning, Unavailable
from shiftline.models.flex import LONGEST_SECONDS, FlexTier, Slack
from shiftline.models.prices import MILLION, worst_case
from shiftline.models.request import Prompt as Prompt
from shiftline.secrets import without_login

_FIRST_DELAY_SECONDS = 1
_LONGEST_DELAY_SECONDS = 900
_LONGEST_RETRY_AFTER_SECONDS = 6 * 3600
# A run waits this long for a provider. Beyond it, the run is put aside and resumed later.
PATIENCE_SECONDS = 10
# A call that is cut off stays counted, so a default output limit may reserve only this share of a run's budget.
_REPLY_SHARE = 1 / 3


class Caller:
    """Makes the model calls of all of an engine's runs. A command's caller has no `slack`, since a person waits."""

    def __init__(self, journal: Journal, slack: Slack = lambda config, ticket: 0) -> None:
        self._journal = journal
        self._flex = FlexTier(journal, slack)
        self._in_flight: set[str] = set()
        self._settled = threading.Condition()
        # What this engine has learned about servers, by address, and which models have declined which runs.
        self._small_output: set[str] = set()
        self._unstreamed: set[str] = set()
        self._declined: set[tuple[str, str]] = set()

    def call(
        self,
        config: Config,
        models: Sequence[Model],
        prompt: Prompt,
        raise_if_stopped: Callable[[], None],
        keep: Callable[[ModelReply], None],
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        """Ask the first of `models` that is up and has not declined the run, and pass its reply to `keep`.

        `raise_if_stopped` raises to give up before a call. `cancelled` cuts off a call in flight.
        """
        give_up = time.time() + PATIENCE_SECONDS
        while True:
            raise_if_stopped()
            willing = self._not_declined(models, prompt.run) or models
            model = self._first_up(willing, give_up)
            if model is None:
                time.sleep(0.1)
                continue
            try:
                if self.call_once(config, model, prompt, keep, cancelled):
                    return
            except Unavailable as error:
                self._back_off(model, error)
            except ModelDeclined as error:
                self._declined.add((prompt.run, _address(model)))
                if not self._not_declined(models, prompt.run):
                    self._declined -= {(prompt.run, _address(other)) for other in models}
                    raise
                announce(self._journal, f"declined:{prompt.run}", f"{prompt.run} uses its fallback model: {error}")

    def call_once(
        self,
        config: Config,
        model: Model,
        prompt: Prompt,
        keep: Callable[[ModelReply], None],
        cancelled: Callable[[], bool] = lambda: False,
    ) -> bool:
        """Make one call. False means retry: others hold the budget, the output limit was too high, or flex failed."""
        call = uuid.uuid4().hex
        if _address(model) in self._unstreamed:
            model = model.model_copy(update={"stream": False})
        on_flex = self._flex.suits(config, model, prompt)
        if has_flex(model) and service_tier(model) == FLEX:
            model = on_tier(model, None)
        if on_flex:
            self._show(prompt, THINKING_ON_FLEX)
        try:
            # The standard price is reserved, since any call may be served at that.
            max_tokens, began = self._reserve(config, model, prompt, call), time.time()
            if max_tokens is None:
                return False
            try:
                if on_flex:
                    reply = self._complete_on_flex(config, model, prompt, max_tokens, cancelled)
                else:
                    reply = client.complete(model, prompt, max_tokens, self._journal.secrets, cancelled)
            except ModelError as error:
                if not error.billed:
                    self._journal.append(CallRefused(ticket=prompt.ticket, call=call, reason=str(error)))
                if error.blames_streaming and model.api_base:
                    self._unstreamed.add(_address(model))
                if error.blames_output_limit and not model.max_output_tokens and max_tokens > SMALL_OUTPUT_TOKENS:
                    log.info("lowering the output limit to %d tokens: %s", SMALL_OUTPUT_TOKENS, error)
                    self._small_output.add(_address(model))
                    return False
                if on_flex and not isinstance(error, Overflow | ModelDeclined | StaleReasoning):
                    # If the tier is not the cause, the standard one fails in the same way.
                    self._flex.failed(model, prompt, error)
                    self._show(prompt, THINKING)
                    return False
                raise
            if reply.refusal:
                self._settle(model, prompt, call, reply, began)
                raise ModelDeclined(f"{model.name} declined to answer: {reply.refusal[:300].rstrip('.')}.")
            # The reply is kept before the call is settled, so that a crash in between does not pay for it twice.
            retry_on_disk_error(lambda: keep(reply), cancelled)
            self._settle(model, prompt, call, reply, began)
            return True
        finally:
            with self._settled:
                if call in self._in_flight:
                    self._in_flight.remove(call)
                    self._settled.notify_all()

    def _complete_on_flex(
        self, config: Config, model: Model, prompt: Prompt, max_tokens: int, cancelled: Callable[[], bool]
    ) -> ModelReply:
        flex = on_tier(model, FLEX).model_copy(update={"seconds": min(model.seconds, LONGEST_SECONDS)})
        has_run_out, began = self._flex.impatience(config, prompt), time.time()
        try:
            return client.complete(
                flex, prompt, max_tokens, self._journal.secrets, lambda: cancelled() or has_run_out()
            )
        except Interrupted:
            if cancelled():
                raise
            raise Unavailable(f"{model.name} was too slow for work that is wanted now.", billed=True) from None
        finally:
            self._flex.waited(prompt, time.time() - began)

    def _show(self, prompt: Prompt, doing: str) -> None:
        if any(run.doing != doing for run in views.runs(self._journal, id=prompt.run)):
            self._journal.jot(RunActed(ticket=prompt.ticket, run=prompt.run, doing=doing))

    def _not_declined(self, models: Sequence[Model], run: str) -> list[Model]:
        return [model for model in models if (run, _address(model)) not in self._declined]

    def _first_up(self, models: Sequence[Model], give_up: float) -> Model | None:
        """The first model that is up. None if one will be back before `give_up`; raises `Later` if none will."""
        outages = []
        for model in models:
            outage = self._outage(model)
            if outage is None or outage.until <= time.time():
                return model
            outages.append(outage)
        soonest = min(outages, key=lambda outage: outage.until)
        if soonest.until > give_up:
            raise Later(soonest.reason, soonest.until)
        return None

    def _output_limit(self, config: Config, model: Model, prompt: Prompt, price: Price | None) -> int:
        limit = output_limit(model, prompt.cut_offs)
        if model.max_output_tokens or limit <= SMALL_OUTPUT_TOKENS:
            return limit
        if _address(model) in self._small_output:
            return SMALL_OUTPUT_TOKENS
        if price and price.output and not prompt.cut_offs:
            affordable = config.budget.run_usd * _REPLY_SHARE * MILLION / price.output
            return int(max(SMALL_OUTPUT_TOKENS, min(limit, affordable)))
        return limit

    def _reserve(self, config: Config, model: Model, prompt: Prompt, call: str) -> int | None:
        """Reserve budget for a call and return its output limit, or wait for the calls in flight and return None."""
        input_tokens = prompt.tokens()
        price = price_of(model, input_tokens)
        limit = self._output_limit(config, model, prompt, price)
        with self._settled:
            with self._journal.transaction():
                paying = budget_states(self._journal, config, prompt.run, prompt.ticket)
                tightest = min(paying, key=lambda budget_state: budget_state.reply_tokens(price, input_tokens))
                room = min(tightest.reply_tokens(price, input_tokens), limit)
                crowded = tightest.scope == "day" and bool(self._in_flight) and room < limit
                if not crowded:
                    if room < min(SHORTEST_REPLY_TOKENS, limit):
                        raise tightest.reached(price, input_tokens, limit)
                    usd = worst_case(price, input_tokens, int(room)) if price else None
                    tokens = input_tokens + int(room)
                    self._journal.append(
                        CallReserved(
                            ticket=prompt.ticket,
                            call=call,
                            run=prompt.run,
                            model=model.name,
                            usd=usd,
                            tokens=tokens,
                            errand=prompt.errand,
                        )
                    )
                    self._in_flight.add(call)
                    return int(room)
            self._settled.wait(1)
            return None

    def _settle(self, model: Model, prompt: Prompt, call: str, reply: ModelReply, began: float) -> None:
        """Record the call's cost, and end any outage. Without credible token counts, the reservation stands."""
        account = self._flex.account(model, prompt, reply, began)
        if reply.usage:
            figures = asdict(reply.usage) | asdict(account)
            self._journal.jot(CallSettled(ticket=prompt.ticket, call=call, usd=reply.usd, **figures))
        elif model.api_base and not reply.refusal:
            # Some servers count tokens only in a plain reply.
            self._unstreamed.add(_address(model))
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
