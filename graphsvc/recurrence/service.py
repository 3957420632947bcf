"""Serves the recurrence map. A project or period restricts each row's figures, and so the order."""

import base64
from collections.abc import Sequence

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.recurrence.models import ClusterOrder, ClusterRecord, MapFilter
from graphsvc.recurrence.repository import RecurrenceRepository
from graphsvc.storage.database import Database


class RecurrenceService:
    """Lookups that need no logic are in `repository`."""

    def __init__(self, database: Database, tenant: str) -> None:
        self.repository = RecurrenceRepository(database, tenant)

    def list_clusters(
        self, map_filter: MapFilter, order: ClusterOrder, limit: int, cursor: str | None = None, offset: int = 0
    ) -> list[ClusterRecord]:
        """Return up to `limit` rows, skipping those up to `cursor` (from `encode_cursor`) and `offset` more."""
        after_key = _decode_cursor(cursor, order) if cursor else ""
        if map_filter.history.is_empty:
            return self.repository.list_clusters(map_filter, order, after_key, offset, limit)
        clusters = list(self.repository.iterate_restricted_clusters(map_filter, order))
        matches = (
            cluster
            for cluster in (clusters if map_filter.includes_duplicates else _remove_duplicates(clusters))
            if cluster.sort_key > after_key and cluster.sessions >= (map_filter.min_sessions or 0)
        )
        return sorted(matches, key=lambda cluster: cluster.sort_key)[offset : offset + limit]

    def get_clusters(self, cluster_ids: Sequence[str], history: HistoryFilter) -> dict[str, ClusterRecord]:
        """Return, by the requested id, those of `cluster_ids` that recur within `history`.

        The id of a cluster that was merged into another gives that one."""
        current_ids = self.repository.resolve_ids(cluster_ids)
        if history.is_empty:
            records = self.repository.get_clusters(list(current_ids.values()))
        else:
            clusters = self.repository.iterate_restricted_clusters(
                MapFilter(history), ClusterOrder.SESSIONS, list(current_ids.values())
            )
            records = {cluster.id: cluster for cluster in clusters}
        return {key: records[current_id] for key, current_id in current_ids.items() if current_id in records}


def _remove_duplicates(clusters: Sequence[ClusterRecord]) -> list[ClusterRecord]:
    """Keep one cluster for each procedure. A duplicate replaces its `same_as` cluster if that is not in `clusters`."""
    by_procedure: dict[str, ClusterRecord] = {}
    for cluster in sorted(clusters, key=lambda cluster: (bool(cluster.same_as), cluster.rank)):
        by_procedure.setdefault(cluster.same_as or cluster.id, cluster)
    return list(by_procedure.values())


def encode_cursor(cluster: ClusterRecord, order: ClusterOrder) -> str:
    return base64.urlsafe_b64encode(f"{_get_cursor_prefix(order)}{cluster.sort_key}".encode()).decode()


def _decode_cursor(cursor: str, order: ClusterOrder) -> str:
    """Return the sort key in `cursor`."""
    try:
        text = base64.urlsafe_b64decode(cursor).decode()
    except ValueError:
        text = ""
    if not text.startswith(_get_cursor_prefix(order)):
        raise InvalidInputError(
            f"`after` is not a cursor of the recurrence map in the order {order.name}. Pass a page's `endCursor`."
        )
    return text.removeprefix(_get_cursor_prefix(order))


def _get_cursor_prefix(order: ClusterOrder) -> str:
    return "rank:" if order is ClusterOrder.SESSIONS else f"{order}:"
