"""Simulates the token counts of a session, whose context grows with each request and is served from a cache."""

from random import Random
from typing import NamedTuple


class SimulatedRequest(NamedTuple):
    cached_tokens: int
    new_tokens: int
    output_tokens: int


class SimulatedContext:
    def __init__(self, session_id: str) -> None:
        self._random = Random(session_id)
        self._cached_tokens = self._random.randint(11_000, 14_000)
        self._new_tokens = self._random.randint(5_000, 9_000)

    def send_request(self, *, is_edit: bool = False) -> SimulatedRequest:
        """Return the counts of the next request. Its output and a tool's result are the new input of the one after."""
        output_tokens = self._random.randint(600, 2_400) if is_edit else self._random.randint(90, 520)
        request = SimulatedRequest(self._cached_tokens, self._new_tokens, output_tokens)
        self._cached_tokens += self._new_tokens
        self._new_tokens = output_tokens + round(self._random.lognormvariate(7, 0.9))
        return request
