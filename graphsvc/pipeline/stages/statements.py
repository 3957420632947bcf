"""Hands new and replaced statements to the project assignment and to the miners."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

from graphsvc.domain.statements import Statement
from graphsvc.mining.consolidation_context import ConsolidationContext
from graphsvc.mining.keyed_store import Table
from graphsvc.mining.miner import Miner
from graphsvc.pipeline.project_references import PROJECT_STATEMENT_TYPES
from graphsvc.pipeline.stages import queues
from graphsvc.pipeline.stages.projects import ProjectAssigner
from graphsvc.pipeline.statement_types import STATEMENT_DECODER
from graphsvc.storage.fact_repository import FactRepository

STATEMENTS_PER_BATCH = 500

_QUEUED_REVISION = Table("queued statement revision", int)


class StatementDispatcher:
    def __init__(self, context: ConsolidationContext, miners: Sequence[Miner[Any]]) -> None:
        self._context, self._miners = context, miners
        self._facts = FactRepository(context.database, context.tenant)

    def enqueue_changes(self, revision: int) -> None:
        """Queue the statements that changed since the last call. `revision` is at most the tenant's current one."""
        context = self._context
        types_by_id = self._facts.list_statement_types_after(context.store.get(_QUEUED_REVISION, "") or 0)
        if not types_by_id:
            return

        def select_ids(statement_types: Sequence[type[Statement]]) -> list[str]:
            tags = {statement_type.__struct_config__.tag for statement_type in statement_types}
            return [statement_id for statement_id, tag in types_by_id.items() if tag in tags]

        for ids in batched(select_ids(PROJECT_STATEMENT_TYPES), STATEMENTS_PER_BATCH, strict=False):
            ProjectAssigner(context).add_statements(self._facts.get_statements(ids, STATEMENT_DECODER))
        context.mark_dirty(
            queues.STATEMENTS, select_ids([kind for miner in self._miners for kind in miner.statement_types])
        )
        context.store.put(_QUEUED_REVISION, "", revision)
        context.commit()

    def apply_statements(self, ids: Sequence[str]) -> None:
        statements = self._facts.get_statements(ids, STATEMENT_DECODER)
        for miner in self._miners:
            if selected := [statement for statement in statements if isinstance(statement, miner.statement_types)]:
                miner.apply_statements(selected, self._context)
