"""Token limits for a prompt and for each of its regions. Token counts are estimated from character counts."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from math import ceil, inf

from graphsvc.domain.errors import InvalidInputError, TooLargeError


class Region(StrEnum):
    TOTAL = "total"
    MEMORY = "memory"
    JUST_IN_TIME = "just_in_time"
    HISTORY = "history"

    @property
    def characters_per_token(self) -> int:
        return 4 if self is Region.JUST_IN_TIME else 3

    def tokens(self, text: str) -> int:
        """Estimate the number of tokens that `text` takes in this region."""
        return ceil(len(text) / self.characters_per_token)


class OnOverflow(StrEnum):
    WARN = "warn"
    STRICT = "strict"


class Budgets:
    """Token limits by region. A region without a limit is bounded only by `Region.TOTAL`.

    `observer` is called with `(region, requested_tokens, limit)` when pinned text exceeds a limit.
    """

    def __init__(
        self,
        limits: Mapping[Region, int],
        on_overflow: OnOverflow = OnOverflow.WARN,
        observer: Callable[[Region, int, int], object] | None = None,
    ) -> None:
        try:
            self.limits = {Region(region): limit for region, limit in limits.items()}
            self._on_overflow = OnOverflow(on_overflow)
        except ValueError as error:
            raise InvalidInputError(f"{error}.") from None
        for region, limit in self.limits.items():
            if limit < 0:
                raise InvalidInputError(f"The {region} limit must be at least 0 tokens, got {limit}.")
        self._observer = observer
        self._reported_regions: set[Region] = set()

    def limit(self, region: Region) -> float:
        return self.limits.get(region, inf)

    def check_pinned(self, region: Region, tokens: int) -> None:
        """Check `tokens` of pinned text, which is never truncated, against the limit of `region`.

        On overflow, `STRICT` calls the observer and raises `TooLargeError`. `WARN` calls it once for each region.
        """
        if tokens <= self.limit(region):
            return
        is_strict, limit = self._on_overflow is OnOverflow.STRICT, self.limits[region]
        if self._observer and (is_strict or region not in self._reported_regions):
            self._reported_regions.add(region)
            self._observer(region, tokens, limit)
        if is_strict:
            raise TooLargeError(f"The pinned text takes {tokens:,} tokens, but the {region} budget is {limit:,}.")


def select_lines_within_limit(lines: Iterable[str], max_characters: float) -> list[str]:
    """Return the `lines` that fit in `max_characters`, in order. A line that is too long is skipped."""
    selected = []
    remaining = max_characters
    for line in lines:
        if len(line) <= remaining:
            remaining -= len(line)
            selected.append(line)
    return selected
