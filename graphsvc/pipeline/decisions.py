"""Applies decisions, rule changes, mutes and reported outcomes to the derived nodes, without reading the history."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.statements import Statement
from graphsvc.pipeline.project_references import adds_project_alias
from graphsvc.pipeline.statement_types import STATEMENT_DECODER
from graphsvc.pitfalls.models import Muting
from graphsvc.pitfalls.repository import update_pitfall_node
from graphsvc.rules.advice import Advice
from graphsvc.rules.evidence import Citation, Documentation, ProposedText
from graphsvc.rules.models import RuleChange, RuleOutcome
from graphsvc.rules.repository import update_rule_node
from graphsvc.skills.models import Decision, SkillOutcome
from graphsvc.skills.repository import update_skill_nodes
from graphsvc.skills.written import WrittenSkill
from graphsvc.storage.conditional_writes import ConditionalWriter, StatementReader
from graphsvc.storage.database import Database, Transaction
from graphsvc.storage.project_repository import list_projects


class DecisionWriter(ConditionalWriter):
    """Stores statements of `REVIEW_TYPES` and updates their nodes in one transaction, then calls `on_commit`."""

    def __init__(self, database: Database, tenant: str, on_commit: Callable[[], None]) -> None:
        super().__init__(database, tenant)
        self._on_commit = on_commit

    def write_statements[T](self, build: Callable[[StatementReader], tuple[Sequence[Statement], T]]) -> T:
        result = super().write_statements(build)
        self._on_commit()
        return result

    def _update_derived_nodes(self, transaction: Transaction, statements: Sequence[Statement]) -> None:
        load_project_index = cache(lambda: ProjectIndex(list_projects(transaction.run, self._tenant)))
        is_complete = _apply_statements(transaction, self._tenant, statements, load_project_index)
        is_complete = is_complete and not adds_project_alias(statements, lambda: load_project_index().projects)
        transaction.run("derived/finish_decision", tenant=self._tenant, is_complete=is_complete)


def replay_decisions_after(revision: int, tenant: str, project_index: ProjectIndex, transaction: Transaction) -> None:
    """Apply the statements of `REVIEW_TYPES` after `revision` again, to nodes that may have been derived without them.

    `transaction` must hold the tenant's lock."""
    rows = transaction.run("facts/list_review_statements", tenant=tenant, after=revision)
    statements = (STATEMENT_DECODER.decode(row["content"]) for row in rows)
    _apply_statements(transaction, tenant, statements, lambda: project_index)


def _apply_statements(
    transaction: Transaction,
    tenant: str,
    statements: Iterable[Statement],
    load_project_index: Callable[[], ProjectIndex],
) -> bool:
    """Return False if some consequence of `statements` depends on the history, and is left to a consolidation."""
    outcomes_by_skill: dict[str, list[SkillOutcome]] = defaultdict(list)
    rule_ids: set[str] = set()
    is_complete = True
    for statement in statements:
        match statement:
            case Decision():
                outcomes_by_skill.setdefault(statement.skill_id, [])
            case SkillOutcome():
                outcomes_by_skill[statement.skill_id].append(statement)
            case RuleChange() | RuleOutcome() | Citation() | ProposedText() | Documentation() | Advice():
                rule_ids.add(statement.rule_id)
            case WrittenSkill():
                is_complete = False
            case Muting():
                update_pitfall_node(transaction, tenant, statement)
                # The files of candidates mention active pitfalls.
                is_complete = False
    for skill_id, outcomes in outcomes_by_skill.items():
        is_complete &= update_skill_nodes(transaction, tenant, skill_id, outcomes, load_project_index)
    for rule_id in rule_ids:
        is_complete &= update_rule_node(transaction, tenant, rule_id, load_project_index)
    return is_complete
