"""Finds what worked after one failed call, with the method that pitfall mining uses."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from graphsvc.analysis.projects.workspace_paths import Workspace
from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.domain.episodes import AnalyzedTurn, Episode, Verdict
from graphsvc.domain.sessions import Call, Speaker
from graphsvc.domain.steps import Diagnostic, ErrorKind, FailureCategory, Step
from graphsvc.pitfalls import executions
from graphsvc.pitfalls.differences import compute_difference
from graphsvc.pitfalls.serving_policy import contains_safeguard_option, extract_tokens, is_dictated
from graphsvc.pitfalls.summaries import summarize_session
from graphsvc.sessions.models import Recovery
from graphsvc.sessions.timelines import format_call

WINDOW_SIZES = (6, 40)
"""The numbers of calls to analyse. Most failures are recovered from within the first, which is faster."""


def find_next_success(
    calls: Sequence[tuple[str, Call]], analyze_calls: Callable[[Sequence[Call]], tuple[Step, ...]], workspace: Workspace
) -> Recovery | None:
    """`calls` holds the anchor and the call of a failure, and then those of the later calls of its episode."""
    for size in WINDOW_SIZES:
        steps = analyze_calls([call for _, call in calls[:size]])
        for failure in summarize_session([_build_episode(steps)]).failures:
            if failure.execution.step.call_index == 0 and (recovery := failure.recovery):
                anchor, call = calls[recovery.retry.step.call_index]
                failed, step = failure.execution.step, recovery.retry.step
                difference = failed.command and step.command and compute_difference(failed.command, step.command)
                return Recovery(
                    anchor=anchor,
                    command=_format_command(step) or format_call(call, workspace),
                    is_unchanged=recovery.is_unchanged,
                    removed_words=difference.removed if difference else (),
                    added_words=difference.added if difference else (),
                    prerequisite=_format_command(recovery.prerequisite.step) if recovery.prerequisite else None,
                    edited_paths=recovery.edited_paths,
                    needs_review=_needs_review(failure, recovery),
                )
        if len(calls) <= size:
            break
    return None


def _build_episode(steps: Sequence[Step]) -> Episode:
    """Give each error of the first call a diagnostic. Mining omits those that cannot recur, such as assertions."""

    def add_diagnostic(step: Step) -> Step:
        if step.call_index or step.diagnostics or not step.error:
            return step
        category = FailureCategory.TEST if step.error_kind is ErrorKind.FINDING else FailureCategory.OTHER
        return replace(step, diagnostics=(Diagnostic(category, step.error),))

    steps = tuple(map(add_diagnostic, steps))
    turn = AnalyzedTurn("", "", Speaker.PERSON, "", steps, (), False, 0, None, None, ())
    return Episode("", "", "", "", "", "", "", (turn,), steps, Verdict.UNKNOWN)


def _format_command(step: Step) -> str | None:
    """Return the whole shell line of `step`, since another of its commands may be the fix. None for other tools."""
    return (step.command.line or step.text) if step.command else None


def _needs_review(failure: executions.Failure, recovery: executions.Recovery) -> bool:
    failed, step = failure.execution.step, (recovery.prerequisite or recovery.retry).step
    if recovery.is_unchanged and not recovery.prerequisite:
        return False
    failed_tokens, tokens = extract_tokens(failed.text), extract_tokens(step.text)
    new_action = step.action if recovery.prerequisite else ""
    return (
        failure.diagnostic.category is FailureCategory.POLICY
        or is_dangerous(_format_command(step) or "")
        or (not recovery.prerequisite and contains_safeguard_option(failed_tokens - tokens))
        or is_dictated(tokens - failed_tokens, recovery.output_tokens, new_action)
    )
