"""One search over everything that has a page."""

from contextlib import suppress
from itertools import islice

from graphsvc.api.workbench.page_request import PageRequest, TemplateContext
from graphsvc.domain.errors import InvalidInputError
from graphsvc.pitfalls.messages import format_fix, format_subject
from graphsvc.recurrence.models import ClusterOrder, MapFilter
from graphsvc.sessions.models import SessionDetails, SessionFilter

MAX_QUERY_LENGTH = 2000
RESULTS_PER_KIND = 6
EPISODES_PER_PAGE = 10
MAX_EPISODES = 200
MAX_SCANNED_CANDIDATES = 100
MIN_ID_PREFIX_LENGTH = 4


def load_search_page(request: PageRequest) -> TemplateContext:
    """Only episodes have further pages. The other kinds are on the first page."""
    query = request.params.get("q", "").strip()
    if len(query) > MAX_QUERY_LENGTH:
        raise InvalidInputError(f"A search may have {MAX_QUERY_LENGTH:,} characters, got {len(query):,}.")
    if not query:
        return {}
    sessions, session_filter = request.tenant.sessions, SessionFilter(request.history)
    page = request.fetch_page(
        lambda limit, offset: sessions.search_episodes(query, session_filter, min(offset + limit, MAX_EPISODES))[
            offset:
        ],
        EPISODES_PER_PAGE,
    )
    episodes = [hit.episode for hit in page.rows]
    return {
        "episodes": episodes,
        "matches": sessions.find_matches([episode.id for episode in episodes], query),
        "has_next_page": page.has_next,
    } | (_search_other_kinds(request, query) if request.page_number == 1 else {})


def _search_other_kinds(request: PageRequest, query: str) -> TemplateContext:
    tenant, project, words = request.tenant, request.project, query.casefold().split()

    def has_all_words(*texts: str | None) -> bool:
        text = " ".join(filter(None, texts)).casefold()
        return all(word in text for word in words)

    candidates = (
        candidate
        for candidate in tenant.review.list_candidates(project, MAX_SCANNED_CANDIDATES)
        if has_all_words(candidate.title, candidate.name, *candidate.signature.required)
    )
    skills = (
        skill
        for skill in tenant.list_offered_skills(project)
        if has_all_words(*skill.names, *(file.content for version in skill.versions[-1:] for file in version.files))
    )
    pitfalls = (
        pitfall
        for pitfall in tenant.pitfalls.list_pitfalls(request.history)
        if has_all_words(format_subject(pitfall), pitfall.error, format_fix(pitfall.fix))
    )
    procedures = tenant.rules.search(query, project, 2 * RESULTS_PER_KIND, include_quarantined=True)
    rules = (result.rule for result in procedures if result.rule)
    map_filter = MapFilter(request.history, search=query)
    return {
        "session": _find_session(request, query),
        "clusters": tenant.recurrence.list_clusters(map_filter, ClusterOrder.SESSIONS, RESULTS_PER_KIND),
        "candidates": list(islice(candidates, RESULTS_PER_KIND)),
        "skills": list(islice(skills, RESULTS_PER_KIND)),
        "pitfalls": list(islice(pitfalls, RESULTS_PER_KIND)),
        "rules": list(islice(rules, RESULTS_PER_KIND)),
        "entities": tenant.entities.search_entities(query, project, RESULTS_PER_KIND),
    }


def _find_session(request: PageRequest, id_or_prefix: str) -> SessionDetails | None:
    """Return None also if several ids have the prefix."""
    with suppress(InvalidInputError):
        details = request.tenant.sessions.find_session(id_or_prefix)
        if details and (len(id_or_prefix) >= MIN_ID_PREFIX_LENGTH or details.session.id == id_or_prefix):
            return details
    return None
