"""The entry point of the analysis: derives what can be known about one session without reading any other."""

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.analysis.instruction_matching import attach_documented_commands
from graphsvc.analysis.projects.repository_evidence import RepositoryEvidence, extract_repository_evidence
from graphsvc.analysis.projects.workspace_paths import Workspace, get_session_workspace
from graphsvc.analysis.steps import analyze_turn
from graphsvc.domain.episodes import AnalyzedTurn
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Session
from graphsvc.logs.authorship import attribute_prompts, is_internal_session


class CallIdentity(Struct, frozen=True, gc=False, array_like=True):
    """A call whose id the agent generated."""

    call_id: str
    key: str
    """Its item in `AnalyzedTurn.call_keys`."""
    arguments_hash: str
    """Empty if `key` already covers the call's command or paths."""
    turn_scope: str


class SessionOutline(Struct, frozen=True, eq=False):
    """What relates a session to other sessions and to its project."""

    header: Session
    """The session without its turns."""
    workspace: Workspace
    copy_keys: frozenset[str]
    """The keys of its turns, calls and requests, which their copies in other sessions share."""
    calls: tuple[CallIdentity, ...]
    ended_at: float | None
    repository_evidence: RepositoryEvidence
    is_internal: bool
    """Whether an agent's client started the session for its own use, as opposed to a user."""


class AnalyzedSession(SessionOutline, frozen=True, eq=False):
    turns: tuple[AnalyzedTurn, ...]

    def get_outline(self) -> SessionOutline:
        return SessionOutline(*(getattr(self, name) for name in SessionOutline.__struct_fields__))


def get_turn_scope(session_id: str, turn: AnalyzedTurn) -> str:
    """Return a key that only the copies of `turn` share."""
    return turn.turn_key or compute_content_id(turn.prompt, turn.started_at or session_id)


def analyze_session(session: Session) -> AnalyzedSession:
    session = attribute_prompts(session)
    workspace = get_session_workspace(session)
    turns = tuple(analyze_turn(session, turn, workspace) for turn in session.turns)
    turns = tuple(attach_documented_commands(session.turns, turns, workspace))
    turn_scopes = (get_turn_scope(session.id, turn) for turn in turns)
    turn_timestamps = (timestamp for turn in session.turns for timestamp in (turn.started_at, turn.ended_at))
    return AnalyzedSession(
        header=replace(session, turns=()),
        workspace=workspace,
        turns=turns,
        copy_keys=frozenset(
            key
            for turn in turns
            for key in (*turn.call_keys, turn.turn_key, *(request.key for request in turn.requests))
            if key
        ),
        calls=tuple(
            CallIdentity(call.id, key, "" if call.command or call.paths else compute_content_id(call.arguments), scope)
            for turn, analyzed_turn, scope in zip(session.turns, turns, turn_scopes, strict=True)
            for call, key in zip(turn.calls, analyzed_turn.call_keys, strict=False)
        ),
        ended_at=max(filter(None, (session.started_at, *turn_timestamps)), default=None),
        repository_evidence=extract_repository_evidence(session, workspace),
        is_internal=is_internal_session(session),
    )
