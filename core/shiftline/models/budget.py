"""Run, ticket, feature and day budgets. Money caps priced calls, and tokens cap the calls whose price is unknown."""

import math
from dataclasses import dataclass
from datetime import datetime

from shiftline.amounts import dollars
from shiftline.config import Config
from shiftline.config.models import Price
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import Allowance, BudgetRaised, PartOf, Scope
from shiftline.journal.store import Journal
from shiftline.models.prices import MILLION, worst_case

# A reply is allowed to be shorter than the model's limit to fit a budget, but not shorter than this.
SHORTEST_REPLY_TOKENS = 1024


class BudgetReached(ShiftlineError):
    """The next call does not fit. `allowance` is what an approval would add."""

    def __init__(self, message: str, allowance: Allowance) -> None:
        super().__init__(message)
        self.allowance = allowance


@dataclass(frozen=True)
class BudgetState:
    """One budget: its configured size, its size with approved raises, and what is spent of it."""

    scope: Scope
    key: str
    configured_usd: float
    configured_tokens: int
    usd: float
    tokens: int
    spent: views.Spend

    def reply_tokens(self, price: Price | None, input_tokens: int) -> float:
        """How long a reply this budget can still pay for."""
        if price is None:
            has_money = self.spent.usd < self.usd
            return self.tokens - self.spent.unpriced_tokens - input_tokens if has_money else -1
        if worst_case(price, 1, 1) == 0:
            return math.inf
        left = self.usd - self.spent.usd - worst_case(price, input_tokens, 0)
        return left * MILLION / price.output if price.output else math.copysign(math.inf, left)

    def reached(self, price: Price | None, input_tokens: int, output_tokens: int) -> BudgetReached:
        whose = {"day": "today's", "feature": f"the feature {self.key}'s"}.get(self.scope, f"the {self.scope}'s")
        if price is None and self.spent.usd < self.usd:
            more = max(self.configured_tokens, 2 * (input_tokens + output_tokens))
            used = f"{self.spent.unpriced_tokens:,} of {self.tokens:,} tokens at an unknown price"
            return BudgetReached(f"The next call would pass {whose} budget: {used} are used.", self._more(tokens=more))
        needed = worst_case(price, input_tokens, output_tokens) if price else 0.01
        usd = math.ceil(100 * (max(self.configured_usd, needed) + max(0, self.spent.usd - self.usd))) / 100
        used = f"{dollars(self.spent.usd)} of {dollars(self.usd)}"
        return BudgetReached(
            f"The next call could cost {dollars(needed)} and pass {whose} budget: {used} is spent.", self._more(usd=usd)
        )

    def _more(self, usd: float = 0, tokens: int = 0) -> Allowance:
        return Allowance(scope=self.scope, key=self.key, usd=usd, tokens=tokens)


def midnight(config: Config) -> datetime:
    """When today began."""
    return datetime.now(config.clock.zone).replace(hour=0, minute=0, second=0, microsecond=0)


def budget_state(journal: Journal, config: Config, scope: Scope, key: str = "") -> BudgetState:
    if scope == "day":
        start = midnight(config)
        key, spent = start.date().isoformat(), views.spend(journal, since=start.timestamp())
    else:
        spent = views.spend(journal, since=0, **{scope: key})
    usd, tokens = getattr(config.budget, f"{scope}_usd"), getattr(config.budget, f"{scope}_tokens")
    raises = [event.allowance for event in journal.events(BudgetRaised)]
    own = [allowance for allowance in raises if (allowance.scope, allowance.key) == (scope, key)]
    return BudgetState(
        scope, key, usd, tokens, usd + sum(a.usd for a in own), tokens + sum(a.tokens for a in own), spent
    )


def budget_states(journal: Journal, config: Config, run: str, ticket: str | None) -> list[BudgetState]:
    """The budgets that a run's calls count against."""
    scopes: list[tuple[Scope, str | None]] = [("day", ""), ("run", run), ("ticket", ticket)]
    if ticket and (part := journal.latest(PartOf, ticket)):
        scopes.append(("feature", part.feature))
    return [budget_state(journal, config, scope, key) for scope, key in scopes if key is not None]
