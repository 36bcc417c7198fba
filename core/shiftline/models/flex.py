"""The flex tier, which costs about half and may be slow: when a call uses it, and what that saved and lost."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from shiftline.config import Config
from shiftline.config.models import Model
from shiftline.journal.opening import announce
from shiftline.journal.store import Journal
from shiftline.log import log
from shiftline.models.caching import SHORTEST_LIFE_SECONDS, is_a_miss
from shiftline.models.catalog import flex_price_of, has_flex, price_of
from shiftline.models.client import ModelReply
from shiftline.models.failures import ModelError, Unavailable, address_of
from shiftline.models.prices import Usage, cost
from shiftline.models.request import Prompt

# Gives the seconds by which the work on a ticket, or on none, may be delayed. That is none if a person waits for it.
Slack = Callable[[Config, str | None], float]

LONGEST_SECONDS = 900
# A call in flight asks this often whether it may still wait. One that is cut off stays counted, so it gets a chance.
_ASKING_SECONDS = 30
# How long a model's flex tier is left alone after it said at once that it had no capacity, and after any other failure.
_SHORT_REST_SECONDS, _LONG_REST_SECONDS = 60, 1800
# A miss is put down to flex if the cache had time to expire, and flex took some of that time.
_SLOW_SECONDS = 60
_FORGOTTEN_SECONDS = 86400


@dataclass(frozen=True)
class FlexAccount:
    """What the tier did to one call's cost. The fields are those of `CallSettled`."""

    flex: bool = False
    saved_usd: float = 0
    missed_tokens: int = 0
    missed_usd: float = 0


@dataclass(frozen=True)
class _EarlierCall:
    model: str
    usage: Usage
    began: float
    flex_seconds: float


@dataclass
class _RunState:
    """`waited` is the time spent on flex since the last reply, and `calls` has the last call of each errand."""

    used_at: float
    gain_usd: float = 0
    waited: float = 0
    is_off: bool = False
    calls: dict[str, _EarlierCall] = field(default_factory=dict)


class FlexTier:
    """What one engine has learned about the tier, by model and by run."""

    def __init__(self, journal: Journal, slack: Slack) -> None:
        self._journal, self._slack = journal, slack
        self._rests: dict[str, float] = {}
        self._runs: dict[str, _RunState] = {}
        self._lock = threading.Lock()

    def suits(self, config: Config, model: Model, prompt: Prompt) -> bool:
        if not has_flex(model) or self._rests.get(address_of(model), 0) > time.time() or self._state(prompt).is_off:
            return False
        return self._slack(config, prompt.ticket) >= LONGEST_SECONDS

    def impatience(self, config: Config, prompt: Prompt) -> Callable[[], bool]:
        """A function that says whether a call that starts now can no longer wait."""
        asked, is_over = time.monotonic(), False

        def has_run_out() -> bool:
            nonlocal asked, is_over
            if not is_over and time.monotonic() - asked >= _ASKING_SECONDS:
                asked, is_over = time.monotonic(), self._slack(config, prompt.ticket) <= 0
            return is_over

        return has_run_out

    def waited(self, prompt: Prompt, seconds: float) -> None:
        self._state(prompt).waited += seconds

    def failed(self, model: Model, prompt: Prompt, error: ModelError) -> None:
        """Leave the tier alone for a while. A run does not risk paying for a second call that gives nothing."""
        log.info("%s falls back to the standard tier: %s", prompt.run, error)
        is_full = isinstance(error, Unavailable) and not error.billed and self._state(prompt).waited < _SLOW_SECONDS
        self._rests[address_of(model)] = time.time() + (_SHORT_REST_SECONDS if is_full else _LONG_REST_SECONDS)
        if error.billed:
            self._turn_off(prompt, "a flex call gave no reply, and stays counted at its worst case")

    def account(self, model: Model, prompt: Prompt, reply: ModelReply, began: float) -> FlexAccount:
        """Compare a call with the same one on the standard tier, which would have found its cache."""
        state, usage = self._state(prompt), reply.usage
        waited, state.waited = state.waited, 0
        if usage is None:
            return FlexAccount(reply.flex)
        missed = _missed_tokens(state.calls.get(prompt.errand), model, prompt, usage, waited)
        state.calls[prompt.errand] = _EarlierCall(model.name, usage, began, waited)
        standard = price_of(model, usage.input_tokens)
        served = flex_price_of(model, usage.input_tokens) if reply.flex else standard
        if not (standard and served):
            return FlexAccount(reply.flex, missed_tokens=missed)
        written = max(0, usage.cache_write_tokens - missed)
        hit = replace(usage, cache_read_tokens=usage.cache_read_tokens + missed, cache_write_tokens=written)
        saved, lost = cost(standard, hit) - cost(served, hit), cost(served, usage) - cost(served, hit)
        state.gain_usd += saved - lost
        if state.gain_usd < 0:
            self._turn_off(prompt, "slow flex calls lost more in cache misses than they saved")
        return FlexAccount(reply.flex, saved, missed, lost)

    def _turn_off(self, prompt: Prompt, reason: str) -> None:
        self._state(prompt).is_off = True
        announce(self._journal, f"flex:{prompt.run}", f"{prompt.run} goes on at the standard tier: {reason}")

    def _state(self, prompt: Prompt) -> _RunState:
        now = time.time()
        with self._lock:
            if prompt.run not in self._runs:
                self._runs = {run: old for run, old in self._runs.items() if now - old.used_at < _FORGOTTEN_SECONDS}
            state = self._runs.setdefault(prompt.run, _RunState(now))
            state.used_at = now
            return state


def _missed_tokens(last: _EarlierCall | None, model: Model, prompt: Prompt, usage: Usage, waited: float) -> int:
    """The tokens of the last call that this one sent again unchanged, and that had left the cache because of flex."""
    if last is None or last.model != model.name or prompt.marks.previous is None:
        return 0
    if time.time() - last.began < SHORTEST_LIFE_SECONDS or last.flex_seconds + waited < _SLOW_SECONDS:
        return 0
    sent = min(last.usage.input_tokens, usage.input_tokens)
    return sent - usage.cache_read_tokens if is_a_miss(sent, usage.cache_read_tokens) else 0
