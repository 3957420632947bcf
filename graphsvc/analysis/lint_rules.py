"""Extracts lint rule violations from an output, by the layouts that linters share."""

import re
from collections.abc import Iterator

import re2

from graphsvc.domain.steps import Diagnostic, FailureCategory

MAX_RULE_COUNT = 12
MAX_MESSAGE_LENGTH = 300

_LOCATION = r"\.\w{1,6}(?::\d+(?::\d+)?|\(\d+,\d+\))"
_CODE = r"[A-Z]{1,5}\d{3,4}"
_NAME = r"@?[a-z][A-Za-z0-9]*(?:[-_/][A-Za-z0-9]+)*"
_MARK = "[✖\N{MULTIPLICATION SIGN}⚠]"
_SEVERITY = r"(?:(?i:error|warning|warn|info|style|[CWEF]):? +)"
_CANDIDATE_LINE = re2.compile(
    rf"(?m)^(?:.*{_LOCATION}[: ].*|.*\b\d+:\d+ +(?:error|warning) .*"
    rf"|.*\b{_CODE}\b.*|.*clippy::.*|.*{_MARK}.*[\])]:?.*)$".encode()
)
_LAYOUTS = [
    re.compile(layout)
    for layout in (
        rf"{_LOCATION}: (?P<code>{_CODE}|{_NAME}): (?P<message>.+) \((?P<rule>[a-z]{{3,}})\)$",
        rf"{_LOCATION}: (?:error: |warning: |{_CODE}: )?(?P<message>.+) \((?P<rule>{_NAME})\)$",
        rf"{_LOCATION}:? {_SEVERITY}?(?P<rule>{_CODE}(?:/[a-z-]+)*|[A-Z]\w+/[A-Z]\w+):? (?:\[\*\] )?(?P<message>.+)",
        rf"{_LOCATION}:? {_SEVERITY}?(?P<message>.+) \[(?P<rule>{_CODE}|{_NAME}/{_NAME})\]$",
        rf"{_LOCATION} (?P<rule>[a-z]+(?:/[A-Za-z]+){{1,2}}) ",
        rf"\b\d+:\d+ +{_SEVERITY}(?P<message>.+?)  +(?P<rule>{_NAME})$",
        rf"^(?P<rule>{_CODE}) (?:\[\*\] )?(?P<message>[A-Z`\d].+)",
        rf"\^-*\^? (?P<rule>{_CODE})(?: \(\w+\))?: (?P<message>.+)",
        rf"{_MARK} +(?P<message>.+) \[(?P<rule>{_NAME}-{_NAME})\]$",
        rf"{_MARK} +[a-z-]+\((?P<rule>{_NAME})\): (?P<message>.+)",
        r"(?:`-[DW] |#\[(?:warn|deny)\()(?P<rule>clippy::[\w-]+)",
    )
]
_LOCATED_MESSAGE = re.compile(r"^\S+\.\w{1,6}:\d+:\d+: (?!error|undefined)(.+)", re.MULTILINE)
_COMPILER_RULE = re.compile(r"typecheck.*|compile|syntax|(?:TS|CS)\d+|E999")
_FORMATTER_RULE = re.compile(r".*(?:fmt|fumpt|prettier)|goimports|gci")
_MARKED_MESSAGE = re.compile(rf"(?<!\S)(?:{_MARK}|!) +(\w.+)")
_PRECEDING_MESSAGE = re.compile(r"^(?:error|warning): (.+)", re.MULTILINE)


def extract_violations(output: str) -> list[Diagnostic]:
    """Return the first violation of each rule in `output`. Compiler errors are omitted."""
    violations: dict[str, Diagnostic] = {}
    for rule, message in _iterate_violations(output):
        if len(violations) < MAX_RULE_COUNT and not _COMPILER_RULE.fullmatch(rule):
            category = FailureCategory.FORMAT if _FORMATTER_RULE.fullmatch(rule) else FailureCategory.LINT
            violations.setdefault(rule, Diagnostic(category, message[:MAX_MESSAGE_LENGTH], rule))
    return list(violations.values())


def find_unidentified_violation(output: str) -> str:
    """Return the message of the first line of `output` that has a source location, or an empty string."""
    match = _LOCATED_MESSAGE.search(output)
    return match[1].strip()[:MAX_MESSAGE_LENGTH] if match else ""


def _iterate_violations(output: str) -> Iterator[tuple[str, str]]:
    for candidate in _CANDIDATE_LINE.findall(output.encode(errors="replace")):
        line = candidate.decode(errors="replace").rstrip()[: 2 * MAX_MESSAGE_LENGTH]
        if match := next(filter(None, (layout.search(line) for layout in _LAYOUTS)), None):
            groups = match.groupdict()
            rule = " ".join(filter(None, (groups["rule"], groups.get("code"))))
            yield rule, groups.get("message") or _find_adjacent_message(output, line)


def _find_adjacent_message(output: str, line: str) -> str:
    """For the layouts that print the rule and its message on different lines."""
    before, _, after = output.partition(line)
    messages = _MARKED_MESSAGE.findall(after[:MAX_MESSAGE_LENGTH]) or _PRECEDING_MESSAGE.findall(before)[-1:]
    return str(messages[0]) if messages else ""
