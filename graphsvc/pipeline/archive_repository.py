"""Operations on all of a tenant's facts: export, restore, erasure, and copying to another database."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from graphsvc.domain.erasure import ErasureRecord, Tombstone, compute_statement_tombstone, list_tombstones
from graphsvc.domain.sessions import LogFile, Session
from graphsvc.domain.statements import Statement
from graphsvc.mining.keyed_store import copy_persistent_tables
from graphsvc.pipeline.erasure_repository import ErasureRepository, ErasureSources
from graphsvc.pipeline.statement_types import STATEMENT_DECODER, StoredStatement
from graphsvc.pitfalls.repository import copy_pitfall_identities
from graphsvc.storage.batching import batch_by_size
from graphsvc.storage.database import Database, Transaction
from graphsvc.storage.fact_repository import FactRepository, build_statement_rows
from graphsvc.storage.session_writer import Notice
from graphsvc.storage.tenant_repository import increment_revision
from graphsvc.storage.tombstones import find_forgotten, find_tombstones

ArchiveRecord = Session | LogFile | StoredStatement | Tombstone


class Erasure(msgspec.Struct, frozen=True):
    session_ids: list[str]
    statement_ids: list[str]
    record: ErasureRecord
    replacements: tuple[Statement, ...] = ()
    """Copies without text of the rejections and removals among `statement_ids`."""


class RestoreResult(msgspec.Struct, frozen=True):
    new_sessions: int
    notices: list[Notice]


class ArchiveRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant
        self._facts = FactRepository(database, tenant)

    def __iter__(self) -> Iterator[ArchiveRecord]:
        # Receipts are read first, so that none refers to a session that was stored too late for this export.
        receipts = self._database.read("archive/list_receipts", tenant=self._tenant)
        for session in self._facts.iter_sessions_changed_after(0):
            yield from _split_session(session)
        yield from msgspec.convert(receipts, list[LogFile])
        yield from self._facts.list_statements_changed_after(0, STATEMENT_DECODER)
        yield from msgspec.convert(self._database.read("archive/list_tombstones", tenant=self._tenant), list[Tombstone])

    def add_records(self, records: Iterable[ArchiveRecord]) -> RestoreResult:
        """Store the `records` that are new. Stored sessions, statements and tombstones take precedence."""
        parts = (
            part for record in records for part in (_split_session(record) if isinstance(record, Session) else [record])
        )
        results = [self._add_batch(batch) for batch in batch_by_size(parts)]
        return RestoreResult(
            sum(result.new_sessions for result in results), [notice for result in results for notice in result.notices]
        )

    def request_redaction(self) -> None:
        """Have the service redact the tenant's stored data again when it next starts."""
        self._database.write("redaction/save_progress", tenant=self._tenant, checkpoint=None, version=0)

    def invalidate_derived_nodes(self) -> None:
        """Have the next consolidation derive everything again."""
        self._database.write("tenants/reset_revision", tenant=self._tenant)

    def load_erasure_sources(self) -> ErasureSources:
        return ErasureRepository(self._database, self._tenant).load_sources()

    def erase(
        self,
        request_id: str,
        planned: Erasure,
        planned_revision: int,
        update_plan: Callable[[Erasure, Sequence[Session], set[str]], Erasure],
    ) -> Erasure:
        """Hide the planned sessions and statements in one transaction. They are deleted later, in batches.

        `update_plan` runs under the tenant's lock, and returns `planned` with whatever was stored since. It gets the
        sessions stored after `planned_revision`, and the ids of those that copy or continue a planned one.
        """
        # There is one tombstone for each turn, so these are written in batches before the transaction.
        for batch in batch_by_size(self._list_tombstones(planned.session_ids), len):
            self._database.write("erasure/create_tombstones", tenant=self._tenant, ids=batch)

        def run_transaction(transaction: Transaction) -> Erasure:
            revision = transaction.run("tenants/reset_revision", tenant=self._tenant)[0]["revision"]
            sessions = list(self._facts.iter_sessions_changed_after(planned_revision))
            indexes = find_forgotten(transaction, self._tenant, sessions, stored_ids=())
            erasure = update_plan(planned, sessions, {sessions[index].id for index in indexes})
            added_ids = [session.id for session in sessions if session.id in erasure.session_ids]
            tombstones = [*self._list_tombstones(added_ids), *map(compute_statement_tombstone, erasure.statement_ids)]
            transaction.run("erasure/create_tombstones", tenant=self._tenant, ids=tombstones)
            ids = {
                "sessions": erasure.session_ids,
                "statements": self._facts.find_statement_node_ids(set(erasure.statement_ids), STATEMENT_DECODER),
            }
            transaction.run("erasure/hide_nodes", tenant=self._tenant, request=request_id, **ids)
            transaction.run("erasure/delete_jobs", tenant=self._tenant)
            rows = build_statement_rows([erasure.record, *erasure.replacements])
            transaction.run("facts/write_statements", tenant=self._tenant, revision=revision, rows=rows)
            return erasure

        return self._database.run_write_transaction(run_transaction)

    def is_forget_unfinished(self, request_id: str) -> bool:
        """Whether `erase` committed this request and `finish_forget` was not called for it."""
        return bool(
            self._database.read("erasure/get_pending_deletion", tenant=self._tenant)[0]["request"] == request_id
        )

    def finish_forget(self, request_id: str) -> None:
        self._database.write("erasure/finish_request", tenant=self._tenant, request=request_id)

    def _list_tombstones(self, session_ids: list[str]) -> Iterator[str]:
        return (
            tombstone for session in self._facts.iter_sessions(session_ids) for tombstone in list_tombstones(session)
        )

    def _add_batch(self, batch: Sequence[ArchiveRecord]) -> RestoreResult:
        sessions = [record for record in batch if isinstance(record, Session)]
        files = [record for record in batch if isinstance(record, LogFile)]
        statements = [record for record in batch if not isinstance(record, Session | LogFile | Tombstone)]
        tombstones = [record.id for record in batch if isinstance(record, Tombstone)]

        def run_transaction(transaction: Transaction) -> None:
            tenant, ids = self._tenant, [statement.id for statement in statements]
            revision = increment_revision(transaction, tenant)
            stored_ids = {row["id"] for row in transaction.run("archive/find_statement_ids", tenant=tenant, ids=ids)}
            stored_tombstones = find_tombstones(transaction, tenant, map(compute_statement_tombstone, ids))
            new_statements = [
                statement
                for statement in statements
                if statement.id not in stored_ids and compute_statement_tombstone(statement.id) not in stored_tombstones
            ]
            transaction.run(
                "facts/write_statements", tenant=tenant, revision=revision, rows=build_statement_rows(new_statements)
            )
            transaction.run("erasure/create_tombstones", tenant=tenant, ids=tombstones)

        stored = self._facts.store_sessions(sessions, files, may_replace=False) if sessions or files else None
        if statements or tombstones:
            self._database.run_write_transaction(run_transaction)
        return RestoreResult(stored.new_sessions, list(stored.notices)) if stored else RestoreResult(0, [])


def copy_facts(source: Database, target: Database) -> list[str]:
    """Copy every tenant's facts, tokens and stable ids from `source` into the empty `target`. Return their names."""
    names = []
    for row in source.read("archive/list_tenants"):
        names.append(name := row["properties"]["name"])
        target.write("archive/copy_tenant", **row)
        target.write("tenants/reset_revision", tenant=name)
        ArchiveRepository(target, name).add_records(ArchiveRepository(source, name))
        copy_persistent_tables(source, target, name)
        copy_pitfall_identities(source, target, name)
    return names


def _split_session(session: Session) -> list[Session]:
    """Split `session` into parts that each fit in one transaction and that merge again when stored."""
    return [replace(session, turns=tuple(turns)) for turns in batch_by_size(session.turns)] or [session]
