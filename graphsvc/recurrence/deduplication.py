"""Merges, drops or hides clusters, so that the map shows each procedure once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace
from networkx.utils import UnionFind

from graphsvc.domain.steps import StepKind
from graphsvc.recurrence.action_partitioning import MIN_PROMINENT_SESSIONS
from graphsvc.recurrence.computed_clusters import ComputedCluster
from graphsvc.recurrence.models import EDIT_ACTION_PREFIX
from graphsvc.recurrence.traces import EDIT_FILES_ACTION

MIN_ACTION_SIMILARITY = 0.5
"""The Jaccard similarity at which two sets of actions are the same procedure."""
MIN_TERM_OVERLAP = 0.66
"""The share of the shorter request's terms that a paraphrase must also have."""
MIN_RUN_OVERLAP = 0.8
"""The share of a routine's runs that must be inside a task for the task to hide the routine."""
MIN_RUN_OVERLAP_WITH_EDITS = 0.5
"""The same, for a task that edits files."""
MIN_DOMINANCE_FACTOR = 3
"""A routine hides a task that edits files only if it has this many times as many runs."""
MAX_COMPARISONS_PER_TERM = 20


def group_paraphrased_tasks(tasks: Sequence[ComputedCluster]) -> list[list[ComputedCluster]]:
    """Group the tasks that run similar shell commands for differently worded requests. Any other is its own group.

    Each group starts with its highest-ranked task, its leader. A task is compared only with leaders."""
    groups: dict[ComputedCluster, list[ComputedCluster]] = {}
    leaders_by_term: dict[str, list[ComputedCluster]] = defaultdict(list)
    for task in _sort_by_rank(tasks):
        uses_shell = any(step.uses_shell for run in task.runs for step in run.steps)
        terms = (*task.request_terms, *task.required_actions) if uses_shell else ()
        leaders = _sort_by_rank(
            {leader for term in terms for leader in leaders_by_term[term][:MAX_COMPARISONS_PER_TERM]}
        )
        if leader := next((leader for leader in leaders if _is_paraphrase(task, leader)), None):
            groups[leader].append(task)
        else:
            groups[task] = [task]
            for term in terms:
                leaders_by_term[term].append(task)
    return list(groups.values())


def _is_paraphrase(task: ComputedCluster, other: ComputedCluster) -> bool:
    """Return whether both have similar request terms and actions, or both make the same remote reads and edit files."""
    shared_term_count = len(set(task.request_terms).intersection(other.request_terms))
    min_term_count = max(MIN_TERM_OVERLAP * min(len(task.request_terms), len(other.request_terms)), 1)
    if shared_term_count >= min_term_count and _are_similar(_get_actions(task), _get_actions(other)):
        return True
    read_actions = {step.action for step in task.runs[0].steps if step.kind is StepKind.READ_REMOTE}
    shared_reads = read_actions.intersection(task.required_actions, other.required_actions)
    return len(shared_reads) > 1 and _has_edits(task) and _has_edits(other)


def remove_similar_routines(
    routines: Iterable[ComputedCluster],
    canonical_actions: Mapping[str, str],
    remove_shared_steps: Callable[[ComputedCluster], ComputedCluster | None],
    kept_routines: Iterable[ComputedCluster] = (),
) -> list[ComputedCluster]:
    """Return the routines that are not similar to a higher-ranked one. A generic one displaces only generic ones.

    If the similar routine lacks the own steps of a prominent one, `remove_shared_steps` makes a routine of those.
    `kept_routines` are returned whatever their rank."""
    index = _RoutineIndex(canonical_actions, kept_routines)

    def find_original(routine: ComputedCluster) -> ComputedCluster | None:
        return next((other for other in index.find_similar(routine) if routine.generic or not other.generic), None)

    for routine in _sort_by_rank(routines):
        if not (original := find_original(routine)):
            index.add(routine)
        elif _is_prominent(routine) and routine.owned_actions.isdisjoint(_get_actions(original)):
            remainder = remove_shared_steps(routine)
            if remainder and not find_original(remainder):
                index.add(remainder)
    return _sort_by_rank(index.required_actions)


