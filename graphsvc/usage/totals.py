"""Sums usage, in total and by one dimension."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta

from msgspec.structs import astuple

from graphsvc.usage.models import Dimension, TokenCounts, UsageCell, UsageTotal

# Stored sums have 64 bits, which a few sessions with absurd counts must not overflow.
MAX_STORED_COUNT = 2**44

_CALENDAR_DIMENSIONS = (Dimension.DAY, Dimension.WEEK, Dimension.MONTH)


def sum_counts(counts: Iterable[TokenCounts]) -> TokenCounts:
    return TokenCounts(*map(sum, zip(*map(astuple, counts), strict=True)))


def limit_counts(counts: TokenCounts) -> TokenCounts:
    return TokenCounts(*(min(count, MAX_STORED_COUNT) for count in astuple(counts)))


def sum_cells(cells: list[UsageCell]) -> UsageTotal:
    return UsageTotal(
        counts=sum_counts(cell.counts for cell in cells),
        session_count=len(set().union(*(cell.root_ids for cell in cells))),
        sessions_without_detail=len(
            set().union(*(cell.root_ids for cell in cells if cell.counts.tokens_without_detail))
        ),
        last_seen=max((cell.last_seen for cell in cells if cell.last_seen), default=None),
        cells=cells,
    )


def group_usage(total: UsageTotal, dimension: Dimension) -> dict[str, UsageTotal]:
    """Return the totals by key: dates in ascending order, other keys costliest first. An unknown key is empty."""
    groups: defaultdict[str, list[UsageCell]] = defaultdict(list)
    for cell in total.cells:
        groups[_get_key(cell, dimension)].append(cell)
    totals = [(key, sum_cells(groups[key])) for key in sorted(groups)]
    if dimension not in _CALENDAR_DIMENSIONS:
        totals.sort(key=lambda item: (-item[1].counts.dollars, -item[1].counts.tokens))
    return dict(totals)


def _get_key(cell: UsageCell, dimension: Dimension) -> str:
    """A week's key is the date of its Monday, and a month's is like `2026-03`."""
    match dimension:
        case Dimension.WEEK if cell.day:
            day = date.fromisoformat(cell.day)
            return (day - timedelta(days=day.weekday())).isoformat()
        case Dimension.WEEK | Dimension.MONTH:
            return cell.day[:7]
    return str(getattr(cell, dimension.value))
