"""Finds the later call that had the same intent as a failed call and succeeded."""

import posixpath
import re
from collections.abc import Sequence

from graphsvc.domain.entities import EntityKind
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import Command, Diagnostic, FailureCategory, Step, StepKind
from graphsvc.pitfalls.differences import is_launcher_change, is_respelling
from graphsvc.pitfalls.executions import CODE_CATEGORIES, CONVENTIONS, Execution, Recovery
from graphsvc.pitfalls.features import get_syntax_text, is_environment_loader
from graphsvc.pitfalls.models import Feature, FeatureKind
from graphsvc.pitfalls.serving_policy import extract_tokens

MAX_CHANGED_RETRY_STEPS = 30
MAX_TOOL_RETRY_STEPS = 6
MAX_INTERVENING_ACTIONS = 3
MAX_ATTEMPTS = 4
MIN_OPERAND_OVERLAP = 0.3
MIN_ARGUMENT_OVERLAP = 0.5
MIN_PATH_SIMILARITY = 0.85

REJECTION_CATEGORIES = (FailureCategory.MISSING_PROGRAM, FailureCategory.SHELL, FailureCategory.ARGUMENT)
"""The command was rejected before it read any code, so an edit cannot have fixed it."""

_DENIAL = re.compile(
    r"(?i)not permitted|permission denied|access (?:is )?denied|read-only file system|sandbox|\bE(?:PERM|ACCES|ROFS)\b"
)
_CHECK_ACTION = re.compile(r"\b(?:(?:type)?check|\w*lint|\w*tests?|vet|clippy|mypy|pyright|jest|rspec)\b")
_FORMATTING_COMMAND = re.compile(r"\b(?:fix|format|\w*fmt|write)\b")


def find_recovery(failed: Execution, diagnostic: Diagnostic, later: Sequence[Execution]) -> Recovery | None:
    """`later` are the steps that followed `failed` in its session."""
    later = [
        other for other in later if other.origin is not failed.origin or other.step.call_index != failed.step.call_index
    ]
    if diagnostic.category is FailureCategory.PATH:
        retry = next(
            (other for other in later[:MAX_TOOL_RETRY_STEPS] if find_respelled_path(diagnostic.name, other)), None
        )
        if retry:
            return _build_recovery(failed, retry, later, is_unchanged=False)
    if failed.step.command:
        return _find_command_recovery(failed, diagnostic.category, later)
    retry = None if diagnostic.category is FailureCategory.PATH else _find_tool_retry(failed, later)
    return _build_recovery(failed, retry, later, is_unchanged=retry.step.text == failed.step.text) if retry else None


def find_respelled_path(missing_path: str, execution: Execution) -> str:
    """Return the sibling of `missing_path` with a nearly equal name that `execution` read, or an empty string."""
    step = execution.step
    if not execution.has_passed or step.kind is not StepKind.READ_LOCAL:
        return ""
    directory, name = posixpath.split(missing_path)
    for word in step.command.words[1:] if step.command else re.split(r"[ =]", step.text)[1:]:
        other_directory, other_name = posixpath.split(word.rstrip("/"))
        is_sibling = other_directory.endswith(directory) and abs(len(other_name) - len(name)) <= 2
        if is_sibling and other_name != name and is_respelling(name, other_name, MIN_PATH_SIMILARITY):
            return posixpath.join(directory, other_name)
    return ""


def _find_tool_retry(failed: Execution, later: Sequence[Execution]) -> Execution | None:
    """Return the next successful call on the same input, preferring the same tool."""
    inputs = _get_tool_inputs(failed.step)
    candidates = [
        other
        for other in later[:MAX_TOOL_RETRY_STEPS]
        if other.has_passed
        and not other.step.command
        and other.step.kind is failed.step.kind
        and (inputs & _get_tool_inputs(other.step) or (not inputs and other.step.action == failed.step.action))
    ]
    return min(candidates, key=lambda other: other.step.action != failed.step.action, default=None)


def _get_tool_inputs(step: Step) -> set[str]:
    """Return the paths and URLs among the arguments of a tool call."""
    return {word for word in re.split(r"[ =]", step.text) if "/" in word}


def _find_command_recovery(failed: Execution, category: FailureCategory, later: Sequence[Execution]) -> Recovery | None:
    is_about_code = category in CODE_CATEGORIES
    retries: list[tuple[float, Execution]] = []
    has_edit = False
    attempt_start = 0
    for index, other in enumerate(later):
        if other.step.command and _is_repetition(failed, other, is_about_code=is_about_code):
            if not retries and (other.has_passed if is_about_code else other.was_accepted):
                prerequisite = _find_prerequisite(failed, category, later[attempt_start:index])
                return _build_recovery(failed, other, later, is_unchanged=True, prerequisite=prerequisite)
            attempt_start = index + 1
        elif is_about_code or index >= MAX_CHANGED_RETRY_STEPS or (has_edit and category not in REJECTION_CATEGORIES):
            continue
        elif other.was_accepted and (similarity := _compute_similarity(failed, category, other)):
            retries.append((similarity, other))
        else:
            has_edit = has_edit or other.step.is_edit
    _, retry = max(retries[:MAX_ATTEMPTS], key=lambda scored: scored[0], default=(0, None))
    return _build_recovery(failed, retry, later, is_unchanged=False) if retry else None


