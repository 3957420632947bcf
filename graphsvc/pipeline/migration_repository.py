"""The part of the migration to graph format 3 that decodes JSON records or needs several transactions."""

from collections.abc import Iterable

import msgspec

from graphsvc.domain.projects import Project
from graphsvc.entities.models import BlastRadius
from graphsvc.entities.repository import encode_radius
from graphsvc.pitfalls.record_conversion import convert_record
from graphsvc.storage.batching import batch_by_size
from graphsvc.storage.database import Database, Row
from graphsvc.storage.project_repository import build_project_row

TRACES_PER_TRANSACTION = 5000


def convert_to_format_3(database: Database) -> None:
    """Make the derived nodes readable until the first consolidation replaces them. Each step is idempotent."""
    _convert_projects(database)
    _convert_blast_radii(database)
    _convert_pitfalls(database)
    while database.write("migrations/index_traces", limit=TRACES_PER_TRANSACTION)[0]["trace_count"]:
        pass


MIGRATION_CONVERTERS = {3: convert_to_format_3}


def _convert_projects(database: Database) -> None:
    rows = (
        {"tenant": row["tenant"], **build_project_row(msgspec.json.decode(row["record"], type=Project))}
        for row in database.read("migrations/list_project_records")
    )
    _write_rows(database, "migrations/write_converted_projects", rows)


def _convert_blast_radii(database: Database) -> None:
    rows = (
        {
            "tenant": row["tenant"],
            "id": row["id"],
            "properties": encode_radius(msgspec.json.decode(row["record"], type=BlastRadius)),
        }
        for row in database.read("migrations/list_radius_records")
    )
    _write_rows(database, "migrations/write_converted_radii", rows)


def _convert_pitfalls(database: Database) -> None:
    rows = (
        {"tenant": row["tenant"], "id": pitfall.id, "content": msgspec.json.encode(pitfall).decode()}
        for row in database.read("migrations/list_pitfall_records")
        if (pitfall := convert_record(row["record"]))
    )
    _write_rows(database, "migrations/write_converted_pitfalls", rows)


def _write_rows(database: Database, query: str, rows: Iterable[Row]) -> None:
    for batch in batch_by_size(rows):
        database.write(query, rows=batch)
