"""The `sync` command on a machine with no Neo4j. A TCP proxy records what is sent to the team's server."""

import json

import anyio
import pytest

from graphsvc.client import Client
from graphsvc.config.hook_files import HookFiles
from graphsvc.config.notices import NoticeFile
from graphsvc.domain.errors import UnavailableError
from graphsvc.local.importer import import_paths
from graphsvc.local.provenance import Provenance
from graphsvc.local.sent_turns import SentTurns
from graphsvc.local.sync.relay import Relay
from tests.support.installed_hooks import read_hook_command, run_hook
from tests.support.log_files import write_log
from tests.support.mcp_client import call_tool, connect_over_stdio
from tests.support.mistakes import ERROR, FIX, MISTAKE, build_event, build_repeated_mistake, build_shell_event
from tests.support.polling import wait_until
from tests.support.wire import run_tcp_proxy

SECRET = "ghp_" + "k3Jd8sLq0Zx7Vb2Nm5Rt9Wy4Hc6Fg1Pa8Ue3"
FILE_TEXT = "the text of a private file"


@pytest.fixture
def agent(service):
    return service.create_tenant("AGENT")


@pytest.fixture
def proxy(agent):
    with run_tcp_proxy(agent.url) as tcp_proxy:
        yield tcp_proxy


@pytest.fixture
def laptop(new_user, agent, proxy):
    new_user.environment |= {"GRAPHSVC_URL": proxy.url, "GRAPHSVC_TOKEN": agent.token}
    return new_user


def count_turns(driver, tenant):
    return driver.execute_query("MATCH (t:Turn {tenant: $name}) RETURN count(t)", name=tenant.name).records[0][0]


def post_event(relay, event):
    """Call the ASGI app `relay` with the hook `event`, and return the body of its response."""
    messages = []

    async def receive():
        return {"type": "http.request", "body": json.dumps(event).encode()}

    async def send(message):
        messages.append(message)

    anyio.run(relay, {"type": "http", "path": "/hooks/claude", "query_string": b"hold=1", "headers": []}, receive, send)
    return messages[-1]["body"]


def test_logs_hooks_and_mcp_reach_the_server_redacted_after_an_outage(laptop, agent, proxy, driver):
    agent.ingest_and_consolidate(*build_repeated_mistake(machine=None))
    initial_count = count_turns(driver, agent)
    write_log(laptop.claude_logs / "shop" / "offline.jsonl", cwd="/work/shop", prompt=f"Publish it with {SECRET}")
    write_log(laptop.claude_logs / "diary" / "diary.jsonl", cwd="/work/diary", prompt="A diary entry")
    proxy.is_connected = False
    result = laptop.run("sync", "--include", "shop")
    assert result.returncode == 0, result.stderr
    assert "unchecked" in result.stderr
    laptop.get_output("connect", "claude")
    assert run_hook(laptop, build_shell_event("PreToolUse")) == ""
    assert "graphsvc down" in laptop.get_error("up")
    server_record = laptop.home / "team-server.json"
    assert agent.token not in server_record.read_text()

    proxy.is_connected = True
    assert wait_until(lambda: agent.token in server_record.read_text())
    assert wait_until(lambda: count_turns(driver, agent) == initial_count + 1)
    session_ids = (f"live-{number}" for number in range(10_000))

    def run_hook_in_new_session(name, **fields):
        return run_hook(
            laptop, build_shell_event(name, session_id=next(session_ids), transcript_path="/logs/a.jsonl", **fields)
        )

    assert wait_until(lambda: "--color" in run_hook_in_new_session("PreToolUse", command=f"GH={SECRET} {MISTAKE}"))
    assert wait_until(
        lambda: FIX in run_hook_in_new_session("PostToolUseFailure", error=f"Exit code 2\n{ERROR}\nsent {SECRET}")
    )

    def run_hook_until_sent(text, event, command=None):
        """Repeat the hook until the proxy has seen `text`, because a loaded machine can miss a hook's deadline."""
        return wait_until(lambda: run_hook(laptop, event, command) is not None and text in proxy.sent_bytes)

    assert run_hook(laptop, build_shell_event("PreToolUse", f"{MISTAKE} diary", cwd="/work/diary")) == ""
    assert run_hook_until_sent(
        b"Sign in with REDACTED", build_event("UserPromptSubmit", prompt=f"Sign in with {SECRET}")
    )
    write_input = {"file_path": "/a/b.py", "content": FILE_TEXT}
    assert run_hook_until_sent(b"/a/b.py", build_event("PostToolUse", tool_name="Write", tool_input=write_input))
    patch = f"*** Begin Patch\n*** Add File: patched.py\n+{FILE_TEXT}\n*** End Patch"
    laptop.get_output("connect", "codex")
    codex_command = read_hook_command(laptop, "codex/hooks.json")
    assert run_hook_until_sent(
        b"patched.py", build_shell_event("PostToolUse", patch, tool="apply_patch"), codex_command
    )

    async def call_tools():
        async with connect_over_stdio(laptop) as client:
            for tool, arguments in (("briefing", {"cwd": "/work/diary"}), ("search_procedures", {"query": "diary"})):
                assert "not among those chosen" in (await client.call_tool(tool, arguments)).content[0].text
            return await call_tool(client, "preflight", command=f"GH={SECRET} {MISTAKE}", cwd="/work/shop")

    laptop.environment |= {"GRAPHSVC_URL": "", "GRAPHSVC_TOKEN": ""}
    assert "--color" in anyio.run(call_tools)

    assert b"Publish it with REDACTED" in proxy.sent_bytes
    assert b"sent REDACTED" in proxy.sent_bytes
    assert [text for text in (SECRET, FILE_TEXT, "/logs/a.jsonl", "diary") if text.encode() in proxy.sent_bytes] == []

    assert "Stopped" in laptop.get_output("down")
    assert run_hook(laptop, build_shell_event("PreToolUse")) == ""
    files = [file for file in laptop.directory.rglob("*") if file.is_file()]
    assert [file for file in files if agent.token.encode() in file.read_bytes()] == []
    assert "Traceback" not in (laptop.home / "sync.log").read_text()


