"""Updates stored clusters after their runs changed: totals by difference, and steps and title while they are small."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from graphsvc.mining.context import MiningContext
from graphsvc.recurrence.computed_clusters import ClusterBuilder, ComputedCluster
from graphsvc.recurrence.models import MIN_SESSIONS, ClusterKind, RunMeasurement, TraceReference
from graphsvc.recurrence.outlines import EpisodeOutline, list_episodes
from graphsvc.recurrence.repository import RecurrenceRepository
from graphsvc.recurrence.routines import apply_rules
from graphsvc.recurrence.stored_state import (
    CLUSTERS,
    MEMBERSHIPS,
    MINER_NAME,
    OUTLINES,
    RUNS,
    StoredCluster,
    build_membership,
)
from graphsvc.recurrence.tasks import sort_by_typicality
from graphsvc.recurrence.totals import group_by_cluster
from graphsvc.recurrence.traces import build_canonical_actions
from graphsvc.recurrence.updates.local_clustering import collect_actions
from graphsvc.recurrence.updates.node_writer import SessionRuns, write_clusters

REDEFINITION_GROWTH_FACTOR = 1.2
MAX_REDEFINITION_RUNS = 64
"""A larger cluster keeps its steps and title until the next global step, since new steps change every run's saving."""
_UNLIMITED = 2**31 - 1


def apply_measurements(
    context: MiningContext, runs_by_session: SessionRuns, measurements_by_root: Mapping[str, list[RunMeasurement]]
) -> None:
    """Replace the stored runs of the sessions in `runs_by_session`, and update the clusters that had or have any."""
    store = context.store
    old_root_ids = {membership.root_id for membership in store.get_many(MEMBERSHIPS, runs_by_session).values()}
    root_ids = sorted(old_root_ids.union(measurements_by_root))
    old_runs = store.get_many(RUNS, root_ids)
    changes = defaultdict(list)
    for root_id in root_ids:
        new_runs = [run for run in old_runs.get(root_id, ()) if run.session_id not in runs_by_session]
        new_runs += measurements_by_root.get(root_id, ())
        store.put(RUNS, root_id, new_runs or None)
        old, new = group_by_cluster(old_runs.get(root_id, ())), group_by_cluster(new_runs)
        for cluster_id in old.keys() | new.keys():
            changes[cluster_id].append((old[cluster_id], new[cluster_id]))
    store.put_many(MEMBERSHIPS, {key: build_membership(runs) for key, runs in runs_by_session.items()})

    clusters = store.get_many(CLUSTERS, sorted(changes))
    for cluster_id, cluster in clusters.items():
        outdated_flags = [cluster.totals.replace_runs(old, new) for old, new in changes[cluster_id]]
        if any(outdated_flags):
            _recompute_period(context, cluster)
    write_clusters(context, clusters.values(), ())
    context.mark_dirty(
        MINER_NAME, [key for key, item in clusters.items() if _has_grown(item) or not _is_recurring(item)]
    )


def _recompute_period(context: MiningContext, cluster: StoredCluster) -> None:
    """Scan all runs. This is needed only when the first or the last run of `cluster` has been removed."""
    cluster.totals.first_seen = cluster.totals.last_seen = None
    for _, runs in context.store.iter_items(RUNS):
        cluster.totals.extend_period(run for run in runs if run.cluster_id == cluster.definition.id)


def _is_recurring(cluster: StoredCluster) -> bool:
    return cluster.totals.session_count >= MIN_SESSIONS


def _has_grown(cluster: StoredCluster) -> bool:
    return REDEFINITION_GROWTH_FACTOR * cluster.defining_run_count <= cluster.totals.run_count <= MAX_REDEFINITION_RUNS


def revalidate_clusters(context: MiningContext, clusters: Mapping[str, StoredCluster]) -> None:
    """Delete those of `clusters` that no longer recur, and redefine those that have grown.

    The sessions whose traces this affects are marked dirty."""
    repository = RecurrenceRepository(context.database, context.tenant)
    deleted_ids = [key for key, cluster in clusters.items() if not _is_recurring(cluster)]
    grown = {key: cluster for key, cluster in clusters.items() if _is_recurring(cluster) and _has_grown(cluster)}
    for cluster_id, traces in repository.get_newest_traces([*deleted_ids, *grown], _UNLIMITED).items():
        session_ids = {trace.session_id for trace in traces}
        if cluster_id in deleted_ids:
            _delete_runs(context, cluster_id, session_ids)
        if cluster_id in deleted_ids or _redefine_cluster(context, grown[cluster_id], traces):
            context.mark_dirty(MINER_NAME, session_ids)
    duplicate_ids = set(repository.list_duplicate_ids(deleted_ids)).difference(deleted_ids) if deleted_ids else set()
    updated = context.store.get_many(CLUSTERS, duplicate_ids) | grown
    for cluster_id in duplicate_ids & updated.keys():
        updated[cluster_id].definition = replace(updated[cluster_id].definition, same_as=None)
    write_clusters(context, updated.values(), deleted_ids)


def _delete_runs(context: MiningContext, cluster_id: str, session_ids: Collection[str]) -> None:
    """If they stayed in `RUNS`, they would be subtracted from a new cluster that gets the same id."""
    root_ids = {membership.root_id for membership in context.store.get_many(MEMBERSHIPS, session_ids).values()}
    for root_id, runs in context.store.get_many(RUNS, root_ids).items():
        context.store.put(RUNS, root_id, [run for run in runs if run.cluster_id != cluster_id] or None)


def _redefine_cluster(context: MiningContext, cluster: StoredCluster, traces: Sequence[TraceReference]) -> bool:
    """Compute the steps and title of `cluster` from `traces`. Return whether its runs must be measured again."""
    episode_ids = {trace.episode_id for trace in traces}
    sessions = context.store.get_many(OUTLINES, {trace.session_id for trace in traces})
    computed = _compute_cluster(cluster, [item for item in list_episodes(sessions.values()) if item.id in episode_ids])
    cluster.defining_run_count, old = cluster.totals.run_count, cluster.definition
    if not computed:
        return False
    timed_actions = old.timed_actions and computed.timed_actions
    new = cluster.definition = replace(computed.definition, id=old.id, same_as=old.same_as, timed_actions=timed_actions)
    return {step.action for step in new.steps} != {
        step.action for step in old.steps
    } or timed_actions != old.timed_actions


def _compute_cluster(cluster: StoredCluster, episodes: Collection[EpisodeOutline]) -> ComputedCluster | None:
    owned_actions = cluster.definition.owned_actions
    builder = ClusterBuilder(build_canonical_actions(owned_actions | collect_actions(episodes)), {})
    if cluster.definition.kind is ClusterKind.ROUTINE:
        runs = [run for episode in episodes for run in apply_rules(cluster.rules, episode, builder.canonical_actions)]
        return builder.build_routine(runs, owned_actions, cluster.rules)
    if cluster.initial_actions:
        return builder.build_job(episodes, cluster.initial_actions)
    return builder.build_task(sort_by_typicality(list(episodes)))
