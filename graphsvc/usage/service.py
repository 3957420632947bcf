"""Serves one tenant's usage totals."""

import math
from datetime import UTC, tzinfo

from msgspec.structs import replace

from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.storage.database import Database
from graphsvc.usage.models import TokenCounts, UsageTotal
from graphsvc.usage.repository import UsageRepository
from graphsvc.usage.totals import sum_cells

_DAY_SECONDS = 86_400


class UsageService:
    def __init__(self, database: Database, tenant: str) -> None:
        self._repository = UsageRepository(database, tenant)

    def get_total(self, history: HistoryFilter, zone: tzinfo = UTC) -> UsageTotal:
        """Return the total of the requests in `history`. `totals.group_usage` divides it, into days of `zone`."""
        return sum_cells(self._repository.list_cells(history, zone))

    def get_daily_total(self, history: HistoryFilter) -> UsageTotal:
        """Like `get_total` in UTC, but divisible only by date and project. Only incomplete days are summed here."""
        whole_days = _round_to_whole_days(history)
        if not (whole_days and (daily_cells := self._repository.list_daily_cells())):
            return self.get_total(history)
        cells = [
            cell
            for cell in daily_cells
            if whole_days.includes(cell.project, cell.last_seen.timestamp() if cell.last_seen else None)
        ]
        if history.since != whole_days.since:
            cells += self._repository.list_cells(replace(history, until=whole_days.since), UTC)
        if history.until != whole_days.until:
            cells += self._repository.list_cells(replace(history, since=whole_days.until), UTC)
        return sum_cells(cells)

    def get_session_counts(self, session_ids: list[str], includes_subagents: bool = True) -> dict[str, TokenCounts]:
        """Return the counts of each session by id, without copied requests. A session with no other turn is absent."""
        return self._repository.sum_sessions(session_ids, includes_subagents)


def _round_to_whole_days(history: HistoryFilter) -> HistoryFilter | None:
    """Return the UTC days that lie entirely within `history`, or None if there is none."""
    since = None if history.since is None else math.ceil(history.since / _DAY_SECONDS) * _DAY_SECONDS
    until = None if history.until is None else math.floor(history.until / _DAY_SECONDS) * _DAY_SECONDS
    is_empty = since is not None and until is not None and since >= until
    return None if is_empty else HistoryFilter(history.project, since, until)
