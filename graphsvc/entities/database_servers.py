"""Finds the services that hold each database."""

from collections import defaultdict
from collections.abc import Iterable

from graphsvc.domain.declarations import DeclaredEntity, compute_database_key
from graphsvc.domain.entities import Entity, EntityKind
from graphsvc.entities.models import DatabaseUse


def find_database_servers(
    declared_entities: Iterable[tuple[Entity, DeclaredEntity]], uses: Iterable[DatabaseUse]
) -> dict[Entity, list[Entity]]:
    """Return the servers that manifests give for each database, or else the declared services in which it was used."""
    servers: dict[Entity, set[Entity]] = defaultdict(set)
    servers_by_key: dict[tuple[str, str], set[Entity]] = defaultdict(set)
    services = set()
    for entity, declared in declared_entities:
        if entity.kind is EntityKind.SERVICE:
            services.add(entity)
            for name in declared.databases:
                servers[Entity(EntityKind.DATABASE, name, entity.project)].add(entity)
            for key in declared.container_keys:
                servers_by_key[entity.project, key].add(entity)
    for use in uses:
        declared_servers = servers_by_key.get((use.database.project, compute_database_key(use.database.name)))
        servers[use.database] |= declared_servers or services.intersection(use.servers)
    return {database: sorted(entities) for database, entities in servers.items() if entities}
