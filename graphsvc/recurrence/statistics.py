"""Computes what a cluster's runs cost in time, calls and tokens, and how much of that a skill could avoid."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise, takewhile

from msgspec import Struct

from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import INVOCATION_ERROR_KINDS, Step, StepKind
from graphsvc.recurrence.models import (
    ClusterDefinition,
    ClusterStatistics,
    RunMeasurement,
    Trace,
)
from graphsvc.recurrence.totals import compute_totals

MAX_EXPLORATORY_CALLS = 3
"""More calls than this between two steps are an investigation, which a skill cannot replace."""
MIN_PROSE_SPACES = 3
SAVING_SIGNIFICANT_DIGITS = 3


class Saving(Struct, gc=False):
    """What a skill could have avoided in one run."""

    seconds: float = 0.0
    calls: int = 0
    tokens: int = 0


def sum_active_seconds(steps: Sequence[Step]) -> float | None:
    """Return the deliberation and execution time of `steps`, or None if none of them has a timestamp."""
    has_timestamps = any(step.started_at is not None for step in steps)
    return sum(step.deliberation_seconds + step.execution_seconds for step in steps) if has_timestamps else None


def compute_active_seconds(trace: Trace) -> float | None:
    return sum_active_seconds(trace.span)


def count_tokens(trace: Trace) -> int:
    return sum(step.tokens for step in trace.span)


def find_step_indexes(trace: Trace, actions: Collection[str]) -> list[int]:
    """Return the indexes in `trace.episode.steps` of the executed steps of `trace` that have one of `actions`."""
    return [index for index, step in enumerate(trace.span, trace.start) if step.action in actions and step.was_executed]


def estimate_saving(steps: Sequence[Step], indexes: Sequence[int], owned_actions: Collection[str]) -> Saving:
    """Estimate what a skill would have avoided in the episode whose steps are `steps`.

    `indexes` are those of the steps that the skill runs, in ascending order.

    A skill avoids the deliberation between its steps, attempts that failed with an invocation error, and lookups of
    the correct invocation. It avoids neither the steps' execution time nor anything around an edit.

    If `owned_actions` is not empty, deliberation counts only from the first owned step to the last. The rest counts
    for the routines that own the other actions."""
    saving = Saving()
    step_by_action: dict[str, Step] = {}
    previous: Step | None = None
    owned_indexes = [
        index
        for index in indexes
        if not owned_actions or steps[index].action in owned_actions or not steps[index].is_procedure_step
    ] or [0]
    lookback_index = max(min(indexes, default=0) - MAX_EXPLORATORY_CALLS, 0) - 1
    for previous_index, index in pairwise([lookback_index, *indexes]):
        step, between = steps[index], steps[previous_index + 1 : index]
        if previous and _can_chain(previous, between, step) and _is_same_run(step, step_by_action.get(step.action)):
            # Reads next to a local read are part of the same inspection, not a search for the correct invocation.
            is_inspection = StepKind.READ_LOCAL in (previous.kind, step.kind)
            exploration = () if is_inspection else filter(_is_exploratory, between)
            avoided_steps = [other for other in (*exploration, step) if other.call_index != previous.call_index]
            # The agent must read the output of an inspection before it acts, with or without a skill.
            needs_deliberation = previous.kind is StepKind.READ_LOCAL and step.kind is not StepKind.READ_LOCAL
            if owned_indexes[0] < index <= owned_indexes[-1] and not needs_deliberation:
                saving.seconds += _compute_avoided_seconds(previous, avoided_steps, step)
        else:
            # A new run of the skill starts here, so only the failed attempts directly before it are avoided.
            step_by_action = {}
            failed_attempts = takewhile(_is_invocation_error, reversed(between))
            avoided_steps = [other for other in failed_attempts if other.call_index != step.call_index]
            saving.seconds += sum(other.deliberation_seconds + other.execution_seconds for other in avoided_steps)
        saving.calls += len({other.call_index for other in avoided_steps})
        saving.tokens += sum(other.tokens for other in avoided_steps)
        step_by_action[step.action] = previous = step
    return saving


def _is_exploratory(step: Step) -> bool:
    return step.kind is StepKind.READ_LOCAL or step.is_procedure_step


def _is_invocation_error(step: Step) -> bool:
    """Return whether `step` failed because of how it was invoked, as opposed to a problem that it found."""
    return step.is_procedure_step and step.error_kind in INVOCATION_ERROR_KINDS


def _can_chain(previous: Step, between: Sequence[Step], step: Step) -> bool:
    """Return whether one script could run `previous` and then `step`, without the steps in `between`."""
    extra_calls = {other.call_index for other in between} - {previous.call_index, step.call_index}
    other_work = (other for other in between if other.is_procedure_step and not _is_invocation_error(other))
    return (
        len(extra_calls) <= MAX_EXPLORATORY_CALLS
        and not any(other.is_edit for other in between)
        and all(other.kind is step.kind is StepKind.READ_REMOTE for other in other_work)
    )


def _is_same_run(step: Step, earlier: Step | None) -> bool:
    """Return False if `step` repeats `earlier`, the last step with its action, with other values after a success.

    That needs another run of the script. A second remote read of the same resource is only a retry."""
    if not earlier or earlier.outcome is Outcome.FAILED:
        return True
    if step.kind is StepKind.READ_REMOTE and step.command:
        return _get_read_target(step) in (None, _get_read_target(earlier))
    if earlier.command and step.command:
        return earlier.command.words == step.command.words
    return earlier.text == step.text


def _get_read_target(step: Step) -> str | None:
    """Return the first operand of the step's command, without its query string."""
    action_words = step.action.split()
    for previous_word, word in pairwise(step.command.words if step.command else ()):
        if not previous_word.startswith("-") and not word.startswith("-") and word not in action_words:
            return word.partition("?")[0]
    return None


