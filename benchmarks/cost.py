"""Prices recorded requests by role, at litellm's list prices, with each provider's cache simulated.

    python benchmarks/cost.py BEFORE AFTER [--flex-seconds 60] [--reasoning 0] [--openai-life 300] [--small ROLE]

Each folder holds one JSON file for each call, in the order of their names: `ticket`, `role`, `request` (the body of a
call to Anthropic's Messages API) and `reply` (text, or a list of tool names with their arguments). Every ticket counts
as one merge. AFTER is also priced without each saving that is only arithmetic.
"""

import argparse
import json
import os
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

from context import tokens_in
from shiftline.config.models import Price
from shiftline.models.prices import MILLION, Usage, cost

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from provider import LIFE_SECONDS, SECONDS_A_CALL, Piece, Provider, anthropic_pieces

# The default of `clock.parallel`.
TICKETS_AT_ONCE = 2
# The time for the line's own checks after each run. Whether a run finds the cache of its role's last run turns on
# this and on the order of the tickets, so each figure is a mean over these times and over shuffled orders.
SECONDS_BETWEEN_RUNS, ORDERS = (15, 30, 60, 120, 240), 6
RECORDED_SMALL = "haiku"
# What Claude charges to keep a prefix for an hour, in fresh input tokens.
HOUR_WRITE = 2
_count = cache(tokens_in)


@dataclass(frozen=True)
class Terms:
    """`rules` are the cache's, as tests/provider.py names them. `reasoning` is unseen output, in tokens a call."""

    rules: str
    default: str
    small: str
    flex: bool = False
    seconds: float = SECONDS_A_CALL
    reasoning: int = 0
    openai_life: float = LIFE_SECONDS["openai"]


# The models that `init` proposes.
PROVIDERS = (Terms("anthropic", "claude-sonnet-5-5", "claude-haiku-5-5"), Terms("openai", "gpt-5.5", "gpt-6-luna"))


@dataclass(frozen=True)
class Call:
    ticket: str
    role: str
    is_small: bool
    pieces: list[Piece]
    output: int

    @property
    def starts_a_run(self) -> bool:
        return all(piece.role != "assistant" for piece in self.pieces)


def calls_in(folder: Path) -> list[Call]:
    calls = []
    for file in sorted(folder.glob("*.json")):
        record = json.loads(file.read_text())
        if missing := {"ticket", "role", "request", "reply"} - record.keys():
            sys.exit(f"{file} has no {', '.join(sorted(missing))}.")
        body, output = record["request"], tokens_in(json.dumps(record["reply"], ensure_ascii=False))
        pieces = list(anthropic_pieces(body))
        calls.append(Call(record["ticket"], record["role"], RECORDED_SMALL in body["model"], pieces, output))
    return calls or sys.exit(f"{folder} holds no recorded call.")


def timed(calls: list[Call], seconds: float, pause: float, order: int) -> list[tuple[float, Call]]:
    """When each call starts, since a relay's own times say nothing. The runs of one ticket follow one another."""
    tickets: dict[str, list[list[Call]]] = defaultdict(list)
    for call in calls:
        runs = tickets[call.ticket]
        if call.starts_a_run:
            runs.append([])
        next(run for run in reversed(runs) if not run or run[0].role == call.role).append(call)
    free, starts = [lane * seconds for lane in range(TICKETS_AT_ONCE)], []
    for runs in (tickets[name] for name in random.Random(order).sample(sorted(tickets), len(tickets))):
        lane = free.index(min(free))
        for run in runs:
            starts += [(free[lane] + turn * seconds, call) for turn, call in enumerate(run)]
            free[lane] += len(run) * seconds + pause
    return sorted(starts, key=lambda start: start[0])


@cache
def list_price(model: str, flex: bool) -> Price:
    from litellm import model_cost

    def rate(key: str) -> float | None:
        return (listed := model_cost[model].get(f"{key}_flex" if flex else key)) and listed * MILLION

    cache = {"cache_read": rate("cache_read_input_token_cost"), "cache_write": rate("cache_creation_input_token_cost")}
    return Price(input=rate("input_cost_per_token"), output=rate("output_cost_per_token"), **cache)


def billed(calls: list[Call], terms: Terms) -> Iterator[tuple[Call, Usage, float]]:
    for pause, order in product(SECONDS_BETWEEN_RUNS, range(ORDERS)):
        provider = Provider(None, _count, lives=LIFE_SECONDS | {"openai": terms.openai_life})
        for now, call in timed(calls, terms.seconds, pause, order):
            model = terms.small if call.is_small else terms.default
            tokens, read, written, for_an_hour = provider.use_cache(terms.rules, model, call.pieces, now)
            usage = Usage(tokens, call.output + terms.reasoning, read, written)
            price = list_price(model, terms.flex)
            extra = for_an_hour and for_an_hour * (HOUR_WRITE * price.input - price.cache_write) / MILLION
            yield call, usage, cost(price, usage) + extra


def for_each_merge(calls: list[Call], terms: Terms) -> Counter[str]:
    """Dollars by role, and then the counts behind them."""
    sums: Counter[str] = Counter()
    for call, usage, usd in billed(calls, terms):
        fresh = usage.input_tokens - usage.cache_read_tokens
        sums.update({call.role: usd, "all": usd, "calls": 1, "fresh": fresh, "cached": usage.cache_read_tokens})
        sums.update(output=usage.output_tokens)
    merges = len({call.ticket for call in calls}) * len(SECONDS_BETWEEN_RUNS) * ORDERS
    return Counter({name: total / merges for name, total in sums.items()})


def show(rows: Mapping[str, Counter[str]], roles: list[str]) -> None:
    names, counts = [*roles, "all"], ("calls", "fresh", "cached", "output")
    print(f"{'':28}", *(f"{name:>9}" for name in [*names, "ratio", *counts]))
    for title, sums in rows.items():
        dollars = (f"{sums[name]:9.4f}" for name in names)
        ratio = sums["all"] / rows["before"]["all"]
        print(f"{title:28}", *dollars, f"{ratio:9.2f}", *(f"{sums[name]:9,.1f}" for name in counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path)
    parser.add_argument("--flex-seconds", type=float, nargs="+", default=[60], help="how long a flex call takes")
    parser.add_argument("--reasoning", type=int, default=0, help="unseen output tokens to add to every call")
    parser.add_argument("--openai-life", type=float, default=Terms.openai_life, help="its cache's life in seconds")
    parser.add_argument("--small", nargs="+", default=[], help="price these roles of AFTER on the small model")
    given = parser.parse_args()
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from litellm import model_cost

    before, after = calls_in(given.before), calls_in(given.after)
    after = [replace(call, is_small=True) if call.role in given.small else call for call in after]
    for terms in (replace(one, reasoning=given.reasoning, openai_life=given.openai_life) for one in PROVIDERS):
        rows = {
            "before": for_each_merge(before, terms),
            "after, on one model": for_each_merge(after, replace(terms, small=terms.default)),
            "with the small model": for_each_merge(after, terms),
        }
        for seconds in given.flex_seconds if "input_cost_per_token_flex" in model_cost[terms.default] else ():
            rows[f"and flex, {seconds:g} s a call"] = for_each_merge(after, replace(terms, flex=True, seconds=seconds))
        print(f"\n{terms.default} and {terms.small}: dollars, calls and tokens for each merge")
        show(rows, list(dict.fromkeys(call.role for call in [*before, *after])))


if __name__ == "__main__":
    main()
