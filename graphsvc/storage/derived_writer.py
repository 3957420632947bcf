"""Buffers the writes of a consolidation, and runs them in transactions that hold the tenant's lease.

A row's digest is stored in the transaction that writes its node and edges, and nothing is deleted until no row points
to it. So an interrupted run leaves a graph that the next run can finish.

Decisions also write the nodes of reviewed kinds, at any time and without the lease. Each transaction that writes such
nodes here therefore ends by applying the decisions that its rows may predate.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from graphsvc.storage.batching import MAX_BATCH_BYTES, batch_by_size, batch_node_ids, measure_json
from graphsvc.storage.database import Database, Row, Transaction

MAX_BUFFERED_ROWS = 1000


class RowKind(NamedTuple):
    """One kind of derived row. Each row has an `id` and a `digest`, as from `build_derived_row`."""

    name: str
    """Its key in `derived/delete_nodes`."""
    write_query: str
    """Stores `$rows`, each with its digest."""
    digest_query: str
    """Returns the `id` and `digest` of each stored row that belongs to one of `$owners`."""
    is_reviewed: bool = False
    """Whether decisions write its nodes too."""


class Write(NamedTuple):
    query: str
    parameters: Row
    is_reviewed: bool = False


class DerivedWriter:
    """`renew_lease` runs first in each transaction, and `replay_decisions` last in one that writes a reviewed kind."""

    def __init__(
        self,
        database: Database,
        tenant: str,
        renew_lease: Callable[[Transaction], object],
        replay_decisions: Callable[[Transaction], object],
    ) -> None:
        self._database, self._tenant = database, tenant
        self._renew_lease, self._replay_decisions = renew_lease, replay_decisions
        self._writes: list[Write] = []
        self._final_writes: list[Write] = []
        self._buffered_row_count = 0
        self._kept_ids: dict[RowKind, set[str]] = defaultdict(set)
        self._obsolete_ids: dict[RowKind, set[str]] = defaultdict(set)
        self._executor = ThreadPoolExecutor(1)
        self._running_writes: Future[None] | None = None

    @property
    def is_buffer_full(self) -> bool:
        return self._buffered_row_count >= MAX_BUFFERED_ROWS

    @property
    def has_buffered_writes(self) -> bool:
        return bool(self._writes or self._final_writes or any(self._obsolete_ids.values()))

    def replace_rows(self, kind: RowKind, owners: Collection[str], rows: Sequence[Row]) -> set[str]:
        stored = self._database.read(kind.digest_query, tenant=self._tenant, owners=list(owners)) if owners else []
        digests = {row["id"]: row["digest"] for row in stored}
        changed_rows = [row for row in rows if digests.get(row["id"]) != row["digest"]]
        self._writes += (
            Write(kind.write_query, {"rows": batch}, kind.is_reviewed) for batch in batch_by_size(changed_rows)
        )
        self._buffered_row_count += len(changed_rows)
        ids = {row["id"] for row in rows}
        obsolete_ids = digests.keys() - ids
        self._kept_ids[kind] |= ids
        self._obsolete_ids[kind] |= obsolete_ids
        return obsolete_ids.union(row["id"] for row in changed_rows)

    def add_write(self, query: str, parameters: Row, *, is_first: bool = False) -> None:
        self._writes.insert(0 if is_first else len(self._writes), Write(query, parameters))

    def add_final_write(self, query: str, parameters: Row) -> None:
        self._final_writes.append(Write(query, parameters))

    def send_writes(self) -> None:
        """Run the buffered writes on another thread, after those that were sent earlier have succeeded."""
        self.wait()
        self._running_writes = self._executor.submit(self._run_batches, self._take_batches())

    def wait(self) -> None:
        if self._running_writes:
            self._running_writes.result()

    def start_commit(self) -> None:
        """Like `send_writes`, followed by the deletions. The final writes are all in the last transaction."""
        self.wait()
        for kind, ids in reversed(self._obsolete_ids.items()):
            self._add_deletions(kind.name, list(ids - self._kept_ids[kind]), is_reviewed=kind.is_reviewed)
        batches = self._take_batches() or [[]]
        batches[-1] += self._final_writes
        self._final_writes = []
        self._kept_ids.clear()
        self._obsolete_ids.clear()
        self._running_writes = self._executor.submit(self._run_batches, batches)

    def delete_stale_nodes(self) -> None:
        ids_by_kind = defaultdict(list)
        for row in self._database.read("derived/list_stale", tenant=self._tenant):
            ids_by_kind[row["kind"]].append(row["id"])
        for kind, ids in ids_by_kind.items():
            self._add_deletions(kind, ids, is_reviewed=True)
        self.start_commit()
        self.wait()

    def close(self) -> None:
        self._executor.shutdown()

    def _add_deletions(self, kind: str, ids: list[str], *, is_reviewed: bool) -> None:
        batches = batch_node_ids(self._database, self._tenant, kind, ids)
        self._writes += (Write("derived/delete_nodes", {"gone": {kind: batch}}, is_reviewed) for batch in batches)

    def _take_batches(self) -> list[list[Write]]:
        writes, self._writes, self._buffered_row_count = self._writes, [], 0
        return list(batch_by_size(writes, _measure_write))

    def _run_batches(self, batches: list[list[Write]]) -> None:
        for batch in filter(None, batches):
            self._database.run_write_transaction(partial(self._run_writes, batch))

    def _run_writes(self, writes: list[Write], transaction: Transaction) -> None:
        self._renew_lease(transaction)
        for write in writes:
            transaction.run(write.query, tenant=self._tenant, **write.parameters)
        if any(write.is_reviewed for write in writes):
            self._replay_decisions(transaction)


def _measure_write(write: Write) -> int:
    """A deletion is sized to fill a transaction by the nodes that it names."""
    return MAX_BATCH_BYTES if write.query == "derived/delete_nodes" else measure_json(write.parameters)
