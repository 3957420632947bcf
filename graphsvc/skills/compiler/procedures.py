"""Builds one parameterized procedure from the successful runs of a cluster, and back-tests it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.analysis.outcomes import is_status_query
from graphsvc.recurrence.action_classes import is_version_control
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.skills.compiler.action_types import find_reversal
from graphsvc.skills.compiler.alignment import Invocations, align_step, build_variant_invocation, count_sessions
from graphsvc.skills.compiler.backtest import find_mismatch, matches_step
from graphsvc.skills.compiler.captures import assign_captures
from graphsvc.skills.compiler.expansions import is_literal
from graphsvc.skills.compiler.line_context import find_pipe_source, parse_step
from graphsvc.skills.compiler.parameters import assign_parameter_names
from graphsvc.skills.compiler.runs import MIN_STEP_SHARE, Run
from graphsvc.skills.compiler.step_order import is_subsequence
from graphsvc.skills.compiler.templates import StepId, StepTemplate
from graphsvc.skills.models import Reproduction

FOLD_COUNT = 8
MIN_RUNS_FOR_SUCCESS_MESSAGE = 3

_PHRASE = re.compile(r"[A-Za-z][A-Za-z :!.]{3,40}[A-Za-z]")
_SUCCESS_PREFIX = re.compile(
    r"(?i).*?\b(?:pass|ok\b|success|complete|done|finished|created|deployed|published|healthy)\w*"
)


class SuccessMessage(Struct, frozen=True):
    """A phrase that every successful run printed."""

    text: str
    sources: frozenset[StepId]
    """The steps that shared a call, so that any of them may have printed `text`."""


class CommandSet(Struct, frozen=True, array_like=True):
    """The commands of a procedure, each as its label and its leading words."""

    all_commands: tuple[tuple[str, ...], ...]
    default_commands: tuple[tuple[str, ...], ...]
    projects: tuple[str, ...]

    def includes(self, other: CommandSet) -> bool:
        """Return whether this procedure has every default command of `other`, and was seen in all of its projects."""
        return set(other.default_commands) <= set(self.all_commands) and set(other.projects) <= set(self.projects)


class Procedure(Struct, frozen=True, eq=False):
    steps: tuple[StepTemplate, ...]
    reproduction: Reproduction
    mismatch: str
    """The most common reason why a run was not reproduced."""
    success_message: SuccessMessage | None
    projects: frozenset[str]
    """The projects that have a run with all of the default steps."""

    @property
    def default_steps(self) -> list[StepTemplate]:
        return [step for step in self.steps if step.is_default]

    @property
    def commands(self) -> CommandSet:
        return CommandSet(
            tuple(sorted(set(map(_get_command, self.steps)))),
            tuple(sorted({_get_command(step) for step in self.default_steps if not step.is_edit})),
            tuple(sorted(self.projects)),
        )


def _get_command(step: StepTemplate) -> tuple[str, ...]:
    return step.label, *(word or "" for word in step.head)


def build_procedure(order: Sequence[StepTemplate], runs: Sequence[Run]) -> Procedure:
    """Add arguments to the steps of `order`. A step whose runs do not agree on a program is left out."""
    runs_by_step = {step.id: {i: run for i, run in enumerate(runs) if step.id in run.occurrences} for step in order}
    pipes = _find_pipes(order, runs_by_step)
    order = [_add_behavior(order, index, runs_by_step[step.id], pipes) for index, step in enumerate(order)]
    invocations = {
        step.id: parse_step(
            runs_by_step[step.id], step.id, is_piped=step.is_piped, feeds_pipe=step.id in pipes.values()
        )
        for step in order
        if not step.is_edit
    }
    ordered = {index for index, run in enumerate(runs) if is_subsequence(run.occurrences, (step.id for step in order))}
    steps = _align_steps(order, invocations, ordered)
    assign_captures(steps, invocations)
    reproduction, mismatch = _run_backtest(order, runs, invocations, ordered)
    default_ids = {step.id for step in order if step.is_default}
    projects = frozenset(run.trace.episode.project for run in runs if run.occurrences.keys() >= default_ids)
    return Procedure(tuple(steps), reproduction, mismatch, _find_success_message(steps, invocations), projects)


def _find_pipes(order: Sequence[StepTemplate], runs: Mapping[StepId, Mapping[int, Run]]) -> dict[StepId, StepId]:
    """Map each step that always reads the previous step's output to that step. A longer pipeline is not followed."""
    pipes: dict[StepId, StepId] = {}
    for first, second in pairwise(order):
        if not (first.toggle or second.toggle or first.id in pipes) and all(
            first.id in run.occurrences and find_pipe_source(run, second.id) is run.occurrences[first.id].step
            for run in runs[second.id].values()
        ):
            pipes[second.id] = first.id
    return pipes


