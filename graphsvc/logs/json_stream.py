"""Splits a file of JSON Lines or multi-line JSON into records, each with the number of its first line."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from graphsvc.domain.errors import InvalidInputError
from graphsvc.logs.decoding import (
    LENIENT_DECODER,
    UNTYPED_DECODER,
    decode_json,
    describe_decode_error,
    encode_json,
    parse_embedded_json,
)

MAX_RECORD_BYTES = 128 << 20

type Entry = tuple[int, bytes | InvalidInputError]
"""A line number with the record's JSON, or with the error that prevented reading it."""

_SIZE_ERROR = f"larger than {MAX_RECORD_BYTES >> 20} MB; write one record a line"
_MAX_INVALID_DOCUMENTS = 100
_NEWLINE = ord("\n")
_NOT_SPACE = re.compile(r"\S")
_NEXT_OBJECT = re.compile(r"^\{", re.M)


def iter_line_entries(chunks: Iterable[bytes]) -> Iterator[Entry]:
    """Yield the entries of a JSON Lines file. A line that starts an object is passed on without decoding."""
    for line_number, line in enumerate(_iter_lines(chunks), 1):
        if line is None:
            yield line_number, InvalidInputError(_SIZE_ERROR)
        elif line.startswith(b"{"):
            yield line_number, line
        elif line := line.removeprefix(codecs.BOM_UTF8).strip():
            try:
                yield from _iter_members(line_number, decode_json(UNTYPED_DECODER, line))
            except (InvalidInputError, RecursionError) as error:
                yield line_number, InvalidInputError(describe_decode_error(error))


def is_multiline_json(chunks: Iterable[bytes]) -> bool:
    """Whether the file is indented JSON, as opposed to JSON Lines whose first line may be invalid."""
    lines = (line.decode(errors="replace") for line in _iter_lines(chunks) if line and not line.isspace())
    first_line = next(lines, "").strip()
    if first_line in ("{", "["):
        return True
    if not first_line.startswith(("{", "[")) or parse_embedded_json(first_line) is not None:
        return False
    next_lines = list(islice(lines, 3))
    return bool(next_lines) and not any(line[0] in "{[" and parse_embedded_json(line) for line in next_lines)


def parse_documents(chunks: Iterable[bytes]) -> list[Entry]:
    """Parse consecutive JSON values. After a syntax error, resume at the next line that starts with `{`."""
    text = _read_text(chunks)
    entries: list[Entry] = []
    line_number, offset, error_count = 1, 0, 0
    next_value = _NOT_SPACE.search(text)
    while next_value:
        line_number += text.count("\n", offset, next_value.start())
        offset = next_value.start()
        try:
            value, end = LENIENT_DECODER.raw_decode(text, offset)
            entries += _iter_members(line_number, value)
            next_value = _NOT_SPACE.search(text, end)
        except json.JSONDecodeError as error:
            error_count += 1
            if error_count > _MAX_INVALID_DOCUMENTS:
                raise InvalidInputError(f"not valid JSON in more than {_MAX_INVALID_DOCUMENTS} places") from None
            entries.append((error.lineno, InvalidInputError(describe_decode_error(error))))
            next_value = _NEXT_OBJECT.search(text, max(error.pos, offset + 1))
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"line {line_number}: {describe_decode_error(error)}") from None
    return entries


def split_concatenated_records(line: bytes) -> list[bytes]:
    """Split a `line` that holds several objects because a newline was lost. Return any other line unchanged."""
    try:
        entries = parse_documents([line])
    except InvalidInputError:
        return [line]
    records = [data for _, data in entries if isinstance(data, bytes) and data.startswith(b"{")]
    return records if len(records) == len(entries) > 1 else [line]


def _iter_members(line_number: int, value: object) -> Iterator[Entry]:
    """Yield each element of an array as a record, unless the array is one conversation's messages."""
    if not isinstance(value, list) or any(map(_is_chat_message, value)):
        value = [value]
    for member in value:
        yield line_number, encode_json(member)


def _is_chat_message(value: object) -> bool:
    """A Cursor record has a role too, but wraps its content in `message`."""
    return isinstance(value, dict) and "role" in value and "message" not in value


def _iter_lines(chunks: Iterable[bytes]) -> Iterator[bytes | None]:
    """Yield each line, or None for one that exceeds `MAX_RECORD_BYTES`."""
    fragments: list[bytes] = []
    size = 0
    for chunk in chunks:
        for line in io.BytesIO(chunk):
            if not size and line[-1] == _NEWLINE:
                yield line
                continue
            size += len(line)
            if size <= MAX_RECORD_BYTES:
                fragments.append(line)
            if line[-1] == _NEWLINE:
                yield b"".join(fragments) if size <= MAX_RECORD_BYTES else None
                fragments, size = [], 0
    if size:
        yield b"".join(fragments) if size <= MAX_RECORD_BYTES else None


def _read_text(chunks: Iterable[bytes]) -> str:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > MAX_RECORD_BYTES:
            raise InvalidInputError(f"the JSON document is {_SIZE_ERROR}")
    try:
        return data.decode()
    except UnicodeError as error:
        raise InvalidInputError(describe_decode_error(error)) from None
