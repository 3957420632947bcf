"""The `usage` and `report` queries, from ingestion to totals."""

from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from graphsvc.analysis.pricing import estimate_dollars
from graphsvc.client import Client
from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.domain.sessions import RequestUsage, Speaker
from graphsvc.usage.models import Dimension
from graphsvc.usage.repository import UsageRepository
from graphsvc.usage.service import UsageService
from graphsvc.usage.totals import group_usage
from tests.support import claude_records as claude
from tests.support.logs import read_session
from tests.support.sessions import DAY, MONDAY, make_session, make_turn

MODEL = "gpt-4o"
HOUR = 3600


def make_metered_session(name, *hours, model=MODEL, **fields):
    """Return a session with one request at each of `hours` after Monday 00:00 UTC."""
    requests = tuple(RequestUsage(model, 60, 30, 1000, 10, timestamp=MONDAY + hour * HOUR) for hour in hours)
    session = make_session(name, make_turn(f"Review {name}", "make test"), **fields)
    return replace(session, turns=(replace(session.turns[0], requests=requests, tokens=100 * len(hours)),))


def remove_detail(session):
    return replace(session, turns=tuple(replace(turn, requests=()) for turn in session.turns))


def count_requests(groups):
    return {group["key"]: group["requests"] for group in groups}


@pytest.fixture(scope="module")
def client(service):
    tenant = service.create_tenant()
    tenant.ingest_and_consolidate(
        make_metered_session("long", 1, 12, 23, 25, author="ann"),
        make_metered_session("local", 12, model="house-model", cwd="/work/site", author="bo"),
        make_metered_session("child", 12, parent_id="long", author="ann"),
    )
    with Client(tenant.url, tenant.token) as client:
        yield client


def test_totals_price_only_known_models(client):
    usage = client.usage()
    request_dollars = estimate_dollars(RequestUsage(MODEL, 60, 30, 1000, 10), MONDAY)
    assert [usage[f"{kind}Tokens"] for kind in ("input", "output", "cacheRead", "cacheWrite")] == [360, 180, 6000, 60]
    assert (usage["dollars"], usage["unpricedShare"]) == pytest.approx((5 * request_dollars, 1 / 6))
    assert (usage["sessions"], usage["byModel"][1]["dollars"]) == (2, None)
    assert count_requests(usage["byAuthor"]) == {"ann": 5, "bo": 1}
    assert count_requests(usage["byProject"]) == {"shop": 5, "site": 1}
    assert client.usage(project="site")["dollars"] is None


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        (None, {"2026-01-05": 5, "2026-01-06": 1}),
        ("+05:30", {"2026-01-05": 4, "2026-01-06": 2}),
        ("America/Chicago", {"2026-01-04": 1, "2026-01-05": 5}),
    ],
)
def test_days_are_those_of_the_time_zone(client, zone, expected):
    assert count_requests(client.usage(time_zone=zone)["byDay"]) == expected


@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Kolkata", "UTC", "-03:30", "+05:30:15"])
def test_a_report_of_the_whole_history_has_the_same_period_in_any_time_zone(client, zone):
    new_since = datetime.fromisoformat(client.report(time_zone=zone)["newSince"])
    assert new_since.timestamp() == MONDAY + 25 * HOUR - 7 * DAY


def test_cost_of_a_session_includes_its_subagents_but_not_its_forks(tenant):
    subagent = make_metered_session("subagent", 2, parent_id="main")
    tenant.ingest_and_consolidate(
        make_metered_session("main", 1),
        make_metered_session("fork", 3, 4, parent_id="main"),
        replace(subagent, turns=(replace(subagent.turns[0], speaker=Speaker.AGENT),)),
    )
    query = '{ session(id: "main") { usage { outputTokens } own: usage(subagents: false) { outputTokens } } }'
    assert tenant.query(query)["session"] == {"usage": {"outputTokens": 60}, "own": {"outputTokens": 30}}


