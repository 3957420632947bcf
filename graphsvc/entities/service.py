"""Looks up entities by name, with spelling correction, and suggests and validates aliases."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches

from graphsvc.domain.errors import NotFoundError
from graphsvc.entities.models import Alias, EntityRecord
from graphsvc.entities.repository import EntityRepository
from graphsvc.safety import redact

MAX_SPELLING_CANDIDATES = 2000
MIN_SPELLING_SIMILARITY = 0.7

_SEPARATORS = re.compile(r"[\s_-]+")


class EntityService:
    """The entity operations of one tenant. Callers use `repository` directly for reads that need no further logic."""

    def __init__(self, repository: EntityRepository) -> None:
        self.repository = repository

    def search_entities(self, name: str, project: str | None, limit: int) -> Sequence[EntityRecord]:
        """Return those whose key, name or alias is `name`, then those that contain it; or else similar spellings."""
        name = name.strip()
        exact_matches = sorted(self.repository.find_by_name(name, project), key=_get_impact_sort_key) if name else []
        matches = {
            entity.key: entity for entity in (*exact_matches, *self.repository.search_names(name, project, limit))
        }
        return (list(matches.values()) or self._find_similar_spellings(name.casefold(), project))[:limit]

    def suggest_aliases(self, project: str | None) -> list[list[EntityRecord]]:
        """Group entities whose names differ only in letter case or separators, most referenced first."""
        groups: dict[tuple[str | None, str], list[EntityRecord]] = defaultdict(list)
        for entity in self.repository.list_alias_candidates(project):
            groups[entity.project, _SEPARATORS.sub("", entity.name.casefold())].append(entity)
        suggestions = [
            sorted(group, key=_get_usage_sort_key)
            for group in groups.values()
            if len({entity.name for entity in group}) > 1
        ]
        return sorted(suggestions, key=lambda group: _get_usage_sort_key(group[0]))

    def build_alias(self, source: str, target: str | None) -> Alias:
        """Return the statement to store. Raises NotFoundError for an unknown key, unless `target` is None."""
        for key in (source, target) if target else ():
            if not any(match.key == key for match in self.repository.find_by_name(key, None)):
                raise NotFoundError(f"No entity has the key {key}. `graphsvc entities NAME` shows keys.")
        return Alias(source if target else redact(source), target)

    def _find_similar_spellings(self, folded_name: str, project: str | None) -> list[EntityRecord]:
        """Compare `folded_name` with the names that contain its first or last two characters, closest first."""
        candidates = {
            entity.key: entity
            for bigram in (folded_name[:2], folded_name[-2:])
            for entity in self.repository.search_names(bigram, project, MAX_SPELLING_CANDIDATES)
        }
        by_spelling: dict[str, list[EntityRecord]] = defaultdict(list)
        for entity in candidates.values():
            by_spelling[entity.name.casefold()].append(entity)
        spellings = get_close_matches(folded_name, by_spelling, cutoff=MIN_SPELLING_SIMILARITY)
        return [entity for spelling in spellings for entity in by_spelling[spelling]]


def _get_impact_sort_key(entity: EntityRecord) -> tuple[int, int, str]:
    return -(entity.dependent_count or 0), *_get_usage_sort_key(entity)


def _get_usage_sort_key(entity: EntityRecord) -> tuple[int, str]:
    return -entity.episode_count, entity.key
