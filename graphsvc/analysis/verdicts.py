"""Infers from the outcomes of its steps whether an episode or a trace succeeded."""

from collections.abc import Iterable, Sequence

from graphsvc.domain.episodes import Verdict
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import FailureCategory, Step, StepKind

_VERDICT_BY_OUTCOME: dict[Outcome | None, Verdict] = {Outcome.OK: Verdict.SUCCESS, Outcome.FAILED: Verdict.FAILURE}
_WARNING_CATEGORIES = (FailureCategory.LINT, FailureCategory.FORMAT)


def has_error(step: Step) -> bool:
    """Return whether the output of `step` reports that it failed, whatever status its log records."""
    return bool(step.error_kind) or any(
        not diagnostic.is_tentative and diagnostic.category not in _WARNING_CATEGORIES
        for diagnostic in step.diagnostics
    )


def infer_episode_verdict(steps: Iterable[Step]) -> Verdict:
    """Use the outcome of the last `EXECUTE` step. If an edit follows that step, the result is unverified: UNKNOWN."""
    outcome = None
    for step in steps:
        if step.is_edit:
            outcome = None
        elif step.kind is StepKind.EXECUTE:
            outcome = _get_outcome(step)
    return _VERDICT_BY_OUTCOME.get(outcome, Verdict.UNKNOWN)


def infer_trace_verdict(steps: Sequence[Step]) -> Verdict:
    """Return FAILURE if the last attempt at any action failed, and otherwise use the outcome of the last step."""
    last_outcomes = {step.action: _get_outcome(step) for step in steps}
    if Outcome.FAILED in last_outcomes.values():
        return Verdict.FAILURE
    return _VERDICT_BY_OUTCOME.get(_get_outcome(steps[-1]), Verdict.UNKNOWN)


def _get_outcome(step: Step) -> Outcome:
    return Outcome.FAILED if step.outcome is Outcome.OK and has_error(step) else step.outcome
