"""Task clustering, and the independence of all derived rows from import order."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.domain.sessions import Speaker
from graphsvc.recurrence.clustering import compute_clustering
from graphsvc.recurrence.models import ClusterKind
from graphsvc.recurrence.outlines import build_session_outline, list_episodes
from graphsvc.recurrence.routines import apply_rules
from graphsvc.recurrence.traces import build_canonical_actions
from graphsvc.recurrence.updates.local_clustering import collect_actions
from tests.support.sessions import (
    derive,
    derive_map,
    format_steps,
    make_edit,
    make_failed_call,
    make_session,
    make_shipping_session,
    make_tool_call,
    make_turn,
)

REVIEW = [
    "gh pr view",
    "gh api repos/a/b/pulls/1/comments",
    make_edit("a.py"),
    make_edit("b.py"),
    make_edit("c.py"),
    "make test",
]


def make_sessions(*turns):
    return [make_session(f"s{number}", turn, day=number) for number, turn in enumerate(turns)]


def derive_tasks(*sessions):
    return {
        cluster.title: tuple(sorted({trace.episode.root_id for trace in cluster.traces}))
        for cluster in derive(*sessions).clusters
        if cluster.kind is ClusterKind.TASK
    }


def test_requests_that_differ_only_in_values_are_one_task_without_a_shell():
    assert derive_tasks(
        *make_sessions(
            make_turn(
                "Please forward the invoice 'May rent' to noor",
                make_tool_call("mail.forward", to="noor", subject="May rent"),
            ),
            make_turn(
                "forward the invoice 'Q3' to kit@example.test", make_tool_call("mail.forward", to="kit", subject="Q3")
            ),
            make_turn(
                "Forward the contract from last week to legal and archive it",
                make_tool_call("mail.forward", to="legal"),
            ),
        )
    ) == {"Forward the invoice … to …": ("s0", "s1")}


def test_paraphrased_requests_are_clustered_by_initial_actions():
    requests = ["Address the review feedback", "fix the review comments", "there is more review feedback on the PR"]
    (row,) = derive_map(*make_sessions(*(make_turn(request, *REVIEW) for request in requests)))
    assert (row.kind, row.statistics.session_count) == (ClusterKind.TASK, 3)
    assert format_steps(row) == ["gh pr view", "gh api comments", "edit files", "make test"]


def test_different_requests_with_the_same_final_steps_are_not_a_task():
    assert (
        derive_tasks(
            *make_sessions(
                *(
                    make_turn(f"Fix {subject}", make_edit(), "make test")
                    for subject in ("the cart", "login", "`a`", "`b`")
                )
            )
        )
        == {}
    )


def test_prompts_from_an_agent_are_not_requests():
    assert (
        derive_tasks(
            *make_sessions(*[make_turn("Carry out the plan", make_edit(), "make test", speaker=Speaker.AGENT)] * 2)
        )
        == {}
    )


def test_similar_neighbors_do_not_chain_into_one_cluster():
    words = [f"{a}{b}ork" for a in "bcdfgpstv" for b in "lrw"]
    requests = [" ".join(words[start : start + 12]) for start in range(14)]
    groups = derive_tasks(
        *make_sessions(*(make_turn(request, make_tool_call("work")) for request in requests))
    ).values()
    assert groups
    assert max(map(len, groups)) <= 7


def test_dialogues_are_compared_by_all_turns():
    def make_dialogue(name, request, questions, answer, tool_name):
        turns = [
            make_turn(request, reply=questions),
            make_turn(answer, make_tool_call(tool_name, name="x"), reply="Done."),
        ]
        return make_session(name, *turns)

    table = "Which restaurant, and how many guests?"
    assert list(
        derive_tasks(
            make_dialogue(
                "a", "I need a reservation", table, "The harbour restaurant, a table for four guests", "reserve_table"
            ),
            make_dialogue(
                "b", "Hi! Dinner tonight", table, "A table for six guests at the old restaurant", "reserve_table"
            ),
            make_dialogue(
                "c", "I need a reservation", "Which flight and cabin?", "Economy on the morning flight", "book_seat"
            ),
        ).values()
    ) == [("a", "b")]


def test_a_task_that_duplicates_a_routine_is_hidden_by_same_as():
    sessions = [*make_sessions(*[make_turn("commit and push", "git add .", "git commit", "git push")] * 2)]
    sessions += [
        make_session(f"w{n}", make_turn("", make_edit(), "git add .", "git commit", "git push")) for n in range(3)
    ]
    (row,) = derive_map(*sessions)
    (task,) = [cluster for cluster in derive(*sessions).clusters if cluster.kind is ClusterKind.TASK]
    assert (row.kind, row.statistics.session_count, task.same_as) == (ClusterKind.ROUTINE, 5, row.id)


def test_a_routine_that_occurs_only_inside_one_task_is_hidden():
    work = [
        "ci job list",
        "ci job logs",
        make_edit("a"),
        make_edit("b"),
        make_edit("c"),
        "make a",
        make_edit(),
        "make b",
        make_edit(),
        "make c",
    ]
    assert [row.title for row in derive_map(*make_sessions(*[make_turn("Fix the nightly build", *work)] * 3))] == [
        "Fix the nightly build"
    ]


def test_a_task_that_always_edits_one_file_names_it():
    (row,) = derive_map(*make_sessions(*[make_turn("Write the release notes", make_edit("NEWS.md"))] * 2))
    assert format_steps(row) == ["edit NEWS.md"]


def test_requests_without_word_separators_are_clustered():
    assert (
        len(
            derive_tasks(
                *make_sessions(
                    *(
                        make_turn(text, make_tool_call("deploy"))
                        for text in ("请部署到测试环境", "请部署到测试环境吧", "删除旧的日志文件")
                    )
                )
            )
        )
        == 1
    )


def generate_history(seed):
    generator = random.Random(seed)
    words = ["cart", "login", "invoice", "report", "cache", "deploy", "review", "search"]
    calls = [
        make_edit(),
        "zap lint",
        "zap test",
        make_failed_call("zap test --all", "error: unknown flag --all"),
        "vcs push",
        "gh pr view",
    ]

    def generate_turn():
        return make_turn(
            f"Update the {' '.join(generator.sample(words, 3))}", *generator.choices(calls, k=generator.randrange(6))
        )

    sessions = [make_session(f"s{n}", generate_turn(), generate_turn(), day=generator.randrange(4)) for n in range(14)]
    return [
        *sessions,
        make_shipping_session("p"),
        make_shipping_session("q"),
        make_shipping_session("q/child", parent_id="q"),
    ]


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.randoms(use_true_random=False))
def test_the_same_sessions_in_any_order_give_the_same_clusters(seed, generator):
    def describe_clusters(outlines):
        clusters = compute_clustering(list_episodes(outlines), {}, {}).clusters
        return {cluster.definition: {(run.episode.id, run.indexes) for run in cluster.runs} for cluster in clusters}

    outlines = list(map(build_session_outline, derive(*generate_history(seed)).by_session))
    expected = describe_clusters(outlines)
    assert expected
    assert describe_clusters(generator.sample(outlines, len(outlines))) == expected


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_stored_rules_find_the_runs_that_the_global_step_found(seed):
    episodes = list_episodes(map(build_session_outline, derive(*generate_history(seed)).by_session))
    canonical_actions = build_canonical_actions(collect_actions(episodes))
    routines = [cluster for cluster in compute_clustering(episodes, {}, {}).clusters if cluster.rules]
    assert routines
    for routine in routines:
        runs = [run for episode in episodes for run in apply_rules(routine.rules, episode, canonical_actions)]
        assert {(run.episode, run.indexes) for run in runs} == {(run.episode, run.indexes) for run in routine.runs}
