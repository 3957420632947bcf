"""Reads and searches rules in the graph, and builds the rows that `cypher/rules/write_rules` writes."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.rules.assembly import RULE_STATEMENT_TYPES, RuleStatement, update_rule
from graphsvc.rules.evidence import Citation, SessionLocation
from graphsvc.rules.models import (
    ComplianceCounts,
    Rule,
    RuleChange,
    RuleOrigin,
    RuleStatus,
    SearchResult,
    replay_changes,
)
from graphsvc.storage.captions import format_hashed_caption
from graphsvc.storage.conditional_writes import StatementReader
from graphsvc.storage.database import Database, QueryRunner, Row, Transaction
from graphsvc.storage.derived_writer import RowKind
from graphsvc.storage.fact_repository import FactRepository, format_content_prefix
from graphsvc.storage.properties import build_derived_row, convert_to_datetime, format_caption

RULE_ROWS = RowKind("rules", "rules/write_rules", "rules/list_rule_digests", is_reviewed=True)

# The values of the `shelf` property, by which search filters. A node that has none is never found.
_SEARCH_STATUS_ACTIVE = "served"
_SEARCH_STATUS_QUARANTINED = "quarantined"

_decode_statement = msgspec.json.Decoder(RuleStatement).decode


class RuleRepository:
    """Reads one tenant's rules."""

    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant

    def list_rules(
        self, project: str | None, status: RuleStatus | None, origin: RuleOrigin | None, limit: int, offset: int
    ) -> list[Rule]:
        """Return rules in rank order. None disables a filter, but removed rules are listed only by `status`."""
        filters = {"project": project, "status": status, "origin": origin}
        rows = self._database.read("rules/list_rules", tenant=self._tenant, limit=limit, offset=offset, **filters)
        return [decode_rule(row["record"]) for row in rows]

    def count_rules(self, project: str | None, status: RuleStatus) -> int:
        [row] = self._database.read("rules/count_rules", tenant=self._tenant, project=project, status=status)
        return int(row["count"])

    def list_active_rules(self) -> list[Rule]:
        return list(map(decode_rule, self._database.read("rules/list_active_rules", tenant=self._tenant)[0]["records"]))

    def find_rule(self, rule_id: str) -> Rule | None:
        return self.find_rules([rule_id]).get(rule_id)

    def find_rules(self, rule_ids: Sequence[str]) -> dict[str, Rule]:
        rows = self._database.read("rules/find_rules", tenant=self._tenant, ids=list(rule_ids))
        return {rule.id: rule for rule in (decode_rule(row["record"]) for row in rows)}

    def list_rule_ids(self) -> list[str]:
        return [row["id"] for row in self._database.read("rules/list_rule_ids", tenant=self._tenant)]

    def list_checked_rules(self) -> list[tuple[Rule, list[str]]]:
        """Return each rule that has a check and is not removed, with the projects in which it applies."""
        rows = self._database.read("rules/list_checked_rules", tenant=self._tenant)
        return [(decode_rule(row["record"]), row["projects"]) for row in rows]

    def list_session_ids(self, after_id: str, limit: int) -> list[str]:
        rows = self._database.read("rules/list_session_ids", tenant=self._tenant, after_id=after_id, limit=limit)
        return [row["id"] for row in rows]

    def load_statements(
        self, rule_ids: Sequence[str]
    ) -> tuple[dict[str, list[RuleStatement]], dict[str, SessionLocation]]:
        """Return the statements of each of `rule_ids`, and the locations of the sessions that they cite."""
        return _read_statements(self._database.read, self._tenant, rule_ids)

    def save_citations(self, citations: Sequence[Citation]) -> None:
        if citations:
            FactRepository(self._database, self._tenant).save_statements(*citations)

    def search(
        self, words: Sequence[str], project: str | None, limit: int, include_quarantined: bool
    ) -> list[SearchResult]:
        """Return the rules and active skills that contain any of `words`, best match first."""
        statuses = (
            [_SEARCH_STATUS_ACTIVE, _SEARCH_STATUS_QUARANTINED] if include_quarantined else [_SEARCH_STATUS_ACTIVE]
        )
        rows = self._database.read(
            "rules/search_procedures",
            tenant=self._tenant,
            words=" ".join(words),
            search_statuses=statuses,
            project=project,
            limit=limit,
        )
        # The score is the reciprocal rank. The index's score would reveal how many texts of other tenants have a word.
        return [
            SearchResult(
                row["id"], 1 / rank, row["text"], decode_rule(row["rule"]) if row["rule"] else None, row["skill"]
            )
            for rank, row in enumerate(rows, 1)
        ]


