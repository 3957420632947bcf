"""Gives recomputed clusters the ids of the stored ones, so that the address of a row outlives new evidence."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.id_inheritance import assign_ids
from graphsvc.domain.ids import compute_content_id
from graphsvc.recurrence.computed_clusters import ComputedCluster
from graphsvc.recurrence.models import ClusterKind

_FULL_WEIGHT = 100


class ClusterEvidence(Struct, frozen=True):
    """A stored cluster, in any graph format, with the episodes of its traces."""

    id: str
    kind: ClusterKind
    actions: frozenset[str]
    """From `hash_actions`, so that the evidence holds no text."""
    episode_ids: list[str]
    former_ids: tuple[str, ...]


def hash_actions(actions: Iterable[str]) -> frozenset[str]:
    return frozenset(map(compute_content_id, actions))


def build_evidence(cluster: ComputedCluster, former_ids: tuple[str, ...] = ()) -> ClusterEvidence:
    actions = hash_actions(step.action for step in cluster.steps)
    return ClusterEvidence(
        cluster.id, cluster.kind, actions, sorted({run.episode.id for run in cluster.runs}), former_ids
    )


def inherit_cluster_ids(
    clusters: Sequence[ComputedCluster], stored_clusters: Iterable[ClusterEvidence]
) -> tuple[list[ComputedCluster], dict[str, tuple[str, ...]]]:
    """Return `clusters` with their stable ids, and by stable id the former ids that redirect to each.

    An id is inherited only within a kind. One that has no successor there can redirect to the other kind."""
    clusters_by_episode: dict[str, list[ComputedCluster]] = defaultdict(list)
    for cluster in clusters:
        for episode_id in {run.episode.id for run in cluster.runs}:
            clusters_by_episode[episode_id].append(cluster)
    overlaps: dict[tuple[str, str], int] = {}
    sizes, former_ids, best_matches = {}, {}, {}
    for stored in stored_clusters:
        sizes[stored.id], former_ids[stored.id] = len(stored.episode_ids), stored.former_ids
        counts = Counter(cluster for key in stored.episode_ids for cluster in clusters_by_episode.get(key, ()))
        scores = {cluster: count * _compute_weight(cluster, stored) for cluster, count in counts.items()}
        overlaps |= {(cluster.id, stored.id): score for cluster, score in scores.items() if cluster.kind is stored.kind}
        if matches := [(score, cluster.id) for cluster, score in scores.items() if score]:
            best_matches[stored.id] = max(matches)[1]
    assignment = assign_ids([cluster.id for cluster in clusters], sizes, overlaps)
    live_ids = set(assignment.ids.values())
    targets = {stored_id: assignment.ids[content_id] for stored_id, content_id in best_matches.items()}
    targets |= assignment.redirects | {stored_id: stored_id for stored_id in live_ids & sizes.keys()}
    redirects: dict[str, set[str]] = defaultdict(set)
    for stored_id, target_id in targets.items():
        redirects[target_id] |= {stored_id, *former_ids[stored_id]} - live_ids
    return rename_clusters(clusters, assignment.ids), {key: tuple(sorted(ids)) for key, ids in redirects.items()}


def rename_clusters(clusters: Iterable[ComputedCluster], new_ids: Mapping[str, str]) -> list[ComputedCluster]:
    """Replace each id that is a key of `new_ids`, also where one cluster refers to another."""
    return [
        replace(
            cluster,
            id=new_ids.get(cluster.id, cluster.id),
            same_as=cluster.same_as and new_ids.get(cluster.same_as, cluster.same_as),
            job_id=cluster.job_id and new_ids.get(cluster.job_id, cluster.job_id),
        )
        for cluster in clusters
    ]


def _compute_weight(cluster: ComputedCluster, stored: ClusterEvidence) -> int:
    """Return the weight of one shared episode. An episode has one task, but can have many unrelated routines."""
    if cluster.kind is stored.kind is ClusterKind.TASK:
        return _FULL_WEIGHT
    actions = hash_actions(step.action for step in cluster.steps)
    return _FULL_WEIGHT * len(actions & stored.actions) // max(len(actions | stored.actions), 1)