def _is_prominent(routine: ComputedCluster) -> bool:
    return not routine.generic and routine.session_count >= MIN_PROMINENT_SESSIONS


def link_duplicates(
    tasks: Sequence[ComputedCluster],
    routines: Sequence[ComputedCluster],
    canonical_actions: Mapping[str, str],
) -> list[ComputedCluster]:
    """Return all clusters. If two are one procedure, the one that the map hides has the other's id in `same_as`."""
    index = _RoutineIndex(canonical_actions, routines)
    tasks = _sort_by_rank(tasks)
    job_id_by_routine = {routine: routine.job_id for routine in routines if routine.job_id}
    job_ids = set(job_id_by_routine.values())
    same_as = dict(job_id_by_routine)
    tasks_by_routine: dict[ComputedCluster, list[ComputedCluster]] = defaultdict(list)
    for task in (task for task in tasks if task.id not in job_ids and _has_distinctive_steps(task)):
        if similar_routine := next(index.find_similar(task, include_supersets=True), None):
            tasks_by_routine[similar_routine].append(task)
    for routine, similar_tasks in tasks_by_routine.items():
        if routine not in job_id_by_routine and _is_covered_by_tasks(routine, similar_tasks):
            same_as[routine] = similar_tasks[0].id
        else:
            same_as |= {task: routine.id for task in similar_tasks if _is_redundant_task(task, routine)}
    same_as = _find_contained_routines(tasks, routines, same_as) | same_as
    for routine in routines:
        if routine.generic and routine not in same_as and (extension := _find_usual_extension(routine, index)):
            same_as[routine] = extension.id
    return _apply_links([*routines, *tasks], same_as)


def _is_redundant_task(task: ComputedCluster, routine: ComputedCluster) -> bool:
    """Return whether `task` is `routine` on request, or assorted edits that end with it as any other work does."""
    if not _has_edits(task):
        return True
    return (
        set(task.required_actions) <= _get_actions(routine) | {EDIT_FILES_ACTION}
        and EDIT_FILES_ACTION in _get_actions(task)
        and not task.title.startswith("/")
        and routine.run_count >= MIN_DOMINANCE_FACTOR * task.run_count
    )


def _find_usual_extension(routine: ComputedCluster, index: _RoutineIndex) -> ComputedCluster | None:
    """Return a routine that includes the generic `routine` in most of the sessions that ran that."""
    min_session_count = routine.session_count / 2
    extensions = (
        other
        for other in index.find_similar(routine)
        if not other.generic
        and set(other.required_actions).issuperset(routine.required_actions)
        and other.session_count > min_session_count
    )
    return next(extensions, None)


def _apply_links(clusters: Sequence[ComputedCluster], same_as: Mapping[ComputedCluster, str]) -> list[ComputedCluster]:
    """Set `same_as` on each hidden cluster to the visible cluster at the end of its chain of links."""
    components = UnionFind(cluster.id for cluster in clusters)
    target_ids: dict[str, str] = {}
    for cluster in clusters:
        # A link that would close a cycle is skipped, so every chain ends at a visible cluster.
        if cluster in same_as and components[cluster.id] != components[same_as[cluster]]:
            components.union(cluster.id, same_as[cluster])
            target_ids[cluster.id] = same_as[cluster]

    def resolve_id(cluster_id: str) -> str:
        return resolve_id(target_ids[cluster_id]) if cluster_id in target_ids else cluster_id

    return [
        replace(cluster, same_as=resolve_id(cluster.id)) if cluster.id in target_ids else cluster
        for cluster in clusters
    ]


