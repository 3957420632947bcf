"""The text-free records that an erasure leaves: tombstones, which block a new import, and an audit record."""

from collections.abc import Iterator

from msgspec import Struct

from graphsvc.domain.ids import compute_content_id, is_globally_unique
from graphsvc.domain.session_identity import get_call_keys, get_turn_key, has_unique_id, strip_id_suffix
from graphsvc.domain.sessions import PLAIN_AGENT, Name, Session

FORGOTTEN_TEXT = "(forgotten)"
"""Replaces erased text in a decision that stays in force."""


class Tombstone(Struct, frozen=True, tag="tombstone"):
    """The hash of an erased session, turn, call or statement."""

    id: Name


class ErasureRecord(Struct, frozen=True, tag="forgetting"):
    """Records that `who` erased a number of `sessions` at the timestamp `at`."""

    who: str
    at: float
    sessions: int
    skill_ids: tuple[str, ...]
    """The approved skills that lost evidence."""

    @property
    def id(self) -> str:
        return compute_content_id(self)

    @property
    def summary(self) -> str:
        return f"forget {self.sessions} sessions"


def compute_session_tombstone(session_id: str) -> str:
    return compute_content_id("session", session_id)


def compute_statement_tombstone(statement_id: str) -> str:
    return compute_content_id("statement", statement_id)


def list_tombstones(session: Session) -> set[str]:
    """The tombstones to store when `session` is forgotten."""
    tombstones = {
        *_list_shared_tombstones(session),
        *(compute_content_id("prefix", prefix_id) for prefix_id in session.prefix_ids),
    }
    tombstones.update(map(compute_session_tombstone, session.prefix_ids[-1:]))
    if has_unique_id(session) or session.prefix_ids:
        tombstones.add(compute_session_tombstone(session.id))
    else:
        tombstones.add(compute_content_id("parent", strip_id_suffix(session.id)))
    return tombstones


def list_blocking_tombstones(session: Session) -> set[str]:
    """Any one of these marks `session` as a version, fork, subagent or parent of a forgotten session."""
    return {
        *_list_shared_tombstones(session),
        *map(compute_session_tombstone, filter(None, (session.id, session.parent_id, *session.prefix_ids))),
        *(compute_content_id("prefix", prefix_id) for prefix_id in session.prefix_ids[-1:]),
        # Release 0.1.0 stored a call's id alone.
        *(
            compute_content_id("call", turn.calls[0].id)
            for turn in session.turns
            if session.native_ids and turn.calls and is_globally_unique(turn.calls[0].id)
        ),
    }


def _list_shared_tombstones(session: Session) -> Iterator[str]:
    if session.parent_id and is_globally_unique(session.parent_id):
        yield compute_session_tombstone(session.parent_id)
    elif session.parent_id:
        yield compute_content_id("parent", session.parent_id)
        yield compute_content_id("location", session.parent_id, session.cwd)
    for turn in session.turns:
        if turn_key := get_turn_key(session, turn):
            yield compute_content_id("turn", turn_key)
        if session.native_ids and turn.calls:
            call = turn.calls[0]
            if is_globally_unique(call.id):
                # The id may only look random, and recur in unrelated sessions.
                yield compute_content_id("call", call.id, call.command, call.paths, turn.prompt)
            else:
                yield compute_content_id("call", get_call_keys(session, turn)[0])
    if not has_unique_id(session) and not session.prefix_ids:
        yield from _list_scoped_tombstones(session)


def _list_scoped_tombstones(session: Session) -> Iterator[str]:
    """An id that other sessions may reuse is forgotten only together with a turn, a start time or a directory."""
    log_id = strip_id_suffix(session.id)
    for turn in session.turns:
        yield compute_content_id("session turn", log_id, turn.id, turn.prompt)
    if session.started_at is not None:
        yield compute_content_id("session start", log_id, round(session.started_at, 3))
    if session.agent != PLAIN_AGENT:
        yield compute_content_id("location", log_id, session.cwd)
