"""Client operations that upload sessions and consolidate them."""

from collections.abc import Iterable, Mapping
from typing import NotRequired, TypedDict, cast

from graphsvc.client.connection import Connection, Document


class RejectedLine(TypedDict):
    line: int
    reason: str
    session_id: NotRequired[str]
    is_forgotten: NotRequired[bool]


class LineNotice(TypedDict):
    line: int
    reason: str


class RenamedSession(TypedDict):
    line: int
    session_id: str
    stored_id: str


class IngestResult(TypedDict):
    sessions: int
    new_sessions: int
    changed_turns: int
    refused: list[RejectedLine]
    notices: list[LineNotice]
    renamed: list[RenamedSession]


UNCHANGED_FILES = Document[list[str]](
    "query($files: [FileStamp!]!, $project: String) { unchangedFiles(files: $files, project: $project) }"
)

CONSOLIDATE = Document[bool]("mutation($wait: Boolean!) { consolidate(waitForCompliance: $wait) }")


class IngestionOperations(Connection):
    def ingest(self, lines: Iterable[bytes]) -> IngestResult:
        """Store `lines`, each a JSON-encoded session or log file record, in one transaction."""
        return cast(IngestResult, self._transport.request("/ingest", b"\n".join(lines), "application/x-ndjson"))

    def unchanged_files(self, stamps: Mapping[str, str], project: str | None) -> list[str]:
        """Return the ids of the log files that are already imported. `stamps` maps each file id to its fingerprint."""
        files = [{"id": file_id, "stamp": stamp} for file_id, stamp in stamps.items()]
        return self._query_field(UNCHANGED_FILES, files=files, project=project)

    def consolidate(self, *, wait_for_compliance: bool = True) -> None:
        """Block until every query reflects all stored data.

        Without `wait_for_compliance`, the counts of a rule's new check can follow in the background.
        """
        self._query_field(CONSOLIDATE, wait=wait_for_compliance)
