import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

from graphsvc.client import AgentSession, Client
from graphsvc.client.aio import AsyncClient
from graphsvc.domain.errors import UnavailableError
from graphsvc.storage.fact_repository import FactRepository
from tests.support.mistakes import ERROR, FIX, MISTAKE

EXAMPLES = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/guides/client.md").read_text(), re.DOTALL
)


@pytest.fixture
def client(tenant):
    with Client(tenant.url, tenant.token) as connected_client:
        yield connected_client


def list_stored_calls(database, tenant):
    sessions = FactRepository(database, tenant.name).iter_sessions_changed_after(0)
    return sorted(call.command or call.tool for session in sessions for turn in session.turns for call in turn.calls)


def test_later_session_is_warned_about_a_repeated_failure(client):
    for _ in range(2):
        with AgentSession(client, "shop") as session:
            session.prompt("Build it")
            session.ran(MISTAKE, ERROR, 2)
            session.ran(FIX, "", 0)
    client.consolidate()
    assert FIX in AgentSession(client, "shop").before(MISTAKE)
    assert FIX in AgentSession(client, "shop").ran(MISTAKE, ERROR, 2)


def test_a_call_is_stored_before_the_session_ends_and_redacted(client, database, tenant):
    AgentSession(client).ran("deploy --token ghp_" + "a1B2" * 9, "caf\udce9", 0)
    [command] = list_stored_calls(database, tenant)
    assert command.startswith("deploy --token")
    assert "a1B2" not in command


def test_rules_are_briefed_and_checked(client):
    client.define_rule("Run lint before push")
    with AgentSession(client, "shop") as session:
        assert "Run lint before push" in session.prompt("Ship it")
        assert session.before("make lint") == session.edited("a.py") == ""
        assert "has not passed" in session.before("git push")


def test_turns_are_buffered_while_the_service_is_down(client, database, tenant, monkeypatch):
    def refuse_connection(*_):
        raise ConnectionRefusedError

    session = AgentSession(client)
    with monkeypatch.context() as patch:
        patch.setattr("http.client.HTTPConnection.request", refuse_connection)
        results = [session.prompt("One"), session.ran("a", "", 1), session.prompt("Two"), session.ran("b", "", 0)]
        assert results == [""] * 4
        with pytest.raises(UnavailableError):
            session.finish()
    session.finish(succeeded=True)
    assert list_stored_calls(database, tenant) == ["a", "b"]


def test_concurrent_async_calls_get_their_own_responses(client):
    async def query_concurrently():
        async with AsyncClient(client) as async_client:
            return await asyncio.gather(*(async_client.query(f"{{ n{number}: __typename }}") for number in range(20)))

    assert asyncio.run(query_concurrently()) == [{f"n{number}": "Query"} for number in range(20)]


def test_the_examples_in_the_docs_run(client, database, tenant, monkeypatch):
    client.define_rule("Deploy from main", condition="topic=deploy")
    monkeypatch.setenv("GRAPHSVC_URL", tenant.url)
    monkeypatch.setenv("GRAPHSVC_TOKEN", tenant.token)
    outputs = [
        subprocess.run([sys.executable, "-c", example], check=True, stdout=subprocess.PIPE).stdout
        for example in EXAMPLES
    ]
    assert list_stored_calls(database, tenant) == ["book_room", "git --version"]
    assert b"Deploy from main" in outputs[1]
    assert client.rules()[0]["successCount"] == 1


def test_client_imports_no_server_library():
    code = "import sys; old = set(sys.modules); import graphsvc.client.aio; print(*set(sys.modules) - old)"
    loaded_modules = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout.split()
    assert {name.partition(".")[0] for name in loaded_modules} - sys.stdlib_module_names <= {"graphsvc", "platformdirs"}
