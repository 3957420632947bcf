"""Parses tool results in any log format into output text, an exit code and an outcome.

Only the start of a result indicates its status, since the rest may quote arbitrary text.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from graphsvc.domain.sessions import Outcome
from graphsvc.logs.claude import outcomes as claude
from graphsvc.logs.decoding import parse_embedded_json
from graphsvc.logs.transcript import OpenCall

_RESULT_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: ))?"
    r"(?:(?:Chunk ID|Wall time|Original token count|Total output lines): [^\n]*\n"
    r"|(?:Exit code:?|Process exited with code) (?P<exit>-?\d{1,10})(?:\n|$)"
    r"|Process running with session ID (?P<process>\d+)\n)++(?:Output:(?:\n|$))?",
    re.I,
)
_TRUNCATION_NOTICE = re.compile(r"(?:Warning: truncated output[^\n]*\n)?(?:Total output lines: \d+\n\n?)?")
_ERROR_PREFIX = re.compile(
    r"""\s*(?:
        (?i:error|exception|fatal)(?::|\s*$|\ -\ |\ (?:executing|calling|running|while|in)\b)
        | [\w.]{1,60}(?:Error|Exception)[:(] | Traceback\ \(most\ recent | <(?:tool_use_)?error>
        | \{\s*["']errors?["']\s*:\s*+(?!null|None|[Ff]alse|0\b|""|''|\[\s*\]|\{\s*\})
        | \{\s*["'](?:status["']\s*:\s*["'](?:error|fail)|(?:success|ok)["']\s*:\s*[Ff]alse)
    )""",
    re.X,
)
_CONTENT_PART_TYPES = ("text", "input_text", "output_text", "image", "image_url", "input_image", "document")


class CommandResult(NamedTuple):
    output: str
    exit_code: int | None = None
    process_id: str | None = None
    """The id by which a command that is still running is polled."""


def starts_with_error(text: str) -> bool:
    return _ERROR_PREFIX.match(text) is not None


def parse_exit_code(value: object) -> int | None:
    """Return `value` as an integer, or None. Tools that rewrite JSON may turn 2 into 2.0 or "2"."""
    try:
        return msgspec.convert(value, int, strict=False)
    except msgspec.ValidationError:
        return None


def parse_command_result(text: str) -> CommandResult:
    """Parse a status header or a JSON result in `text`. Any other text is returned as the output."""
    if header := _RESULT_HEADER.match(text):
        exit_code = int(header["exit"]) if header["exit"] else None
        return CommandResult(strip_truncation_notice(text[header.end() :]), exit_code, header["process"])
    return parse_structured_result(parse_embedded_json(text)) or CommandResult(text)


def parse_structured_result(value: object) -> CommandResult | None:
    """Parse a decoded JSON result, or return None if `value` has no known shape."""
    if not isinstance(value, dict):
        return None
    match value:
        case {"output": str(output), "metadata": {"exit_code": int(code)}}:
            return CommandResult(output, code)
        case {"exit_code": int(code)} | {"exitCode": int(code)} | {"returncode": int(code)}:
            return CommandResult(_join_output_streams(value), code)
        case {"session_id": int(process_id)}:
            return CommandResult(_join_output_streams(value), None, str(process_id))
        case {"output": str(output)}:
            return CommandResult(output)
    return None


def strip_truncation_notice(text: str) -> str:
    notice = _TRUNCATION_NOTICE.match(text)
    return text[notice.end() :] if notice else text


def _join_output_streams(result: Mapping[str, object]) -> str:
    parts = map(result.get, ("output", "stdout", "stderr"))
    return strip_truncation_notice("\n".join(part for part in parts if part and isinstance(part, str)))


def normalize_parts(content: Any) -> list[dict[str, Any]]:
    """Return untyped `content` as a list of part objects. A scalar becomes a text part."""
    if content is None:
        return []
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"type": "text", "text": str(part)} for part in parts]


def extract_part_texts(parts: list[dict[str, Any]]) -> list[str]:
    text_parts = (part for part in parts if part.get("type") in (None, "text", "input_text", "output_text"))
    return [part["text"] for part in text_parts if isinstance(part.get("text"), str)]


def extract_result_text(content: Any) -> str:
    """Return the text of `content`. Structured data that is not a list of content parts is serialized as JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    parts = normalize_parts(content)
    if isinstance(content, list) and all(part.get("type") in _CONTENT_PART_TYPES for part in parts):
        return "\n".join(extract_part_texts(parts))
    return msgspec.json.encode(content).decode()


def record_result(call: OpenCall, text: str, is_error: object) -> None:
    """Set the outcome and output of `call`. `is_error` is the log's error flag, or None if the format has none."""
    result = parse_command_result(text)
    if is_error or text.startswith("<tool_use_error>"):
        claude.record_error(call, text)
    elif result.exit_code is not None and (call.command is not None or (is_error is None and not call.touches_files)):
        call.output = result.output or ("" if call.command else text)
        call.exit_with(result.exit_code)
    else:
        claude.record_success(call, text)
        if is_error is None and starts_with_error(text):
            call.outcome, call.output = Outcome.FAILED, text
