import asyncio
import json
import re
from pathlib import Path

import pytest

from graphsvc.client import Client
from graphsvc.client.aio import AsyncClient
from graphsvc.domain.access import Role
from graphsvc.domain.errors import UnavailableError
from graphsvc.pipeline.extracted_operations import ExtractedOperation, Source
from graphsvc.pipeline.extraction import EnvelopeStore
from graphsvc.pipeline.statement_types import STATEMENT_DECODER
from graphsvc.pipeline.tenant import Tenant
from graphsvc.prompting import (
    Adapter,
    AsyncExtractionService,
    ExtractionService,
    PromptBuilder,
    Request,
    async_build_prompt,
    build_prompt,
)
from graphsvc.safety.callers import Caller
from graphsvc.skills.notes import Note
from tests.support.mistakes import build_repeated_mistake
from tests.support.skills import build_release_sessions

DOCS = (Path(__file__).parents[2] / "docs/guides/prompting.md").read_text()
SECRET = "ghp_" + "aB3dE5fG7h" * 3 + "J9kL1m"
REQUEST = Request("shop", "s1", "helper", "Internal / EU")


def build_operation(action, layer, label, **properties):
    return {"action": action, "layer": layer, "label": label, "properties": properties}


def build_type_payload_operation(kind, **payload):
    return {"type": kind, "payload": {"id": "x1", **payload}}


NODE = build_operation("upsert_node", "semantic", "Service", name="billing", owner="ada")
EDGE = build_operation("create_edge", "semantic", "DEPENDS_ON", **{"from": "billing", "to": "ledger"})
EVENT = build_operation("create_event", "episodic", "Deploy", summary=f"Deployed with {SECRET}", timestamp="2026-01-02")
TRIGGER = build_operation("set_trigger", "prospective", "Reminder", condition="topic=release", task="Tell support")
SKILL = build_operation("store_skill", "procedural", "Ship billing", steps=["make build", "make ship"])
TYPE_PAYLOAD_NODE = build_type_payload_operation(
    "upsert_node", name="billing", type="service", properties={"owner": "ada"}
)


def build_body(*operations):
    return json.dumps({"ops": operations})


def build_reply(*operations):
    return f"Done.<MEMORY_EXTRACT>{build_body(*operations)}</MEMORY_EXTRACT> Bye <"


@pytest.fixture
def server_tenant(database, tenant):
    return Tenant(database, tenant.name, "test")


def list_statements(server_tenant, kind=object):
    return [
        record
        for record in server_tenant.facts.list_statements_changed_after(0, STATEMENT_DECODER)
        if isinstance(record, kind)
    ]


def test_each_operation_is_stored_as_its_type_idempotently(reviewer, tenant, server_tenant):
    reply = build_reply(NODE, EDGE, EVENT, TRIGGER | {"importance": 8}, SKILL)
    for _ in range(2):
        text, (report,) = ExtractionService(reviewer).process(reply, REQUEST)
        assert (text, report[1:]) == ("Done. Bye <", (5, None, False, None))
    dependents = tenant.query('{ dependents(entity: "ledger", project: "shop") { entity { key } } }')["dependents"]
    assert dependents == [{"entity": {"key": "service:shop:billing"}}]
    (rule,), (draft,), (note,) = reviewer.rules(), reviewer.candidates(), list_statements(server_tenant, Note)
    assert (rule["status"], rule["condition"], rule["priority"]) == ("QUARANTINED", "topic=release", 80)
    assert (draft["isDraft"], draft["recurrence"], note.project, note.role) == (True, 1, "shop", "assistant")
    assert sorted(record.importance for record in list_statements(server_tenant, ExtractedOperation)) == [5, 5, 5, 5, 8]
    assert SECRET not in repr(list_statements(server_tenant))


def test_agent_token_cannot_store_edges_or_activate_rules(agent, reviewer, server_tenant):
    extraction = ExtractionService(agent)
    assert "reviewer role" in extraction.process(build_reply(NODE, EDGE), REQUEST)[1][0].refusal
    assert list_statements(server_tenant) == []
    assert extraction.process(build_reply(NODE, EVENT, TRIGGER, SKILL), REQUEST)[1][0].stored == 4
    assert build_prompt(agent, PromptBuilder(), project="shop", topic="release").section == ""
    reviewer.remove_rule(reviewer.rules()[0]["id"])
    extraction.process(build_reply(TRIGGER), REQUEST)
    assert reviewer.rules() == []


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        (NODE | {"importance": 11}, "importance"),
        (NODE | {"layer": "episodic"}, "semantic layer"),
        (NODE | {"action": "drop"}, "'drop'"),
        (NODE | {"properties": {"name": " "}}, "name"),
        (EDGE | {"label": "LIKES"}, "DEPENDS_ON"),
        (EDGE | {"properties": {"from": "a", "to": "a"}}, "itself"),
        (EVENT | {"properties": {"summary": "a", "timestamp": "soon"}}, "not a time"),
        (NODE | {"properties": json.loads('{"a":' * 20 + "1" + "}" * 20)}, "nested"),
        (build_type_payload_operation("retract_node"), "retract_node"),
        (TYPE_PAYLOAD_NODE | {"action": "upsert_node"}, "mixes"),
        (TYPE_PAYLOAD_NODE | {"layer": "episodic"}, "semantic layer"),
        (TYPE_PAYLOAD_NODE | {"tenant_id": "other"}, "scope or provenance"),
        (build_type_payload_operation("upsert_node", name="a", properties={"origin": "user"}), "scope or provenance"),
        (build_type_payload_operation("register_skill", steps="make", context=""), "steps"),
        (build_type_payload_operation("create_event", summary="a"), "timestamp"),
        ("text", "ops"),
    ],
)
def test_envelope_with_an_invalid_operation_stores_nothing(reviewer, server_tenant, operation, cause):
    text, (report,) = ExtractionService(reviewer, Adapter.TYPE_PAYLOAD).process(build_reply(SKILL, operation), REQUEST)
    assert (text, report.stored, list_statements(server_tenant)) == ("Done. Bye <", 0, [])
    assert cause in report.refusal


