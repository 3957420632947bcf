"""Bounds write transactions by bytes, since Neo4j holds all that a transaction writes or deletes in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from graphsvc.storage.database import Database

MAX_BATCH_BYTES = 4 * 1024 * 1024
MAX_BATCH_ITEMS = 1000


def measure_json(value: object) -> int:
    return len(msgspec.json.encode(value))


def batch_by_size[T](items: Iterable[T], measure: Callable[[T], int] = measure_json) -> Iterator[list[T]]:
    """Yield batches of at most `MAX_BATCH_BYTES` and `MAX_BATCH_ITEMS`. A larger item is a batch by itself."""
    batch: list[T] = []
    batch_size = 0
    for item in items:
        size = measure(item)
        if batch and (batch_size + size > MAX_BATCH_BYTES or len(batch) == MAX_BATCH_ITEMS):
            yield batch
            batch, batch_size = [], 0
        batch.append(item)
        batch_size += size
    if batch:
        yield batch


def batch_node_ids(database: Database, tenant: str, kind: str, ids: Sequence[str]) -> Iterator[list[str]]:
    """Batch `ids` by the stored size of their nodes, for deletion. `kind` is a key of `erasure/get_node_sizes`."""
    for chunk in batch_by_size(ids, len):
        rows = database.read("erasure/get_node_sizes", tenant=tenant, nodes={kind: chunk}) if len(chunk) > 1 else []
        sizes = dict.fromkeys(chunk, 0) | {row["id"]: row["size"] for row in rows}
        yield from batch_by_size(chunk, sizes.__getitem__)
