"""Reduces each trace to a sequence of steps that can be compared with the other traces of its cluster."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from graphsvc.analysis.lookup_tables import get_phrases
from graphsvc.domain.episodes import count_root_sessions
from graphsvc.domain.steps import Step, StepKind
from graphsvc.recurrence.models import EDIT_ACTION_PREFIX, MIN_SESSIONS, ClusterKind, Trace
from graphsvc.recurrence.traces import is_repeatable
from graphsvc.skills.compiler.action_types import find_reversal, get_label, is_check, matches_table
from graphsvc.skills.compiler.run_steps import is_auxiliary, select_run_steps
from graphsvc.skills.compiler.templates import StepId

MIN_STEP_SHARE = 0.15
"""The share of runs that must have a step for the procedure to include it."""
MIN_HABIT_SHARE = 0.7
"""The share of runs that must agree on an auxiliary command, or on a number of repetitions."""
MIN_REQUIRED_SHARE = 0.9
"""The share of runs that must have a step for it to be required."""
MAX_ROUND_LENGTH = 10

_NUMBER = re.compile(r"\bv?\d+(?:\.\d+)*\b")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|\w+")
_VARIADIC_ACTIONS = get_phrases("shell", "variadic_actions")


class Occurrence(Struct, frozen=True):
    label: str
    step: Step
    is_repeated: bool = False
    """Whether it stands for several consecutive steps with different arguments."""

    @property
    def is_edit(self) -> bool:
        return self.label.startswith(EDIT_ACTION_PREFIX)

    @property
    def is_idempotent(self) -> bool:
        """Whether repeating it, or omitting a repetition, leaves the outcome of the run unchanged."""
        is_read = self.step.kind in (StepKind.READ_LOCAL, StepKind.READ_REMOTE)
        return is_read or self.is_edit or is_check(self.label)


class Run(Struct, frozen=True, eq=False):
    trace: Trace
    occurrences: dict[StepId, Occurrence]
    """In order of execution."""
    omitted_label: str
    """A step that changed state, and that too few other runs have. The procedure cannot reproduce such a run."""


def build_runs(traces: Sequence[Trace], edit_label: str) -> list[Run]:
    """Return one run for each of `traces`. Every edit of a task gets the label `edit_label`."""
    sequences = _label_steps(traces, edit_label)
    form_counts = Counter(form for sequence in sequences for form in set(map(_get_form, sequence)))
    common_labels = _find_common_labels(traces, sequences, form_counts)
    filtered = [[item for item in sequence if item.label in common_labels] for sequence in sequences]
    reduced = [_merge_rounds(list(_merge_idempotent(sequence, form_counts, len(traces)))) for sequence in filtered]
    reduced = _drop_incidental_repeats(reduced)
    repeat_counts = Counter(pair for sequence in reduced for pair in set(_count_repeats(sequence)))
    fixed_repeats = {label for (label, _), count in repeat_counts.items() if count >= MIN_HABIT_SHARE * len(traces)}
    return [
        Run(trace, _assign_ids(_merge_repeats(steps, fixed_repeats)), _find_omitted_label(sequence, common_labels))
        for trace, sequence, steps in zip(traces, sequences, reduced, strict=True)
    ]


def is_common(traces: Sequence[Trace], run_count: int) -> bool:
    """Return whether `traces` are enough, out of `run_count`, for what they share to be part of the procedure."""
    session_count = count_root_sessions(trace.episode for trace in traces)
    return len(traces) >= MIN_STEP_SHARE * run_count and session_count >= MIN_SESSIONS


def _find_common_labels(
    traces: Sequence[Trace], sequences: Sequence[list[Occurrence]], form_counts: Counter[str]
) -> set[str]:
    """Return the labels that belong to the procedure.

    A standard check or read that only some runs have, each in its own form, is debugging: `go test ./a -run B`."""
    runs_by_label: dict[str, dict[Trace, None]] = defaultdict(dict)
    stable_counts: Counter[str] = Counter()
    for trace, sequence in zip(traces, sequences, strict=True):
        for item in sequence:
            runs_by_label[item.label][trace] = None
            is_standard = item.is_idempotent and matches_table("generic", item.label)
            count = form_counts[_get_form(item)] if is_standard else len(traces)
            stable_counts[item.label] = max(stable_counts[item.label], count)
    return {
        label
        for label, runs in runs_by_label.items()
        if is_common(list(runs), len(traces))
        and (2 * stable_counts[label] > len(runs) or len(runs) >= MIN_REQUIRED_SHARE * len(traces))
    }


def _label_steps(traces: Sequence[Trace], edit_label: str) -> list[list[Occurrence]]:
    """Label the steps of each trace. An auxiliary command that is specific to its run counts as an edit."""
    sequences = list(map(select_run_steps, traces))
    token_counts = Counter(
        token for steps in sequences for token in set().union(*map(_extract_tokens, filter(is_auxiliary, steps)))
    )

    def is_habitual(step: Step, steps: Sequence[Step]) -> bool:
        """Each of its tokens must be in most runs, be a number, or be used by another step."""
        rare = [key[1] for key in _extract_tokens(step) if token_counts[key] < MIN_HABIT_SHARE * len(traces)]
        other_text = " ".join(other.text for other in steps if other.is_procedure_step) if rare else ""
        return all(_NUMBER.fullmatch(token) or (len(token) > 1 and token in other_text) for token in rare)

    def label_steps(trace: Trace, steps: Sequence[Step]) -> Iterator[Occurrence]:
        for step in steps:
            if is_habitual(step, steps) if is_auxiliary(step) else step.kind is not StepKind.EDIT:
                yield Occurrence(get_label(step), step)
            elif step.is_edit and trace.kind is ClusterKind.TASK:
                yield Occurrence(edit_label, step)

    return [list(label_steps(trace, steps)) for trace, steps in zip(traces, sequences, strict=True)]


def _extract_tokens(step: Step) -> set[tuple[str, str]]:
    assert step.command
    text = " ".join((*step.command.words, *step.command.output_files, step.command.heredoc_text))
    return {(step.action, token) for token in _TOKEN.findall(text)}


def _get_form(occurrence: Occurrence) -> str:
    """Return the command with its directory and with its numbers masked."""
    return occurrence.label if occurrence.is_edit else _NUMBER.sub("0", _get_identity(occurrence))


def _get_identity(occurrence: Occurrence) -> str:
    """Return a string that is equal for two occurrences only if they do the same."""
    step = occurrence.step
    if occurrence.is_edit or not (command := step.command):
        return occurrence.label if occurrence.is_edit else step.text
    redirections = (*command.output_files, command.input_file, command.heredoc_text)
    return "\0".join((step.directory, *command.prefix, *command.words, *redirections))


def _merge_idempotent(sequence: list[Occurrence], form_counts: Counter[str], run_count: int) -> Iterator[Occurrence]:
    """Between two state-changing steps, keep one occurrence of each check, read and edit.

    That is the one in the most common form, and for a check one that follows an edit. A further form is kept if most
    runs have it too, and a check is kept once for each directory in which it ran."""
    for is_idempotent, group in groupby(sequence, lambda occurrence: occurrence.is_idempotent):
        items = list(group)
        if not is_idempotent:
            yield from items
            continue
        edit_index = next((index for index, item in enumerate(items) if item.is_edit), 0)
        scores = [
            (index >= edit_index or not is_check(item.label), form_counts[_get_form(item)])
            for index, item in enumerate(items)
        ]
        selected: dict[tuple[str, str], dict[str, int]] = {}
        for index in sorted(range(len(items)), key=scores.__getitem__, reverse=True):
            item = items[index]
            forms = selected.setdefault((item.label, "" if item.is_edit else item.step.directory), {})
            if not forms or scores[index][1] >= MIN_HABIT_SHARE * run_count:
                forms.setdefault(_get_form(item), index)
        yield from (items[index] for index in sorted(i for forms in selected.values() for i in forms.values()))


def _merge_rounds(sequence: list[Occurrence]) -> list[Occurrence]:
    """Drop a round of steps that repeats the previous one: exactly, or with the same labels after a further edit."""
    merged: list[Occurrence] = []
    for occurrence in sequence:
        merged.append(occurrence)
        for length in range(1, min(len(merged) // 2, MAX_ROUND_LENGTH) + 1):
            first, second = merged[-2 * length : -length], merged[-length:]
            if [item.label for item in first] == [item.label for item in second] and (
                first[0].is_edit or list(map(_get_identity, first)) == list(map(_get_identity, second))
            ):
                del merged[-length:]
                break
    return merged


def _drop_incidental_repeats(sequences: list[list[Occurrence]]) -> list[list[Occurrence]]:
    """Keep only the last time that a run repeats a check or a read in one directory, unless most runs repeat it."""
    counts = (Counter(item.label for item in sequence) for sequence in sequences)
    repeat_counts = Counter(label for run_counts in counts for label, count in run_counts.items() if count > 1)

    def drop_repeats(sequence: list[Occurrence]) -> Iterator[Occurrence]:
        last = {(item.label, item.step.directory): item for item in sequence}
        for item in sequence:
            is_needed = item.is_edit or not item.is_idempotent or last[item.label, item.step.directory] is item
            if is_needed or repeat_counts[item.label] >= MIN_HABIT_SHARE * len(sequences):
                yield item

    return [list(drop_repeats(sequence)) for sequence in sequences]


def _count_repeats(sequence: list[Occurrence]) -> Iterator[tuple[str, int]]:
    counts = ((label, len(list(group))) for label, group in groupby(item.label for item in sequence))
    return ((label, count) for label, count in counts if count > 1)


def _merge_repeats(sequence: list[Occurrence], fixed_repeats: set[str]) -> Iterator[Occurrence]:
    """Merge consecutive state-changing steps with one label, unless most runs repeat it the same number of times."""
    for label, group in groupby(sequence, lambda occurrence: occurrence.label):
        first, *others = group
        if others and label not in fixed_repeats and not first.is_idempotent:
            yield Occurrence(label, first.step, is_repeated=label not in _VARIADIC_ACTIONS)
        else:
            yield from (first, *others)


def _assign_ids(sequence: Iterator[Occurrence]) -> dict[StepId, Occurrence]:
    counts: Counter[str] = Counter()
    occurrences = {}
    for occurrence in sequence:
        occurrences[StepId(occurrence.label, counts[occurrence.label])] = occurrence
        counts[occurrence.label] += 1
    return occurrences


def _find_omitted_label(sequence: list[Occurrence], common_labels: set[str]) -> str:
    """Return a rare, state-changing step that precedes or reverses a common one. Inline code is exploration."""
    end = max((index for index, item in enumerate(sequence) if item.label in common_labels), default=0)
    for index, item in enumerate(sequence):
        is_rare_change = item.label not in common_labels and not item.is_idempotent and is_repeatable(item.step)
        if is_rare_change and (index < end or any(find_reversal(item.label, label) for label in common_labels)):
            return item.label
    return ""