def decode_rule(record: Row) -> Rule:
    """`record` has the cached `content` of a rule's node, and the node's compliance counts."""
    before, after = (
        ComplianceCounts(record[f"obeyed_{period}"] or 0, record[f"occasions_{period}"] or 0)
        for period in ("before", "after")
    )
    return replace(msgspec.json.decode(record["content"], type=Rule), before=before, after=after)


def read_rule(reader: StatementReader, rule_id: str) -> Rule | None:
    """Replay the stored changes of a rule, including any since the last consolidation. It has no derived fields."""
    return replay_changes(reader.read_by_subject(RuleChange, rule_id)).get(rule_id)


def _read_statements(
    run_query: QueryRunner, tenant: str, rule_ids: Sequence[str]
) -> tuple[dict[str, list[RuleStatement]], dict[str, SessionLocation]]:
    prefixes = list(map(format_content_prefix, RULE_STATEMENT_TYPES))
    statements: dict[str, list[RuleStatement]] = {rule_id: [] for rule_id in rule_ids}
    session_ids = set()
    for row in run_query("rules/list_statements", tenant=tenant, ids=list(statements), prefixes=prefixes):
        statement = _decode_statement(row["content"])
        statements[statement.rule_id].append(statement)
        if isinstance(statement, Citation):
            session_ids.add(statement.session_id)
    rows = run_query("rules/get_session_locations", tenant=tenant, ids=list(session_ids)) if session_ids else []
    return statements, {row["id"]: SessionLocation(row["root_id"], row["project"]) for row in rows}


def update_rule_node(
    transaction: Transaction, tenant: str, rule_id: str, load_project_index: Callable[[], ProjectIndex]
) -> bool:
    """Apply the stored changes and outcomes of a rule to its node.

    It is idempotent. Returns False if a consolidation must still count compliance in the history."""
    rows = transaction.run("rules/find_rules", tenant=tenant, ids=[rule_id])
    stored = decode_rule(rows[0]["record"]) if rows else None
    statements, locations = _read_statements(transaction.run, tenant, [rule_id])
    rule = update_rule(
        rule_id, stored, statements[rule_id], locations, lambda name: load_project_index().resolve_name(name)
    )
    if not rule:
        return False
    if rule != stored:
        projects = load_project_index().expand_names([rule.content.project]) if rule.content.project else ()
        transaction.run("rules/write_rules", tenant=tenant, rows=[build_rule_row(rule, projects)])
    has_check = rule.check or (stored and stored.check)
    return not has_check or bool(stored and (stored.changes, stored.check) == (rule.changes, rule.check))


def build_rule_row(rule: Rule, projects: tuple[str, ...]) -> Row:
    """`projects` are the current names of the projects in which `rule` applies; none if it applies in all."""
    content = rule.content
    properties = {
        "name": format_caption(content.text),
        "caption": format_hashed_caption(rule.id, content.text),
        "status": rule.status.value,
        "provenance": content.origin.value,
        "priority": content.priority,
        "rank": rule.rank,
        "shelf": _get_search_status(rule),
        "projects": projects,
        "procedure": "\n".join((content.text, *content.steps)),
        "keywords": " ".join((content.condition.partition("=")[2], *content.tags)),
        "text": content.text,
        "condition": content.condition or None,
        "tags": content.tags,
        "steps": content.steps,
        "success_criteria": content.success_criteria,
        "quotes": rule.quotes,
        "sessions": len(rule.session_ids),
        "successes": rule.successes,
        "failures": rule.failures,
        "flag": rule.flag,
        "pitfall_ids": rule.advice and rule.advice.pitfall_ids,
        "check": str(rule.check) if rule.check else None,
        "approved_at": convert_to_datetime(rule.approved_at),
        "decided_by": rule.decisions[-1].who if rule.decisions else None,
    }
    cached = msgspec.json.encode(replace(rule, before=ComplianceCounts(), after=ComplianceCounts())).decode()
    return build_derived_row(
        rule.id, properties=properties, content=cached, sessions=() if rule.advice else rule.session_ids
    )


def build_compliance_row(rule: Rule, before: ComplianceCounts, after: ComplianceCounts) -> Row:
    counts = {
        "obeyed_before": before.obeyed,
        "occasions_before": before.occasions,
        "obeyed_after": after.obeyed,
        "occasions_after": after.occasions,
    }
    return {"id": rule.id, "check": str(rule.check), "counts": counts}


def _get_search_status(rule: Rule) -> str | None:
    if rule.advice and rule.advice.is_dismissal:
        return None
    if rule.status is RuleStatus.ACTIVE:
        return _SEARCH_STATUS_ACTIVE
    return _SEARCH_STATUS_QUARANTINED if rule.status is RuleStatus.QUARANTINED and not rule.flag else None
