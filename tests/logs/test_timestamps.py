from datetime import datetime

import pytest

from graphsvc.logs.timestamps import parse_timestamp


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (20250311, "2025-03-11T00:00Z"),
        (202503110815, "2025-03-11T08:15Z"),
        ("20250311081530", "2025-03-11T08:15:30Z"),
        (1741680000, "2025-03-11T08:00Z"),
        ("1741680000000", "2025-03-11T08:00Z"),
        ("Tue, 11 Mar 2025 08:00:00 PDT", "2025-03-11T15:00Z"),
        ("Tue, 11 Mar 2025 08:00:00 +01:00", "2025-03-11T07:00Z"),
        ("Tue Mar 11 2025 08:00:00 GMT+0100 (Central European Standard Time)", "2025-03-11T07:00Z"),
        ("Tue Mar 11 08:00:00 UTC 2025", "2025-03-11T08:00Z"),
    ],
)
def test_unambiguous_times_are_parsed(value, expected):
    assert parse_timestamp(value) == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize(
    "value",
    [2025, 45727.5, 20251341, "11 Mar 2025 08:00 IST", "Tue Mar 11 08:00:00 CET 2025", "11 Mar 2025 8:00 PM EST"],
)
def test_ambiguous_times_are_refused(value):
    assert parse_timestamp(value) is None
