"""Reduces the turns of one session to usage records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from graphsvc.domain.episodes import AnalyzedTurn, PricedRequest
from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.usage.models import TokenCounts, UsageEvent, UsageRecord
from graphsvc.usage.totals import sum_counts

DAY_MILLISECONDS = 86_400_000

_EPOCH_DATE = date(1970, 1, 1)


def build_usage_records(session: SessionEpisodes) -> list[UsageRecord]:
    """Group the requests of `session` by model and UTC day. A session without any still counts on its turns' days."""
    groups: defaultdict[tuple[str, int | None], list[UsageEvent]] = defaultdict(list)
    for model, timestamp, counts in _iter_counts(session):
        milliseconds = None if timestamp is None else round(1000 * timestamp)
        day_number = None if milliseconds is None else milliseconds // DAY_MILLISECONDS
        groups[model, day_number].append(UsageEvent(milliseconds, counts))
    return [UsageRecord(model, format_day(day_number), events) for (model, day_number), events in groups.items()]


def sum_turn_by_model(turn: AnalyzedTurn) -> dict[str, TokenCounts]:
    """Return the counts of `turn` by model. Tokens without detail have the empty key."""
    groups: defaultdict[str, list[TokenCounts]] = defaultdict(list)
    for request in turn.requests:
        groups[request.model].append(_count_request(request))
    if (remainder := _count_missing_detail(turn.tokens, turn.requests)).tokens:
        groups[""].append(remainder)
    return {model: sum_counts(counts) for model, counts in groups.items()}


def format_day(day_number: int | None) -> str:
    """Return the ISO date that is `day_number` days after 1970-01-01, or an empty string for None."""
    return "" if day_number is None else (_EPOCH_DATE + timedelta(days=day_number)).isoformat()


def _count_request(request: PricedRequest) -> TokenCounts:
    return TokenCounts(
        request.input_tokens,
        request.output_tokens,
        request.cache_read_tokens,
        request.cache_write_tokens,
        unpriced_tokens=request.tokens if request.dollars is None else 0,
        dollars=request.dollars or 0.0,
        request_count=1,
        priced_request_count=int(request.dollars is not None),
    )


def _count_missing_detail(turn_tokens: int, requests: Iterable[PricedRequest]) -> TokenCounts:
    """Return the part of `turn_tokens` that `requests` do not account for."""
    token_count = max(turn_tokens - sum(request.tokens for request in requests), 0)
    return TokenCounts(tokens_without_detail=token_count, unpriced_tokens=token_count)


def _iter_counts(session: SessionEpisodes) -> Iterator[tuple[str, float | None, TokenCounts]]:
    turns = [turn for episode in session.episodes for turn in episode.turns]
    has_requests = any(turn.requests for turn in turns)
    for turn in turns:
        for request in turn.requests:
            yield request.model, request.timestamp, _count_request(request)
        remainder = _count_missing_detail(turn.tokens, turn.requests)
        if remainder.tokens or not has_requests:
            yield session.header.model or "", turn.started_at, remainder
