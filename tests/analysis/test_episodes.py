import pytest

from graphsvc.domain.episodes import Verdict
from graphsvc.domain.sessions import Outcome
from tests.support.sessions import (
    derive,
    make_edit,
    make_failed_call,
    make_session,
    make_shell_call,
    make_tool_call,
    make_turn,
)


def list_requests(*turns):
    return [episode.request for episode in derive(make_session("s", *turns)).episodes]


@pytest.mark.parametrize("follow_up", ["yes", "continue", "ok, do it", "try again", "no, use the cache instead", "2"])
def test_follow_up_continues_the_episode(follow_up):
    assert list_requests(
        make_turn("Speed up the cart", make_edit()), make_turn(follow_up, make_edit(), "make test")
    ) == ["Speed up the cart"]


@pytest.mark.parametrize(
    "request_", ["Fix the login page", "ok, now commit this", "The invoice total is wrong", "/review"]
)
def test_new_request_starts_an_episode_after_a_yes_no_question(request_):
    first = make_turn("Speed up the cart", make_edit(), reply="Done. Want me to benchmark it?")
    second = make_turn(request_, "make test", skills=("review",) * request_.startswith("/"))
    assert list_requests(first, second) == ["Speed up the cart", request_]


@pytest.mark.parametrize(
    ("question", "answer"),
    [("Which database should it use?", "Postgres with pooling"), ("Want me to update the docs?", "update the docs")],
)
def test_answer_to_a_question_continues_the_episode(question, answer):
    assert list_requests(make_turn("Add storage", reply=question), make_turn(answer, make_edit())) == ["Add storage"]


def test_dialogue_without_shell_calls_is_split_only_at_a_new_request():
    assert list_requests(
        make_turn("I need a room", reply="Please provide your name."),
        make_turn("Sam", make_tool_call("book_room", name="Sam"), reply="Booked for noon."),
        make_turn("Noon is too early for me", make_tool_call("book_room", name="Sam"), reply="Moved. Anything else?"),
        make_turn("Send the agenda to the team", make_tool_call("send_mail", to="team"), reply="Sent."),
        make_turn("Thank you, goodbye"),
    ) == ["I need a room", "Send the agenda to the team"]


@pytest.mark.parametrize(
    ("calls", "verdict"),
    [
        ([make_failed_call("make test", "FAILED a"), make_edit(), "make test"], Verdict.SUCCESS),
        ([make_edit(), make_failed_call("make test", "FAILED a")], Verdict.FAILURE),
        (["make test", make_edit()], Verdict.UNKNOWN),
        (["gh pr view"], Verdict.UNKNOWN),
        ([make_shell_call("make test", outcome=Outcome.UNKNOWN)], Verdict.UNKNOWN),
    ],
)
def test_verdict_is_the_outcome_of_the_last_execution_after_any_edit(calls, verdict):
    assert derive(make_session("s", make_turn("go", *calls))).episodes[0].verdict is verdict


def test_session_success_flag_overrides_the_inferred_verdict():
    assert derive(make_session("s", make_turn("go", "make test"), success=False)).episodes[0].verdict is Verdict.FAILURE
