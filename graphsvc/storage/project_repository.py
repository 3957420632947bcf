"""Reads and writes the nodes of projects."""

import msgspec

from graphsvc.domain.projects import Project
from graphsvc.storage.database import QueryRunner, Row
from graphsvc.storage.derived_writer import RowKind
from graphsvc.storage.properties import build_derived_row, convert_to_datetime

PROJECT_ROWS = RowKind("projects", "projects/write_projects", "projects/list_digests")


def build_project_row(project: Project) -> Row:
    properties = {
        "name": project.name,
        "sessions": project.sessions,
        "aliases": project.aliases,
        "former_names": project.former_names,
        "checkouts": project.checkouts,
        "remotes": project.remotes,
        "roots": project.roots,
        "last_seen": convert_to_datetime(project.last_seen),
    }
    return build_derived_row(project.name, properties=properties)


def list_projects(run_query: QueryRunner, tenant: str) -> list[Project]:
    """Return the tenant's projects, in descending order of session count."""
    rows = run_query("projects/list_projects", tenant=tenant)
    return [msgspec.convert(row["project"], Project) for row in rows]
