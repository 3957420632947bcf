"""The list of sessions, a session's timeline, and the redirect from an episode to its position in a timeline."""

from collections.abc import Sequence

from graphsvc.api.workbench.addresses import Addresses
from graphsvc.api.workbench.page_request import ROWS_PER_PAGE, PageRequest, TemplateContext, require_found
from graphsvc.domain.sessions import Outcome
from graphsvc.sessions.models import SessionDetails, SessionFilter, TimelineTurn, format_turn_anchor
from graphsvc.sessions.service import encode_cursor

TURNS_PER_PAGE = 10


def load_sessions_page(request: PageRequest) -> TemplateContext:
    params = request.params
    session_filter = SessionFilter(request.history, params.get("agent") or None, params.get("author") or None)
    rows = request.tenant.sessions.list_sessions(
        session_filter, ROWS_PER_PAGE + 1, params.get("after") or None, params.get("entity") or None
    )
    return {
        "rows": rows[:ROWS_PER_PAGE],
        "usage_by_session": request.tenant.usage.get_session_counts([row.session.id for row in rows]),
        "next_cursor": encode_cursor(rows[ROWS_PER_PAGE - 1]) if len(rows) > ROWS_PER_PAGE else None,
    }


def load_session_page(request: PageRequest) -> TemplateContext:
    """With `at`, a time in milliseconds since the epoch, redirect to the turn that started closest to it."""
    tenant = request.tenant
    details = require_found(tenant.sessions.find_session(request.params["id"]), "session")
    if (timestamp := _parse_milliseconds(request.params.get("at"))) and (
        headers := tenant.sessions.list_turn_headers(details.session.id)
    ):
        times = [header.started_at.timestamp() if header.started_at else 0 for header in headers]
        index = min(range(len(times)), key=lambda index: abs(times[index] - timestamp))
        return _redirect_to_turn(request, details, index + 1, format_turn_anchor(headers[index].id))
    first_number = (request.page_number - 1) * TURNS_PER_PAGE + 1
    turns, has_next = [], False
    if first_number <= details.turn_count:
        timeline = tenant.sessions.get_timeline(details, TURNS_PER_PAGE, str(first_number))
        turns, has_next = timeline.turns, bool(timeline.next_anchor)
    request.check_page_exists(turns)
    episode_ids = list({turn.header.episode_id for turn in turns if turn.header.episode_id})
    return {
        "links_by_episode": tenant.sessions.get_episode_links(episode_ids),
        "pitfalls": tenant.snapshot.pitfalls,
        "details": details,
        "turns": turns,
        "entities_by_episode": tenant.entities.repository.list_episode_entities(episode_ids),
        "has_next_page": has_next,
    }


def locate_episode(request: PageRequest) -> TemplateContext:
    """Redirect to the episode's first turn, or to the position that one of these parameters gives:

    `anchor` is that of a turn or a call, `call` is a call's index in the episode, and `failure` is the approximate
    time of a failed call, in milliseconds since the epoch."""
    tenant, params, episode_id = request.tenant, request.params, request.params["id"]
    episode = require_found(tenant.recurrence.repository.get_episodes([episode_id]).get(episode_id), "episode")
    details = require_found(tenant.sessions.find_session(episode.session.id), "session")
    headers = tenant.sessions.list_turn_headers(details.session.id)
    numbers = [number for number, header in enumerate(headers, 1) if header.episode_id == episode_id] or [1]
    turns = tenant.sessions.get_timeline(details, numbers[-1] - numbers[0] + 1, str(numbers[0])).turns
    position = _find_position(turns, params.get("anchor"), params.get("call"), params.get("failure"))
    return _redirect_to_turn(request, details, *position)


def _redirect_to_turn(request: PageRequest, details: SessionDetails, number: int, anchor: str) -> TemplateContext:
    page_number = (number - 1) // TURNS_PER_PAGE + 1
    url = Addresses(request.params).build_url(
        "sessions", details.session.id, page=page_number if page_number > 1 else None
    )
    return {"redirect_url": f"{url}#{anchor}"}


def _find_position(
    turns: Sequence[TimelineTurn], anchor: str | None, call_index: str | None, failure_time: str | None
) -> tuple[int, str]:
    """Return a turn's number, and the anchor of that turn or of one of its calls."""
    calls = [(turn.number, call) for turn in turns for call in turn.calls]
    failures = [(number, call) for number, call in calls if call.outcome is not Outcome.OK]
    if (timestamp := _parse_milliseconds(failure_time)) is not None and failures:
        number, call = min(failures, key=lambda item: abs((item[1].call.started_at or 0) - timestamp))
        return number, call.anchor
    positions = [(turn.number, turn.anchor) for turn in turns]
    for index, (number, call) in enumerate(calls):
        if call.anchor == anchor or str(index) == call_index:
            return number, call.anchor
    return next((position for position in positions if position[1] == anchor), positions[0])


def _parse_milliseconds(text: str | None) -> float | None:
    """Return seconds, or None if `text` is not a whole number."""
    return float(text) / 1000 if text and text.isdecimal() else None
