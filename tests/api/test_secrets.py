"""Sends secrets in every input, and checks that none appears in the graph, a response or the log."""

import hashlib
import json
import logging
from collections import defaultdict

from tests.support.graph import read_graph
from tests.support.mistakes import ERROR, FIX, MISTAKE, build_repeated_mistake, build_shell_event
from tests.support.sessions import make_failed_call, make_session, make_shell_call, make_tool_call, make_turn
from tests.support.skills import build_release_sessions
from tests.support.surface import (
    ARGUMENT_VALUES,
    OperationGenerator,
    iter_page_responses,
    iter_tool_responses,
    send_request,
)

KEY_KIND = "OPENSSH PRIVATE " + "KEY-----"
SECRET_TEMPLATES = [
    *(prefix + "@@" for prefix in ("ghp_", "github_pat_", "glpat-", "sk-ant-api03-", "sk-proj-", "AIza", "hf_")),
    *(prefix + "@@" for prefix in ("npm_", "xoxb-1", "sk_live_", "dckr_pat_", "hvs.", "gsk_", "tskey-auth-")),
    "eyJhbGciOiJIUzI1.eyJzdWIi.@@",
    "hooks.slack.com/services/T1/B2/@@",
    f"-----BEGIN {KEY_KIND}\n@@\n-----END {KEY_KIND}",
    "AWS_SECRET_ACCESS_KEY=@@",
    "postgres://app:@@" + "@db/shop",
    "https://files.test/a?sig=@@",
    "curl -H 'Authorization: Bearer @@' api.test",
    "curl -H 'Cookie: sid=@@' api.test",
    "curl -u me:@@ api.test",
    "mysql -p@@",
    "docker login -p @@",
    "deploy --password @@",
    '{"client_secret": "@@"}',
    "machine host login me password @@",
    "my password is @@",
    "user: me pass: @@",
]
VALUES = ["Zq7x" + hashlib.sha256(template.encode()).hexdigest()[:36] for template in SECRET_TEMPLATES]
SECRETS = [template.replace("@@", value) for template, value in zip(SECRET_TEMPLATES, VALUES, strict=True)]
NON_SECRETS = [hashlib.sha1(b"a").hexdigest(), hashlib.sha256(b"a").hexdigest(), "123e4567-e89b-42d3-a456-426614174000"]
TOKEN = SECRETS[0]
DERIVED_TEXT_QUERY = """{ candidates { title files { content } quotes { text } } skills { version { files { content } } }
  pitfalls { error fix } rules { text steps quotes } briefing(project: "shop") { message fix } }"""  # noqa: E501


def find_leaked_secrets(*values):
    text = repr(values)
    return [template for template, value in zip(SECRET_TEMPLATES, VALUES, strict=True) if value[4:20] in text]


def make_session_containing(name, text):
    calls = [
        make_shell_call(f"notify {text}", f"sent {text}"),
        make_tool_call("crm.update", note=text, more=[{"inner": text}]),
    ]
    return make_session(
        name, make_turn(f"Use {text} for this", *calls, make_failed_call("make", f"error: {text}"), reply=text)
    )


