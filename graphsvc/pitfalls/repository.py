"""Reads and writes the stored form of pitfalls and prerequisites, and the state from which they are mined."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import batched

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, replace

from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.projects import Prerequisite
from graphsvc.mining.context import MiningContext
from graphsvc.mining.episode_repository import EpisodeRepository
from graphsvc.mining.keyed_store import KeyedStore, Table
from graphsvc.mining.term_index import WRITE_TERMS_QUERY, TermIndex
from graphsvc.pitfalls.executions import SessionSummary
from graphsvc.pitfalls.identity import Overlap, StoredPitfall
from graphsvc.pitfalls.messages import format_cause, format_fix, format_note, format_subject, format_trigger
from graphsvc.pitfalls.models import Muting, Pitfall, PitfallStatus, Sighting, apply_mute
from graphsvc.pitfalls.state import MiningState
from graphsvc.pitfalls.statistics import list_failed_root_ids, restrict_pitfalls
from graphsvc.pitfalls.summaries import summarize_session
from graphsvc.storage.batching import batch_by_size
from graphsvc.storage.captions import format_hashed_caption
from graphsvc.storage.conditional_writes import StatementReader
from graphsvc.storage.database import Database, Row, Transaction
from graphsvc.storage.derived_writer import RowKind
from graphsvc.storage.properties import (
    MAX_COMMAND_LENGTH,
    build_derived_row,
    convert_to_datetime,
    convert_value,
    format_caption,
    format_iso_timestamp,
)

SESSIONS_PER_READ = 50
PITFALLS_PER_READ = 500


class SessionStart(Struct, frozen=True, array_like=True):
    root_id: str
    started_at: float


class FailureRecord(Struct, frozen=True):
    """One failure of a pitfall, as stored on a `SEEN_IN` relationship."""

    episode_id: str
    command: str
    error: str
    fix: str | None = None
    at: datetime | None = None


SESSION_STARTS = Table("summaries/pitfalls", SessionStart, bucket_count=256)
PITFALL_ROWS = RowKind("pitfalls", "pitfalls/write_pitfalls", "pitfalls/get_pitfall_digests", is_reviewed=True)
PREREQUISITE_ROWS = RowKind("prerequisites", "pitfalls/write_prerequisites", "pitfalls/get_prerequisite_digests")

_STATE = Table("pitfall state", Raw)
_DECODER = msgspec.json.Decoder(Pitfall)


class _StoredBlobs:
    """The `BlobStore` of one tenant. Its changes take effect when consolidation commits `store` and `term_rows`."""

    def __init__(self, database: Database, tenant: str, store: KeyedStore) -> None:
        self._store, self._index = store, TermIndex(database, tenant, "session terms")
        self.term_rows: list[Row] = []

    def read_blobs(self, keys: Collection[str]) -> Mapping[str, Raw]:
        return self._store.get_many(_STATE, keys)

    def write_blobs(self, blobs: Mapping[str, Raw | None]) -> None:
        self._store.put_many(_STATE, blobs)

    def index_roots(self, terms_by_root: Mapping[str, Collection[int]]) -> None:
        self.term_rows += self._index.build_rows(terms_by_root)

    def find_roots(self, terms: Collection[int]) -> list[str]:
        return self._index.find_keys(terms)


@contextmanager
def open_mining_state(context: MiningContext) -> Iterator[MiningState]:
    """Yield the tenant's mining state, and add its changes to the next commit of `context`."""
    blobs = _StoredBlobs(context.database, context.tenant, context.store)
    state = MiningState(blobs)
    yield state
    state.save()
    if blobs.term_rows:
        context.write_on_commit(WRITE_TERMS_QUERY, rows=blobs.term_rows)


class PitfallRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant
        self._statements = StatementReader(database.read, tenant)

    def list_failures(self, pitfall_id: str, limit: int) -> list[FailureRecord] | None:
        """Return the pitfall's latest `limit` failures, latest first, or None if it does not exist."""
        rows = self._database.read("pitfalls/list_failures", tenant=self._tenant, id=pitfall_id, limit=limit)
        return convert_value(rows[0]["failures"], list[FailureRecord]) if rows else None

    def list_mutings(self) -> list[Muting]:
        return self._statements.read_by_type(Muting)

    def restrict_pitfalls(self, pitfalls: Iterable[Pitfall], history: HistoryFilter) -> Iterator[Pitfall]:
        """Yield those of `pitfalls` that recur within `history`, with their figures there."""
        blobs = _StoredBlobs(self._database, self._tenant, KeyedStore(self._database, self._tenant))
        for batch in batched(pitfalls, PITFALLS_PER_READ, strict=False):
            yield from restrict_pitfalls(MiningState(blobs), batch, history)

    def list_failed_root_ids(self, pitfalls: Iterable[Pitfall]) -> set[str]:
        """Return every root session that met one of `pitfalls`."""
        blobs = _StoredBlobs(self._database, self._tenant, KeyedStore(self._database, self._tenant))
        return list_failed_root_ids(MiningState(blobs), pitfalls)

    def list_session_ids(self) -> list[str]:
        """Return the ids of the consolidated sessions that made calls, oldest first."""
        starts = KeyedStore(self._database, self._tenant).iter_items(SESSION_STARTS)
        return [session_id for _, session_id in sorted((start.started_at, key) for key, start in starts)]

    def iterate_summaries(self, session_ids: Sequence[str]) -> Iterator[SessionSummary]:
        """Yield the summaries in the order of `session_ids`. Only `SESSIONS_PER_READ` sessions are in memory."""
        repository = EpisodeRepository(self._database, self._tenant)
        for batch in batched(session_ids, SESSIONS_PER_READ, strict=False):
            episodes = repository.load_session_episodes(batch)
            yield from (summarize_session(episodes[session_id]) for session_id in batch if session_id in episodes)

    def find_by_groups(self, groups: Iterable[str]) -> dict[str, StoredPitfall]:
        rows = self._database.read("pitfalls/find_by_groups", tenant=self._tenant, groups=list(groups))
        return {row["pitfall"]["group"]: convert_value(row["pitfall"], StoredPitfall) for row in rows}

    def find_by_ids(self, ids: Iterable[str]) -> list[StoredPitfall]:
        ids = list(ids)
        rows = self._database.read("pitfalls/find_by_ids", tenant=self._tenant, ids=ids) if ids else []
        return [convert_value(row["pitfall"], StoredPitfall) for row in rows]

    def list_groups(self) -> list[str]:
        return [row["group"] for row in self._database.read("pitfalls/list_groups", tenant=self._tenant)]

    def find_overlaps(self, pitfalls: Iterable[Pitfall]) -> list[Overlap]:
        """Return the stored pitfalls of other groups that share sightings with `pitfalls`."""
        rows = [
            {"group": pitfall.group, **_build_sighting_row(sighting)}
            for pitfall in pitfalls
            for sighting in pitfall.sightings
        ]
        overlaps = self._database.read("pitfalls/find_overlaps", tenant=self._tenant, rows=rows) if rows else []
        return convert_value(overlaps, list[Overlap])


def load_active_pitfalls(
    database: Database, tenant: str, projects: Iterable[str], excluded_ids: Iterable[str]
) -> list[Pitfall]:
    """Return the active pitfalls of `projects`, with their sightings. Those with `excluded_ids` are omitted."""
    rows = database.read(
        "pitfalls/list_active_pitfalls", tenant=tenant, projects=list(projects), excluded_ids=list(excluded_ids)
    )
    return [
        replace(pitfall, sightings=convert_value(row["sightings"], tuple[Sighting, ...]))
        for row in rows
        for pitfall in decode_pitfalls([row])
    ]


