"""Tests how query parameters reach the driver."""

from datetime import datetime
from zoneinfo import ZoneInfo

from graphsvc.storage import database as database_module


def test_a_time_in_a_named_zone_keeps_its_instant_and_the_zone_gets_only_native_datetimes(database, monkeypatch):
    class CheckedZone(ZoneInfo):
        def utcoffset(self, time):
            assert isinstance(time, datetime)
            return super().utcoffset(time)

    load_query, time = database_module.load_query, datetime(2026, 7, 1, tzinfo=CheckedZone("America/Chicago"))
    query = "RETURN $time.epochSeconds AS seconds"
    monkeypatch.setattr(database_module, "load_query", lambda name: query if name == "test" else load_query(name))
    assert database.read("test", time=time) == [{"seconds": time.timestamp()}]
