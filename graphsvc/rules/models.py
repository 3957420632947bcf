"""Rules and their stored statements. A rule's state is the replay of its changes; an invalid change is ignored."""

import re
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.ranking import format_rank_key
from graphsvc.domain.revisions import format_revision
from graphsvc.rules.advice import Advice
from graphsvc.rules.evidence import Mention, WrittenLine

DEFAULT_PRIORITY = 50
INDUCED_PRIORITY = 40
ADVICE_PRIORITY, DISMISSAL_PRIORITY = 45, 10

_CONDITION = re.compile(r"(topic|tag)\s*=\s*(\S.*)", re.IGNORECASE)


class RuleOrigin(StrEnum):
    DEFINITION = "definition"
    INDUCTION = "induction"
    CORRECTION = "correction"
    EXTRACTION = "extraction"
    ADVICE = "advice"


class RuleStatus(StrEnum):
    ACTIVE = "active"
    QUARANTINED = "quarantined"
    """Waiting for review. It is not served to agents."""
    REMOVED = "removed"
    SIGHTED = "sighted"
    """Asked for in one session. It is proposed when a second one asks for it."""
    WITHDRAWN = "withdrawn"
    """A later message reversed the proposal."""
    DOCUMENTED = "documented"
    """An instruction file already says it, and people have not had to repeat it."""


class RuleContent(Struct, frozen=True, omit_defaults=True):
    text: str
    priority: int = DEFAULT_PRIORITY
    tags: tuple[str, ...] = ()
    condition: str = ""
    """`topic=X` or `tag=X`. Empty or `always` for an unconditional rule."""
    steps: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    success_criteria: tuple[str, ...] = ()
    project: str | None = None
    origin: RuleOrigin = RuleOrigin.DEFINITION

    @property
    def activation_fact(self) -> str | None:
        """The normalized condition. None if the rule is always active, as it is if its condition cannot be parsed."""
        match = _CONDITION.fullmatch(self.condition.strip())
        return format_fact(match[1], match[2]) if match else None

    @property
    def has_unknown_condition(self) -> bool:
        return not self.activation_fact and self.condition.strip().casefold() not in ("", "always")

    @property
    def full_text(self) -> str:
        return "\n".join((self.text, self.condition, *self.tags, *self.steps, *self.variables, *self.success_criteria))


def format_fact(kind: str, value: str) -> str:
    return f"{kind}={' '.join(value.split())}".casefold()


class Move(StrEnum):
    """The kind of a `RuleChange`."""

    PROPOSE = "propose"
    VALIDATE = "validate"
    FORCE = "force"
    """Validates a rule although it is flagged."""
    REMOVE = "remove"
    RESTORE = "restore"
    """Undoes a removal."""


class RuleChange(Struct, frozen=True, tag="rule_change"):
    rule_id: str
    move: Move
    who: str
    at: float
    reason: str = ""
    content: RuleContent | None = None
    """For a validation, exactly the content that the reviewer read or wrote."""
    source: str | None = None
    """The id of the root session from which the rule was induced."""

    @property
    def id(self) -> str:
        return compute_content_id(self)

    @property
    def past_participle(self) -> str:
        return "approved" if self.move in (Move.VALIDATE, Move.FORCE) else f"{self.move}d"

    @property
    def subject_id(self) -> str:
        return self.rule_id

    @property
    def summary(self) -> str:
        return f"{self.move} rule {self.rule_id}"


class RuleOutcome(Struct, frozen=True, tag="rule_outcome"):
    rule_id: str
    succeeded: bool
    occasion: str
    """A session id, or a timestamp if the outcome has no session."""
    is_trusted: bool
    """Whether a reviewer reported it, or a stored log confirms it."""

    @property
    def id(self) -> str:
        return compute_content_id("rule_outcome", self.rule_id, self.occasion, self.is_trusted)

    @property
    def subject_id(self) -> str:
        return self.rule_id

    @property
    def summary(self) -> str:
        return f"rule {self.rule_id} {'succeeded' if self.succeeded else 'failed'}"


class RuleSettings(Struct, frozen=True, tag="rule_settings"):
    promote_after_successes: int | None = None

    @property
    def id(self) -> str:
        return "rule_settings"

    @property
    def summary(self) -> str:
        return "settings of rules"


