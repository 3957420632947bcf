"""Mines pitfalls outside a tenant's stored state, as a back-test must."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import batched

from msgspec import Raw

from graphsvc.pitfalls.mining import SessionEvidence, apply_sessions, reduce_groups, select_pitfalls
from graphsvc.pitfalls.reduction import Reduction
from graphsvc.pitfalls.state import MiningState

GROUPS_PER_BATCH = 200


class ScratchStore:
    """A `BlobStore` in a temporary SQLite database, which spills to an unlinked file when it outgrows its cache."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            "CREATE TABLE blobs (key BLOB PRIMARY KEY, value BLOB);"
            "CREATE TABLE terms (root_id TEXT, term TEXT, PRIMARY KEY (root_id, term)) WITHOUT ROWID;"
            "CREATE INDEX roots_by_term ON terms (term);"
        )

    def close(self) -> None:
        self._database.close()

    def read_blobs(self, keys: Collection[str]) -> dict[str, Raw]:
        query = "SELECT value FROM blobs WHERE key = ?"
        return {key: Raw(row[0]) for key in keys for row in self._database.execute(query, (key.encode(),))}

    def write_blobs(self, blobs: Mapping[str, Raw | None]) -> None:
        self._database.executemany("DELETE FROM blobs WHERE key = ?", ((key.encode(),) for key in blobs))
        rows = ((key.encode(), blob) for key, blob in blobs.items() if blob is not None)
        self._database.executemany("INSERT INTO blobs VALUES (?, ?)", rows)

    def index_roots(self, terms_by_root: Mapping[str, Collection[int]]) -> None:
        self._database.executemany("DELETE FROM terms WHERE root_id = ?", zip(terms_by_root, strict=True))
        rows = ((root_id, str(term)) for root_id, terms in terms_by_root.items() for term in terms)
        self._database.executemany("INSERT INTO terms VALUES (?, ?)", rows)

    def find_roots(self, terms: Collection[int]) -> set[str]:
        query = "SELECT root_id FROM terms WHERE term = ?"
        return {row[0] for term in terms for row in self._database.execute(query, (str(term),))}


class ScratchMiner:
    def __init__(self, store: ScratchStore) -> None:
        self.state = MiningState(store)
        self._reductions: dict[str, Reduction] = {}
        self._groups_to_reduce: set[str] = set()
        self._groups_to_select: set[str] = set()

    def apply_sessions(self, sessions: Iterable[tuple[str, str, SessionEvidence]]) -> None:
        """Each of `sessions` is a root id, a session id and the session's new evidence."""
        changes: dict[str, dict[str, SessionEvidence]] = defaultdict(dict)
        for root_id, session_id, evidence in sessions:
            changes[root_id][session_id] = evidence
        dirty = apply_sessions(self.state, changes)
        self._groups_to_reduce |= dirty.to_reduce
        self._groups_to_select |= dirty.to_select
        self.state.save()

    def find_pitfalls(self) -> list[Reduction]:
        """Update the groups that changed since the last call, and return every pitfall, sorted by id."""
        for groups in batched(self._groups_to_reduce, GROUPS_PER_BATCH, strict=False):
            self._groups_to_select |= reduce_groups(self.state, groups)
            self.state.save()
        for groups in batched(self._groups_to_select, GROUPS_PER_BATCH, strict=False):
            for group in groups:
                self._reductions.pop(group, None)
            self._reductions |= select_pitfalls(self.state, groups)
            self.state.save()
        self._groups_to_reduce, self._groups_to_select = set(), set()
        return sorted(self._reductions.values(), key=lambda reduction: (reduction.pitfall.id, reduction.pitfall.group))
