"""Clusters a few new sessions together with their nearest stored ones, to extend the stored clusters or add to them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import asdict

from graphsvc.recurrence.clustering import build_routines, build_tasks
from graphsvc.recurrence.computed_clusters import ClusterBuilder, ComputedCluster
from graphsvc.recurrence.deduplication import link_duplicates, remove_similar_routines
from graphsvc.recurrence.models import compute_rank
from graphsvc.recurrence.outlines import EpisodeOutline, Run
from graphsvc.recurrence.routines import apply_rules, find_routines
from graphsvc.recurrence.stored_state import StoredCluster
from graphsvc.recurrence.traces import build_canonical_actions


class RoutineMatcher:
    """Finds the runs of stored routines. `routine_ids` has the entries of `ROUTINES_BY_ACTION` that `episodes` need."""

    def __init__(
        self,
        episodes: Iterable[EpisodeOutline],
        routine_ids: Mapping[str, tuple[str, ...]],
        clusters: Mapping[str, StoredCluster],
    ) -> None:
        self.routine_ids, self._clusters = routine_ids, clusters
        self.canonical_actions = build_canonical_actions(routine_ids.keys() | collect_actions(episodes))

    def find_runs(self, episode: EpisodeOutline) -> list[tuple[StoredCluster, Run]]:
        actions = map(self.canonical_actions.__getitem__, collect_actions([episode]))
        cluster_ids = {cluster_id for action in actions for cluster_id in self.routine_ids.get(action, ())}
        return [
            (cluster, run)
            for cluster in filter(None, map(self._clusters.get, sorted(cluster_ids)))
            for run in apply_rules(cluster.rules, episode, self.canonical_actions)
        ]


def collect_actions(episodes: Iterable[EpisodeOutline]) -> set[str]:
    return {step.action for episode in episodes for sequence in episode.sequences for step in sequence.steps}


def match_tasks(
    groups: Iterable[Sequence[EpisodeOutline]], task_ids: Mapping[str, str], builder: ClusterBuilder
) -> tuple[dict[str, str], list[ComputedCluster]]:
    """Return the stored task that each episode of `groups` joins, by episode id, and the new tasks.

    `task_ids` has the episodes that are in a stored task. The others in their group join the most frequent one."""
    joined_ids: dict[str, str] = {}

    def join_stored_task(episodes: Sequence[EpisodeOutline]) -> bool:
        votes = Counter(task_ids[episode.id] for episode in episodes if episode.id in task_ids)
        if task_id := max(sorted(votes), key=votes.__getitem__, default=None):
            joined_ids.update({episode.id: task_id for episode in episodes if episode.id not in task_ids})
        return bool(votes)

    groups = list(groups)
    is_stored = list(map(join_stored_task, groups))
    # The stored groups are built too, since a new one can be a paraphrase of one of them.
    tasks = [] if all(is_stored) else build_tasks(groups, builder)
    return joined_ids, [task for task in tasks if not join_stored_task([run.episode for run in task.runs])]


def find_new_routines(
    episodes: Sequence[EpisodeOutline], matcher: RoutineMatcher, builder: ClusterBuilder
) -> list[ComputedCluster]:
    """Return the routines of `episodes` whose core actions are not settled."""
    runs_by_rule = find_routines(episodes, matcher.routine_ids).runs_by_rule
    new_rules = (rule for rule in runs_by_rule if rule.procedure.core_actions.isdisjoint(matcher.routine_ids))
    return build_routines({rule: runs_by_rule[rule] for rule in new_rules}, builder)


def deduplicate_new_clusters(
    tasks: Collection[ComputedCluster], routines: Collection[ComputedCluster], matcher: RoutineMatcher
) -> list[ComputedCluster]:
    """Drop or hide those of `tasks` and `routines` that repeat each other, or a stored routine in the same episodes."""
    episodes = {run.episode: None for cluster in (*tasks, *routines) for run in cluster.runs}
    stored_routines = _restore_routines(pair for episode in episodes for pair in matcher.find_runs(episode))
    stored_ids, actions = {routine.id for routine in stored_routines}, matcher.canonical_actions
    new_routines = remove_similar_routines(
        (routine for routine in routines if routine.id not in stored_ids), actions, lambda _: None, stored_routines
    )
    return [cluster for cluster in link_duplicates(list(tasks), new_routines, actions) if cluster.id not in stored_ids]


def _restore_routines(runs: Iterable[tuple[StoredCluster, Run]]) -> list[ComputedCluster]:
    """Each result has only its part of `runs`, but the counts and rank of all its runs."""
    groups: dict[str, tuple[StoredCluster, list[Run]]] = {}
    for cluster, run in runs:
        groups.setdefault(cluster.definition.id, (cluster, []))[1].append(run)
    return [
        ComputedCluster(
            **asdict(cluster.definition),
            runs=tuple(cluster_runs),
            session_count=cluster.totals.session_count,
            run_count=max(cluster.totals.run_count, len(cluster_runs)),
            rank=compute_rank(cluster_id, cluster.totals.compute_statistics()),
        )
        for cluster_id, (cluster, cluster_runs) in groups.items()
    ]
