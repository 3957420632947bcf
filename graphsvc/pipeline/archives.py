"""The export format: a tenant's facts as gzipped JSON lines, between a header and a trailer with the record count."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

import msgspec

from graphsvc.domain.erasure import Tombstone
from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import LogFile, Session
from graphsvc.logs.decoding import decode_json
from graphsvc.pipeline.archive_repository import ArchiveRecord
from graphsvc.pipeline.statement_redaction import redact_statement
from graphsvc.pipeline.tenant import Tenant
from graphsvc.safety import sanitize_session

FORMAT = 1
MAX_LINE_BYTES = 256 * 1024 * 1024

_GZIP_CONTAINER = 16 + zlib.MAX_WBITS


class _Header(msgspec.Struct, tag="graphsvc_export"):
    format: int


class _Trailer(msgspec.Struct, tag="end"):
    records: int


class Restored(msgspec.Struct, frozen=True):
    records: int
    new_sessions: int
    refused: list[str]
    """For each session that was not restored whole, its id and the reason."""


_HEADER_DECODER = msgspec.json.Decoder(_Header)
_LINE_DECODER: msgspec.json.Decoder[ArchiveRecord | _Trailer] = msgspec.json.Decoder(ArchiveRecord | _Trailer)


def encode_archive(records: Iterable[ArchiveRecord]) -> Iterator[bytes]:
    compressor = zlib.compressobj(3, wbits=_GZIP_CONTAINER)
    count = -1
    for line in chain([_Header(FORMAT)], records):
        count += 1
        if chunk := compressor.compress(msgspec.json.encode(line) + b"\n"):
            yield chunk
    yield compressor.compress(msgspec.json.encode(_Trailer(count)) + b"\n") + compressor.flush()


def restore_archive(tenant: Tenant, file: IO[bytes]) -> Restored:
    """Add the export in `file` to `tenant`. The file is validated in full before anything is stored."""
    try:
        counts = Counter(map(_is_unredacted_statement, _read_records(file)))
    except (gzip.BadGzipFile, EOFError, zlib.error, RecursionError) as error:
        raise _build_restore_error("It is damaged, cut short, or not from `graphsvc export`") from error
    if counts[True]:
        tenant.archive.request_redaction()
    sanitized_records = (
        sanitize_session(record) if isinstance(record, Session) else record for record in _read_records(file)
    )
    added = tenant.archive.add_records(sanitized_records)
    tenant.consolidate()
    refused = dict.fromkeys(f"{notice.session_id}: {notice.reason}" for notice in added.notices if notice.is_refusal)
    return Restored(counts.total(), added.new_sessions, list(refused))


def _is_unredacted_statement(record: ArchiveRecord) -> bool:
    """Return whether `record` is a statement that redaction would change.

    It is stored unchanged at first, because tombstones match its id, which redaction can change.
    """
    return not isinstance(record, Session | LogFile | Tombstone) and redact_statement(record) != record


def _read_records(file: IO[bytes]) -> Iterator[ArchiveRecord]:
    file.seek(0)
    with gzip.GzipFile(fileobj=file, mode="rb") as stream:
        lines = iter(partial(stream.readline, MAX_LINE_BYTES), b"")
        _check_header(next(lines, b""))
        for count, line in enumerate(lines):
            try:
                record = decode_json(_LINE_DECODER, line)
            except InvalidInputError as error:
                raise _build_restore_error(f"It is damaged at line {count + 2}") from error
            if not isinstance(record, _Trailer):
                yield record
            elif record.records == count and not stream.read(1):
                return
            else:
                break
    raise _build_restore_error("It is damaged: its last line does not match the lines before it")


def _check_header(line: bytes) -> None:
    try:
        header = decode_json(_HEADER_DECODER, line)
    except InvalidInputError as error:
        raise _build_restore_error("It is not from `graphsvc export`") from error
    if header.format > FORMAT:
        raise _build_restore_error(
            f"It has format {header.format}, and this graphsvc reads up to {FORMAT}. Upgrade graphsvc"
        )


def _build_restore_error(cause: str) -> InvalidInputError:
    return InvalidInputError(f"The file cannot be restored. {cause}. Nothing was stored.")
