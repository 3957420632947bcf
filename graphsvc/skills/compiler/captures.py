"""Finds the parameter values that an earlier step prints, and how to extract each from that step's output."""

import os
import re
from collections.abc import Mapping, Sequence

from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.skills.compiler.expansions import is_literal
from graphsvc.skills.compiler.invocations import Invocation
from graphsvc.skills.compiler.templates import Capture, Placeholder, StepId, StepTemplate

MIN_PREFIX_LENGTH, MAX_PREFIX_LENGTH = 3, 24
CAPTURED_VALUE = r"[A-Za-z0-9._/-]+"
"""Valid both in Python and in Bash."""

_IDENTIFIER = re.compile(r"(?=.*\d)[\w-]{2,80}")


def assign_captures(steps: Sequence[StepTemplate], invocations: Mapping[StepId, Mapping[int, Invocation]]) -> None:
    """Set `captures` or `printed_by` on the first placeholder of each required, single-valued parameter."""
    seen_names: set[str] = set()
    for index, step in enumerate(steps):
        sources = {other.id: invocations[other.id] for other in reversed(steps[:index]) if other.is_scriptable}
        for argument, placeholder in step.placeholders:
            if not (argument.is_list or argument.is_optional or placeholder.name in seen_names):
                placeholder.captures = tuple(
                    filter(None, (_infer_capture(placeholder, *item) for item in sources.items()))
                )
                if not placeholder.captures:
                    placeholder.printed_by = tuple(
                        key for key, runs in sources.items() if _is_printed(placeholder, runs)
                    )
            seen_names.add(placeholder.name)


def collect_captures(steps: Sequence[StepTemplate]) -> dict[str, list[Capture]]:
    """Return, by parameter name, the captures whose source is one of `steps`."""
    step_ids = {step.id for step in steps}
    return {
        placeholder.name: captures
        for step in steps
        for _, placeholder in step.placeholders
        if (captures := [capture for capture in placeholder.captures if capture.source in step_ids])
    }


def collect_prompted_names(steps: Sequence[StepTemplate]) -> set[str]:
    """Return the parameters that the caller has to choose from the output of one of `steps`."""
    step_ids = {step.id for step in steps}
    return {item.name for step in steps for _, item in step.placeholders if not step_ids.isdisjoint(item.printed_by)}


def _infer_capture(placeholder: Placeholder, source: StepId, runs: Mapping[int, Invocation]) -> Capture | None:
    """Return a capture that extracts the right value in every run that has `source`."""
    samples = [(runs[index], values[0]) for index, values in placeholder.values.items() if index in runs]
    if samples and all(value == f"$({invocation.step.text})" for invocation, value in samples):
        return Capture(source)
    if len({value for _, value in samples}) < MIN_SESSIONS or not all(v and v in item.output for item, v in samples):
        return None
    reversed_prefixes = [item.output.partition(value)[0].rpartition("\n")[2][::-1] for item, value in samples]
    prefix = os.path.commonprefix(reversed_prefixes)[:MAX_PREFIX_LENGTH][::-1]  # noqa: RUF071
    if len(prefix.strip()) < MIN_PREFIX_LENGTH or not prefix.isprintable() or not is_literal(prefix):
        prefix = ""
    pattern = re.compile(f"{re.escape(prefix)}({CAPTURED_VALUE})" if prefix else f"^({CAPTURED_VALUE})$")
    is_correct = all((match := pattern.search(item.output.strip())) and match[1] == value for item, value in samples)
    return Capture(source, prefix) if is_correct else None


def _is_printed(placeholder: Placeholder, runs: Mapping[int, Invocation]) -> bool:
    """Return whether most values are identifiers that `runs` printed without having been given them."""
    count = sum(
        bool(_IDENTIFIER.fullmatch(value)) and value in runs[index].output and value not in runs[index].step.text
        for index, (value, *_) in placeholder.values.items()
        if index in runs
    )
    return 2 * count > len(placeholder.values)