class Check(Struct, frozen=True):
    """`command` must never run or, if `first` is set, may run only if `first` has passed since the last edit."""

    command: tuple[str, ...]
    """Empty if the check applies when the agent stops."""
    first: tuple[str, ...] = ()

    def __str__(self) -> str:
        command = " ".join(self.command)
        return f"{' '.join(self.first)} before {command or 'stopping'}" if self.first else f"never {command}"


class ComplianceCounts(Struct, frozen=True):
    """A check applied `occasions` times and was obeyed `obeyed` times."""

    obeyed: int = 0
    occasions: int = 0


class Rule(Struct, frozen=True, omit_defaults=True):
    id: str
    content: RuleContent
    status: RuleStatus
    changes: tuple[RuleChange, ...] = ()
    flag: str | None = None
    """Why its content is unsafe to serve, if it is."""
    successes: int = 0
    failures: int = 0
    trusted_successes: int = 0
    quotes: tuple[str, ...] = ()
    session_ids: tuple[str, ...] = ()
    mentions: tuple[Mention, ...] = ()
    """Each message that asks for it or reverses it, clearest first."""
    written_line: WrittenLine | None = None
    is_tentative: bool = False
    is_model_written: bool = False
    submitted_by: str = ""
    """The actor who submitted the model-written text."""
    advice: Advice | None = None
    """Set if it is about pitfalls."""
    check: Check | None = None
    before: ComplianceCounts = ComplianceCounts()
    """Compliance with `check` before the rule was approved."""
    after: ComplianceCounts = ComplianceCounts()

    @property
    def decisions(self) -> list[RuleChange]:
        return [change for change in self.changes if change.move is not Move.PROPOSE]

    @property
    def revision(self) -> str:
        return format_revision(len(self.decisions), self.id, self.content)

    @property
    def approved_at(self) -> float | None:
        return next((change.at for change in self.changes if change.move in (Move.VALIDATE, Move.FORCE)), None)

    @property
    def rank(self) -> str:
        """The sort key: by priority, with tentative proposals last, then by sessions, then model-written first."""
        scores = (self.content.priority, not self.is_tentative, len(self.session_ids), self.is_model_written)
        return format_rank_key(scores, self.id, widths=(4, 1, 7, 1))


class SearchResult(Struct, frozen=True):
    """A rule or an active skill that a full-text search found. Either `rule` or `skill_name` is set."""

    id: str
    score: float
    text: str
    rule: Rule | None
    skill_name: str | None


def apply_change(rule: Rule | None, change: RuleChange) -> Rule | None:
    """Return the rule after `change`, or None if that is invalid.

    A proposal must be the first change. Only a restoration can follow a removal, and it gives the earlier status."""
    content = change.content or (rule.content if rule else None)
    is_removed = rule is not None and rule.status is RuleStatus.REMOVED
    if not content or is_removed != (change.move is Move.RESTORE) or (rule and change.move is Move.PROPOSE):
        return None
    status = {Move.PROPOSE: RuleStatus.QUARANTINED, Move.REMOVE: RuleStatus.REMOVED}.get(change.move, RuleStatus.ACTIVE)
    if rule and is_removed and rule.approved_at is None:
        status = RuleStatus.QUARANTINED
    history_entry = replace(change, content=None)
    return Rule(change.rule_id, content, status, (*(rule.changes if rule else ()), history_entry))


def replay_changes(changes: Iterable[RuleChange]) -> dict[str, Rule]:
    """Apply `changes` in time order, and return the resulting rules by id."""
    rules: dict[str, Rule] = {}
    for change in sorted(changes, key=lambda change: (change.at, change.move, change.who)):
        if rule := apply_change(rules.get(change.rule_id), change):
            rules[rule.id] = rule
    return rules


def find_unmet_criteria(criteria: Iterable[str], output: str) -> list[str]:
    """Return the `criteria` that do not occur in `output` as whole words, ignoring case and spacing."""
    normalized_output = _normalize_text(output)
    return [
        criterion
        for criterion in criteria
        if not re.search(rf"(?<![\w-]){re.escape(_normalize_text(criterion))}(?!\w)", normalized_output)
    ]


def _normalize_text(text: str) -> str:
    return " ".join(text.casefold().split())
