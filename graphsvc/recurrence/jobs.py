"""Finds jobs: tasks that are identified by how they start, because their requests are worded in too many ways.

A job reads its work from another system, such as review comments or a CI log, and then edits files."""

from collections.abc import Sequence

from graphsvc.domain.steps import StepKind
from graphsvc.recurrence.computed_clusters import ComputedCluster
from graphsvc.recurrence.models import ClusterDefinition, get_non_optional_actions
from graphsvc.recurrence.outlines import EpisodeOutline, Run

MIN_JOB_SESSIONS = 3
MIN_SHARE_OF_ROUTINE_SESSIONS = 0.5


def is_job_start(routine: ClusterDefinition, run: Run) -> bool:
    """Return whether `run` starts an episode that has a request, and makes the remote reads of `routine`."""
    required_actions = get_non_optional_actions(routine.steps)
    return (
        run.start <= run.episode.preparation_end
        and any(step.kind is StepKind.READ_REMOTE and step.action in required_actions for step in run.steps)
        and required_actions.issubset(run.actions)
        and bool(run.episode.features.request_terms)
    )


def find_job_episodes(routine: ComputedCluster) -> frozenset[EpisodeOutline]:
    """Return the episodes that start with `routine`, or none if they are not a whole job."""
    episodes = frozenset(run.episode for run in routine.runs if is_job_start(routine, run))
    return episodes if is_whole_job(episodes, routine) else frozenset()


def is_whole_job(episodes: frozenset[EpisodeOutline], routine: ComputedCluster) -> bool:
    """Return whether `episodes` edit files in most of the sessions that ran `routine`."""
    edit_count = len({episode.root_id for episode in episodes if episode.has_edits})
    return edit_count >= max(MIN_JOB_SESSIONS, MIN_SHARE_OF_ROUTINE_SESSIONS * routine.session_count)


def merge_with_tasks(
    episodes: frozenset[EpisodeOutline], tasks: Sequence[ComputedCluster]
) -> tuple[frozenset[EpisodeOutline], list[ComputedCluster]]:
    """Return the episodes of the whole job, and the `tasks` that stay separate from it.

    A task joins the job if most of its runs are in `episodes`. Any other task keeps its runs."""
    job_episodes, separate_tasks = set(episodes), []
    for task in tasks:
        task_episodes = {run.episode for run in task.runs}
        if 2 * len(task_episodes & episodes) > len(task_episodes):
            job_episodes |= task_episodes
        else:
            job_episodes -= task_episodes
            separate_tasks.append(task)
    return frozenset(job_episodes), separate_tasks
