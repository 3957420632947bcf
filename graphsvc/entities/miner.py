"""Links sessions to entities, and keeps the dependency graph. A dirty key is a session's id or `STATEMENTS_KEY`.

A prompt is matched against the names that are known when its session is linked. When a name is added or removed, the
sessions whose prompts contain it are linked again."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.domain.entities import Entity
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.domain.statements import Statement
from graphsvc.entities import tables
from graphsvc.entities.counting import EntityCounter
from graphsvc.entities.linking import is_routinely_changed, link_session
from graphsvc.entities.models import Alias, DatabaseUse, Extraction, LinkSettings
from graphsvc.entities.name_resolution import NameIndex, fold_name
from graphsvc.entities.project_references import translate_entity_statements
from graphsvc.entities.prose_index import ProseIndex
from graphsvc.entities.references import SessionReferences, extract_references
from graphsvc.entities.repository import (
    DEPENDENCY_ROWS,
    ENTITY_ROWS,
    EntityRepository,
    build_dependency_rows,
    build_entity_row,
    get_entity_node_id,
)
from graphsvc.entities.stated_entities import EntityStatements, StatedEntities
from graphsvc.entities.tables import SINGLE_KEY, NameUse, StatedEntity
from graphsvc.mining.context import MiningContext
from graphsvc.mining.keyed_store import KeyedStore, Table
from graphsvc.mining.miner import Miner, SessionChange

STATEMENTS_KEY = ""
"""It only makes `update_keys` run. `tables.PENDING_STEPS` says what to do, before any session is linked."""
BLAST_RADII_KEY = "blast radii:"
"""The catalog's dirty key for a change in the dependency graph."""

_RESOLVE_STATEMENTS, _RELINK_SESSIONS, _CHECK_FREQUENCIES = "resolve statements", "relink sessions", "check frequencies"


class EntityMiner(Miner[SessionReferences]):
    name = "entities"
    version = 3
    summaries = tables.REFERENCES
    statement_types = (DependencyDeclaration, Alias, Extraction, LinkSettings)
    keys_per_batch = 1000

    def summarize(self, session: SessionEpisodes) -> SessionReferences:
        return extract_references(session.root_id, session.project, session.episodes)

    def apply_sessions(self, changes: Sequence[SessionChange[SessionReferences]], context: MiningContext) -> None:
        store = context.store
        changed_entities, prose_index = _count_name_uses(changes, store), ProseIndex(context)
        prose_index.update_sessions(changes)
        context.mark_dirty(self.name, prose_index.find_session_ids(changed_entities))
        claims = {
            change.session.id: change.new.claims or None
            for change in changes
            if change.new and change.new.claims != (change.old.claims if change.old else [])
        }
        store.put_many(tables.CLAIMS, claims)
        has_moved = any(change.old and change.old.project != change.session.project for change in changes)
        looked_up_names = store.get_many(tables.LOOKED_UP_NAMES, _group_by_name(changed_entities))
        has_new_database_use = _count_database_uses(changes, store)
        if claims or has_moved or has_new_database_use or looked_up_names:
            self._schedule(context, _RESOLVE_STATEMENTS)
        context.mark_dirty(self.name, (change.session.id for change in changes))

    def apply_statements(self, statements: Sequence[Statement], context: MiningContext) -> None:
        for statement in statements:
            if isinstance(statement, LinkSettings):
                context.store.put(tables.SETTINGS, SINGLE_KEY, statement)
                self._schedule(context, _RELINK_SESSIONS)
        self._schedule(context, _RESOLVE_STATEMENTS)

    def apply_project_names(self, context: MiningContext) -> None:
        self._schedule(context, _RESOLVE_STATEMENTS)

    def run_global_step(self, context: MiningContext) -> None:
        steps = [_CHECK_FREQUENCIES, _RESOLVE_STATEMENTS] if context.is_rebuild else [_CHECK_FREQUENCIES]
        self._schedule(context, *steps)

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        store, counter = context.store, EntityCounter(context)
        stated, has_new_graph, has_new_resolution = None, False, False
        if _take_step(store, _RESOLVE_STATEMENTS):
            stated = _resolve_statements(context)
            mentioning_ids = ProseIndex(context).find_session_ids(_store_stated_names(stated, store))
            context.mark_dirty(self.name, set(mentioning_ids).difference(keys))
            changed_entities = _store_stated_entities(stated, store)
            has_new_graph, has_new_resolution = bool(changed_entities), _store_resolution(stated, store)
            counter.load_counts(changed_entities)
        if _take_step(store, _RELINK_SESSIONS) or has_new_resolution:
            context.mark_dirty(self.name, {key for key, _ in store.iter_items(tables.LINKED_SESSIONS)}.difference(keys))
        if _take_step(store, _CHECK_FREQUENCIES):
            all_counts = store.iter_items(tables.ENTITY_COUNTS)
            counter.load_counts(c.entity for _, c in all_counts if is_routinely_changed(c.changing_session_count, 0))

        _link_sessions(store.get_many(tables.REFERENCES, keys), counter, context)
        has_new_flag = _write_entities(counter, context)
        counter.write_edges()
        if stated:
            dependent_ids = EntityRepository(context.database, context.tenant).list_dependent_ids()
            context.replace_rows(DEPENDENCY_ROWS, dependent_ids, build_dependency_rows(stated.graph))
        if has_new_graph or has_new_resolution:
            context.mark_dirty("catalog", [BLAST_RADII_KEY])
        if has_new_graph or has_new_flag or (stated and context.is_rebuild):
            context.write_on_commit("entities/publish_blast_radii", digest=uuid.uuid4().hex)

    def clear_state(self, context: MiningContext) -> None:
        EntityRepository(context.database, context.tenant).delete_mentions()

    def _schedule(self, context: MiningContext, *steps: str) -> None:
        context.store.put_many(tables.PENDING_STEPS, dict.fromkeys(steps, True))
        context.mark_dirty(self.name, [STATEMENTS_KEY])