def test_period_can_divide_a_session(client):
    since, until = (datetime.fromtimestamp(MONDAY + hour * HOUR, UTC) for hour in (12, 23))
    assert client.usage(since=since, until=until)["requests"] == 3
    report = client.report(since=since, until=until)
    assert (report["usage"]["requests"], report["previousUsage"]["requests"]) == (3, 1)
    assert client.usage(since=datetime.fromtimestamp(MONDAY + 2 * DAY, UTC))["sessions"] == 0
    with pytest.raises(InvalidInputError, match="Atlantis"):
        client.usage(time_zone="Atlantis")


def test_stored_session_gains_detail_from_an_agent_and_keeps_it(tenant, reviewer, agent):
    session = make_metered_session("old", 1)
    tenant.ingest_and_consolidate(remove_detail(session))
    usage = reviewer.usage()
    assert (usage["tokensWithoutDetail"], usage["sessionsWithoutDetail"], usage["dollars"]) == (100, 1, None)
    assert reviewer.list_sessions()[0]["node"]["usage"] == {"dollars": None, "tokensWithoutDetail": 100}

    reply = agent.ingest([msgspec.json.encode(session)])
    assert (reply["refused"], reply["notices"]) == ([], [])
    tenant.ingest_and_consolidate(remove_detail(session))
    usage = reviewer.usage()
    assert (usage["sessions"], usage["sessionsWithoutDetail"], usage["cacheReadTokens"]) == (1, 0, 1000)
    timeline = tenant.query('{ session(id: "old") { timeline { turns { usage { model outputTokens } } } } }')
    assert timeline["session"]["timeline"]["turns"] == [{"usage": [{"model": MODEL, "outputTokens": 30}]}]


def test_forks_count_each_request_once(tenant, reviewer):
    def build_response(number, block):
        message_id = f"msg_01Xk7Qp2Zr9Lm4Vt8Bn3Hd{number}"
        return claude.build_assistant(number, block, message_id=message_id, usage={"output_tokens": 2**number})

    call = claude.build_bash("toolu_01Jw5Rf8Ty2Nc6Gs9Pd4Ka", "make test")
    prefix = [claude.build_user(1, "Run the tests"), build_response(2, call)]
    original = [*prefix, build_response(3, claude.build_text("They pass"))]
    new_turn = [claude.build_user(5, "Explain the parser"), build_response(6, claude.build_text("It is recursive"))]
    logs = {
        "original": original,
        "resumed": [*original, *new_turn],
        "mid-turn": [*prefix, build_response(4, claude.build_text("All pass"))],
        "renewed": [record | {"uuid": f"n{index}"} for index, record in enumerate([*original, *new_turn])],
    }
    tenant.ingest_and_consolidate(
        *(read_session(*(record | {"sessionId": name} for record in records)) for name, records in logs.items())
    )
    assert reviewer.usage()["outputTokens"] == 4 + 8 + 16 + 64


def test_daily_totals_equal_the_sums_of_the_records_after_sessions_grow_and_move(tenant, database):
    tenant.ingest_and_consolidate(
        make_metered_session("growing", 1, 23),
        make_metered_session("child", 12, 50, parent_id="growing"),
        make_metered_session("moving", 30, cwd="/work/site"),
        remove_detail(make_metered_session("plain", 2)),
        make_session("untimed", make_turn("Review it"), timed=False),
    )
    tenant.ingest_and_consolidate(
        make_metered_session("growing", 1, 23, 25, 75), make_metered_session("moving", 30, project="shop")
    )
    assert UsageRepository(database, tenant.name).list_daily_cells()
    usage = UsageService(database, tenant.name)

    def summarize_total(total):
        return {
            day: (replace(part.counts, dollars=round(part.counts.dollars, 9)), part.session_count, part.last_seen)
            for day, part in ({"all": total} | group_usage(total, Dimension.DAY)).items()
        }, total.sessions_without_detail

    for project, since_hour, until_hour in [
        (None, None, None),
        ("site", None, None),
        ("shop", 24, None),
        (None, None, 49),
        (None, 12, 76),
        (None, 20, 26),
    ]:
        history = HistoryFilter(project, *(hour and MONDAY + hour * HOUR for hour in (since_hour, until_hour)))
        assert summarize_total(usage.get_daily_total(history)) == summarize_total(usage.get_total(history))
