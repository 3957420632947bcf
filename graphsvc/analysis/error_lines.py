"""Selects the line of an output that states its error, and categorises it."""

import re
from collections.abc import Collection, Iterator
from functools import cache, lru_cache

import re2

from graphsvc.analysis.lookup_tables import DIAGNOSTIC_PATTERNS, get_phrases
from graphsvc.domain.steps import Diagnostic, FailureCategory

MAX_LINE_LENGTH = 300
MAX_SHORT_OUTPUT_LINES = 8
MAX_ERROR_LINES = 4
MAX_LEAD_LENGTH = 25
"""In a long output, only a line that starts by stating an error is selected."""
NETWORK = "network"

_PATTERNS = {
    name: "(?m)" + "|".join(patterns)
    for name, patterns in {**DIAGNOSTIC_PATTERNS, "summary": get_phrases("errors", "summary")}.items()
}
_RECOGNIZED = (
    ("policy", FailureCategory.POLICY, ""),
    ("network", FailureCategory.ENVIRONMENT, NETWORK),
    ("environment", FailureCategory.ENVIRONMENT, ""),
    ("timeout", FailureCategory.LIMIT, ""),
    ("limit", FailureCategory.LIMIT, ""),
)
_RUNNER_PREFIX = re.compile(
    r"^(?!\w*sh:|\S*\.\w+:)(?:\[[\w:.@/ -]+\] +|[^\t]*\t[^\t]*\t\S+Z "
    r"|(?:@?[\w.-]+/)?[\w.-]+(?::[a-z][\w:-]*: +| [\w:-]+: +(?=\w*[eE]rror\b))|E {3,})"
)
_SOURCE_LINE = re.compile(
    r"""^"\w+": |"""
    r"^\W*\d+ *[|│:]|^[-+>] |^(?:at|if|throw|raise|return|const|echo|print|#|//|\$) |[;{]$|^(?:\(pass\)|✓|ok )"
)
_TEST_MESSAGE = re.compile(r"^(?:\S+\.\w{1,4}:\d+: |panic: |(?=[\w.]*(?:[Ee]rror|Exception|Failed): ))(.+)")
_PROGRAM_PREFIX = re.compile(r"(?:\S*/)?([^\s:]+?) ?:(?:\d+:)? \S")
_JSON_MESSAGE = re.compile(r'"(?:message|detail|error|reason)": ?"((?:[^"\\]|\\.){4,})')


def matches_pattern(name: str, text: str) -> bool:
    """Whether `text` matches one of the patterns that `diagnostics.toml` lists under `name`."""
    return bool(_compile_matcher(name).Match(text.encode(errors="replace")))


@cache
def _compile_matcher(name: str) -> re2.Set:
    """A set skips the search for a match's position. One set of all patterns has far more automaton states to build."""
    matcher = re2.Set.SearchSet()
    matcher.Add(_PATTERNS[name].encode())
    matcher.Compile()
    return matcher


def find_matching_line(name: str, output: str) -> str:
    """Return the first line of `output` that matches the patterns `name` and is not quoted source code."""
    if not matches_pattern(name, output):
        return ""
    return next((line for line in iterate_lines(output) if matches_pattern(name, line)), "")


def find_matching_phrase(name: str, line: str) -> str:
    match = re2.search(_PATTERNS[name].encode(), line.encode(errors="replace"))
    return str(match.group().decode(errors="replace").lower()) if match else ""


def iterate_lines(output: str) -> Iterator[str]:
    """Yield the lines that could be messages, without the prefix of a task runner."""
    return filter(None, (_extract_message(line.strip()[:MAX_LINE_LENGTH]) for line in output.splitlines()))


@lru_cache(maxsize=4096)
def _extract_message(line: str) -> str:
    """Cached, because several searches read the same output."""
    message = _RUNNER_PREFIX.sub("", line).strip()
    return message if any(map(str.isalpha, message)) and not _SOURCE_LINE.search(message) else ""


def find_recognized_error(output: str) -> Diagnostic | None:
    """Return the first line whose wording has a known category."""
    for pattern_name, category, name in _RECOGNIZED:
        if (line := find_matching_line(pattern_name, output)) and not matches_pattern("compiler", line):
            return Diagnostic(category, _strip_test_location(line), name)
    return None


def find_test_message(output: str) -> Diagnostic | None:
    """Return the last error that a failing test run reports, unless it is an assertion or a compile error."""
    lines = [line for line in iterate_lines(output) if not matches_pattern("summary", line)]
    line = next((line for line in reversed(lines) if _TEST_MESSAGE.match(line)), "")
    message = _strip_test_location(line)
    is_error = message == line or matches_pattern("negative", message)
    is_relevant = is_error and is_specific_error(line) and not matches_pattern("comparison", line)
    return Diagnostic(FailureCategory.TEST, message) if is_relevant and len(message.split()) > 3 else None


def select_error_line(output: str, programs: Collection[str]) -> str:
    """Return the likeliest error line of a call that is known to have failed, in any language."""
    if output.lstrip().startswith(("{", "[")) and (json_message := _JSON_MESSAGE.search(output)):
        return json_message[1][:MAX_LINE_LENGTH]
    lines = [
        line
        for line in iterate_lines(output)
        if not (matches_pattern("summary", line) or matches_pattern("generic", line))
    ]
    if not lines:
        return ""
    is_short = len(lines) <= MAX_SHORT_OUTPUT_LINES
    return (
        next((line for line in lines if get_reporting_program(line) in programs), "")
        or next(
            (line for line in lines if matches_pattern("negative", line if is_short else line[:MAX_LEAD_LENGTH])), ""
        )
        or (lines[0] if is_short else "")
    )


def list_error_lines(output: str) -> list[str]:
    """Return the first few distinct lines of `output` that state a specific error."""
    lines = (line for line in iterate_lines(output) if matches_pattern("negative", line) and is_specific_error(line))
    return list(dict.fromkeys(lines))[:MAX_ERROR_LINES]


def get_reporting_program(line: str) -> str:
    """Return `PROGRAM` for a line of the conventional form `PROGRAM: message`."""
    match = _PROGRAM_PREFIX.match(line)
    return match[1] if match else ""


def is_specific_error(line: str) -> bool:
    """False for ordinary work, a transient outage, and a summary that names no cause."""
    return bool(line) and not any(
        matches_pattern(name, line) for name in ("ordinary_work", "compiler", "outage", "summary", "generic")
    )


def _strip_test_location(line: str) -> str:
    match = _TEST_MESSAGE.match(line)
    return match[1] if match else line
