"""Client operations on rules: standing instructions and induced workflows that a condition activates."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from graphsvc.client.connection import Connection, Document


class ComplianceCounts(TypedDict):
    obeyed: int
    occasions: int


class RuleChange(TypedDict):
    move: str
    who: str
    at: str
    reason: str


class Repetitions(TypedDict):
    requestedBefore: int
    sessionsBefore: int
    requestedAfter: int
    sessionsAfter: int
    undistilledSessions: int
    isIneffective: bool


class FailureRate(TypedDict):
    failedBefore: int
    sessionsBefore: int
    failedAfter: int
    sessionsAfter: int
    isIneffective: bool


class Rule(TypedDict):
    id: str
    revision: str
    text: str
    priority: int
    tags: list[str]
    condition: str | None
    steps: list[str]
    variables: list[str]
    successCriteria: list[str]
    project: str | None
    provenance: str
    status: str
    successCount: int
    failureCount: int
    quotes: list[str]
    sessionIds: list[str]
    evidenceNotes: list[str]
    repetitions: Repetitions | None
    failureRate: FailureRate | None
    check: str | None
    obeyedBefore: ComplianceCounts | None
    obeyedAfter: ComplianceCounts | None
    warnings: list[str]
    changes: list[RuleChange]


class Procedure(TypedDict):
    id: str
    score: float
    text: str
    skill: str | None


class RecordedOutcome(TypedDict):
    promoted: bool
    refused: bool
    successCount: int


class Verification(TypedDict):
    verified: bool
    unmet: list[str]


class RulesExport(TypedDict):
    lines: list[str]
    leftOut: int


_RULE_FIELDS = """
fragment RuleFields on Rule {
  id revision text priority tags condition steps variables successCriteria project provenance status
  successCount failureCount quotes sessionIds evidenceNotes check warnings changes { move who at reason }
  obeyedBefore { obeyed occasions } obeyedAfter { obeyed occasions }
  repetitions { requestedBefore sessionsBefore requestedAfter sessionsAfter undistilledSessions isIneffective }
  failureRate { failedBefore sessionsBefore failedAfter sessionsAfter isIneffective }
}"""

RULES = Document[list[Rule]](
    """
query($project: String, $status: RuleStatus, $skip: Int!) {
  rules(project: $project, status: $status, skip: $skip) { ...RuleFields }
}""",
    _RULE_FIELDS,
)

ACTIVATE_RULES = Document[list[Rule]](
    """
query($topic: String, $tags: [String!], $project: String, $cwd: String) {
  activateRules(topic: $topic, tags: $tags, project: $project, cwd: $cwd) { ...RuleFields }
}""",
    _RULE_FIELDS,
)

SEARCH_PROCEDURES = Document[list[Procedure]]("""
query($query: String!, $topK: Int!, $includeQuarantined: Boolean!, $project: String) {
  searchProcedures(query: $query, topK: $topK, includeQuarantined: $includeQuarantined, project: $project) {
    id score text skill
  }
}""")

CHECK_SUCCESS_CRITERIA = Document[Verification](
    "query($id: ID!, $output: String!) { checkSuccessCriteria(id: $id, output: $output) { verified unmet } }"
)

RULES_EXPORT = Document[RulesExport]("""
query($project: String, $cwd: String, $budget: Int!) {
  rulesExport(project: $project, cwd: $cwd, budget: $budget) { lines leftOut }
}""")

DEFINE_RULE = Document[Rule](
    "mutation($rule: RuleInput!, $by: String) { defineRule(rule: $rule, by: $by) { ...RuleFields } }", _RULE_FIELDS
)

INDUCE_RULE = Document[Rule | None](
    """
mutation($messages: JSON!, $succeeded: Boolean!, $project: String, $inducer: Inducer!) {
  induceRule(messages: $messages, succeeded: $succeeded, project: $project, inducer: $inducer) { ...RuleFields }
}""",
    _RULE_FIELDS,
)

INDUCE_RULE_FROM_SESSION = Document[Rule | None](
    """
mutation($id: String!, $inducer: Inducer!) {
  induceRuleFromRun(sessionId: $id, inducer: $inducer) { ...RuleFields }
}""",
    _RULE_FIELDS,
)

RECORD_RULE_OUTCOME = Document[RecordedOutcome]("""
mutation($id: ID!, $succeeded: Boolean!, $sessionId: String) {
  recordRuleOutcome(id: $id, succeeded: $succeeded, sessionId: $sessionId) { promoted refused successCount }
}""")

VALIDATE_RULE = Document[Rule](
    """
mutation($id: ID!, $reason: String, $force: Boolean!, $text: String, $by: String, $revision: String) {
  validateRule(id: $id, reason: $reason, force: $force, text: $text, by: $by, revision: $revision) { ...RuleFields }
}""",
    _RULE_FIELDS,
)

REMOVE_RULE = Document[bool]("""
mutation($id: ID!, $reason: String, $by: String, $revision: String) {
  removeRule(id: $id, reason: $reason, by: $by, revision: $revision)
}""")

RESTORE_RULE = Document[Rule](
    """
