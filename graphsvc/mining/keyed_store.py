"""Typed key-value tables in Neo4j, for the counts and summaries that consolidation keeps between runs."""

from collections.abc import Container, Iterable, Iterator, Mapping
from compression import zstd
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any

import xxhash
from msgspec import Raw, msgpack

from graphsvc.domain.ids import compute_content_id
from graphsvc.storage.batching import batch_by_size
from graphsvc.storage.database import Database, Row

MAX_CACHED_BYTES = 16 * 1024 * 1024
ENTRY_OVERHEAD_BYTES = 150
BUCKETS_PER_READ = 500
MAX_PRELOADED_BUCKETS = 2000

type _Bucket = dict[str, Raw]

_decode_bucket = msgpack.Decoder(dict[str, Raw]).decode


@dataclass(frozen=True)
class Table[Value]:
    """Maps strings to values of `value_type`, which is any type that msgspec can decode."""

    name: str
    """Unique among all features, and without a colon."""
    value_type: type[Value]
    bucket_count: int | None = None
    """The number of nodes over which the keys are spread by hash. With None, each key has a node of its own."""
    is_persistent: bool = False
    """Whether it survives `rebuild`, `forget` and upgrades. It may then hold only ids and hashes, never text."""

    @cached_property
    def decoder(self) -> msgpack.Decoder[Value]:
        return msgpack.Decoder(self.value_type)

    def get_bucket_id(self, key: str) -> str:
        if self.bucket_count is None:
            return f"{self.name}:{compute_content_id(key)}"
        return f"{self.name}:{xxhash.xxh3_64_intdigest(key.encode()) % self.bucket_count}"