def _take_step(store: KeyedStore, step: str) -> bool:
    """Return whether `step` is pending, and record that it no longer is."""
    is_pending = bool(store.get(tables.PENDING_STEPS, step))
    store.put(tables.PENDING_STEPS, step, None)
    return is_pending


def _count_name_uses(changes: Iterable[SessionChange[SessionReferences]], store: KeyedStore) -> set[Entity]:
    """Update `tables.NAME_USES`, and return the entities that have become known or unknown."""
    accesses: Counter[Entity] = Counter()
    links: Counter[Entity] = Counter()
    for change in changes:
        for sign, summary in ((-1, change.old), (1, change.new)):
            for episode in summary.episodes if summary else ():
                accesses.update({access.entity: sign for access in episode.accesses})
                links.update(dict.fromkeys(episode.linked_hosts, sign))
    entities_by_name = _group_by_name({*accesses, *links})
    stored, settings = store.get_many(tables.NAME_USES, entities_by_name), tables.load_settings(store)
    updated: dict[str, list[NameUse]] = {}
    for name, entities in entities_by_name.items():
        uses = {entity: NameUse(entity) for entity in entities} | {use.entity: use for use in stored.get(name, ())}
        sums = (
            NameUse(e, use.access_count + accesses[e], use.link_count + links[e]) for e, use in sorted(uses.items())
        )
        updated[name] = [use for use in sums if use.access_count or use.link_count]
    store.put_many(tables.NAME_USES, {name: uses or None for name, uses in updated.items()})
    old, new = (tables.select_known_entities(chain(*table.values()), settings) for table in (stored, updated))
    return set(old).symmetric_difference(new)


def _count_database_uses(changes: Iterable[SessionChange[SessionReferences]], store: KeyedStore) -> bool:
    """Update `tables.DATABASE_USES`, and return whether it gained or lost a key."""
    differences: Counter[DatabaseUse] = Counter()
    for change in changes:
        differences.update(change.new.database_uses if change.new else ())
        differences.subtract(change.old.database_uses if change.old else ())
    uses = {compute_content_id(use): use for use, difference in differences.items() if difference}
    stored = store.get_many(tables.DATABASE_USES, uses)
    counts = {key: differences[use] + stored.get(key, (use, 0))[1] for key, use in uses.items()}
    store.put_many(tables.DATABASE_USES, {key: (uses[key], count) if count else None for key, count in counts.items()})
    return any(not count or key not in stored for key, count in counts.items())


def _group_by_name(entities: Iterable[Entity]) -> dict[str, list[Entity]]:
    groups: dict[str, list[Entity]] = defaultdict(list)
    for entity in sorted(entities):
        groups[fold_name(entity.name)].append(entity)
    return groups


