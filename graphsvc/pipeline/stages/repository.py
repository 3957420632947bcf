"""Stores what consolidation knows about each session, and finds sessions by relative, root and location."""

import time
from collections.abc import Collection, Iterable, Iterator, Set
from compression import zstd
from itertools import batched, chain

import xxhash
from msgspec import Struct, msgpack

from graphsvc.analysis.session_lineage import list_lookup_keys
from graphsvc.analysis.sessions import SessionOutline
from graphsvc.mining.context import MiningContext
from graphsvc.mining.episode_repository import ANALYZER_VERSION
from graphsvc.pipeline.stages.term_filter import TermFilter
from graphsvc.storage.database import Row

RECORDS_PER_READ = 200
# Lucene refuses a query with more than 1024 terms.
TERMS_PER_QUERY = 1000


class SummaryBasis(Struct, frozen=True, array_like=True):
    """Everything on which a session's summaries depend, and what it adds to the counts."""

    revision: int
    root_id: str
    is_root_stored: bool
    project: str
    copied_digest: str
    size: int
    is_internal: bool


class SessionState(Struct, array_like=True):
    revision: int
    """The revision of the session that was analysed."""
    root_id: str = ""
    deciding_id: str = ""
    """The session whose location decides the project."""
    location_id: str = ""
    copied_digest: str = ""
    """A hash of the copied keys that its episodes omit."""
    episode_ids: tuple[str, ...] = ()
    size: int = 0
    """The number of steps and turns in its episodes."""
    summarized: SummaryBasis | None = None


class SessionRecord(Struct):
    outline: SessionOutline
    state: SessionState

    @property
    def id(self) -> str:
        return self.outline.header.id


_decode_outline = msgpack.Decoder(SessionOutline).decode
_decode_state = msgpack.Decoder(SessionState).decode


class AnalysisRepository:
    """`term_filter` must have every term that the tenant has in the lineage index."""

    def __init__(self, context: MiningContext, term_filter: TermFilter | None = None) -> None:
        self._context, self._term_filter = context, term_filter

    def list_unanalyzed(self, after_revision: int) -> dict[str, int]:
        """Return the revision of each session that changed after `after_revision` and is not analysed, oldest first."""
        return {row["id"]: row["revision"] for row in self._read("analysis/list_unanalyzed", after=after_revision)}

    def find_related_ids(self, sessions: Iterable[SessionOutline], reused_call_ids: Set[str]) -> set[str]:
        """Return the analysed sessions that share one of `list_lookup_keys` with any of `sessions`."""
        terms = {term for session in sessions for term in self._list_terms(session, reused_call_ids)}
        if term_filter := self._term_filter:
            terms = {term for term in terms if term in term_filter}
        queries = list(map(_format_terms, batched(terms, TERMS_PER_QUERY, strict=False)))
        return {row["id"] for row in self._read("analysis/find_related", queries=queries)} if queries else set()

    def load_lineages(self, session_ids: Iterable[str]) -> dict[str, SessionRecord]:
        """Return the records of `session_ids`, and of the sessions that have the same root as one of them."""
        records = map(_decode_record, self._read("analysis/get_lineages", ids=list(session_ids)))
        return {record.id: record for record in records}

    def list_ids_by_location(self, location_ids: Iterable[str]) -> list[str]:
        return [row["id"] for row in self._read("analysis/list_by_location", ids=list(location_ids))]

    def iter_records(self, session_ids: Iterable[str]) -> Iterator[SessionRecord]:
        for batch in batched(session_ids, RECORDS_PER_READ, strict=False):
            yield from map(_decode_record, self._read("analysis/get_records", ids=list(batch)))

    def save_outlines(self, records: Collection[SessionRecord], reused_call_ids: Set[str]) -> None:
        terms = {record.id: self._list_terms(record.outline, reused_call_ids) for record in records}
        if self._term_filter:
            self._term_filter.add_terms(chain.from_iterable(terms.values()))
        rows = [
            {
                "id": record.id,
                "name": f"analysis {record.id[:13]}",
                "version": ANALYZER_VERSION,
                "unread_since": record.outline.ended_at or time.time(),
                "outline": zstd.compress(msgpack.encode(record.outline), 1),
                "lineage_terms": _format_terms(terms[record.id]),
                **_encode_state(record.state),
            }
            for record in records
        ]
        self._write(rows)

    def save_states(self, records: Collection[SessionRecord]) -> None:
        self._write([{"id": record.id, **_encode_state(record.state)} for record in records])

    def _list_terms(self, session: SessionOutline, reused_call_ids: Set[str]) -> list[int]:
        """All tenants share the full-text index, so the tenant's name seeds the hash of each key."""
        seed = xxhash.xxh3_64_intdigest(self._context.tenant.encode())
        return [xxhash.xxh3_64_intdigest(key.encode(), seed) for key in list_lookup_keys(session, reused_call_ids)]

    def _read(self, query: str, **parameters: object) -> list[Row]:
        return self._context.database.read(query, tenant=self._context.tenant, **parameters)

    def _write(self, rows: list[Row]) -> None:
        if rows:
            self._context.write_on_commit("analysis/write_records", rows=rows)


def _format_terms(terms: Iterable[int]) -> str:
    return " ".join([f"{term >> 16:x}" for term in terms])


def _encode_state(state: SessionState) -> Row:
    return {
        "revision": state.revision,
        "root_id": state.root_id,
        "location_id": state.location_id,
        "episode_ids": state.episode_ids,
        "state": msgpack.encode(state),
    }


def _decode_record(row: Row) -> SessionRecord:
    return SessionRecord(_decode_outline(zstd.decompress(row["outline"])), _decode_state(row["state"]))
