"""Lists one tenant's sessions, builds their timelines, and searches their episodes."""

import base64
from collections.abc import Callable, Sequence, Set
from datetime import datetime
from itertools import batched

import msgspec

from graphsvc.domain.errors import InvalidInputError, NotFoundError
from graphsvc.domain.paths import convert_to_posix
from graphsvc.domain.projects import Project
from graphsvc.entities.repository import EntityRepository
from graphsvc.sessions.matches import find_match
from graphsvc.sessions.models import (
    EpisodeLinks,
    Match,
    RecallHit,
    SessionDetails,
    SessionFilter,
    Timeline,
    TurnHeader,
    format_turn_anchor,
)
from graphsvc.sessions.repository import SessionRepository, SortKey
from graphsvc.sessions.search_queries import (
    MAX_KEYWORDS,
    MAX_SESSION_CLAUSES,
    add_session_filter,
    build_conjunction,
    build_disjunction,
    build_file_query,
    parse_query,
)
from graphsvc.sessions.search_terms import compute_tenant_prefix
from graphsvc.sessions.timelines import assign_subagents, build_timeline_turn, find_turn_index
from graphsvc.storage.database import Database

MAX_SUGGESTIONS = 5
MAX_NAME_CANDIDATES = 5000
MIN_SCORE_RATIO = 0.3
"""A partial match is dropped if its score is below this fraction of the best one."""
MAX_SMALL_PROJECT_SHARE = 0.05
EPISODES_PER_READ = 20