def _resolve_statements(context: MiningContext) -> StatedEntities:
    store, project_index = context.store, context.project_index
    stored: list[Statement] = [item for kind in EntityMiner.statement_types for item in context.list_statements(kind)]
    episode_ids = [item.episode_id for item in stored if isinstance(item, Extraction) and item.mentions]
    statements = EntityStatements(
        translate_entity_statements(stored, project_index),
        (claim for _, claims in store.iter_items(tables.CLAIMS) for claim in claims),
        EntityRepository(context.database, context.tenant).get_episode_projects(episode_ids),
        project_index.resolve_name,
    )
    names = statements.list_looked_up_names()
    _replace_table(store, tables.LOOKED_UP_NAMES, dict.fromkeys(names, True))
    database_uses = (use for _, (use, _) in store.iter_items(tables.DATABASE_USES))
    return statements.resolve(tables.load_session_entities(store, names), database_uses)


def _store_stated_names(stated: StatedEntities, store: KeyedStore) -> list[Entity]:
    """Return the old and the new entities of each name that changed."""
    return list(chain(*_replace_table(store, tables.STATED_NAMES, _group_by_name(stated.named_entities))))


def _store_stated_entities(stated: StatedEntities, store: KeyedStore) -> list[Entity]:
    """Return the entities whose nodes must be written again."""
    entities = {
        get_entity_node_id(entity): StatedEntity(
            entity, aliases, stated.graph.radii.get(entity), stated.graph.dependent_counts.get(entity)
        )
        for entity, aliases in stated.aliases.items()
    }
    return [item.entity for item in _replace_table(store, tables.STATED_ENTITIES, entities)]


def _store_resolution(stated: StatedEntities, store: KeyedStore) -> bool:
    """Return whether a source directory, an alias or an extracted entity changed."""
    directories: dict[str, list[tuple[Entity, str]]] = defaultdict(list)
    for entity, directory in stated.directories.items():
        directories[entity.project].append((entity, directory))
    alias_targets = {SINGLE_KEY: sorted(stated.alias_targets.items())} if stated.alias_targets else {}
    changes = (
        _replace_table(store, tables.DIRECTORIES, directories),
        _replace_table(store, tables.ALIAS_TARGETS, alias_targets),
        _replace_table(store, tables.EXTRACTED, stated.extracted),
    )
    return any(changes)


def _replace_table[Value](store: KeyedStore, table: Table[Value], values: Mapping[str, Value]) -> list[Value]:
    """Make `values` the content of `table`. Return the old and the new value of each key that differs."""
    stored = dict(store.iter_items(table))
    changed = {key: values.get(key) for key in {*stored, *values} if stored.get(key) != values.get(key)}
    store.put_many(table, changed)
    return [source[key] for key in changed for source in (stored, values) if key in source]


def _link_sessions(sessions: Mapping[str, SessionReferences], counter: EntityCounter, context: MiningContext) -> None:
    store = context.store
    words = {name for session in sessions.values() for name in session.list_prose_names()}
    stated_entities = (entity for group in store.get_many(tables.STATED_NAMES, words).values() for entity in group)
    names = NameIndex({*tables.load_session_entities(store, words), *stated_entities})
    extracted = store.get_many(tables.EXTRACTED, (e.id for session in sessions.values() for e in session.episodes))
    resolver = tables.load_access_resolver(store, {session.project for session in sessions.values()})
    old = store.get_many(tables.LINKED_SESSIONS, sessions)
    new = {key: link_session(session, names, extracted, resolver) for key, session in sessions.items()}
    # A trace has an edge to each entity that its steps imply.
    context.mark_dirty("clusters", (key for key in old if old[key].resolution_id != new[key].resolution_id))
    counter.replace_sessions(old, new)


def _write_entities(counter: EntityCounter, context: MiningContext) -> bool:
    """Store `counter.counts` and write their nodes. Return whether `is_routinely_changed` changed in a radius."""
    store, counts = context.store, counter.counts
    stated = store.get_many(tables.STATED_ENTITIES, counts)
    session_counts = store.get_many(tables.PROJECT_SESSION_COUNTS, {item.entity.project for item in counts.values()})
    rows, has_new_flag = [], False
    for node_id, item in counts.items():
        statement = stated.get(node_id) or StatedEntity(item.entity, (), None, None)
        radius = statement.radius
        is_routine = is_routinely_changed(item.changing_session_count, session_counts.get(item.entity.project, 0))
        has_new_flag |= bool(radius) and is_routine != item.is_routinely_changed
        item.is_routinely_changed = is_routine
        if item.episode_count or node_id in stated:
            radius = radius and replace(radius, is_routinely_changed=is_routine)
            rows.append(
                build_entity_row(item.entity, item.episode_count, statement.dependent_count, radius, statement.aliases)
            )
    store.put_many(tables.ENTITY_COUNTS, {key: item if item.episode_count else None for key, item in counts.items()})
    context.replace_rows(ENTITY_ROWS, counts.keys(), rows)
    return has_new_flag
