"""Builds the rows of episodes and sessions."""

from graphsvc.domain.episodes import Episode
from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import StepKind, list_distinct_actions
from graphsvc.mining.episode_repository import ANALYZER_VERSION, encode_episode
from graphsvc.sessions.search_terms import build_search_properties
from graphsvc.storage.captions import format_event_caption
from graphsvc.storage.database import Row
from graphsvc.storage.derived_writer import RowKind
from graphsvc.storage.properties import build_derived_row, format_caption, format_iso_timestamp
from graphsvc.storage.session_rows import compute_turn_node_id

MAX_REQUEST_LENGTH = 600

EPISODE_ROWS = RowKind("episodes", "derived/write_episodes", "derived/list_episode_digests")
"""Their owner is the session."""


def build_session_row(session: SessionEpisodes) -> Row:
    request = next((episode.request for episode in session.episodes if episode.request), session.header.agent)
    return {
        "id": session.id,
        "properties": {
            "name": format_event_caption(session.header.started_at, session.id, request),
            "root_id": session.root_id,
            "tokens": sum(episode.tokens for episode in session.episodes),
        },
        "project": session.project,
        "root": None if session.root_id == session.id else session.root_id,
    }


def build_episode_row(episode: Episode, tenant: str) -> Row:
    """The row is written before the session has a project, so it must not depend on that or on the root."""
    steps = [step for step in episode.steps if step.kind is not StepKind.NO_OP]
    properties = {
        "name": format_caption(episode.request) or "(no request)",
        "caption": format_event_caption(episode.started_at, episode.id, episode.request),
        "request": episode.request[:MAX_REQUEST_LENGTH],
        "verdict": episode.verdict.value,
        "actions": list_distinct_actions(step for step in steps if step.was_executed),
        "failed_actions": list_distinct_actions(step for step in steps if step.outcome is Outcome.FAILED),
        "tokens": episode.tokens,
        **build_search_properties(episode, tenant),
    }
    return build_derived_row(
        episode.id,
        properties=properties,
        analysis={"name": f"analysis {episode.id}", "version": ANALYZER_VERSION, "data": encode_episode(episode)},
        started_at=format_iso_timestamp(episode.started_at),
        session=episode.session_id,
        turns=[compute_turn_node_id(episode.session_id, turn.turn_id) for turn in episode.turns],
    )
