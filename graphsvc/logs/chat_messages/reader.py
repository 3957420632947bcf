"""Reads sessions of plain chat messages from a log file or from one in-memory document."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import Session
from graphsvc.logs.chat_messages.records import Document, Message
from graphsvc.logs.chat_messages.requests import ConversationBuffer
from graphsvc.logs.chat_messages.responses import ResponsesConverter
from graphsvc.logs.decoding import decode_json, describe_decode_error, encode_json
from graphsvc.logs.source import Source
from graphsvc.logs.transcript import has_content
from graphsvc.safety import sanitize_session

_DECODER: msgspec.json.Decoder[Document | list[Message]] = msgspec.json.Decoder(Document | list[Message])


def recognises(record: dict[str, Any]) -> bool:
    request = record.get("request")
    is_message = "role" in record and "type" not in record and ("content" in record or "tool_calls" in record)
    return is_message or "messages" in record or (isinstance(request, dict) and "messages" in request)


def read(source: Source) -> Iterator[Session]:
    conversations = ConversationBuffer()
    for document in _iter_converted_documents(source):
        try:
            yield from conversations.add_document(document)
        except InvalidInputError as error:
            source.reject_record(error)
    yield from conversations.iter_remaining()


def read_messages(document: Mapping[str, Any]) -> Session:
    """Return the session in `document`, redacted and truncated. Raise InvalidInputError if it is invalid or empty."""
    try:
        data = encode_json(dict(document) if isinstance(document, Mapping) else document)
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(describe_decode_error(error)) from None
    conversations = ConversationBuffer()
    (session,) = [
        *conversations.add_document(_as_document(decode_json(_DECODER, data))),
        *conversations.iter_remaining(),
    ]
    if not has_content(session):
        raise InvalidInputError('"messages" holds no prompt or tool call')
    return sanitize_session(session)


def _iter_converted_documents(source: Source) -> Iterator[Document]:
    converter = ResponsesConverter()
    for document in _iter_documents(source):
        try:
            yield from converter.convert_document(document)
        except InvalidInputError as error:
            source.reject_record(error)
    yield from converter.flush_documents()


def _iter_documents(source: Source) -> Iterator[Document]:
    """Yield each document. Lines that hold a single message are grouped into one document for each session id."""
    messages_by_session_id: dict[str | int | None, list[Message]] = {}
    for document in map(_as_document, source.records(_DECODER)):
        if document.role and document.messages is None:
            messages_by_session_id.setdefault(document.session_id or document.conversation_id, []).append(document)
        else:
            yield document
    for session_id, messages in messages_by_session_id.items():
        yield Document(id=session_id, messages=messages)


def _as_document(record: Document | list[Message]) -> Document:
    return Document(messages=record) if isinstance(record, list) else record