mutation($id: ID!, $reason: String, $by: String, $revision: String) {
  restoreRule(id: $id, reason: $reason, by: $by, revision: $revision) { ...RuleFields }
}""",
    _RULE_FIELDS,
)

CONFIGURE_RULES = Document[bool](
    "mutation($promoteAfterSuccesses: Int) { configureRules(promoteAfterSuccesses: $promoteAfterSuccesses) }"
)


class RuleOperations(Connection):
    def rules(self, *, project: str | None = None, status: str | None = None) -> list[Rule]:
        """Return all matching rules, fetching every page."""
        rules: list[Rule] = []
        while page := self._query_field(RULES, project=project, status=status, skip=len(rules)):
            rules += page
        return rules

    def activate_rules(
        self, *, topic: str | None = None, tags: Sequence[str] = (), project: str | None = None, cwd: str | None = None
    ) -> list[Rule]:
        """Return the active rules whose conditions `topic` and `tags` satisfy."""
        return self._query_field(ACTIVATE_RULES, topic=topic, tags=tags, project=project, cwd=cwd)

    def search_procedures(
        self, query: str, *, top_k: int = 5, include_quarantined: bool = False, project: str | None = None
    ) -> list[Procedure]:
        """Return the `top_k` rules and approved skills that best match `query`."""
        return self._query_field(
            SEARCH_PROCEDURES, query=query, topK=top_k, includeQuarantined=include_quarantined, project=project
        )

    def check_success_criteria(self, rule_id: str, output: str) -> Verification:
        """Check the `output` of a run against the rule's success criteria."""
        return self._query_field(CHECK_SUCCESS_CRITERIA, id=rule_id, output=output)

    def rules_export(self, budget: int, *, project: str | None = None, cwd: str | None = None) -> RulesExport:
        """Return rules and pitfalls as lines for an agent's instruction file, within `budget` characters."""
        return self._query_field(RULES_EXPORT, project=project, cwd=cwd, budget=budget)

    def define_rule(
        self,
        text: str,
        *,
        priority: int = 50,
        tags: Sequence[str] = (),
        condition: str = "",
        steps: Sequence[str] = (),
        success_criteria: Sequence[str] = (),
        project: str | None = None,
        by: str | None = None,
    ) -> Rule:
        rule_input = {
            "text": text,
            "priority": priority,
            "tags": tags,
            "condition": condition,
            "steps": steps,
            "successCriteria": success_criteria,
            "project": project,
        }
        return self._query_field(DEFINE_RULE, rule=rule_input, by=by)

    def induce_rule(
        self,
        messages: Sequence[Mapping[str, object]],
        *,
        succeeded: bool,
        project: str | None = None,
        by_a_model: bool = False,
    ) -> Rule | None:
        """Propose a rule from the chat `messages` of a run. Return None if it failed or has nothing reusable."""
        inducer = _get_inducer(by_a_model)
        return self._query_field(INDUCE_RULE, messages=messages, succeeded=succeeded, project=project, inducer=inducer)

    def induce_rule_from_session(self, session_id: str, *, by_a_model: bool = False) -> Rule | None:
        """Like `induce_rule`, for a stored session."""
        return self._query_field(INDUCE_RULE_FROM_SESSION, id=session_id, inducer=_get_inducer(by_a_model))

    def record_rule_outcome(self, rule_id: str, *, succeeded: bool, session_id: str | None = None) -> RecordedOutcome:
        """Record the result of following a rule. Each `session_id` counts once."""
        return self._query_field(RECORD_RULE_OUTCOME, id=rule_id, succeeded=succeeded, sessionId=session_id)

    def validate_rule(
        self,
        rule_id: str,
        *,
        reason: str | None = None,
        force: bool = False,
        text: str | None = None,
        by: str | None = None,
        revision: str | None = None,
    ) -> Rule:
        """Approve a rule, replacing its text if `text` is given. Raise `ConflictError` if `revision` is stale."""
        return self._query_field(
            VALIDATE_RULE, id=rule_id, reason=reason, force=force, text=text, by=by, revision=revision
        )

    def remove_rule(
        self, rule_id: str, *, reason: str | None = None, by: str | None = None, revision: str | None = None
    ) -> None:
        """Remove an active rule or reject a proposed one. Raise `ConflictError` if `revision` is stale."""
        self._query_field(REMOVE_RULE, id=rule_id, reason=reason, by=by, revision=revision)

    def restore_rule(
        self, rule_id: str, *, reason: str | None = None, by: str | None = None, revision: str | None = None
    ) -> Rule:
        """Undo the removal of a rule. Raise `ConflictError` if `revision` is stale."""
        return self._query_field(RESTORE_RULE, id=rule_id, reason=reason, by=by, revision=revision)

    def configure_rules(self, *, promote_after_successes: int | None) -> None:
        """Set the number of successes that activates an induced rule without review. None disables promotion."""
        self._query_field(CONFIGURE_RULES, promoteAfterSuccesses=promote_after_successes)


def _get_inducer(by_a_model: bool) -> str:
    return "MODEL" if by_a_model else "COMPILER"
