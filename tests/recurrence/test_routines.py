"""Routine clustering and cluster statistics."""

import random

from tests.support.sessions import (
    derive_map,
    format_steps,
    make_edit,
    make_failed_call,
    make_read,
    make_session,
    make_shell_call,
    make_tool_call,
    make_turn,
)

CHECKS = ["zap fmt", "zap lint", "zap test"]
PUBLISH = ["vcs add", "vcs commit", "vcs push"]


def make_sessions(*runs):
    return [make_session(f"s{number}", make_turn("", *calls), day=number) for number, calls in enumerate(runs)]


def test_local_reads_polling_and_retries_are_excluded():
    noisy = [
        make_read(),
        "ls",
        "zap fmt",
        "git status",
        make_tool_call("TodoWrite"),
        make_failed_call("zap lint", "error: x"),
        make_edit(),
        "sleep 5",
    ]
    (row,) = derive_map(*make_sessions([*noisy, "zap fmt", "zap lint", "zap test | tail"], CHECKS))
    assert format_steps(row) == CHECKS
    assert (row.statistics.run_count, row.statistics.success_ratio) == (2, 1.0)


def test_procedures_that_often_run_in_succession_stay_separate():
    runs = [[make_edit(), *CHECKS, *PUBLISH]] * 6 + [[make_edit(), *CHECKS]] * 8 + [PUBLISH] * 4
    assert [format_steps(row) for row in derive_map(*make_sessions(*runs))] == [CHECKS, PUBLISH]


def test_variants_merge_into_one_cluster_in_majority_order():
    runs = [CHECKS] * 6 + [["zap lint", "zap fmt", "zap test"], CHECKS[1:]] + [[*CHECKS, "zap docs"]] * 2
    (row,) = derive_map(*make_sessions(*runs, [*CHECKS[:2], "zap test:slow"]))
    assert format_steps(row) == [*CHECKS, "(zap docs)"]
    assert row.statistics.session_count == 11


def test_a_title_joins_alternative_steps_with_or():
    (row,) = derive_map(*make_sessions(*[["vcs fetch", "vcs merge"]] * 3, *[["vcs fetch", "vcs rebase"]] * 3))
    assert row.title == "Fetch and merge or rebase with vcs"


def test_remote_reads_can_form_a_routine():
    (row,) = derive_map(*make_sessions(*[["gh pr view 7", "gh api repos/a/b/pulls/7/comments"]] * 2))
    assert format_steps(row) == ["gh pr view", "gh api comments"]


def test_one_session_or_random_actions_give_no_sequence():
    assert derive_map(*make_sessions([*CHECKS, make_edit(), *CHECKS, make_edit(), *CHECKS])) == []
    generator, actions = random.Random(1), [f"tool{number} run" for number in range(60)]
    rows = derive_map(*make_sessions(*(generator.sample(actions, 4) for _ in range(400))))
    assert {len(row.steps) for row in rows} == {1}


def test_only_deliberation_and_failed_attempts_are_avoidable():
    run = [make_failed_call("zap build --fast", "error: unknown flag --fast"), "zap --help", "zap build", "zap publish"]
    statistics = derive_map(*make_sessions(run, run))[0].statistics
    assert statistics.minutes_spent == 2 * 4 * 15 / 60
    assert statistics.avoidable_minutes == round(2 * (10 + 15 + 5 + 5) / 60, 2)
    assert (statistics.avoidable_calls, statistics.avoidable_tokens, statistics.tokens) == (6, 600, 800)


def test_a_procedure_already_run_in_one_call_saves_nothing():
    statistics = derive_map(*make_sessions(*[[make_shell_call(" && ".join(CHECKS))]] * 2))[0].statistics
    assert (statistics.avoidable_minutes, statistics.avoidable_calls) == (0, 0)


def test_logs_without_timestamps_give_no_durations():
    statistics = derive_map(*(make_session(name, make_turn("", *CHECKS), timed=False) for name in "ab"))[0].statistics
    assert (
        statistics.minutes_spent,
        statistics.avoidable_minutes,
        statistics.first_seen,
        statistics.avoidable_calls,
    ) == (
        None,
        None,
        None,
        4,
    )


def test_a_step_repeated_with_other_values_is_not_avoidable():
    run = ["zap build", "zap publish a", "zap publish b", "zap publish b"]
    assert derive_map(*make_sessions(run, run))[0].statistics.avoidable_calls == 2 * 2


def test_runs_with_no_saving_do_not_lower_the_median_saving():
    statistics = derive_map(*make_sessions(*[[make_shell_call(" && ".join(CHECKS))]] * 3, CHECKS, CHECKS))[0].statistics
    assert statistics.avoidable_minutes == round(2 * 5 * (len(CHECKS) - 1) / 60, 2)
