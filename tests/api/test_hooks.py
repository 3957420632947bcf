"""`POST /hooks/AGENT`, in the formats of Claude Code, Codex and Gemini CLI."""

import json
import re
import uuid
from dataclasses import replace

import pytest

from graphsvc.domain.display import OUTPUT_PREFIX
from graphsvc.preflight.service import PreflightService
from tests.support.mistakes import ERROR, FIX, MISTAKE, build_event, build_repeated_mistake, build_shell_event
from tests.support.sessions import make_edit, make_session, make_turn

GEMINI_SHELL = "run_shell_command"


@pytest.fixture(scope="module")
def agent_tenant(service):
    """Has one pitfall, and `make assets` as a learned prerequisite of `make deploy`. Tests only post hook events."""
    tenant = service.create_tenant("AGENT")
    turn = make_turn("Ship it", make_edit(), "make assets", "make deploy")
    deployments = [make_session(f"shipping-{day}", turn, day=day) for day in range(30)]
    tenant.ingest_and_consolidate(*build_repeated_mistake(), *deployments)
    return tenant


@pytest.fixture
def post(agent_tenant):
    """Posts events under a session id that is unique to the test, so that tests can share the tenant."""
    session_id = uuid.uuid4().hex

    def post_event(agent, body, options=""):
        payload = body if isinstance(body, bytes) else json.dumps(body | {"session_id": session_id})
        status, hook_response = agent_tenant.request(f"/hooks/{agent}?{options}", payload)
        assert status == 200
        return hook_response

    return post_event


