"""Selects the steps of an episode that can be part of a trace, and normalizes their actions."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from graphsvc.analysis.actions import INLINE_CODE_SUFFIX
from graphsvc.analysis.verdicts import infer_trace_verdict
from graphsvc.domain.episodes import Episode
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import Step, StepKind, list_distinct_actions
from graphsvc.recurrence.models import (
    EDIT_ACTION_PREFIX,
    ClusterDefinition,
    ClusterKind,
    IrrelevantStep,
    Trace,
)

EDIT_FILES_ACTION = EDIT_ACTION_PREFIX + "files"


def is_repeatable(step: Step) -> bool:
    """Return whether the same action in another session would be evidence of the same work.

    It is not for inline code, or for a program that is named by a variable."""
    action = step.action
    return step.is_procedure_step and not action.endswith(INLINE_CODE_SUFFIX) and not action.startswith("$")


def split_at_edits(episode: Episode) -> list[tuple[int, ...]]:
    """Split the indexes of the repeatable steps of `episode` into sequences at each edit.

    An edit that follows a failed command does not split, so a fix-and-rerun loop stays in one sequence."""
    index_groups: list[list[int]] = [[]]
    failed_call_index = None
    for index, step in enumerate(episode.steps):
        if step.is_edit and failed_call_index is None:
            index_groups.append([])
        elif is_repeatable(step):
            index_groups[-1].append(index)
            if step.outcome is Outcome.FAILED and step.kind is StepKind.EXECUTE:
                failed_call_index = step.call_index
            elif step.call_index != failed_call_index:
                failed_call_index = None
    return [tuple(indexes) for indexes in index_groups if indexes]


def build_trace(episode: Episode, step_indexes: Sequence[int]) -> Trace:
    """Return the routine trace of the steps at `step_indexes`, or the task trace if there are none."""
    if not step_indexes:
        return build_task_trace(episode)
    steps = tuple([episode.steps[index] for index in step_indexes])
    return Trace(ClusterKind.ROUTINE, episode, step_indexes[0], step_indexes[-1] + 1, steps, infer_trace_verdict(steps))


def build_task_trace(episode: Episode) -> Trace:
    """Return the whole of `episode` as one trace, in which every edit has the action `EDIT_FILES_ACTION`."""
    steps = [step for step in episode.steps if is_repeatable(step) or step.is_edit]
    if not steps:
        # In an episode that only reads, such as a code review, the reads with a subcommand are the procedure.
        steps = [
            step
            for step in episode.steps
            if step.kind is StepKind.READ_LOCAL and " " in step.action and step.was_executed
        ]
    normalized_steps = tuple(replace(step, action=EDIT_FILES_ACTION) if step.is_edit else step for step in steps)
    return Trace(ClusterKind.TASK, episode, 0, len(episode.steps), normalized_steps, episode.verdict)


def get_distinct_actions(trace: Trace) -> tuple[str, ...]:
    """Return each action of `trace` once, in order of first use."""
    return tuple(list_distinct_actions(trace.steps))


def build_canonical_actions(actions: Iterable[str]) -> dict[str, str]:
    """Map each action to its canonical action: `test:ci` to `test`, and `npm test` to `npm run test`.

    An action maps to itself unless the canonical action is also in `actions`."""
    known_actions = set(actions)
    canonical_actions = {}
    for action in known_actions:
        without_suffix = action.partition(":")[0]
        base_action = without_suffix if without_suffix in known_actions else action
        with_run = base_action.replace(" ", " run ", 1)
        canonical_actions[action] = with_run if with_run in known_actions else base_action
    return canonical_actions


def list_canonical_candidates(action: str) -> set[str]:
    """Return the actions on which the result of `build_canonical_actions` for `action` depends."""
    return {name for base in (action, action.partition(":")[0]) for name in (base, base.replace(" ", " run ", 1))}


def remove_irrelevant_steps(
    cluster: ClusterDefinition, trace: Trace, irrelevant_steps: Collection[IrrelevantStep]
) -> Trace:
    """Return `trace` without `irrelevant_steps`, except those that `cluster` requires.

    This runs after clustering and measuring, so a language model cannot change what recurs."""
    if not irrelevant_steps:
        return trace
    required_actions = cluster.required_actions
    relevant_steps = tuple(
        step
        for step in trace.steps
        if step.action in required_actions
        or IrrelevantStep(trace.episode.id, step.call_index, step.text) not in irrelevant_steps
    )
    return replace(trace, steps=relevant_steps) if 0 < len(relevant_steps) < len(trace.steps) else trace
