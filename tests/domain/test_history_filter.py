from graphsvc.domain.history_filter import HistoryFilter


def test_period_includes_its_start_and_excludes_its_end():
    period = HistoryFilter(since=0, until=10)
    assert [period.includes("shop", timestamp) for timestamp in (0, 9.9, 10, None)] == [True, True, False, False]
