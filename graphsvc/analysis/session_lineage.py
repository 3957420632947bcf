"""Groups forks, resumes and subagents under one root session, and finds the turns and calls that they copied.

Two sessions are related if one names the other as its parent, or if they share a turn or a call. An id that
different calls have, as from a provider that returns a constant, identifies a call only together with its turn.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set

from msgspec import Struct
from networkx.utils import UnionFind

from graphsvc.analysis.sessions import SessionOutline, get_turn_scope
from graphsvc.domain.episodes import AnalyzedTurn
from graphsvc.domain.ids import compute_content_id, resolve_alias


class SessionLineage(Struct, frozen=True):
    root_id: str
    members: list[SessionOutline]
    """In order of precedence."""


def find_reused_call_ids(sessions: Iterable[SessionOutline]) -> set[str]:
    """Return the ids that different calls of `sessions` have."""
    first_calls: dict[str, tuple[str, str]] = {}
    return {
        call.call_id
        for session in sessions
        for call in session.calls
        if first_calls.setdefault(call.call_id, identity := (call.key, call.arguments_hash)) != identity
    }


def list_link_keys(session: SessionOutline, reused_call_ids: Set[str]) -> frozenset[str]:
    """Return the keys that `session` shares with its copies, and with no other session."""
    ambiguous_calls = [call for call in session.calls if call.call_id in reused_call_ids] if reused_call_ids else []
    if not ambiguous_calls:
        return session.copy_keys
    return session.copy_keys.difference(call.key for call in ambiguous_calls).union(
        compute_content_id(call.key, call.turn_scope) for call in ambiguous_calls
    )


def list_lookup_keys(session: SessionOutline, reused_call_ids: Set[str]) -> set[str]:
    """Return keys of which `session` shares one with each relative, and with each session that reuses its call ids."""
    calls = [call for call in session.calls if call.call_id not in reused_call_ids]
    keys = set(list_link_keys(session, reused_call_ids)).difference(call.key for call in calls)
    keys.update(call.call_id for call in calls)
    keys.update(f"session {session_id}" for session_id in (session.header.id, session.header.parent_id) if session_id)
    return keys


def group_lineages(sessions: Iterable[SessionOutline], reused_call_ids: Set[str]) -> list[SessionLineage]:
    """Partition `sessions`, which must include every relative of each."""
    by_id = {session.header.id: session for session in sessions}
    components = UnionFind(by_id)
    first_session_by_key: dict[str, str] = {}
    for session_id, session in by_id.items():
        keys = list_link_keys(session, reused_call_ids)
        related_ids = {first_session_by_key.setdefault(key, session_id) for key in keys}
        components.union(session_id, *related_ids, *filter(None, [session.header.parent_id]))
    lineages = []
    for member_ids in components.to_sets():
        members = sort_by_precedence(by_id[key] for key in member_ids if key in by_id)
        # A parent that was never imported is still the root of its children.
        root_id = min((key for key in member_ids if key not in by_id), default=members[0].header.id)
        lineages.append(SessionLineage(root_id, members))
    return lineages


def sort_by_precedence(sessions: Iterable[SessionOutline]) -> list[SessionOutline]:
    return sorted(sessions, key=_get_precedence_key)


def find_deciding_ids(lineage: SessionLineage) -> dict[str, str]:
    """Return, by session id, the session whose location decides its project: the root, unless it names a project.

    An agent's token can make any copy the root by backdating it, so such a root decides only for the sessions that
    name it as an ancestor.
    """
    headers = {member.header.id: member.header for member in lineage.members}
    parent_ids = {
        header.id: header.parent_id
        for header in headers.values()
        if header.parent_id and header.parent_id in headers and not header.project
    }
    root = headers.get(lineage.root_id)
    return {
        header.id: root.id
        if root and not root.sent_by_agent and not header.project
        else resolve_alias(header.id, parent_ids)
        for header in headers.values()
    }


def find_copied_keys(
    lineage: SessionLineage, reused_call_ids: Set[str], project_by_session: Mapping[str, str]
) -> dict[str, frozenset[str]]:
    """Return, by session id, the keys of the turns and calls that are counted in a relative of higher precedence.

    An agent's token can backdate a copy, so a session that it sent never takes a turn from another project.
    """
    copied_keys = {}
    # The key None holds what reviewers stored, which takes precedence in every project.
    seen_keys: dict[str | None, set[str]] = defaultdict(set)
    for member in lineage.members:
        session_id = member.header.id
        keys, project = list_link_keys(member, reused_call_ids), project_by_session[session_id]
        copied_keys[session_id] = (keys & seen_keys[None]) | (keys & seen_keys[project])
        if member is not lineage.members[-1]:
            seen_keys[project if member.header.sent_by_agent else None] |= keys
    return copied_keys


def scope_call_key(call_key: str, session_id: str, turn: AnalyzedTurn) -> str:
    """Return a key that only the copies of the call in copies of `turn` share."""
    return compute_content_id(call_key, get_turn_scope(session_id, turn))


def _get_precedence_key(session: SessionOutline) -> tuple[bool, bool, float, float, int, str]:
    """Sort an original before its copies. A copy can keep the original's start time, but then it ends later.

    The root decides the project, so a copy from an agent's token never outranks a session that a reviewer stored.
    """
    header = session.header
    started_at, ended_at = header.started_at or math.inf, session.ended_at or math.inf
    return header.sent_by_agent, header.parent_id is not None, started_at, ended_at, len(session.copy_keys), header.id
