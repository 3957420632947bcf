"""A project or period restricts the figures and the order of the map and of pitfalls."""

import random
from datetime import UTC, datetime

import anyio
import pytest

from graphsvc.recurrence.models import ClusterOrder
from tests.support.command_line import CommandLine
from tests.support.mcp_client import call_tool, connect_over_http
from tests.support.mistakes import ERROR, FIX, MISTAKE
from tests.support.sessions import DAY, MONDAY, make_edit, make_failed_call, make_session, make_turn
from tests.support.surface import create_login_headers, send_request

PROJECTS = ("north", "south", "west")
PROGRAMS = ("hugo", "helm", "packer", "goreleaser")
DAY_COUNT = 40
MAP = """query($project: String, $since: DateTime, $until: DateTime, $order: ClusterOrder! = SESSIONS, $first: Int,
               $after: String) {
  recurrenceMap(project: $project, since: $since, until: $until, order: $order, first: $first, after: $after) {
    pageInfo { hasNextPage endCursor }
    edges { node {
      id title sessionCount sessionIds recurrence successes failures successRatio minutesSpent savesMinutesEstimate
      avoidableCalls avoidableTokens tokens firstSeen lastSeen generic projects { name sessions }
      weeklyTrend { start runs }
      traces(first: 100) { id startedAt seconds tokens episode { session { id project { name } } } }
    } }
  }
}"""
PITFALLS = """query($project: String, $since: DateTime, $until: DateTime) {
  pitfalls(project: $project, since: $since, until: $until) {
    id subject projects sessions failures successes callsLost minutesLost tokensLost firstSeen lastSeen
  }
}"""


def format_day(day):
    return datetime.fromtimestamp(MONDAY + day * DAY, UTC).isoformat()


def list_rows(tenant, **variables):
    return [edge["node"] for edge in tenant.query(MAP, **variables)["recurrenceMap"]["edges"]]


def make_random_session(generator, day):
    turns = []
    for program in generator.choices(PROGRAMS, k=generator.randint(1, 3)):
        last_call = f"{program} publish"
        last_call = generator.choice([last_call, last_call, make_failed_call(last_call, f"Cannot reach {program}")])
        retry = [f"{program} build"] * generator.randint(0, 2)
        turns.append(make_turn("", make_edit(), f"{program} build", *retry, last_call))
    if generator.random() < 0.5:
        turns.append(make_turn("", make_edit(), make_failed_call(MISTAKE, ERROR, 2), FIX))
    return make_session(f"s{day}", *turns, day=day, project=generator.choice(PROJECTS))


@pytest.fixture(scope="module")
def sessions():
    generator = random.Random(19)
    return [make_random_session(generator, day) for day in range(DAY_COUNT)]


@pytest.fixture(scope="module")
def team(service, sessions):
    tenant = service.create_tenant()
    tenant.ingest_and_consolidate(*sessions)
    return tenant


def generate_filters(seed, sessions):
    """Yield GraphQL variables, each with the ids of the sessions that they select. A session lasts less than a day."""
    generator = random.Random(seed)
    for _ in range(8):
        project = generator.choice([None, *PROJECTS])
        start, end = sorted(generator.sample(range(DAY_COUNT + 1), 2))
        session_ids = {session.id for session in sessions[start:end] if project in (None, session.project)}
        yield {"project": project, "since": format_day(start), "until": format_day(end)}, session_ids


@pytest.mark.parametrize("seed", range(3))
def test_filter_that_covers_everything_changes_nothing(tenant, seed):
    generator = random.Random(seed)
    sessions = [make_random_session(generator, day) for day in range(12)]
    tenant.ingest_and_consolidate(*sessions)
    period = {"since": format_day(0), "until": format_day(12)}
    for order in ClusterOrder:
        assert list_rows(tenant, order=order.name, **period) == list_rows(tenant, order=order.name) != []
    assert tenant.query(PITFALLS, **period) == tenant.query(PITFALLS) != {"pitfalls": []}
    for project in {session.project for session in sessions} - {sessions[0].project}:
        tenant.query(f'mutation {{ mergeProjects(source: "{project}", target: "{sessions[0].project}") {{ name }} }}')
    assert list_rows(tenant, project=sessions[0].project) == list_rows(tenant)
    assert tenant.query(PITFALLS, project=sessions[0].project) == tenant.query(PITFALLS)


def test_row_has_exactly_the_runs_within_the_filter(team, sessions):
    all_rows, compared_count = list_rows(team), 0
    for variables, session_ids in generate_filters(1, sessions):
        rows = {row["id"]: row for row in list_rows(team, **variables)}
        counts = [row["sessionCount"] for row in rows.values()]
        assert counts == sorted(counts, reverse=True)
        for unfiltered in all_rows:
            traces = [trace for trace in unfiltered["traces"] if trace["episode"]["session"]["id"] in session_ids]
            expected_ids = sorted({trace["episode"]["session"]["id"] for trace in traces})
            assert (unfiltered["id"] in rows) == (len(expected_ids) >= 2)
            if row := rows.get(unfiltered["id"]):
                compared_count += 1
                assert (row["traces"], row["sessionIds"]) == (traces, expected_ids)
                assert row["recurrence"] == sum(week["runs"] for week in row["weeklyTrend"]) == len(traces)
                assert row["minutesSpent"] == round(sum(trace["seconds"] for trace in traces) / 60, 2)
                assert row["tokens"] == sum(trace["tokens"] for trace in traces)
                assert (row["firstSeen"], row["lastSeen"]) == (traces[-1]["startedAt"], traces[0]["startedAt"])
                assert sum(project["sessions"] for project in row["projects"]) == len(expected_ids)
    assert compared_count > 8


