"""Stores and loads a tenant's facts: sessions, turns, receipts of imported files, and statements."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter

import msgspec

from graphsvc.domain.sessions import LogFile, Session
from graphsvc.domain.statements import HasSubject, Statement
from graphsvc.storage import nodes
from graphsvc.storage.batching import batch_node_ids
from graphsvc.storage.database import Database, Row, Transaction
from graphsvc.storage.properties import format_caption
from graphsvc.storage.session_rows import read_sessions
from graphsvc.storage.session_writer import SessionWriter, StoreResult
from graphsvc.storage.tenant_repository import TenantRepository, increment_revision

SESSIONS_PER_READ = 40


def build_statement_rows(statements: Sequence[Statement]) -> list[Row]:
    return [
        {
            "id": statement.id,
            "name": format_caption(statement.summary),
            "type": statement.__struct_config__.tag,
            "content": msgspec.json.encode(statement).decode(),
            "subject": statement.subject_id if isinstance(statement, HasSubject) else None,
        }
        for statement in statements
    ]


def format_content_prefix(statement_type: type[Statement]) -> str:
    """Return the text with which the stored JSON of every statement of `statement_type` starts."""
    return f'{{"type":"{statement_type.__struct_config__.tag}"'


class FactRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant

    def store_sessions(
        self, sessions: Sequence[Session], files: Sequence[LogFile] = (), *, may_replace: bool = True
    ) -> StoreResult:
        """Store `sessions` and the receipts in `files` in one transaction.

        With `may_replace` false it only adds: a stored prompt, call or project never changes.
        """
        return self._database.run_write_transaction(
            lambda transaction: SessionWriter(transaction, self._tenant, may_replace=may_replace).write(sessions, files)
        )

    def save_statements(self, *statements: Statement) -> None:
        rows = build_statement_rows(statements)

        def run_transaction(transaction: Transaction) -> None:
            revision = increment_revision(transaction, self._tenant)
            transaction.run("facts/write_statements", tenant=self._tenant, revision=revision, rows=rows)

        self._database.run_write_transaction(run_transaction)

    def delete_erased_nodes(self) -> None:
        """Delete the nodes that an erasure has hidden, in transactions bounded by bytes. It resumes after a failure."""
        unswept = self._database.read("erasure/get_pending_deletion", tenant=self._tenant)[0]
        if not (unswept["sessions"] or unswept["statements"]):
            return
        rows = self._database.read("erasure/list_session_nodes", tenant=self._tenant, ids=unswept["sessions"])
        ids_by_kind = {kind: [row["id"] for row in rows if row["kind"] == kind] for kind in ("turns", "receipts")}
        ids_by_kind |= {kind: unswept[kind] for kind in ("sessions", "statements")}
        for kind, ids in ids_by_kind.items():
            for batch in batch_node_ids(self._database, self._tenant, kind, ids):
                self._database.write("erasure/delete_nodes", tenant=self._tenant, nodes={kind: batch})
        self._database.write("erasure/finish_deletion", tenant=self._tenant, revision=unswept["revision"])

    def find_unchanged_files(self, stamps: dict[str, str], project: str | None) -> list[str]:
        files = [{"id": file, "stamp": stamp} for file, stamp in stamps.items()]
        rows = self._database.read("facts/find_unchanged_files", tenant=self._tenant, files=files, project=project)
        return [row["id"] for row in rows]

    def get_revision(self) -> int:
        return TenantRepository(self._database, self._tenant).get_state().revision

    def was_reset_after(self, revision: int) -> bool:
        """Return whether `forget` or `rebuild` ran after `revision`, which invalidates every cached fact."""
        return bool(self._database.read("tenants/get_reset_revision", tenant=self._tenant)[0]["revision"] > revision)

    def has_changed_after(self, revision: int, ignored_types: Iterable[type[Statement]] = ()) -> bool:
        """Return whether any fact changed after `revision`, apart from receipts and statements of `ignored_types`."""
        prefixes = list(map(format_content_prefix, ignored_types))
        rows = self._database.read("facts/has_changes", tenant=self._tenant, after=revision, ignored_prefixes=prefixes)
        return bool(rows[0]["changed"])

    def has_more_sessions_after(self, revision: int, count: int) -> bool:
        """Return whether more than `count` sessions changed after `revision`."""
        rows = self._database.read("facts/count_changed_sessions", tenant=self._tenant, after=revision, limit=count + 1)
        return bool(rows[0]["session_count"] > count)

    def list_session_ids_after(self, revision: int) -> list[str]:
        rows = self._database.read("facts/list_changed_sessions", tenant=self._tenant, after=revision)
        return [row["id"] for row in rows]

    def iter_sessions_changed_after(self, revision: int) -> Iterator[Session]:
        return self.iter_sessions(self.list_session_ids_after(revision))

    def iter_sessions(self, ids: Sequence[str]) -> Iterator[Session]:
        for start in range(0, len(ids), SESSIONS_PER_READ):
            batch = ids[start : start + SESSIONS_PER_READ]
            yield from self._database.run_read_transaction(partial(read_sessions, tenant=self._tenant, ids=batch))

    def find_lineage_ids(self, session_id: str) -> tuple[str | None, str | None]:
        """Return the ids of a session's root and parent. The root is None until the session is consolidated."""
        rows = self._database.read("facts/get_sessions", tenant=self._tenant, ids=[session_id])
        properties = rows[0]["session"] if rows else {}
        return properties.get("root_id"), properties.get("parent_id")

    def find_statement[S: Statement](self, statement_type: type[S], statement_id: str) -> S | None:
        node = self._database.read_record(
            lambda: nodes.Statement.nodes.get_or_none(tenant=self._tenant, identifier=statement_id)
        )
        return msgspec.json.decode(node.content, type=statement_type) if node else None

    def list_statements_changed_after[S: Statement](self, revision: int, decoder: msgspec.json.Decoder[S]) -> list[S]:
        rows = self._database.read("facts/list_changed_statements", tenant=self._tenant, after=revision)
        return [decoder.decode(row["content"]) for row in sorted(rows, key=itemgetter("revision"))]

    def list_statement_types_after(self, revision: int) -> dict[str, str]:
        """Return the tag of each statement that changed after `revision`, by the id of its node."""
        rows = self._database.read("facts/list_statement_types", tenant=self._tenant, after=revision)
        return {row["id"]: row["type"] for row in rows}

    def get_statements[S: Statement](self, ids: Iterable[str], decoder: msgspec.json.Decoder[S]) -> list[S]:
        rows = self._database.read("facts/get_statements", tenant=self._tenant, ids=list(ids), prefix="")
        return [decoder.decode(row["content"]) for row in rows]

    def find_statement_node_ids[S: Statement](
        self, statement_ids: set[str], decoder: msgspec.json.Decoder[S]
    ) -> list[str]:
        """Return the node ids of the statements with `statement_ids`.

        The two differ when a statement's id hashes all its fields and a later release added a field.
        """
        rows = self._database.read("facts/list_changed_statements", tenant=self._tenant, after=0)
        return [row["id"] for row in rows if decoder.decode(row["content"]).id in statement_ids]
