"""Finds the error lines in a command's output, and classifies each by `ErrorKind`."""

import re
from collections.abc import Iterator
from itertools import islice

import re2
from msgspec import Struct

from graphsvc.analysis.lookup_tables import get_phrases
from graphsvc.domain.steps import ErrorKind

MAX_ERROR_LENGTH = 300
MAX_ERROR_LINES = 12

_KINDS_BY_PRECEDENCE = [*list(ErrorKind)[: list(ErrorKind).index(ErrorKind.OTHER)], ErrorKind.SUMMARY, ErrorKind.OTHER]
_PATTERN_SOURCES = {kind: "|".join(get_phrases("errors", kind.value)) for kind in ErrorKind}
_ANY_ERROR = re2.compile(("(?m)" + "|".join(_PATTERN_SOURCES[kind] for kind in _KINDS_BY_PRECEDENCE)).encode())
_PATTERN_BY_KIND = {kind: re.compile(source) for kind, source in _PATTERN_SOURCES.items()}
_TRACEBACK_LAST_LINE = re.compile(r"[\w.]+(: |$)")
_SHELL_PREFIX = re.compile(r"^(?:\(eval\)|\S*sh):(?: line)? ?\d*:? ")


class ErrorLine(Struct, frozen=True, gc=False):
    text: str
    kind: ErrorKind

    @property
    def is_startup_error(self) -> bool:
        """Whether the command failed before it did any work. A read-only command can fail this way too."""
        return self.kind in (ErrorKind.MISSING_PROGRAM, ErrorKind.SHELL, ErrorKind.USAGE, ErrorKind.SETUP)


def find_error_lines(output: str) -> list[ErrorLine]:
    """Return up to `MAX_ERROR_LINES` error lines of `output`, the most likely cause first."""
    error_lines = [_classify_line(line) for line in islice(_iterate_matching_lines(output), MAX_ERROR_LINES)]
    return (
        sorted(error_lines, key=lambda line: list(ErrorKind).index(line.kind)) if len(error_lines) > 1 else error_lines
    )


def extract_error_line(output: str) -> ErrorLine:
    """Return the main error line of a failed command's `output`, or its first line if no pattern matches."""
    first_line = next((line for line in output.split("\n") if line.strip()), "")
    return next(iter(find_error_lines(output)), None) or _classify_line(first_line.strip()[:MAX_ERROR_LENGTH])


def remove_shell_prefix(line: str) -> str:
    return _SHELL_PREFIX.sub("", line)


def _iterate_matching_lines(output: str) -> Iterator[str]:
    text = output.encode(errors="replace")
    offset = 0
    while offset < len(text) and (match := _ANY_ERROR.search(text, offset)):
        start = text.rfind(b"\n", 0, match.end()) + 1
        offset = text.find(b"\n", match.end()) + 1 or len(text)
        line = text[start:offset].decode(errors="replace").strip()
        if line.startswith("Traceback"):
            line = next((last for last in reversed(output.split("\n")) if _TRACEBACK_LAST_LINE.match(last)), line)
        yield line[:MAX_ERROR_LENGTH]


def _classify_line(line: str) -> ErrorLine:
    kind = next((kind for kind in _KINDS_BY_PRECEDENCE if _PATTERN_BY_KIND[kind].search(line)), ErrorKind.OTHER)
    is_outage = kind in (ErrorKind.SETUP, ErrorKind.OTHER) and _PATTERN_BY_KIND[ErrorKind.OUTAGE].search(line)
    return ErrorLine(line, ErrorKind.OUTAGE if is_outage else kind)
