"""Counts how often two entities occur in the same episode, for the MENTIONS edges.

A pair has an edge if each entity is among the other's `MAX_EDGES_PER_ENTITY` most frequent partners."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import combinations

from msgspec import Struct

from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.domain.entities import Entity, EntityKind
from graphsvc.entities.linking import LinkedEpisode

MAX_ENTITIES_PER_EPISODE = 8
MAX_EDGES_PER_ENTITY = 24
MAX_EPISODE_IDS = 10

_COMMON_TOOLS = {Entity(EntityKind.TOOL, name) for name in get_word_set("entities", "ubiquitous_tools")}

type EntityPair = tuple[Entity, Entity]
type EpisodeKey = tuple[float, str]
"""An episode's start time and id."""


class Cooccurrence(Struct, frozen=True, array_like=True):
    count: int = 0
    episodes: tuple[EpisodeKey, ...] = ()
    """The latest `MAX_EPISODE_IDS` episodes that refer to both entities."""

    def update(self, removed: Collection[EpisodeKey], added: Collection[EpisodeKey]) -> Cooccurrence:
        episodes = sorted({*self.episodes}.difference(removed).union(added))
        return Cooccurrence(self.count - len(removed) + len(added), tuple(episodes[-MAX_EPISODE_IDS:]))


def group_by_pair(episodes: Iterable[LinkedEpisode]) -> dict[EntityPair, list[EpisodeKey]]:
    """Return the episodes of each sorted pair of entities. Only the leading entities of an episode are paired."""
    episodes_by_pair: dict[EntityPair, list[EpisodeKey]] = defaultdict(list)
    for episode in episodes:
        leading_entities = [entity for entity in episode.entities if entity not in _COMMON_TOOLS]
        for pair in combinations(sorted(leading_entities[:MAX_ENTITIES_PER_EPISODE]), 2):
            episodes_by_pair[pair].append((episode.started_at, episode.id))
    return episodes_by_pair


def select_partners(counts: Mapping[str, int]) -> dict[str, int]:
    """Return the entries of `counts`, which is keyed by the other entity's id, that can have an edge."""
    ranked = sorted((item for item in counts.items() if item[1]), key=lambda item: (-item[1], item[0]))
    return dict(ranked[:MAX_EDGES_PER_ENTITY])
