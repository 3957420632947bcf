"""Counts the fixed values of a command that an agent could not guess, such as a scheme or a directory."""

import re

from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.analysis.shell.wrappers import ASSIGNMENT
from graphsvc.recurrence.action_classes import is_general_purpose, is_version_control
from graphsvc.skills.compiler.action_types import ACTION_TABLES, is_check, matches_table
from graphsvc.skills.compiler.invocations import DIRECTORY, OPERANDS
from graphsvc.skills.compiler.templates import Argument, StepTemplate

_SCRIPT_EXTENSIONS = tuple(get_word_set("shell", "script_extensions"))
_COMMON_VALUE = re.compile(r"(?:\w+=)?(?:[\d.]+[a-z]{0,2}|true|false|auto|all|\./\.\.\.)")


def is_standard_action(label: str) -> bool:
    """Return whether an agent knows the action `label` in any project."""
    return is_version_control(label) or is_general_purpose(label) or matches_table("generic", label)


def can_have_settings(label: str) -> bool:
    """Of the standard actions, only a check is configured by the project. The others' values belong to one task."""
    return is_check(label) or not is_standard_action(label)


def count_settings(step: StepTemplate) -> int:
    """Count the settings that the shell command `step` passes by default. A script or a namespaced task is one too."""
    if not step.head or not can_have_settings(step.label):
        return 0
    has_project_name = ":" in step.label or step.label.endswith(_SCRIPT_EXTENSIONS)
    return has_project_name + sum(
        _is_setting(step, argument, value)
        for argument in step.arguments
        if argument.is_usual
        for value in _list_fixed_values(argument)
    )


def _list_fixed_values(argument: Argument) -> list[str]:
    literals = [word[0] for word in argument.words if len(word) == 1 and isinstance(word[0], str)]
    return [argument.default] if argument.default else literals


def _is_setting(step: StepTemplate, argument: Argument, value: str) -> bool:
    """An operand selects what one task works on, so it counts only if it is an assignment, as in `make STAGE=qa`."""
    key = argument.key
    if _COMMON_VALUE.fullmatch(value) or key.option in ACTION_TABLES["incidental_options"]:
        return False
    if key.is_head:
        return value != step.head[int(key.separator)]
    if key == OPERANDS:
        return bool(ASSIGNMENT.match(value))
    return key == DIRECTORY or bool(key.option)