class SessionService:
    def __init__(self, database: Database, tenant: str, list_projects: Callable[[], Sequence[Project]]) -> None:
        self._list_projects = list_projects
        self._repository = SessionRepository(database, tenant)
        self._entities = EntityRepository(database, tenant)
        self._tenant_prefix = compute_tenant_prefix(tenant)

    def search_episodes(self, query: str, session_filter: SessionFilter, limit: int) -> list[RecallHit]:
        """Return up to `limit` episodes that match `query`, which can be any text, best first."""
        if not (words := parse_query(query)):
            return []
        session_ids = self._list_small_project_sessions(session_filter.history.project)

        def run_query(lucene_query: str) -> list[RecallHit]:
            if session_ids:
                lucene_query = add_session_filter(lucene_query, session_ids, self._tenant_prefix)
            return self._repository.search_episodes(lucene_query, session_filter, limit)

        if len(words) <= MAX_KEYWORDS and (
            (hits := run_query(build_conjunction(words, self._tenant_prefix))) or len(words) == 1
        ):
            return hits
        hits = run_query(build_disjunction(words, self._tenant_prefix))
        return [hit for hit in hits if hit.score >= MIN_SCORE_RATIO * hits[0].score]

    def find_matches(self, episode_ids: Sequence[str], query: str) -> dict[str, Match]:
        """Return, by episode id, the text of the episode that matches `query` best."""
        words = parse_query(query)
        return {
            episode_id: match
            for batch in batched(episode_ids, EPISODES_PER_READ, strict=False)
            for episode_id, session in self._repository.load_episode_turns(batch).items()
            if (match := find_match(session, words))
        }

    def get_episode_links(self, episode_ids: Sequence[str]) -> dict[str, EpisodeLinks]:
        return self._repository.get_episode_links(episode_ids)

    def list_sessions(
        self, session_filter: SessionFilter, limit: int, cursor: str | None = None, entity: str | None = None
    ) -> list[SessionDetails]:
        """Return up to `limit` sessions after `cursor` (from `encode_cursor`), latest first.

        With `entity`, return only those that touched it, subagents included. Raises NotFoundError if it is unknown.
        """
        after = _decode_cursor(cursor) if cursor else None
        only_ids = self._list_entity_sessions(entity, session_filter.history.project) if entity else None
        return self._repository.get_sessions(self._repository.list_session_ids(session_filter, only_ids, after, limit))

    def find_session(self, id_or_prefix: str) -> SessionDetails | None:
        """Return the session with this id or unique id prefix. Raises InvalidInputError if the prefix is ambiguous."""
        ids = self._repository.find_session_ids(id_or_prefix, MAX_SUGGESTIONS) if id_or_prefix else []
        if len(ids) > 1 and ids[0] != id_or_prefix:
            raise InvalidInputError(f"Several session ids start with {id_or_prefix!r}, such as: {', '.join(ids)}.")
        return next(iter(self._repository.get_sessions(ids[:1])), None)

    def list_branches(self, session_id: str) -> list[SessionDetails]:
        """Return the subagents, forks and continuations of a session, oldest first."""
        return self._repository.get_sessions(self._repository.list_branch_ids(session_id))

    def list_turn_headers(self, session_id: str) -> list[TurnHeader]:
        return self._repository.list_turn_headers(session_id)

    def get_timeline(self, details: SessionDetails, limit: int, start: str | None = None) -> Timeline:
        """Return up to `limit` turns, from the one that `start` names by anchor or number."""
        session_id = details.session.id
        headers = self._repository.list_turn_headers(session_id)
        first_index = find_turn_index(headers, start) if start else 0
        page = headers[first_index : first_index + limit]
        if not (loaded := self._repository.load_turns(session_id, [header.id for header in page])):
            raise NotFoundError(f"There is no session with the id {session_id!r}.")
        session, turns = loaded
        subagents = assign_subagents(headers, self.list_branches(session_id))
        is_branch = details.session.root_id != session_id
        anchors = [format_turn_anchor(header.id) for header in headers]
        return Timeline(
            turns=[
                build_timeline_turn(
                    session, turns[header.id], header, number, subagents.get(header.id, []), is_branch=is_branch
                )
                for number, header in enumerate(page, first_index + 1)
                if header.id in turns
            ],
            previous_anchor=anchors[max(first_index - limit, 0)] if first_index else None,
            next_anchor=anchors[first_index + limit] if first_index + limit < len(anchors) else None,
        )

    def _list_small_project_sessions(self, project_name: str | None) -> list[str]:
        """Return the session ids of a project that is a small part of the tenant, and otherwise none.

        Neo4j filters matches one at a time, so a common word would read most of the index to find those of it.
        """
        counts = {project.name: project.sessions for project in self._list_projects()}
        if project_name not in counts or counts[project_name] > min(
            MAX_SESSION_CLAUSES, MAX_SMALL_PROJECT_SHARE * sum(counts.values())
        ):
            return []
        session_ids = self._repository.list_project_session_ids(project_name, MAX_SESSION_CLAUSES + 1)
        return session_ids if len(session_ids) <= MAX_SESSION_CLAUSES else []

    def _list_entity_sessions(self, name: str, project: str | None) -> list[str]:
        """Return the ids of the sessions that referred to a key, name or alias, or that changed or read a path."""
        path = convert_to_posix(name.strip()).removeprefix("./")
        file_name = path.rpartition("/")[2] or path
        candidates = self._entities.search_names(file_name, project, MAX_NAME_CANDIDATES)
        named_entities = self._entities.find_by_name(name, project)
        readers = self._repository.list_file_readers(
            build_file_query(file_name, self._tenant_prefix), file_name, project
        )
        paths = _select_paths({*readers, *(entity.name for entity in candidates)}, path)
        entity_ids = [entity.id for entity in (*named_entities, *(item for item in candidates if item.name in paths))]
        if not (paths or entity_ids):
            keys = ", ".join([*(entity.key for entity in candidates), *sorted(readers)][:MAX_SUGGESTIONS]) or "none"
            raise NotFoundError(f"No file or other entity is named {name[:200]!r}. Similar names: {keys}.")
        reader_ids = {session_id for item in paths for session_id in readers.get(item, ())}
        return list(reader_ids.union(self._repository.list_entity_session_ids(entity_ids)))


def _select_paths(known_paths: Set[str], path: str) -> set[str]:
    """Return the `known_paths` that end with `path` or, if there is none, the longest that `path` ends with."""
    if longer_paths := {known for known in known_paths if f"/{known}".endswith(f"/{path}")}:
        return longer_paths
    # A relative path that is only partly known is another file, such as `docs/README.md` for `README.md`.
    is_absolute = path.startswith(("/", "~")) or path[1:2] == ":"
    suffixes = [known for known in known_paths if is_absolute and path.endswith(f"/{known}")]
    return {max(suffixes, key=len)} if suffixes else set()


def encode_cursor(details: SessionDetails) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode((details.session.started_at, details.session.id))).decode()


def _decode_cursor(cursor: str) -> SortKey:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=tuple[datetime | None, str])
    except ValueError, msgspec.DecodeError:
        raise InvalidInputError("`after` is not a cursor of the session list. Pass a page's `endCursor`.") from None
