"""The values of a session summary: what was executed, what failed, and how each failure was recovered from."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import Diagnostic, ErrorKind, FailureCategory, Step
from graphsvc.pitfalls.models import Cause, Cost, Feature, FeatureKind, Scope, Trigger

CONVENTIONS = (FailureCategory.LINT, FailureCategory.FORMAT)
"""These and `TEST` are about the code that a command checked, not about the command."""
CODE_CATEGORIES = (*CONVENTIONS, FailureCategory.TEST)


class Origin(Struct, frozen=True, eq=False, array_like=True):
    """The episode that a step belongs to."""

    episode_id: str
    session_id: str
    root_id: str
    scope: Scope
    request: str
    started_at: float | None


class Execution(Struct, frozen=True, eq=False):
    origin: Origin
    position: int
    """The index of `step` in its session."""
    step: Step
    features: frozenset[Feature]
    """Empty unless `step` is a shell command."""
    earlier_actions: frozenset[str]
    """The actions that had succeeded earlier in the session."""
    is_attributed: bool
    """False if the line failed and another of its commands may have been the cause."""

    @property
    def was_accepted(self) -> bool:
        """Whether the call itself was valid. A run that reports failing tests or lint violations was."""
        step = self.step
        return (
            self.is_attributed
            and (step.outcome is Outcome.OK or step.error_kind is ErrorKind.FINDING)
            and all(diagnostic.category in CODE_CATEGORIES for diagnostic in step.diagnostics)
        )

    @property
    def has_passed(self) -> bool:
        return self.is_attributed and self.step.outcome is Outcome.OK and not self.step.diagnostics

    @property
    def timestamp(self) -> float | None:
        return self.step.started_at or self.origin.started_at

    @property
    def sort_key(self) -> tuple[float, str, int]:
        """Orders executions by time. It is unique."""
        return self.timestamp or 0, self.origin.session_id, self.position

    def is_exempt(self, trigger: Trigger) -> bool:
        return is_exempt(trigger, self.features, self.earlier_actions)


class Recovery(Struct, frozen=True, eq=False):
    """What differed between a failed call and the later call with the same intent that succeeded."""

    retry: Execution
    is_unchanged: bool
    """Whether `retry` repeats the failed call."""
    prerequisite: Execution | None = None
    """The new step that ran before an unchanged retry."""
    edited_paths: tuple[str, ...] = ()
    output_tokens: frozenset[str] = frozenset()
    """The tokens of the error outputs from the failure up to `retry`."""


class Failure(Struct, frozen=True, eq=False):
    execution: Execution
    diagnostic: Diagnostic
    cause: Cause
    fallback_causes: tuple[tuple[Cause, str], ...]
    """The causes, each with its message, by which the failure is grouped if `cause` does not recur."""
    feature_words: dict[Feature, str]
    """Maps the features of `execution` to the words that they come from."""
    recovery: Recovery | None
    cost: Cost

    @property
    def call_key(self) -> tuple[str, int]:
        """The same for the commands of one line that share an error."""
        return self.execution.origin.episode_id, self.execution.step.call_index

    @property
    def changed_retry(self) -> Execution | None:
        return self.recovery.retry if self.recovery and not self.recovery.is_unchanged else None

    @property
    def prerequisite(self) -> Execution | None:
        return self.recovery.prerequisite if self.recovery else None


class SessionSummary(Struct, frozen=True, eq=False):
    """All that pitfall mining reads from one session. It does not depend on any other session."""

    origin: Origin | None
    """That of the first episode."""
    ended_at: float | None
    """When the last step started."""
    actions: frozenset[str]
    executions: tuple[Execution, ...]
    """The shell commands whose result is known."""
    failures: tuple[Failure, ...]


def is_exempt(trigger: Trigger, features: Collection[Feature], earlier_actions: Collection[str]) -> bool:
    """Whether a command with `features` has one of `trigger.missing_features`."""
    return any(
        feature[2] in earlier_actions if feature[1] is FeatureKind.EARLIER_ACTION else feature in features
        for feature in trigger.missing_features
    )


def count_sessions(failures: Iterable[Failure]) -> int:
    """Count root sessions, so that a fork or a subagent is not new evidence."""
    return len({failure.execution.origin.root_id for failure in failures})


def count_calls(failures: Iterable[Failure]) -> int:
    return len({failure.call_key for failure in failures})
