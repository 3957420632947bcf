"""The values of the session list, of timelines and of search results."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from graphsvc.domain.episodes import Verdict
from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.domain.sessions import Call, Outcome, Speaker
from graphsvc.recurrence.models import ClusterRecord, EpisodeRecord, SessionRecord
from graphsvc.usage.models import TokenCounts


class SessionFilter(Struct, frozen=True):
    """None matches any value. `agent` and `author` are compared without regard to letter case."""

    history: HistoryFilter = HistoryFilter()
    agent: str | None = None
    author: str | None = None


class SessionDetails(Struct, frozen=True):
    session: SessionRecord
    title: str
    """The caption of its first request; empty if it has no episode."""
    episode_count: int
    turn_count: int
    is_subagent: bool
    parent_id: str | None = None
    model: str | None = None
    cwd: str | None = None


class TurnHeader(Struct, frozen=True):
    """A turn's node id, and the episode that it is part of."""

    id: str
    started_at: datetime | None = None
    episode_id: str | None = None
    verdict: Verdict | None = None


class TimelineCall(Struct, frozen=True):
    anchor: str
    call: Call
    text: str
    """The shell line, or the tool's name with its paths and arguments."""
    outcome: Outcome
    """`call.outcome`, corrected by what the output shows."""
    error: str


class TimelineTurn(Struct, frozen=True):
    anchor: str
    number: int
    """Its position in the session, from 1."""
    header: TurnHeader
    prompt: str
    speaker: Speaker
    calls: list[TimelineCall]
    reply: str
    skills: tuple[str, ...]
    interrupted: bool
    is_copy: bool
    """Whether a fork or a resumed session copied it from a related session."""
    subagents: list[SessionDetails]
    usage_by_model: dict[str, TokenCounts]


class Timeline(Struct, frozen=True):
    """One page of a session's turns."""

    turns: list[TimelineTurn]
    previous_anchor: str | None
    next_anchor: str | None
    """The anchors at which the adjacent pages start, or None at each end."""


class RecallHit(Struct, frozen=True):
    episode: EpisodeRecord
    score: float


class MatchSource(StrEnum):
    """The kind of text that matched. Of two texts with equally many query words, the kind declared first is shown."""

    ERROR = "error"
    REQUEST = "request"
    CALL = "call"
    REPLY = "reply"


class Recovery(Struct, frozen=True):
    """The later call that had the same intent as a failed call, and succeeded."""

    anchor: str
    command: str
    is_unchanged: bool
    removed_words: tuple[str, ...]
    added_words: tuple[str, ...]
    prerequisite: str | None
    edited_paths: tuple[str, ...]
    needs_review: bool
    """Whether it is destructive, bypasses a safeguard or was dictated by the error output."""


class Match(Struct, frozen=True):
    """The text of an episode that has the most words of a query."""

    source: MatchSource
    anchor: str
    snippet: str
    missing_words: tuple[str, ...]
    """The words of the query that this text lacks. Other texts of the episode may have them."""
    command: str | None = None
    outcome: Outcome | None = None
    """With `command`, that of the call if `source` is ERROR or CALL."""
    recovery: Recovery | None = None


class EpisodeLinks(Struct, frozen=True):
    clusters: list[ClusterRecord]
    pitfall_ids: list[str]
    skill_ids: list[str]


def format_turn_anchor(turn_node_id: str) -> str:
    return f"turn-{turn_node_id}"


def format_call_anchor(turn_node_id: str, call_index: int) -> str:
    return f"call-{turn_node_id}-{call_index}"