def test_type_payload_form_needs_its_adapter_and_takes_its_scope_from_the_request(agent, server_tenant):
    reply = build_reply(
        TYPE_PAYLOAD_NODE,
        build_type_payload_operation("create_event", summary="Deployed", timestamp="2026-01-02T03:04:05Z"),
        build_type_payload_operation("set_trigger", condition="tag=db", task="Back up"),
        build_type_payload_operation("register_skill", steps=["make ship"], context="Releases"),
    )
    assert "adapter" in ExtractionService(agent).process(reply, REQUEST)[1][0].refusal
    assert ExtractionService(agent, Adapter.TYPE_PAYLOAD).process(reply, REQUEST)[1][0].stored == 4
    records = list_statements(server_tenant, ExtractedOperation)
    assert {record.action for record in records} == {"upsert_node", "create_event", "set_trigger", "store_skill"}
    assert {record.source for record in records} == {Source(records[0].source.who, *REQUEST)}


def test_extraction_model_runs_only_after_a_rejection_and_its_output_is_validated(server_tenant):
    prompts, completions = [], [build_body(EDGE), "not JSON", UnavailableError("It timed out."), build_body(TRIGGER)]

    def generate_completion(prompt):
        prompts.append(prompt)
        if isinstance(answer := completions.pop(0), Exception):
            raise answer
        return answer

    server_tenant.extraction_model = generate_completion
    store = EnvelopeStore(server_tenant, Caller(server_tenant.name, Role.AGENT), Source("agent"))
    empty, *failed, repaired = store.extract(f"I used {SECRET} today", [build_body(), *[build_body(EVENT, {})] * 4])
    assert (empty.refusal, repaired.stored, repaired.by_model) == (None, 1, True)
    assert all(cause in report.failure for cause, report in zip(("reviewer", "ops", "timed out"), failed, strict=True))
    assert [(record.action, record.by_model) for record in list_statements(server_tenant, ExtractedOperation)] == [
        ("set_trigger", True)
    ]
    assert ("I used" in prompts[0], "Operation 2" in prompts[0], SECRET in prompts[0]) == (True, True, False)


def test_a_stream_is_filtered_and_stored(agent):
    reports = []
    assert "".join(ExtractionService(agent).stream(build_reply(NODE), REQUEST, reports.append)) == "Done. Bye <"
    assert [report.stored for report in reports] == [1]


def test_service_error_keeps_the_reply_and_the_envelope(tenant):
    with Client(tenant.url, "wrong") as client:
        text, (report,) = ExtractionService(client).process(build_reply(NODE), REQUEST)
    assert (text, report.envelope, report.stored) == ("Done. Bye <", build_body(NODE), 0)
    assert "token" in report.failure


def test_async_extraction_and_prompt_building(tenant, reviewer):
    reviewer.define_rule("Keep commits small")

    async def iter_characters():
        for character in build_reply(NODE):
            yield character

    async def run():
        async with AsyncClient(Client(tenant.url, tenant.token)) as client:
            extraction = AsyncExtractionService(client)
            text, reports = await extraction.process(build_reply(EVENT), REQUEST)
            streamed = [part async for part in extraction.stream(iter_characters(), REQUEST, reports.append)]
            assert (text, "".join(streamed), [report.stored for report in reports]) == ("Done. Bye <", text, [1, 1])
            return await async_build_prompt(client, PromptBuilder())

    assert asyncio.run(run()).section == "[graphsvc] Rule: Keep commits small\n"


def test_the_documented_examples_with_rules_pitfalls_and_skills(tenant, reviewer):
    tenant.ingest_and_consolidate(*build_repeated_mistake(), *build_release_sessions())
    reviewer.define_rule("Keep commits small")
    candidate = reviewer.candidate(reviewer.candidates()[0]["id"])
    skill = reviewer.approve(candidate["id"], candidate["hash"])
    sections = []
    example = {"client": reviewer, "model": lambda section, _: sections.append(section) or build_reply(NODE)}
    exec(re.search(r"```python\n(.*?)```", DOCS, re.DOTALL)[1], example)
    assert example["answer"]("List the items", "s1")[1][0].stored == 1
    for expected in ("<MEMORY_EXTRACT>", "Keep commits small", "--colour", f"Skill {skill['name']}"):
        assert expected in sections[0]
    mutation = re.search(r"```graphql\n(.*?)```", DOCS, re.DOTALL)[1]
    extracted = tenant.query(mutation, reply=build_reply(EVENT) + "<GRAPH_OPERATIONS>\ud83d</GRAPH_OPERATIONS>")[
        "extract"
    ]
    assert (extracted["text"], [report["stored"] for report in extracted["envelopes"]]) == ("Done. Bye <", [1, 0])
    assert tenant.get_error(mutation, reply=build_reply() * 21)[0] == "TOO_LARGE"
