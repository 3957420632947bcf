"""Reads sessions from OpenCode's SQLite database, which is opened read-only."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import Session
from graphsvc.logs.decoding import decode_json
from graphsvc.logs.opencode.reader import build_session
from graphsvc.logs.opencode.records import Export, Fork, Header, Info, Message, Part, Times
from graphsvc.logs.source import Source

SQLITE_MAGIC = b"SQLite format 3"


_INFO_DECODER = msgspec.json.Decoder(Info)
_PART_DECODER = msgspec.json.Decoder(Part)


def read(source: Source, path: Path) -> Iterator[Session]:
    """Yield the sessions at `path`. A database error raises InvalidInputError, so a locked store is retried later."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            yield from map(build_session, _Store(database, source).iter_exports())
    except sqlite3.Error as error:
        raise InvalidInputError(f"the SQLite database could not be read ({error})") from None


class _Store:
    def __init__(self, database: sqlite3.Connection, source: Source) -> None:
        self._execute = database.execute
        self._source = source

    def iter_exports(self) -> Iterator[Export]:
        """Yield each session from the 2.x tables, then the sessions of the 1.x tables that were not migrated."""
        tables = {name for (name,) in self._execute("SELECT name FROM sqlite_master")}
        has_v1_tables, has_v2_tables = (
            {"session", "message", "part"} <= tables,
            {"session_v2", "session_message"} <= tables,
        )
        if not (has_v1_tables or has_v2_tables):
            raise InvalidInputError("this SQLite database is not OpenCode's")
        migrated_ids = set()
        if has_v2_tables:
            for header in self._list_headers("SELECT * FROM session_v2"):
                if messages := list(self._iter_v2_messages(header.id)):
                    migrated_ids.add(header.id)
                    yield Export(header, messages)
        if has_v1_tables:
            for header in self._list_headers("SELECT * FROM session"):
                if header.id not in migrated_ids:
                    yield Export(header, list(self._iter_v1_messages(header.id)))

    def _list_headers(self, query: str) -> list[Header]:
        """Return a header for each row of a session table, whose columns differ between versions."""
        cursor = self._execute(query)
        columns = [description[0] for description in cursor.description]
        if missing_columns := {"id", "directory", "parent_id"}.difference(columns):
            raise InvalidInputError(f"the session table lacks the columns {sorted(missing_columns)}")
        rows = (dict(zip(columns, values, strict=True)) for values in cursor)
        return [
            Header(
                row["id"],
                row["directory"],
                row["parent_id"],
                Times(row.get("time_created")),
                Fork(row.get("fork_session_id")),
                title=row.get("title"),
            )
            for row in rows
        ]

    def _iter_v2_messages(self, session_id: str) -> Iterator[Message]:
        query = (
            "SELECT id, type, time_created, CAST(data AS BLOB) FROM session_message WHERE session_id = ? ORDER BY seq"
        )
        for message_id, message_type, created_at, data in self._execute(query, [session_id]):
            if message_type in ("user", "assistant", "skill") and (
                info := self._decode_row(_INFO_DECODER, message_id, data)
            ):
                info.id, info.role, info.time.created = message_id, message_type, created_at
                yield Message(info=info)

    def _iter_v1_messages(self, session_id: str) -> Iterator[Message]:
        parts = defaultdict(list)
        query = "SELECT id, message_id, CAST(data AS BLOB) FROM part WHERE session_id = ? ORDER BY id"
        for part_id, message_id, data in self._execute(query, [session_id]):
            if part := self._decode_row(_PART_DECODER, part_id, data):
                parts[message_id].append(part)
        query = "SELECT id, CAST(data AS BLOB) FROM message WHERE session_id = ? ORDER BY time_created, id"
        for message_id, data in self._execute(query, [session_id]):
            if info := self._decode_row(_INFO_DECODER, message_id, data):
                info.id = message_id
                yield Message(info=info, parts=parts[message_id])

    def _decode_row[T](self, decoder: msgspec.json.Decoder[T], row_id: str, data: bytes | None) -> T | None:
        try:
            return decode_json(decoder, data or b"")
        except InvalidInputError as error:
            self._source.reject_record(error, f"row {row_id}")
            return None
