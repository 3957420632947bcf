"""Prices the model requests of a turn, and divides their cost among its calls."""

from collections.abc import Iterable, Set

from msgspec.structs import replace

from graphsvc.analysis.pricing import estimate_dollars
from graphsvc.domain.episodes import AnalyzedTurn, PricedRequest
from graphsvc.domain.sessions import Session, Turn


def price_requests(session: Session, turn: Turn) -> tuple[PricedRequest, ...]:
    """A request without a time of its own gets that of `turn`, or else that of `session`."""
    return tuple(
        PricedRequest(
            usage.model,
            timestamp := usage.timestamp or turn.started_at or session.started_at,
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_tokens,
            usage.cache_write_tokens,
            estimate_dollars(usage, timestamp),
            usage.call_indexes,
            usage.key,
        )
        for usage in turn.requests
    )


def compute_call_dollars(requests: Iterable[PricedRequest]) -> dict[int, float]:
    """Return each call's equal share of its request's price, by call index. Calls without a price are absent."""
    return {
        index: request.dollars / len(request.call_indexes)
        for request in requests
        if request.dollars is not None
        for index in request.call_indexes
    }


def remove_copied_requests(turn: AnalyzedTurn, copied_indexes: Set[int], copied_keys: Set[str]) -> AnalyzedTurn:
    """Return `turn` without the steps and requests that a related session has too.

    `copied_indexes` are those of its copied calls. A request is identified by its calls, or else by its key. One
    with neither is a copy if the request before it is; at the start of a turn, if any part of the turn is a copy.
    """
    is_copy = is_copied_turn = bool(copied_indexes) or turn.turn_key in copied_keys
    requests = []
    for request in turn.requests:
        if request.key:
            is_copy = request.key in copied_keys
        elif request.call_indexes and turn.call_keys:
            is_copy = not copied_indexes.isdisjoint(request.call_indexes)
        if not is_copy:
            requests.append(request)
    if not is_copied_turn and len(requests) == len(turn.requests):
        return turn
    steps = tuple(step for step in turn.steps if step.call_index not in copied_indexes)
    tokens = sum(part.tokens for part in requests) if turn.requests else sum(step.tokens for step in steps)
    return replace(turn, steps=steps, requests=tuple(requests), tokens=tokens)
