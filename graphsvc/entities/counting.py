"""Applies the difference between the stored and the current links of sessions to counts and edges."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from graphsvc.domain.entities import Entity
from graphsvc.entities import tables
from graphsvc.entities.cooccurrence import Cooccurrence, group_by_pair, select_partners
from graphsvc.entities.linking import LinkedEpisode, LinkedSession
from graphsvc.entities.repository import build_mention_row, build_reference_row, get_entity_node_id
from graphsvc.entities.tables import EntityCounts
from graphsvc.mining.context import MiningContext
from graphsvc.storage.batching import batch_by_size
from graphsvc.storage.database import Row


class EntityCounter:
    """One batch of changes. The caller stores `counts`, writes their nodes, and then calls `write_edges`."""

    def __init__(self, context: MiningContext) -> None:
        self._context, self._store = context, context.store
        self.counts: dict[str, EntityCounts] = {}
        self._rows: dict[str, list[Row]] = {}

    def load_counts(self, entities: Iterable[Entity]) -> None:
        """Add `entities` to `counts`."""
        missing = {get_entity_node_id(entity): entity for entity in entities}
        missing = {node_id: entity for node_id, entity in missing.items() if node_id not in self.counts}
        stored = self._store.get_many(tables.ENTITY_COUNTS, missing)
        self.counts |= {node_id: stored.get(node_id) or EntityCounts(entity) for node_id, entity in missing.items()}

    def replace_sessions(self, old: Mapping[str, LinkedSession], new: Mapping[str, LinkedSession]) -> None:
        """Both are keyed by session id. `old` has what is stored for the sessions in `new`."""
        old_episodes, new_episodes = ({e for item in group.values() for e in item.episodes} for group in (old, new))
        removed, added = old_episodes - new_episodes, new_episodes - old_episodes
        deltas = Counter(entity for episode in added for entity in episode.entities)
        deltas.subtract(entity for episode in removed for entity in episode.entities)
        self.load_counts(deltas)
        for entity, delta in deltas.items():
            self.counts[get_entity_node_id(entity)].episode_count += delta
        unlinked_ids = {episode.id for episode in removed if episode.entities}
        # After the store was emptied, an episode can have edges that `old` does not show.
        self._rows["entities/write_references"] = [
            build_reference_row(episode)
            for episode in added
            if episode.entities or episode.id in unlinked_ids or self._context.is_rebuild
        ]
        self._count_pairs(removed, added)
        self._count_root_sessions(old, new)

    def write_edges(self) -> None:
        for query, rows in self._rows.items():
            for batch in batch_by_size(rows):
                self._context.write(query, rows=batch)

    def _count_pairs(self, removed: set[LinkedEpisode], added: set[LinkedEpisode]) -> None:
        removed_by_pair, added_by_pair = group_by_pair(removed), group_by_pair(added)
        pairs = {" ".join(map(get_entity_node_id, pair)): pair for pair in (*removed_by_pair, *added_by_pair)}
        stored = self._store.get_many(tables.COOCCURRENCES, pairs)
        updated = {
            key: stored.get(key, Cooccurrence()).update(removed_by_pair.get(pair, ()), added_by_pair.get(pair, ()))
            for key, pair in pairs.items()
        }
        self._store.put_many(tables.COOCCURRENCES, {key: item if item.count else None for key, item in updated.items()})

        partner_counts: dict[str, dict[str, int]] = defaultdict(dict)
        for key, item in updated.items():
            first, second = key.split()
            partner_counts[first][second] = partner_counts[second][first] = item.count
        deleted: dict[str, set[str]] = defaultdict(set)
        for node_id, counts in partner_counts.items():
            entity = self.counts[node_id]
            old_partners, entity.partners = entity.partners, select_partners(entity.partners | counts)
            deleted[node_id] |= old_partners.keys() - entity.partners.keys()
        written = []
        for key, item in updated.items():
            first, second = key.split()
            if second in self.counts[first].partners and first in self.counts[second].partners:
                written.append(build_mention_row(first, second, item))
            else:
                # An interrupted batch of other sessions may have written the edge.
                deleted[first].add(second)
        deleted_rows = [{"id": node_id, "others": list(others)} for node_id, others in deleted.items() if others]
        self._rows |= {"entities/delete_mentions": deleted_rows, "entities/write_mentions": written}

    def _count_root_sessions(self, old: Mapping[str, LinkedSession], new: Mapping[str, LinkedSession]) -> None:
        """Update the number of root sessions that each project has, and that change each entity."""
        root_ids = {session.root_id for session in (*old.values(), *new.values())}
        member_ids = {member for ids in self._store.get_many(tables.ROOT_SESSIONS, root_ids).values() for member in ids}
        relatives = self._store.get_many(tables.LINKED_SESSIONS, member_ids - new.keys())
        entity_deltas: Counter[Entity] = Counter()
        project_deltas: Counter[str] = Counter()
        for sign, sessions in ((-1, [*relatives.values(), *old.values()]), (1, [*relatives.values(), *new.values()])):
            for _, entity in {(item.root_id, entity) for item in sessions for entity in item.changed_entities}:
                entity_deltas[entity] += sign
            for _, project in {(item.root_id, item.project) for item in sessions if item.episodes}:
                project_deltas[project] += sign
        self.load_counts(entity_deltas)
        for entity, delta in entity_deltas.items():
            self.counts[get_entity_node_id(entity)].changing_session_count += delta
        self._store.add_counts(tables.PROJECT_SESSION_COUNTS, project_deltas)
        members: dict[str, list[str]] = {root_id: [] for root_id in root_ids}
        for session_id, session in sorted((relatives | dict(new)).items()):
            members[session.root_id].append(session_id)
        self._store.put_many(tables.ROOT_SESSIONS, {root_id: ids or None for root_id, ids in members.items()})
        self._store.put_many(tables.LINKED_SESSIONS, new)
