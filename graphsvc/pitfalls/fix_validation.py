"""The tests that a proposed fix must pass before it is served."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from graphsvc.analysis.outcomes import tokenize_error
from graphsvc.domain.steps import Command, FailureCategory
from graphsvc.pitfalls.command_fixes import propose_fix
from graphsvc.pitfalls.context_fixes import is_self_contained, propose_context_fixes
from graphsvc.pitfalls.differences import (
    Difference,
    compute_difference,
    has_same_intent,
    is_respelling,
    parse_command,
)
from graphsvc.pitfalls.executions import Failure, count_sessions
from graphsvc.pitfalls.models import FeatureKind, Fix, FixKind, Trigger
from graphsvc.pitfalls.rewriting import rewrite_command
from graphsvc.pitfalls.serving_policy import (
    contains_safeguard_option,
    extract_tokens,
    is_dictated,
    is_servable_command,
)
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.safety.dangerous_commands import is_unsafe
from graphsvc.safety.servable_text import is_servable_text

MAX_EXAMPLE_CHANGED_WORDS = 4
MAX_LAUNCHER_WORDS = 3
"""The length of a launcher without arguments of its own, together with its program: `uv run ruff`."""
MIN_RECOVERY_SHARE = 0.25
"""A change that few of the recoveries made is likelier to be a coincidence than the fix."""

_PROJECT_FIX_KINDS = (FixKind.EXAMPLE, FixKind.PREREQUISITE, FixKind.EXISTING_PATH, FixKind.DIRECTORY, FixKind.EDIT)
_SAFEGUARD_ARGUMENT = re.compile(
    r"(?i)force|danger|unsafe|sandbox|permission|skip|bypass|dry.?run|confirm|overwrite|verify"
)
_LAUNCH_KINDS = (FeatureKind.PROGRAM, FeatureKind.GLOB)


class FixSelection(NamedTuple):
    served: Fix | None = None
    withheld: Fix | None = None
    """Set only if no fix is served."""


def select_command_fix(trigger: Trigger, failures: Sequence[Failure]) -> FixSelection:
    """Select the best-supported change that removes `trigger` from the commands of `failures`."""
    if trigger.requires_earlier_action:
        return select_context_fix([failure for failure in failures if failure.prerequisite])
    groups: dict[Fix | Difference, dict[Failure, Fix]] = defaultdict(dict)
    for failure in failures:
        if (proposal := propose_fix(trigger, failure)) and (fix := _verify_fix(trigger, failure, proposal)):
            # Examples with different operands support each other if they made the same change.
            groups[_get_difference(failure) if fix.kind is FixKind.EXAMPLE else fix][failure] = fix
    return _select_fix(groups.values(), failures)


def select_context_fix(failures: Sequence[Failure]) -> FixSelection:
    """Select the best-supported fix of `failures` that does not rewrite a command."""
    groups: dict[Fix, dict[Failure, Fix]] = defaultdict(dict)
    for failure in failures:
        for fix in propose_context_fixes(failure):
            groups[fix][failure] = fix
    return _select_fix(groups.values(), failures)


def _select_fix(groups: Iterable[Mapping[Failure, Fix]], failures: Sequence[Failure]) -> FixSelection:
    """A fix is served if the recoveries that need no review corroborate it by themselves."""
    served: list[tuple[bool, int, int, Fix]] = []
    withheld: list[tuple[bool, int, int, Fix]] = []
    min_session_count = MIN_RECOVERY_SHARE * count_sessions(failure for failure in failures if failure.recovery)
    for group in (group for group in groups if count_sessions(group) >= min_session_count):
        printable = {failure: fix for failure, fix in group.items() if is_servable_text(f"{fix.text} {fix.target}")}
        unreviewed = {failure: fix for failure, fix in printable.items() if not _requires_review(failure, fix)}
        for ranking, evidence in ((served, unreviewed), (withheld, printable)):
            if _is_corroborated(evidence):
                fix = _set_projects(min(evidence.values(), key=lambda fix: (len(fix.text), fix)), evidence)
                ranking.append((fix.kind is FixKind.EXAMPLE, -count_sessions(evidence), len(fix.text), fix))
    if served:
        return FixSelection(served=min(served)[-1])
    return FixSelection(withheld=min(withheld)[-1] if withheld else None)


def _is_project_specific(fix: Fix) -> bool:
    """Whether `fix` may contain a project's own command, path, container, environment or option value."""
    if fix.kind is FixKind.REPLACE:
        return "/" in fix.text or len(fix.text.split()) > MAX_LAUNCHER_WORDS
    if fix.kind is FixKind.ADD:
        return fix.text.startswith("-") and "=" in fix.text
    return fix.kind in _PROJECT_FIX_KINDS


def _set_projects(fix: Fix, evidence: Mapping[Failure, Fix]) -> Fix:
    if not _is_project_specific(fix):
        return fix
    projects = {failure.execution.origin.scope.project for failure, other in evidence.items() if other == fix}
    return replace(fix, projects=tuple(sorted(projects)))


def _verify_fix(trigger: Trigger, failure: Failure, fix: Fix) -> Fix | None:
    """Return `fix` if it accounts for the whole difference, or else the successful command as an example."""
    retry = failure.changed_retry
    failed, succeeded = failure.execution.step.command, retry and retry.step.command
    if not retry or not failed or not succeeded or not has_same_intent(failed, succeeded):
        return None
    _, kind, word = trigger.feature
    if failure.execution.step.directory != retry.step.directory and kind not in _LAUNCH_KINDS:
        return None
    if kind is FeatureKind.OPERAND and fix.kind is FixKind.REPLACE and not is_respelling(word, fix.text):
        return None
    if _is_whole_difference(trigger, fix, failed, succeeded):
        return fix
    difference = compute_difference(failed, succeeded)
    is_small = 0 < len(difference.removed + difference.added) <= MAX_EXAMPLE_CHANGED_WORDS
    # A command that lacks an operand or several options may have succeeded only because it does less.
    removes_one_option = len(difference.removed) <= 1 and all(word.startswith("-") for word in difference.removed)
    is_example = is_small and (kind is FeatureKind.PROGRAM or removes_one_option) and is_self_contained(retry.step)
    has_absolute_path = any(word.startswith(("/", "~")) for word in succeeded.words)
    return Fix(FixKind.EXAMPLE, succeeded.text) if is_example and not has_absolute_path else None


