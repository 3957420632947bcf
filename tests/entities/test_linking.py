import pytest

from graphsvc.domain.entities import EntityKind
from graphsvc.domain.warnings import AgentContext, WarningKind
from tests.support.advice import build_preflight_service, make_daily_sessions
from tests.support.declarations import build_declaration
from tests.support.sessions import derive, make_edit, make_session, make_turn

STACK = build_declaration("api db", "worker db", "web api")
WORKSPACE = build_declaration(
    "app core", kind=EntityKind.PACKAGE, file="package.json", directories={"core": "libs/core", "app": "app"}
)
SHOP_CONTEXT = AgentContext("shop", "/work/shop")


def get_episode_counts(state):
    return {entity.key: count for entity, count in state.links.episode_counts.items()}


def get_edges(state):
    return {
        (edge.dependent.name, edge.dependency.name, edge.provenance)
        for edges in state.links.graph.edges_by_dependent.values()
        for edge in edges
    }


def test_service_is_scoped_to_its_project_and_host_is_global():
    calls = ["docker compose up db", "ssh prod-db-01.corp.test", "ssh prod-db-02.corp.test"]
    counts = get_episode_counts(
        derive(*make_daily_sessions(calls, cwd="/w/shop"), *make_daily_sessions(calls, cwd="/w/depot", start=1))
    )
    assert (
        counts.items()
        >= {
            "service:shop:db": 1,
            "service:depot:db": 1,
            "host:prod-db-01.corp.test": 2,
            "host:prod-db-02.corp.test": 2,
        }.items()
    )


def test_prompt_matches_known_names_and_a_new_host_needs_two_episodes():
    prompts = [
        "Why is the `API` slow? See https://wiki.corp.test/a",
        "See https://wiki.corp.test/b and https://once.test/c on apis",
    ]
    counts = get_episode_counts(
        derive(*(make_session(f"s{index}", make_turn(text)) for index, text in enumerate(prompts)), statements=[STACK])
    )
    assert (counts["service:shop:api"], counts["host:wiki.corp.test"], "host:once.test" in counts) == (1, 2, False)


def test_edit_refers_to_the_package_that_contains_the_file():
    assert (
        get_episode_counts(derive(*make_daily_sessions([make_edit("libs/core/src/a.ts")]), statements=[WORKSPACE]))[
            "package:shop:core"
        ]
        == 1
    )


def test_claim_in_a_prompt_creates_an_edge_to_a_known_entity():
    prompts = ["Note that billing depends on db, so be careful", "I think the fix depends on timing here"]
    state = derive(
        *(make_session(f"s{index}", make_turn(text)) for index, text in enumerate(prompts)),
        statements=[build_declaration("api db")],
    )
    assert get_edges(state) == {("api", "db", "declared"), ("billing", "db", "request")}
    assert "other:shop:db" not in get_episode_counts(state)


@pytest.mark.parametrize(
    "line", ["docker compose down db", "psql -h db -c 'drop table orders'", "kubectl delete svc/db"]
)
def test_destroying_an_entity_lists_its_dependents(line):
    (warning,) = build_preflight_service(statements=[STACK]).check_command(SHOP_CONTEXT, line)
    assert warning.kind is WarningKind.BLAST_RADIUS
    assert warning.message.endswith("Depending on the service `db`, nearest first: `api`, `worker`, `web`.")


@pytest.mark.parametrize(
    "line",
    [
        "docker compose logs db",
        "docker compose up -d db",
        "psql -h db -c 'select 1'",
        "docker compose stop web",
        "rm -r libs/core/dist",
    ],
)
def test_reading_and_harmless_changes_never_warn(line):
    assert build_preflight_service(statements=[STACK, WORKSPACE]).check_command(SHOP_CONTEXT, line) == []


def test_same_name_in_another_project_gives_no_warning():
    assert (
        build_preflight_service(statements=[STACK]).check_command(AgentContext("depot"), "docker compose down db") == []
    )


def test_an_edit_to_a_shared_package_warns_once_and_not_for_its_tests():
    preflight = build_preflight_service(*make_daily_sessions(["ls"]), statements=[WORKSPACE])
    context = AgentContext(cwd="/work/shop/app", session_id="live")
    assert (
        preflight.record_edit(context, ["/work/shop/libs/core/tests/a.ts", "../libs/core/README.md", "main.ts"]) == []
    )
    assert "`app`" in preflight.record_edit(context, ["/work/shop/libs/core/a.ts"])[0].message
    assert preflight.record_edit(context, ["/work/shop/libs/core/b.ts"]) == []
    assert "takes away `core`" in preflight.check_command(context, "rm -rf ../libs")[0].message


def test_routinely_edited_package_warns_only_on_removal():
    preflight = build_preflight_service(
        *make_daily_sessions(*[[make_edit("libs/core/a.ts")]] * 5), statements=[WORKSPACE]
    )
    assert preflight.record_edit(SHOP_CONTEXT, ["libs/core/a.ts"]) == []
    assert preflight.check_command(SHOP_CONTEXT, "git rm -r libs/core")
