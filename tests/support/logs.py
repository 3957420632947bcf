"""Reads in-memory logs for tests, and builds their timestamps and ids."""

import io
import json

from graphsvc.logs import read_log


def encode_jsonl(*records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def read_log_bytes(data, name="log.jsonl"):
    log = read_log(io.BytesIO(data), name)
    return list(log.sessions), log


def read_session(*records, name="log.jsonl"):
    """Read `records` as one JSON Lines file that must hold exactly one session and no problems."""
    (session,), log = read_log_bytes(encode_jsonl(*records), name)
    assert log.problems == []
    return session


def list_calls(session):
    return [call for turn in session.turns for call in turn.calls]


def list_prompts(session):
    return [turn.prompt for turn in session.turns]


def format_timestamp(second):
    return f"2026-03-01T10:{second // 60:02}:{second % 60:02}.000Z"


def format_uuid(number):
    return f"00000000-0000-4000-8000-{number:012}"


def read_log_file(path):
    with path.open("rb") as stream:
        log = read_log(stream, path.name, path)
        return list(log.sessions), log


def iter_slots(value):
    """Yield the container and key of every value nested in `value`."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from iter_slots(value[key])
