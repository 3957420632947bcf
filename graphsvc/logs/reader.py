"""Detects a log file's format and reads it into redacted, truncated sessions."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import Session
from graphsvc.logs.decoding import UNTYPED_DECODER, decode_json, describe_decode_error
from graphsvc.logs.formats import FORMATS, Format
from graphsvc.logs.opencode import store
from graphsvc.logs.source import Source
from graphsvc.logs.transcript import has_content
from graphsvc.safety import sanitize_session

MAX_DETECTION_RECORDS = 200

_ARCHIVE_ERRORS = {
    b"\x1f\x8b": "this is a gzip file; unpack it first",
    b"PK\x03\x04": "this is a zip file; unpack it first",
}


class ParsedLog:
    """A log that is read lazily. The counts and problems are final once `sessions` is exhausted."""

    def __init__(self, format_name: str, source: Source, sessions: Iterator[Session]) -> None:
        self.format = format_name
        self.sessions = self._sanitize_sessions(sessions)
        self.problems: list[str] = source.problems
        self.ignored_records: Counter[str] = source.ignored_records
        self._source = source

    @property
    def broken_lines(self) -> int:
        return self._source.broken_lines

    def _sanitize_sessions(self, sessions: Iterator[Session]) -> Iterator[Session]:
        has_sessions = False
        try:
            for session in sessions:
                # A session with only token counts, such as a subagent's warm-up, is kept for its cost.
                if has_content(session) or any(turn.requests for turn in session.turns):
                    has_sessions |= has_content(session) or session.parent_id is not None
                    yield sanitize_session(session)
        except RecursionError as error:
            # A value just within the decoder's depth limit can still exceed the recursion limit later.
            self._source.reject_record(
                InvalidInputError(f"{describe_decode_error(error)}; the file was not read further")
            )
        if not has_sessions:
            self.problems.append("no prompt or tool call was found")


def read_log(stream: BinaryIO, name: str, path: Path | None = None) -> ParsedLog:
    """Start reading the seekable `stream`. `name` is the file's name, and `path` its location if it is on disk.

    Raise InvalidInputError if the file cannot be read at all. Only a SQLite store can also raise it during
    iteration.
    """
    header = stream.read(len(store.SQLITE_MAGIC))
    for magic, message in _ARCHIVE_ERRORS.items():
        if header.startswith(magic):
            raise InvalidInputError(message)
    source = Source(stream, name, path)
    if header == store.SQLITE_MAGIC:
        if path is None:
            raise InvalidInputError("this is a SQLite database, which can be read only from a file")
        return ParsedLog("opencode", source, store.read(source, path))
    log_format = _detect_format(source)
    if log_format.read is None:
        raise InvalidInputError(f"this is {log_format.name}, which graphsvc does not read")
    return ParsedLog(log_format.name, source, log_format.read(source))


def _detect_format(source: Source) -> Format:
    """Return the format of the first recognised record, or raise InvalidInputError with the first record's error."""
    errors = []
    for line_number, data in islice(source.iter_entries(), MAX_DETECTION_RECORDS):
        try:
            if isinstance(data, InvalidInputError):
                raise data
            value = decode_json(UNTYPED_DECODER, data)
        except InvalidInputError as error:
            errors.append(f"line {line_number}: {error}")
            continue
        for record in value if isinstance(value, list) else [value]:
            for candidate in FORMATS:
                if isinstance(record, dict) and candidate.recognises(record):
                    return candidate
        errors.append('not a log of any known agent, and it has no "messages"')
    raise InvalidInputError(errors[0] if errors else "the file is empty")