def _is_covered_by_tasks(routine: ComputedCluster, tasks: Sequence[ComputedCluster]) -> bool:
    """Return whether enough runs of `routine` are in episodes of `tasks` for `tasks[0]` to hide it."""
    # Special-purpose tools are rarely used except on request, so for them every similar task counts.
    uses_shell = any(step.uses_shell for step in routine.runs[0].steps)
    task_episodes = {run.episode for task in (tasks[:1] if uses_shell else tasks) for run in task.runs}
    overlap = sum(run.episode in task_episodes for run in routine.runs) / routine.run_count
    return overlap >= (MIN_RUN_OVERLAP_WITH_EDITS if _has_edits(tasks[0]) else MIN_RUN_OVERLAP)


def _find_contained_routines(
    tasks: Sequence[ComputedCluster], routines: Iterable[ComputedCluster], same_as: Mapping[ComputedCluster, str]
) -> dict[ComputedCluster, str]:
    """Map each routine that runs almost only inside one visible task, which lists its actions, to that task's id.

    `same_as` has the clusters that are already hidden. A routine that is shown instead of one of them stays visible."""
    task_by_episode = {run.episode: task for task in tasks if task not in same_as for run in task.runs}
    representative_ids = set(same_as.values())
    task_id_by_routine = {}
    for routine in routines:
        ((task, run_count),) = Counter(task_by_episode.get(run.episode) for run in routine.runs).most_common(1)
        if (
            task
            and routine.id not in representative_ids
            and run_count >= MIN_RUN_OVERLAP * routine.run_count
            and _get_actions(task).issuperset(routine.required_actions)
        ):
            task_id_by_routine[routine] = task.id
    return task_id_by_routine


class _RoutineIndex:
    """An inverted index of routines by their canonical required actions."""

    def __init__(self, canonical_actions: Mapping[str, str], routines: Iterable[ComputedCluster]) -> None:
        self.required_actions: dict[ComputedCluster, frozenset[str]] = {}
        self._routines_by_action: dict[str, list[ComputedCluster]] = defaultdict(list)
        self._canonical_actions = canonical_actions
        for routine in routines:
            self.add(routine)

    def add(self, routine: ComputedCluster) -> None:
        self.required_actions[routine] = self._normalize_actions(routine.required_actions)
        for action in self.required_actions[routine]:
            self._routines_by_action[action].append(routine)

    def find_similar(self, cluster: ComputedCluster, *, include_supersets: bool = False) -> Iterator[ComputedCluster]:
        """Yield in rank order the routines whose required actions are similar to those of `cluster`.

        With `include_supersets`, also yield those that have all of them as steps, whether required or optional."""
        actions = self._normalize_actions(cluster.required_actions)
        for routine in _sort_by_rank({routine for action in actions for routine in self._routines_by_action[action]}):
            if _are_similar(actions, self.required_actions[routine]) or (
                include_supersets and actions - {EDIT_FILES_ACTION} <= self._normalize_actions(_get_actions(routine))
            ):
                yield routine

    def _normalize_actions(self, actions: Iterable[str]) -> frozenset[str]:
        return frozenset(self._canonical_actions.get(action, action) for action in actions)


def _sort_by_rank(clusters: Iterable[ComputedCluster]) -> list[ComputedCluster]:
    return sorted(clusters, key=lambda cluster: cluster.rank)


def _has_edits(task: ComputedCluster) -> bool:
    return any(step.action.startswith(EDIT_ACTION_PREFIX) for step in task.steps)


def _get_actions(cluster: ComputedCluster) -> frozenset[str]:
    return frozenset(step.action for step in cluster.steps)


def _are_similar(actions: frozenset[str], others: frozenset[str]) -> bool:
    return len(actions & others) >= MIN_ACTION_SIMILARITY * len(actions | others)


def _has_distinctive_steps(task: ComputedCluster) -> bool:
    """Return False if every required action is a remote lookup, which different tasks often have in common."""
    required_actions = task.required_actions
    return any(
        step.action in required_actions and (step.is_local or step.kind is StepKind.EXECUTE)
        for run in task.runs
        for step in run.steps
    )
