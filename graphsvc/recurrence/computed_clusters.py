"""Builds one cluster from its runs: its steps, title, content id and rank."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, dropwhile

from msgspec.structs import asdict, replace

from graphsvc.analysis.shell.stash_commands import find_stashed_range
from graphsvc.domain.episodes import Episode
from graphsvc.domain.ids import compute_content_id
from graphsvc.recurrence.action_classes import is_version_control
from graphsvc.recurrence.consensus import compute_consensus_steps
from graphsvc.recurrence.models import (
    EDIT_ACTION_PREFIX,
    MIN_SESSIONS,
    ClusterDefinition,
    ClusterKind,
    ClusterStep,
    compute_rank,
    get_non_optional_actions,
    get_required_actions,
)
from graphsvc.recurrence.outlines import EpisodeOutline, Run, build_task_run, count_sessions
from graphsvc.recurrence.routines import RoutineRule, is_standalone_command, trim_runs
from graphsvc.recurrence.statistics import compute_statistics
from graphsvc.recurrence.tasks import sort_by_typicality
from graphsvc.recurrence.titles import build_routine_title, build_task_title, is_descriptive
from graphsvc.recurrence.traces import EDIT_FILES_ACTION, build_canonical_actions, build_trace

MIN_SAME_FILE_SHARE = 0.7


class ComputedCluster(ClusterDefinition, frozen=True, eq=False, kw_only=True):
    """A cluster with the outlines of its runs. Its `id` is a content id until it inherits a stored one."""

    runs: tuple[Run, ...]
    session_count: int
    run_count: int
    rank: str
    rules: tuple[RoutineRule, ...] = ()
    """For a routine, how to find its runs in another episode."""
    job_id: str | None = None
    """For a routine, the id of the job that it starts."""
    initial_actions: frozenset[str] = frozenset()
    """For a job, the actions of the routine that starts it."""


class ClusterBuilder:
    """Clusters with equal session counts rank by the avoidable time of their runs in `sample`, a dict by episode id."""

    def __init__(self, canonical_actions: Mapping[str, str], sample: Mapping[str, Episode]) -> None:
        self.canonical_actions = canonical_actions
        self._sample = sample

    def build_routine(
        self, runs: Sequence[Run], owned_actions: frozenset[str], rules: Sequence[RoutineRule]
    ) -> ComputedCluster | None:
        """Return None if `runs` agree on fewer than two steps, unless that is a standalone command."""
        sequences = [run.actions for run in runs]
        steps = _move_steps_into_stash(compute_consensus_steps(sequences, self.canonical_actions, owned_actions), runs)
        steps = _remove_trailing_version_control(steps, owned_actions)
        if len(steps) < 2 and not (steps and is_standalone_command(steps[0].action, runs)):
            return None
        used_actions = set(chain.from_iterable(sequences))
        owned_actions |= {action for action in used_actions if self.canonical_actions.get(action) in owned_actions}
        definition = ClusterDefinition(
            id=compute_content_id(ClusterKind.ROUTINE, get_required_actions(steps)),
            kind=ClusterKind.ROUTINE,
            title=build_routine_title(steps, sequences, owned_actions),
            steps=steps,
            owned_actions=owned_actions,
            timed_actions=owned_actions,
        )
        return self._attach_runs(definition, runs, rules)

    def remove_shared_steps(self, routine: ComputedCluster) -> ComputedCluster | None:
        """Build `routine` again from the part of each run that spans its owned actions."""
        rules = [replace(rule, boundary_actions=routine.owned_actions) for rule in routine.rules]
        return self.build_routine(trim_runs(routine.runs, routine.owned_actions), routine.owned_actions, rules)

    def build_task(self, episodes: Sequence[EpisodeOutline]) -> ComputedCluster | None:
        """Return None if `episodes` agree on no step and too few have any step. The first is the most typical."""
        return self._build_task(episodes, self.canonical_actions, frozenset())

    def build_job(
        self, episodes: Collection[EpisodeOutline], initial_actions: frozenset[str]
    ) -> ComputedCluster | None:
        """Build one task from the `episodes` that start with `initial_actions`, whatever their requests are."""
        sorted_episodes = sort_by_typicality(sorted(episodes, key=lambda episode: episode.id))
        canonical_actions = build_canonical_actions(step.action for episode in episodes for step in episode.task_steps)
        return self._build_task(sorted_episodes, canonical_actions, initial_actions)

    def merge_by_id(self, clusters: Iterable[ComputedCluster | None]) -> list[ComputedCluster]:
        """Merge the clusters that have the same id, and so the same required actions and request terms."""
        clusters_by_id: dict[str, list[ComputedCluster]] = defaultdict(list)
        for cluster in filter(None, clusters):
            clusters_by_id[cluster.id].append(cluster)
        return [self._merge_clusters(group) if len(group) > 1 else group[0] for group in clusters_by_id.values()]

    def _merge_clusters(self, clusters: Sequence[ComputedCluster]) -> ComputedCluster:
        definition = replace(min(clusters, key=lambda cluster: cluster.rank).definition, timed_actions=frozenset())
        runs = {(run.episode.id, run.start): run for cluster in clusters for run in cluster.runs}
        return self._attach_runs(definition, [*runs.values()], [rule for cluster in clusters for rule in cluster.rules])

    def _build_task(
        self, episodes: Sequence[EpisodeOutline], canonical_actions: Mapping[str, str], initial_actions: frozenset[str]
    ) -> ComputedCluster | None:
        runs = list(map(build_task_run, episodes))
        sequences = [run.actions for run in runs]
        steps = compute_consensus_steps(sequences, canonical_actions, initial_actions)
        if not steps and sum(bool(episode.step_count) for episode in episodes) <= MIN_SESSIONS:
            return None
        term_counts = Counter(term for episode in episodes for term in episode.features.request_terms)
        request_terms = sorted(term for term, count in term_counts.items() if 2 * count > len(episodes))
        title = build_task_title(episodes[0].request, request_terms, episodes[0].features.argument_terms)
        cluster_id = compute_content_id(ClusterKind.TASK, get_required_actions(steps), request_terms or title)
        required_actions = get_non_optional_actions(steps)
        if required_actions - {EDIT_FILES_ACTION} and not (request_terms and is_descriptive(title)):
            title = build_routine_title(steps, sequences, required_actions | {EDIT_FILES_ACTION})
        steps = tuple(
            replace(step, action=_choose_edit_action(episodes)) if step.action == EDIT_FILES_ACTION else step
            for step in steps
        )
        definition = ClusterDefinition(
            id=cluster_id, kind=ClusterKind.TASK, title=title, steps=steps, request_terms=tuple(request_terms)
        )
        return replace(self._attach_runs(definition, runs, ()), initial_actions=initial_actions)

    def _attach_runs(
        self, definition: ClusterDefinition, runs: Sequence[Run], rules: Sequence[RoutineRule]
    ) -> ComputedCluster:
        sample = self._sample
        traces = [build_trace(sample[run.episode.id], run.indexes) for run in runs if run.episode.id in sample]
        statistics = replace(compute_statistics(definition, traces), session_count=count_sessions(runs))
        return ComputedCluster(
            **asdict(definition),
            runs=tuple(runs),
            session_count=statistics.session_count,
            run_count=len(runs),
            rank=compute_rank(definition.id, statistics),
            rules=tuple(rules),
        )


def _remove_trailing_version_control(
    steps: tuple[ClusterStep, ...], owned_actions: frozenset[str]
) -> tuple[ClusterStep, ...]:
    """Drop the version control after the last step of a routine that is not itself version control."""
    if any(map(is_version_control, owned_actions)):
        return steps
    return tuple(dropwhile(lambda step: is_version_control(step.action), reversed(steps)))[::-1]


def _move_steps_into_stash(steps: tuple[ClusterStep, ...], runs: Sequence[Run]) -> tuple[ClusterStep, ...]:
    """If a stash and its pop are adjacent in `steps`, move there the actions that `runs` have between them.

    Steps are ordered by first use, and such an action usually also runs before the stash."""
    gap = find_stashed_range([step.action for step in steps])
    if gap is None or len(gap) > 0:
        return steps
    sequences = ([step.action for step in run.steps] for run in runs)
    inner_actions = {actions[index] for actions in sequences for index in find_stashed_range(actions) or ()}
    inner_actions -= {steps[gap.start - 1].action, steps[gap.stop].action}
    return (
        *(step for step in steps[: gap.start] if step.action not in inner_actions),
        *(step for step in steps if step.action in inner_actions),
        *(step for step in steps[gap.stop :] if step.action not in inner_actions),
    )


def _choose_edit_action(episodes: Sequence[EpisodeOutline]) -> str:
    """Return `edit NAME` if most of `episodes` edit the file NAME and few others, and otherwise `EDIT_FILES_ACTION`."""
    edit_counts = Counter(name for episode in episodes for name in episode.edited_files)
    file_name = min(edit_counts, key=lambda name: (-edit_counts[name], name), default="")
    min_count = MIN_SAME_FILE_SHARE * max(len(episodes), edit_counts.total() / 2)
    return EDIT_ACTION_PREFIX + file_name if edit_counts[file_name] >= min_count else EDIT_FILES_ACTION
