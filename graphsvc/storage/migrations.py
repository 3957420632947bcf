"""Applies the numbered migrations in `schema/migrations/`. Each is idempotent, so an interrupted one is run again."""

from collections.abc import Callable, Mapping

from graphsvc.domain.errors import UnavailableError
from graphsvc.storage.database import Database
from graphsvc.storage.resources import ROOT

MIGRATIONS = {int(file.name.partition("_")[0]): file for file in (ROOT / "schema" / "migrations").glob("*.cypher")}
LATEST_VERSION = max(MIGRATIONS)


def check_format_version(database: Database) -> int:
    """Return the graph's format version. Raises `UnavailableError` if it is newer than `LATEST_VERSION`."""
    version: int = database.read("migrations/get_version")[0]["version"]
    if version > LATEST_VERSION:
        raise UnavailableError(
            f"This graph has format {version}, and this graphsvc only knows formats up to {LATEST_VERSION}. "
            "Upgrade graphsvc. The graph was not changed."
        )
    return version


def migrate(database: Database, converters: Mapping[int, Callable[[Database], None]] | None = None) -> None:
    """`converters` has, by format version, a step that Cypher cannot express. It runs after that version's file."""
    for version in range(check_format_version(database) + 1, LATEST_VERSION + 1):
        for statement in MIGRATIONS[version].read_text(encoding="utf-8").split(";\n"):
            if statement.strip():
                database.run_statement(statement)
        if converters and version in converters:
            converters[version](database)
        database.write("migrations/set_version", version=version)
