import json

import msgspec
import pytest

from graphsvc.api.hooks.events import DIALECTS, EVENT_DECODER
from graphsvc.domain.sessions import Call, Outcome
from graphsvc.local.sync.event_redaction import redact_event
from tests.support.advice import make_daily_sessions
from tests.support.mistakes import build_event
from tests.support.sessions import make_failed_call

TOOL, TOOL_ERROR = "mcp__crm__create_lead", "The region is closed to new leads"
PITFALLS = """query($project: String, $order: PitfallOrder! = SESSIONS) {
  pitfalls(project: $project, order: $order) { subject category error fix withheldFix callsLost } }"""


@pytest.fixture(scope="module")
def reviewer(service):
    tool_calls = [
        Call("", TOOL, Outcome.FAILED, arguments={"name": "a", "region": "north"}, output=TOOL_ERROR),
        Call("", TOOL, Outcome.OK, arguments={"name": "a"}),
    ]
    dictated = [make_failed_call("zap up", "error: no seat is assigned. Run zap enroll"), "zap enroll", "zap up"]
    tenant = service.create_tenant()
    tenant.ingest_and_consolidate(*make_daily_sessions(tool_calls + dictated, tool_calls + dictated, tool_calls))
    return tenant


def test_reviewer_sees_withheld_fix_and_cost_order(reviewer):
    assert [row["subject"] for row in reviewer.query(PITFALLS)["pitfalls"]] == ["`crm.create_lead`", "`zap up`"]
    assert reviewer.query(PITFALLS, order="COST")["pitfalls"][0] == {
        "subject": "`zap up`",
        "category": "OTHER",
        "error": "error: no seat is assigned. Run zap enroll",
        "fix": None,
        "withheldFix": "It worked after `zap enroll`.",
        "callsLost": 4,
    }


def test_agent_sees_only_the_error_clause_of_the_given_project(service, reviewer):
    agent = service.create_tenant("AGENT", reviewer.name)
    assert [row["error"] for row in agent.query(PITFALLS)["pitfalls"]] == ["", ""]
    rows = agent.query(PITFALLS, project="shop")["pitfalls"]
    assert [row["error"] for row in rows] == [TOOL_ERROR, "error: no seat is assigned"]
    assert "enroll" not in json.dumps(rows)


def test_known_fix_answers_for_a_tool_other_than_a_shell(reviewer):
    query = 'query($tool: String, $output: String!) { knownFix(project: "shop", tool: $tool, output: $output) { fix } }'
    assert reviewer.query(query, tool=TOOL, output=TOOL_ERROR)["knownFix"] == [{"fix": "It worked without `region`."}]
    assert reviewer.query(query, tool=TOOL, output="The name is already taken")["knownFix"] == []


@pytest.mark.parametrize("is_relayed", [False, True])
@pytest.mark.parametrize(
    ("agent_name", "event_name", "failure_fields"),
    [
        ("claude", "PostToolUseFailure", {"error": TOOL_ERROR}),
        (
            "codex",
            "PostToolUse",
            {"tool_response": {"isError": True, "content": [{"type": "text", "text": TOOL_ERROR}]}},
        ),
        ("gemini", "AfterTool", {"tool_response": {"llmContent": [], "error": {"message": TOOL_ERROR}}}),
    ],
)
def test_hook_gives_the_fix_after_a_tool_failure(reviewer, agent_name, event_name, failure_fields, is_relayed):
    event = build_event(event_name, f"{agent_name}-{is_relayed}", tool_name=TOOL, tool_input={"name": "b"})
    assert not reviewer.request(f"/hooks/{agent_name}", json.dumps(event))[1]
    body = json.dumps(event | failure_fields)
    if is_relayed:
        body = msgspec.json.encode(redact_event(EVENT_DECODER.decode(body), DIALECTS[agent_name]))
    _, reply = reviewer.request(f"/hooks/{agent_name}", body)
    assert reply["hookSpecificOutput"]["additionalContext"].endswith("It worked without `region`.")


def list_pitfalls(tenant):
    return tenant.query("{ pitfalls { id formerIds status sessions } }")["pitfalls"]


def mute_pitfall(tenant, pitfall_id, *, is_muted=True):
    query = "mutation($id: ID!, $muted: Boolean!) { mutePitfall(id: $id, muted: $muted) { id status } }"
    return tenant.query(query, id=pitfall_id, muted=is_muted)["mutePitfall"]


def test_merged_pitfalls_keep_an_id_and_its_mute_and_redirect_the_other(tenant):
    quota, seat = (
        make_failed_call("zap up --eager", f"error: {text}")
        for text in ("the quota of the region is used up", "no seat is free in this pool")
    )
    tenant.ingest_and_consolidate(*make_daily_sessions(*[[quota]] * 3, *[[seat]] * 2))
    larger_id, smaller_id = (row["id"] for row in list_pitfalls(tenant))
    mute_pitfall(tenant, larger_id)
    tenant.ingest_and_consolidate(*make_daily_sessions(*[[quota, seat, "zap up"]] * 4, start=5))
    expected = [{"id": larger_id, "formerIds": [smaller_id], "status": "MUTED", "sessions": 9}]
    assert list_pitfalls(tenant) == expected
    tenant.query("mutation { rebuild }")
    assert list_pitfalls(tenant) == expected
    assert mute_pitfall(tenant, smaller_id, is_muted=False) == {"id": larger_id, "status": "ACTIVE"}


def test_id_from_an_older_graph_format_is_inherited(tenant, driver):
    tenant.ingest_and_consolidate(*make_daily_sessions(*[[make_failed_call("zed", "zsh: command not found: zed")]] * 2))
    driver.execute_query(
        "MATCH (n:Pitfall {tenant: $tenant})-[:CACHED_AS]->(cached) DETACH DELETE cached "
        "SET n = {tenant: $tenant, id: 'old', record: '{}'}",
        tenant=tenant.name,
    )
    tenant.query("mutation { rebuild }")
    assert [row["id"] for row in list_pitfalls(tenant)] == ["old"]
