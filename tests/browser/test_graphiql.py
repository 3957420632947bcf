"""GraphiQL, its example queries, and the schema descriptions that it shows."""

import json
from importlib.resources import files

import graphql
from playwright.sync_api import expect

from tests.support.sessions import make_shipping_session
from tests.support.skills import build_release_sessions
from tests.support.surface import create_login_headers, send_request

EXAMPLES = files("graphsvc.api.graphiql").joinpath("static/examples.graphql").read_text().split("\n\n")


def test_example_runs_only_when_signed_in(signed_in, tenant):
    tenant.ingest_and_consolidate(make_shipping_session("a"), make_shipping_session("b"), make_shipping_session("c"))
    signed_in.goto(f"{tenant.url}/graphql")
    signed_in.locator(".graphiql-execute-button").click()
    expect(signed_in.locator(".result-window")).to_contain_text("git push")
    signed_in.get_by_label("Show Documentation Explorer").click()
    expect(signed_in.locator(".graphiql-doc-explorer")).to_contain_text("ClusterConnection")
    signed_in.context.clear_cookies()
    signed_in.reload()
    expect(signed_in.get_by_text("graphsvc open")).to_be_visible()


def test_each_example_returns_data_from_the_demo(demo):
    for example in EXAMPLES:
        assert "\nmutation " in example or all(demo.query(example).values()), example


def test_approve_example_records_the_name_of_the_signed_in_person(tenant):
    tenant.ingest_and_consolidate(*build_release_sessions())
    [candidate] = tenant.query(next(example for example in EXAMPLES if "query Queue" in example))["candidates"]
    operation = {
        "query": next(example for example in EXAMPLES if "mutation Approve" in example),
        "variables": {"id": candidate["id"], "hash": candidate["hash"]},
    }
    headers = create_login_headers(tenant, "?by=Ada")
    reply = send_request(tenant, "POST", "/workbench/graphql", json.dumps(operation), headers)[1]
    assert json.loads(reply)["data"]["approve"]["decisions"][0]["who"].startswith("Ada (reviewer token")


def test_every_type_field_and_argument_is_described(tenant):
    schema = graphql.build_client_schema(tenant.query(graphql.get_introspection_query()))
    types = [element for name, element in schema.type_map.items() if not name.startswith("__")]
    fields = {
        f"{element.name}.{name}": field for element in types for name, field in getattr(element, "fields", {}).items()
    }
    arguments = {
        f"{field_path}({name})": argument
        for field_path, field in fields.items()
        for name, argument in getattr(field, "args", {}).items()
    }
    elements = {element.name: element for element in types} | fields | arguments
    assert arguments
    assert [name for name, element in elements.items() if not element.description] == []
