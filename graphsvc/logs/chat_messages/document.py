"""Builds a session from one document of chat messages, and validates the document's metadata fields."""

from msgspec.structs import replace

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import MAX_NAME_LENGTH, PLAIN_AGENT, Session
from graphsvc.logs.chat_messages.messages import build_transcript
from graphsvc.logs.chat_messages.records import Document, Message
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.safety import redact

_SUCCESS_VALUES = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0"), False),
    **dict.fromkeys(("", "none", "null", "n/a"), None),
}


def extract_messages(document: Document) -> list[Message]:
    """Return the request's messages, followed by the logged response if there is one."""
    request = document.request if isinstance(document.request, Document) else document
    if request.messages is None:
        raise InvalidInputError('"messages" is missing')
    response = document.response if isinstance(document.response, Document) else document
    response_message = response.choices[0].message if response.choices else response
    if response_message is None or response_message is document or response_message.role is None:
        return request.messages
    return [*request.messages, replace(response_message, usage=response.usage, model=response.model)]


def get_explicit_id(document: Document) -> str | None:
    """Return the session id that `document` states. The `id` of a logged request identifies only that request."""
    is_request = isinstance(document.request, Document) or isinstance(document.response, Document)
    candidates = (None if is_request else document.id, document.session_id, document.conversation_id)
    return next(filter(None, (_validate_name("id", candidate) for candidate in candidates)), None)


def build_session(document: Document, messages: list[Message], session_id: str) -> Session:
    transcript = build_transcript(messages)
    transcript.cwd = document.cwd or None
    transcript.model = transcript.model or document.model or None
    if document.usage:
        transcript.add_session_total(document.usage.normalize(document.model))
    return transcript.finish(
        session_id,
        PLAIN_AGENT,
        project=_validate_name("project", document.project),
        started_at=_parse_start_time(document.started_at) or parse_timestamp(document.timestamp),
        success=_parse_success(document.success),
    )


def _validate_name(field: str, value: str | int | None) -> str | None:
    name = "" if value is None else str(value).strip()
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidInputError(f'"{field}" is longer than {MAX_NAME_LENGTH} characters')
    return name or None


def _parse_start_time(value: str | float | None) -> float | None:
    seconds = parse_timestamp(value)
    if seconds is None and value not in (None, ""):
        raise InvalidInputError(
            f'"started_at" is not an unambiguous date: {_format_invalid_value(value)}; write it as 2026-05-04T09:00:00Z'
        )
    return seconds


def _parse_success(value: bool | float | str | None) -> bool | None:
    normalized = str(value).strip().lower()
    if normalized not in _SUCCESS_VALUES:
        raise InvalidInputError(f'"success" must be true or false, not {_format_invalid_value(value)}')
    return _SUCCESS_VALUES[normalized]


def _format_invalid_value(value: object) -> str:
    return repr(redact(str(value))[:40])
