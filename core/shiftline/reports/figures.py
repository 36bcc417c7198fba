"""What the line merged in a period, and what that cost in the operator's time and in money."""

import re
import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from itertools import pairwise
from operator import itemgetter
from typing import TypeVar

from shiftline.errors import ShiftlineError
from shiftline.journal import totals, views
from shiftline.journal.events import OPERATOR, Built, FixTraced, Merged, Reverted, SentBack, SpotCheckDrawn, Viewed
from shiftline.journal.store import Journal
from shiftline.policy.assurance import RuleRecord
from shiftline.roles import DEVELOPER
from shiftline.vault.tickets import TICKET_CHANGED

STEPS = ("hour", "day", "week", "month")
GROUPINGS = ("model", "kind")
MOST_ROWS = 1000
_UNITS = {"h": 3600, "d": 86400, "w": 7 * 86400}

T = TypeVar("T")


@dataclass(frozen=True)
class Report:
    """The figures of one period, as the manual defines them. A figure with no data behind it is None, not zero."""

    since: float
    until: float
    merges: int
    by_rule: int
    by_hand: int
    outside: int
    rules: dict[str, int]
    measured_merges: int
    unmeasured_merges: int
    minutes_a_merge: float | None
    operator_minutes: float
    waiting_minutes_median: float | None
    waiting_minutes_longest: float | None
    decided: int
    rejected: int
    rework_rate: float | None
    line_rework_rate: float | None
    reverted: int
    revert_rate: float | None
    spend_usd: float
    usd_a_merge: float | None
    dropped_usd: float
    unpriced_calls: int
    cache_share: float | None
    rule_records: list[RuleRecord]
    flex_share: float | None = None
    flex_saved_usd: float = 0
    flex_missed_tokens: int = 0
    flex_missed_usd: float = 0


@dataclass(frozen=True)
class ReportGroup:
    """The figures of a period's merges that share a kind, or the developer's models. `group` names that."""

    since: float
    until: float
    by: str
    group: str
    merges: int
    by_rule: int
    spend_usd: float
    usd_a_merge: float | None
    unpriced_merges: int
    rework_rate: float
    line_rework_rate: float
    faults: int
    fault_rate: float


@dataclass(frozen=True)
class _Merge:
    """One merged change. `seconds` is the operator's viewing time, or None unless all of that was measured."""

    ticket: str | None
    request: str
    # When the ticket was last merged before, or 0.
    after: float
    at: float
    rule: str | None
    outside: bool
    seconds: float | None
    usd: float | None
    sent_back: bool
    reverted: bool
    rejected: bool
    faulty: bool


def periods(since: str, until: str, step: str, zone: tzinfo, first: float) -> list[tuple[float, float]]:
    """Split a period by `step`. Its ends are inclusive dates or times ago such as `7d`, by default `first` and now."""
    now = datetime.now(zone)
    start = _moment(since, now, 0) if since else min(first, now.timestamp())
    end = _moment(until, now, 1) if until else now.timestamp() + 1
    if start >= end and since:
        raise ShiftlineError("The period ends before it begins.")
    cuts = list(_cuts(start, end, step, zone)) if step else []
    return list(pairwise([min(start, end), *cuts, end]))


def reports(
    journal: Journal, spans: Sequence[tuple[float, float]], dropped: Iterable[str], records: Sequence[list[RuleRecord]]
) -> list[Report]:
    """A report for each span. `records` are the rules' records at the end of each."""
    period, gone = (journal, spans[0][0], spans[-1][1]), set(dropped)
    merges = _by_span(spans, ((merge.at, merge) for merge in _merges(*period)))
    decisions = _by_span(spans, ((decision.at, decision) for decision in totals.merge_decisions(*period)))
    looks = _by_span(spans, totals.looks(*period))
    return [
        _report(journal, *span, merges[number], decisions[number], sum(looks[number]), gone, own)
        for number, (span, own) in enumerate(zip(spans, records, strict=True))
    ]


def _by_span(spans: Sequence[tuple[float, float]], timed: Iterable[tuple[float, T]]) -> list[list[T]]:
    """Sort what happened into the spans, each of which ends where the next begins."""
    found: list[list[T]] = [[] for _ in spans]
    for at, item in timed:
        found[bisect_right(spans, at, key=itemgetter(0)) - 1].append(item)
    return found


