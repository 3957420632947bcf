"""Client operations that list and merge projects."""

from typing import TypedDict

from graphsvc.client.connection import Connection, Document


class ProjectName(TypedDict):
    name: str


class Project(ProjectName):
    sessions: int
    aliases: list[str]
    checkouts: list[str]


PROJECTS = Document[list[Project]]("{ projects { name sessions aliases checkouts } }")

IS_KNOWN_PROJECT = Document[bool]("query($name: String!) { isKnownProject(name: $name) }")

MERGE_PROJECTS = Document[Project]("""
mutation($source: String!, $target: String!) {
  mergeProjects(source: $source, target: $target) { name sessions aliases checkouts }
}""")


class ProjectOperations(Connection):
    def projects(self) -> list[Project]:
        return self._query_field(PROJECTS)

    def is_known_project(self, name: str) -> bool:
        """Return whether `name` is a project's current or former name, or one that a rule or skill is stored under."""
        return self._query_field(IS_KNOWN_PROJECT, name=name)

    def merge_projects(self, source: str, target: str) -> Project:
        """Move the sessions of `source` into `target`, and return the merged project."""
        return self._query_field(MERGE_PROJECTS, source=source, target=target)
