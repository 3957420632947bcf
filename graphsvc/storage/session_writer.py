"""Stores one batch of sessions in a transaction, and reports each one that was refused, renamed or replaced."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct, convert
from msgspec.structs import asdict, replace

from graphsvc.domain.session_identity import compute_turn_digest, has_unique_id, is_same_session, list_candidate_ids
from graphsvc.domain.session_merge import (
    extend_header,
    extend_turn,
    has_changed_result,
    has_conflict,
    measure_progress,
    merge_headers,
    replace_turn,
)
from graphsvc.domain.sessions import PLAIN_AGENT, LogFile, Session, Turn
from graphsvc.storage.database import Transaction
from graphsvc.storage.session_rows import compute_turn_node_id, encode_header, encode_turn, read_turns
from graphsvc.storage.tombstones import find_forgotten

_LOCATION_FIELDS = ("remote", "cwd", "parent_id")
_FORGOTTEN_REASON = "it was forgotten, or it copies or continues a session that was forgotten"


class Notice(Struct, frozen=True):
    index: int
    """The session's index in the batch."""
    session_id: str
    """The id that it is stored under."""
    reason: str
    is_refusal: bool = True
    is_forgotten: bool = False


class StoreResult(Struct, frozen=True):
    sessions: int
    new_sessions: int
    changed_turns: int
    session_ids: tuple[str, ...] = ()
    """For each session of the batch, the id that it is stored under."""
    notices: tuple[Notice, ...] = ()


