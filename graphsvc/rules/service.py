"""The use cases of rules: listing, searching, defining, reviewing, and recording outcomes."""

import re
import time
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.erasure import FORGOTTEN_TEXT
from graphsvc.domain.errors import ConflictError, InvalidInputError, NotFoundError
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.revisions import check_revision, describe_decision, get_next_timestamp
from graphsvc.domain.statements import Statement
from graphsvc.rules.assembly import build_rule
from graphsvc.rules.models import (
    Move,
    Rule,
    RuleChange,
    RuleContent,
    RuleOrigin,
    RuleOutcome,
    RuleSettings,
    RuleStatus,
    SearchResult,
)
from graphsvc.rules.repository import RuleRepository, read_rule
from graphsvc.rules.validation import MAX_TEXT_LENGTH, find_flag_reason, validate_content
from graphsvc.safety import redact
from graphsvc.storage.conditional_writes import ConditionalWriter, StatementReader
from graphsvc.storage.database import Database

MAX_QUERY_LENGTH = 10_000
MAX_SEARCH_WORDS = 40
MAX_WORD_LENGTH = 100
MAX_CITATIONS = 50
PROMOTION_ACTOR = "promoteAfterSuccesses"


class FlaggedRuleError(InvalidInputError):
    """A rule cannot be approved until the reviewer confirms that they have read `flag`."""

    def __init__(self, flag: str) -> None:
        super().__init__(f"The rule is flagged. {flag} A reviewer who has read it may pass `force`.")
        self.flag = flag


class OutcomeResult(Struct, frozen=True):
    promoted: bool
    """Whether the outcome made the rule active."""
    refused: bool
    """Whether it would have, had the rule not been flagged."""
    success_count: int


