"""Parses the timestamp formats that logs use into seconds since the Unix epoch."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from graphsvc.domain.sessions import LAST_INSTANT

_EPOCH_NUMBER = re.compile(r"\d{9,19}(?:\.\d+)?")
_YEAR_FIRST = re.compile(r"(\d{4})[/.-](\d\d?)[/.-](\d\d?)")
_ZONE_NAME = re.compile(r" ?(?:UTC|GMT|Z)$")
_COMPACT_DATE = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})?")
_MAIL_OFFSET = re.compile(r"(?:GMT|UTC)?([+-]\d\d):?(\d\d)(?= \(|$)")
# `parsedate_to_datetime` ignores AM, PM and any zone name that RFC 5322 does not define.
_MAIL_TIME = re.compile(
    r".*\d:\d\d(?: (?:[+-]\d{4}(?: \([\w ]+\))?|UTC?|GMT|Z|[ECMP][SD]T))?(?: (?:19|20)\d\d)?", re.IGNORECASE
)
_MIN_EPOCH_NUMBER = 10**8
_MONTH_NAME_FORMATS = ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%d-%b-%Y")


def parse_timestamp(value: str | float | None) -> float | None:
    """Return seconds since the epoch, or None if `value` is invalid or ambiguous. The default time zone is UTC."""
    if not isinstance(value, str):
        return None if value is None else _parse_number(value)
    if ":" not in value and _EPOCH_NUMBER.fullmatch(value.strip()):
        return _parse_number(float(value))
    try:
        parsed = datetime.fromisoformat(value)
    except ValueError:
        return _parse_non_iso_date(value.strip())
    return _to_epoch_seconds(parsed)


def _to_epoch_seconds(parsed: datetime) -> float | None:
    seconds = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    return seconds if 0 <= seconds <= LAST_INSTANT else None


def _parse_number(number: float) -> float | None:
    """Parse a compact date such as 20260504, or a Unix time in seconds to nanoseconds.

    A smaller number, such as a year or a spreadsheet's serial day, gives None.
    """
    if 0 < number < 10**14 and (compact := _COMPACT_DATE.fullmatch(str(int(number)))):
        with suppress(ValueError):
            return _to_epoch_seconds(datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}"))
    for units_per_second in (1, 10**3, 10**6, 10**9):
        if _MIN_EPOCH_NUMBER <= number <= LAST_INSTANT * units_per_second:
            return number / units_per_second
    return None


def _parse_non_iso_date(text: str) -> float | None:
    iso_text = _YEAR_FIRST.sub(
        lambda date: f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}", _ZONE_NAME.sub("", text.upper()), 1
    )
    with suppress(ValueError):
        return _to_epoch_seconds(datetime.fromisoformat(iso_text))
    for date_format in _MONTH_NAME_FORMATS:
        with suppress(ValueError):
            return _to_epoch_seconds(datetime.strptime(text.replace(",", ""), date_format))
    if _MAIL_TIME.fullmatch(text := _MAIL_OFFSET.sub(r"\1\2", text)):
        with suppress(ValueError, OverflowError):
            return _to_epoch_seconds(parsedate_to_datetime(text))
    return None