def extract_context(hook_response, name):
    text = hook_response["hookSpecificOutput"]["additionalContext"]
    assert hook_response == {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
    assert all(line.startswith(OUTPUT_PREFIX) for line in text.splitlines())
    return text


def make_gemini_result(text):
    return {"llmContent": f"<untrusted_context>\nOutput: {text}\nProcess Group PGID: 7\n</untrusted_context>"}


@pytest.mark.parametrize(
    ("agent", "body"),
    [
        *((agent, build_event("SessionStart", source="startup")) for agent in ("claude", "codex", "gemini")),
        *((agent, build_event("SubagentStart", agent_id="helper")) for agent in ("claude", "codex")),
        *(("claude", build_shell_event("PreToolUse", tool=tool)) for tool in ("PowerShell", "Monitor")),
        ("claude", build_shell_event("PostToolUseFailure", tool="PowerShell", error=f"Exit code 2\n{ERROR}")),
        ("codex", build_event("UserPromptSubmit", prompt="Use shopctl list to see what is in stock")),
        ("gemini", build_event("BeforeAgent", prompt="Use shopctl list to see what is in stock")),
        ("claude", build_shell_event("PreToolUse")),
        ("codex", build_shell_event("PreToolUse", transcript_path=None)),
        ("claude", build_shell_event("PostToolUseFailure", error=f"Exit code 2\n{ERROR}", is_interrupt=False)),
        ("claude", build_shell_event("PostToolUse", f"{MISTAKE} 2>&1 | tail", tool_response={"stdout": ERROR})),
        ("codex", build_shell_event("PostToolUse", tool_response=f"{ERROR}\n")),
        (
            "gemini",
            build_shell_event(
                "AfterTool", tool=GEMINI_SHELL, tool_response=make_gemini_result(f"{ERROR}\nExit Code: 2")
            ),
        ),
    ],
)
def test_each_event_returns_the_fix_once(post, agent, body):
    assert "--color" in extract_context(post(agent, body), body["hook_event_name"])
    assert not post(agent, body)


def test_command_without_pitfalls_gets_an_empty_response(post):
    assert post("claude", build_shell_event("PreToolUse", FIX), "hold=1") is None
    assert post("gemini", build_shell_event("BeforeTool", FIX, GEMINI_SHELL), "hold=1") == {}


def test_gemini_receives_the_warning_after_the_call(post):
    assert post("gemini", build_shell_event("BeforeTool", tool=GEMINI_SHELL)) == {}
    after = build_shell_event("AfterTool", tool=GEMINI_SHELL, tool_response=make_gemini_result("(empty)"))
    assert "--colour" in extract_context(post("gemini", after), "AfterTool")


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_hold_denies_once_and_never_approves(post, agent):
    decision = post(agent, build_shell_event("PreToolUse"), "hold=1")["hookSpecificOutput"]
    assert FIX in decision.pop("permissionDecisionReason")
    assert decision == {"hookEventName": "PreToolUse", "permissionDecision": "deny"}
    assert post(agent, build_shell_event("PreToolUse"), "hold=1") is None


def test_hold_uses_the_gemini_denial_format(post):
    hook_response = post("gemini", build_shell_event("BeforeTool", tool=GEMINI_SHELL), "hold=1")
    assert FIX in hook_response.pop("reason")
    assert hook_response == {"decision": "deny"}


def test_warning_is_resent_after_the_context_is_reset(post):
    assert post("claude", build_event("SessionStart", source="startup"))
    assert post("claude", build_event("SessionStart", source="resume")) is None
    assert post("claude", build_shell_event("PreToolUse", agent_id="helper"))
    assert post("claude", build_event("SessionStart", source="compact"))
    assert post("claude", build_event("SessionEnd")) is None
    assert post("claude", build_shell_event("PreToolUse"))


def test_budget_limits_a_briefing(post):
    assert post("claude", build_event("SessionStart"), "budget=5") is None


def test_interrupted_call_is_not_a_failure(post):
    assert post("claude", build_shell_event("PostToolUseFailure", error=ERROR, is_interrupt=True)) is None


@pytest.mark.parametrize(("agent", "tool"), [("claude", "Write"), ("codex", "apply_patch")])
def test_edit_makes_an_earlier_step_stale(post, agent, tool):
    response = {"stdout": "built"} if agent == "claude" else "built"
    post(agent, build_shell_event("PostToolUse", "make assets", tool_response=response))
    assert post(agent, build_shell_event("PreToolUse", "make deploy")) is None
    post(agent, build_event("PostToolUse", tool_name=tool, tool_input={"content": "x" * 5_000_000}, tool_response={}))
    assert "make assets" in extract_context(post(agent, build_shell_event("PreToolUse", "make deploy")), "PreToolUse")


def test_files_changed_by_a_shell_call_make_earlier_steps_stale_but_not_that_call(post):
    response = {"stdout": "", "bashEditDiff": {"files": [], "changedFiles": ["/work/shop/app.css"]}}
    post("claude", build_shell_event("PostToolUse", "make assets", tool_response=response))
    post("claude", build_shell_event("PostToolUse", "python check.py", tool_response={"bashEditDiff": None}))
    assert post("claude", build_shell_event("PreToolUse", "make deploy")) is None
    post("claude", build_shell_event("PostToolUse", "python generate.py", tool_response=response))
    assert "make assets" in extract_context(
        post("claude", build_shell_event("PreToolUse", "make deploy")), "PreToolUse"
    )


def test_malformed_body_gets_an_empty_response(post, caplog):
    bodies = [
        *(b"", b"[]", b"{", b"\xff\xfe", b"[" * 100_000),
        build_event("NotYetInvented"),
        build_event("PreToolUse", tool_name="Bash", tool_input="text"),
        build_shell_event("PreToolUse", "x" * 300_000),
        build_shell_event("PreToolUse", "echo \ud83d \0", cwd=None),
        build_shell_event("PostToolUse", tool_response=[1]),
        build_shell_event("PostToolUse"),
        build_event("SessionEnd", transcript_path="\0"),
    ]
    assert not any(post(agent, body) for agent in ("claude", "codex", "gemini") for body in bodies)
    # A background thread may log an error about the deleted tenant of an earlier test.
    assert not [record for record in caplog.records if not re.search(r"_poll_|_loop", record.threadName)]


def test_internal_error_is_logged_and_not_returned(post, monkeypatch, caplog):
    monkeypatch.setattr(PreflightService, "check_command", lambda *_, **_options: 1 / 0)
    assert post("claude", build_shell_event("PreToolUse")) is None
    assert "ZeroDivisionError" in caplog.text
    assert "graphsvc/api/" in caplog.text


@pytest.mark.parametrize("path", ["/hooks/claude", "/mcp"])
def test_invalid_token_and_foreign_origin_are_rejected(tenant, path):
    assert replace(tenant, token="made-up").request(path, "{}")[0] == 401
    assert tenant.request(path, "{}", {"Origin": "https://elsewhere.test"})[0] == 403
