"""Finds the linked sessions whose prompts contain an entity's name, to link them again when that name changes."""

from collections.abc import Iterable, Sequence

from xxhash import xxh3_64_intdigest

from graphsvc.domain.entities import Entity, EntityKind
from graphsvc.entities import tables
from graphsvc.entities.name_resolution import fold_name
from graphsvc.entities.references import SessionReferences
from graphsvc.mining.context import MiningContext
from graphsvc.mining.miner import SessionChange
from graphsvc.mining.term_index import WRITE_TERMS_QUERY, TermIndex


class ProseIndex:
    """A term is a project with a name, so that a new file in one project finds no session of another."""

    def __init__(self, context: MiningContext) -> None:
        self._context = context
        self._index = TermIndex(context.database, context.tenant, "prose names")

    def update_sessions(self, changes: Sequence[SessionChange[SessionReferences]]) -> None:
        terms = {
            change.session.id: new_terms
            for change in changes
            if (new_terms := _hash_prose_names(change.new)) != _hash_prose_names(change.old)
        }
        if terms:
            self._context.write_on_commit(WRITE_TERMS_QUERY, rows=self._index.build_rows(terms))

    def find_session_ids(self, entities: Iterable[Entity]) -> list[str]:
        """Return the sessions in which `NameIndex.find_by_name` can return one of `entities`."""
        named = [entity for entity in entities if entity.kind is not EntityKind.TOOL]
        if not named:
            return []
        return self._index.find_keys(
            {
                _hash_name(project, fold_name(entity.name))
                for project, _ in self._context.store.iter_items(tables.PROJECT_SESSION_COUNTS)
                for entity in named
                if not project or entity.project in (project, "")
            }
        )


def _hash_prose_names(session: SessionReferences | None) -> set[int]:
    return {_hash_name(session.project, name) for name in session.list_prose_names()} if session else set()


def _hash_name(project: str, name: str) -> int:
    return xxh3_64_intdigest(f"{project}\0{name}".encode())
