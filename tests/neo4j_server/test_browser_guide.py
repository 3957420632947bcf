"""Runs the queries of the Neo4j Browser guide against the demo history."""

import pytest

from graphsvc.client import Client
from graphsvc.local.demo.checkouts import write_checkouts
from graphsvc.local.demo.history import ensure_demo_history
from graphsvc.local.importer import import_paths
from graphsvc.local.provenance import Provenance
from graphsvc.local.scanning import scan_directory
from graphsvc.neo4j_server.browser.guide import load_guide

GUIDE = load_guide()


@pytest.fixture(scope="module")
def reviewed_demo(service, tmp_path_factory):
    tenant, directory = service.create_tenant(), tmp_path_factory.mktemp("guide")
    with Client(tenant.url, tenant.token) as client:
        import_paths(client, [ensure_demo_history(directory / "logs")], Provenance("laptop", None))
        for project, checkout in write_checkouts(directory / "checkouts").items():
            client.declare(scan_directory(checkout, project, ignore_repository=True).declaration)
        top_candidate = client.candidate(client.candidates()[0]["id"])
        client.approve(top_candidate["id"], top_candidate["hash"], by="Ada")
    return tenant


@pytest.mark.parametrize("question", GUIDE.questions, ids=lambda question: question.title)
def test_a_guide_query_is_read_only_and_returns_only_its_tenants_rows(question, reviewed_demo, tenant, driver):
    result = driver.execute_query(question.build_query(reviewed_demo.name))
    assert result.records
    assert result.summary.query_type == "r"
    assert not driver.execute_query(question.build_query(tenant.name)).records


def test_the_opening_query_returns_nodes_of_one_tenant(reviewed_demo, demo, driver):
    records = driver.execute_query(GUIDE.opening_query).records
    assert len({node["tenant"] for record in records for node in record["recurs"].nodes}) == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("api", {"api", "gateway"}),
        ("ledger", {"ledger", "postgres", "api", "payouts", "gateway"}),
        ("courier.pro", {"api/courier.proto", "generate", "dist/courier", "build", "test", "image", "deploy"}),
    ],
)
def test_the_dependents_question_prefers_an_exact_name_and_is_complete(name, expected, reviewed_demo, driver):
    (question,) = (question for question in GUIDE.questions if question.title == "What depends on this?")
    records = driver.execute_query(question.build_query(reviewed_demo.name).replace("''", repr(name), 1)).records
    assert {record["reached"]["name"] for record in records} == expected


def test_scanning_the_demo_checkouts_adds_no_project(reviewed_demo):
    projects = reviewed_demo.query("{ projects { name } }")["projects"]
    assert {project["name"] for project in projects} == {"courier", "ledger", "storefront"}
