"""Client operations on all of a tenant's data: export, restore, rebuild and erase. They need the reviewer role."""

from typing import IO, TypedDict, cast

from graphsvc.client.connection import Connection, Document


class RestoreResult(TypedDict):
    records: int
    new_sessions: int
    refused: list[str]


class ForgetResult(TypedDict):
    sessions: int
    statements: int
    flaggedSkills: list[str]
    mayLinger: bool


REBUILD = Document[bool]("mutation { rebuild }")

FORGET = Document[ForgetResult]("""
mutation($session: String, $project: String, $dryRun: Boolean!) {
  forget(session: $session, project: $project, dryRun: $dryRun) { sessions statements flaggedSkills mayLinger }
}""")


class AdminOperations(Connection):
    def export_tenant(self, file: IO[bytes]) -> None:
        """Write the tenant's stored facts to `file` as gzipped JSON Lines."""
        self._transport.stream("/export", into=file)

    def restore_tenant(self, file: IO[bytes]) -> RestoreResult:
        """Add the contents of `file`, written by `export_tenant`, to the tenant."""
        return cast(RestoreResult, self._transport.stream("/restore", body=file))

    def rebuild(self) -> None:
        """Recompute all derived data from the stored facts."""
        self._query_field(REBUILD)

    def forget(self, *, session: str | None = None, project: str | None = None, dry_run: bool = False) -> ForgetResult:
        """Permanently erase one session or one project. With `dry_run`, only count what would be erased."""
        return self._query_field(FORGET, session=session, project=project, dryRun=dry_run)