class SessionWriter:
    """With `may_replace` false, a stored prompt, call or project never changes."""

    def __init__(self, transaction: Transaction, tenant: str, *, may_replace: bool) -> None:
        self._transaction, self._tenant, self._may_replace = transaction, tenant, may_replace
        self._stored_headers: dict[str, Session] = {}
        self._headers: dict[str, Session] = {}
        self._turns: defaultdict[str, dict[str, Turn]] = defaultdict(dict)
        self._digests: dict[str, str] = {}
        self._unswept_ids: set[str] = set()
        self._ids_by_prefix: defaultdict[str, set[str]] = defaultdict(set)
        self._ids_by_content: defaultdict[str, set[str]] = defaultdict(set)
        self._changed_turns: dict[tuple[str, str], Turn] = {}
        self._notices: list[Notice] = []

    def write(self, sessions: Sequence[Session], receipts: Sequence[LogFile]) -> StoreResult:
        state = self._transaction.run("facts/increment_revision", tenant=self._tenant)[0]
        self._unswept_ids = set(state["unswept"] or ())
        sessions = [
            replace(session, started_at=session.started_at and round(session.started_at, 3)) for session in sessions
        ]
        self._load(sessions)
        forgotten = find_forgotten(self._transaction, self._tenant, sessions, self._stored_headers)
        session_ids, accepted_ids = [], set()
        for index, session in enumerate(sessions):
            session_id = self._resolve_id(session)
            if session_id is None or (index in forgotten and not self._is_stored_namesake(session_id, session)):
                self._notices.append(Notice(index, session.id, _FORGOTTEN_REASON, is_forgotten=True))
                session_ids.append(session.id)
                continue
            if session_id != session.id and not session.prefix_ids:
                reason = f"another session has the id {session.id!r}, so this one is stored as {session_id!r}"
                self._notices.append(Notice(index, session_id, reason, is_refusal=False))
            self._merge_header(index, replace(session, id=session_id))
            self._merge_turns(index, replace(session, id=session_id))
            session_ids.append(session_id)
            accepted_ids.add(session_id)

        changed_session_ids = {session_id for session_id, _ in self._changed_turns}
        headers = [self._headers[session_id] for session_id in accepted_ids]
        headers = [
            header
            for header in headers
            if header.id in changed_session_ids or header != self._stored_headers.get(header.id)
        ]
        # A receipt is not stored if one of its sessions has a notice, or is stored under another id.
        unconfirmed_ids = {sessions[notice.index].id for notice in self._notices}
        unconfirmed_ids |= {
            session.id for session, stored_id in zip(sessions, session_ids, strict=True) if session.id != stored_id
        }
        for query, rows in (
            ("facts/write_sessions", [encode_header(header) for header in headers]),
            ("facts/write_turns", [encode_turn(key[0], turn) for key, turn in self._changed_turns.items()]),
            (
                "facts/write_files",
                [asdict(receipt) for receipt in receipts if unconfirmed_ids.isdisjoint(receipt.session_ids)],
            ),
        ):
            if rows:
                self._transaction.run(query, tenant=self._tenant, revision=state["revision"], rows=rows)
        new_count = len(accepted_ids - self._stored_headers.keys())
        return StoreResult(
            len(accepted_ids), new_count, len(self._changed_turns), tuple(session_ids), tuple(self._notices)
        )

    def _load(self, sessions: Sequence[Session]) -> None:
        """Load the stored sessions related to `sessions`. For a unique id, load only the turns whose digest differs."""
        ids = {
            candidate_id for session in sessions for candidate_id in (*list_candidate_ids(session), *session.prefix_ids)
        }
        if content_ids := [session.prefix_ids[-1] for session in sessions if session.prefix_ids]:
            rows = self._transaction.run(
                "facts/find_related_sessions", tenant=self._tenant, ids=list(ids), content_ids=content_ids
            )
            ids.update(row["id"] for row in rows)
        for row in self._transaction.run(
            "facts/get_turn_digests", tenant=self._tenant, ids=list(ids - self._unswept_ids)
        ):
            header = convert(row["session"], Session)
            self._stored_headers[header.id] = header
            self._set_header(header)
            self._digests.update(row["turns"])
        differing_ids = {
            node_id
            for session in sessions
            if session.id in self._stored_headers
            for turn in session.turns
            if (node_id := compute_turn_node_id(session.id, turn.id)) in self._digests
            and self._digests[node_id] != compute_turn_digest(turn)
        }
        unique_ids = {session.id for session in sessions if has_unique_id(session)}
        compared_ids = list(self._stored_headers.keys() - unique_ids)
        for session_id, turns in read_turns(self._transaction, self._tenant, compared_ids, list(differing_ids)).items():
            self._turns[session_id] = {turn.id: turn for turn in turns}

    def _set_header(self, header: Session) -> None:
        self._headers[header.id] = header
        for prefix_id in header.prefix_ids:
            self._ids_by_prefix[prefix_id].add(header.id)
        if header.prefix_ids:
            self._ids_by_content[header.prefix_ids[-1]].add(header.id)

    def _resolve_id(self, session: Session) -> str | None:
        """Return the id of the stored version of `session`, else an unused id. None if that id awaits deletion."""
        candidate_ids = [
            candidate_id for candidate_id in list_candidate_ids(session) if candidate_id not in self._unswept_ids
        ]
        if has_unique_id(session):
            return next(iter(candidate_ids), None)
        related_ids = candidate_ids[::-1]
        for prefix_id in reversed(session.prefix_ids):
            related_ids += [prefix_id, *sorted(self._ids_by_content.get(prefix_id, ()))]
        if session.prefix_ids:
            related_ids += sorted(self._ids_by_prefix.get(session.prefix_ids[-1], ()))
        for session_id in dict.fromkeys(related_ids):
            header = self._headers.get(session_id)
            if header and is_same_session(replace(header, turns=tuple(self._turns[session_id].values())), session):
                return session_id
        # The last candidate hashes every turn, so a session that is stored under it is this one.
        return next(
            (candidate_id for candidate_id in candidate_ids if candidate_id not in self._headers),
            next(reversed(candidate_ids), None),
        )

    def _is_stored_namesake(self, session_id: str, session: Session) -> bool:
        """Return whether `session` is a stored plain session, which a tombstone matches only by id and prompt."""
        is_stored = session_id in self._stored_headers and session.agent == PLAIN_AGENT
        return is_stored and any(compute_turn_node_id(session_id, turn.id) in self._digests for turn in session.turns)

    def _merge_header(self, index: int, session: Session) -> None:
        header = replace(session, turns=())
        if stored := self._headers.get(session.id):
            header = (merge_headers if self._may_replace else extend_header)(stored, header)
        self._set_header(header)
        if session.project and header.project != session.project:
            reason = f"only a reviewer's import can move the stored session to the project {session.project!r}"
            self._notices.append(Notice(index, session.id, reason))
        ignored = [name for name in _LOCATION_FIELDS if getattr(session, name) not in (None, getattr(header, name))]
        if ignored and not self._may_replace:
            reason = f"session {session.id!r} keeps its stored {', '.join(ignored)}, which only a reviewer can change"
            self._notices.append(Notice(index, session.id, reason, is_refusal=False))

    def _merge_turns(self, index: int, session: Session) -> None:
        kept_ids: list[str] = []
        replaced_ids: list[str] = []
        for turn in session.turns:
            node_id, stored_turn = compute_turn_node_id(session.id, turn.id), self._turns[session.id].get(turn.id)
            if node_id in self._digests and self._digests[node_id] == compute_turn_digest(turn):
                continue
            merged = turn
            if stored_turn:
                is_replaced = self._may_replace and measure_progress(turn) >= measure_progress(stored_turn)
                merged = (replace_turn if is_replaced else extend_turn)(stored_turn, turn)
                if has_conflict(stored_turn, turn) or (not is_replaced and has_changed_result(stored_turn, turn)):
                    (replaced_ids if is_replaced else kept_ids).append(turn.id)
            if merged != stored_turn:
                self._turns[session.id][turn.id] = self._changed_turns[session.id, turn.id] = merged
        for turn_ids, result in ((kept_ids, "kept"), (replaced_ids, "replaced")):
            if turn_ids:
                others = f" and {len(turn_ids) - 1} more" if len(turn_ids) > 1 else ""
                reason = f"the stored prompt or calls of turn {turn_ids[0]!r}{others} differ, and were {result}"
                self._notices.append(Notice(index, session.id, reason, is_refusal=result == "kept"))
