"""Finds the routine and task clusters of the recurrence map in the outlines of episodes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.episodes import Episode
from graphsvc.recurrence.action_partitioning import MIN_PROMINENT_SESSIONS
from graphsvc.recurrence.computed_clusters import ClusterBuilder, ComputedCluster
from graphsvc.recurrence.deduplication import group_paraphrased_tasks, link_duplicates, remove_similar_routines
from graphsvc.recurrence.jobs import find_job_episodes, is_whole_job, merge_with_tasks
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.recurrence.outlines import EpisodeOutline, Run, count_sessions
from graphsvc.recurrence.routines import RoutineRule, find_routines
from graphsvc.recurrence.similarity import TermWeights, count_terms
from graphsvc.recurrence.tasks import EmbeddingsByRequest, find_tasks, group_by_features


class Clustering(Struct, frozen=True):
    clusters: list[ComputedCluster]
    term_counts: Counter[str]
    settled_actions: set[str]
    """The actions that a routine owns, or that are too frequent for a few more runs to make a routine of them."""


def compute_clustering(
    episodes: Sequence[EpisodeOutline], embeddings: EmbeddingsByRequest, sample: Mapping[str, Episode]
) -> Clustering:
    """Cluster a whole history. `episodes` is a result of `list_episodes`, and `ClusterBuilder` describes `sample`."""
    found = find_routines(episodes)
    builder = ClusterBuilder(found.canonical_actions, sample)
    routines = remove_similar_routines(
        build_routines(found.runs_by_rule, builder), found.canonical_actions, builder.remove_shared_steps
    )
    episodes_by_features = group_by_features(episodes, embeddings)
    term_counts = count_terms(list(episodes_by_features))
    tasks = build_tasks(find_tasks(episodes_by_features, TermWeights(term_counts)), builder)
    tasks, routines = _add_jobs(tasks, routines, builder)
    owned_actions = {
        action for routine in routines for rule in routine.rules for action in rule.procedure.owned_actions
    }
    settled_actions = {
        action
        for action, canonical in found.canonical_actions.items()
        if canonical in owned_actions or found.session_counts[canonical] >= MIN_PROMINENT_SESSIONS
    }
    return Clustering(link_duplicates(tasks, routines, found.canonical_actions), term_counts, settled_actions)


def build_routines(runs_by_rule: Mapping[RoutineRule, Sequence[Run]], builder: ClusterBuilder) -> list[ComputedCluster]:
    return builder.merge_by_id(
        builder.build_routine(runs, rule.procedure.owned_actions, [rule])
        for rule, runs in runs_by_rule.items()
        if count_sessions(runs) >= MIN_SESSIONS
    )


def build_tasks(groups: Iterable[Sequence[EpisodeOutline]], builder: ClusterBuilder) -> list[ComputedCluster]:
    """Build a task from each of `groups` that recurs, and merge those that are paraphrases."""
    recurring_groups = (group for group in groups if len({episode.root_id for episode in group}) >= MIN_SESSIONS)
    tasks = list(filter(None, map(builder.build_task, recurring_groups)))
    return builder.merge_by_id(
        builder.build_task([run.episode for task in group for run in task.runs]) if len(group) > 1 else group[0]
        for group in group_paraphrased_tasks(tasks)
    )


def _add_jobs(
    tasks: list[ComputedCluster], routines: Sequence[ComputedCluster], builder: ClusterBuilder
) -> tuple[list[ComputedCluster], list[ComputedCluster]]:
    """Return `tasks` with each job instead of the tasks that it joins, and `routines` with their `job_id`."""
    job_ids = {}
    for routine in routines:
        if started_episodes := find_job_episodes(routine):
            episodes, separate_tasks = merge_with_tasks(started_episodes, tasks)
            actions = frozenset(step.action for step in routine.steps)
            if is_whole_job(episodes, routine) and (job := builder.build_job(episodes, actions)):
                tasks = builder.merge_by_id([*separate_tasks, job])
                job_ids[routine] = job.id
    task_ids = {task.id for task in tasks}
    return tasks, [
        replace(routine, job_id=job_ids[routine]) if job_ids.get(routine) in task_ids else routine
        for routine in routines
    ]
