"""Extracts the entity references of a single session from its steps and its prompts."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from graphsvc.analysis.shell.database_clients import find_url_accesses
from graphsvc.domain.entities import AccessMode, Entity, EntityAccess, EntityKind
from graphsvc.domain.episodes import Episode
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Speaker
from graphsvc.entities.models import DatabaseUse
from graphsvc.entities.name_resolution import fold_name
from graphsvc.entities.text_matching import DependencyClaim, extract_candidate_names, extract_claims

MAX_PROSE_LENGTH = 2000
MIN_PROSE_NAME_LENGTH = 2

_CODE_BLOCK = re.compile(r"```.*?(?:```|$)", re.DOTALL)
_URL = re.compile(r"\bhttps?://[^\s)>\]]+")
_NAME_LIKE = re.compile(r"[\d_./@-]")


def extract_prose(episode: Episode) -> str:
    """Return the prompts that a person wrote in `episode`, truncated and without fenced code blocks."""
    prompts = (turn.prompt[:MAX_PROSE_LENGTH] for turn in episode.turns if turn.speaker is Speaker.PERSON)
    return "\n".join(_CODE_BLOCK.sub("", prompt) for prompt in prompts)[: 2 * MAX_PROSE_LENGTH]


class EpisodeReferences(Struct, frozen=True, array_like=True):
    id: str
    started_at: float
    accesses: list[EntityAccess]
    """Most frequent first."""
    words: list[str]
    """The lower-case words of its prompts that could be names."""
    linked_hosts: list[Entity]
    prose_id: str
    """A hash of `extract_prose`, or empty if that is."""


class EpisodeClaim(Struct, frozen=True, array_like=True):
    episode_id: str
    started_at: float
    project: str
    claim: DependencyClaim


class SessionReferences(Struct, frozen=True, array_like=True):
    """The references that depend on no other session."""

    root_id: str
    project: str
    episodes: list[EpisodeReferences]
    claims: list[EpisodeClaim]
    database_uses: list[DatabaseUse]

    def list_prose_names(self) -> set[str]:
        """Return the folded names under which its prompts may refer to an entity."""
        names = {fold_name(host.name) for episode in self.episodes for host in episode.linked_hosts}
        return names.union(*(episode.words for episode in self.episodes))


def extract_references(root_id: str, project: str, episodes: Iterable[Episode]) -> SessionReferences:
    session = SessionReferences(root_id, project, [], [], [])
    for episode in episodes:
        counts = Counter(access for step in episode.steps if step.was_executed for access in step.entity_accesses)
        prose, started_at = extract_prose(episode), episode.started_at or 0
        url_entities = (access.entity for access in find_url_accesses(_URL.findall(prose), AccessMode.READ))
        references = EpisodeReferences(
            episode.id,
            started_at,
            accesses=[EntityAccess(item.entity.assign_project(project), item.mode) for item, _ in counts.most_common()],
            words=sorted(word for word in extract_candidate_names(prose) if len(word) >= MIN_PROSE_NAME_LENGTH),
            linked_hosts=list(dict.fromkeys(entity for entity in url_entities if entity.kind is EntityKind.HOST)),
            prose_id=prose and compute_content_id(prose),
        )
        session.episodes.append(references)
        session.claims.extend(EpisodeClaim(episode.id, started_at, project, claim) for claim in extract_claims(prose))
        session.database_uses.extend(_find_database_uses(episode, project))
    return session


def _find_database_uses(episode: Episode, project: str) -> list[DatabaseUse]:
    uses = set()
    for step in episode.steps:
        entities = [access.entity for access in step.entity_accesses] if step.was_executed else []
        for database in (entity for entity in entities if entity.kind is EntityKind.DATABASE):
            services = [entity.assign_project(project) for entity in entities if entity.kind is EntityKind.SERVICE]
            # In `docker compose exec api psql -h db`, only the last service is the server.
            uses.add(DatabaseUse(database.assign_project(project), tuple(services[-1:])))
    return sorted(uses)


def is_credible_claim(claim: DependencyClaim, dependent: Entity | None, dependency: Entity | None) -> bool:
    """Whether `claim` is about entities, unlike "the fix depends on timing".

    `dependent` and `dependency` are the known entities that its two names resolve to, if any.
    """
    return (
        claim.is_explicit
        or all(
            entity or _NAME_LIKE.search(name)
            for entity, name in ((dependent, claim.dependent), (dependency, claim.dependency))
        )
        or bool(dependency and dependency.kind is not EntityKind.FILE)
        or "-" in claim.dependency
    )
