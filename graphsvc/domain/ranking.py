"""The sort key of ranked lists. It is a string, so that one database index serves both ordering and paging."""

from collections.abc import Sequence

DEFAULT_WIDTH = 9


def format_rank_key(scores: Sequence[int], identifier: str, widths: Sequence[int] | None = None) -> str:
    """Return a key whose ascending order is descending order by each of `scores` in turn, and then by `identifier`.

    `widths` gives the number of digits for each score. Scores that do not fit in their width tie for first."""
    widths = widths or [DEFAULT_WIDTH] * len(scores)
    parts = (f"{max(10**width - 1 - score, 0):0{width}d}" for score, width in zip(scores, widths, strict=True))
    return ".".join([*parts, identifier])
