"""Tests whether a procedure, given suitable parameter values, would run the same commands as a past run."""

import re
from collections.abc import Mapping, Sequence

from graphsvc.skills.compiler.expansions import STAR
from graphsvc.skills.compiler.invocations import DIRECTORY, Invocation
from graphsvc.skills.compiler.runs import Run
from graphsvc.skills.compiler.step_order import is_subsequence
from graphsvc.skills.compiler.templates import Argument, Placeholder, StepId, StepTemplate, Word

type Bindings = dict[str, tuple[str, ...] | None]
"""The value of each parameter within one run, or None for a parameter that is not given."""


def find_mismatch(steps: Sequence[StepTemplate], run: Run, invocations: Mapping[StepId, Invocation]) -> str:
    """Return why `steps` cannot reproduce `run`, as a clause, or an empty string if they can."""
    if run.omitted_label:
        return f"a run also needed `{run.omitted_label}`"
    if not is_subsequence(run.occurrences, (step.id for step in steps)):
        return "a run had other steps, or another order"
    bindings: Bindings = {}
    for step in steps:
        occurrence = run.occurrences.get(step.id)
        is_selectable = _bind(bindings, step.toggle, () if occurrence else None) if step.toggle else bool(occurrence)
        if not is_selectable or not run.occurrences:
            return f"a run had no `{step.label}`"
        if occurrence and not step.is_edit:
            if construct := invocations[step.id].unsupported_construct:
                return f"`{step.label}` {construct}"
            if occurrence.is_repeated > step.is_repeated or not matches_step(step, invocations[step.id], bindings):
                return f"`{step.label}` had other arguments"
    return ""


def matches_step(step: StepTemplate, invocation: Invocation, bindings: Bindings) -> bool:
    """Return whether `step` gives exactly the words of `invocation`, after expansion. Options may be in any order."""
    arguments = {argument.key: argument for argument in step.arguments}
    values = invocation.arguments
    if DIRECTORY in arguments and not arguments[DIRECTORY].is_optional:
        values = {DIRECTORY: (".",)} | values
    if invocation.unsupported_construct or invocation.head != step.head or not values.keys() <= arguments.keys():
        return False
    return all(_match_argument(argument, values.get(key), bindings) for key, argument in arguments.items())


def _bind(bindings: Bindings, name: str, values: tuple[str, ...] | None) -> bool:
    """Return False if `name` already has other values."""
    return bindings.setdefault(name, values) == values


def _match_argument(argument: Argument, values: tuple[str, ...] | None, bindings: Bindings) -> bool:
    if argument.parameter:
        if values is None:
            is_passable = argument.is_optional and not (argument.is_list and argument.default)
        else:
            is_passable = argument.is_list or (
                len(values) <= 1 and all(value and STAR not in value for value in values)
            )
        return is_passable and _bind(bindings, argument.parameter.name, values)
    if values is None or len(values) != len(argument.words):
        return False
    for word, value in zip(argument.words, values, strict=True):
        if not (match := re.fullmatch(_build_pattern(word), value, re.DOTALL)):
            return False
        names = (part.name for part in word if isinstance(part, Placeholder))
        groups = zip(names, match.groups(), strict=True)
        if not all(STAR not in group and _bind(bindings, name, (group,)) for name, group in groups):
            return False
    return True


def _build_pattern(word: Word) -> str:
    """Every placeholder but the last is in an atomic group with the text after it, which keeps matching linear."""
    pattern = ""
    for index, part in enumerate(word):
        if isinstance(part, Placeholder):
            pattern += "(?>(.+?)" if index < len(word) - 2 else "(.+?)"
        else:
            pattern += re.escape(part) + ")" * (0 < index < len(word) - 1)
    return pattern
