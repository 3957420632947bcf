"""Links a whole history in memory, with the pure functions that `EntityMiner` applies by key."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.entities import Entity
from graphsvc.domain.episodes import Episode
from graphsvc.domain.statements import Statement
from graphsvc.entities.dependency_graph import DependencyGraph
from graphsvc.entities.linking import AccessResolver, is_routinely_changed, link_session
from graphsvc.entities.models import BlastRadius, LinkSettings
from graphsvc.entities.name_resolution import NameIndex
from graphsvc.entities.project_references import translate_entity_statements
from graphsvc.entities.references import extract_references
from graphsvc.entities.stated_entities import EntityStatements


class EntityLinks(Struct, frozen=True):
    episode_counts: dict[Entity, int]
    graph: DependencyGraph
    radii: dict[Entity, BlastRadius]
    access_resolver: AccessResolver


def link_episodes(episodes: Sequence[Episode], statements: Iterable[Statement], projects: ProjectIndex) -> EntityLinks:
    groups: dict[tuple[str, str], list[Episode]] = defaultdict(list)
    for episode in episodes:
        groups[episode.root_id, episode.project].append(episode)
    sessions = [extract_references(root_id, project, group) for (root_id, project), group in groups.items()]
    references = [episode for session in sessions for episode in session.episodes]
    link_counts = Counter(host for episode in references for host in episode.linked_hosts)
    known = {access.entity for episode in references for access in episode.accesses}
    known.update(host for host, count in link_counts.items() if count >= LinkSettings().min_mention_count)
    stated = EntityStatements(
        translate_entity_statements(statements, projects),
        (claim for session in sessions for claim in session.claims),
        {episode.id: episode.project for episode in episodes},
        projects.resolve_name,
    ).resolve(known, (use for session in sessions for use in session.database_uses))
    names, resolver = NameIndex(known | stated.named_entities), AccessResolver(stated.directories, stated.alias_targets)
    linked = [link_session(session, names, stated.extracted, resolver) for session in sessions]
    counts = Counter(entity for session in linked for episode in session.episodes for entity in episode.entities)
    changes = Counter(entity for session in linked for entity in session.changed_entities)
    root_counts = Counter(session.project for session in linked)
    radii = {
        entity: replace(radius, is_routinely_changed=is_routinely_changed(changes[entity], root_counts[entity.project]))
        for entity, radius in stated.graph.radii.items()
    }
    return EntityLinks(dict.fromkeys(stated.aliases, 0) | counts, stated.graph, radii, resolver)
