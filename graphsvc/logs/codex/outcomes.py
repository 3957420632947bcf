"""Sets a call's outcome, exit code and output from Codex's tool outputs and completion events."""

import re
from urllib.parse import unquote

from graphsvc.domain.sessions import Outcome
from graphsvc.logs.codex.records import Item
from graphsvc.logs.results import CommandResult, starts_with_error
from graphsvc.logs.transcript import OpenCall

_REFUSAL = re.compile(
    r"(?P<rejected>(?:exec command |patch )?rejected by user|user (?:rejected|cancelled) MCP tool call"
    r"|\w+ failed[^\n]*Rejected\(\\?\"rejected by user.*)"
    r"|(?P<interrupted>(?:Wall time[^\n]*\n)?aborted(?: by user(?: after [\d.]+s)?)?)"
    r"|(?P<blocked>(?:Command|Tool call) blocked by .*|(?:patch|exec command) rejected: .*"
    r"|This action was rejected due to .*|(?:The a|A)utomatic (?:permission )?approval review .*"
    r"|\w+ failed[^\n]*Rejected\(.*)",
    re.S,
)
_MAX_REFUSAL_LENGTH = 4000
_HARNESS_ERROR = re.compile(
    r"\w+ (?:verification )?failed\b|failed (?:to parse function arguments|in sandbox)|unsupported call|execution error"
    r"|tool call error|collab \w+ failed"
)
_TIMING_HEADER = re.compile(r"\AWall time: [^\n]*\nOutput:\n?")


def classify_refusal(text: str) -> Outcome | None:
    """Return REJECTED, INTERRUPTED or BLOCKED if all of `text` is such a message from Codex, else None."""
    match = _REFUSAL.fullmatch(text[:_MAX_REFUSAL_LENGTH].strip())
    return Outcome(match.lastgroup or "") if match else None


def strip_timing_header(text: str) -> str:
    return _TIMING_HEADER.sub("", text, count=1)


def parse_cwd(cwd: str | None) -> str | None:
    """Convert `cwd` to a path if it is a `file://` URL."""
    return unquote(cwd.removeprefix("file://")) if cwd and cwd.startswith("file://") else cwd


def record_result(call: OpenCall, result: CommandResult) -> None:
    """Append `result` to the output of `call`, which may receive several, and update the outcome."""
    is_first_result = call.ended_at is None and not call.output
    call.output += result.output
    if result.exit_code is not None:
        call.exit_with(result.exit_code)
    elif call.command is None:
        has_failed = _HARNESS_ERROR.match(result.output) or starts_with_error(result.output)
        call.outcome = Outcome.FAILED if has_failed else Outcome.OK
    elif is_first_result and result.process_id is None and _HARNESS_ERROR.match(result.output):
        call.outcome = Outcome.FAILED


def record_report(call: OpenCall, item: Item) -> None:
    """Apply the completion event `item` to `call`."""
    call.output = item.aggregated_output or item.stderr or _extract_tool_text(item) or call.output
    if item.status == "declined":
        call.outcome, call.output = Outcome.REJECTED, ""
    elif item.exit_code is not None:
        call.exit_with(item.exit_code)
    elif item.status == "failed" or item.success is False or item.error or _is_tool_error(item.result):
        call.outcome = classify_refusal(call.output) or Outcome.FAILED
    elif call.command is None:
        call.outcome = Outcome.OK


def _is_tool_error(result: object) -> bool:
    match result:
        case {"Err": _} | {"Ok": {"isError": True}} | {"isError": True}:
            return True
    return False


def _extract_tool_text(item: Item) -> str:
    match item.error or item.result:
        case str(text) | {"Err": str(text)} | {"message": str(text)}:
            return text
        case {"Ok": {"content": [{"text": str(text)}, *_]}} | {"content": [{"text": str(text)}, *_]}:
            return text
    return ""
