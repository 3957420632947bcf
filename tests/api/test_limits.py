"""Size, depth and cost limits on requests."""

import json
import re

import graphql
import pytest

from graphsvc.api.request_bodies import MAX_BODY_BYTES
from tests.support.client_documents import find_client_documents
from tests.support.surface import create_login_headers, list_routes, send_request

EXPONENTIAL_FRAGMENTS = " ".join(f"fragment f{n} on Query {{ ...f{n + 1} ...f{n + 1} }}" for n in range(60))
EXPONENTIAL_FRAGMENTS += " fragment f60 on Query { __typename }"
TRACES = "recurrenceMap(first: $n) { edges { node { traces(first: $n) { id } } } }"
TOO_LARGE = {
    "depth": ('{ cluster(id: "x") {' + " sameAs {" * 15 + " id" + " }" * 17, "15 levels"),
    "aliases": ("{" + " ".join(f"a{n}: __typename" for n in range(51)) + "}", "50 aliases"),
    "repeated fields": ("{" + " status { role }" * 4000 + "}", "1,000 fields"),
    "doubling fragments": ("{ ...f0 } " + EXPONENTIAL_FRAGMENTS, "1,000 fields"),
    "unused fragments": ("{ __typename } " + EXPONENTIAL_FRAGMENTS, "1,000 fields"),
    "pages in pages": ("{" + TRACES.replace("$n", "1000") + "}", "500,000 values"),
    "a variable's default": (f"query($n: Int = 1000) {{ {TRACES} }}", "500,000 values"),
    "lists with no page": ("{ entities {" + " mentionedWith { entity {" * 5 + " key" + " }" * 12, "500,000 values"),
    "text": ("{ __typename }" + " " * 1_000_000, "1,000,000 characters"),
}
INVALID = {
    "tokens": ("{" + " a" * 20_001 + "}", "20000 tokens"),
    "nesting": ("{a" * 5000, "nested too deeply"),
    "a cycle": ("{ ...a } fragment a on Query { ...a }", "within itself"),
    "introspection": ("{ __schema { types {" + " fields { type {" * 5 + " name" + " }" * 13, "introspection depth"),
}


@pytest.mark.parametrize("case", TOO_LARGE | INVALID)
def test_error_names_the_exceeded_limit(tenant, case):
    query, cause = (TOO_LARGE | INVALID)[case]
    code, message = tenant.get_error(query)
    assert code == ("TOO_LARGE" if case in TOO_LARGE else "INVALID_INPUT")
    assert cause in message


def test_cost_uses_variable_values(tenant):
    query = f"query($n: Int) {{ {TRACES} }}"
    assert tenant.query(query, n=700) == {"recurrenceMap": {"edges": []}}
    assert tenant.get_error(query, n=710)[0] == tenant.get_error(query, n=710.0)[0] == "TOO_LARGE"


def build_required_variables(document):
    values_by_type = {"String": "db", "ID": "db", "Boolean": False, "Int": 1}
    return {name: values_by_type[type_name] for name, type_name in re.findall(r"\$(\w+): (\w+)!(?! =)", document)}


def test_client_queries_pass_at_the_maximum_page_size(tenant):
    paged = [text for text in find_client_documents().values() if "$first" in text]
    responses = [tenant.post_query(text, **build_required_variables(text) | {"first": 1000}) for text in paged]
    assert responses
    errors = [error for response in responses for error in response.get("errors", ())]
    # The tenant is empty, so a filter by entity finds none. Resolvers run only after the limits are checked.
    assert [error for error in errors if error["extensions"]["code"] != "NOT_FOUND"] == []


def test_every_paged_field_has_a_maximum_size(tenant):
    schema = graphql.build_client_schema(tenant.query(graphql.get_introspection_query(input_value_deprecation=True)))
    paged = [
        (n, query_field, size)
        for n, query_field in schema.query_type.fields.items()
        for size in query_field.args.keys() & {"first", "topK"}
    ]
    assert paged
    for name, field, size in paged:
        required = "".join(
            f'{key}: "x" ' for key, argument in field.args.items() if graphql.is_required_argument(argument)
        )
        for invalid_size in (1001, -1):
            assert (
                "from 0 to 1,000"
                in tenant.get_error(f"{{ {name}({required}{size}: {invalid_size}) {{ __typename }} }}")[1]
            )


def test_oversized_body_is_rejected_by_content_length(service):
    owner = service.create_tenant("OWNER")
    headers = create_login_headers(owner) | {"Content-Length": str(MAX_BODY_BYTES + 1)}
    for path in ("/graphql", "/ingest", "/declarations", "/procedures/x/approve", "/workbench/decisions", "/mcp"):
        assert ("POST", path.replace("/x/", "/{id}/")) in list_routes()
        assert send_request(owner, "POST", path, headers=headers)[0] == 413, path


@pytest.mark.parametrize("path", ["/graphql", "/ingest"])
def test_deeply_nested_json_is_rejected(tenant, path):
    deep = "[" * 200_000 + "]" * 200_000
    status, response = tenant.request(path, f'{{"query": "", "variables": {{"a": {deep}}}, "messages": {deep}}}')
    assert status == 400
    assert "nested too deeply" in json.dumps(response)