def _is_whole_difference(trigger: Trigger, fix: Fix, failed: Command, succeeded: Command) -> bool:
    """Whether applying `fix` to `failed` gives `succeeded`."""
    difference = compute_difference(failed, succeeded)
    if trigger.feature[1] is FeatureKind.SYNTAX:
        return not difference.removed and not difference.added
    if fix.kind is FixKind.QUOTE:
        return any(glob in succeeded.words and glob not in succeeded.globs for glob in failed.globs)
    if fix.kind is FixKind.FEWER_OPERANDS:
        return not difference.added and not any(word.startswith("-") for word in difference.removed)
    if fix.kind is FixKind.PATH_FORM:
        removed_paths, added_paths = (
            [word for word in words if "/" in word and " " not in word]
            for words in (difference.removed, difference.added)
        )
        has_same_options = not any(word.startswith("-") for word in difference.removed + difference.added)
        return has_same_options and len(removed_paths) == len(added_paths) == 1
    if fix.kind is FixKind.ADD and trigger.missing_features[0][1] is FeatureKind.VARIABLE:
        return not difference.removed and len(difference.added) == 1
    rewritten = parse_command(rewrite_command(fix, trigger, failed) or "", failed.shell)
    expected = parse_command(succeeded.text, succeeded.shell)
    if not rewritten or not expected or set(succeeded.variables) - {*failed.variables, *rewritten.variables}:
        return False
    has_same_launcher = (rewritten.prefix, rewritten.words[0]) == (expected.prefix, expected.words[0])
    # The arguments have no effect on whether a program is found.
    if trigger.feature[1] is FeatureKind.PROGRAM and has_same_launcher:
        return True
    return compute_difference(rewritten, expected) == Difference((), ())


def _is_corroborated(group: Mapping[Failure, Fix]) -> bool:
    """Whether the change worked in `MIN_SESSIONS` root sessions, or in one whose error names the changed word."""
    return count_sessions(group) >= MIN_SESSIONS or any(
        _is_changed_word_in_error(failure, fix) for failure, fix in group.items()
    )


def _is_changed_word_in_error(failure: Failure, fix: Fix) -> bool:
    error, command, retry = failure.diagnostic.message, failure.execution.step.command, failure.changed_retry
    if not command:
        return bool(fix.target) and fix.target.rpartition("=")[2] in tokenize_error(error)
    if fix.kind is FixKind.QUOTE:
        return any(glob in error for glob in command.globs)
    if not retry or not retry.step.command or fix.kind is FixKind.EXISTING_PATH:
        return False
    difference = _get_difference(failure)
    changed_words = _split_values(difference.removed) ^ _split_values(difference.added)
    if fix.kind is FixKind.EXAMPLE:
        # An added operand that the error mentions, such as the current branch, is a value of that one session.
        changed_words -= {word for word in difference.added if not word.startswith("-")}
    if difference.added and not difference.removed and retry.step.command.prefix != command.prefix:
        changed_words.add(command.words[0])
    if command.words[1:2] == ("-m",) and "-m" in difference.removed:
        changed_words.update(command.words[2:3])
    return not changed_words.isdisjoint(tokenize_error(error))


def _requires_review(failure: Failure, fix: Fix) -> bool:
    """Whether the recovery from `failure` bypassed a safeguard or was dictated by an error output."""
    recovery, failed = failure.recovery, failure.execution.step
    if not recovery:
        return True
    step = (recovery.prerequisite or recovery.retry).step
    is_program_variant = fix.kind is FixKind.REPLACE and failed.command and fix.target == failed.command.words[0]
    if failure.diagnostic.category is FailureCategory.POLICY and not (is_program_variant and failed.was_executed):
        return True
    if fix.kind in (FixKind.EXAMPLE, FixKind.PREREQUISITE) and not is_servable_command(fix.text):
        return True
    added_text = fix.text if fix.kind is not FixKind.ADD or failed.command else ""
    if failed.command and step.command and fix.kind not in (FixKind.EDIT, FixKind.EXISTING_PATH, FixKind.DIRECTORY):
        difference = compute_difference(failed.command, step.command)
        if is_unsafe(" ".join((*step.command.prefix, step.text))):
            return True
        if not recovery.prerequisite and contains_safeguard_option(difference.removed):
            return True
        added_text = " ".join(difference.added)
    elif not failed.command and _SAFEGUARD_ARGUMENT.search(f"{fix.text} {fix.target}"):
        return True
    # An error that repeats the failed call's own words dictates nothing by that.
    added_tokens = extract_tokens(added_text) - extract_tokens(failed.text)
    is_new_action = recovery.prerequisite and step.action != failed.action
    return is_dictated(added_tokens, recovery.output_tokens, step.action if is_new_action else "")


def _get_difference(failure: Failure) -> Difference:
    failed, retry = failure.execution.step.command, failure.changed_retry
    return (
        compute_difference(failed, retry.step.command)
        if failed and retry and retry.step.command
        else Difference((), ())
    )


def _split_values(words: tuple[str, ...]) -> set[str]:
    return {part for word in words for part in re.split("[,=]", word)}
