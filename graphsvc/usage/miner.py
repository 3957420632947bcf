"""Keeps the `Usage` nodes of each session, and the totals by day, current during consolidation."""

from collections.abc import Sequence

from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.mining.context import MiningContext
from graphsvc.mining.miner import Miner, SessionChange
from graphsvc.usage.daily_totals import CellsByKey, build_session_cells, update_daily_cells
from graphsvc.usage.records import build_usage_records
from graphsvc.usage.repository import DAILY_CELLS, SESSION_CELLS, USAGE_ROWS, build_usage_row


class UsageMiner(Miner[CellsByKey]):
    name = "usage"
    version = 2
    summaries = SESSION_CELLS

    def summarize(self, session: SessionEpisodes) -> CellsByKey:
        return build_session_cells(session, build_usage_records(session))

    def apply_sessions(self, changes: Sequence[SessionChange[CellsByKey]], context: MiningContext) -> None:
        sessions = [change.session for change in changes]
        rows = [build_usage_row(session, record) for session in sessions for record in build_usage_records(session)]
        context.replace_rows(USAGE_ROWS, [session.id for session in sessions], rows)
        removed, added = [change.old or {} for change in changes], [change.new or {} for change in changes]
        stored = context.store.get_many(DAILY_CELLS, set().union(*removed, *added))
        context.store.put_many(DAILY_CELLS, update_daily_cells(stored, removed, added))
