"""Tenant isolation: calls every route, GraphQL field and MCP tool with one tenant's ids and another tenant's token."""

import gzip
import json
import re
from dataclasses import dataclass, replace
from urllib.parse import urlencode

import pytest

from graphsvc.api.workbench.actions import ACTIONS
from tests.support.graph import read_graph
from tests.support.mistakes import ERROR, FIX, MISTAKE, build_shell_event
from tests.support.sessions import make_failed_call, make_session, make_shell_call, make_turn
from tests.support.skills import build_release_session
from tests.support.surface import (
    ARGUMENT_VALUES,
    PAGE_PATHS,
    OperationGenerator,
    create_login_headers,
    iter_page_responses,
    iter_tool_responses,
    list_routes,
    send_request,
)
from tests.support.tenant import Tenant

PRIVATE_MARKER = "quokka"
AGENT_MUTATIONS = {
    *("recordSession", "recordNote", "recordSkillOutcome", "recordRuleOutcome", "consolidate"),
    *("defineRule", "induceRule", "induceRuleFromRun", "promoteNotes", "extract"),
    *("leaseDistillationJob", "resumeDistillationJob", "releaseDistillationJob", "submitDistillation"),
}
AGENT_POST_PATHS = re.compile(r"/(graphql|ingest|mcp|sign-ins|hooks/\w+|workbench/graphql)")
REDIRECT = 307
OPEN_ROUTES = {"/health", "/identity", "/graphiql", "/live", "/ready"}
# These show no text of the seeded history. Every other field, tool and page must show the marker to its own tenant.
FIELDS_WITHOUT_MARKER = {
    *("status", "projects", "usage", "backtest", "distillationStatus", "hasDistillationBacklog", "isKnownProject"),
    *("knownFix", "checkSuccessCriteria", "corrections", "proposals", "tokens", "unchangedFiles"),
}
TOOLS_WITHOUT_MARKER = {"propose_rule", "record_rule_outcome", "submit_distillation"}
STORED_IDS_QUERY = """{ candidates { id hash } pitfalls { id } rules { id }
  recurrenceMap { edges { node { id traces(first: 1) { episode { id request } } } } } }"""


def seed_tenant(tenant, marker):
    """Store data that contains `marker`. Ids are the same in every tenant, so a join without the tenant leaks it."""
    failure = make_failed_call(MISTAKE, f"{ERROR} ({marker})", 2)
    listing = make_turn(f"List the items for {marker}", failure, f"{FIX} --shelf {marker}", reply=marker)
    tenant.ingest_and_consolidate(
        *(make_session(f"listing-{day}", listing, day=day, author=marker) for day in range(4)),
        *(
            build_release_session(n, make_shell_call(f"relctl tell --to {marker}", marker), branch=marker)
            for n in range(4)
        ),
        *(
            make_session(
                f"backup-{n}", make_turn(f"Back up {marker}", f"dumpctl save {marker}", "dumpctl pack", "dumpctl send")
            )
            for n in range(4)
        ),
    )
    tenant.query(
        """mutation($word: String!, $host: String!, $alias: String!, $text: String!) {
        defineRule(rule: {text: $text}) { id }
        stateDependency(dependent: $word, dependsOn: "orders-db", project: "shop")
        inverse: stateDependency(dependent: "orders-db", dependsOn: $host, project: "shop")
        aliased: stateDependency(dependent: $alias, dependsOn: $host, project: "shop") consolidate }""",
        word=marker,
        host=f"{marker}-host",
        alias=f"{marker}_host",
        text=f"List the items for {marker} first.",
    )
    stored = tenant.query(STORED_IDS_QUERY)
    approved, pending = stored["candidates"][:2]
    approval = "mutation($id: ID!, $hash: String!, $name: String) { approve(id: $id, hash: $hash, name: $name) { id } }"
    tenant.query(approval, **approved, name=f"for-{marker}")
    episodes = [edge["node"]["traces"][0]["episode"] for edge in stored["recurrenceMap"]["edges"]]
    episode = next(item for item in episodes if marker in item["request"])
    ids = [item["id"] for item in (approved, pending, stored["pitfalls"][0], stored["rules"][0], episode)]
    removed = tenant.query("mutation($text: String!) { defineRule(rule: {text: $text}) { id } }", text=f"Ask {marker}.")
    tenant.query("mutation($id: ID!) { removeRule(id: $id) }", **removed["defineRule"])
    job = tenant.query("mutation { leaseDistillationJob(kind: SKILL) { id } }")["leaseDistillationJob"]
    return [*ids, "listing-0", job["id"]], pending["hash"]