def _compute_avoided_seconds(previous: Step, avoided_steps: Sequence[Step], step: Step) -> float:
    lookups = (other for other in avoided_steps if other.kind is StepKind.READ_LOCAL and other is not step)
    seconds = sum(lookup.execution_seconds for lookup in lookups)
    if not any(map(_contains_prose, avoided_steps)):
        seconds += sum(other.deliberation_seconds for other in avoided_steps)
    is_corrected_retry = (
        previous.outcome is Outcome.FAILED and previous.action == step.action and previous.text != step.text
    )
    if is_corrected_retry and avoided_steps:
        seconds += previous.execution_seconds
    return seconds


def _contains_prose(step: Step) -> bool:
    """Return whether an argument is prose, such as a commit message, which must be written with or without a skill."""
    words = step.command.words if step.command else (value for _, value in step.arguments)
    return step.kind is StepKind.EXECUTE and any(word.count(" ") >= MIN_PROSE_SPACES for word in words)


def measure_trace(cluster: ClusterDefinition, trace: Trace) -> RunMeasurement:
    """The saving is that of a skill that runs all the steps of `cluster` in one call."""
    indexes = find_step_indexes(trace, {step.action for step in cluster.steps})
    saving, span = estimate_saving(trace.episode.steps, indexes, cluster.timed_actions), trace.span
    return RunMeasurement(
        cluster_id=cluster.id,
        session_id=trace.episode.session_id,
        project=trace.episode.project,
        # The graph stores whole milliseconds, and a filter must select the same runs there.
        started_at=trace.started_at and round(trace.started_at, 3),
        verdict=trace.verdict,
        seconds=sum_active_seconds(span),
        tokens=count_tokens(trace),
        dollars=sum([step.dollars for step in span]),
        unpriced_tokens=sum([step.unpriced_tokens for step in span]),
        # Rounded, so that the histogram of a cluster's savings has a bounded size.
        avoidable_seconds=float(f"{saving.seconds:.{SAVING_SIGNIFICANT_DIGITS}g}"),
        avoidable_calls=saving.calls,
        avoidable_tokens=saving.tokens,
    )


def compute_statistics(cluster: ClusterDefinition, traces: Iterable[Trace]) -> ClusterStatistics:
    runs_by_root = defaultdict(list)
    for trace in traces:
        runs_by_root[trace.episode.root_id].append(measure_trace(cluster, trace))
    return compute_totals(runs_by_root.values())[cluster.id].compute_statistics()
