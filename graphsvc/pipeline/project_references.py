"""Finds the project names that the statements of all features refer to."""

from collections.abc import Callable, Iterable, Iterator

from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.domain.projects import Project, ProjectMerge, ProjectNameBinding
from graphsvc.domain.statements import Statement
from graphsvc.entities.models import Alias
from graphsvc.rules.advice import Advice
from graphsvc.rules.models import RuleChange
from graphsvc.skills.models import Decision, Draft
from graphsvc.skills.notes import Note

PROJECT_STATEMENT_TYPES = (
    Advice,
    Alias,
    Decision,
    DependencyDeclaration,
    Draft,
    Note,
    ProjectMerge,
    ProjectNameBinding,
    RuleChange,
)
"""The types that can refer to a project."""


def iterate_referenced_names(statements: Iterable[Statement]) -> Iterator[str]:
    """Yield the project names under which something is stored."""
    for statement in statements:
        match statement:
            case (
                DependencyDeclaration(project=name) | Note(project=name) | Draft(project=name) | Advice(project=name)
            ) if name:
                yield name
            case RuleChange(content=content) if content and content.project:
                yield content.project
            case Decision(version=version) if version:
                yield from version.projects
            case ProjectMerge(source=source, target=target):
                yield from (source, target)
            case Alias(source=source, target=alias_target):
                yield from (key.split(":")[1] for key in (source, alias_target or "") if key.count(":") > 1)


def adds_project_alias(statements: Iterable[Statement], list_projects: Callable[[], Iterable[Project]]) -> bool:
    """Return whether `statements` refer to a former project name under which nothing was stored yet."""
    return any(
        name in project.former_names and name not in project.aliases
        for name in iterate_referenced_names(statements)
        for project in list_projects()
    )
