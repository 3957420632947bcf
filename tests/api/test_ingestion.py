"""Storing sessions through `/ingest` and `recordSession`."""

import json

import msgspec
from msgspec.structs import replace

from graphsvc.api.request_bodies import MAX_BODY_BYTES
from graphsvc.domain.sessions import LogFile
from tests.support.graph import read_graph
from tests.support.sessions import make_edit, make_session, make_shell_call, make_shipping_session, make_turn

PROJECTS = "{ projects { name sessions aliases } }"
RECORD = 'mutation($id: String!, $messages: JSON!) { recordSession(id: $id, messages: $messages, project: "office") }'
UNCHANGED = "query($files: [FileStamp!]!, $project: String) { unchangedFiles(files: $files, project: $project) }"


def make_booking_messages(day):
    call = {"id": "call_1", "function": {"name": "calendar.create_event", "arguments": json.dumps({"day": day})}}
    return [
        {"role": "user", "content": f"Book the team room for {day}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "booked"},
    ]


def test_import_is_idempotent(tenant, driver):
    assert tenant.ingest_and_consolidate(make_shipping_session("a"), make_shipping_session("b"))["new_sessions"] == 2
    before = read_graph(driver, tenant.name)
    second_report = tenant.ingest_and_consolidate(make_shipping_session("a"), make_shipping_session("b"))
    assert (second_report["new_sessions"], second_report["changed_turns"]) == (0, 0)
    assert read_graph(driver, tenant.name) == before


def test_grown_session_adds_only_new_turns_and_an_older_copy_changes_nothing(tenant, driver):
    first = make_turn("Fix the cart", make_edit(), "make test")
    short = make_session("s", first, make_turn("Publish the docs", "make docs"))
    grown = make_session(
        "s", first, make_turn("Publish the docs", "make docs", "make publish"), make_turn("Tag version 2", "git tag 2")
    )
    tenant.ingest_and_consolidate(short)
    assert tenant.ingest_and_consolidate(grown)["changed_turns"] == 2
    after = read_graph(driver, tenant.name)
    assert tenant.ingest_and_consolidate(short)["changed_turns"] == 0
    assert read_graph(driver, tenant.name) == after
    assert tenant.get_counts()["turns"] == 3


def test_graph_is_independent_of_order_and_batching(service, driver):
    original = make_shipping_session("a")
    sessions = [
        replace(original, id="fork", parent_id="a"),
        make_shipping_session("b", day=8, cwd="/work/depot"),
        make_shipping_session("b/helper", parent_id="b"),
        original,
        make_shipping_session("c", day=9, remote="git.test/acme/store"),
    ]
    batched, incremental = service.create_tenant(), service.create_tenant()
    batched.ingest_and_consolidate(*reversed(sessions))
    for session in sessions:
        incremental.ingest_and_consolidate(session)
    assert batched.get_counts()["clusters"] > 0
    assert read_graph(driver, batched.name) == read_graph(driver, incremental.name)


def test_explicit_project_persists_through_a_later_import(tenant):
    tenant.ingest_and_consolidate(make_shipping_session("a"))
    tenant.ingest_and_consolidate(make_shipping_session("a", project="store"))
    tenant.ingest_and_consolidate(make_shipping_session("a"))
    assert tenant.query(PROJECTS)["projects"] == [{"name": "store", "sessions": 1, "aliases": []}]


def test_project_merge_applies_to_later_imports(tenant):
    tenant.ingest_and_consolidate(make_shipping_session("a", cwd="/w/old"), make_shipping_session("b", cwd="/w/new"))
    tenant.query('mutation { mergeProjects(source: "old", target: "new") { name } }')
    tenant.ingest_and_consolidate(make_shipping_session("c", cwd="/w/old"))
    assert tenant.query(PROJECTS)["projects"] == [{"name": "new", "sessions": 3, "aliases": ["old"]}]
    assert tenant.get_error('mutation { mergeProjects(source: "typo", target: "new") { name } }')[0] == "NOT_FOUND"


def test_file_is_unchanged_only_if_stamp_and_project_match(tenant):
    tenant.ingest(make_shipping_session("a", project="store"), LogFile("f", "a.jsonl", "v1", ("a",)))

    def find_unchanged(stamp, project=None):
        return tenant.query(UNCHANGED, files=[{"id": "f", "stamp": stamp}], project=project)["unchangedFiles"]

    assert find_unchanged("v1") == find_unchanged("v1", "store") == ["f"]
    assert find_unchanged("v2") == find_unchanged("v1", "depot") == []


def test_chat_messages_are_accepted_by_mutation_and_by_ingest(tenant):
    assert tenant.query(RECORD, id="one", messages=make_booking_messages("Monday")) == {"recordSession": "one"}
    tenant.ingest_and_consolidate({"id": "two", "messages": make_booking_messages("Friday")})
    (edge,) = tenant.query("{ recurrenceMap { edges { node { sessionIds savesMinutesEstimate } } } }")["recurrenceMap"][
        "edges"
    ]
    assert edge["node"] == {"sessionIds": ["one", "two"], "savesMinutesEstimate": None}
    assert tenant.get_error(RECORD, id="bad", messages=7)[0] == "INVALID_INPUT"


def test_invalid_line_is_reported_and_other_lines_are_stored(tenant):
    status, response = tenant.request(
        "/ingest", b"{broken\n\n" + msgspec.json.encode(make_shipping_session("a")) + b"\n" + b"[" * 50_000
    )
    assert (status, response["sessions"], [refusal["line"] for refusal in response["refused"]]) == (200, 1, [1, 4])
    status, response = tenant.request("/ingest", b'{"type":"session","id":""}')
    assert (status, response["error"]["code"]) == (400, "INVALID_INPUT")


def test_oversized_body_is_rejected_before_it_is_read(tenant):
    status, response = tenant.request("/ingest", b"", {"Content-Length": str(MAX_BODY_BYTES + 1)})
    assert (status, response["error"]["code"]) == (413, "TOO_LARGE")


def test_server_redacts_unredacted_sessions(tenant, driver):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    tenant.ingest_and_consolidate(
        *(
            make_session(name, make_turn(f"use {secret}", make_shell_call(f"deploy --token {secret}", secret)))
            for name in "ab"
        )
    )
    stored = repr(read_graph(driver, tenant.name))
    assert "deploy --token" in stored
    assert secret not in stored


def test_secret_in_a_file_name_or_project_name_is_not_stored(tenant, driver):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    tenant.ingest(LogFile("f", f"{secret}.jsonl", "v1"))
    tenant.query(f'mutation {{ stateDependency(dependent: "api", dependsOn: "db", project: "{secret}") }}')
    nodes = driver.execute_query("MATCH (node {tenant: $name}) RETURN properties(node)", name=tenant.name).records
    assert "REDACTED.jsonl" in repr(nodes)
    assert secret not in repr(nodes)


def test_lone_surrogate_is_accepted_over_http(tenant):
    messages = make_booking_messages("Monday \ud83d")
    status, response = tenant.request("/ingest", json.dumps({"id": "line", "messages": messages}))
    assert (status, response["new_sessions"]) == (200, 1)
    assert tenant.query(RECORD, id="mutation", messages=messages) == {"recordSession": "mutation"}
