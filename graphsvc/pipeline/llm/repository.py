"""The queue of analysed sessions that no language model has read yet."""

from collections.abc import Collection

from graphsvc.storage.database import Database


class UnreadSessionRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant

    def list_finished(self, ended_before: float, excluded_ids: Collection[str], limit: int) -> dict[str, int]:
        """Return the revision of each consolidated session in the queue, by id and newest first."""
        rows = self._database.read(
            "llm/list_unread_sessions", tenant=self._tenant, before=ended_before, ids=list(excluded_ids), limit=limit
        )
        return {row["id"]: row["revision"] for row in rows}

    def find_next_end(self, ended_after: float) -> float | None:
        """Return the earliest time since `ended_after` at which a session in the queue ended."""
        [row] = self._database.read("llm/find_next_unread", tenant=self._tenant, after=ended_after)
        return None if row["ended_at"] is None else float(row["ended_at"])

    def mark_read(self, session_id: str, revision: int) -> None:
        """Remove the session from the queue, unless it has changed since `revision`."""
        self._database.write("llm/mark_session_read", tenant=self._tenant, id=session_id, revision=revision)
