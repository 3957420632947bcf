"""Validates dependency declarations (scans, edge lists and single stated edges) and plans their import."""

from collections.abc import Iterable
from unicodedata import normalize

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.analysis.projects.directories import get_path_key
from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.declarations import DeclaredEdge, DeclaredEntity, DependencyDeclaration, Provenance
from graphsvc.domain.entities import EntityKind
from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.projects import Project
from graphsvc.domain.sessions import MAX_NAME_LENGTH
from graphsvc.domain.statements import Statement
from graphsvc.entities.project_references import find_declaration_projects
from graphsvc.safety import redact

MAX_EVIDENCE_LENGTH = 500


class DependencyImport(Struct, frozen=True):
    """The declarations to store for one import, and the notices to show to the user."""

    declaration: DependencyDeclaration
    cleared: tuple[DependencyDeclaration, ...]
    """The earlier imports of the same source that have another id, without their entities and edges."""
    notices: tuple[str, ...]
    is_ignored: bool = False
    """Whether storing `declaration` would only create an empty project."""

    @property
    def statements(self) -> list[Statement]:
        return [] if self.is_ignored else [*self.cleared, self.declaration]


def plan_import(
    declaration: DependencyDeclaration, stored_declarations: Iterable[DependencyDeclaration], projects: ProjectIndex
) -> DependencyImport:
    """Validate `declaration`, and decide which of `stored_declarations` it replaces."""
    new = validate_declaration(declaration, projects)
    project = next((project for project in projects.projects if project.name == new.project), None)
    if project and _is_attached_to_project(declaration, project):
        new = replace(new, default_project=None)
    is_edge_list = new.origin is not None and new.provenance is Provenance.STATED
    replaced, notices = [], []
    for stored in stored_declarations:
        if stored.provenance is not new.provenance or not stored.entities:
            continue
        # One edge list with and without a project would give each dependent twice.
        if not (
            stored.project == new.project
            or new.project in find_declaration_projects(stored, projects)
            or (is_edge_list and None in (stored.project, new.project))
        ):
            continue
        if _has_same_source(new, stored):
            replaced.append(stored)
        elif stored.source == new.source:
            notices.append(f"Kept the dependencies of another {stored.source}{_format_origin(stored)}.")
    if new.project is None:
        new = replace(new, project=_inherit_project(replaced, projects))
    for stored in replaced:
        new = _keep_edges_of_unreadable_manifests(new, stored) if new.unreadable else new
        if new.origin and (removed_count := len(_get_edge_names(stored) - _get_edge_names(new))):
            notices.append(f"Removed {removed_count} of the dependencies last read from {stored.source}.")
    cleared = (replace(stored, entities=(), edges=(), inferred_edges=()) for stored in replaced if stored.id != new.id)
    is_ignored = not (project or replaced or new.entities)
    return DependencyImport(new, tuple(cleared), tuple(notices), is_ignored)


def _is_attached_to_project(scan: DependencyDeclaration, project: Project) -> bool:
    """Whether `scan` joins `project` from another directory, by its `project` field or for lack of a remote.

    It is then stored without `default_project`, so that its directory does not count as one more repository."""
    if not scan.origin or (scan.origin.remote and not scan.project):
        return False
    return get_path_key(scan.origin.root) not in map(get_path_key, project.roots)


def _has_same_source(new: DependencyDeclaration, stored: DependencyDeclaration) -> bool:
    if new.origin and stored.origin:
        return new.origin.matches(stored.origin)
    if new.source != stored.source:
        return False
    if new.origin is None or (new.checkout is not None and new.checkout == stored.checkout):
        return True
    # Release 0.1.0 stored no origin, so a common dependent is the only sign of the same source.
    new_dependents, stored_dependents = (
        {edge[0] for edge in _get_edge_names(declaration)} for declaration in (new, stored)
    )
    return not new_dependents or not new_dependents.isdisjoint(stored_dependents)


def _inherit_project(replaced: Iterable[DependencyDeclaration], projects: ProjectIndex) -> str | None:
    names = sorted({projects.resolve_name(stored.project) for stored in replaced if stored.project})
    if len(names) > 1:
        raise InvalidInputError(f"This list is stored in the projects {', '.join(names)}. Choose one with --project.")
    return names[0] if names else None


def _choose_project(declaration: DependencyDeclaration, projects: ProjectIndex) -> str | None:
    if declaration.origin and declaration.checkout and not declaration.project:
        return projects.choose_scan_project(declaration.checkout, declaration.origin.root, declaration.origin.remote)
    return projects.find_project(declaration.project, declaration.checkout) or declaration.default_project


