"""Selects the triggers that predict the failures of one group."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from itertools import chain
from typing import Protocol

from graphsvc.analysis.error_lines import matches_pattern
from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import FailureCategory, Step, StepKind
from graphsvc.pitfalls.candidate_triggers import Candidate
from graphsvc.pitfalls.conditions import infer_conditions
from graphsvc.pitfalls.executions import Failure, count_calls, count_sessions
from graphsvc.pitfalls.fix_validation import select_command_fix, select_context_fix
from graphsvc.pitfalls.models import FeatureKind, Predictor, Scope, Trigger
from graphsvc.pitfalls.recoveries import REJECTION_CATEGORIES
from graphsvc.pitfalls.scope_inference import Observation, ScopeEvidence, infer_scopes
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.safety.servable_text import is_servable_text

MAX_PREDICTORS = 20

_PARSED_KINDS = (FeatureKind.SUBCOMMAND, FeatureKind.FLAG, FeatureKind.VALUE)
# The options of a program under development change from one session to the next.
_PROJECT_PROGRAM = re.compile(r"\.| run\b(?! \w+$)|^(?:npm|pnpm|yarn|bun) run\b")
_PROJECT_DEPENDENCY = re.compile(r"test|lint|^(?:jest|mocha|rspec|mypy|tsc|prettier)$")
_LAUNCHERS = get_word_set("shell", "environment_runners") | {"npx", "bunx"}
_SHELL_KINDS = (FeatureKind.PROGRAM, FeatureKind.GLOB, FeatureKind.SYNTAX)


def _is_servable(trigger: Trigger) -> bool:
    return is_servable_text(
        " ".join(part for feature in (trigger.feature, *trigger.missing_features) for part in feature)
    )


def _is_decisive(trigger: Trigger, failure: Failure) -> bool:
    """Whether the one `failure`, whose error names `trigger`, shows that the trigger will fail again."""
    step, kind, retry = failure.execution.step, trigger.feature[1], failure.changed_retry
    if kind is FeatureKind.GLOB:
        return True
    if kind is FeatureKind.PATH:
        # Unless the retry used a path of another form, only that resource may be missing.
        return retry is not None and any(other[1] is kind for other in retry.features - failure.execution.features)
    if kind in _PARSED_KINDS and trigger.feature in failure.cause.features and not _is_project_program(step):
        return True
    if trigger.missing_features:
        return kind is FeatureKind.OPERAND
    if kind is FeatureKind.OPERAND_COUNT:
        return bool(retry)
    return failure.diagnostic.category in REJECTION_CATEGORIES and bool(select_command_fix(trigger, [failure]).served)


def _is_project_program(step: Step) -> bool:
    return not step.command or "/" in step.command.words[0] or bool(_PROJECT_PROGRAM.search(step.action))


def _is_installed_program_error(failure: Failure) -> bool:
    """Whether a program that is the same in every project rejected its arguments.

    The version and the plugins of a test runner, a linter or a program that a launcher selects belong to the project.
    """
    step = failure.execution.step
    is_project_dependency = _PROJECT_DEPENDENCY.search(step.action.partition(" ")[0]) or (
        step.command and not _LAUNCHERS.isdisjoint(step.command.wrappers)
    )
    return failure.diagnostic.category is FailureCategory.ARGUMENT and not (
        is_project_dependency or _is_project_program(step)
    )


def _is_system_utility_error(failure: Failure) -> bool:
    """The options of utilities such as `cat` and `sed` differ between operating systems."""
    step = failure.execution.step
    is_utility = step.kind in (StepKind.READ_LOCAL, StepKind.EDIT) and " " not in step.action
    return is_utility and failure.diagnostic.category is not FailureCategory.POLICY


def _is_state_error(failure: Failure) -> bool:
    """Whether the error reports a state that changes between calls, such as a dirty work tree."""
    diagnostic = failure.diagnostic
    return diagnostic.category not in REJECTION_CATEGORIES and any(
        matches_pattern("mutable_state", message) for message in (diagnostic.message, *diagnostic.other_messages)
    )


def _is_flagged(failure: Failure) -> bool:
    """Whether the error is attributed to this command alone, or the command was denied."""
    return failure.execution.is_attributed and failure.execution.step.outcome is not Outcome.OK


class SuccessHistory(Protocol):
    def list_observations(self, trigger: Trigger, failures: Sequence[Failure]) -> list[Observation]:
        """Merge `failures`, which match `trigger`, with its successes, in time order."""

    def list_working_scopes(self, trigger: Trigger) -> list[Scope]:
        """Return every scope in which a command that matches `trigger` was accepted."""


class _Support(Enum):
    """Whether failures show that the call, and not a state that may have changed since, is their cause."""

    NONE = auto()
    UNLESS_SUCCEEDED = auto()
    """The error does not single out the feature, so it must have no record of success."""
    FULL = auto()


def list_supported_candidates(candidates: Mapping[Failure, Sequence[Candidate]]) -> dict[Candidate, bool]:
    """Return the candidates that the failures support, each with whether a record of success disproves it."""
    explained = _index_by_trigger(candidates)
    supports = {
        candidate: _get_support(candidate, explained[candidate.trigger])
        for candidate in set(chain.from_iterable(candidates.values()))
    }
    return {
        candidate: support is _Support.UNLESS_SUCCEEDED
        for candidate, support in supports.items()
        if support is not _Support.NONE
    }


def find_predictors(
    candidates: Mapping[Failure, Sequence[Candidate]], supported: Mapping[Candidate, bool], history: SuccessHistory
) -> list[Predictor]:
    """Return the first confirmed candidate of each failure, those that cover most sessions first.

    `supported` is the result of `list_supported_candidates`. `history` is asked only about its triggers."""
    evidence = _Evidence(candidates, supported, history)
    triggers = {evidence.select_trigger(failure) for failure in candidates}
    predictors = [evidence.build_predictor(trigger) for trigger in triggers if trigger and _is_servable(trigger)]
    predictors.sort(key=lambda predictor: (predictor.is_faded, -predictor.session_count, predictor.trigger))
    return predictors[:MAX_PREDICTORS]


def _index_by_trigger(candidates: Mapping[Failure, Sequence[Candidate]]) -> dict[Trigger, list[Failure]]:
    explained: dict[Trigger, list[Failure]] = defaultdict(list)
    for failure, failure_candidates in candidates.items():
        for candidate in failure_candidates:
            explained[candidate.trigger].append(failure)
    return explained


def _get_support(candidate: Candidate, failures: Sequence[Failure]) -> _Support:
    trigger, kind = candidate.trigger, candidate.trigger.feature[1]
    is_recurring, category = count_sessions(failures) >= MIN_SESSIONS, failures[0].diagnostic.category
    support = _Support.FULL
    if trigger.requires_earlier_action:
        is_supported = is_recurring
    elif category is FailureCategory.PATH:
        # A file that is missing today may exist tomorrow.
        is_supported = False
    elif candidate.is_named and (kind is not FeatureKind.OPERAND or trigger.missing_features):
        is_supported = is_recurring or any(_is_decisive(trigger, failure) for failure in failures)
    elif not is_recurring or (candidate.is_named and category in REJECTION_CATEGORIES):
        is_supported = is_recurring
    else:
        support = _Support.UNLESS_SUCCEEDED
        is_supported = any(select_command_fix(trigger, failures)) or (
            kind in (FeatureKind.FLAG, FeatureKind.ACTION)
            and category is not FailureCategory.ENVIRONMENT
            and count_sessions(filter(_is_flagged, failures)) > MIN_SESSIONS
        )
    return support if is_supported and not all(map(_is_state_error, failures)) else _Support.NONE


class _Evidence:
    def __init__(
        self,
        candidates: Mapping[Failure, Sequence[Candidate]],
        supported: Mapping[Candidate, bool],
        history: SuccessHistory,
    ) -> None:
        self._candidates, self._supported, self._history = candidates, supported, history
        self._by_execution = {failure.execution.sort_key: failure for failure in candidates}
        self._explained = _index_by_trigger(candidates)
        self._scopes: dict[Trigger, list[ScopeEvidence]] = {}
        self._confirmed: dict[Candidate, set[Failure]] = {}

    def select_trigger(self, failure: Failure) -> Trigger | None:
        """Prefer a candidate that the error names, and then the one that explains most failures."""
        ranked = sorted(
            self._candidates[failure],
            key=lambda candidate: 0 if candidate.is_named else 1 + 1 / len(self._explained[candidate.trigger]),
        )
        for candidate in ranked:
            if candidate not in self._confirmed:
                scopes = self._get_scopes(candidate.trigger) if self._has_support(candidate) else []
                self._confirmed[candidate] = {covered for scope in scopes for covered in scope.failures}
            if failure in self._confirmed[candidate]:
                return candidate.trigger
        return None

    def build_predictor(self, trigger: Trigger) -> Predictor:
        scopes = self._get_scopes(trigger)
        scopes = [scope for scope in scopes if not scope.is_faded] or scopes
        failures = [failure for scope in scopes for failure in scope.failures]
        return Predictor(
            trigger=trigger,
            scopes=tuple(scope.scope for scope in scopes),
            fix=select_command_fix(trigger, failures).served or select_context_fix(failures).served,
            failure_count=count_calls(failures),
            success_count=sum(scope.success_count for scope in scopes),
            session_count=count_sessions(failures),
            is_faded=scopes[0].is_faded,
            observed_scopes=tuple(sorted(observed for scope in scopes for observed in scope.observed_scopes)),
            conditions=infer_conditions(
                trigger,
                failures,
                self._history.list_working_scopes(trigger),
                is_named=any(Candidate(trigger, is_named=True) in self._candidates[failure] for failure in failures),
                is_project_error=trigger.feature[1] not in _SHELL_KINDS
                and all(scope.scope.project for scope in scopes),
            ),
        )

    def _has_support(self, candidate: Candidate) -> bool:
        if not self._supported.get(candidate):
            return candidate in self._supported
        return not any(scope.success_count and not scope.is_faded for scope in self._get_scopes(candidate.trigger))

    def _get_scopes(self, trigger: Trigger) -> list[ScopeEvidence]:
        if trigger not in self._scopes:
            failures = [
                failure
                for failure in self._by_execution.values()
                if trigger.feature in failure.execution.features and not failure.execution.is_exempt(trigger)
            ]
            is_machine_error = trigger.feature[1] in _SHELL_KINDS or any(
                failure.diagnostic.category is FailureCategory.SHELL or _is_system_utility_error(failure)
                for failure in failures
            )
            scopes = infer_scopes(
                self._history.list_observations(trigger, failures),
                is_machine_error=is_machine_error,
                is_tenant_error=any(map(_is_installed_program_error, failures)),
            )
            is_corroborated = count_sessions(failure for scope in scopes for failure in scope.failures) >= MIN_SESSIONS
            self._scopes[trigger] = scopes if is_corroborated or not trigger.requires_earlier_action else []
        return self._scopes[trigger]
