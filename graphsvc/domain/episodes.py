"""Turns and episodes as the analysis derives them from a session."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from graphsvc.domain.sessions import Instructions, Speaker
from graphsvc.domain.steps import Step


class Verdict(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    UNKNOWN = "unknown"


class PricedRequest(Struct, frozen=True, array_like=True, gc=False):
    """A `RequestUsage` with its list price, which is None if the model has none."""

    model: str
    timestamp: float | None
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    dollars: float | None
    call_indexes: tuple[int, ...] = ()
    key: str = ""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.cache_write_tokens + self.output_tokens


class AnalyzedTurn(Struct, frozen=True):
    """A turn whose calls have been converted to steps."""

    turn_id: str
    prompt: str
    speaker: Speaker
    reply: str
    steps: tuple[Step, ...]
    skills: tuple[str, ...]
    interrupted: bool
    tokens: int
    started_at: float | None
    turn_key: str | None
    """The key that copies of this turn in other sessions share."""
    call_keys: tuple[str, ...]
    """Like `turn_key`, for each call. Empty if the agent did not generate the call ids."""
    feedback: tuple[str, ...] = ()
    """What a person typed when rejecting calls."""
    requests: tuple[PricedRequest, ...] = ()
    instructions: tuple[Instructions, ...] = ()
    """Those of the turn that have `lines`, without their commands."""
    full_prompt: str = ""
    """The prompt as it was sent, if pasted text has been removed from `prompt`."""

    @property
    def dollars(self) -> float:
        """The list price of the turn's model requests, over those whose price is known."""
        return sum(request.dollars or 0.0 for request in self.requests)

    @property
    def unpriced_tokens(self) -> int:
        """The part of `tokens` that `dollars` does not cover."""
        return max(self.tokens - sum(request.tokens for request in self.requests if request.dollars is not None), 0)


class Episode(Struct, frozen=True, eq=False, weakref=True):
    """One request and the follow-ups that continue it."""

    id: str
    session_id: str
    root_id: str
    """The session from which this one was forked, resumed or spawned; otherwise `session_id`."""
    project: str
    machine: str
    platform: str
    """The operating system that the session's working directory suggests, or empty."""
    account: str
    """The user whose home directory contains the working directory; empty if unknown."""
    turns: tuple[AnalyzedTurn, ...]
    steps: tuple[Step, ...]
    verdict: Verdict

    @property
    def request(self) -> str:
        return self.turns[0].prompt

    @property
    def started_at(self) -> float | None:
        return self.turns[0].started_at

    @property
    def tokens(self) -> int:
        return sum(turn.tokens for turn in self.turns)

    @property
    def dollars(self) -> float:
        return sum(turn.dollars for turn in self.turns)

    @property
    def unpriced_tokens(self) -> int:
        return sum(turn.unpriced_tokens for turn in self.turns)


def count_root_sessions(episodes: Iterable[Episode]) -> int:
    """Count the sessions of `episodes`. A fork or a subagent counts as its root session."""
    return len({episode.root_id for episode in episodes})
