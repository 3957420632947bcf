"""Builds the rows that `cypher/recurrence/write_*` store as `Cluster` and `Trace` nodes."""

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.ranking import format_rank_key
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import list_distinct_actions
from graphsvc.entities.linking import AccessResolver
from graphsvc.entities.repository import get_entity_node_id
from graphsvc.recurrence.models import (
    ClusterOrder,
    ClusterStatistics,
    RunMeasurement,
    Trace,
    compute_rank,
    compute_sort_key,
)
from graphsvc.recurrence.outlines import Run
from graphsvc.recurrence.stored_state import StoredCluster
from graphsvc.storage.captions import format_event_caption, format_hashed_caption
from graphsvc.storage.database import Row
from graphsvc.storage.derived_writer import RowKind
from graphsvc.storage.properties import (
    MAX_COMMAND_LENGTH,
    build_derived_row,
    convert_to_datetime,
    format_caption,
    format_iso_timestamp,
)

CLUSTER_ROWS = RowKind("clusters", "recurrence/write_clusters", "recurrence/get_cluster_digests")
"""Each is its own owner."""
TRACE_ROWS = RowKind("traces", "recurrence/write_traces", "recurrence/get_trace_digests")
"""Owned by their session."""

_MILLISECONDS_WIDTH = 15


def build_cluster_row(stored: StoredCluster) -> Row:
    cluster, statistics = stored.definition, stored.totals.compute_statistics()
    properties = encode_statistics(cluster.id, statistics) | {
        "name": format_caption(cluster.title),
        "caption": format_hashed_caption(cluster.id, cluster.title),
        "title": cluster.title,
        "kind": cluster.kind.value,
        "generic": cluster.generic,
        "same_as": cluster.same_as,
        "former_ids": stored.former_ids,
        "actions": [step.action for step in cluster.steps],
        "optional": [step.optional for step in cluster.steps],
        "owned_actions": sorted(cluster.owned_actions),
        "request_terms": cluster.request_terms,
        "sort_keys": [
            compute_sort_key(order, cluster.id, statistics, generic=cluster.generic) for order in ClusterOrder
        ],
    }
    projects = [{"id": name, "sessions": session_count} for name, session_count in statistics.sessions_by_project]
    return build_derived_row(cluster.id, properties=properties, projects=projects)


def encode_statistics(cluster_id: str, statistics: ClusterStatistics) -> Row:
    """Return the properties of a cluster that a project or period restricts."""
    return {
        "rank": compute_rank(cluster_id, statistics),
        "sessions": statistics.session_count,
        "recurrence": statistics.run_count,
        "successes": statistics.success_count,
        "failures": statistics.failure_count,
        "success_ratio": statistics.success_ratio,
        "minutes_spent": statistics.minutes_spent,
        "saves_minutes": statistics.avoidable_minutes,
        "avoidable_calls": statistics.avoidable_calls,
        "avoidable_tokens": statistics.avoidable_tokens,
        "tokens": statistics.tokens,
        "dollars": statistics.dollars,
        "unpriced_tokens": statistics.unpriced_tokens,
        "first_seen": convert_to_datetime(statistics.first_seen),
        "last_seen": convert_to_datetime(statistics.last_seen),
        "weeks": [week for week, _ in statistics.runs_by_week],
        "weekly_runs": [runs for _, runs in statistics.runs_by_week],
    }


def format_trace_rank_range(since: float | None, until: float | None) -> dict[str, str]:
    """Return the half-open range of the `rank` of the traces that started in the half-open interval."""
    return {
        "min_rank": "" if until is None else _format_trace_rank_bound(until),
        "max_rank": "~" if since is None else _format_trace_rank_bound(since),
    }


def _format_trace_rank_bound(timestamp: float) -> str:
    """Return a key above the `rank` of each trace that started at or after `timestamp`, and below the others."""
    return format_rank_key([round(1000 * timestamp) - 1], "", [_MILLISECONDS_WIDTH])


def build_trace_row(run: Run, trace: Trace, measurement: RunMeasurement, resolve_access: AccessResolver) -> Row:
    """Only the avoidable cost depends on the cluster's steps, and nothing depends on its other runs."""
    episode, cluster_id = trace.episode, measurement.cluster_id
    trace_id = compute_content_id(episode.id, trace.kind, trace.start, cluster_id)
    accesses = {access for step in trace.steps for access in step.entity_accesses}
    resolved_accesses = {resolved for access in accesses for resolved in resolve_access(access, episode.project)}
    edges = sorted((get_entity_node_id(access.entity), access.mode.value) for access in resolved_accesses)
    actions, milliseconds = list_distinct_actions(trace.steps), round(1000 * max(measurement.started_at or 0, 0))
    properties = {
        "name": format_event_caption(trace.started_at, trace_id, episode.project),
        "kind": trace.kind.value,
        "cluster_id": cluster_id,
        "session_id": episode.session_id,
        "root_id": episode.root_id,
        "project": episode.project,
        "rank": format_rank_key([milliseconds], f"{episode.id}.{trace.start}", [_MILLISECONDS_WIDTH]),
        "step_indexes": run.indexes,
        "actions": actions,
        "commands": [step.text[:MAX_COMMAND_LENGTH] for step in trace.steps],
        "failed_commands": [index for index, step in enumerate(trace.steps) if step.outcome is Outcome.FAILED],
        "first_call": trace.steps[0].call_index if trace.steps else 0,
        "verdict": trace.verdict.value,
        "seconds": measurement.seconds and round(measurement.seconds, 1),
        "tokens": measurement.tokens,
        "dollars": measurement.dollars,
        "unpriced_tokens": measurement.unpriced_tokens,
        "avoidable_seconds": measurement.avoidable_seconds,
        "avoidable_calls": measurement.avoidable_calls,
        "avoidable_tokens": measurement.avoidable_tokens,
    }
    return build_derived_row(
        trace_id,
        properties=properties,
        started_at=format_iso_timestamp(trace.started_at),
        episode=episode.id,
        touches=[{"id": node_id, "mode": mode} for node_id, mode in edges],
    )
