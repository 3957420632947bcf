"""Entities, the nodes of the dependency graph, and the accesses that steps make to them."""

from enum import StrEnum

from msgspec import Struct


class EntityKind(StrEnum):
    SERVICE = "service"
    HOST = "host"
    DATABASE = "database"
    PACKAGE = "package"
    TARGET = "target"
    """A Makefile target."""
    RESOURCE = "resource"
    """Configuration or storage that services use: a secret, a config map, a volume."""
    TOOL = "tool"
    FILE = "file"
    PERSON = "person"
    OTHER = "other"


class Orchestrator(StrEnum):
    """What runs a service."""

    COMPOSE = "compose"
    KUBERNETES = "kubernetes"


class AccessMode(StrEnum):
    READ = "read"
    CHANGE = "change"
    DESTROY = "destroy"


GLOBAL_ENTITY_KINDS = frozenset({EntityKind.HOST, EntityKind.TOOL, EntityKind.PERSON})


class Entity(Struct, frozen=True, order=True, cache_hash=True):
    kind: EntityKind
    name: str
    project: str = ""
    qualifier: str = ""
    """Distinguishes entities of the same kind and name, as the version of a package does."""

    @property
    def key(self) -> str:
        """`kind:project:name#qualifier`, without the parts that are empty."""
        key = ":".join(filter(None, (self.kind, self.project, self.name)))
        return f"{key}#{self.qualifier}" if self.qualifier else key

    def assign_project(self, project: str) -> Entity:
        """Return this entity in `project`, or unchanged if its kind is shared by all projects."""
        return self if self.kind in GLOBAL_ENTITY_KINDS else Entity(self.kind, self.name, project, self.qualifier)


class EntityAccess(Struct, frozen=True):
    entity: Entity
    mode: AccessMode