def make_messages_containing(text):
    call = {"id": "c", "function": {"name": "bash", "arguments": json.dumps({"command": f"notify {text}"})}}
    return [
        {"role": "user", "content": f"Use {text} for this"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": text},
    ]


def list_stored_ids(tenant):
    stored = tenant.query(
        """{ candidates(first: 1) { id } skills { id } pitfalls(first: 1) { id } rules(first: 1) { id }
        recall(query: "list the items", first: 1) { id } }"""
    )
    return [rows[0]["id"] for rows in stored.values() if rows]


def read_whole_surface(tenant):
    """Return the responses of every GraphQL query, MCP tool and workbench page, and of the export, by name."""
    ids = [*list_stored_ids(tenant), "planted-0"]
    values = ARGUMENT_VALUES | {"tenant": tenant.name, "entity": "db", "name": "db"}
    responses = defaultdict(list, export=[send_request(tenant, "GET", "/export")[1]])
    for name, document, variables in OperationGenerator(tenant, values, ids).generate_operations("query"):
        responses[name].append(tenant.post_query(document, **variables))
    for name, text in (*iter_page_responses(tenant, values, ids), *iter_tool_responses(tenant, values, ids)):
        responses[name].append(text)
    return responses


def test_no_string_argument_of_a_mutation_stores_or_logs_a_secret(service, driver, caplog):
    caplog.set_level(logging.DEBUG, "graphsvc")
    tenant = service.create_tenant("OWNER")
    tenant.ingest_and_consolidate(*build_repeated_mistake(), *build_release_sessions())
    tenant.query('mutation { defineRule(rule: {text: "Keep commits small"}) { id } }')
    values = ARGUMENT_VALUES | tenant.query("{ candidates { hash } }")["candidates"][0] | {"tenant": tenant.name}
    secrets = {}

    def create_secret(argument_name):
        secrets[argument_name] = "Zq7x" + hashlib.sha256(argument_name.encode()).hexdigest()[:32]
        return f"ghp_{secrets[argument_name]}"

    generator = OperationGenerator(tenant, values, list_stored_ids(tenant))
    for name, document, variables in generator.generate_mutations_containing(create_secret):
        errors = tenant.post_query(document, **variables).get("errors", ())
        assert all(error.get("path") and error["extensions"]["code"] != "ERROR" for error in errors), (name, errors)
    tenant.query("mutation { consolidate }")
    stored_text = repr((read_graph(driver, tenant.name), caplog.text))
    assert [name for name, secret in secrets.items() if secret[4:20] in stored_text] == []


def test_no_secret_in_a_session_reaches_the_graph_a_response_or_the_log(tenant, driver, caplog):
    for logger in ("graphsvc", "uvicorn", "strawberry"):
        caplog.set_level(logging.DEBUG, logger)
    assert len(find_leaked_secrets(SECRETS)) == 30
    mistake, fix = f"{MISTAKE} --as {TOKEN}", f"{FIX} --as {TOKEN}"
    listing = make_turn(f"List the items. Always use {TOKEN}.", make_failed_call(mistake, f"{ERROR} ({TOKEN})", 2), fix)
    release = make_turn(f"Release with {TOKEN}", "relctl build", f"relctl upload --as {TOKEN}", "relctl promote")
    tenant.ingest_and_consolidate(
        *(make_session_containing(f"planted-{number}", text) for number, text in enumerate(SECRETS + NON_SECRETS)),
        *({"id": f"plain-{number}", "messages": make_messages_containing(text)} for number, text in enumerate(SECRETS)),
        *(
            make_session(f"header-{name}", release, **{name: TOKEN})
            for name in ("author", "branch", "model", "project")
        ),
        *(make_session(f"listing-{day}", listing, day=day) for day in range(8)),
        *(make_session(f"release-{day}", release, day=day) for day in range(4)),
    )
    candidate = tenant.query("{ candidates { id hash } }")["candidates"][0]
    mutation_result = tenant.query(
        """mutation($id: ID!, $hash: String!, $text: String!, $messages: JSON!) {
          approve(id: $id, hash: $hash, reason: $text, by: $text) { id }
          defineRule(rule: {text: $text, steps: [$text], tags: [$text], successCriteria: [$text]}, by: $text) { id }
          recordNote(text: $text, toolCalls: [$text], key: $text, actionType: $text)
          stateDependency(dependent: $text, dependsOn: "db", evidence: $text)
          induceRule(messages: $messages, succeeded: true) { text steps }
          recordSession(id: $text, project: $text, messages: $messages) }""",
        **candidate,
        text=f"Use {TOKEN}",
        messages=make_messages_containing(TOKEN),
    )
    warnings = [
        tenant.request("/hooks/claude", json.dumps(build_shell_event(name, mistake, session_id=name, error=ERROR)))[1]
        for name in ("PreToolUse", "PostToolUseFailure")
    ]
    ingest_error = tenant.request(
        "/ingest", json.dumps({"messages": make_messages_containing("a"), "started_at": TOKEN})
    )
    surface_responses = read_whole_surface(tenant)
    graph, derived_text = read_graph(driver, tenant.name), tenant.query(DERIVED_TEXT_QUERY)
    assert "--color" in repr(warnings)
    assert derived_text["skills"]
    assert derived_text["pitfalls"]
    outputs = {
        "graph": graph,
        "answers": (mutation_result, derived_text, ingest_error),
        "warnings": warnings,
        "log": caplog.text,
        **surface_responses,
    }
    assert {output_name: values for output_name, text in outputs.items() if (values := find_leaked_secrets(text))} == {}
    assert all(f"notify {value}" in repr(graph) for value in NON_SECRETS)
