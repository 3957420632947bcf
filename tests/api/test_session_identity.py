"""When a session updates a stored one, and when it is stored separately or rejected."""

import json

import pytest
from msgspec.structs import replace

from graphsvc.client import Client
from graphsvc.domain.session_merge import has_conflict
from graphsvc.domain.sessions import LogFile, Outcome
from graphsvc.local.importer import import_paths
from graphsvc.local.provenance import Provenance
from graphsvc.logs import read_messages
from graphsvc.safety import redact
from graphsvc.storage.fact_repository import FactRepository
from tests.support.ingestion import post_lines
from tests.support.sessions import make_session, make_shell_call, make_turn

FORGET = "mutation($id: String) { forget(session: $id) { sessions } }"
UNCHANGED = '{ unchangedFiles(files: [{id: "f", stamp: "v1"}]) }'


@pytest.fixture
def agent(service, tenant):
    return service.create_tenant("AGENT", tenant.name)


@pytest.fixture
def read_stored(tenant, database):
    return lambda: {
        session.id: session for session in FactRepository(database, tenant.name).iter_sessions_changed_after(0)
    }


@pytest.fixture
def import_log(tenant, tmp_path):
    def write_and_import(name, document=None, project=None):
        if document:
            (tmp_path / name).write_text(json.dumps(document))
        with Client(tenant.url, tenant.token) as client:
            return import_paths(client, [tmp_path / name], Provenance("laptop", project))

    return write_and_import


def make_exchange(prompt, command):
    call = {"id": "call_1", "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
    return [
        {"role": "user", "content": prompt},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "done"},
    ]


def list_commands(stored):
    return [call.command for turn in stored.turns for call in turn.calls]


@pytest.mark.parametrize(
    "changed",
    [
        make_session("s", make_turn("Deploy", "true", "true")),
        make_session("s", make_turn("Something else", "make build", "make deploy")),
        make_session("s", make_turn("Deploy", "make build", make_shell_call("make deploy", outcome=Outcome.FAILED))),
        make_session("s", make_turn("Deploy", "make build", "make deploy"), project="elsewhere"),
    ],
)
def test_agent_cannot_replace_a_call_prompt_or_project(tenant, agent, read_stored, changed):
    tenant.ingest(make_session("s", make_turn("Deploy", "make build", "make deploy")))
    before = read_stored()
    response = post_lines(agent, changed, LogFile("f", "s.jsonl", "v1", ("s",)))
    assert [(rejection["line"], rejection["session_id"]) for rejection in response["refused"]] == [(1, "s")]
    assert read_stored() == before
    assert agent.query(UNCHANGED)["unchangedFiles"] == []


def test_agent_cannot_move_a_session_through_its_location(tenant, agent, read_stored):
    original = make_session("s", make_turn("Deploy", "make deploy"))
    tenant.ingest(original)
    response = agent.ingest(replace(original, remote="git.test/acme/other", repository="/other", parent_id="other"))
    assert "remote, parent_id" in response["notices"][0]["reason"]
    assert read_stored() == {"s": original}


def test_agent_cannot_move_a_session_through_an_earlier_copy(tenant, agent):
    original = make_session("s", make_turn("Deploy", "make deploy"))
    tenant.ingest(original)
    agent.ingest_and_consolidate(replace(original, id="copy", project="elsewhere", started_at=1.0))
    assert {"name": "shop"} in tenant.query("{ projects { name } }")["projects"]


@pytest.mark.parametrize(
    ("stored_command", "new_command", "expected"),
    [
        ("run -p REDACTED --pin 12", "run -p 8080 --pin REDACTED", False),
        ("run --pin 12 --day 1", "run --pin REDACTED --day 1", False),
        ("run --pin 12 --day 1", "run --pin REDACTED --day 2", True),
        ("run --pin REDACTED --day 1", "run --pin REDACTED --day 2", True),
    ],
)
def test_a_difference_in_redaction_is_no_conflict(stored_command, new_command, expected):
    assert has_conflict(make_turn("Run", stored_command), make_turn("Run", new_command)) is expected


def test_agent_adds_results_calls_and_turns(agent, read_stored):
    agent.ingest(make_session("s", make_turn("Deploy", make_shell_call("make build", outcome=Outcome.UNKNOWN))))
    grown = make_session(
        "s",
        make_turn("Deploy", make_shell_call("make build", "built"), "make deploy", reply="Done"),
        make_turn("Thanks"),
    )
    agent.ingest(grown)
    assert read_stored() == {"s": replace(grown, sent_by_agent=True)}


