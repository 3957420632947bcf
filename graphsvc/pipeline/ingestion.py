"""Decodes, redacts and stores posted sessions. Senders other than graphsvc's importer may not have redacted them."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import LogFile, Session
from graphsvc.logs import read_messages
from graphsvc.logs.decoding import UNTYPED_DECODER, decode_json
from graphsvc.safety import redact, sanitize_session
from graphsvc.storage.fact_repository import FactRepository

MAX_REFUSALS = 100


class Refusal(msgspec.Struct, frozen=True, omit_defaults=True):
    line: int
    reason: str
    session_id: str | None = None
    """Set if the line is valid, and some or all of its session was not stored."""
    is_forgotten: bool = False


class LineNotice(msgspec.Struct, frozen=True):
    line: int
    reason: str


class Renaming(msgspec.Struct, frozen=True):
    line: int
    session_id: str
    stored_id: str


class Ingested(msgspec.Struct, frozen=True):
    sessions: int
    new_sessions: int
    changed_turns: int
    refused: list[Refusal]
    notices: list[LineNotice]
    renamed: list[Renaming]


class _MessagesProbe(msgspec.Struct):
    messages: msgspec.Raw = msgspec.Raw()


_MESSAGES_PROBE_DECODER = msgspec.json.Decoder(_MessagesProbe)
_RECORD_DECODER: msgspec.json.Decoder[Session | LogFile] = msgspec.json.Decoder(Session | LogFile)


def ingest_lines(facts: FactRepository, body: bytes, is_reviewer: bool) -> Ingested:
    """Store every valid NDJSON line of `body` in one transaction, and report the lines that were refused."""
    sessions: list[Session] = []
    line_numbers: list[int] = []
    files: list[LogFile] = []
    refused: list[Refusal] = []
    for line_number, line in enumerate(body.removeprefix(b"\xef\xbb\xbf").split(b"\n"), 1):
        if not line.strip():
            continue
        try:
            record = _decode_record(line)
        except (InvalidInputError, RecursionError) as error:
            refused.append(Refusal(line_number, redact(str(error))))
            if len(refused) > MAX_REFUSALS:
                raise InvalidInputError(
                    f"More than {MAX_REFUSALS} lines are bad, so nothing was stored. "
                    f"The first is line {refused[0].line}: {refused[0].reason}"
                ) from error
        else:
            if isinstance(record, LogFile):
                files.append(record if is_reviewer else replace(record, id=_get_agent_receipt_id(record.id)))
            else:
                sessions.append(replace(record, sent_by_agent=not is_reviewer))
                line_numbers.append(line_number)
    if not sessions and not files:
        reason = f"Line {refused[0].line}: {refused[0].reason}" if refused else "The body is empty."
        raise InvalidInputError(f"No session could be read. {reason}")
    # If a line was refused, no receipt is stored: it would make the next import skip a partly stored file.
    stored = facts.store_sessions(sessions, () if refused else files, may_replace=is_reviewer)
    refused += [
        Refusal(line_numbers[notice.index], notice.reason, notice.session_id, notice.is_forgotten)
        for notice in stored.notices
        if notice.is_refusal
    ]
    notices = [
        LineNotice(line_numbers[notice.index], notice.reason) for notice in stored.notices if not notice.is_refusal
    ]
    renamed = [
        Renaming(line_number, session.id, stored_id)
        for line_number, session, stored_id in zip(line_numbers, sessions, stored.session_ids, strict=True)
        if stored_id != session.id
    ]
    return Ingested(stored.sessions, stored.new_sessions, stored.changed_turns, refused, notices, renamed)


def ingest_messages(facts: FactRepository, document: Mapping[str, Any], is_reviewer: bool) -> str:
    """Store `document`, a session in the plain messages format, and return its stored id."""
    session = replace(read_messages(document), sent_by_agent=not is_reviewer)
    stored = facts.store_sessions([session], may_replace=is_reviewer)
    if reasons := [notice.reason for notice in stored.notices if notice.is_refusal]:
        extent = "in part" if stored.sessions else "entirely"
        raise InvalidInputError(f"The session {stored.session_ids[0]!r} was refused {extent}: {'; '.join(reasons)}.")
    return stored.session_ids[0]


def find_unchanged_files(
    facts: FactRepository, stamps: dict[str, str], project: str | None, is_reviewer: bool
) -> list[str]:
    """Return the file ids whose stamp matches a stored receipt. For a reviewer, agents' receipts do not count."""
    file_ids = {file_id: file_id for file_id in stamps}
    if not is_reviewer:
        file_ids |= {_get_agent_receipt_id(file_id): file_id for file_id in stamps}
    receipt_ids = facts.find_unchanged_files({key: stamps[file_id] for key, file_id in file_ids.items()}, project)
    return list(dict.fromkeys(file_ids[receipt_id] for receipt_id in receipt_ids))


def _get_agent_receipt_id(file_id: str) -> str:
    return compute_content_id("agent receipt", ascii(file_id))


def _decode_record(line: bytes) -> Session | LogFile:
    if not line.startswith(b'{"type":"session"') and decode_json(_MESSAGES_PROBE_DECODER, line).messages:
        return read_messages(decode_json(UNTYPED_DECODER, line))
    record = decode_json(_RECORD_DECODER, line)
    return sanitize_session(record) if isinstance(record, Session) else replace(record, name=redact(record.name))