def groups(journal: Journal, since: float, until: float, by: str) -> list[ReportGroup]:
    """A period's merges by `model` or by `kind`, the largest group first."""
    found: dict[str, list[_Merge]] = defaultdict(list)
    for merge in _merges(journal, since, until):
        found[totals.kind_of_request(journal, merge.request) if by == "kind" else _builder(journal, merge)].append(
            merge
        )
    rows = (_group(since, until, by, name, merges) for name, merges in found.items())
    return sorted(rows, key=lambda row: (-row.merges, row.group))


def _builder(journal: Journal, merge: _Merge) -> str:
    """A change that moved up is a group of its own, so that neither model gets the other's cost or faults."""
    models = totals.models_used(journal, merge.ticket, merge.after, merge.at)
    return " → ".join(models.get(DEVELOPER.name, ["none"]))


def _group(since: float, until: float, by: str, name: str, merges: list[_Merge]) -> ReportGroup:
    costs, faults = [merge.usd for merge in merges if merge.usd is not None], sum(merge.faulty for merge in merges)
    return ReportGroup(
        since=since,
        until=until,
        by=by,
        group=name,
        merges=len(merges),
        by_rule=sum(bool(merge.rule) for merge in merges),
        spend_usd=round(sum(costs), 6),
        usd_a_merge=_share(sum(costs), len(costs)),
        unpriced_merges=len(merges) - len(costs),
        rework_rate=round(sum(merge.rejected for merge in merges) / len(merges), 6),
        line_rework_rate=round(sum(merge.sent_back for merge in merges) / len(merges), 6),
        faults=faults,
        fault_rate=round(faults / len(merges), 6),
    )


def _report(
    journal: Journal,
    since: float,
    until: float,
    merges: list[_Merge],
    decisions: list[totals.FirstDecision],
    seconds_viewed: float,
    dropped: set[str],
    records: list[RuleRecord],
) -> Report:
    by_hand = [merge for merge in merges if not merge.rule]
    measured = [merge.seconds for merge in by_hand if merge.seconds is not None]
    waits = [decision.seconds_waited / 60 for decision in decisions]
    rejected = sum(decision.verdict == "rejected" for decision in decisions)
    calls = totals.calls_by_ticket(journal, since, until)
    costs = [merge.usd for merge in merges if merge.usd is not None]
    all_calls, on_flex, saved, missed_tokens, missed = totals.flex_totals(journal, since, until)
    return Report(
        since=since,
        until=until,
        merges=len(merges),
        by_rule=len(merges) - len(by_hand),
        by_hand=len(by_hand),
        outside=sum(merge.outside for merge in merges),
        rules=dict(Counter(merge.rule for merge in merges if merge.rule)),
        measured_merges=len(measured),
        unmeasured_merges=len(by_hand) - len(measured),
        minutes_a_merge=_share(sum(measured) / 60, len(measured)),
        operator_minutes=round(seconds_viewed / 60, 4),
        waiting_minutes_median=round(statistics.median(waits), 4) if waits else None,
        waiting_minutes_longest=round(max(waits), 4) if waits else None,
        decided=len(decisions),
        rejected=rejected,
        rework_rate=_share(rejected, len(decisions)),
        line_rework_rate=_share(sum(merge.sent_back for merge in merges), len(merges)),
        reverted=sum(merge.reverted for merge in merges),
        revert_rate=_share(sum(merge.reverted for merge in merges), len(merges)),
        spend_usd=round(sum(one.usd for one in calls), 6),
        usd_a_merge=_share(sum(costs), len(costs)),
        dropped_usd=round(sum(one.usd for one in calls if one.ticket in dropped), 6),
        unpriced_calls=sum(one.unpriced for one in calls),
        cache_share=_share(sum(one.cache_read_tokens for one in calls), sum(one.input_tokens for one in calls)),
        rule_records=records,
        flex_share=_share(on_flex, all_calls),
        flex_saved_usd=saved,
        flex_missed_tokens=missed_tokens,
        flex_missed_usd=missed,
    )