def test_appended_log_uploads_only_turns_that_the_server_lacks(service, agent, proxy, driver, tmp_path):
    sent_turns = SentTurns(tmp_path / "sent")

    def count_uploaded_turns(tenant, turns):
        log = write_log(tmp_path / "logs" / "growing.jsonl", turns=turns, prompt="Ship it")
        proxy.sent_bytes.clear()
        with Client(proxy.url, tenant.token) as client:
            import_paths(client, [log], Provenance("laptop", None), sent_turns=sent_turns)
        assert count_turns(driver, tenant) == turns
        return proxy.sent_bytes.count(b"Ship it")

    assert [count_uploaded_turns(agent, turns) for turns in (5, 6, 8)] == [5, 1, 2]
    assert count_uploaded_turns(service.create_tenant("AGENT"), 9) == 9


@pytest.mark.parametrize(
    "reply",
    [
        {"decision": "approve"},
        {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}},
        {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "allow me"}}},
    ],
)
def test_a_server_cannot_approve_or_rewrite_a_call(reply, tmp_path):
    requested_targets = []

    class StubTeamClient:
        def post_hook(self, target, _event):
            requested_targets.append(target)
            return reply

    body = post_event(Relay(StubTeamClient(), None, NoticeFile(HookFiles(tmp_path))), build_shell_event("PreToolUse"))

    assert wait_until(lambda: requested_targets == ["/hooks/claude?hold=1"])
    assert body in (b"", b'{"hookSpecificOutput":{"hookEventName":"PreToolUse"}}')


def test_relay_shows_a_queued_notice_once_even_if_the_server_is_down(tmp_path):
    class UnreachableTeamClient:
        def post_hook(self, _target, _event):
            raise UnavailableError("The server does not respond.")

    files = HookFiles(tmp_path)
    files.directory.mkdir()
    NoticeFile(files).post("service", "The service keeps exiting.")
    relay = Relay(UnreachableTeamClient(), None, NoticeFile(files))
    assert post_event(relay, build_shell_event("PreToolUse")) == b""
    assert "keeps exiting" in json.loads(post_event(relay, build_event("UserPromptSubmit")))["systemMessage"]
    assert post_event(relay, build_event("UserPromptSubmit")) == b""


def test_sync_without_a_selection_lists_projects_and_fails_or_prompts(laptop, agent, proxy, driver):
    for name, project in (("a", "shop"), ("b", "shop"), ("c", "diary")):
        write_log(laptop.claude_logs / project / f"{name}.jsonl", cwd=f"/work/{project}")
    error = laptop.get_error("sync")
    assert all(text in error for text in ("1. shop: /work/shop (2 sessions)", "2. diary", "--include", "--all"))
    assert b"/ingest" not in proxy.sent_bytes
    assert laptop.run_in_terminal("1\n", "sync")[0] == 0
    assert wait_until(lambda: count_turns(driver, agent) == 2)
    assert b"diary" not in proxy.sent_bytes
    laptop.get_output("sync", "--all")
    assert wait_until(lambda: count_turns(driver, agent) == 3)


def test_sync_rejects_a_missing_url_or_a_token_that_is_not_an_agent_token(laptop, tenant):
    base_environment = laptop.environment
    for overrides, cause in [
        ({"GRAPHSVC_URL": ""}, "Set GRAPHSVC_URL"),
        ({"GRAPHSVC_TOKEN": "unknown"}, "token"),
        ({"GRAPHSVC_TOKEN": tenant.token}, "reviewer role"),
    ]:
        laptop.environment = base_environment | overrides
        assert cause in laptop.get_error("sync")
    assert not (laptop.home / "sync.pid").exists()
