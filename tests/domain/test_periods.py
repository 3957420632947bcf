from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.history_filter import parse_period, parse_range

NOW = datetime(2026, 3, 31, 12, tzinfo=UTC)  # A Tuesday.


def parse_bounds(*texts):
    return tuple(text and datetime.fromisoformat(text).replace(tzinfo=UTC) for text in texts)


@pytest.mark.parametrize(
    ("spellings", "start", "end"),
    [
        ("2w|14d|14 days|last 14 days|Past two weeks|2 weeks ago|-14d|336h|last-14-days", "2026-03-17T12:00", None),
        ("week|7D|the past week|a week ago|2026-03-24T14:00+02:00|2026-03-24 12:00", "2026-03-24T12:00", None),
        ("month|1mo|1m|past month", "2026-02-28T12:00", None),
        ("today|tuesday|2026-03-31|2026/3/31|20260331|31 March|Mar 31st, 2026|31-mar-2026", "2026-03-31", "2026-04-01"),
        ("yesterday|mon|last monday", "2026-03-30", "2026-03-31"),
        ("last tuesday", "2026-03-24", "2026-03-25"),
        ("this week|this-week|2026-W14", "2026-03-30", "2026-04-06"),
        ("last week|previous_week|2026w13", "2026-03-23", "2026-03-30"),
        ("last month|2026-02|feb|February 2026", "2026-02-01", "2026-03-01"),
        ("december|dec-2025", "2025-12-01", "2026-01-01"),
        (
            "last quarter|q4|Q4 2025|2025-Q4|oct..dec|from 2025-10-01 to 2025-12-31|oct - dec",
            "2025-10-01",
            "2026-01-01",
        ),
        ("this year|2026", "2026-01-01", "2027-01-01"),
        ("since march|2026-03..|from 1 march", "2026-03-01", None),
        ("..feb|until 2026-02-28", None, "2026-03-01"),
        ("all|All time", None, None),
    ],
)
def test_spellings_of_a_period(spellings, start, end):
    for text in spellings.split("|"):
        assert parse_range(text, NOW, UTC) == parse_bounds(start, end), text


def test_since_takes_the_start_and_until_the_end():
    assert parse_period("last month", "last month", NOW, UTC) == parse_bounds("2026-02-01", "2026-03-01")
    assert parse_period("2w", "2w", NOW, UTC) == parse_bounds("2026-03-17T12:00", "2026-03-17T12:00")


def test_day_of_a_clock_change_has_local_bounds():
    bounds = parse_range("2026-03-29", NOW, ZoneInfo("Europe/Berlin"))
    assert bounds == parse_bounds("2026-03-28T23:00", "2026-03-29T22:00")


@pytest.mark.parametrize("text", ["soon", "9999999999999d", "9999-12-31", "03/04/2026", "30 feb", "many days", "7"])
def test_invalid_bound_is_named(text):
    with pytest.raises(InvalidInputError, match=f"`until`.*{text}"):
        parse_period(None, text, NOW)
