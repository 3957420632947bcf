"""The `recurrenceMap` query: paging, filters, statistics and batched loading."""

import pytest

from graphsvc.storage.database import Database
from tests.support.sessions import make_edit, make_session, make_shipping_session, make_turn

PAGE = """query($after: String, $first: Int) { recurrenceMap(first: $first, after: $after) {
  edges { node { id sessionIds } } pageInfo { hasNextPage endCursor } } }"""
NESTED_QUERY = """{ recurrenceMap { edges { node { projects { name sessions } traces { commands verdict
  episode { request turns { prompt } entities { key } session { id project { name } } } } } } } }"""


def make_publish_session(name, program, day, **options):
    return make_session(
        name, make_turn(name, make_edit(), f"{program} build", f"{program} publish"), day=day, **options
    )


@pytest.fixture(scope="module")
def team(service):
    tenant = service.create_tenant()
    tenant.ingest_and_consolidate(
        *(make_shipping_session(f"ship{index}", day=7 * (index // 2)) for index in range(4)),
        *(make_publish_session(f"site{index}", "hugo", day=20 + index, cwd="/work/site") for index in range(3)),
        *(make_publish_session(f"chart{index}", "helm", day=index, cwd=f"/work/ops{index}") for index in range(2)),
    )
    return tenant


def list_session_counts(tenant, arguments):
    edges = tenant.query(f"{{ recurrenceMap({arguments}) {{ edges {{ node {{ sessionCount }} }} }} }}")
    return [edge["node"]["sessionCount"] for edge in edges["recurrenceMap"]["edges"]]


def test_pages_are_contiguous_and_ordered_by_session_count(team):
    rows, after = [], None
    while (page := team.query(PAGE, first=1, after=after)["recurrenceMap"])["edges"]:
        rows += [len(edge["node"]["sessionIds"]) for edge in page["edges"]]
        assert page["pageInfo"]["hasNextPage"] == (rows[-1] != 2)
        after = page["pageInfo"]["endCursor"]
    assert rows == [4, 4, 3, 2]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('project: "site"', [3]),
        ('project: "nowhere"', []),
        ("kind: TASK", []),
        ("minSessions: 3", [4, 4, 3]),
        ('search: "HELM publish"', [2]),
        ('since: "2026-01-20T00:00:00"', [3]),
    ],
)
def test_filters_select_clusters(team, arguments, expected):
    assert list_session_counts(team, arguments) == expected


def test_cluster_has_its_statistics(team):
    fields = "recurrence successRatio minutesSpent savesMinutesEstimate weeklyTrend(weeks: 4) { start runs }"
    row = team.query(f'{{ recurrenceMap(search: "hugo") {{ edges {{ node {{ {fields} }} }} }} }}')
    assert row["recurrenceMap"]["edges"][0]["node"] == {
        "recurrence": 3,
        "successRatio": 1.0,
        "minutesSpent": 1.5,
        "savesMinutesEstimate": 0.25,
        "weeklyTrend": [
            {"start": "2026-01-05", "runs": 0},
            {"start": "2026-01-12", "runs": 0},
            {"start": "2026-01-19", "runs": 1},
            {"start": "2026-01-26", "runs": 2},
        ],
    }


def test_nested_fields_take_one_query_per_level(team, monkeypatch):
    executed_queries, read = [], Database.read
    monkeypatch.setattr(
        Database, "read", lambda self, query, **options: executed_queries.append(query) or read(self, query, **options)
    )
    last = team.query(NESTED_QUERY)["recurrenceMap"]["edges"][-1]["node"]
    assert (
        len(
            [query for query in executed_queries if query.startswith(("recurrence/", "entities/list_episode_entities"))]
        )
        == 6
    )
    assert last["projects"] == [{"name": "ops0", "sessions": 1}, {"name": "ops1", "sessions": 1}]
    assert last["traces"][0] == {
        "commands": ["helm build", "helm publish"],
        "verdict": "SUCCESS",
        "episode": {
            "request": "chart1",
            "turns": [{"prompt": "chart1"}],
            "entities": [{"key": "file:ops1:src/app.py"}, {"key": "tool:helm"}],
            "session": {"id": "chart1", "project": {"name": "ops1"}},
        },
    }


@pytest.mark.parametrize(("variables", "cause"), [({"first": 1001}, "1,000"), ({"after": "é!"}, "cursor")])
def test_invalid_paging_argument_is_named(team, variables, cause):
    code, message = team.get_error(PAGE, **variables)
    assert code == "INVALID_INPUT"
    assert cause in message


def test_another_tenant_cannot_read_a_cluster_by_id(team, tenant):
    cluster = team.query(PAGE)["recurrenceMap"]["edges"][0]["node"]["id"]
    cluster_query = "query($id: ID!) { cluster(id: $id) { sessionCount } }"
    assert team.query(cluster_query, id=cluster) == {"cluster": {"sessionCount": 4}}
    assert tenant.query(cluster_query, id=cluster) == {"cluster": None}
    assert list_session_counts(tenant, "first: 9") == []
    assert set(tenant.get_counts().values()) == {0}


@pytest.mark.parametrize("period", ["", 'since: "2026-01-01T00:00:00"'])
def test_generic_rows_can_be_listed_last(team, period):
    assert list_session_counts(team, f"order: GENERIC_LAST {period}") == [4, 3, 2, 4]
