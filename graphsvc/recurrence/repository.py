"""Reads the recurrence map from the graph."""

from collections.abc import Iterator, Sequence
from itertools import batched

import msgspec
from msgspec.structs import asdict, replace

from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.mining.keyed_store import KeyedStore
from graphsvc.recurrence.identity import ClusterEvidence, hash_actions
from graphsvc.recurrence.models import (
    MIN_SESSIONS,
    ClusterDefinition,
    ClusterOrder,
    ClusterProjectRecord,
    ClusterRecord,
    EpisodeRecord,
    MapFilter,
    RunMeasurement,
    TraceRecord,
    TraceReference,
    TurnRecord,
    compute_sort_key,
)
from graphsvc.recurrence.rows import encode_statistics, format_trace_rank_range
from graphsvc.recurrence.stored_state import RUNS
from graphsvc.recurrence.totals import compute_totals
from graphsvc.storage.database import Database
from graphsvc.storage.properties import (
    convert_value,
)

_UNLIMITED = 2**31 - 1
CLUSTERS_PER_READ = 200


class RecurrenceRepository:
    """Reads one tenant's clusters, and the traces, episodes and turns behind them.

    Each `get_` method runs one query for a batch of ids and returns its results by id. Unknown ids are omitted."""

    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant

    def list_clusters(
        self, map_filter: MapFilter, order: ClusterOrder, after_key: str, offset: int, limit: int
    ) -> list[ClusterRecord]:
        """Return the matching clusters whose sort key follows `after_key`. `map_filter.history` is ignored."""
        is_indexed = order is ClusterOrder.SESSIONS
        rows = self._database.read(
            "recurrence/list_clusters",
            tenant=self._tenant,
            kind=map_filter.kind,
            words=map_filter.words,
            includes_duplicates=map_filter.includes_duplicates,
            min_sessions=map_filter.min_sessions or 0,
            min_first_seen=map_filter.min_first_seen,
            order_index=list(ClusterOrder).index(order),
            after_key=after_key,
            after_rank=after_key if is_indexed else "",
            scan_limit=offset + limit if is_indexed else _UNLIMITED,
            offset=offset,
            limit=limit,
        )
        return [convert_value(row["cluster"], ClusterRecord) for row in rows]

    def iterate_restricted_clusters(
        self, map_filter: MapFilter, order: ClusterOrder, cluster_ids: Sequence[str] | None = None
    ) -> Iterator[ClusterRecord]:
        """Yield, unsorted, the clusters that recur within `map_filter.history`, with figures over only those runs.

        Clusters that have `same_as` are included, and `map_filter.min_sessions` is ignored."""
        history = map_filter.history
        rows = self._database.read(
            "recurrence/list_restricted_clusters",
            tenant=self._tenant,
            ids=cluster_ids,
            kind=map_filter.kind,
            words=map_filter.words,
            min_sessions=MIN_SESSIONS,
            **asdict(history),
        )
        clusters = {row["cluster"]["id"]: row["cluster"] for row in rows}
        runs_by_root = (
            [run for run in runs if run.cluster_id in clusters and history.includes(run.project, run.started_at)]
            for runs in (self._iterate_runs() if clusters else ())
        )
        for cluster_id, totals in compute_totals(runs_by_root).items():
            if totals.session_count >= MIN_SESSIONS:
                statistics = totals.compute_statistics()
                record = msgspec.convert(
                    clusters[cluster_id] | encode_statistics(cluster_id, statistics), ClusterRecord
                )
                sort_key = compute_sort_key(order, record.id, statistics, generic=record.generic)
                yield replace(record, sort_key=sort_key, history_filter=history, statistics=statistics)

    def _iterate_runs(self) -> Iterator[list[RunMeasurement]]:
        """Yield the runs of each root session. While a rebuild has emptied `RUNS`, the slower traces are read."""
        is_empty = True
        for _, runs in KeyedStore(self._database, self._tenant).iter_items(RUNS):
            is_empty = False
            yield runs
        if is_empty:
            for row in self._database.read("recurrence/list_runs", tenant=self._tenant):
                yield msgspec.convert(row["runs"], list[RunMeasurement])

    def get_clusters(self, cluster_ids: Sequence[str]) -> dict[str, ClusterRecord]:
        return self._read_by_id("recurrence/get_clusters", cluster_ids, ClusterRecord)

    def resolve_ids(self, cluster_ids: Sequence[str]) -> dict[str, str]:
        """Return the current id for each id that a cluster has or had."""
        return self._read_by_id("recurrence/resolve_ids", cluster_ids, str)

    def get_definitions(self, cluster_ids: Sequence[str]) -> dict[str, ClusterDefinition]:
        """The results have no `timed_actions`."""
        return self._read_by_id("recurrence/get_definitions", cluster_ids, ClusterDefinition)

    def list_definitions(self) -> list[ClusterDefinition]:
        return list(self.get_definitions(self.list_cluster_ids()).values())

    def list_cluster_ids(self) -> list[str]:
        """Includes the nodes that an interrupted consolidation created and did not complete."""
        return [row["id"] for row in self._database.read("recurrence/list_cluster_ids", tenant=self._tenant)]

    def list_duplicate_ids(self, cluster_ids: Sequence[str]) -> list[str]:
        """Return the ids of the clusters whose `same_as` is one of `cluster_ids`."""
        rows = self._database.read("recurrence/list_duplicate_ids", tenant=self._tenant, ids=list(cluster_ids))
        return [row["id"] for row in rows]

    def iterate_evidence(self, cluster_ids: Sequence[str]) -> Iterator[ClusterEvidence]:
        for ids in batched(cluster_ids, CLUSTERS_PER_READ, strict=False):
            for evidence in self._read_by_id("recurrence/get_evidence", ids, ClusterEvidence).values():
                yield replace(evidence, actions=hash_actions(evidence.actions))

    def get_newest_traces(self, cluster_ids: Sequence[str], limit: int) -> dict[str, list[TraceReference]]:
        """Each list has up to `limit` traces, newest first. An index spares reading the others."""
        return self._read_by_id("recurrence/get_newest_traces", cluster_ids, list[TraceReference], limit=limit)

    def get_session_ids(self, cluster_ids: Sequence[str], history: HistoryFilter) -> dict[str, list[str]]:
        """Each list has the sorted ids of the root sessions with a run within `history`."""
        return self._read_by_id("recurrence/get_session_ids", cluster_ids, list[str], **asdict(history))

    def get_projects(self, cluster_ids: Sequence[str]) -> dict[str, list[ClusterProjectRecord]]:
        """Each list has the project with the most sessions first."""
        return self._read_by_id("recurrence/get_projects", cluster_ids, list[ClusterProjectRecord])

    def get_traces(
        self, cluster_ids: Sequence[str], history: HistoryFilter, limit: int
    ) -> dict[str, list[TraceRecord]]:
        """Each list has the cluster's latest `limit` traces within `history`, latest first."""
        return self._read_by_id(
            "recurrence/get_traces",
            cluster_ids,
            list[TraceRecord],
            limit=limit,
            project=history.project,
            has_period=history.has_period,
            **format_trace_rank_range(history.since, history.until),
        )

    def get_episodes(self, episode_ids: Sequence[str]) -> dict[str, EpisodeRecord]:
        return self._read_by_id("recurrence/get_episodes", episode_ids, EpisodeRecord)

    def get_turns(self, episode_ids: Sequence[str]) -> dict[str, list[TurnRecord]]:
        return self._read_by_id("recurrence/get_turns", episode_ids, list[TurnRecord])

    def _read_by_id[T](self, query: str, ids: Sequence[str], value_type: type[T], **parameters: object) -> dict[str, T]:
        rows = self._database.read(query, tenant=self._tenant, ids=list(ids), **parameters)
        return {row["id"]: convert_value(row["value"], value_type) for row in rows}
