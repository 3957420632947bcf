"""Finds PowerShell's error records in the output of a call. Most errors do not end the script or set its exit status.

Windows PowerShell prints a record with a `CategoryInfo` line. PowerShell 7 prints `SOURCE: MESSAGE`, or `SOURCE:` and
then a `Line |` block. Messages are localized, while categories and the names of cmdlets are not.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from graphsvc.analysis.error_extraction import MAX_ERROR_LENGTH, ErrorLine
from graphsvc.analysis.shell.windows.cmdlets import resolve_cmdlet
from graphsvc.analysis.shell.wrappers import get_program_name
from graphsvc.domain.steps import Command, ErrorKind

MAX_RECORDS = 50
MAX_RECORD_LINES = 40

_CATEGORY = re.compile(r"\s+\+ CategoryInfo\s+: ")
_SOURCE = re.compile(r"(\S{1,200}?) ?:(?: +(.*)|$)")
_BLOCK_LINE = re.compile(r" *(\d*) \| ?(.*)")
_POSITION = re.compile(r"\S.*[: ]\d+\D{1,20}\d+\.?")
# The standard error of a program that was redirected with `2>&1`, whether or not the program failed.
_NATIVE_STDERR = re.compile(r"NativeCommandError|RemoteException")
_EXECUTION_POLICY = re.compile(r"PSSecurityException|running scripts is disabled|not digitally signed")
_KIND_PATTERNS = {
    ErrorKind.SHELL: re.compile(r"ParserError"),
    ErrorKind.MISSING_PROGRAM: re.compile(r"CommandNotFound|is not recognized as (?:a|the) name"),
    ErrorKind.USAGE: re.compile(r"ParameterBinding|(?i:parameter (?:cannot|name|set)|(?:bind|for|on) parameter)"),
    ErrorKind.SETUP: re.compile(
        rf"ObjectNotFound|PermissionDenied|(?:Cannot|Could not) find|is denied|{_EXECUTION_POLICY.pattern}"
    ),
}


class ErrorRecord(NamedTuple):
    source: str
    """The command that reported it, or an empty string."""
    message: str
    details: str
    """The category, the position and the quoted source line."""
    lines: range

    @property
    def is_parser_error(self) -> bool:
        """Whether PowerShell rejected a whole script, so that none of its commands ran."""
        return "ParserError" in f"{self.source} {self.details}"

    @property
    def error(self) -> ErrorLine:
        text = f"{self.source} {self.details} {self.message}"
        kind = next((kind for kind, pattern in _KIND_PATTERNS.items() if pattern.search(text)), ErrorKind.OTHER)
        has_source = self.source and not self.is_parser_error
        return ErrorLine((f"{self.source}: {self.message}" if has_source else self.message)[:MAX_ERROR_LENGTH], kind)


def attribute_error_records(output: str, commands: Sequence[Command]) -> tuple[dict[int, ErrorRecord], str]:
    """Return the first error record of each of `commands` by its index, and `output` without the records of those."""
    lines = [line.rstrip() for line in output.split("\n")]
    records: dict[int, ErrorRecord] = {}
    removed_lines: set[int] = set()
    for record in islice(_iterate_records(lines), MAX_RECORDS):
        if (index := _find_command(record, commands)) is not None:
            records.setdefault(index, record)
            removed_lines.update(record.lines)
    return records, "\n".join(line for index, line in enumerate(lines) if index not in removed_lines)


def _iterate_records(lines: Sequence[str]) -> Iterator[ErrorRecord]:
    covered: set[int] = set()
    start = 0
    for index, line in enumerate(lines):
        if _CATEGORY.match(line):
            record = _read_category_record(lines, max(start, index - MAX_RECORD_LINES), index)
            covered.update(record.lines)
            start = record.lines.stop
            if not _NATIVE_STDERR.search(record.details):
                yield record
    for index, line in enumerate(lines):
        if index not in covered and (match := _SOURCE.fullmatch(line)):
            record = _read_concise_record(lines, index, match[1], match[2] or "")
            is_shell_error = record.error.kind in (
                ErrorKind.SHELL,
                ErrorKind.MISSING_PROGRAM,
            ) or _EXECUTION_POLICY.search(line)
            if record.message and (record.details or is_shell_error or resolve_cmdlet(match[1]) == match[1]):
                yield record


def _read_category_record(lines: Sequence[str], earliest: int, category_index: int) -> ErrorRecord:
    """Read the record whose `CategoryInfo` is at `category_index`. It starts at `earliest` or later."""
    end = category_index + 1
    while end < min(len(lines), category_index + 6) and lines[end].startswith("  "):
        end += 1
    category = " ".join(lines[category_index:end])
    quoted = [index for index in range(earliest, category_index) if lines[index].startswith("+ ")]
    if quoted and quoted[-1] < category_index - 1 and "ParserError" in category:
        # A parser error has its message after the quoted source line.
        first = next(index for index in quoted if index + 1 in quoted or index == quoted[-1])
        message = next((line for line in lines[first:category_index] if line and not line.startswith("+ ")), "")
        return ErrorRecord("", message, category, range(max(first - 1, earliest), end))
    message_end = next((index for index in quoted if index >= category_index - 2), category_index)
    if message_end > earliest and _POSITION.fullmatch(lines[message_end - 1][:MAX_ERROR_LENGTH]):
        message_end -= 1
    headers = (index for index in reversed(range(earliest, message_end)) if " : " in lines[index][:200])
    start = next(headers, max(message_end - 1, earliest))
    source, separator, message = " ".join(lines[start:message_end]).partition(" : ")
    details = " ".join(lines[message_end:end])
    return ErrorRecord(source if separator else "", message if separator else source, details, range(start, end))


def _read_concise_record(lines: Sequence[str], start: int, source: str, message: str) -> ErrorRecord:
    if start + 1 == len(lines) or lines[start + 1].strip() != "Line |":
        return ErrorRecord(source, message, "", range(start, start + 1))
    details, messages, end = [message], [], start + 2
    while end < min(len(lines), start + MAX_RECORD_LINES) and (match := _BLOCK_LINE.fullmatch(lines[end])):
        if match[1]:
            details.append(match[2])
        elif match[2].strip(" ~"):
            messages.append(match[2].strip())
        end += 1
    return ErrorRecord(source, " ".join(messages), " ".join(details), range(start, end))


def _find_command(record: ErrorRecord, commands: Sequence[Command]) -> int | None:
    """Return the index of the command that caused `record`, or None if the output only quotes the record."""
    source = _get_comparable_name(record.source)
    text = f"{record.message} {record.details}"
    named = [
        index
        for index, command in enumerate(commands)
        if source in map(_get_comparable_name, (command.words[0], *command.prefix))
    ]
    if named:
        return max(named, key=lambda index: sum(len(word) for word in commands[index].words[1:] if word in text))
    for index, command in enumerate(commands):
        if (name := get_program_name(command.words[0])).endswith(".ps1") and name in text:
            return index
    return 0 if record.is_parser_error and record.lines.start == 0 else None


def _get_comparable_name(program: str) -> str:
    return (resolve_cmdlet(program) or get_program_name(program)).lower()