def _add_behavior(
    order: Sequence[StepTemplate], index: int, runs: Mapping[int, Run], pipes: Mapping[StepId, StepId]
) -> StepTemplate:
    """Set how the step at `index` of `order` is run: piped, repeated, ignoring a failure, or by the agent."""
    step = order[index]
    occurrences = [run.occurrences[step.id] for run in runs.values()]
    ignored_count = sum(bool(item.step.command and item.step.command.ignores_failure) for item in occurrences)
    # The exit status of a status query describes its subject, which the edit that follows is there to fix.
    is_report = is_status_query(step.label.split()) and any(later.is_edit for later in order[index:])
    return replace(
        step,
        is_piped=step.id in pipes,
        is_repeated=sum(item.is_repeated for item in occurrences) >= max(MIN_STEP_SHARE * len(runs), MIN_SESSIONS),
        ignores_failure=is_report or 2 * ignored_count > len(runs),
        manual_note=_format_restore_note(order, index),
    )


def _format_restore_note(order: Sequence[StepTemplate], index: int) -> str:
    """A script stops at a failure, so it cannot be relied on to restore what an earlier step suspended."""
    for earlier_index, earlier in enumerate(order[:index]):
        reversal = find_reversal(earlier.label, order[index].label)
        if reversal and reversal.suspending == earlier.label:
            if is_version_control(earlier.label):
                return f"if {earlier.label} saved anything, even if a step after that failed"
            if earlier_index < index - 1:
                return f"even if a step after {earlier.label} failed"
    return ""


def _align_steps(
    order: Sequence[StepTemplate],
    invocations: Mapping[StepId, Invocations],
    indexes: set[int],
    *,
    is_fold: bool = False,
) -> list[StepTemplate]:
    """Infer the arguments from the runs in `indexes`. With `is_fold`, one session is enough to infer them from."""
    steps = []
    for step in order:
        selected = {index: item for index, item in invocations.get(step.id, {}).items() if index in indexes}
        if is_fold and count_sessions(selected) == 1:
            selected |= {-1 - index: build_variant_invocation(invocation) for index, invocation in selected.items()}
        if aligned := step if step.is_edit else align_step(step, selected):
            steps.append(aligned)
    assign_parameter_names(steps)
    return steps


def _run_backtest(
    order: Sequence[StepTemplate], runs: Sequence[Run], invocations: Mapping[StepId, Invocations], ordered: set[int]
) -> tuple[Reproduction, str]:
    """Test each run against arguments inferred without it, from the runs in `ordered`. Also return the most common
    mismatch."""
    required_ids = {step.id for step in order if step.is_default and not step.is_edit}
    mismatches: Counter[str] = Counter()
    step_matches: list[bool] = []
    for fold in range(min(FOLD_COUNT, len(runs))):
        steps = _align_steps(order, invocations, {i for i in ordered if i % FOLD_COUNT != fold}, is_fold=True)
        steps_by_id = {step.id: step for step in steps}
        for index in range(fold, len(runs), FOLD_COUNT):
            parsed = {step_id: by_run[index] for step_id, by_run in invocations.items() if index in by_run}
            unaligned = [step_id.label for step_id in parsed if step_id not in steps_by_id]
            mismatch = f"`{unaligned[0]}` ran in a form that no other session had" if unaligned else ""
            mismatches[mismatch or find_mismatch(steps, runs[index], parsed)] += 1
            step_matches += (
                step_id in steps_by_id and matches_step(steps_by_id[step_id], parsed[step_id], {})
                for step_id in required_ids & parsed.keys()
            )
    reproduction = Reproduction(len(runs), mismatches.pop("", 0), len(step_matches), sum(step_matches))
    return reproduction, max(mismatches, key=mismatches.__getitem__, default="")


def _find_success_message(
    steps: Sequence[StepTemplate], invocations: Mapping[StepId, Invocations]
) -> SuccessMessage | None:
    """Return a phrase of success that the last possible required step printed in every run."""
    for step in reversed(steps):
        if not step.is_scriptable or step.is_read_only or step.loads_environment or step.toggle:
            continue
        runs = invocations[step.id]
        phrases = set.intersection(*(set(_PHRASE.findall(invocation.output)) for invocation in runs.values()))
        phrases = {match[0] for phrase in phrases if is_literal(phrase) and (match := _SUCCESS_PREFIX.match(phrase))}
        sources = [
            other
            for other in steps
            if any(
                i in runs and item.step.call_index == runs[i].step.call_index
                for i, item in invocations.get(other.id, {}).items()
            )
        ]
        if phrases and len(runs) >= MIN_RUNS_FOR_SUCCESS_MESSAGE and not any(other.toggle for other in sources):
            return SuccessMessage(min(sorted(phrases), key=len), frozenset(other.id for other in sources))
    return None
