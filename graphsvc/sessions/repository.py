"""Reads sessions and their turns from the graph, and searches the full-text index of episodes."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from graphsvc.domain.sessions import LAST_INSTANT, Call, Session, Turn
from graphsvc.sessions.models import EpisodeLinks, RecallHit, SessionDetails, SessionFilter, TurnHeader
from graphsvc.storage.database import Database, Transaction
from graphsvc.storage.properties import convert_to_datetime, convert_value
from graphsvc.storage.session_rows import compute_turn_node_id, read_turns

TIE_CANDIDATES = 30
"""The matches read beyond a search's limit, so that ties are ordered by time and copies can be dropped."""

type SortKey = tuple[datetime | None, str]
"""The start time and the id of a session."""

_decode_calls = msgspec.json.Decoder(tuple[Call, ...]).decode


class SessionRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant

    def list_session_ids(
        self, session_filter: SessionFilter, only_ids: Sequence[str] | None, after: SortKey | None, limit: int
    ) -> list[str]:
        """Return the ids that follow `after`, latest first. Subagents are omitted unless they are in `only_ids`."""
        history = session_filter.history
        # Stored times have a resolution of one millisecond, and `until` is exclusive.
        latest = LAST_INSTANT if history.until is None else history.until - 0.001
        before, after_id = after or (convert_to_datetime(latest), "")
        return self._read_ids(
            "sessions/list_sessions",
            ids=only_ids,
            project=history.project,
            agent=session_filter.agent,
            author=session_filter.author,
            since=convert_to_datetime(history.since or 0),
            before=before,
            after_id=after_id,
            includes_undated=not history.has_period,
            limit=limit,
        )

    def get_sessions(self, session_ids: Sequence[str]) -> list[SessionDetails]:
        """Return the consolidated sessions among `session_ids`, in that order."""
        rows = self._database.read("sessions/get_sessions", tenant=self._tenant, ids=list(session_ids))
        sessions = {row["id"]: convert_value(row["value"], SessionDetails) for row in rows}
        return [sessions[session_id] for session_id in session_ids if session_id in sessions]

    def find_session_ids(self, prefix: str, limit: int) -> list[str]:
        """Return the ids that start with `prefix` in ascending order, so that an equal id is first.

        The subagents of those sessions are omitted.
        """
        return self._read_ids("sessions/find_session_ids", prefix=prefix, limit=limit)

    def list_branch_ids(self, session_id: str) -> list[str]:
        return self._read_ids("sessions/list_branch_ids", id=session_id)

    def list_entity_session_ids(self, entity_ids: Sequence[str]) -> list[str]:
        return self._read_ids("sessions/list_entity_session_ids", entity_ids=list(entity_ids))

    def list_project_session_ids(self, project: str, limit: int) -> list[str]:
        return self._read_ids("sessions/list_project_session_ids", project=project, limit=limit)

    def list_file_readers(self, lucene_query: str, file_name: str, project: str | None) -> dict[str, list[str]]:
        """Return, for each path that ends in `file_name`, the ids of the sessions that read it."""
        rows = self._database.read(
            "sessions/list_file_readers",
            tenant=self._tenant,
            lucene_query=lucene_query,
            file_name=file_name,
            project=project,
        )
        return {row["path"]: row["session_ids"] for row in rows}

    def list_turn_headers(self, session_id: str) -> list[TurnHeader]:
        rows = self._database.read("sessions/list_turn_headers", tenant=self._tenant, id=session_id)
        return [convert_value(row["header"], TurnHeader) for row in rows]

    def load_turns(self, session_id: str, turn_node_ids: list[str]) -> tuple[Session, dict[str, Turn]] | None:
        """Return the session without turns, and the turns by node id. None if the session no longer exists."""

        def read_page(transaction: Transaction) -> tuple[Session, dict[str, Turn]] | None:
            rows = transaction.run("facts/get_sessions", tenant=self._tenant, ids=[session_id])
            turns = read_turns(transaction, self._tenant, [], turn_node_ids)[session_id]
            turns_by_id = {compute_turn_node_id(session_id, turn.id): turn for turn in turns}
            return (msgspec.convert(rows[0]["session"], Session), turns_by_id) if rows else None

        return self._database.run_read_transaction(read_page)

    def search_episodes(self, lucene_query: str, session_filter: SessionFilter, limit: int) -> list[RecallHit]:
        history = session_filter.history
        rows = self._database.read(
            "sessions/search_episodes",
            tenant=self._tenant,
            lucene_query=lucene_query,
            project=history.project,
            agent=session_filter.agent,
            author=session_filter.author,
            since=convert_to_datetime(history.since),
            until=convert_to_datetime(history.until),
            candidate_limit=2 * limit + TIE_CANDIDATES,
            limit=limit,
        )
        return [convert_value(row, RecallHit) for row in rows]

    def load_episode_turns(self, episode_ids: Sequence[str]) -> dict[str, Session]:
        """Return, by episode id, its session with only the episode's turns. Each `Turn.id` is a node id."""
        headers: dict[str, Session] = {}
        turns: dict[str, list[Turn]] = {}
        for row in self._database.read("sessions/get_episode_turns", tenant=self._tenant, ids=list(episode_ids)):
            headers[row["id"]] = Session(**row["session"])
            turns.setdefault(row["id"], []).append(Turn(**row["turn"], calls=_decode_calls(row["calls"])))
        return {episode_id: replace(header, turns=tuple(turns[episode_id])) for episode_id, header in headers.items()}

    def get_episode_links(self, episode_ids: Sequence[str]) -> dict[str, EpisodeLinks]:
        rows = self._database.read("sessions/get_episode_links", tenant=self._tenant, ids=list(episode_ids))
        return {row["id"]: convert_value(row["value"], EpisodeLinks) for row in rows}

    def _read_ids(self, query: str, /, **parameters: object) -> list[str]:
        return [row["id"] for row in self._database.read(query, tenant=self._tenant, **parameters)]