def _merges(journal: Journal, since: float, until: float) -> Iterator[_Merge]:
    """A period's merges, each with the viewing time, cost and rework of its ticket since its previous merge."""
    entries = journal.entries([Merged, SentBack, Viewed, SpotCheckDrawn])
    traced = {(event.ticket, event.merge) for event in journal.events(FixTraced)}
    undone = {(event.ticket, event.merge) for event in journal.events(Reverted)}
    merge_requests, last_merge = views.merge_request_ids(journal), dict[str | None, float]()
    # Views are collected first, since one can be recorded just after its merge has landed.
    looks = defaultdict(list)
    for entry in entries:
        if isinstance(entry.event, Viewed) and entry.event.request in merge_requests:
            looks[entry.event.request].append(entry.event.seconds)
    requests, sent_back, rejected = defaultdict(set), set(), dict[str | None, int]()
    drawn = dict[str | None, int]()
    for entry in entries:
        event, ticket = entry.event, entry.event.ticket
        if isinstance(event, SentBack) and event.by != OPERATOR:
            sent_back.add(ticket)
        elif isinstance(event, SentBack) and not event.blameless and event.headline != TICKET_CHANGED:
            rejected[ticket] = entry.seq
        elif isinstance(event, SpotCheckDrawn) and event.chosen:
            drawn[ticket] = entry.seq
        elif isinstance(event, Viewed):
            requests[ticket].add(event.request)
        elif isinstance(event, Merged):
            seconds = [
                look for request in {event.request, *requests.pop(ticket, ())} for look in looks.pop(request, [])
            ]
            is_measured = bool(seconds) and None not in seconds and not event.base
            after, is_reverted = last_merge.get(ticket, 0), (ticket, event.merge) in undone
            rejected_at, drawn_at = rejected.pop(ticket, 0), drawn.pop(ticket, 0)
            if since <= entry.at < until:
                failed_check = bool(drawn_at) and (
                    rejected_at > drawn_at or _was_edited(journal, ticket, drawn_at, entry.seq)
                )
                yield _Merge(
                    ticket=ticket,
                    request=event.request,
                    after=after,
                    at=entry.at,
                    rule=event.rule,
                    outside=bool(event.base),
                    seconds=sum(filter(None, seconds)) if is_measured else None,
                    usd=totals.ticket_cost(journal, ticket, after, entry.at),
                    sent_back=ticket in sent_back,
                    reverted=is_reverted,
                    rejected=bool(rejected_at),
                    faulty=is_reverted or (ticket, event.merge) in traced or failed_check,
                )
            sent_back.discard(ticket)
            last_merge[ticket] = entry.at


def _was_edited(journal: Journal, ticket: str | None, after: int, before: int) -> bool:
    builds = (entry.event for entry in journal.entries([Built], ticket=ticket, after=after) if entry.seq < before)
    return any(isinstance(built, Built) and built.by == OPERATOR for built in builds)


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 6) if whole else None


def _moment(typed: str, now: datetime, days_later: int) -> float:
    text = typed.strip().lower()
    if ago := re.fullmatch(r"(\d{1,4}) ?([hdw])", text):
        return now.timestamp() - int(ago[1]) * _UNITS[ago[2]]
    named = {"today": now.date(), "yesterday": now.date() - timedelta(1)}
    try:
        return _midnight((named.get(text) or date.fromisoformat(text)) + timedelta(days_later), now.tzinfo)
    except (ValueError, OverflowError):
        raise ShiftlineError(f"`{typed}` is not a date such as 2027-01-31, or a time ago such as 7d.") from None


def _cuts(start: float, end: float, step: str, zone: tzinfo) -> Iterator[float]:
    if step == "hour":
        if end - start > MOST_ROWS * 3600:
            raise ShiftlineError(f"That is over {MOST_ROWS:,} rows. Take a shorter period or a longer step.")
        hour = datetime.fromtimestamp(start, zone).replace(minute=0, second=0, microsecond=0).timestamp()
        yield from range(int(hour) + 3600, int(end), 3600)
        return
    day, rows = datetime.fromtimestamp(start, zone).date() + timedelta(1), 1
    while (cut := _midnight(day, zone)) < end:
        if step == "day" or (day.weekday() if step == "week" else day.day - 1) == 0:
            if (rows := rows + 1) > MOST_ROWS:
                raise ShiftlineError(f"That is over {MOST_ROWS:,} rows. Take a shorter period or a longer step.")
            yield cut
        day += timedelta(1)


def _midnight(day: date, zone: tzinfo | None) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()