def copy_pitfall_identities(source: Database, target: Database, tenant: str) -> None:
    """Copy the nodes from which the first consolidation of `target` inherits the pitfall ids of `source`."""
    for rows in batch_by_size(row["identity"] for row in source.read("pitfalls/list_identities", tenant=tenant)):
        target.write("pitfalls/create_identities", tenant=tenant, rows=rows)


def decode_pitfalls(rows: Iterable[Row]) -> list[Pitfall]:
    """Each row has a node's `status` and cached `content`. What another version wrote in another form is omitted."""
    pitfalls = []
    for row in rows:
        with suppress(msgspec.ValidationError):
            pitfalls.append(apply_mute(_DECODER.decode(row["content"]), is_muted=row["status"] == PitfallStatus.MUTED))
    return pitfalls


def update_pitfall_node(transaction: Transaction, tenant: str, muting: Muting) -> None:
    """Apply `muting` to the node of its pitfall, if there is one. It is idempotent."""
    transaction.run("pitfalls/write_mute", tenant=tenant, id=muting.pitfall_id, is_muted=muting.muted)


def compute_advice_digest(pitfall: Pitfall) -> str:
    """Hash all that a candidate's text and its checks take from `pitfall`, which is none of its counts."""
    triggers = sorted((predictor.trigger, predictor.is_faded) for predictor in pitfall.predictors)
    return compute_content_id(pitfall.status, pitfall.action, pitfall.projects, triggers, format_note(pitfall))


def build_pitfall_row(pitfall: Pitfall) -> Row:
    subject = format_subject(pitfall)
    name = format_caption(subject.replace("`", ""))
    properties = {
        "name": name,
        "caption": format_hashed_caption(pitfall.id, name),
        "subject": subject,
        "action": pitfall.action,
        "category": pitfall.category.value,
        "cause": format_cause(pitfall),
        "error": pitfall.error,
        "fix": format_fix(pitfall.fix),
        "withheld_fix": format_fix(pitfall.withheld_fix),
        "triggers": [format_trigger(predictor.trigger) for predictor in pitfall.predictors],
        "source_files": [source.file for source in pitfall.sources],
        "status": pitfall.status.value,
        "unmuted_status": pitfall.unmuted_status.value,
        "reach": pitfall.reach.value,
        "failures": pitfall.failure_count,
        "successes": pitfall.success_count,
        "sessions": pitfall.session_count,
        "calls_lost": pitfall.cost.call_count,
        "seconds_lost": pitfall.cost.seconds,
        "tokens_lost": pitfall.cost.token_count,
        "dollars_lost": pitfall.cost.dollars or None,
        "first_seen": convert_to_datetime(pitfall.first_seen),
        "last_seen": convert_to_datetime(pitfall.last_seen),
        "former_ids": pitfall.former_ids,
        "group": pitfall.group,
        "advice_digest": compute_advice_digest(pitfall),
    }
    return build_derived_row(
        pitfall.id,
        properties=properties,
        content=msgspec.json.encode(replace(pitfall, sightings=())).decode(),
        projects=pitfall.projects,
        sightings=list(map(_build_sighting_row, pitfall.sightings)),
    )


def _build_sighting_row(sighting: Sighting) -> Row:
    return {
        "episode": sighting.episode_id,
        "command": sighting.command[:MAX_COMMAND_LENGTH],
        "error": sighting.error,
        "fix": sighting.fix and sighting.fix[:MAX_COMMAND_LENGTH],
        "at": format_iso_timestamp(sighting.timestamp),
    }


def compute_prerequisite_id(project: str, action: str) -> str:
    return compute_content_id("prerequisite", project, action)


def build_prerequisite_row(project: str, prerequisite: Prerequisite) -> Row:
    name = format_caption(f"{prerequisite.first} before {prerequisite.action}")
    properties = {"name": name, "project": project, **asdict(prerequisite)}
    return build_derived_row(compute_prerequisite_id(project, prerequisite.action), properties=properties)
