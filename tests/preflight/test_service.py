import pytest

from graphsvc.domain.errors import TooLargeError
from graphsvc.domain.warnings import AgentContext, WarningKind, render_warnings
from tests.support.advice import NO_PYTHON, build_preflight_service, make_daily_sessions
from tests.support.sessions import make_edit, make_failed_call

IN_SESSION, NO_SESSION = AgentContext("shop", session_id="live"), AgentContext("shop")
WITH_FIX = [NO_PYTHON, "python3 a.py"]


def test_warning_is_sent_once_per_session_until_reset():
    preflight = build_preflight_service(*make_daily_sessions(WITH_FIX, WITH_FIX))
    assert preflight.check_command(IN_SESSION, "python a.py")
    assert not preflight.check_command(IN_SESSION, "python b.py") + preflight.build_briefing(IN_SESSION)
    assert (
        preflight.check_command(NO_SESSION, "python a.py") == preflight.check_command(NO_SESSION, "python a.py") != []
    )
    preflight.reset_sent_warnings("live")
    assert preflight.check_command(IN_SESSION, "python a.py")


def test_no_warning_if_the_line_checks_that_the_program_exists():
    assert (
        build_preflight_service(*make_daily_sessions(WITH_FIX, WITH_FIX)).check_command(
            IN_SESSION, "command -v python && python a.py"
        )
        == []
    )


def test_only_near_certain_pitfall_is_held_and_only_once():
    assert (
        build_preflight_service(*make_daily_sessions(WITH_FIX, WITH_FIX)).hold_command(IN_SESSION, "python b.py") == []
    )
    preflight = build_preflight_service(*make_daily_sessions(*[WITH_FIX] * 3))
    assert preflight.hold_command(NO_SESSION, "python b.py") == []
    assert preflight.hold_command(IN_SESSION, "python b.py")[0].fix == "python3 b.py"
    assert preflight.hold_command(IN_SESSION, "python b.py") == []


def test_known_fix_requires_the_same_error_and_works_in_a_pipeline():
    preflight = build_preflight_service(*make_daily_sessions(WITH_FIX, WITH_FIX))
    assert preflight.record_result(NO_SESSION, "python b.py", "NameError: x", True) == []
    assert (
        preflight.record_result(NO_SESSION, "python b.py | tail", "bash: python: command not found", False)[0].fix
        == "python3 b.py"
    )


def test_occasional_recovery_step_is_suggested_only_after_the_error():
    recovery = [make_failed_call("zap test", "error: Cannot find module 'core'"), "zap install", "zap test"]
    preflight = build_preflight_service(
        *make_daily_sessions(recovery, ["zap test"], recovery, ["zap test"], ["zap test"])
    )
    assert preflight.check_command(IN_SESSION, "zap test") == []
    assert (
        preflight.record_result(IN_SESSION, "zap test", "error: Cannot find module 'web'", True)[0].fix
        == "It worked after `zap install`."
    )


def test_required_step_is_warned_about_until_the_session_runs_it():
    recovery = [make_failed_call("zap test", "error: Cannot find module 'core'"), "zap install", "zap test"]
    preflight = build_preflight_service(*make_daily_sessions(recovery, recovery))
    assert (
        preflight.check_command(NO_SESSION, "zap test")
        == preflight.check_command(AgentContext("shop", session_id="b"), "zap install; zap test")
        == []
    )
    assert "before any `zap install`" in preflight.check_command(IN_SESSION, "zap test")[0].message


def test_edit_invalidates_an_executed_prerequisite():
    preflight = build_preflight_service(
        *make_daily_sessions(*[[make_edit(), "make assets", "make deploy"]] * 9, [make_edit(), "make deploy"])
    )
    assert preflight.check_command(NO_SESSION, "make deploy") == []
    assert preflight.check_command(IN_SESSION, "make assets") + preflight.check_command(IN_SESSION, "make deploy") == []
    preflight.record_edit(IN_SESSION)
    (warning,) = preflight.check_command(IN_SESSION, "make deploy")
    assert (warning.kind, warning.fix) == (WarningKind.MISSING_STEP, "make assets")
    assert warning.message.startswith("In 9 of 10 good runs of `make deploy`, `make assets` came first.")


def test_failed_step_does_not_satisfy_a_prerequisite():
    preflight = build_preflight_service(*make_daily_sessions(*[["make assets", "make deploy"]] * 5))
    preflight.check_command(IN_SESSION, "make assets")
    preflight.record_result(IN_SESSION, "make assets", "error: no images", True)
    assert preflight.check_command(IN_SESSION, "make deploy")


def test_briefing_is_ordered_by_frequency_and_limited_by_budget():
    flags = [make_failed_call(f"zap up --{name}", f"error: unknown flag --{name}") for name in "abcdefghij"]
    preflight = build_preflight_service(*make_daily_sessions([*flags, NO_PYTHON], [*flags, NO_PYTHON], [NO_PYTHON]))
    assert preflight.build_briefing(NO_SESSION)[0].message.startswith("`python` failed in 3 sessions")
    assert len(preflight.build_briefing(NO_SESSION)) == 11
    assert 0 < len(render_warnings(preflight.build_briefing(NO_SESSION, budget=70))) <= 210
    assert preflight.build_briefing(NO_SESSION, budget=5) == []


def test_prompt_briefing_has_pitfalls_of_similar_requests():
    preflight = build_preflight_service(*make_daily_sessions(WITH_FIX, WITH_FIX, request="Address the review feedback"))
    assert preflight.build_briefing(NO_SESSION, "please fix the review comments")
    assert preflight.build_briefing(NO_SESSION, "run the python script")
    assert preflight.build_briefing(NO_SESSION, "rename the cart") == []


def test_fix_does_not_echo_a_secret():
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    (warning,) = build_preflight_service(*make_daily_sessions(WITH_FIX, WITH_FIX)).check_command(
        IN_SESSION, f"python a.py {secret}"
    )
    assert warning.fix == "`python3` worked in its place."


def test_oversized_command_is_rejected():
    with pytest.raises(TooLargeError):
        build_preflight_service().check_command(IN_SESSION, "x" * 200_001)
