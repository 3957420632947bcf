"""Compare-and-set for statements: the read, the check and the write are one transaction, under the tenant's lock."""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from graphsvc.domain.statements import Statement
from graphsvc.storage.database import Database, QueryRunner, Transaction
from graphsvc.storage.fact_repository import build_statement_rows, format_content_prefix
from graphsvc.storage.tenant_repository import increment_revision


class StatementReader:
    """Reads stored statements, which are current even while the derived graph is not."""

    def __init__(self, run_query: QueryRunner, tenant: str) -> None:
        self._run_query, self._tenant = run_query, tenant

    def find_statement[S: Statement](self, statement_type: type[S], statement_id: str) -> S | None:
        rows = self._run_query("facts/get_statement", tenant=self._tenant, id=statement_id)
        return msgspec.json.decode(rows[0]["content"], type=statement_type) if rows else None

    def read_by_type[S: Statement](self, statement_type: type[S]) -> list[S]:
        return self._read_statements("facts/find_statements", statement_type, type=statement_type.__struct_config__.tag)

    def read_by_ids[S: Statement](self, statement_type: type[S], ids: Iterable[str]) -> list[S]:
        id_list = list(ids)
        return self._read_statements("facts/get_statements", statement_type, ids=id_list) if id_list else []

    def read_by_subject[S: Statement](self, statement_type: type[S], subject_id: str) -> list[S]:
        return self._read_statements("facts/find_statements_by_subject", statement_type, subject_id=subject_id)

    def _read_statements[S: Statement](self, query: str, statement_type: type[S], **parameters: object) -> list[S]:
        prefix = format_content_prefix(statement_type)
        rows = self._run_query(query, tenant=self._tenant, prefix=prefix, **parameters)
        return [msgspec.json.decode(row["content"], type=statement_type) for row in rows]


class ConditionalWriter:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant

    def write_statements[T](self, build: Callable[[StatementReader], tuple[Sequence[Statement], T]]) -> T:
        """`build` returns the statements to store and the result. If it raises, nothing is stored.

        No server can write to the tenant while `build` runs. It runs again after a transient failure.
        """

        def run_transaction(transaction: Transaction) -> T:
            revision = increment_revision(transaction, self._tenant)
            statements, result = build(StatementReader(transaction.run, self._tenant))
            if statements:
                rows = build_statement_rows(statements)
                transaction.run("facts/write_statements", tenant=self._tenant, revision=revision, rows=rows)
                self._update_derived_nodes(transaction, statements)
            return result

        return self._database.run_write_transaction(run_transaction)

    def insert_statement[S: Statement](self, statement: S) -> S:
        """Store `statement` unless its id is in use. Return the statement that has the id afterwards."""

        def build_statement(reader: StatementReader) -> tuple[list[Statement], S]:
            stored = reader.find_statement(type(statement), statement.id)
            return ([], stored) if stored else ([statement], statement)

        return self.write_statements(build_statement)

    def _update_derived_nodes(self, transaction: Transaction, statements: Sequence[Statement]) -> None:
        """A hook for subclasses, called after `transaction` has stored `statements`."""
