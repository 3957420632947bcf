"""Rule checks continue when the service restarts in the middle of a session."""

import asyncio
import json
import os
import stat

import pytest

from graphsvc.api.hooks.events import DIALECTS, HookEvent
from graphsvc.api.hooks.replay import CallReplayer
from graphsvc.api.hooks.responses import HookOptions, build_response
from graphsvc.domain.warnings import AgentContext
from graphsvc.preflight import session_store
from graphsvc.preflight.session_store import SessionStore
from graphsvc.rules.models import Move, RuleChange, RuleContent
from tests.support.advice import build_preflight_service
from tests.support.log_files import write_log
from tests.support.sessions import MONDAY

CONTEXT = AgentContext(session_id="live")
RULE = "Run `make test` before `git push`"


@pytest.fixture
def state_directory(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def start_service(state_directory):
    """Return a function that creates a service with nothing in memory, as after a SIGKILL."""

    def start():
        approval = RuleChange(RULE, Move.VALIDATE, "reviewer", MONDAY, content=RuleContent(RULE))
        preflight = build_preflight_service(statements=[approval])
        preflight.sessions = SessionStore(state_directory)
        return preflight

    return start


def is_push_warned(preflight, context=CONTEXT):
    return bool(preflight.check_command(context, "git push", awaits_result=True))


def test_passed_steps_edits_violations_and_sent_warnings_survive(start_service):
    start_service().record_result(CONTEXT, "make test", "", failed=False)
    assert not is_push_warned(start_service())
    assert is_push_warned(start_service(), AgentContext(session_id="other"))

    start_service().record_edit(CONTEXT)
    assert is_push_warned(start_service())
    assert not is_push_warned(start_service())

    start_service().record_result(CONTEXT, "git push", "", failed=False)
    assert len(start_service().check_stop(CONTEXT)) == 1


@pytest.mark.parametrize(("saved_at", "expected"), [(None, False), (1.0, False), (4e9, True)])
def test_only_calls_after_the_last_saved_event_are_read_from_the_log(
    start_service, state_directory, tmp_path, saved_at, expected
):
    log = write_log(tmp_path / "live.jsonl")
    context = AgentContext(session_id=json.loads(log.read_text().splitlines()[0])["sessionId"])
    if saved_at:
        start_service().record_edit(context)
        os.utime(next(state_directory.iterdir()), (saved_at, saved_at))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session_store, "RETENTION_SECONDS", 1e10)
        preflight = start_service()
    event = HookEvent("PreToolUse", context.session_id, transcript_path=str(log))
    asyncio.run(CallReplayer().replay_missed_calls(event, preflight))
    assert is_push_warned(preflight, context) is expected


def test_session_whose_start_was_missed_is_briefed_once_with_a_later_event(start_service):
    def is_briefed(preflight, event_name, session_id, was_service_down=True):
        event = HookEvent(event_name, session_id, tool_name="Edit")
        return RULE in str(
            build_response(event, DIALECTS["claude"], HookOptions(), preflight, lambda: was_service_down)
        )

    preflight = start_service()
    assert is_briefed(preflight, "SessionStart", "seen")
    preflight = start_service()
    assert [is_briefed(preflight, "PostToolUse", name) for name in ("seen", "missed", "missed")] == [False, True, False]
    assert not is_briefed(preflight, "PostToolUse", "other", was_service_down=False)


def test_files_are_private_hold_no_secret_and_are_deleted_by_forget(start_service, state_directory):
    secret = "ghp_" + "q7Wm2Xc9Lp4Rt6Yb1Nv8Kd3Hs5Jf0Gz2Ae7U"
    preflight = start_service()
    preflight.record_result(CONTEXT, f"make test; {secret}; make {secret}", "", failed=False)
    (file,) = state_directory.iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "make test" in file.read_text()
    assert secret.lower() not in file.read_text().lower()

    preflight.sessions.forget({"live"})
    assert not state_directory.exists()
    assert is_push_warned(preflight)


def test_damaged_expired_and_evicted_files_are_dropped(start_service, state_directory, monkeypatch):
    start_service().record_result(CONTEXT, "make test", "", failed=False)
    (file,) = state_directory.iterdir()
    file.write_bytes(file.read_bytes()[:40])
    assert is_push_warned(start_service())

    os.utime(file, (0, 0))
    preflight = start_service()
    assert not file.exists()

    monkeypatch.setattr(session_store, "MAX_SESSIONS", 2)
    for session_id in "abcd":
        preflight.record_edit(AgentContext(session_id=session_id))
    assert len(list(state_directory.iterdir())) == 2
