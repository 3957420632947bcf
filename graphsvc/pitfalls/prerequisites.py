"""Learns which step nearly always comes before another, with no edit between them."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from graphsvc.domain.episodes import Episode
from graphsvc.domain.projects import Prerequisite
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import StepKind
from graphsvc.pitfalls.serving_policy import MAX_COMMAND_LENGTH, extract_tokens, is_dictated, is_servable_command
from graphsvc.pitfalls.state import MiningState
from graphsvc.pitfalls.timelines import (
    ANY_SCOPE,
    Posting,
    Timeline,
    create_entry,
    decode_entry,
    load_timelines,
    replace_postings,
)
from graphsvc.recurrence.traces import is_repeatable
from graphsvc.safety.servable_text import is_servable_text

MIN_RUNS, MIN_ROOT_SESSIONS, MIN_SHARE = 5, 3, 0.9
MAX_PRECEDING_ACTIONS = 12
MAX_RECENT_ERRORS = 3
MAX_SAMPLED_RUNS_PER_ROOT = 50


_SESSION_RUNS, _DEPENDENTS = "session runs/", "dependents/"
_RUNS, _INDEPENDENT_RUNS, _INDEPENDENT_ROOTS, _PRECEDED = "runs", "independent runs", "independent roots", "after/"

ProjectAction = tuple[str, str]


class SuccessfulRun(Struct, frozen=True, array_like=True, gc=False):
    project: str
    started_at: float | None
    """When its episode began."""
    action: str
    preceding_actions: tuple[str, ...]
    """The actions that had succeeded since the last edit."""
    text: str
    """Empty if it is too long to be served."""
    is_dictated: bool
    """Whether a recent error output of the session contained the command."""


def list_successful_runs(episodes: Sequence[Episode]) -> list[SuccessfulRun]:
    runs: list[SuccessfulRun] = []
    since_edit: dict[str, None] = {}
    recent_errors: deque[set[str]] = deque(maxlen=MAX_RECENT_ERRORS)
    for episode in episodes:
        for step in episode.steps:
            if step.error_output:
                recent_errors.append(extract_tokens(step.error_output) - extract_tokens(step.text))
            if step.is_edit:
                since_edit = {}
            elif step.command and step.kind is StepKind.EXECUTE and step.outcome is Outcome.OK and is_repeatable(step):
                if step.action not in since_edit:
                    dictated = any(is_dictated(step.command.words, tokens, step.action) for tokens in recent_errors)
                    preceding = tuple(since_edit)[-MAX_PRECEDING_ACTIONS:]
                    text = step.text if len(step.text) <= MAX_COMMAND_LENGTH else ""
                    runs.append(
                        SuccessfulRun(episode.project, episode.started_at, step.action, preceding, text, dictated)
                    )
                since_edit[step.action] = None
    return runs


def update_runs(state: MiningState, changes: Mapping[str, Mapping[str, list[SuccessfulRun]]]) -> set[ProjectAction]:
    """Apply `changes`, which are by root id and session id. Return the actions whose prerequisite may have changed."""
    old, new = (
        dict(_build_postings(roots)) for roots in state.update_roots(_SESSION_RUNS, changes, list[SuccessfulRun])
    )
    timelines = replace_postings(state, old.values(), new.values())
    changed = {
        posting.key: (project, action)
        for (project, action, _), posting in (old | new).items()
        if posting.key in timelines
    }
    dependents = state.get_many(_DEPENDENTS, changed, set[str])
    return {*changed.values(), *((changed[key][0], action) for key in dependents for action in dependents[key])}


def find_prerequisites(state: MiningState, actions: Collection[ProjectAction]) -> dict[ProjectAction, Prerequisite]:
    """Return the prerequisites of those `actions` that have one. In a chain, that is the nearest predecessor."""
    timelines = load_timelines(state, [_get_key(*key) for key in actions])
    predecessors = {key: first for key in actions if (first := _find_predecessor(timelines[_get_key(*key)]))}
    first_keys = {_get_key(project, first) for (project, _), first in predecessors.items()}
    timelines |= load_timelines(state, first_keys)
    dependents = defaultdict(set, state.get_many(_DEPENDENTS, first_keys, set[str]))
    prerequisites = {}
    for (project, action), first in predecessors.items():
        dependents[_get_key(project, first)].add(action)
        first_timeline = timelines[_get_key(project, first)]
        counts, first_counts = timelines[_get_key(project, action)].sum_counts(), first_timeline.sum_counts()
        has_evidence = _has_enough_evidence(first_counts[_INDEPENDENT_RUNS], first_counts[_INDEPENDENT_ROOTS])
        if has_evidence and is_servable_command(first) and is_servable_text(action):
            example = _select_example(first, [run.text for run in _sample_runs(first_timeline) if not run.is_dictated])
            prerequisites[project, action] = Prerequisite(
                action, first, example, counts[_PRECEDED + first], counts[_RUNS]
            )
    for key, dependent_actions in dependents.items():
        state.put(_DEPENDENTS + key, sorted(dependent_actions))
    return prerequisites


def _get_key(project: str, action: str) -> str:
    return f"runs/{project}\0{action}"


def _build_postings(
    roots: Mapping[str, Mapping[str, list[SuccessfulRun]]],
) -> Iterator[tuple[tuple[str, str, str], Posting]]:
    """Yield a posting for each project, action and root id."""
    by_action: dict[tuple[str, str, str], list[SuccessfulRun]] = defaultdict(list)
    for root_id, root in roots.items():
        for session_id in sorted(root):
            for run in root[session_id]:
                by_action[run.project, run.action, root_id].append(run)
    for (project, action, root_id), runs in by_action.items():
        independent_count = sum(not run.is_dictated for run in runs)
        counts = {_RUNS: len(runs), _INDEPENDENT_RUNS: independent_count, _INDEPENDENT_ROOTS: min(independent_count, 1)}
        counts |= Counter(_PRECEDED + first for run in runs for first in run.preceding_actions)
        entry = create_entry(max(run.started_at or 0 for run in runs), root_id, runs[-MAX_SAMPLED_RUNS_PER_ROOT:])
        yield (project, action, root_id), Posting(_get_key(project, action), ANY_SCOPE, entry, counts)


def _find_predecessor(timeline: Timeline) -> str | None:
    counts = timeline.sum_counts()
    if not _has_enough_evidence(counts[_RUNS], timeline.count_entries()):
        return None
    usual = [
        name.removeprefix(_PRECEDED)
        for name, count in counts.items()
        if name.startswith(_PRECEDED) and count >= MIN_SHARE * counts[_RUNS]
    ]
    nearest = Counter(
        next((candidate for candidate in reversed(run.preceding_actions) if candidate in usual), "")
        for run in (_sample_runs(timeline) if len(usual) > 1 else ())
    )
    return min(usual, key=lambda candidate: (-nearest[candidate], candidate), default=None)


def _sample_runs(timeline: Timeline) -> Iterator[SuccessfulRun]:
    for entry in timeline.sample_entries().get(ANY_SCOPE, ()):
        yield from decode_entry(entry, list[SuccessfulRun])


def _has_enough_evidence(run_count: int, root_count: int) -> bool:
    return run_count >= MIN_RUNS and root_count >= MIN_ROOT_SESSIONS


def _select_example(action: str, texts: list[str]) -> str:
    """Return the text of more than half of the runs, or else `action`."""
    counts = Counter(texts)
    text = min(counts, key=lambda text: (-counts[text], text), default="")
    return text if text and 2 * counts[text] > len(texts) and is_servable_command(text) else action