def test_reviewer_replacement_is_reported_unless_only_redaction_differs(tenant, read_stored):
    tenant.ingest(make_session("s", make_turn("Deploy", "deploy --pin 1234 --now")))
    marker = redact("ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8")
    assert tenant.ingest(make_session("s", make_turn("Deploy", f"deploy --pin {marker} --now")))["notices"] == []
    assert "1234" not in repr(list_commands(read_stored()["s"]))
    (notice,) = tenant.ingest(make_session("s", make_turn("Deploy", "true")))["notices"]
    assert "replaced" in notice["reason"]


def test_agent_receipt_does_not_make_a_reviewer_skip_a_file(tenant, agent):
    agent.ingest(LogFile("f", "s.jsonl", "v1"))
    assert agent.query(UNCHANGED)["unchangedFiles"] == ["f"]
    assert tenant.query(UNCHANGED)["unchangedFiles"] == []


@pytest.mark.parametrize(
    ("prompt", "command", "fields"),
    [
        ("Quote a price", "quote", {"project": "sales"}),
        ("Back up", "backup --full", {}),
        ("Back up", "backup", {"started_at": "2026-03-02"}),
    ],
)
def test_sessions_that_reuse_an_id_are_stored_separately(import_log, read_stored, prompt, command, fields):
    first = {"id": "7", "project": "ops", "started_at": "2026-03-01", "messages": make_exchange("Back up", "backup")}
    second = first | fields | {"messages": make_exchange(prompt, command)}
    import_log("first.json", first)
    (problem,) = import_log("second.json", second).problems
    assert "another session has the id '7'" in problem.reason
    assert import_log("second.json").unchanged == 1

    second["messages"] += make_exchange("Check it", "verify")
    assert import_log("second.json", second, project="moved").new_sessions == 0
    stored = {session.project: list_commands(session) for session in read_stored().values()}
    assert stored == {"ops": ["backup"], "moved": [command, "verify"]}


@pytest.mark.parametrize("lengths", [(1, 3, 6), (6, 3, 1), (3, 1, 6)])
def test_session_without_an_id_stays_one_session_and_stays_forgotten(tenant, import_log, read_stored, lengths):
    messages = make_exchange("Back up", "backup") + make_exchange("Check it", "verify")
    for length in lengths:
        import_log("chat.json", {"messages": messages[:length]})
    (stored,) = read_stored().values()
    assert list_commands(stored) == ["backup", "verify"]
    assert import_log("chat.json").unchanged == 1

    tenant.query(FORGET, id=stored.id)
    for version in (messages[:3], messages + make_exchange("Clean up", "prune")):
        assert import_log("chat.json", {"messages": version}).forgotten_sessions == 1
    assert import_log("chat.json").unchanged == 0
    assert read_stored() == {}


def test_session_stored_without_prefix_ids_is_recognised_when_it_grows(tenant, read_stored):
    messages = make_exchange("Back up", "backup")
    tenant.ingest(replace(read_messages({"messages": messages}), prefix_ids=()))
    tenant.ingest({"messages": messages + make_exchange("Check it", "verify")})
    assert [list_commands(session) for session in read_stored().values()] == [["backup", "verify"]]


def test_sessions_without_ids_that_diverge_stay_separate(tenant, read_stored):
    prefix = make_exchange("Back up", "backup")
    for suffix in ([], make_exchange("Check it", "verify"), make_exchange("Clean up", "prune")):
        tenant.ingest({"messages": prefix + suffix})
    assert sorted(map(list_commands, read_stored().values())) == [["backup", "prune"], ["backup", "verify"]]


def test_forgetting_a_reusable_id_blocks_only_that_session(tenant, read_stored):
    forgotten = {"id": "7", "messages": make_exchange("Back up", "backup")}
    tenant.ingest(forgotten)
    tenant.query(FORGET, id="7")
    response = post_lines(tenant, {"id": "7", "messages": make_exchange("Quote a price", "quote")}, forgotten)
    assert [rejection["line"] for rejection in response["refused"]] == [2]
    assert list_commands(read_stored()["7"]) == ["quote"]
