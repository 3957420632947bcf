"""Parses the time zone in which usage is divided into days."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from graphsvc.domain.errors import InvalidInputError

_FIRST_SAMPLE = datetime(2015, 1, 1, tzinfo=UTC)
_SAMPLE_COUNT = 52 * 40


def parse_time_zone(name: str | None) -> tzinfo:
    """Return the zone for an IANA name or an offset such as `+05:30`; UTC for None."""
    if not name:
        return UTC
    with suppress(ValueError, LookupError, OSError):
        if zone := datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name):
            return zone
    raise InvalidInputError(f"`timeZone` takes a name like Europe/Lisbon or an offset like +05:30, got {name[:80]!r}.")


@lru_cache(maxsize=32)
def get_offset_range(zone: tzinfo) -> tuple[int, int]:
    """Return the least and the greatest UTC offset of `zone` in milliseconds, sampled weekly from 2015 to 2054."""
    samples = ((_FIRST_SAMPLE + timedelta(weeks=week)).astimezone(zone) for week in range(_SAMPLE_COUNT))
    offsets = {(sample.utcoffset() or timedelta()) // timedelta(milliseconds=1) for sample in samples}
    return min(offsets), max(offsets)
