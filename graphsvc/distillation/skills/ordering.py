"""Checks the order of a skill's commands against the runs, and finds an order that passes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.distillation.skills.runs import Run
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.skills.compiler.gate import find_order_errors

MAX_REORDERED_RUNS = 3


class MatchedCommand(Struct, frozen=True):
    """One simple command of a step."""

    step_index: int
    line: str
    """The whole command line of the step."""
    is_optional: bool
    label: str
    is_tool: bool
    indexes: dict[Run, list[int]]
    """The ascending indexes at which it succeeded in each run."""

    @property
    def session_count(self) -> int:
        return len({run.episode.root_id for run in self.indexes})


def count_ordered_commands(commands: Sequence[MatchedCommand], run: Run) -> int:
    """Return how many leading `commands` occur in `run` in this order."""
    position = -1
    for count, command in enumerate(commands):
        if (position := next((index for index in command.indexes.get(run, ()) if index > position), -1)) < 0:
            return count
    return len(commands)


def iterate_order_errors(commands: Sequence[MatchedCommand], run_names: Mapping[Run, str]) -> Iterator[str]:
    """`run_names` has every successful run, starting with those that the prompt shows."""
    labels = [command.label for command in commands]
    for first, second in combinations(commands, 2):
        runs = [run for run in run_names if run in first.indexes and run in second.indexes]
        forward_runs = [run for run in runs if first.indexes[run][0] <= second.indexes[run][-1]]
        # A command that the skill has twice, such as a second push, follows steps that it precedes in most runs.
        is_repeated = labels.count(first.label) > 1 or labels.count(second.label) > 1
        min_sessions = 1 if is_repeated or first.is_optional or second.is_optional else MIN_SESSIONS
        if len(runs) > 2 * len(forward_runs) and len({run.episode.root_id for run in forward_runs}) < min_sessions:
            example = next(run_names[run] for run in runs if run not in forward_runs)
            yield (
                f"`{second.line}` is only before `{first.line}` in {len(runs) - len(forward_runs)} of the "
                f"{len(runs)} runs that have both, such as {example}."
            )
    yield from find_order_errors(labels, labels)
    required = [command for command in commands if not command.is_optional]
    closest = max(run_names, key=lambda run: count_ordered_commands(required, run), default=None)
    if closest and (count := count_ordered_commands(required, closest)) < len(required):
        yield (
            f"No run has all required commands in this order; the closest, {run_names[closest]}, "
            f"lacks `{required[count].line}` at that point."
        )


def suggest_order(commands: Sequence[MatchedCommand], run_names: Mapping[Run, str]) -> str:
    """Return a sentence with an order of the steps that has no order error, keeping as many steps as possible."""
    steps = [list(group) for _, group in groupby(commands, lambda command: command.step_index)]
    runs = sorted(run_names, key=lambda run: -sum(run in command.indexes for command in commands))
    orders = (
        _reorder_steps(steps, run, occurrence, run_names) for run in runs[:MAX_REORDERED_RUNS] for occurrence in (0, -1)
    )
    if not (order := max(orders, key=len, default=[])):
        return "Follow one of the runs, and mark the steps that it lacks as `optional`."
    names = (f"steps[{step[0].step_index}]{' (optional)' * step[0].is_optional}" for step in order)
    omission = ", without the other commands" if len(order) < len(steps) else ""
    return f"This order would pass{omission}: {', '.join(names)}."


def _reorder_steps(
    steps: Sequence[list[MatchedCommand]], run: Run, occurrence: int, run_names: Mapping[Run, str]
) -> list[list[MatchedCommand]]:
    """Sort the required `steps` by their first (0) or last (-1) `occurrence` in `run`, and insert others as optional.

    Return an empty list if that order has an error."""

    def is_valid(order: Sequence[list[MatchedCommand]]) -> bool:
        return not any(iterate_order_errors([command for step in order for command in step], run_names))

    order = [step for step in steps if not step[0].is_optional and count_ordered_commands(step, run) == len(step)]
    order.sort(key=lambda step: step[0].indexes[run][occurrence])
    if not is_valid(order):
        return []
    for step in [step for step in steps if step not in order]:
        optional_step = [replace(command, is_optional=True) for command in step]
        original_index = sum(other[0].step_index < step[0].step_index for other in order)
        indexes = sorted((abs(index - original_index), index) for index in range(len(order) + 1))
        order = next(filter(is_valid, ([*order[:index], optional_step, *order[index:]] for _, index in indexes)), order)
    return order
