"""The global step: clusters the outlines of all sessions, and stores the index by which later sessions join."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from graphsvc.domain.episodes import Episode
from graphsvc.mining.context import MiningContext
from graphsvc.mining.keyed_store import Table
from graphsvc.recurrence.clustering import Clustering, compute_clustering
from graphsvc.recurrence.computed_clusters import ComputedCluster
from graphsvc.recurrence.identity import ClusterEvidence, build_evidence, inherit_cluster_ids
from graphsvc.recurrence.models import ClusterDefinition, RequestEmbedding
from graphsvc.recurrence.outlines import EpisodeOutline, Run, list_episodes
from graphsvc.recurrence.repository import RecurrenceRepository
from graphsvc.recurrence.search_keys import add_postings, list_action_keys, list_task_keys
from graphsvc.recurrence.stored_state import (
    EVIDENCE,
    MEMBERSHIPS,
    OUTLINES,
    POSTINGS,
    ROUTINES_BY_ACTION,
    RUNS,
    TERM_COUNTS,
    StoredCluster,
    build_membership,
    index_core_actions,
)
from graphsvc.recurrence.tasks import EmbeddingsByRequest
from graphsvc.recurrence.totals import compute_totals
from graphsvc.recurrence.updates.node_writer import create_cluster_nodes, write_clusters, write_traces

MAX_SAMPLE_STEPS = 60_000
"""The most steps that are loaded to break ties between clusters."""


def recluster_sessions(context: MiningContext) -> None:
    repository, store = RecurrenceRepository(context.database, context.tenant), context.store
    episodes = list_episodes(outline for _, outline in store.iter_items(OUTLINES))
    embeddings = {item.wording_id: item.code for item in context.list_statements(RequestEmbedding)}
    clustering = compute_clustering(episodes, embeddings, _load_sample(context, episodes))
    stored_ids = repository.list_cluster_ids()
    clusters, former_ids = inherit_cluster_ids(clustering.clusters, _iterate_evidence(context, stored_ids))
    _replace_table(context, EVIDENCE, {item.id: build_evidence(item, former_ids.get(item.id, ())) for item in clusters})
    _write_index(context, episodes, embeddings, clustering, clusters)

    # Newest first, since the episode cache holds the newest sessions.
    runs_by_session: dict[str, list[tuple[ClusterDefinition, Run]]] = {item.session_id: [] for item in episodes[::-1]}
    runs_by_session |= {key: [] for key, _ in store.iter_items(MEMBERSHIPS) if key not in runs_by_session}
    for cluster in clusters:
        for run in cluster.runs:
            runs_by_session[run.episode.session_id].append((cluster, run))
    create_cluster_nodes(context, clusters)
    measurements_by_root = write_traces(context, runs_by_session)
    _replace_table(context, RUNS, measurements_by_root)
    store.put_many(MEMBERSHIPS, {key: build_membership(runs) for key, runs in runs_by_session.items()})

    totals = compute_totals(measurements_by_root.values())
    stored_clusters = [StoredCluster.from_computed(cluster, former_ids.get(cluster.id, ())) for cluster in clusters]
    for stored in stored_clusters:
        stored.totals = totals[stored.definition.id]
    write_clusters(context, stored_clusters, set(stored_ids).difference(totals))


def _iterate_evidence(context: MiningContext, cluster_ids: Sequence[str]) -> Iterator[ClusterEvidence]:
    """Yield the evidence of each cluster from its nodes, which are current, or else from `EVIDENCE`."""
    found_ids = set()
    for evidence in RecurrenceRepository(context.database, context.tenant).iterate_evidence(cluster_ids):
        found_ids.add(evidence.id)
        yield evidence
    yield from (evidence for key, evidence in context.store.iter_items(EVIDENCE) if key not in found_ids)


def _load_sample(context: MiningContext, episodes: Sequence[EpisodeOutline]) -> dict[str, Episode]:
    """Load the newest of `episodes`, up to `MAX_SAMPLE_STEPS`."""
    episode_ids, step_count = [], 0
    for episode in reversed(episodes):
        if (step_count := step_count + episode.step_count + 1) > MAX_SAMPLE_STEPS:
            break
        episode_ids.append(episode.id)
    return context.episodes.load_episodes(episode_ids)


def _write_index(
    context: MiningContext,
    episodes: Sequence[EpisodeOutline],
    embeddings: EmbeddingsByRequest,
    clustering: Clustering,
    clusters: Iterable[ComputedCluster],
) -> None:
    postings: dict[str, list[str]] = {}
    for episode in episodes:
        keys = list_task_keys(episode, embeddings) + list_action_keys(episode, clustering.settled_actions)
        add_postings(postings, episode.session_id, keys)
    _replace_table(context, POSTINGS, postings)
    _replace_table(context, TERM_COUNTS, {key: count for key, count in clustering.term_counts.items() if count > 1})
    routine_ids: dict[str, tuple[str, ...]] = dict.fromkeys(clustering.settled_actions, ())
    index_core_actions(routine_ids, clusters)
    _replace_table(context, ROUTINES_BY_ACTION, routine_ids)


def _replace_table[Value](context: MiningContext, table: Table[Value], values: Mapping[str, Value]) -> None:
    context.store.put_many(table, {key: None for key, _ in context.store.iter_items(table) if key not in values})
    context.store.put_many(table, values)
