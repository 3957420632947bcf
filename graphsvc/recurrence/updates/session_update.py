"""Adds changed sessions to the stored clusters. It reads a bounded number of other sessions, through an index."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from graphsvc.domain.ids import compute_content_id
from graphsvc.mining.context import MiningContext
from graphsvc.recurrence.cluster_loader import load_embeddings
from graphsvc.recurrence.computed_clusters import ClusterBuilder, ComputedCluster
from graphsvc.recurrence.identity import build_evidence, rename_clusters
from graphsvc.recurrence.jobs import is_job_start
from graphsvc.recurrence.models import ClusterDefinition
from graphsvc.recurrence.outlines import EpisodeOutline, Run, SessionOutline, build_task_run, list_episodes
from graphsvc.recurrence.search_keys import add_postings, find_neighbor_ids, list_action_keys, list_task_keys
from graphsvc.recurrence.similarity import TermWeights, count_terms
from graphsvc.recurrence.stored_state import (
    CLUSTERS,
    EVIDENCE,
    MEMBERSHIPS,
    OUTLINES,
    POSTINGS,
    ROUTINES_BY_ACTION,
    TERM_COUNTS,
    StoredCluster,
    index_core_actions,
)
from graphsvc.recurrence.tasks import EmbeddingsByRequest, find_tasks, group_by_features
from graphsvc.recurrence.traces import list_canonical_candidates
from graphsvc.recurrence.updates.cluster_update import apply_measurements
from graphsvc.recurrence.updates.local_clustering import (
    RoutineMatcher,
    collect_actions,
    deduplicate_new_clusters,
    find_new_routines,
    match_tasks,
)
from graphsvc.recurrence.updates.node_writer import create_cluster_nodes, write_traces


class SessionUpdate:
    """The state of one update of `sessions`, a dict by session id."""

    def __init__(self, context: MiningContext, sessions: Mapping[str, SessionOutline]) -> None:
        self._context, self._store = context, context.store
        self._changed_ids = set(sessions)
        self._sessions = dict(sessions)
        """The changed sessions and their neighbors."""
        self._clusters: dict[str, StoredCluster] = {}
        self._routine_ids: dict[str, tuple[str, ...]] = {}
        self._task_ids: dict[str, str] = {}
        """By episode id."""
        self._embeddings: EmbeddingsByRequest = {}

    def apply(self) -> None:
        episodes = list_episodes(self._sessions.values())
        self._load_assignments(self._changed_ids)
        episodes = self._add_neighbors(episodes)
        matcher = self._create_matcher()
        joined_ids, new_clusters = self._cluster_episodes(episodes, matcher)
        new_clusters = self._add_clusters(new_clusters)
        self._task_ids |= joined_ids
        session_ids = self._changed_ids.union(
            (episode.session_id for episode in episodes if episode.id in joined_ids),
            (run.episode.session_id for cluster in new_clusters for run in cluster.runs),
        )
        matcher = self._create_matcher()
        runs_by_session = {
            session_id: [
                pair for item in self._sessions[session_id].episodes for pair in self._find_runs(item, matcher)
            ]
            for session_id in sorted(session_ids)
        }
        apply_measurements(self._context, runs_by_session, write_traces(self._context, runs_by_session))

    def _load_assignments(self, session_ids: Collection[str]) -> None:
        """Load the tasks that the sessions are in, and the routines that they can have runs of."""
        actions = collect_actions(episode for key in session_ids for episode in self._sessions[key].episodes)
        candidates = {candidate for action in actions for candidate in list_canonical_candidates(action)}
        self._routine_ids |= self._store.get_many(ROUTINES_BY_ACTION, candidates - self._routine_ids.keys())
        memberships = self._store.get_many(MEMBERSHIPS, session_ids).values()
        task_ids = {key: task_id for membership in memberships for key, task_id in membership.task_ids.items()}
        self._load_clusters(set(task_ids.values()).union(*self._routine_ids.values()))
        self._load_clusters({cluster.job_id for cluster in self._clusters.values() if cluster.job_id})
        self._task_ids |= {key: task_id for key, task_id in task_ids.items() if task_id in self._clusters}

    def _load_clusters(self, cluster_ids: set[str]) -> None:
        self._clusters |= self._store.get_many(CLUSTERS, cluster_ids - self._clusters.keys())

    def _create_matcher(self) -> RoutineMatcher:
        episodes = (episode for session in self._sessions.values() for episode in session.episodes)
        return RoutineMatcher(episodes, self._routine_ids, self._clusters)

    def _add_neighbors(self, episodes: Sequence[EpisodeOutline]) -> list[EpisodeOutline]:
        """Index `episodes`, and return them with the episodes of the nearest sessions that share a key with them."""
        embeddings = load_embeddings(self._context, episodes)
        searches: dict[str, list[list[str]]] = defaultdict(list)
        for episode in reversed(episodes):
            if episode.id not in self._task_ids:
                searches[episode.session_id].append(list_task_keys(episode, embeddings))
            searches[episode.session_id] += ([key] for key in list_action_keys(episode, self._routine_ids))
        keys = {key for key_lists in searches.values() for key_list in key_lists for key in key_list}
        postings = self._store.get_many(POSTINGS, keys)
        neighbor_ids = {key for item in searches.items() for key in find_neighbor_ids(*item, postings)}
        for session_id, key_lists in reversed(searches.items()):
            add_postings(postings, session_id, (key for key_list in key_lists for key in key_list))
        self._store.put_many(POSTINGS, postings)

        neighbors = self._store.get_many(OUTLINES, neighbor_ids - self._changed_ids)
        self._sessions |= neighbors
        self._load_assignments(neighbors)
        candidates = list_episodes(self._sessions.values())
        self._embeddings = load_embeddings(self._context, candidates) if embeddings else {}
        return [
            episode
            for episode in candidates
            if episode.session_id in self._changed_ids
            or not keys.isdisjoint(list_task_keys(episode, self._embeddings) + list_action_keys(episode, ()))
        ]

    def _cluster_episodes(
        self, episodes: Sequence[EpisodeOutline], matcher: RoutineMatcher
    ) -> tuple[dict[str, str], list[ComputedCluster]]:
        """Return the stored task that each episode joins, and the new clusters that have a run in a changed session."""
        builder = ClusterBuilder(matcher.canonical_actions, {})
        episodes_by_features = group_by_features(episodes, self._embeddings)
        term_counts = count_terms(list(episodes_by_features))
        for key, count in self._store.get_many(TERM_COUNTS, term_counts).items():
            term_counts[key] = max(term_counts[key], count)
        groups = find_tasks(episodes_by_features, TermWeights(term_counts))
        joined_ids, tasks = match_tasks(groups, self._task_ids, builder)
        tasks, routines = map(self._select_changed, (tasks, find_new_routines(episodes, matcher, builder)))
        return joined_ids, deduplicate_new_clusters(tasks, routines, matcher)

    def _select_changed(self, clusters: Iterable[ComputedCluster]) -> list[ComputedCluster]:
        return [item for item in clusters if any(run.episode.session_id in self._changed_ids for run in item.runs)]

    def _add_clusters(self, clusters: Sequence[ComputedCluster]) -> list[ComputedCluster]:
        """Store `clusters`, and return them with their ids. One that equals a stored cluster is merged into it."""
        clusters = rename_clusters(clusters, {cluster.id: self._choose_id(cluster) for cluster in clusters})
        for cluster in clusters:
            if stored := self._clusters.get(cluster.id):
                stored.rules += cluster.rules
            else:
                self._clusters[cluster.id] = StoredCluster.from_computed(cluster)
                self._store.put(EVIDENCE, cluster.id, build_evidence(cluster))
            if not cluster.rules:
                self._task_ids |= {run.episode.id: cluster.id for run in cluster.runs}
        index_core_actions(self._routine_ids, clusters)
        self._store.put_many(ROUTINES_BY_ACTION, self._routine_ids)
        self._store.put_many(CLUSTERS, {cluster.id: self._clusters[cluster.id] for cluster in clusters})
        create_cluster_nodes(self._context, clusters)
        return clusters

    def _choose_id(self, cluster: ComputedCluster) -> str:
        """Return the content id of `cluster`, unless a stored cluster with other steps has inherited that."""
        cluster_id = cluster.id
        while True:
            self._load_clusters({cluster_id})
            stored = self._clusters.get(cluster_id)
            if not stored or stored.definition.required_actions == cluster.required_actions:
                return cluster_id
            cluster_id = compute_content_id(cluster_id)

    def _find_runs(self, episode: EpisodeOutline, matcher: RoutineMatcher) -> list[tuple[ClusterDefinition, Run]]:
        runs = matcher.find_runs(episode)
        job_ids = (routine.job_id for routine, run in runs if routine.job_id and is_job_start(routine.definition, run))
        if task := self._clusters.get(self._task_ids.get(episode.id) or next(job_ids, "")):
            runs.append((task, build_task_run(episode)))
        return [(cluster.definition, run) for cluster, run in runs]