def _get_edge_names(declaration: DependencyDeclaration) -> set[tuple[str, str]]:
    entities = declaration.entities
    edges = declaration.edges + declaration.inferred_edges
    return {(entities[dependent].name, entities[dependency].name) for dependent, dependency, _ in edges}


def _format_origin(declaration: DependencyDeclaration) -> str:
    origin = declaration.origin
    return f", in {origin.root}/{origin.relative_path}".rstrip("/") if origin else ""


def build_single_edge_declaration(
    dependent: str, dependency: str, project: str | None, evidence: str, *, holds: bool
) -> DependencyDeclaration:
    """Return a declaration of one stated edge. If `holds` is false it is empty, which removes the stored edge."""
    names = normalize("NFC", dependent.strip()), normalize("NFC", dependency.strip())
    if names[0] == names[1]:
        raise InvalidInputError(f"{dependent!r} cannot depend on itself.")
    entities = tuple(DeclaredEntity(EntityKind.OTHER, name) for name in names) if holds else ()
    edges = ((0, 1, evidence),) if holds else ()
    return DependencyDeclaration(compute_content_id(names), Provenance.STATED, entities, edges, project)


def validate_declaration(declaration: DependencyDeclaration, projects: ProjectIndex) -> DependencyDeclaration:
    """Check edge indexes and name lengths. Return a copy with its project resolved, redacted, and evidence
    truncated.
    """
    valid_indexes, edges = range(len(declaration.entities)), declaration.edges + declaration.inferred_edges
    if any(dependent not in valid_indexes or dependency not in valid_indexes for dependent, dependency, _ in edges):
        raise InvalidInputError(f"An index in `edges` is out of range: `entities` has {len(valid_indexes)} items.")
    project = _choose_project(declaration, projects)
    if any(
        not 0 < len(name) <= MAX_NAME_LENGTH
        for name in (project or "-", *(entity.name for entity in declaration.entities))
    ):
        raise InvalidInputError(f"An entity name or project name must have 1 to {MAX_NAME_LENGTH} characters.")
    # Redact the joined text first: a large declaration has half a million strings and almost never a secret.
    text = "\n".join(
        [
            *(
                " ".join((entity.name, entity.qualifier, entity.source_file or "", *entity.databases))
                for entity in declaration.entities
            ),
            *(edge[2] for edge in edges),
        ]
    )
    if redact(text) != text:
        entities = tuple(
            replace(
                entity,
                name=redact(entity.name),
                qualifier=redact(entity.qualifier),
                databases=tuple(map(redact, entity.databases)),
                source_file=entity.source_file and redact(entity.source_file),
            )
            for entity in declaration.entities
        )
        declaration, edges = (
            replace(declaration, entities=entities),
            tuple((source, target, redact(evidence)) for source, target, evidence in edges),
        )
    clipped = tuple(
        (dependent, dependency, evidence[:MAX_EVIDENCE_LENGTH]) for dependent, dependency, evidence in edges
    )
    declared_count = len(declaration.edges)
    return replace(
        declaration,
        project=project and redact(projects.resolve_name(project)),
        edges=clipped[:declared_count],
        inferred_edges=clipped[declared_count:],
    )


def _keep_edges_of_unreadable_manifests(
    new: DependencyDeclaration, stored: DependencyDeclaration
) -> DependencyDeclaration:
    """Add to `new` the edges in `stored` from each manifest that the new scan could not parse."""
    indexes = {(entity.kind, entity.name, entity.qualifier): index for index, entity in enumerate(new.entities)}
    entities = list(new.entities)

    def get_or_add_index(entity: DeclaredEntity) -> int:
        index = indexes.setdefault((entity.kind, entity.name, entity.qualifier), len(entities))
        if index == len(entities):
            entities.append(entity)
        return index

    evidence_prefixes = tuple(f"{path}:" for path in new.unreadable)

    def list_kept_edges(edges: Iterable[DeclaredEdge]) -> tuple[DeclaredEdge, ...]:
        return tuple(
            (get_or_add_index(stored.entities[source]), get_or_add_index(stored.entities[target]), evidence)
            for source, target, evidence in edges
            if evidence.startswith(evidence_prefixes)
        )

    edges = new.edges + list_kept_edges(stored.edges)
    inferred_edges = new.inferred_edges + list_kept_edges(stored.inferred_edges)
    return replace(new, entities=tuple(entities), edges=edges, inferred_edges=inferred_edges)
