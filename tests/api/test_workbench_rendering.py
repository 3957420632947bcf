"""The pure parts of the workbench: Markdown and the intervals of the usage charts."""

import re
from datetime import UTC, date, datetime

import pytest

from graphsvc.api.workbench.markdown import render_markdown
from graphsvc.api.workbench.usage_charts import MAX_INTERVALS, split_usage
from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.safety.truncation import LengthLimit, sanitize_text
from graphsvc.usage.models import TokenCounts, UsageCell
from graphsvc.usage.totals import sum_cells

TODAY = date(2026, 3, 20)


def build_usage(*days):
    return sum_cells([UsageCell(day, "shop", "", "", "", TokenCounts(10), [day], None) for day in days])


def test_markdown_has_no_raw_html_link_image_heading_or_style():
    html = render_markdown(
        '# Title\n<b onclick="x">b</b> [a](http://a.test/"x) ![i](http://i.test/i.png) <http://c.test>\n\n'
        "[hidden]: http://d.test\n\n| a |\n|--:|\n| 1 |"
    )
    assert set(re.findall(r"<(\w+)", html)) == {"p", "strong", "span", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r' (\w+)="', html)) == {"class", "title"}
    assert "d.test" in html


def test_truncated_markdown_has_only_whole_words():
    for length in range(300, 310):
        html = render_markdown(sanitize_text("elephant " * 200, LengthLimit(length, 0.25)))
        head, tail = (re.sub("</?p>", "", part) for part in re.split('<p class="omission">.*?</p>', html))
        assert set(head.split()) == set(tail.split()) == {"elephant"}


@pytest.mark.parametrize(
    ("first_day", "unit", "interval_count"),
    [("2026-03-01", "day", 10), ("2025-12-31", "week", 11), ("2024-03-31", "month", 25)],
)
def test_intervals_are_consecutive_and_hold_all_dated_usage(first_day, unit, interval_count):
    actual_unit, intervals = split_usage(build_usage(first_day, "2026-03-10", ""), HistoryFilter(), TODAY)
    assert (actual_unit, len(intervals)) == (unit, interval_count)
    assert [interval.usage.session_count for interval in intervals] == [1, *[0] * (interval_count - 2), 1]


def test_intervals_cover_the_period_and_are_limited_with_a_wrong_clock():
    since = datetime(2026, 3, 14, 9, tzinfo=UTC).timestamp()
    intervals = split_usage(build_usage("2026-03-15"), HistoryFilter(since=since), TODAY)[1]
    assert (intervals[0].first_day, intervals[-1].last_day) == (date(2026, 3, 14), TODAY)
    intervals = split_usage(build_usage("1970-01-02", "2026-03-10", "9000-01-01"), HistoryFilter(), TODAY)[1]
    assert (len(intervals), intervals[-1].usage.session_count) == (MAX_INTERVALS, 1)
