"""Writes `Cluster` and `Trace` nodes, and tells the catalog which clusters changed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import batched

from graphsvc.entities.tables import load_access_resolver
from graphsvc.mining.context import MiningContext
from graphsvc.recurrence.cluster_loader import load_irrelevant_steps
from graphsvc.recurrence.models import ClusterDefinition, RunMeasurement
from graphsvc.recurrence.outlines import Run
from graphsvc.recurrence.rows import CLUSTER_ROWS, TRACE_ROWS, build_cluster_row, build_trace_row
from graphsvc.recurrence.statistics import measure_trace
from graphsvc.recurrence.stored_state import CLUSTERS, StoredCluster
from graphsvc.recurrence.traces import build_trace, remove_irrelevant_steps
from graphsvc.storage.properties import format_caption

SESSIONS_PER_BATCH = 50

type SessionRuns = Mapping[str, Sequence[tuple[ClusterDefinition, Run]]]
"""By session id, each run of the session with its cluster."""


def create_cluster_nodes(context: MiningContext, clusters: Iterable[ClusterDefinition]) -> None:
    """Create the nodes to which traces will point. They have no `rank`, so no query returns them yet."""
    if rows := [{"id": cluster.id, "name": format_caption(cluster.title)} for cluster in clusters]:
        context.write("recurrence/create_clusters", rows=rows)


def write_traces(context: MiningContext, runs_by_session: SessionRuns) -> dict[str, list[RunMeasurement]]:
    """Replace the traces of each session, and return their measurements by root session id."""
    measurements_by_root = defaultdict(list)
    for session_ids in batched(runs_by_session, SESSIONS_PER_BATCH, strict=False):
        runs = [pair for session_id in session_ids for pair in runs_by_session[session_id]]
        episodes = context.episodes.load_episodes({run.episode.id for _, run in runs})
        resolve_access = load_access_resolver(context.store, {episode.project for episode in episodes.values()})
        irrelevant_steps = load_irrelevant_steps(context, session_ids)
        rows = []
        for cluster, run in runs:
            trace = build_trace(episodes[run.episode.id], run.indexes)
            measurement = measure_trace(cluster, trace)
            measurements_by_root[run.episode.root_id].append(measurement)
            trace = remove_irrelevant_steps(cluster, trace, irrelevant_steps)
            rows.append(build_trace_row(run, trace, measurement, resolve_access))
        changed_ids = context.replace_rows(TRACE_ROWS, session_ids, rows)
        _mark_candidates(context, {row["properties"]["cluster_id"] for row in rows if row["id"] in changed_ids})
    return measurements_by_root


def write_clusters(context: MiningContext, clusters: Iterable[StoredCluster], deleted_ids: Collection[str]) -> None:
    clusters_by_id = {cluster.definition.id: cluster for cluster in clusters}
    context.store.put_many(CLUSTERS, dict.fromkeys(deleted_ids) | clusters_by_id)
    rows = list(map(build_cluster_row, clusters_by_id.values()))
    _mark_candidates(context, context.replace_rows(CLUSTER_ROWS, [*clusters_by_id, *deleted_ids], rows))


def _mark_candidates(context: MiningContext, cluster_ids: Iterable[str]) -> None:
    context.mark_dirty("catalog", [f"cluster:{cluster_id}" for cluster_id in cluster_ids])
