"""Translates the project names in stored statements to the current ones."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.domain.statements import Statement
from graphsvc.entities.models import Alias


def find_declaration_projects(declaration: DependencyDeclaration, projects: ProjectIndex) -> list[str]:
    """If the project of `declaration` was split, a scan stays with its checkout and an edge list applies to all."""
    names = projects.expand_name(declaration.project) if declaration.project else []
    checkout_project = projects.find_project(None, declaration.checkout)
    return [checkout_project] if checkout_project in names else names


def translate_entity_statements(statements: Iterable[Statement], projects: ProjectIndex) -> Iterator[Statement]:
    """Yield `statements`, with current project names in the keys of aliases and in declarations of split projects."""

    def translate_key(key: str) -> str:
        kind, *parts = key.split(":", 2)
        return f"{kind}:{projects.resolve_name(parts[0])}:{parts[1]}" if len(parts) == 2 else key

    for statement in statements:
        match statement:
            case Alias(source=source, target=target):
                yield Alias(translate_key(source), target and translate_key(target))
            case DependencyDeclaration(project=str(name)) if len(projects.expand_name(name)) > 1:
                yield from (
                    replace(statement, project=project) for project in find_declaration_projects(statement, projects)
                )
            case _:
                yield statement
