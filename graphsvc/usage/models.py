"""Stored usage records, and the totals that are computed from them."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class Dimension(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    PROJECT = "project"
    MODEL = "model"
    AGENT = "agent"
    AUTHOR = "author"


class TokenCounts(Struct, frozen=True, array_like=True, gc=False):
    """Additive counts. The first five do not overlap."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    tokens_without_detail: int = 0
    """Uncached input plus output, of turns that were stored with only that total."""
    unpriced_tokens: int = 0
    """The part of `tokens` that `dollars` does not cover."""
    dollars: float = 0.0
    request_count: int = 0
    priced_request_count: int = 0

    @property
    def tokens(self) -> int:
        """All but cache reads, like the `tokens` of a turn."""
        return self.input_tokens + self.output_tokens + self.cache_write_tokens + self.tokens_without_detail

    @property
    def known_dollars(self) -> float | None:
        """None if no request has a price."""
        return self.dollars if self.priced_request_count else None


class UsageEvent(Struct, frozen=True, array_like=True, gc=False):
    """One model request, or one turn whose requests are unknown."""

    epoch_milliseconds: int | None
    counts: TokenCounts


class UsageRecord(Struct, frozen=True):
    """The usage of one model by one session on one UTC day."""

    model: str
    day: str
    """In ISO 8601; empty if the log has no times."""
    events: list[UsageEvent]


class UsageCell(Struct, frozen=True):
    """The total of the requests that agree in every dimension. An unknown value is empty."""

    day: str
    project: str
    model: str
    agent: str
    author: str
    counts: TokenCounts
    root_ids: list[str]
    """If `counts` has tokens without detail, each of these sessions has some."""
    last_seen: datetime | None


class UsageTotal(Struct, frozen=True):
    counts: TokenCounts
    session_count: int
    """Root sessions."""
    sessions_without_detail: int
    last_seen: datetime | None
    cells: list[UsageCell]
    """Its parts, from which `totals.group_usage` computes the totals by any dimension."""
