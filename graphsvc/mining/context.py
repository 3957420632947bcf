"""What a miner can read and write during one consolidation."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import batched

from msgspec import Struct

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.statements import Statement
from graphsvc.mining.episode_repository import EpisodeCache, EpisodeRepository
from graphsvc.mining.keyed_store import KeyedStore, Table
from graphsvc.storage.conditional_writes import StatementReader
from graphsvc.storage.database import Database, Row
from graphsvc.storage.derived_writer import DerivedWriter, RowKind

KEYS_PER_MARK = 5000


class DirtyKeys(Struct, array_like=True):
    queue: str
    """A miner's name, or one of consolidation's own queues."""
    keys: tuple[str, ...]


DIRTY_KEYS = Table("dirty keys", DirtyKeys)
"""Each entry has a random key."""
DEFERRED_KEYS = Table("deferred keys", dict[str, set[str]])
"""One entry, by the miner's name."""


class MiningContext:
    """Writes are buffered. Queries see the rows of a miner's method when the next one is called."""

    def __init__(self, database: Database, tenant: str, writer: DerivedWriter, cache: EpisodeCache) -> None:
        self.database, self.tenant = database, tenant
        self.store = KeyedStore(database, tenant)
        self.cache = cache
        self.episodes = EpisodeRepository(database, tenant, cache)
        self.project_index = ProjectIndex([])
        self.is_rebuild = False
        """Whether the store was emptied, and the derived nodes from before that are not deleted yet."""
        self._writer = writer
        self._statements = StatementReader(database.read, tenant)
        self._marks: dict[str, set[str]] = defaultdict(set)
        self._mark_rows: list[Row] = []

    def list_statements[S: Statement](self, statement_type: type[S]) -> list[S]:
        return self._statements.read_by_type(statement_type)

    def get_statements[S: Statement](self, statement_type: type[S], ids: Iterable[str]) -> list[S]:
        return self._statements.read_by_ids(statement_type, ids)

    def mark_dirty(self, miner_name: str, keys: Iterable[str]) -> None:
        """Have the miner named `miner_name` update `keys` in this consolidation."""
        self._marks[miner_name].update(keys)

    def defer_keys(self, miner_name: str, keys: Iterable[str]) -> None:
        """Have the miner update `keys` in a later consolidation, so that long work delays no other result."""
        deferred = self.store.get(DEFERRED_KEYS, "") or {}
        deferred.setdefault(miner_name, set()).update(keys)
        self.store.put(DEFERRED_KEYS, "", deferred)

    def replace_rows(self, kind: RowKind, owners: Collection[str], rows: Sequence[Row]) -> set[str]:
        """Make `rows` the only rows of `kind` that belong to `owners`. Return the ids that are written or deleted.

        Rows are written in the order of these calls, and only if their digest changed. Nodes are deleted last, unless
        another owner has taken their row. Pass each owner at most once between commits.
        """
        if self._writer.is_buffer_full:
            self._send_writes()
        return self._writer.replace_rows(kind, owners, rows)

    def write(self, query: str, /, **parameters: object) -> None:
        """Run the idempotent `query` with `$tenant`, in order with the rows. It can run before the commit."""
        self._writer.add_write(query, parameters)

    def write_on_commit(self, query: str, /, **parameters: object) -> None:
        """Run `query` with `$tenant`, in the transaction that commits `store`."""
        self._writer.add_final_write(query, parameters)

    def _send_writes(self) -> None:
        self._buffer_marks()
        self._writer.send_writes()

    def _buffer_marks(self) -> None:
        """Marks precede the rows that caused them, since a repeated call would find those rows unchanged."""
        self._store_marks()
        if self._mark_rows:
            self._writer.add_write("mining/write_buckets", {"rows": self._mark_rows}, is_first=True)
        self._mark_rows = []

    def _store_marks(self) -> None:
        self._mark_rows += [
            self.store.put_early(DIRTY_KEYS, uuid.uuid4().hex, DirtyKeys(queue, chunk))
            for queue, keys in self._marks.items()
            for chunk in batched(keys, KEYS_PER_MARK, strict=False)
        ]
        self._marks.clear()
