"""The input of a reader: one log file as a sequence of decoded JSON records."""

from collections import Counter
from collections.abc import Container, Iterator
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

import msgspec

from graphsvc.domain.errors import InvalidInputError
from graphsvc.logs import json_stream
from graphsvc.logs.byte_stream import iter_utf8_chunks, validate_compression
from graphsvc.logs.decoding import decode_json, parse_embedded_json
from graphsvc.safety import redact
from graphsvc.safety.unicode import replace_surrogates

MAX_PROBLEMS = 5


class Source:
    """Yields the records of a seekable `stream`, and counts those that are invalid or ignored."""

    def __init__(self, stream: BinaryIO, name: str, path: Path | None = None) -> None:
        validate_compression(stream)
        self.path = path
        self.stem = PureWindowsPath(replace_surrogates(name)).name.partition(".")[0]
        self.line_number = 0
        self.broken_lines = 0
        self.problems: list[str] = []
        self.ignored_records: Counter[str] = Counter()
        self._stream = stream
        is_multiline = json_stream.is_multiline_json(iter_utf8_chunks(stream))
        self._documents = json_stream.parse_documents(iter_utf8_chunks(stream)) if is_multiline else None

    def iter_entries(self) -> Iterator[json_stream.Entry]:
        """Yield each undecoded record with its line number, from the start of the file."""
        if self._documents is not None:
            return iter(self._documents)
        return json_stream.iter_line_entries(iter_utf8_chunks(self._stream))

    def records[T](self, decoder: msgspec.json.Decoder[T], used_types: Container[str] | None = None) -> Iterator[T]:
        """Yield each record that `decoder` accepts, and report the others as broken lines.

        A record whose `type` is not in `used_types` may have any shape: if it fails to decode, it counts as ignored.
        """
        for line_number, data in self.iter_entries():
            self.line_number = line_number
            if isinstance(data, InvalidInputError):
                self.reject_record(data)
                continue
            try:
                yield decode_json(decoder, data)
            except InvalidInputError:
                yield from self._recover_records(data, decoder, used_types)

    def _recover_records[T](
        self, line: bytes, decoder: msgspec.json.Decoder[T], used_types: Container[str] | None
    ) -> Iterator[T]:
        """Decode a `line` that failed to decode as one record, in case it holds several."""
        for data in json_stream.split_concatenated_records(line):
            try:
                yield decode_json(decoder, data)
            except InvalidInputError as error:
                record_type = _get_record_type(data)
                if record_type and used_types is not None and record_type not in used_types:
                    self.ignored_records[record_type] += 1
                else:
                    self.reject_record(error)

    def reject_record(self, error: InvalidInputError, location: str | None = None) -> None:
        self.broken_lines += 1
        self.report_problem(str(error), location)

    def report_problem(self, message: str, location: str | None = None) -> None:
        """Keep the first `MAX_PROBLEMS` messages, redacted. `location` defaults to the current line."""
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(redact(f"{location or f'line {self.line_number}'}: {message}"))


def _get_record_type(data: bytes) -> str | None:
    match parse_embedded_json(data.decode(errors="replace")):
        case {"type": str(record_type)}:
            return record_type
    return None
