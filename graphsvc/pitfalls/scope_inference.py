"""Compares the failures of a trigger with its successes, to find the scopes in which it predicts failure."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.analysis.command_diagnostics import CMDLET
from graphsvc.domain.steps import FailureCategory
from graphsvc.pitfalls.executions import Failure, count_sessions
from graphsvc.pitfalls.models import Scope
from graphsvc.pitfalls.recoveries import REJECTION_CATEGORIES
from graphsvc.recurrence.models import MIN_SESSIONS

MIN_FAILURE_RATE = 0.8
REGRESSION_STREAK = 3
"""This many consecutive rejections show that the environment changed, however often the command succeeded before."""
MAX_RELAPSES = 1
"""A command that fails again after succeeding more often than this depends on a state that the call does not show."""
FADING_SUCCESS_COUNT = 2
MIN_TENANT_WIDE_PROJECTS = 3

_PLATFORM_PROGRAMS = (CMDLET, "python", "python3", "pip", "timeout", "tac", "nproc", "md5sum", "grep", "sed", "head")
"""An operating system either includes these or does not, so most computers of one platform agree."""

_MACHINE_FIRST, _PROJECT_FIRST = (
    ("machine", "platform", "account", "project"),
    ("project", "machine", "platform", "account"),
)


class Observation(NamedTuple):
    """One command that matched a trigger."""

    scope: Scope
    failure: Failure | None
    """None if the command was accepted."""


class ScopeEvidence(Struct, frozen=True):
    scope: Scope
    failures: list[Failure]
    success_count: int
    is_faded: bool
    observed_scopes: frozenset[Scope]


def infer_scopes(
    observations: Sequence[Observation], *, is_machine_error: bool, is_tenant_error: bool
) -> list[ScopeEvidence]:
    """Return the widest scopes in which `observations`, which are in time order, nearly always failed.

    A machine's error is no evidence about another machine, and a project's error none about another project.
    """
    if is_machine_error:
        # One home can import the logs of several computers, so the platform is always part of the scope.
        return list(map(_restrict_to_account, _split_scope(Scope(), _MACHINE_FIRST, observations, min_field_count=2)))
    if is_tenant_error:
        return _find_widest_scopes(Scope(), _MACHINE_FIRST, observations)
    is_tenant_wide = len({scope.project for scope, failure in observations if failure}) >= MIN_TENANT_WIDE_PROJECTS
    return (_find_widest_scopes if is_tenant_wide else _split_scope)(Scope(), _PROJECT_FIRST, observations)


def is_in_scope(scopes: Sequence[Scope], caller: Scope) -> bool:
    """An empty machine, platform or account of `caller` matches any. An empty project matches no specific one."""
    return any(
        scope.project in ("", caller.project)
        and (scope.machine in ("", caller.machine) or not caller.machine)
        and (scope.account in ("", caller.account) or not caller.account)
        and (scope.platform in ("", caller.platform) or not caller.platform)
        for scope in scopes
    )


def _restrict_to_account(evidence: ScopeEvidence) -> ScopeEvidence:
    """That one account has not installed a program is no evidence about the computers of the others."""
    diagnostic = evidence.failures[0].diagnostic
    if diagnostic.category is not FailureCategory.MISSING_PROGRAM or diagnostic.name in _PLATFORM_PROGRAMS:
        return evidence
    accounts = {failure.execution.origin.scope.account for failure in evidence.failures} - {""}
    return replace(evidence, scope=replace(evidence.scope, account=min(accounts))) if len(accounts) == 1 else evidence


def _find_widest_scopes(
    scope: Scope, fields: Sequence[str], observations: Sequence[Observation]
) -> list[ScopeEvidence]:
    whole = _evaluate_scope(scope, observations)
    if whole and not whole.is_faded and not whole.success_count:
        return [whole]
    narrower = _split_scope(scope, fields, observations) if fields else []
    active = [evidence for evidence in narrower if not evidence.is_faded]
    if whole and not whole.is_faded and all(evidence.success_count == whole.success_count for evidence in active):
        return [whole]
    return narrower if active or not whole else [whole]


def _split_scope(
    scope: Scope, fields: Sequence[str], observations: Sequence[Observation], min_field_count: int = 1
) -> list[ScopeEvidence]:
    """Evaluate `observations` separately for each value of the first `min_field_count` of `fields`."""
    groups: dict[Scope, list[Observation]] = defaultdict(list)
    for observation in observations:
        values = {field: getattr(observation.scope, field) for field in fields[:min_field_count]}
        groups[replace(scope, **values)].append(observation)
    return [
        evidence
        for narrower_scope, group in sorted(groups.items())
        if any(observation.failure for observation in group)
        for evidence in _find_widest_scopes(narrower_scope, fields[min_field_count:], group)
    ]


def _evaluate_scope(scope: Scope, observations: Sequence[Observation]) -> ScopeEvidence | None:
    failed: list[Failure] = []
    earlier_success_count = later_success_count = streak = relapse_count = 0
    for _, failure in observations:
        if failure:
            relapse_count += bool(failed and later_success_count)
            failed.append(failure)
            streak = 1 if later_success_count else streak + 1
            earlier_success_count, later_success_count = earlier_success_count + later_success_count, 0
        else:
            later_success_count += 1
    if not failed:
        return None
    has_regressed = (
        failed[-1].diagnostic.category in REJECTION_CATEGORIES
        and streak >= REGRESSION_STREAK
        and relapse_count <= MAX_RELAPSES
        and count_sessions(failed[-streak:]) >= MIN_SESSIONS
    )
    if not has_regressed and len(failed) < MIN_FAILURE_RATE * (len(failed) + earlier_success_count):
        return None
    is_established = count_sessions(failed) > REGRESSION_STREAK
    is_faded = later_success_count >= (FADING_SUCCESS_COUNT if is_established else 1)
    observed_scopes = frozenset(observation.scope for observation in observations)
    return ScopeEvidence(scope, failed, earlier_success_count + later_success_count, is_faded, observed_scopes)
