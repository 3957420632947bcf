"""Proposes the fixes that do not rewrite a command: an earlier step, a directory, a path, a tool's arguments, edits."""

from collections.abc import Iterator

from graphsvc.domain.steps import FailureCategory, Step
from graphsvc.pitfalls.differences import parse_command
from graphsvc.pitfalls.executions import Failure
from graphsvc.pitfalls.models import Fix, FixKind
from graphsvc.pitfalls.recoveries import find_respelled_path

MAX_EDITED_PATHS = 3
MAX_VALUE_LENGTH = 60


def propose_context_fixes(failure: Failure) -> Iterator[Fix]:
    recovery, step, category = failure.recovery, failure.execution.step, failure.diagnostic.category
    if not recovery:
        return
    retry = recovery.retry.step
    if recovery.prerequisite:
        prerequisite = recovery.prerequisite.step
        if is_self_contained(prerequisite) and prerequisite.directory in ("", step.directory):
            yield Fix(FixKind.PREREQUISITE, prerequisite.text)
    elif recovery.is_unchanged:
        # The edits between two runs of a check are the work in progress, and a rejected command read no file.
        is_fixable_by_edit = category in (FailureCategory.ENVIRONMENT, FailureCategory.OTHER)
        if is_fixable_by_edit and len(recovery.edited_paths) <= MAX_EDITED_PATHS:
            yield from (Fix(FixKind.EDIT, path) for path in recovery.edited_paths)
    elif category is FailureCategory.PATH and (path := find_respelled_path(failure.diagnostic.name, recovery.retry)):
        yield Fix(FixKind.EXISTING_PATH, path)
    elif step.command and retry.command:
        is_same_command = (step.command.words, step.command.prefix) == (retry.command.words, retry.command.prefix)
        if is_same_command and step.directory != retry.directory and not retry.directory.startswith(("/", "~", "$")):
            yield Fix(FixKind.DIRECTORY, retry.directory)
    elif retry.action != step.action:
        yield Fix(FixKind.OTHER_TOOL, retry.action)
    else:
        yield from _propose_argument_fix(step, retry)


def is_self_contained(step: Step) -> bool:
    """Whether the text of `step` is a command that depends on no variable or input from the rest of its line."""
    command = step.command
    if not command or command.heredoc_text or command.input_file or command.operator == "|" or "$" in command.text:
        return False
    parsed = parse_command(command.text, command.shell)
    return bool(parsed and (parsed.prefix, parsed.words) == (command.prefix, command.words))


def _propose_argument_fix(failed: Step, retry: Step) -> Iterator[Fix]:
    """Yield a fix if the retry only added arguments, only removed arguments, or changed one short value."""
    arguments, new_arguments = dict(failed.arguments), dict(retry.arguments)
    added, removed = sorted(new_arguments.keys() - arguments.keys()), sorted(arguments.keys() - new_arguments.keys())
    changed = [name for name in arguments.keys() & new_arguments.keys() if arguments[name] != new_arguments[name]]
    if added and not removed and not changed:
        yield Fix(FixKind.ADD, ", ".join(f"{name}=..." for name in added))
    elif removed and not added and not changed:
        yield Fix(FixKind.DROP, target=", ".join(removed))
    elif len(changed) == 1 and not added and not removed:
        (name,) = changed
        if max(len(arguments[name]), len(new_arguments[name])) <= MAX_VALUE_LENGTH:
            yield Fix(FixKind.REPLACE, f"{name}={new_arguments[name]}", f"{name}={arguments[name]}")