class RuleService:
    """`writer` updates the derived nodes in the transaction that stores a statement.

    Each decision takes the `revision` that the reviewer read. None means the revision when the request arrives."""

    def __init__(self, database: Database, tenant: str, writer: ConditionalWriter) -> None:
        self._repository = RuleRepository(database, tenant)
        self._writer = writer

    def list_rules(
        self, project: str | None, status: RuleStatus | None, origin: RuleOrigin | None, limit: int, offset: int = 0
    ) -> list[Rule]:
        return self._repository.list_rules(project, status, origin, limit, offset)

    def count_rules(self, project: str | None, status: RuleStatus) -> int:
        return self._repository.count_rules(project, status)

    def get_rule(self, rule_id: str) -> Rule:
        """Raise `NotFoundError` if the rule does not exist or was removed."""
        rule = self.get_rule_including_removed(rule_id)
        _check_not_removed(rule)
        return rule

    def search(self, query: str, project: str | None, limit: int, include_quarantined: bool) -> list[SearchResult]:
        """Search rules and active skills. `query` is reduced to lowercase words, so it has no Lucene operator."""
        words = re.findall(r"\w+", query[:MAX_QUERY_LENGTH].lower())[:MAX_SEARCH_WORDS]
        if not words:
            return []
        return self._repository.search([word[:MAX_WORD_LENGTH] for word in words], project, limit, include_quarantined)

    def define(self, content: RuleContent, actor: str, *, is_reviewer: bool) -> Rule:
        """Store a rule: active if a reviewer defines it and it is not flagged, and otherwise quarantined.

        Its id is a hash of `content`. A reviewer gets a new id if the rule with that id was removed or reworded."""
        content = validate_content(content)
        move = Move.VALIDATE if is_reviewer and not find_flag_reason(content) else Move.PROPOSE

        def build_change(reader: StatementReader) -> tuple[list[RuleChange], str]:
            rule_id = compute_content_id("rule", content)
            while (stored := read_rule(reader, rule_id)) and is_reviewer:
                if stored.status is not RuleStatus.REMOVED and stored.content.text == content.text:
                    break
                rule_id = compute_content_id(rule_id)
            if stored and stored.status is RuleStatus.REMOVED:
                raise InvalidInputError("A reviewer has removed that rule, and only a reviewer can define it again.")
            if stored and (move is Move.PROPOSE or stored.status is RuleStatus.ACTIVE):
                return [], rule_id
            timestamp = get_next_timestamp(stored.changes if stored else (), time.time())
            return [RuleChange(rule_id, move, actor, timestamp, content=content)], rule_id

        rule_id = self._writer.write_statements(build_change)
        return self.get_rule_including_removed(rule_id)

    def propose(self, content: RuleContent, actor: str, source: str | None = None) -> Rule | None:
        """Store a quarantined rule unless it exists, and return it. Return None if a reviewer has removed it."""
        change = build_proposal(content, actor, source)
        self._writer.write_statements(lambda reader: ([] if read_rule(reader, change.rule_id) else [change], None))
        rule = self._repository.find_rule(change.rule_id)
        return None if not rule or rule.status is RuleStatus.REMOVED else rule

    def validate(
        self,
        rule_id: str,
        actor: str,
        reason: str,
        *,
        force: bool = False,
        text: str | None = None,
        revision: str | None = None,
    ) -> Rule:
        """Make a rule active, with `text` as its new text if that is given. A flagged rule needs `force`."""
        rule = self.get_rule_including_removed(rule_id)

        def build_validation() -> tuple[Move, RuleContent]:
            content = rule.content if text is None else validate_content(replace(rule.content, text=text))
            if (flag := find_flag_reason(content)) and not force:
                raise FlaggedRuleError(flag)
            return Move.FORCE if flag else Move.VALIDATE, content

        self._store_decision(rule, revision, actor, reason, build_validation)
        return self.get_rule_including_removed(rule_id)

    def remove(self, rule_id: str, actor: str, reason: str, revision: str | None = None) -> None:
        rule = self.get_rule_including_removed(rule_id)
        self._store_decision(rule, revision, actor, reason, lambda: (Move.REMOVE, rule.content))

    def restore(self, rule_id: str, actor: str, reason: str, revision: str | None = None) -> Rule:
        """Undo a removal. The rule is active if it had been approved and is not flagged, and otherwise quarantined."""
        rule = self.get_rule_including_removed(rule_id)

        def build_restoration() -> tuple[Move, RuleContent | None]:
            if rule.status is not RuleStatus.REMOVED:
                raise InvalidInputError(f"Only a removed rule can be restored, and rule {rule.id} is {rule.status}.")
            if rule.content.text == FORGOTTEN_TEXT:
                raise InvalidInputError(f"Rule {rule.id} cannot be restored, because `forget` has erased its text.")
            return Move.RESTORE, None

        self._store_decision(rule, revision, actor, reason, build_restoration)
        return self.get_rule_including_removed(rule_id)

    def record_outcome(self, outcome: RuleOutcome, *, may_replace: bool) -> OutcomeResult:
        """Store `outcome`, and make its rule active if that has reached `promoteAfterSuccesses`.

        `may_replace` permits a different result for an occasion that already has one."""
        derived_rule = self.get_rule(outcome.rule_id)

        def build_statements(reader: StatementReader) -> tuple[list[Statement], OutcomeResult]:
            outcomes = {stored.id: stored for stored in reader.read_by_subject(RuleOutcome, outcome.rule_id)}
            if not may_replace and (stored := outcomes.get(outcome.id, outcome)) != outcome:
                raise ConflictError(
                    f"Session {outcome.occasion} already has an outcome: {stored.summary}. "
                    "Only a reviewer can replace it."
                )
            outcomes[outcome.id] = outcome
            changes = reader.read_by_subject(RuleChange, outcome.rule_id)
            rule = (
                build_rule(derived_rule.id, [*changes, *outcomes.values()], derived_rule.mentions, {}) or derived_rule
            )
            is_eligible = outcome.succeeded and _is_eligible_for_promotion(reader, rule)
            result = OutcomeResult(
                promoted=is_eligible and not rule.flag,
                refused=is_eligible and bool(rule.flag),
                success_count=rule.successes,
            )
            return [outcome, _build_promotion(rule)] if result.promoted else [outcome], result

        return self._writer.write_statements(build_statements)

    def get_rule_including_removed(self, rule_id: str) -> Rule:
        if rule := self._repository.find_rule(rule_id):
            return rule
        raise NotFoundError(f"No rule has the id {rule_id}. `graphsvc rules` lists them.")

    def _store_decision(
        self,
        rule: Rule,
        revision: str | None,
        actor: str,
        reason: str,
        build_move: Callable[[], tuple[Move, RuleContent | None]],
    ) -> None:
        """`build_move` runs after the revision check, so that a conflict is reported before any invalid input."""
        reason = redact(reason)[:MAX_TEXT_LENGTH]

        def build_change(reader: StatementReader) -> tuple[list[Statement], None]:
            stored = read_rule(reader, rule.id)
            check_revision(f"rule {rule.id}", revision, rule.revision, stored.decisions if stored else ())
            move, content = build_move()
            if move is not Move.RESTORE:
                _check_not_removed(rule)
            timestamp = get_next_timestamp(stored.changes if stored else (), time.time())
            # The decision keeps the evidence that it was made on, so it follows that when the mined id changes.
            citations = [mention.to_citation(rule.id) for mention in rule.mentions if mention.mined_text]
            return [RuleChange(rule.id, move, actor, timestamp, reason, content), *citations[:MAX_CITATIONS]], None

        self._writer.write_statements(build_change)


def _is_eligible_for_promotion(reader: StatementReader, rule: Rule) -> bool:
    if rule.status is not RuleStatus.QUARANTINED or rule.content.origin is not RuleOrigin.INDUCTION:
        return False
    settings = reader.find_statement(RuleSettings, RuleSettings().id)
    min_successes = settings.promote_after_successes if settings else None
    return bool(min_successes and rule.trusted_successes >= min_successes)


def _build_promotion(rule: Rule) -> RuleChange:
    timestamp, reason = get_next_timestamp(rule.changes, time.time()), f"It succeeded {rule.trusted_successes} times."
    return RuleChange(rule.id, Move.VALIDATE, PROMOTION_ACTOR, timestamp, reason, rule.content)


def _check_not_removed(rule: Rule) -> None:
    if rule.status is RuleStatus.REMOVED:
        raise NotFoundError(f"Rule {rule.id} was already {describe_decision(rule.changes[-1])}.")


def build_proposal(content: RuleContent, actor: str, source: str | None = None) -> RuleChange:
    """If `content` has steps, they and its project determine the id, so the same workflow is proposed only once."""
    content = validate_content(content)
    rule_id = compute_content_id("rule", content.project, content.steps or content)
    return RuleChange(rule_id, Move.PROPOSE, actor, time.time(), content=content, source=source)
