"""Running totals by UTC day and project, from which the overview is drawn without summing each session's usage."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from msgspec.structs import astuple, replace

from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.usage.models import TokenCounts, UsageCell, UsageEvent, UsageRecord
from graphsvc.usage.totals import limit_counts, sum_counts

type CellsByKey = dict[str, UsageCell]
"""The cells have no model, agent or author."""


def build_session_cells(session: SessionEpisodes, records: Iterable[UsageRecord]) -> CellsByKey:
    events_by_day: defaultdict[str, list[UsageEvent]] = defaultdict(list)
    for record in records:
        events_by_day[record.day] += record.events
    cells = {}
    for day, events in events_by_day.items():
        counts = limit_counts(sum_counts(event.counts for event in events))
        milliseconds = max(event.epoch_milliseconds or 0 for event in events)
        last_seen = datetime.fromtimestamp(milliseconds / 1000, UTC) if day else None
        key = f"{day} {counts.tokens_without_detail > 0} {session.project}"
        cells[key] = UsageCell(day, session.project, "", "", "", counts, [session.root_id], last_seen)
    return cells


def update_daily_cells(
    stored: Mapping[str, UsageCell], removed: Sequence[CellsByKey], added: Sequence[CellsByKey]
) -> dict[str, UsageCell | None]:
    """Return `stored` without the sessions in `removed` and with those in `added`. None marks an emptied cell."""
    totals = dict(stored)
    for cells in removed:
        for key, cell in cells.items():
            total, root_ids = totals[key], list(totals[key].root_ids)
            root_ids.remove(*cell.root_ids)
            negated = TokenCounts(*(-count for count in astuple(cell.counts)))
            totals[key] = replace(total, counts=sum_counts((total.counts, negated)), root_ids=root_ids)
    for cells in added:
        for key, cell in cells.items():
            if (previous := totals.get(key)) and previous.root_ids:
                totals[key] = replace(
                    cell,
                    counts=sum_counts((previous.counts, cell.counts)),
                    root_ids=previous.root_ids + cell.root_ids,
                    last_seen=max(filter(None, (previous.last_seen, cell.last_seen)), default=None),
                )
            else:
                totals[key] = cell
    return {key: total if total.root_ids else None for key, total in totals.items()}
