"""Selects the steps of an episode that a run of a procedure consists of, including its setup and its cleanup."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from graphsvc.analysis.actions import PATCH_PROGRAMS
from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.analysis.verdicts import has_error
from graphsvc.domain.memoization import memoize_weakly
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import ErrorKind, Step, StepKind
from graphsvc.recurrence.action_classes import is_version_control
from graphsvc.recurrence.models import ClusterKind, Trace
from graphsvc.recurrence.traces import is_repeatable
from graphsvc.skills.compiler.action_types import (
    find_reversal,
    get_label,
    is_check,
    matches_pair,
    matches_table,
)

MAX_SEARCH_DISTANCE = 200
"""The number of steps on each side of a trace that are searched for its setup and cleanup."""

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RESUME_OPTIONS = get_word_set("shell", "resume_options")


def is_successful(step: Step) -> bool:
    return step.outcome in (Outcome.OK, Outcome.UNKNOWN) and not has_error(step)


def is_auxiliary(step: Step) -> bool:
    """Return whether `step` is a shell command that waits or handles files. The recurrence map lists neither."""
    is_file_command = step.kind is StepKind.EDIT and step.action not in PATCH_PROGRAMS
    return step.command is not None and step.was_executed and (is_file_command or step.action == "sleep")


@memoize_weakly
def select_run_steps(trace: Trace) -> tuple[Step, ...]:
    """Return the steps that took effect, in order.

    A failed attempt is dropped, unless it only reported a finding, such as a failing test, and was not retried."""
    episode_steps = trace.episode.steps
    trace_keys = {(step.call_index, step.text) for step in trace.steps}
    steps = [
        step
        for step in trace.span
        if (step.call_index, step.text) in trace_keys
        or is_auxiliary(step)
        or (step.is_procedure_step and not is_repeatable(step))
    ]
    if trace.kind is ClusterKind.ROUTINE:
        before = episode_steps[max(trace.start - MAX_SEARCH_DISTANCE, 0) : trace.start][::-1]
        after = episode_steps[trace.stop : trace.stop + MAX_SEARCH_DISTANCE]
        setup = list(_find_related_steps(before, trace, is_before=True))[::-1]
        steps = [*setup, *steps, *_find_related_steps(after, trace, is_before=False)]
    steps = [step for step in steps if not (step.command and step.command.words[-1] in _RESUME_OPTIONS)]
    last_indexes = {step.action: index for index, step in enumerate(steps)}
    return tuple(
        step
        for index, step in enumerate(steps)
        if is_successful(step) or (step.error_kind is ErrorKind.FINDING and index == last_indexes[step.action])
    )


def _find_related_steps(steps: Sequence[Step], trace: Trace, *, is_before: bool) -> Iterator[Step]:
    """Yield those of `steps`, which lead away from `trace`, that set it up or reverse one of its steps.

    Each label is yielded once. The search ends at another run of one of the trace's state-changing actions."""
    adjacent_count = len(list(takewhile(lambda step: is_auxiliary(step) or step.kind is StepKind.NO_OP, steps)))
    labels = {get_label(step) for step in trace.steps}
    found_labels = set()
    for index, step in enumerate(steps):
        if index < adjacent_count and step.kind is not StepKind.NO_OP:
            yield step
        elif step.kind is StepKind.EXECUTE and is_successful(step) and not is_check(label := get_label(step)):
            is_setup = is_before and label not in labels and _is_setup(step, trace.steps, labels)
            if label not in found_labels and (is_setup or any(find_reversal(label, other) for other in labels)):
                found_labels.add(label)
                yield step
            if label in labels:
                return


def _is_setup(step: Step, later_steps: Sequence[Step], later_labels: Iterable[str]) -> bool:
    """Return whether `step` is a known prerequisite, starts the same `&&` chain, or creates a name or id in use."""
    label = get_label(step)
    if any(matches_pair("setups", label, other) for other in later_labels):
        return True
    if any(uuid in later.text for uuid in _UUID.findall(step.output_excerpt) for later in later_steps):
        return True
    if not step.command or (is_version_control(label) and label != "git worktree add"):
        return False
    names = {word for word in step.command.words[1:] if re.fullmatch(r"\w[\w./-]{3,}", word)} - set(label.split())
    is_used = any(not names.isdisjoint(later.command.words) for later in later_steps if later.command)
    return step.call_index == later_steps[0].call_index or (is_used and matches_table("creation", label))
