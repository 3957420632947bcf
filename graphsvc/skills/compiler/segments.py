"""Splits a procedure into segments: consecutive steps that one script can run without a decision in between."""

from collections.abc import Sequence

from graphsvc.skills.compiler.action_types import matches_table
from graphsvc.skills.compiler.captures import collect_prompted_names
from graphsvc.skills.compiler.templates import StepTemplate


def split_into_segments(steps: Sequence[StepTemplate]) -> list[list[StepTemplate]]:
    """Each call has a new shell, so a scriptable segment starts with the earlier steps that load an environment."""
    segments: list[list[StepTemplate]] = []
    for index, step in enumerate(steps):
        if segments and _can_extend_segment(segments[-1], step):
            segments[-1].append(step)
        else:
            loaders = (earlier for earlier in steps[:index] if earlier.loads_environment and step.is_scriptable)
            segments.append([*loaders, step])
    return segments


def _can_extend_segment(segment: Sequence[StepTemplate], step: StepTemplate) -> bool:
    """The agent has to decide at an edit or a tool call, between reading and acting, and to choose a printed value."""
    last = segment[-1]
    if not (last.is_scriptable and step.is_scriptable):
        return False
    needs_review = (last.is_read_only or matches_table("preview", last.label)) and not step.is_read_only
    is_repeated = last.is_repeated or step.is_repeated
    return step.is_piped or not (needs_review or is_repeated or collect_prompted_names([*segment, step]))
