"""Finds routines: procedures that run inside larger work, whatever the request was."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from graphsvc.domain.steps import StepKind
from graphsvc.recurrence.action_classes import is_general_purpose, is_version_control
from graphsvc.recurrence.action_partitioning import (
    ADJACENCY_WINDOW,
    ActionSequence,
    CooccurrenceIndex,
    Procedure,
    find_procedures,
    remove_retries,
)
from graphsvc.recurrence.outlines import EpisodeOutline, Run, StepSequence, count_sessions
from graphsvc.recurrence.traces import build_canonical_actions

MIN_COMMAND_SESSIONS = 4
"""The number of root sessions in which one command must run to be a routine by itself."""
MAX_MULTI_STEP_SHARE = 0.6
"""A command that runs with other steps in this share of its sessions is a routine only together with them."""


class RoutineRule(Struct, frozen=True):
    """All that decides which steps of an episode are runs of a routine. It is stored, and applied to new sessions."""

    procedure: Procedure
    allows_single_action: bool
    boundary_actions: frozenset[str] = frozenset()
    """If not empty, each run is trimmed to start and end with one of these."""


class Routines(Struct, frozen=True):
    runs_by_rule: dict[RoutineRule, list[Run]]
    canonical_actions: dict[str, str]
    session_counts: dict[str, int]
    """The number of root sessions of each canonical action."""


def find_routines(episodes: Iterable[EpisodeOutline], known_actions: Iterable[str] = ()) -> Routines:
    """Partition the actions of `episodes` into procedures. An action can also be a variant of `known_actions`."""
    sequences_by_actions: dict[ActionSequence, list[tuple[EpisodeOutline, StepSequence]]] = defaultdict(list)
    for episode in episodes:
        for sequence in episode.sequences:
            sequences_by_actions[tuple([step.action for step in sequence.steps])].append((episode, sequence))
    canonical_actions = build_canonical_actions(set(known_actions).union(*sequences_by_actions))

    root_ids_by_actions: dict[ActionSequence, set[str]] = defaultdict(set)
    read_actions: set[str] = set()
    for actions, sequences in sequences_by_actions.items():
        normalized_actions = remove_retries([canonical_actions[action] for action in actions])
        root_ids_by_actions[normalized_actions].update(episode.root_id for episode, _ in sequences)
        steps = sequences[0][1].steps
        read_actions.update(canonical_actions[step.action] for step in steps if step.kind is StepKind.READ_REMOTE)
    root_ids_by_action: dict[str, set[str]] = defaultdict(set)
    for actions, root_ids in root_ids_by_actions.items():
        for action in actions:
            root_ids_by_action[action] |= root_ids
    index = CooccurrenceIndex({actions: len(root_ids) for actions, root_ids in root_ids_by_actions.items()})
    session_counts = {action: len(root_ids) for action, root_ids in root_ids_by_action.items()}
    procedures = find_procedures(index, session_counts, read_actions)

    procedure_by_core_action = {action: procedure for procedure in procedures for action in procedure.core_actions}
    runs: dict[Procedure, list[Run]] = {procedure: [] for procedure in procedures}
    for actions, sequences in sequences_by_actions.items():
        canonical = [canonical_actions[action] for action in actions]
        for procedure in filter(None, set(map(procedure_by_core_action.get, canonical))):
            for span in _find_spans(canonical, procedure):
                runs[procedure] += [Run(episode, item.steps[span], item.indexes[span]) for episode, item in sequences]
    rules = (RoutineRule(procedure, _is_single_command(procedure, runs[procedure])) for procedure in procedures)
    return Routines(
        {rule: _select_runs(rule, runs[rule.procedure]) for rule in rules}, canonical_actions, session_counts
    )


def apply_rules(
    rules: Sequence[RoutineRule], episode: EpisodeOutline, canonical_actions: Mapping[str, str]
) -> list[Run]:
    """Return the runs in `episode` of the routine that has `rules`, as `find_routines` would find them."""
    runs: list[Run] = []
    for sequence in episode.sequences:
        canonical = [canonical_actions[step.action] for step in sequence.steps]
        for rule in rules:
            spans = _find_spans(canonical, rule.procedure)
            runs += _select_runs(rule, [Run(episode, sequence.steps[span], sequence.indexes[span]) for span in spans])
    return list({run.start: run for run in runs}.values())


def _select_runs(rule: RoutineRule, runs: list[Run]) -> list[Run]:
    selected_runs = runs if rule.allows_single_action else [run for run in runs if len(run.actions) > 1]
    return trim_runs(selected_runs, rule.boundary_actions) if rule.boundary_actions else selected_runs


def _is_single_command(procedure: Procedure, runs: Sequence[Run]) -> bool:
    """Return whether `procedure` is one command that often runs with no other action."""
    return (
        len(procedure.core_actions) == 1
        and is_standalone_command(min(procedure.core_actions), runs)
        and count_sessions(run for run in runs if len(run.actions) > 1) < MAX_MULTI_STEP_SHARE * count_sessions(runs)
    )


def is_standalone_command(action: str, runs: Sequence[Run]) -> bool:
    """Return whether `action` alone is a routine: it is specific, it is no read, and many sessions run it."""
    return (
        not (is_version_control(action) or is_general_purpose(action))
        and count_sessions(runs) >= MIN_COMMAND_SESSIONS
        and any(step.action == action and step.kind is StepKind.EXECUTE for run in runs for step in run.steps)
    )


def trim_runs(runs: Iterable[Run], actions: Collection[str]) -> list[Run]:
    """Return the part of each run from the first to the last of its steps that have one of `actions`."""
    trimmed_runs = []
    for run in runs:
        if offsets := [offset for offset, step in enumerate(run.steps) if step.action in actions]:
            span = slice(offsets[0], offsets[-1] + 1)
            trimmed_runs.append(Run(run.episode, run.steps[span], run.indexes[span]))
    return trimmed_runs


def _find_spans(actions: Sequence[str], procedure: Procedure) -> Iterator[slice]:
    """Yield each run of `procedure` in the canonical `actions`.

    A run has a core action. It ends where more than `ADJACENCY_WINDOW` distinct other actions come before the
    procedure's next one. Only a procedure of version control ends with version control. If it owns several actions,
    it has other commands only between them, as between a stash and its pop."""
    runs: list[list[int]] = []
    for index, action in enumerate(actions):
        if action not in procedure.owned_actions and action not in procedure.shared_actions:
            continue
        if runs and len(set(actions[runs[-1][-1] + 1 : index])) <= ADJACENCY_WINDOW:
            runs[-1].append(index)
        else:
            runs.append([index])
    is_generic = is_version_control(min(procedure.core_actions))
    for run in runs:
        if any(actions[index] in procedure.core_actions for index in run):
            same_class = [index for index in run if is_version_control(actions[index]) == is_generic]
            is_enclosing = is_generic and len(procedure.owned_actions) > 1
            first_index = same_class[0] if is_enclosing else run[0]
            last_index = same_class[-1] if is_enclosing or not is_generic else run[-1]
            yield slice(first_index, last_index + 1)
