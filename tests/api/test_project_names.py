import gzip

import pytest

from graphsvc.client import Client
from tests.support.archives import export_tenant
from tests.support.sessions import make_shipping_session
from tests.support.skills import build_release_session

LIST_AND_SEARCH = """query($project: String, $query: String!) {
    rules(project: $project) { id }
    skills(project: $project) { id }
    searchProcedures(project: $project, query: $query) { id }
}"""
FORGET = "mutation($project: String, $session: String) { forget(project: $project, session: $session) { sessions } }"


def list_active_rules(client, project):
    return [rule["text"] for rule in client.activate_rules(project=project)]


def test_rule_stays_with_its_repository_when_another_has_the_same_name(tenant):
    with Client(tenant.url, tenant.token) as client:
        tenant.ingest_and_consolidate(make_shipping_session("a", cwd="/home/a/south/web", remote="git.test/south/web"))
        client.define_rule("Keep the changelog current", project="web")
        tenant.ingest_and_consolidate(make_shipping_session("b", cwd="/home/a/north/web", remote="git.test/north/web"))
        assert sorted(project["name"] for project in client.projects()) == ["north/web", "south/web"]
        assert list_active_rules(client, "south/web") == list_active_rules(client, "web") != []
        assert list_active_rules(client, "north/web") == []


def test_rule_applies_to_each_part_of_a_project_that_was_split(tenant):
    with Client(tenant.url, tenant.token) as client:
        client.define_rule("Keep the changelog current", project="web")
        tenant.ingest_and_consolidate(
            *(make_shipping_session(parent, cwd=f"/home/a/{parent}/web") for parent in ("north", "south"))
        )
        for project in ("north/web", "south/web"):
            assert list_active_rules(client, project) == ["Keep the changelog current"]
            found = tenant.query(LIST_AND_SEARCH, project=project, query="changelog")
            assert len(found["rules"]) == len(found["searchProcedures"]) == 1


def test_skill_follows_its_repository_when_another_has_the_same_name(tenant):
    tenant.ingest_and_consolidate(*(build_release_session(day, remote="git.test/south/web") for day in range(4)))
    (candidate,) = tenant.query("{ candidates { id hash } }")["candidates"]
    tenant.query("mutation($id: ID!, $hash: String!) { approve(id: $id, hash: $hash) { id } }", **candidate)
    tenant.ingest_and_consolidate(make_shipping_session("b", cwd="/home/a/north/web", remote="git.test/north/web"))
    for project, expected_count in (("south/web", 1), ("web", 1), ("north/web", 0)):
        found = tenant.query(LIST_AND_SEARCH, project=project, query="relctl")
        assert len(found["skills"]) == len(found["searchProcedures"]) == expected_count


@pytest.mark.parametrize("is_namesake_stored_first", [True, False])
@pytest.mark.parametrize("forgotten", [{"project": "web"}, {"session": "a"}])
def test_namesake_does_not_inherit_the_rules_of_a_forgotten_project(tenant, forgotten, is_namesake_stored_first):
    south = {"cwd": "/home/a/south/web", "remote": "git.test/south/web"}
    namesake = make_shipping_session("b", cwd="/home/a/north/web", remote="git.test/north/web")
    with Client(tenant.url, tenant.token) as client:
        tenant.ingest_and_consolidate(make_shipping_session("a", **south))
        client.define_rule("Keep the changelog current", project="web")
        if is_namesake_stored_first:
            tenant.ingest_and_consolidate(namesake)
        tenant.query(FORGET, **forgotten)
        tenant.ingest_and_consolidate(namesake)
        assert [project["name"] for project in client.projects()] == ["north/web"]
        assert list_active_rules(client, "north/web") == []
        assert b"south" not in gzip.decompress(export_tenant(tenant))

        tenant.ingest_and_consolidate(make_shipping_session("c", day=1, **south))
        assert list_active_rules(client, "south/web") == ["Keep the changelog current"]