class KeyedStore:
    """Reads see this object's own writes, which reach Neo4j only when consolidation commits them.

    Values are copied in both directions. Buckets are cached, so a reader outside consolidation needs a new store
    for each request.
    """

    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant
        self._buckets: dict[str, _Bucket] = {}
        self._cached_bytes = 0
        self._changed_buckets: dict[str, Table[Any]] = {}
        self._is_fully_cached = False
        """Whether a bucket that is not in `_buckets` is known not to exist."""
        self._pinned_prefixes: tuple[str, ...] = ()

    @property
    def changed_bucket_count(self) -> int:
        return len(self._changed_buckets)

    def preload(self, pinned_table: Table[Any]) -> None:
        """Cache `pinned_table` permanently, and every table of a small tenant, which saves a query for each.

        Only the holder of the lease may call it, and before any other method."""
        rows = self._database.read("mining/list_all_buckets", tenant=self._tenant, limit=MAX_PRELOADED_BUCKETS)
        self._is_fully_cached = bool(rows)
        for bucket_id, data in rows[0]["buckets"] if rows else self._iter_stored_buckets(pinned_table):
            self._cache_bucket(bucket_id, data)
        self._pinned_prefixes = (f"{pinned_table.name}:",)

    def put_early[Value](self, table: Table[Value], key: str, value: Value) -> Row:
        """Add `key` to a `table` that has no `bucket_count`, and return its row for the caller to write."""
        bucket_id = table.get_bucket_id(key)
        self._buckets[bucket_id] = {key: Raw(msgpack.encode(value))}
        return _build_bucket_row(table, bucket_id, self._buckets[bucket_id])

    def get[Value](self, table: Table[Value], key: str) -> Value | None:
        return self.get_many(table, [key]).get(key)

    def get_many[Value](self, table: Table[Value], keys: Iterable[str]) -> dict[str, Value]:
        """Return the values of those `keys` that have one."""
        bucket_ids = {key: table.get_bucket_id(key) for key in keys}
        self._load_buckets(bucket_ids.values())
        decode = table.decoder.decode
        return {
            key: decode(value)
            for key, bucket_id in bucket_ids.items()
            if (value := self._buckets[bucket_id].get(key)) is not None
        }

    def put[Value](self, table: Table[Value], key: str, value: Value | None) -> None:
        self.put_many(table, {key: value})

    def put_many[Value](self, table: Table[Value], values: Mapping[str, Value | None]) -> None:
        """Set each key of `values`, or delete it if its value is None."""
        bucket_ids = {key: table.get_bucket_id(key) for key in values}
        if table.bucket_count:
            self._load_buckets(bucket_ids.values())
        for key, value in values.items():
            bucket_id = bucket_ids[key]
            encoded = None if value is None else Raw(msgpack.encode(value))
            is_known = self._is_fully_cached or bucket_id in self._buckets
            if is_known and self._buckets.get(bucket_id, {}).get(key) == encoded:
                continue
            bucket = self._buckets.setdefault(bucket_id, {})
            self._changed_buckets[bucket_id] = table
            if encoded is None:
                bucket.pop(key, None)
            else:
                bucket[key] = encoded
                self._cached_bytes += len(encoded) + ENTRY_OVERHEAD_BYTES

    def add_counts(self, table: Table[int], deltas: Mapping[str, int]) -> dict[str, int]:
        """Add `deltas` to the stored counts, and return the new count of each key. A count of 0 is not stored."""
        stored = self.get_many(table, deltas)
        counts = {key: stored.get(key, 0) + delta for key, delta in deltas.items()}
        self.put_many(table, {key: count or None for key, count in counts.items()})
        return counts

    def iter_items[Value](self, table: Table[Value]) -> Iterator[tuple[str, Value]]:
        """Yield every key with its value, in no defined order. Only `BUCKETS_PER_READ` buckets are in memory."""
        self._evict_buckets(())
        changed = {
            bucket_id: dict(self._buckets[bucket_id])
            for bucket_id, owner in self._changed_buckets.items()
            if owner.name == table.name
        }
        for bucket in self._iter_buckets(table, changed):
            for key, value in bucket.items():
                yield key, table.decoder.decode(value)

    def take_changes(self) -> list[Row]:
        """Return the rows of `mining/write_buckets` for the writes since the last call."""
        rows = [
            _build_bucket_row(table, bucket_id, self._buckets[bucket_id])
            for bucket_id, table in self._changed_buckets.items()
        ]
        self._changed_buckets = {}
        return rows

    def _iter_buckets(self, table: Table[Any], changed: Mapping[str, _Bucket]) -> Iterator[_Bucket]:
        yield from changed.values()
        prefix = f"{table.name}:"
        if self._is_fully_cached or prefix in self._pinned_prefixes:
            bucket_ids = sorted(key for key in self._buckets if key.startswith(prefix) and key not in changed)
            yield from [dict(self._buckets[bucket_id]) for bucket_id in bucket_ids]
        else:
            for bucket_id, data in self._iter_stored_buckets(table):
                if bucket_id not in changed:
                    yield _decode_bucket(zstd.decompress(data))

    def _iter_stored_buckets(self, table: Table[Any]) -> Iterator[tuple[str, bytes]]:
        after = f"{table.name}:"
        while True:
            rows = self._database.read(
                "mining/list_buckets", tenant=self._tenant, start=after, end=f"{table.name};", limit=BUCKETS_PER_READ
            )
            yield from ((row["id"], row["data"]) for row in rows)
            if len(rows) < BUCKETS_PER_READ:
                return
            after = rows[-1]["id"]

    def _load_buckets(self, bucket_ids: Iterable[str]) -> None:
        required_ids = set(bucket_ids)
        missing_ids = [bucket_id for bucket_id in required_ids if bucket_id not in self._buckets]
        if missing_ids:
            self._evict_buckets(required_ids)
        if self._is_fully_cached:
            self._buckets |= {bucket_id: {} for bucket_id in missing_ids}
            self._cached_bytes += len(missing_ids) * ENTRY_OVERHEAD_BYTES
            return
        for ids in batched(missing_ids, BUCKETS_PER_READ, strict=False):
            rows = self._database.read("mining/get_buckets", tenant=self._tenant, ids=list(ids))
            self._buckets |= {bucket_id: {} for bucket_id in ids}
            for row in rows:
                self._cache_bucket(row["id"], row["data"])

    def _evict_buckets(self, required_ids: Container[str]) -> None:
        """If the cache exceeds `MAX_CACHED_BYTES`, drop every bucket that can be read again."""
        if self._cached_bytes > MAX_CACHED_BYTES:
            self._buckets = {
                bucket_id: bucket
                for bucket_id, bucket in self._buckets.items()
                if bucket_id in required_ids
                or bucket_id in self._changed_buckets
                or bucket_id.startswith(self._pinned_prefixes)
            }
            self._cached_bytes, self._is_fully_cached = 0, False

    def _cache_bucket(self, bucket_id: str, compressed_data: bytes) -> None:
        data = zstd.decompress(compressed_data)
        bucket = self._buckets[bucket_id] = _decode_bucket(data)
        self._cached_bytes += len(data) + len(bucket) * ENTRY_OVERHEAD_BYTES


def copy_persistent_tables(source: Database, target: Database, tenant: str) -> None:
    for rows in batch_by_size(row["row"] for row in source.read("mining/list_persistent_buckets", tenant=tenant)):
        target.write("mining/write_buckets", tenant=tenant, rows=rows)


def _build_bucket_row(table: Table[Any], bucket_id: str, bucket: Mapping[str, object]) -> Row:
    """An empty `bucket` gives a row that deletes its node."""
    data = zstd.compress(msgpack.encode(bucket), 1) if bucket else None
    return {"id": bucket_id, "name": table.name, "data": data, "is_persistent": table.is_persistent}
