from itertools import permutations

import pytest
from msgspec.structs import replace

from graphsvc.domain.erasure import list_blocking_tombstones, list_tombstones
from tests.support.sessions import (
    derive,
    make_session,
    make_shell_call,
    make_shipping_session,
    make_tool_call,
    make_turn,
)


def make_fork(original, name, *extra_turns):
    later = make_session(name, *original.turns, *extra_turns)
    return replace(later, turns=original.turns + later.turns[len(original.turns) :])


def test_copied_turns_count_once_in_either_import_order():
    original = make_shipping_session("original")
    fork = make_fork(original, "a-fork", make_turn("now deploy", "make deploy"))
    for state in (derive(original, fork), derive(fork, original)):
        assert {assignment.root_id for assignment in state.assignments} == {"original"}
        assert sorted(episode.request for episode in state.episodes) == ["Change `original`", "now deploy"]
        assert state.clusters == []


def test_subagents_share_a_root_whose_session_is_missing():
    children = [make_shipping_session(f"main/{name}", parent_id="main") for name in "ab"]
    assert derive(*children).clusters == []
    assert derive(*children, make_shipping_session("other")).clusters[0].statistics.session_count == 2


def test_equal_non_native_call_ids_do_not_link_sessions():
    first = make_shipping_session("first", native_ids=False)
    assert derive(first, replace(first, id="second")).clusters[0].statistics.session_count == 2


@pytest.mark.parametrize(
    "id_format", ["call_{}", "functions.AskUserQuestion:{}", "toolu_{:024d}", "00000000-0000-4000-8000-{:012d}"]
)
def test_sequential_ids_link_a_fork_but_not_an_unrelated_session(id_format):
    def make_session(name, day):
        original = make_shipping_session(name, day)
        (first,) = original.turns
        calls = tuple(replace(call, id=id_format.format(index)) for index, call in enumerate(first.calls))
        return replace(original, turns=(replace(first, prompt="Ship it", calls=calls, origin=id_format.format(0)),))

    first, second = make_session("first", 0), make_session("second", 1)
    assignments = derive(first, second, replace(second, id="z-fork")).assignments
    assert {assignment.session_id: assignment.root_id for assignment in assignments} == {
        "first": "first",
        "second": "second",
        "z-fork": "second",
    }


CONSTANT_ID = "call_Zk83hQp1xV7mT2rB9wLc4dNe"


def make_constant_id_session(name, day, *calls):
    turns = (make_turn("Check it", replace(call, id=CONSTANT_ID)) for call in calls)
    return make_session(name, *turns, day=day)


@pytest.mark.parametrize(
    "calls",
    [
        [[make_shell_call("git status"), make_shell_call(f"make {target}")] for target in ("lint", "test")],
        [[make_tool_call("tracker.find", label=label)] for label in ("bug", "docs")],
    ],
)
def test_constant_call_id_links_a_fork_but_not_an_unrelated_session(calls):
    first, second = make_constant_id_session("first", 0, *calls[0]), make_constant_id_session("second", 1, *calls[1])
    for sessions in permutations([first, second, replace(second, id="z-fork")]):
        state = derive(*sessions)
        assert [assignment.root_id for assignment in state.assignments] == ["first", "second", "second"]
        assert sum(len(episode.steps) for episode in state.episodes) == 2 * len(calls[0])


def test_forgetting_a_session_with_a_constant_call_id_blocks_only_its_copies():
    forgotten = make_constant_id_session("first", 0, make_shell_call("make lint"))
    unrelated = make_constant_id_session("second", 1, make_shell_call("make test"))
    assert list_tombstones(forgotten).isdisjoint(list_blocking_tombstones(unrelated))
    assert list_tombstones(forgotten) & list_blocking_tombstones(replace(forgotten, id="fork"))


@pytest.mark.parametrize("sent_by_agent", [True, False])
@pytest.mark.parametrize(
    "location",
    [{"project": "elsewhere"}, {"cwd": "/work/elsewhere"}, {"cwd": "/work/elsewhere", "parent_id": "absent"}],
)
def test_backdated_copy_from_an_agent_moves_no_session_or_episode(sent_by_agent, location):
    original = make_shipping_session("original", sent_by_agent=sent_by_agent)
    subagent = make_shipping_session("subagent", cwd="/tmp/scratch", parent_id="original", sent_by_agent=sent_by_agent)
    fork = make_fork(original, "z-fork")
    copy = replace(original, id="copy", started_at=1.0, sent_by_agent=True, **location)
    state = derive(original, subagent, replace(fork, sent_by_agent=sent_by_agent), copy)
    assert {assignment.project for assignment in state.assignments if assignment.session_id != "copy"} == {"shop"}
    assert [episode.session_id for episode in state.episodes if episode.project == "shop"] == ["original", "subagent"]
    assert state.clusters == []
