"""The report on merges, time and spend, and the replay of standing rules."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from shiftline import CLEAN_RUN, KindProgress, Replay, Report, ReportGroup, Request, cost, count, dollars, first_few
from shiftline_tui.render.text import duration, label_table, plain, spent

_NONE = "-"
_RULE_STYLES = {"on": "green", "off": "dim", "suspended": "yellow"}


def report_card(report: Report, with_rules: bool = True) -> RenderableType:
    table = label_table()
    for label, text in _figures(report):
        table.add_row(label, plain(text))
    for record in report.rule_records if with_rules else ():
        table.add_row("Rule to date", plain(record.sentence))
    since, until = (f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M}" for at in (report.since, report.until - 1))
    return Group(Text(f"{since} to {until}", "bold"), table)


def report_table(reports: Sequence[Report]) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
    for name in ("From", "Rule", "Hand", "Min each", "Wait", "Rework", "Revert", "$ each", "Dropped", "Cache"):
        table.add_column(name, justify="left" if name == "From" else "right", no_wrap=True)
    hourly = len(reports) > 1 and all(report.until - report.since <= 3601 for report in reports)
    for report in reports:
        table.add_row(
            f"{datetime.fromtimestamp(report.since):{'%d %H:%M' if hourly else '%Y-%m-%d'}}",
            str(report.by_rule),
            str(report.by_hand),
            _minutes_per_merge(report) + ("*" if _partly_measured(report) else ""),
            _wait(report.waiting_minutes_median),
            _percent(report.rework_rate),
            _percent(report.revert_rate),
            _cost_per_merge(report),
            dollars(report.dropped_usd),
            _percent(report.cache_share),
        )
    if any(map(_partly_measured, reports)):
        table.caption = "* Only some merges were measured, and this figure covers those."
        table.caption_justify = "left"
    return table


def group_table(groups: Sequence[ReportGroup]) -> RenderableType:
    if not groups:
        return Text("Nothing was merged in this period.", "dim")
    table = Table(box=None, pad_edge=False, padding=(0, 2, 0, 0), header_style="dim", caption_justify="left")
    table.add_column("Developer's model" if groups[0].by == "model" else "Kind", overflow="fold")
    for name in ("Merges", "$ each", "Rework\nby you", "Rework\nby line", "Faults"):
        table.add_column(name, justify="right", no_wrap=True)
    for group in groups:
        is_partial = group.unpriced_merges and group.usd_a_merge is not None
        if is_partial:
            table.caption = "* Only the merges whose price is known."
        table.add_row(
            plain(group.group.replace(" → ", "\n  → ")),
            str(group.merges),
            _cost_per_merge(group) + ("*" if is_partial else ""),
            _percent(group.rework_rate),
            _percent(group.line_rework_rate),
            f"{group.faults} ({_percent(group.fault_rate)})" if group.faults else "0",
        )
    return table


def report_total(reports: Sequence[Report]) -> Text:
    spend = spent(sum(report.spend_usd for report in reports), sum(report.unpriced_calls for report in reports))
    return Text(f"In all: {count(sum(report.merges for report in reports), 'merge')}, {spend}", "bold")


def replay_card(replay: Replay, trial: bool = False) -> RenderableType:
    rule, record = replay.rule, replay.record
    conditions = [", ".join(rule.paths), " and ".join(rule.kinds)]
    if rule.max_lines:
        conditions.append(f"up to {rule.max_lines} lines")
    conditions.append(" or ".join(f"label {label}" for label in rule.labels))
    table = label_table()
    table.add_row("Covers", plain("; ".join(filter(None, conditions))))
    if record.suspension:
        table.add_row("Suspended", plain(f"since {record.suspension}; --resume lifts that", "yellow"))
    if record.clean_again is not None:
        table.add_row("Clean again", f"{record.clean_again} of {CLEAN_RUN} in a row, which lifts it too")
    if record.to_look_at:
        table.add_row("Look at", plain(f"{', '.join(record.to_look_at)}: merged since its last clean spot check"))
    if not trial:
        table.add_row("Merged", str(replay.merged))
        share = f"{rule.spot_check:.0%} of its changes are drawn" if rule.spot_check else "none are drawn"
        table.add_row("Spot checks", f"{record.spot_checks}; {share}")
        newest = [str(fault) for fault in record.found[::-1]]
        table.add_row("Faults", plain(f"{record.faults}: {first_few(newest, 5, '; ')}" if newest else "0"))
    table.add_row("Record", plain(record.claim if trial else record.sentence))
    table.add_row("Would merge", f"{len(replay.would_merge)} of {count(replay.requests, 'merge request')}")
    table.add_row("You rejected", _request_list(replay.rejected))
    table.add_row("You reverted", _request_list(replay.reverted))
    state = "not in the config" if trial else replay.state
    return Group(plain(rule.name, "bold") + Text(f"  {state}", _RULE_STYLES.get(state, "dim")), table)


def progress_card(kinds: Sequence[KindProgress]) -> RenderableType:
    hint = f"Approve {CLEAN_RUN} eligible changes of a kind in a row, one at a time and unedited, to earn a rule."
    return Group(Text("Toward a rule", "bold"), *(plain(str(kind)) for kind in kinds), Text(hint, "dim"))


def _request_list(requests: list[Request]) -> Text:
    rows = (plain(f"{request.id} {request.ticket} {request.asks.title}", "yellow") for request in requests)
    return Text("\n").join(rows) or Text("none of those")


def _figures(report: Report) -> Iterator[tuple[str, str]]:
    by_rule = [str(report.by_rule), *(f"{merges} by `{name}`" for name, merges in report.rules.items())]
    by_hand = str(report.by_hand)
    if report.outside:
        by_hand += f", {report.outside} of them outside the line"
    minutes = _minutes_per_merge(report)
    if report.measured_merges:
        minutes += f" ({report.measured_merges} measured, {report.unmeasured_merges} unmeasured)"
    total_time = f"{report.operator_minutes:.1f} min measured" if report.operator_minutes else "unmeasured"
    wait = _wait(report.waiting_minutes_median)
    rework = _percent(report.rework_rate)
    if report.decided:
        wait += f" at the median, {_wait(report.waiting_minutes_longest)} at most"
        rework += f" ({report.rejected} of {report.decided} rejected)"
    reverted = _percent(report.revert_rate)
    if report.merges:
        reverted += f" ({report.reverted} of {report.merges})"

    yield "Merges", str(report.merges)
    yield "  by rule", "\n".join(by_rule)
    yield "  by hand", by_hand
    yield "Minutes per merge", minutes
    yield "Time on all requests", total_time
    yield "Wait per merge", wait
    yield "Rework by you", rework
    yield "Rework by the line", _percent(report.line_rework_rate)
    yield "Reverted", reverted
    yield "Spent", cost(report.spend_usd, report.unpriced_calls)
    yield "  per merged change", _cost_per_merge(report)
    yield "  on dropped work", dollars(report.dropped_usd)
    yield "Cache share", _percent(report.cache_share)
    if report.flex_share or report.flex_missed_tokens:
        yield (
            "On the flex tier",
            f"{_percent(report.flex_share)} of calls, which saved {dollars(report.flex_saved_usd)}",
        )
        yield (
            "  its cache misses",
            f"{report.flex_missed_tokens:,} tokens, which cost {dollars(report.flex_missed_usd)}",
        )


def _partly_measured(report: Report) -> bool:
    return bool(report.measured_merges and report.unmeasured_merges)


def _minutes_per_merge(report: Report) -> str:
    if report.minutes_a_merge is not None:
        return f"{report.minutes_a_merge:.1f}"
    return "unmeasured" if report.by_hand else _NONE


def _cost_per_merge(report: Report | ReportGroup) -> str:
    if report.usd_a_merge is not None:
        return dollars(report.usd_a_merge)
    return "unknown" if report.merges else _NONE


def _wait(minutes: float | None) -> str:
    return _NONE if minutes is None else duration(minutes * 60)


def _percent(share: float | None) -> str:
    return _NONE if share is None else f"{share:.0%}"
