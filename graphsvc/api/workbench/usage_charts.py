"""Divides usage into consecutive days, weeks or months, and scales the overview's bar charts."""

import math
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.usage.models import Dimension, UsageTotal
from graphsvc.usage.totals import group_usage, sum_cells

MAX_INTERVALS = 60


class Interval(NamedTuple):
    """`first_day` and `last_day` are inclusive, and lie within the requested period."""

    label: str
    first_day: date
    last_day: date
    usage: UsageTotal


def split_usage(usage: UsageTotal, history: HistoryFilter, today: date) -> tuple[Dimension, list[Interval]]:
    """Return the shortest unit that gives at most `MAX_INTERVALS`, and the latest intervals, including empty ones."""
    days = [date.fromisoformat(cell.day) for cell in usage.cells if cell.day]
    if not days:
        return Dimension.DAY, []
    first_day = min(days) if history.since is None else _convert_to_date(history.since)
    last_day = max(days) if not history.has_period else today
    if history.until is not None:
        last_day = _convert_to_date(history.until - 1)
    # One log with a clock in the future must not push the real usage out of the chart.
    last_day = max(min(last_day, today), min(days))
    day_count = (last_day - first_day).days + 1
    unit = Dimension.DAY if day_count <= MAX_INTERVALS else Dimension.WEEK
    unit = Dimension.MONTH if day_count > 7 * (MAX_INTERVALS - 1) else unit
    totals, empty = group_usage(usage, unit), sum_cells([])
    intervals: list[Interval] = []
    while len(intervals) < MAX_INTERVALS:
        start, key, label = _describe_interval(last_day, unit)
        intervals.append(Interval(label, max(start, first_day), last_day, totals.get(key, empty)))
        if start <= first_day:
            break
        last_day = start - timedelta(days=1)
    return unit, intervals[::-1]


def compute_axis_maximum(values: Sequence[float]) -> float:
    """Return a round number that is at least each of `values`. Its half is an integer if any value is."""
    largest = max(values, default=0)
    if largest <= 0:
        return 2
    magnitude: float = 10 ** math.floor(math.log10(largest))
    return next(step * magnitude for step in (2, 4, 6, 8, 10) if step * magnitude >= largest)


def _describe_interval(day: date, unit: Dimension) -> tuple[date, str, str]:
    """Return the first day of the interval that contains `day`, its key in `group_usage`, and its label."""
    if unit is Dimension.MONTH:
        return day.replace(day=1), day.isoformat()[:7], f"{day:%b %Y}"
    start = day - timedelta(days=day.weekday() if unit is Dimension.WEEK else 0)
    return start, start.isoformat(), f"{start.day} {start:%b %Y}"


def _convert_to_date(timestamp: float) -> date:
    return datetime.fromtimestamp(timestamp, UTC).date()