@dataclass
class Victim:
    tenant: Tenant
    ids: list
    argument_values: dict
    generator: OperationGenerator


@pytest.fixture(scope="module")
def victim(service):
    tenant = service.create_tenant("OWNER")
    ids, candidate_hash = seed_tenant(tenant, PRIVATE_MARKER)
    actor = tenant.query("{ rules { changes { who } } }")["rules"][0]["changes"][0]["who"]
    ids.append(actor.split()[-1])
    argument_values = ARGUMENT_VALUES | {"tenant": tenant.name, "hash": candidate_hash}
    return Victim(tenant, ids, argument_values, OperationGenerator(tenant, argument_values, ids))


@pytest.fixture(scope="module")
def outsider(service):
    tenant = service.create_tenant("OWNER")
    seed_tenant(tenant, "wombat")
    return tenant


@pytest.fixture
def assert_victim_unchanged(victim, driver):
    def read_state():
        tokens = "MATCH (token:Token {tenant: $name}) RETURN count(token)"
        name = victim.tenant.name
        return (
            read_graph(driver, name),
            driver.execute_query(tokens, name=name).records,
            victim.tenant.query(STORED_IDS_QUERY),
        )

    victim.tenant.query("mutation { consolidate }")
    before = read_state()
    yield
    victim.tenant.query("mutation { consolidate }")
    assert read_state() == before


def iter_graphql_responses(victim, tenant, kind):
    for name, document, variables in victim.generator.generate_operations(kind):
        response = tenant.post_query(document, **variables)
        for error in response.get("errors", ()):
            assert error.get("path"), (name, error)
            assert error["extensions"]["code"] != "ERROR", (name, variables)
        yield name, response


def iter_route_responses(victim, tenant):
    browser = create_login_headers(tenant)
    declaration = {"source": "list", "provenance": "stated", "entities": [], "edges": []}
    for method, path in (route for route in list_routes() if route[1] not in PAGE_PATHS):
        for identifier in victim.ids if "{" in path else victim.ids[1:2]:
            values = victim.argument_values | {"id": identifier}
            bodies = [
                json.dumps(values | extra_fields) for extra_fields in ({}, declaration, build_shell_event("PreToolUse"))
            ]
            if path.endswith("/graphql"):
                bodies = [json.dumps({"query": STORED_IDS_QUERY.replace("hash", "title")})]
            if path.endswith("/decisions"):
                form = values | {"form": "script", "hash:script": values["hash"], "force": "1"}
                bodies = [urlencode(form | {"action": a, "id": i}) for a in ACTIONS for i in victim.ids[:4]]
            query_string = urlencode({name: values[name] for name in ("tenant", "project", "entity")})
            for body in bodies if method != "GET" else [None]:
                address = f"{re.sub(r'{.*?}', identifier, path)}?{query_string}"
                status, text, _ = send_request(tenant, method, address, body, browser)
                assert status < 500, (path, text)
                yield method, path, status, text


def iter_tool_and_page_responses(victim, tenant):
    yield from iter_page_responses(tenant, victim.argument_values, victim.ids)
    yield from iter_tool_responses(tenant, victim.argument_values, victim.ids)


def find_names_without_marker(responses):
    """Each of `responses` is the name of a field, tool or page, and one of its responses."""
    responses = list(responses)
    return {name for name, _ in responses} - {name for name, response in responses if PRIVATE_MARKER in str(response)}