def _is_repetition(failed: Execution, other: Execution, *, is_about_code: bool) -> bool:
    first, second = failed.step, other.step
    if not first.command or not second.command or first.action != second.action:
        return False
    if is_about_code:
        return first.command.words == second.command.words
    return (first.command.words, first.command.prefix, first.command.globs, first.directory) == (
        second.command.words,
        second.command.prefix,
        second.command.globs,
        second.directory,
    ) and not any(_has_rejected_syntax(failed, feature) for feature in failed.features - other.features)


def _has_rejected_syntax(failed: Execution, feature: Feature) -> bool:
    """Whether `feature` is a construct that the error mentions, so that its removal is a change."""
    return feature[1] is FeatureKind.SYNTAX and get_syntax_text(feature) in failed.step.diagnostics[0].message


def _find_prerequisite(failed: Execution, category: FailureCategory, between: Sequence[Execution]) -> Execution | None:
    """Return the last step with side effects before an unchanged retry, if it can explain the success."""
    # A denied command succeeds on a retry with more permissions.
    if _DENIAL.search(failed.step.error_output) or category is FailureCategory.POLICY:
        return None
    if any(other.step.is_edit for other in between) and category not in REJECTION_CATEGORIES:
        return None
    actions = [
        other
        for other in between
        if other.step.command and other.step.kind is StepKind.EXECUTE and other.step.outcome is Outcome.OK
    ]
    if not 0 < len({other.step.action for other in actions}) <= MAX_INTERVENING_ACTIONS:
        return None
    if category in CONVENTIONS:
        return next((other for other in reversed(actions) if _FORMATTING_COMMAND.search(other.step.text)), None)
    last = actions[-1]
    if last.step.command and is_environment_loader(last.step.command):
        return last
    is_new = last.step.action not in failed.earlier_actions and last.step.action != failed.step.action
    return last if is_new and not _CHECK_ACTION.search(last.step.action) else None


def _build_recovery(
    failed: Execution,
    retry: Execution,
    later: Sequence[Execution],
    *,
    is_unchanged: bool,
    prerequisite: Execution | None = None,
) -> Recovery:
    between = [other.step for other in later[: later.index(retry)]]
    edited_paths = {
        touch.entity.name
        for step in between
        if step.is_edit
        for touch in step.entity_accesses
        if touch.entity.kind is EntityKind.FILE
    }
    outputs = {failed.step.error_output, *(step.error_output for step in between)}
    output_tokens = frozenset(extract_tokens("\n".join(outputs)))
    return Recovery(retry, is_unchanged, prerequisite, tuple(sorted(edited_paths)), output_tokens)


def _compute_similarity(failed: Execution, category: FailureCategory, other: Execution) -> float:
    """Return how much of the input of `failed` is also the input of `other`, or 0 if their intents differ."""
    command, other_command = failed.step.command, other.step.command
    if not command or not other_command:
        return 0
    if is_launcher_change(command, other_command):
        return 1
    if other.step.action == failed.step.action:
        parts, other_parts = (
            _split_operands(command, failed.step.action),
            _split_operands(other_command, other.step.action),
        )
        shared_count = len(parts & other_parts)
        is_similar = shared_count >= MIN_OPERAND_OVERLAP * min(len(parts), len(other_parts)) and (
            other_parts or not parts
        )
        return (1 + shared_count) / (1 + len(parts | other_parts)) if is_similar else 0
    if category is FailureCategory.MISSING_PROGRAM or command.words[0] == other_command.words[0]:
        words = set(command.words[1:]).difference(failed.step.action.split())
        other_words = set(other_command.words[1:]).difference(other.step.action.split())
        overlap = len(words & other_words) / (len(words | other_words) or 1)
        return overlap / 2 if other.step.kind is failed.step.kind and overlap >= MIN_ARGUMENT_OVERLAP else 0
    return 0


def _split_operands(command: Command, action: str) -> set[str]:
    """Split the operands at `/` and `,`, because a fix often rearranges a path or a list."""
    operands = (word for word in command.words[1:] if not word.startswith("-"))
    return {part for word in operands for part in re.split("[/,]", word)} - {"", ".", *action.split()}
