"""Decides when two sessions, turns or calls are the same, although logs reuse ids and forks copy content."""

import re

from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id, is_globally_unique
from graphsvc.domain.session_merge import has_conflict, measure_progress
from graphsvc.domain.sessions import MAX_NAME_LENGTH, PLAIN_AGENT, Session, Turn

_SUFFIX_LENGTH = 8
_SUFFIX = re.compile(rf"~[0-9a-f]{{{_SUFFIX_LENGTH}}}$")


def has_unique_id(session: Session) -> bool:
    """Whether every session with this id is the same session."""
    return session.agent != PLAIN_AGENT and is_globally_unique(strip_id_suffix(session.id))


def strip_id_suffix(session_id: str) -> str:
    """Return the id as the log states it, without the suffix from `list_candidate_ids`."""
    return _SUFFIX.sub("", session_id)


def list_candidate_ids(session: Session) -> list[str]:
    """The ids that `session` may be stored under, in order of preference.

    Each suffix hashes more of the session than the one before, so the earliest ones stay the same as it grows.
    """
    if has_unique_id(session):
        return [session.id]
    first_turn = session.turns[0] if session.turns else None
    first_calls = [(call.tool, call.command, call.arguments) for call in first_turn.calls[:1]] if first_turn else []
    session_start = (session.started_at, first_turn and first_turn.id, first_calls)
    discriminators = (
        session.started_at or session_start[1],
        session_start,
        (session.project, session.cwd, tuple(_remove_shells(replace(turn, requests=())) for turn in session.turns)),
    )
    prefix = session.id[: MAX_NAME_LENGTH - _SUFFIX_LENGTH - 1]
    return [
        session.id,
        *(f"{prefix}~{compute_content_id(discriminator)[:_SUFFIX_LENGTH]}" for discriminator in discriminators),
    ]


def compute_turn_digest(turn: Turn) -> str:
    """Return the hash by which a stored turn is recognized as unchanged."""
    return compute_content_id(_remove_shells(turn))


def _remove_shells(turn: Turn) -> Turn:
    """`Call.shell` is not hashed, so that a turn that was stored without it keeps its id and its digest."""
    if not any(call.shell for call in turn.calls):
        return turn
    return replace(turn, calls=tuple(replace(call, shell=None) for call in turn.calls))


def is_same_session(stored: Session, new: Session) -> bool:
    """Whether `new` is a version or a further part of `stored`, given that their ids are related."""
    stored_turns = {turn.id: turn for turn in stored.turns}
    shared = [(stored_turns[turn.id], turn) for turn in new.turns if turn.id in stored_turns]
    has_same_start = stored.started_at == new.started_at
    if PLAIN_AGENT not in (stored.agent, new.agent):
        if has_unique_id(new) or any(turn.origin and is_globally_unique(turn.origin) for turn, _ in shared):
            return True
        if has_same_start and new.started_at is not None and not _are_known_and_different(stored.cwd, new.cwd):
            return True
    if any(has_conflict(*pair) for pair in shared):
        return False
    if new.prefix_ids and len(shared) < min(len(stored.turns), len(new.turns)):
        return False
    if _are_known_and_different(stored.cwd, new.cwd):
        return False
    if not shared:
        return not _are_known_and_different(stored.project, new.project)
    # Equal content with another start time is a repeated run. A log that has grown may state a later time.
    return not _are_known_and_different(stored.started_at, new.started_at) or _measure_session(
        stored
    ) != _measure_session(new)


def _are_known_and_different(first: object, second: object) -> bool:
    return first is not None and second is not None and first != second


def _measure_session(session: Session) -> tuple[int, int]:
    return len(session.turns), sum(map(measure_progress, session.turns))


def get_turn_key(session: Session, turn: Turn) -> str | None:
    """Return the key that copies of `turn` in forks and resumed sessions share, or None if it has no `origin`.


    An `origin` that is only a counter is hashed with the prompt and the start time.
    """
    if not turn.origin or is_globally_unique(turn.origin):
        return turn.origin
    return compute_content_id(turn.origin, _get_turn_context(session, turn))


def get_call_keys(session: Session, turn: Turn) -> tuple[str, ...]:
    """Return the key that copies share for each call of `turn`; none if the agent did not generate the call ids.


    A call id that is only a counter identifies a call within its turn.
    """
    if not session.native_ids:
        return ()
    scope = get_turn_key(session, turn) or _get_turn_context(session, turn)
    return tuple(
        compute_content_id(call.id, call.tool, call.command, call.paths, None if is_globally_unique(call.id) else scope)
        for call in turn.calls
    )


def _get_turn_context(session: Session, turn: Turn) -> str:
    # Times are stored in whole milliseconds.
    return compute_content_id(turn.prompt, session.id if turn.started_at is None else int(turn.started_at + 0.0005))
