"""Restricts statistics to one project or period, and parses the bounds of a period."""

import re
from datetime import UTC, datetime, tzinfo

from msgspec import Struct

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.periods import parse_interval

_ALL_HISTORY = ("all", "all time", "all-time", "ever", "everything")
_RANGE_PREFIX = re.compile(r"^(?:since|from) ")
_RANGE_SEPARATOR = re.compile(r" ?(?:\.\.+|\b(?:to|until|through) | - ) ?")


class HistoryFilter(Struct, frozen=True):
    """`since` is inclusive and `until` exclusive, both in seconds since the Unix epoch. None matches any value."""

    project: str | None = None
    since: float | None = None
    until: float | None = None

    @property
    def has_period(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def is_empty(self) -> bool:
        return self.project is None and not self.has_period

    def includes(self, project: str, timestamp: float | None) -> bool:
        """An event with no `timestamp` is in no period."""
        if self.project not in (None, project):
            return False
        if timestamp is None:
            return not self.has_period
        return (self.since is None or self.since <= timestamp) and (self.until is None or timestamp < self.until)


def create_history_filter(project: str | None, since: datetime | None, until: datetime | None) -> HistoryFilter:
    """A time with no zone is in UTC. Raises InvalidInputError if `since` is later than `until`."""
    start, end = (time.replace(tzinfo=time.tzinfo or UTC) if time else None for time in (since, until))
    if start and end and start > end:
        raise InvalidInputError(f"`since` ({start.isoformat()}) is later than `until` ({end.isoformat()}).")
    return HistoryFilter(project, start.timestamp() if start else None, end.timestamp() if end else None)


def parse_period(
    since: str | None, until: str | None, now: datetime, zone: tzinfo | None = None
) -> tuple[datetime | None, datetime | None]:
    """Parse two optional bounds. `since` takes the start of a day, week or month, and `until` includes all of it.

    A duration is that long before `now`. A value with no zone is in `zone`, by default the local one.
    """
    start = parse_interval("since", since, now, zone).start if since else None
    if not until:
        return start, None
    last = parse_interval("until", until, now, zone)
    return start, last.end or last.start


def parse_range(text: str, now: datetime, zone: tzinfo | None = None) -> tuple[datetime | None, datetime | None]:
    """Return the bounds of `all`, `A..B`, `since A` or one value. A duration or a time extends to the present."""
    normalized = " ".join(text.lower().split())
    if normalized in _ALL_HISTORY:
        return None, None
    bounds = _RANGE_SEPARATOR.split(_RANGE_PREFIX.sub("", normalized), maxsplit=1)
    if len(bounds) == 2 or _RANGE_PREFIX.match(normalized):
        return parse_period(bounds[0], "".join(bounds[1:]), now, zone)
    return parse_interval("period", text, now, zone)
