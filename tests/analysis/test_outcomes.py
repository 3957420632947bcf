from graphsvc.domain.episodes import Verdict
from graphsvc.domain.sessions import Outcome
from tests.support.sessions import derive, extract_steps, make_failed_call, make_session, make_shell_call, make_turn


def list_outcomes(call):
    return [(step.action, step.outcome.value) for step in extract_steps(call)]


def test_failure_masked_by_a_pipe_is_detected():
    call = make_shell_call("make fmt && go test ./... 2>&1 | tail -3", "--- FAIL: TestCart (0.01s)\nFAIL\tshop/cart")
    assert list_outcomes(call) == [("make fmt", "ok"), ("go test", "failed"), ("tail", "ok")]


def test_unmasked_exit_status_overrides_error_text():
    assert list_outcomes(make_shell_call("go test ./...", "error: expected by the test\nok")) == [("go test", "ok")]


def test_error_text_in_the_output_of_a_read_is_ignored():
    assert list_outcomes(make_shell_call("cat old.log | head", "FAILED tests/test_a.py")) == [
        ("cat", "ok"),
        ("head", "ok"),
    ]
    assert list_outcomes(make_shell_call("gh run view 7 --log | tail", "error: build broke")) == [
        ("gh run view", "ok"),
        ("tail", "ok"),
    ]


def test_error_is_attributed_to_the_named_command_and_later_commands_are_skipped():
    call = make_failed_call("git add -A && pnpm build && git push", "zsh:1: command not found: pnpm", 127)
    assert list_outcomes(call) == [("git add", "ok"), ("pnpm build", "failed")]
    assert extract_steps(call)[1].error == "zsh:1: command not found: pnpm"


def test_search_with_no_match_is_not_a_failure():
    assert list_outcomes(make_failed_call("grep -r needle src", "")) == [("grep", "ok")]


def test_rejected_call_is_not_a_failure():
    rejected = make_shell_call("git push --force", "Error: the user said no", Outcome.REJECTED)
    assert list_outcomes(rejected) == [("git push", "rejected")]
    assert derive(make_session("s", make_turn("push", rejected))).episodes[0].verdict is Verdict.UNKNOWN


def test_call_without_a_result_has_an_unknown_outcome():
    assert list_outcomes(make_shell_call("make test", outcome=Outcome.UNKNOWN)) == [("make test", "unknown")]
