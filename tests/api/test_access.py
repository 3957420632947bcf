"""Authentication, roles, origin checks and error responses."""

import json
from dataclasses import replace

import pytest

from graphsvc.pipeline.tenant import Tenant

STATUS_REQUEST = json.dumps({"query": "{ status { tenant } }"})


@pytest.mark.parametrize("path", ["/graphql", "/ingest", "/declarations"])
@pytest.mark.parametrize("token", ["", "made-up"])
def test_only_health_is_accessible_without_a_token(tenant, path, token):
    unauthenticated = replace(tenant, token=token)
    assert unauthenticated.request(path, STATUS_REQUEST)[0] == 401
    assert unauthenticated.request("/health")[0] == 200


def test_roles_restrict_mutations(service, tenant):
    agent = service.create_tenant("AGENT")
    assert tenant.get_error('mutation { createToken(tenant: "default", role: OWNER) }')[0] == "FORBIDDEN"
    assert agent.get_error('mutation { mergeProjects(source: "a", target: "b") { name } }')[0] == "FORBIDDEN"
    assert agent.query("{ status { tenant role } }")["status"] == {"tenant": agent.name, "role": "AGENT"}


def test_token_is_not_stored_in_plain_text(tenant, driver):
    (record,) = driver.execute_query("MATCH (t:Token {tenant: $name}) RETURN properties(t)", name=tenant.name).records
    assert tenant.token not in repr(record)


@pytest.mark.parametrize("headers", [{"Host": "rebound.test:80"}, {"Origin": "https://elsewhere.test"}])
def test_foreign_host_or_origin_is_rejected(tenant, headers):
    assert tenant.request("/graphql", STATUS_REQUEST, headers)[0] == 403


@pytest.mark.parametrize(
    "body", ["", "[]", '{"query": ""}', '{"query": "{ projects { name } }", "operationName": "x"}']
)
def test_malformed_request_is_invalid_input(tenant, body):
    status, reply = tenant.request("/graphql", body)
    assert (status, reply["error"]["code"]) == (400, "INVALID_INPUT")


@pytest.mark.parametrize(("query", "cause"), [("{ nope }", "nope"), ("{", "Syntax"), ("{a" * 5000, "")])
def test_invalid_query_error_names_the_cause(tenant, query, cause):
    code, message = tenant.get_error(query)
    assert code == "INVALID_INPUT"
    assert cause in message


def test_internal_error_details_are_not_in_the_response_or_log(tenant, monkeypatch, caplog):
    def raise_key_error(self):
        raise KeyError("private" + " text")

    monkeypatch.setattr(Tenant, "get_counts", raise_key_error)
    code, message = tenant.get_error("{ status { counts { sessions } } }")
    assert code == "ERROR"
    assert "KeyError" in caplog.text
    assert "private text" not in message + caplog.text
