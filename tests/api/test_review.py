"""Approving, rejecting and retiring skills, through GraphQL and the REST routes."""

import json

import pytest

from tests.support.skills import build_release_session, build_release_sessions

CANDIDATES_QUERY = "{ candidates { id name hash files { path content } dependents } }"
APPROVE = """
mutation($id: ID!, $hash: String!, $files: [SkillFileInput!]) {
  approve(id: $id, hash: $hash, files: $files, by: "Reviewer", reason: "useful") { status version { hash } }
}"""


@pytest.fixture
def candidate(tenant):
    tenant.ingest_and_consolidate(*build_release_sessions())
    return tenant.query(CANDIDATES_QUERY)["candidates"][0]


def list_active_skill_files(tenant):
    return [
        skill["version"]["files"]
        for skill in tenant.query("{ skills { version { files { path content } } } }")["skills"]
    ]


def test_approved_files_are_served_until_retired_and_decisions_are_recorded(tenant, candidate):
    assert list_active_skill_files(tenant) == []
    assert (
        tenant.query(APPROVE, id=candidate["id"], hash=candidate["hash"])["approve"]["version"]["hash"]
        == candidate["hash"]
    )
    tenant.ingest_and_consolidate(build_release_session(5, "relctl sign"), build_release_session(6, "relctl sign"))
    assert (list_active_skill_files(tenant), tenant.query(CANDIDATES_QUERY)["candidates"]) == ([candidate["files"]], [])
    tenant.query("mutation($id: ID!) { retire(id: $id) { id } }", id=candidate["name"])
    assert list_active_skill_files(tenant) == []
    skill = tenant.query(
        "mutation($id: ID!) { restore(id: $id) { decisions { ruling who reason } } }", id=candidate["id"]
    )
    decisions = skill["restore"]["decisions"]
    assert list_active_skill_files(tenant) == [candidate["files"]]
    assert [decision["ruling"] for decision in decisions] == ["APPROVE", "RETIRE", "RESTORE"]
    assert (decisions[0]["who"].split()[0], decisions[0]["reason"]) == ("Reviewer", "useful")


def test_approval_fails_if_new_sessions_changed_the_hash(tenant, candidate):
    tenant.ingest_and_consolidate(*(build_release_session(number, "relctl sign") for number in (5, 6, 7)))
    assert tenant.get_error(APPROVE, id=candidate["id"], hash=candidate["hash"])[0] in ("INVALID_INPUT", "NOT_FOUND")
    assert list_active_skill_files(tenant) == []


def test_edited_files_are_served_and_path_traversal_is_rejected(tenant, candidate):
    path_traversal = [*candidate["files"], {"path": "scripts/../../x", "content": ""}]
    assert (
        "plain name" in tenant.get_error(APPROVE, id=candidate["id"], hash=candidate["hash"], files=path_traversal)[1]
    )
    edited = [file | {"content": file["content"] + "# Checked.\n"} for file in candidate["files"]]
    tenant.query(APPROVE, id=candidate["id"], hash=candidate["hash"], files=edited)
    assert list_active_skill_files(tenant) == [edited]


def test_version_lists_the_parameters_of_the_edited_script(tenant, candidate):
    renamed = [file | {"content": file["content"].replace("--version)", "--tag | -t)")} for file in candidate["files"]]
    tenant.query(APPROVE, id=candidate["id"], hash=candidate["hash"], files=renamed)
    [skill] = tenant.query("{ skills { version { parameters { name isSwitch } } } }")["skills"]
    assert skill["version"]["parameters"][-1] == {"name": "tag", "isSwitch": False}
    assert "version" not in [parameter["name"] for parameter in skill["version"]["parameters"]]


@pytest.mark.parametrize(("action", "skills"), [("approve", 1), ("reject", 0)])
def test_rest_routes_match_the_mutations_and_require_a_reviewer(service, tenant, candidate, action, skills):
    request = f"/procedures/{candidate['id']}/{action}", json.dumps({"hash": candidate["hash"]})
    agent = service.create_tenant("AGENT", tenant.name)
    assert agent.get_error(APPROVE, id=candidate["id"], hash=candidate["hash"])[0] == "FORBIDDEN"
    assert [caller.request(*request)[0] for caller in (agent, service.create_tenant(), tenant, tenant)] == [
        403,
        404,
        200,
        404,
    ]
    assert (len(list_active_skill_files(tenant)), tenant.query(CANDIDATES_QUERY)["candidates"]) == (skills, [])


def test_script_names_the_dependents_of_accessed_entities(tenant):
    tenant.query('mutation { stateDependency(dependent: "billing", dependsOn: "orders-db", project: "shop") }')
    tenant.ingest_and_consolidate(
        *(build_release_session(number, "docker compose restart orders-db") for number in range(3))
    )
    [candidate] = tenant.query(CANDIDATES_QUERY)["candidates"]
    script = candidate["files"][1]["content"]
    assert "billing" in candidate["dependents"][0]
    assert script.index("billing") < script.index("step relctl build")
