"""Merges logged API requests, each of which resends the conversation so far, into one session per conversation."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Session
from graphsvc.logs.chat_messages.document import build_session, extract_messages, get_explicit_id
from graphsvc.logs.chat_messages.records import Document, Message
from graphsvc.logs.usage import Usage

MAX_OPEN_CONVERSATIONS = 200


class _BufferedSession(NamedTuple):
    session: Session
    has_final_id: bool
    raw_started_at: str | float | None
    usages: list[tuple[Usage | None, str | None]]
    """The usage and the model of each message."""


class ConversationBuffer:
    """Buffers the latest sessions by the hash of their messages, since a later request may continue one."""

    def __init__(self) -> None:
        self._sessions_by_hash: dict[str, _BufferedSession] = {}
        self._id_counts: Counter[str] = Counter()

    def add_document(self, document: Document) -> Iterator[Session]:
        """Buffer the session of `document`, replacing the buffered one whose messages are a prefix of its own.

        Yield the evicted sessions: an equal one with another start time, and the oldest if the buffer is full.
        """
        messages, explicit_id = extract_messages(document), get_explicit_id(document)
        prefix_hashes = _hash_prefixes(messages, seed=compute_content_id(explicit_id, document.project))
        full_hash = prefix_hashes[-1]
        if prefix_hash := self._find_longest_prefix(prefix_hashes):
            messages = _restore_usages(messages, self._sessions_by_hash[prefix_hash].usages)
        session = build_session(document, messages, explicit_id or compute_content_id(full_hash, document.started_at))
        if explicit_id is None:
            prefix_ids = tuple(compute_content_id(prefix, document.started_at) for prefix in prefix_hashes[1:])
            session = replace(session, prefix_ids=prefix_ids)

        duplicate = self._sessions_by_hash.get(full_hash)
        if duplicate and duplicate.raw_started_at != document.started_at:
            yield self._sessions_by_hash.pop(full_hash).session
        prefix_hash = self._find_longest_prefix(prefix_hashes)
        predecessor = self._sessions_by_hash.pop(prefix_hash) if prefix_hash else None
        if predecessor:
            session = replace(session, started_at=predecessor.session.started_at or session.started_at)

        # The id of the first request that has a response is final, so that it stays the same as the file grows.
        has_response = any(turn.calls or turn.reply for turn in session.turns)
        if predecessor and predecessor.has_final_id:
            session = replace(session, id=predecessor.session.id)
        elif has_response and explicit_id is None:
            session = replace(session, id=self._allocate_id(session.id))

        usages = [(message.usage, message.model) for message in messages]
        self._sessions_by_hash[full_hash] = _BufferedSession(session, has_response, document.started_at, usages)
        if len(self._sessions_by_hash) > MAX_OPEN_CONVERSATIONS:
            oldest_hash = next(iter(self._sessions_by_hash))
            yield self._sessions_by_hash.pop(oldest_hash).session

    def iter_remaining(self) -> Iterator[Session]:
        return (buffered.session for buffered in self._sessions_by_hash.values())

    def _find_longest_prefix(self, prefix_hashes: list[str]) -> str | None:
        return next((prefix for prefix in reversed(prefix_hashes) if prefix in self._sessions_by_hash), None)

    def _allocate_id(self, content_id: str) -> str:
        """Return `content_id`, or a distinct id if an earlier conversation began with the same messages."""
        self._id_counts[content_id] += 1
        count = self._id_counts[content_id]
        return content_id if count == 1 else compute_content_id(content_id, count)


def _hash_prefixes(messages: list[Message], seed: str) -> list[str]:
    """Return the chained hash of each prefix of `messages`, from the empty prefix to the whole list."""
    return list(accumulate(map(_normalize_message, messages), compute_content_id, initial=seed))


def _restore_usages(messages: list[Message], usages: list[tuple[Usage | None, str | None]]) -> list[Message]:
    """Copy to each resent message the token usage and the model that an earlier request logged for it."""
    resent = [
        replace(message, usage=message.usage or usage, model=message.model or model)
        for message, (usage, model) in zip(messages, usages, strict=False)
    ]
    return [*resent, *messages[len(resent) :]]


def _normalize_message(message: Message) -> tuple[Any, ...]:
    """Return the fields that stay equal when `message` is resent. Clients move cache markers between requests."""
    content = message.content or []
    parts = [_normalize_part(part) for part in (content if isinstance(content, list) else [content])]
    return message.role, parts, message.tool_calls or None, message.function_call, message.arguments, message.output


def _normalize_part(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return part.get("text") or [part.get(key) for key in ("id", "name", "input", "content")]
