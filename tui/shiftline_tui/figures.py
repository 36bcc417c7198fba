"""The report and the standing rules as the operator reads them."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from shiftline.gate.rules import Replay
from shiftline.journal.views import Request
from shiftline.models.prices import dollars
from shiftline.report import Report
from shiftline_tui.card import labelled
from shiftline_tui.text import cost, count, duration, plain

_NONE = "-"
_RULE_STYLES = {"on": "green", "off": "dim", "suspended": "yellow"}


def report_card(report: Report) -> RenderableType:
    table = labelled()
    for label, text in _figures(report):
        table.add_row(label, plain(text))
    since, until = (f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M}" for at in (report.since, report.until - 1))
    return Group(Text(f"{since} to {until}", "bold"), table)


def report_table(reports: Sequence[Report]) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
    for name in ("From", "Rule", "Hand", "Min each", "Wait", "Rework", "Revert", "$ each", "Dropped", "Cache"):
        table.add_column(name, justify="left" if name == "From" else "right", no_wrap=True)
    hourly = len(reports) > 1 and all(one.until - one.since <= 3601 for one in reports)
    for one in reports:
        table.add_row(
            f"{datetime.fromtimestamp(one.since):{'%d %H:%M' if hourly else '%Y-%m-%d'}}",
            str(one.by_rule),
            str(one.by_hand),
            _minutes(one) + "*" * bool(one.measured_merges and one.unmeasured_merges),
            _wait(one.waiting_minutes_median),
            _percent(one.rework_rate),
            _percent(one.revert_rate),
            _each(one),
            dollars(one.dropped_usd),
            _percent(one.cache_share),
        )
    if any(one.measured_merges and one.unmeasured_merges for one in reports):
        table.caption, table.caption_justify = "* of the merges that were measured; others were not", "left"
    return table


def replay_card(replay: Replay, trial: bool = False) -> RenderableType:
    rule, table = replay.rule, labelled()
    state = "not in the config" if trial else replay.state
    terms = [", ".join(rule.paths), f"up to {rule.max_lines} lines" * bool(rule.max_lines)]
    table.add_row(
        "Covers", plain("; ".join(filter(None, [*terms, " or ".join(f"label {one}" for one in rule.labels)])))
    )
    if replay.suspended_by:
        table.add_row("Suspended", plain(f"since {replay.suspended_by} was reverted; --resume lifts that", "yellow"))
    if not trial:
        table.add_row("Merged", str(replay.merged))
    table.add_row("Would merge", f"{len(replay.would_merge)} of {count(replay.requests, 'merge request')}")
    table.add_row("You rejected", _requests(replay.rejected))
    table.add_row("You reverted", _requests(replay.reverted))
    return Group(plain(rule.name, "bold") + Text(f"  {state}", _RULE_STYLES.get(state, "dim")), table)


def _requests(requests: list[Request]) -> Text:
    rows = (plain(f"{one.id} {one.ticket} {one.asks.title}", "yellow") for one in requests)
    return Text("\n").join(rows) or Text("none of those")


def _figures(one: Report) -> Iterator[tuple[str, str]]:
    yield "Merges", str(one.merges)
    yield "  by rule", "\n".join([str(one.by_rule), *(f"{times} by `{name}`" for name, times in one.rules.items())])
    yield "  by hand", f"{one.by_hand}" + f", {one.outside} of them outside the line" * bool(one.outside)
    measured = f" ({one.measured_merges} measured, {one.unmeasured_merges} unmeasured)" * bool(one.measured_merges)
    yield "Minutes a merge", _minutes(one) + measured
    yield "Time on all requests", f"{one.operator_minutes:.1f} min measured" if one.operator_minutes else "unmeasured"
    longest = f" at the median, {_wait(one.waiting_minutes_longest)} at most" * bool(one.decided)
    yield "A merge waited", _wait(one.waiting_minutes_median) + longest
    yield (
        "Rework by you",
        _percent(one.rework_rate) + f" ({one.rejected} of {one.decided} rejected)" * bool(one.decided),
    )
    yield "Rework by the line", _percent(one.line_rework_rate)
    yield "Reverted", _percent(one.revert_rate) + f" ({one.reverted} of {one.merges})" * bool(one.merges)
    yield "Spent", cost(one.spend_usd, one.unpriced_calls)
    yield "  a merged change", _each(one)
    yield "  on dropped work", dollars(one.dropped_usd)
    yield "Cache share", _percent(one.cache_share)


def _minutes(one: Report) -> str:
    return f"{one.minutes_a_merge:.1f}" if one.minutes_a_merge is not None else "unmeasured" if one.by_hand else _NONE


def _each(one: Report) -> str:
    return dollars(one.usd_a_merge) if one.usd_a_merge is not None else "unknown" if one.merges else _NONE


def _wait(minutes: float | None) -> str:
    return _NONE if minutes is None else duration(minutes * 60)


def _percent(share: float | None) -> str:
    return _NONE if share is None else f"{share:.0%}"
