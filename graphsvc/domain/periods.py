"""Parses an interval or instant as people write it: `7d`, `yesterday`, `last month`, `2026-03`, `3 March`."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from graphsvc.domain.errors import InvalidInputError

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS_BY_UNIT = {"month": 1, "quarter": 3, "year": 12}
_UNIT_BY_NAME = {
    name: unit
    for unit, abbreviations in {
        "minute": ("min",),
        "hour": ("h", "hr"),
        "day": ("d",),
        "week": ("w", "wk"),
        "month": ("m", "mo"),
        "quarter": ("q",),
        "year": ("y", "yr"),
    }.items()
    for name in (unit, *abbreviations)
}
_COUNT_BY_WORD = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7}
_DURATION = re.compile(r"(?:the )?(?:(?:last|past) ?|-)?(\d+|[a-z]+(?= ))? ?([a-z]+?)s?(?: ago)?")
_EXAMPLES = "a date like 2026-03-01, a month like 2026-03, a duration like 30d or 8w, or words like 'last week'"


class Interval(NamedTuple):
    """Naive times are local. `end` is exclusive; it is None for an instant."""

    start: datetime
    end: datetime | None = None


def parse_interval(name: str, text: str, now: datetime, zone: tzinfo | None) -> Interval:
    """Return the interval in UTC. A duration is the instant that long before `now`. `name` is for the error."""

    def convert_to_utc(moment: datetime) -> datetime:
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)

    local_now = now.astimezone(zone).replace(tzinfo=None)
    words = " ".join(re.sub(r"(?<=[a-z])[-_](?=\w)|(?<=\d)-(?=[a-z]{3})|[,_]", " ", text.lower()).split())
    with suppress(ValueError, OverflowError):
        interval = (
            _parse_numeric(text.strip().upper())
            or _parse_relative(words, datetime.combine(local_now, time()))
            or _parse_duration(words, now, local_now)
            or _parse_named(words, local_now)
        )
        if interval:
            return Interval(convert_to_utc(interval.start), interval.end and convert_to_utc(interval.end))
    raise InvalidInputError(f"`{name}` takes {_EXAMPLES}, got {text[:80]!r}.")


def _parse_numeric(text: str) -> Interval | None:
    """Parse a year, quarter, month, ISO week, date or time. The year is first, except in `Q1 2026`."""
    if match := re.fullmatch(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?", text):
        start = datetime(int(match[1]), int(match[2] or 1), int(match[3] or 1))
        return _build_interval(start, "day" if match[3] else "month" if match[2] else "year")
    if match := re.fullmatch(r"(\d{4})[- ]?Q([1-4])|Q([1-4])[- ](\d{4})", text):
        return _build_interval(datetime(int(match[1] or match[4]), 3 * int(match[2] or match[3]) - 2, 1), "quarter")
    if match := re.fullmatch(r"(\d{4})-?W(\d\d?)", text):
        return _build_interval(datetime.fromisocalendar(int(match[1]), int(match[2]), 1), "week")
    with suppress(ValueError):
        return _build_interval(datetime.combine(date.fromisoformat(text), time()), "day")
    with suppress(ValueError):
        return Interval(datetime.fromisoformat(text))
    return None


def _parse_relative(words: str, today: datetime) -> Interval | None:
    """Parse a calendar interval that is named by its distance from `today`. A weekday is the latest such day."""
    match words.split():
        case ["today"]:
            return _build_interval(today, "day")
        case ["yesterday"]:
            return _build_interval(today - timedelta(days=1), "day")
        case ["this" | "current" | "last" | "previous" as word, "week" | "month" | "quarter" | "year" as unit]:
            if unit == "week":
                start = today - timedelta(days=today.weekday())
            else:
                start = today.replace(month=today.month - (today.month - 1) % _MONTHS_BY_UNIT[unit], day=1)
            return _build_interval(_add_units(start, unit, 0 if word in ("this", "current") else -1), unit)
        case [*prefix, word] if prefix in ([], ["last"]) and (number := _find_name(word, _WEEKDAY_NAMES)):
            day_count = (today.isoweekday() - number) % 7 or 7 * len(prefix)
            return _build_interval(today - timedelta(days=day_count), "day")
    return None


def _parse_duration(words: str, now: datetime, local_now: datetime) -> Interval | None:
    if words == "now":
        return Interval(now)
    match = _DURATION.fullmatch(words)
    if not match or not (unit := _UNIT_BY_NAME.get(match[2])):
        return None
    count = -int(_COUNT_BY_WORD.get(match[1], match[1] or 1))
    return Interval(_add_units(local_now if unit in _MONTHS_BY_UNIT else now, unit, count))


def _parse_named(words: str, local_now: datetime) -> Interval | None:
    """Parse a month's name with an optional day and year, or a bare quarter. Without a year, it is the latest one."""
    if match := re.fullmatch(r"q([1-4])", words):
        month, day, year, unit = 3 * int(match[1]) - 2, None, None, "quarter"
    elif (match := re.fullmatch(r"(?:(\d\d?)[a-z]* )?([a-z]+)\.?(?: (\d\d?)[a-z]*)?(?: (\d{4}))?", words)) and (
        month := _find_name(match[2], _MONTH_NAMES)
    ):
        day, year = match[1] or match[3], match[4]
        unit = "day" if day else "month"
    else:
        return None
    is_later_in_year = (month, int(day or 1)) > (local_now.month, local_now.day)
    return _build_interval(datetime(int(year or local_now.year - is_later_in_year), month, int(day or 1)), unit)


def _find_name(word: str, names: tuple[str, ...]) -> int:
    """Return the position, from 1, of the name that starts with `word`; 0 if there is none or `word` is too short."""
    return next((number for number, name in enumerate(names, 1) if len(word) > 2 and name.startswith(word)), 0)


def _build_interval(start: datetime, unit: str) -> Interval:
    return Interval(start, _add_units(start, unit, 1))


def _add_units(moment: datetime, unit: str, count: int) -> datetime:
    """A day that the resulting month lacks becomes its last day."""
    if unit not in _MONTHS_BY_UNIT:
        return moment + timedelta(**{f"{unit}s": count})
    year, month_index = divmod(12 * moment.year + moment.month - 1 + count * _MONTHS_BY_UNIT[unit], 12)
    result = moment.replace(year=year, month=month_index + 1, day=1) + timedelta(days=moment.day - 1)
    return result if result.day == moment.day else result - timedelta(days=result.day)
