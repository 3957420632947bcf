"""Merges runs into one sequence of steps. Its default steps are, in order, exactly those of some real runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from graphsvc.domain.ids import compute_content_id
from graphsvc.recurrence.models import EDIT_ACTION_PREFIX, MIN_SESSIONS, is_recurring
from graphsvc.recurrence.traces import build_canonical_actions
from graphsvc.skills.compiler.action_types import BRANCH_SUFFIX
from graphsvc.skills.compiler.parameters import build_slug
from graphsvc.skills.compiler.runs import MIN_REQUIRED_SHARE, Run, is_common
from graphsvc.skills.compiler.templates import StepId, StepTemplate


def build_step_order(runs: Sequence[Run]) -> list[StepTemplate]:
    """Return the procedure's steps, without arguments. It is empty if no sequence occurs in two root sessions."""
    runs_by_sequence: dict[tuple[StepId, ...], list[Run]] = defaultdict(list)
    runs_by_step: dict[StepId, list[Run]] = defaultdict(list)
    for run in runs:
        runs_by_sequence[tuple(run.occurrences)].append(run)
        for step_id in run.occurrences:
            runs_by_step[step_id].append(run)
    sequences = sorted(runs_by_sequence, key=lambda sequence: -len(runs_by_sequence[sequence]))

    canonical = build_canonical_actions(step_id.label for step_id in runs_by_step)
    variant_counts = Counter(key for run in runs for key in {(canonical[label], n) for label, n in run.occurrences})

    def score_sequence(sequence: Sequence[StepId]) -> tuple[bool, float]:
        """Prefer a sequence that creates a branch, and then the one closest to the steps that most runs have.

        Variants of a step, such as `test` and `test:ci`, count as one step."""
        keys = {(canonical[label], ordinal) for label, ordinal in sequence}
        creates_branch = any(step_id.label.endswith(BRANCH_SUFFIX) for step_id in sequence)
        return creates_branch, sum(variant_counts[key] for key in keys) - len(sequence) * len(runs) / 2

    recurring = (sequence for sequence in sequences if is_recurring(run.trace for run in runs_by_sequence[sequence]))
    default = max((sequence for sequence in recurring if sequence), key=score_sequence, default=())
    projects = {run.trace.episode.project for run in runs_by_sequence[default]}
    common_ids = {
        step_id
        for step_id, group in runs_by_step.items()
        if is_common([run.trace for run in group], len(runs))
        and any(run.trace.episode.project in projects for run in group)
    }
    order = list(default)
    for sequence in sequences if default else ():
        new_ids = set(sequence).difference(order)
        if new_ids <= common_ids and is_subsequence((key for key in sequence if key not in new_ids), order):
            _insert_steps(order, sequence)
    return _assign_toggles(order, default, [run for run in runs if is_subsequence(run.occurrences, order)])


def is_subsequence(step_ids: Iterable[StepId], order: Iterable[StepId]) -> bool:
    remaining = iter(order)
    return all(step_id in remaining for step_id in step_ids)


def _insert_steps(order: list[StepId], sequence: Sequence[StepId]) -> None:
    """Insert each step of `sequence` that `order` lacks directly before its successor in `sequence`."""
    index = len(order)
    for step_id in reversed(sequence):
        if step_id in order:
            index = order.index(step_id)
        else:
            order.insert(index, step_id)


def _assign_toggles(order: list[StepId], default: Sequence[StepId], runs: Sequence[Run]) -> list[StepTemplate]:
    """Steps that are always in the same runs, such as a downgrade and the upgrade after it, share one toggle."""
    run_sets = {key: frozenset(run for run in runs if key in run.occurrences) for key in order}
    toggles: dict[frozenset[Run], str] = {}
    for step_id, run_set in run_sets.items():
        is_skipped = len(run_set) <= min(MIN_REQUIRED_SHARE * len(runs), len(runs) - MIN_SESSIONS)
        if is_skipped or step_id not in default:
            toggles.setdefault(run_set, _format_toggle(step_id, is_default=step_id in default))
    canonical = build_canonical_actions(step_id.label for step_id in order)
    toggle_sizes = Counter(run_sets.values())

    def find_replaced_toggle(index: int) -> str:
        """Find a default step that no run has together with this one: a variant of it, or its neighbour."""
        step_id = order[index]
        for other in default if step_id not in default else ():
            is_related = canonical[other.label] == canonical[step_id.label] or abs(order.index(other) - index) == 1
            is_exclusive = run_sets[other].isdisjoint(run_sets[step_id]) and toggle_sizes[run_sets[other]] == 1
            if is_related and is_exclusive and not other.label.startswith(EDIT_ACTION_PREFIX):
                return toggles.get(run_sets[other], "")
        return ""

    return [
        StepTemplate(
            step_id,
            toggle=toggles.get(run_sets[step_id], ""),
            is_default=step_id in default,
            replaces=find_replaced_toggle(index),
        )
        for index, step_id in enumerate(order)
    ]


def _format_toggle(step_id: StepId, *, is_default: bool) -> str:
    """A label that is not ASCII may leave nothing in a slug, so it gets a hash."""
    label, ordinal = step_id
    suffix = "" if label.isascii() else compute_content_id(label)[:4]
    name = "branch" if label.endswith(BRANCH_SUFFIX) and is_default else build_slug(label, 40)
    return build_slug(f"{'without' if is_default else 'with'} {name} {suffix} {ordinal + 1 if ordinal else ''}", 60)
