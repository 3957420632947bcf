"""Reads and writes `Usage` nodes.

Neo4j sums the nodes that lie within one local day of the period. Only a node that crosses local midnight or a bound
of the period has its events decoded, so a query's cost follows the number of sessions, not of turns.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, tzinfo

import msgspec
from msgspec.structs import asdict

from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.domain.sessions import LAST_INSTANT
from graphsvc.mining.keyed_store import KeyedStore, Table
from graphsvc.storage.captions import format_event_caption
from graphsvc.storage.database import Database, Row
from graphsvc.storage.derived_writer import RowKind
from graphsvc.storage.properties import build_derived_row
from graphsvc.storage.tenant_repository import TenantRepository
from graphsvc.usage.models import TokenCounts, UsageCell, UsageEvent, UsageRecord
from graphsvc.usage.records import DAY_MILLISECONDS, format_day
from graphsvc.usage.time_zones import get_offset_range
from graphsvc.usage.totals import limit_counts, sum_counts

USAGE_ROWS = RowKind("usage", "usage/write_records", "usage/list_digests")
SESSION_CELLS = Table("usage by session", dict[str, UsageCell], bucket_count=128)
DAILY_CELLS = Table("usage by day", UsageCell, bucket_count=32)
"""The sums of `SESSION_CELLS`. `root_ids` has one item for each session, so that a session can be subtracted."""

_decode_events = msgspec.json.Decoder(list[UsageEvent]).decode


def build_usage_row(session: SessionEpisodes, record: UsageRecord) -> Row:
    times = [event.epoch_milliseconds for event in record.events if event.epoch_milliseconds is not None]
    counts = limit_counts(sum_counts(event.counts for event in record.events))
    node_id = compute_content_id(session.id, record.model, record.day)
    properties = {
        "name": format_event_caption(min(times) / 1000 if times else None, node_id, record.model),
        "session": session.id,
        "root_id": session.root_id,
        "project": session.project,
        "agent": session.header.agent,
        "author": session.header.author or "",
        "model": record.model,
        "day": record.day,
        "first_millisecond": min(times, default=None),
        "last_millisecond": max(times, default=None),
        "events": msgspec.json.encode(record.events).decode(),
        **asdict(counts),
    }
    return build_derived_row(node_id, properties=properties)


class UsageRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant

    def list_cells(self, history: HistoryFilter, zone: tzinfo) -> list[UsageCell]:
        """Return the usage in `history`, with days in `zone`. Cells can repeat a combination of dimensions."""
        since = _convert_to_milliseconds(history.since or 0)
        until = _convert_to_milliseconds(LAST_INSTANT + 1 if history.until is None else history.until)
        min_offset, max_offset = get_offset_range(zone)
        rows = self._database.read(
            "usage/sum_records",
            tenant=self._tenant,
            project=history.project,
            first_day=format_day(since // DAY_MILLISECONDS) if history.has_period else "",
            last_day=format_day(until // DAY_MILLISECONDS),
            since=since,
            until=until,
            min_offset=min_offset,
            max_offset=max_offset,
        )
        return [cell for row in rows for cell in _iter_cells(row, range(since, until), zone)]

    def list_daily_cells(self) -> list[UsageCell]:
        """Return the totals by UTC day and project, or none while a rebuild has left them incomplete."""
        cells = [cell for _, cell in KeyedStore(self._database, self._tenant).iter_items(DAILY_CELLS)]
        state = TenantRepository(self._database, self._tenant).get_state()
        return [] if state.is_rebuilding or state.reset_revision > state.cleared_revision else cells

    def sum_sessions(self, session_ids: list[str], includes_subagents: bool) -> dict[str, TokenCounts]:
        rows = self._database.read(
            "usage/sum_sessions", tenant=self._tenant, ids=session_ids, includes_subagents=includes_subagents
        )
        return {row["id"]: TokenCounts(*row["counts"]) for row in rows}


def _convert_to_milliseconds(seconds: float) -> int:
    return round(1000 * min(max(seconds, 0), LAST_INSTANT + 1))


def _iter_cells(row: Row, period: range, zone: tzinfo) -> Iterator[UsageCell]:
    if not row["partial_events"]:
        yield _build_cell(row, TokenCounts(*row["counts"]), row["last_millisecond"], zone)
        return
    events_by_day: defaultdict[object, list[tuple[int, TokenCounts]]] = defaultdict(list)
    for event in _decode_events(row["partial_events"][0]):
        if (milliseconds := event.epoch_milliseconds) is not None and milliseconds in period:
            events_by_day[datetime.fromtimestamp(milliseconds / 1000, zone).date()].append((milliseconds, event.counts))
    for events in events_by_day.values():
        times, counts = zip(*events, strict=True)
        yield _build_cell(row, sum_counts(counts), max(times), zone)


def _build_cell(row: Row, counts: TokenCounts, last_millisecond: int | None, zone: tzinfo) -> UsageCell:
    last_seen = None if last_millisecond is None else datetime.fromtimestamp(last_millisecond / 1000, zone)
    return UsageCell(
        day=last_seen.date().isoformat() if last_seen else "",
        project=row["project"],
        model=row["model"],
        agent=row["agent"],
        author=row["author"],
        counts=counts,
        root_ids=row["root_ids"],
        last_seen=last_seen,
    )