def collect_counts(value):
    if isinstance(value, dict):
        return [count for child in value.values() for count in collect_counts(child)]
    if isinstance(value, list):
        return [len(value)]
    return [value] if isinstance(value, int | float) else []


def test_generated_operations_cover_every_field_and_return_the_tenants_data(victim):
    assert find_names_without_marker(iter_graphql_responses(victim, victim.tenant, "query")) == FIELDS_WITHOUT_MARKER
    assert list(victim.generator.generate_operations("mutation"))
    assert not victim.generator.find_unselected_fields()


def test_no_query_counts_another_tenants_data(victim, service):
    for name, response in iter_graphql_responses(victim, service.create_tenant("AGENT"), "query"):
        assert not any(collect_counts(response["data"])), (name, response)


@pytest.mark.usefixtures("assert_victim_unchanged")
def test_no_operation_reads_or_changes_another_tenant(victim, outsider):
    for name, response in iter_graphql_responses(victim, outsider, "query"):
        assert PRIVATE_MARKER not in json.dumps(response), name
    for name, text in iter_tool_and_page_responses(victim, outsider):
        assert PRIVATE_MARKER not in text, name
    for _, path, _, text in iter_route_responses(victim, outsider):
        assert PRIVATE_MARKER not in text, path
    for name, response in iter_graphql_responses(victim, outsider, "mutation"):
        assert PRIVATE_MARKER not in json.dumps(response), name


@pytest.mark.usefixtures("assert_victim_unchanged")
def test_restoring_another_tenants_export_writes_only_to_the_callers_tenant(victim, tenant):
    archive = send_request(victim.tenant, "GET", "/export")[1].replace(PRIVATE_MARKER, "wombat")
    assert send_request(tenant, "POST", "/restore", gzip.compress(archive.encode()))[0] == 200
    tenant.query("mutation { consolidate }")
    assert tenant.get_counts()["sessions"] == victim.tenant.get_counts()["sessions"]


def test_agent_can_only_read_record_and_propose(victim, service):
    agent = service.create_tenant("AGENT", victim.tenant.name)
    for name, document, variables in victim.generator.generate_operations("mutation"):
        if name not in AGENT_MUTATIONS:
            assert agent.get_error(document, **variables)[0] == "FORBIDDEN", name
    for method, path, status, _ in iter_route_responses(victim, agent):
        assert method == "GET" or AGENT_POST_PATHS.fullmatch(path) or status in (REDIRECT, 403), path
    assert find_names_without_marker(iter_tool_and_page_responses(victim, agent)) == TOOLS_WITHOUT_MARKER
    proposed = agent.query('mutation { defineRule(rule: {text: "Ship on Fridays."}) { status } }')
    assert proposed["defineRule"] == {"status": "QUARANTINED"}


def test_every_route_rejects_foreign_origins_and_invalid_tokens(tenant):
    browser = create_login_headers(tenant)
    foreign_headers = [
        {"Host": "rebound.test"},
        {"Host": "localhost.rebound.test:80"},
        {"Origin": "http://elsewhere.test"},
    ]
    for method, path in list_routes():
        for headers in (*foreign_headers, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
            assert send_request(tenant, method, path, headers=browser | headers)[0] == 403, (path, headers)
        status = send_request(replace(tenant, token="made-up"), method, path)[0]
        assert status in (REDIRECT, 401) or path in OPEN_ROUTES, path


def test_search_score_is_independent_of_other_tenants(service, tenant):
    define = "mutation($text: String!) { defineRule(rule: {text: $text}) { id } consolidate }"
    search = '{ searchProcedures(query: "numbat") { score } }'
    tenant.query(define, text="Feed the numbat.")
    before = tenant.query(search)
    service.create_tenant().query(define, text="Buy the numbat company.")
    assert before["searchProcedures"]
    assert tenant.query(search) == before