def test_statistics_equal_those_of_a_tenant_with_only_the_filtered_sessions(team, tenant, sessions):
    tenant.ingest_and_consolidate(*(session for session in sessions if session.project == "north"))
    fields = ("id", "sessionIds", "successRatio", "minutesSpent", "savesMinutesEstimate", "avoidableCalls")
    filtered, expected = (
        [[row[field] for field in fields] for row in rows]
        for rows in (list_rows(team, project="north"), list_rows(tenant))
    )
    assert filtered == expected != []


def test_pitfall_counts_only_the_failures_within_the_filter(team, sessions):
    failed_ids = {session.id for session in sessions if session.turns[-1].calls[-1].command == FIX}
    for variables, session_ids in generate_filters(2, sessions):
        rows = team.query(PITFALLS, **variables)["pitfalls"]
        assert [row["sessions"] for row in rows] == sorted((row["sessions"] for row in rows), reverse=True)
        count = len(failed_ids & session_ids)
        statistics = [
            (row["sessions"], row["failures"], row["callsLost"]) for row in rows if "--colour" in row["subject"]
        ]
        assert statistics == [(count, count, count)] * bool(count)


@pytest.mark.parametrize("project", [None, "south"])
@pytest.mark.parametrize(
    ("order", "field"),
    [
        ("SESSIONS", "sessionCount"),
        ("RUNS", "recurrence"),
        ("TIME_SPENT", "minutesSpent"),
        ("TIME_SAVED", "savesMinutesEstimate"),
        ("LAST_SEEN", "lastSeen"),
    ],
)
def test_pages_follow_the_order(team, project, order, field):
    rows, page_info = [], {"hasNextPage": True, "endCursor": None}
    while page_info["hasNextPage"]:
        page = team.query(MAP, project=project, order=order, first=2, after=page_info["endCursor"])["recurrenceMap"]
        rows, page_info = rows + [edge["node"] for edge in page["edges"]], page["pageInfo"]
    assert rows == list_rows(team, project=project, order=order)
    assert len(rows) > 2
    assert [row[field] for row in rows] == sorted((row[field] for row in rows), reverse=True)


def test_sessions_with_no_times_are_in_a_project_but_in_no_period(tenant):
    work = make_turn("", make_edit(), "hugo build", "hugo publish")
    tenant.ingest_and_consolidate(*(make_session(name, work, timed=False) for name in "abc"))
    assert list_rows(tenant, project="shop", order="TIME_SPENT") == list_rows(tenant) != []
    assert list_rows(tenant, until="9999-12-31T23:59:59") == list_rows(tenant, since="0001-01-01T00:00:00") == []


def test_invalid_period_and_cursor_of_another_order_are_refused(team):
    assert "later than `until`" in team.get_error(MAP, since=format_day(2), until=format_day(1))[1]
    cursor = team.query(MAP, first=1)["recurrenceMap"]["pageInfo"]["endCursor"]
    assert "TIME_SPENT" in team.get_error(MAP, order="TIME_SPENT", after=cursor)[1]


def test_every_interface_shows_the_restricted_statistics(team, tmp_path):
    variables = {"project": "north", "since": format_day(3), "until": format_day(30)}
    row, pitfall = list_rows(team, order="TIME_SPENT", **variables)[0], team.query(PITFALLS, **variables)["pitfalls"][0]

    cli = CommandLine(tmp_path, GRAPHSVC_URL=team.url, GRAPHSVC_TOKEN=team.token)
    options = [f"--{name}={value}" for name, value in variables.items()]
    assert cli.get_json("map", "--sort", "time-spent", *options)[0]["minutesSpent"] == row["minutesSpent"]
    details = cli.get_json("map", row["id"], "--limit", 100, *options)
    assert details["recurrence"] == len(details["traces"]) == row["recurrence"]
    assert "two sessions in that project and period" in cli.get_error("map", row["id"], "--until", "2020-01-01")
    assert cli.get_json("pitfalls", *options)[0]["failures"] == pitfall["failures"]

    async def call_map_tool():
        async with connect_over_http(cli, team) as client:
            return await call_tool(client, "recurrence_map", order="time_spent", limit=1, **variables)

    assert f'"{row["title"]}", in {row["sessionCount"]} sessions' in anyio.run(call_map_tool)

    headers, query = create_login_headers(team), "project=north&since=2026-01-08&until=2026-02-03"
    map_page, cluster_page, pitfalls_page, pitfall_page = (
        send_request(team, "GET", f"/workbench/{path}?{query}", headers=headers)[1]
        for path in ("map", f"map/{row['id']}", "pitfalls", f"pitfalls/{pitfall['id']}")
    )
    assert f"/map/{row['id']}?{query}" in map_page.replace("&amp;", "&")
    assert f'{row["sessionCount"]}</td><td class="numeric" data-label="Runs">{row["recurrence"]}</td>' in map_page
    assert cluster_page.count("Open in the session") == row["recurrence"]
    assert f'"Failed">{pitfall["failures"]}</td>' in pitfalls_page
    assert pitfall_page.count("Open in the session") == pitfall["failures"]
    for path in ("map", "pitfalls"):
        assert "Nothing matches" in send_request(team, "GET", f"/workbench/{path}?until=2020-01-01", headers=headers)[1]
