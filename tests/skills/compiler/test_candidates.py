"""The parameters, wording, figures and forms of a candidate."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from graphsvc.skills.catalog import CatalogState, KeyKind, update_catalog
from graphsvc.skills.models import SCRIPT_PATH, Form, Reproduction, SkillFile
from graphsvc.skills.versions import build_version, update_parameters_after_edits
from tests.support.catalog import DerivedSources
from tests.support.sessions import derive, make_edit, make_failed_call, make_session, make_shell_call, make_turn
from tests.support.skills import (
    build_release_session,
    build_release_sessions,
    build_routine_session,
    compile_lines,
    compile_runs,
    derive_candidates,
    get_markdown,
)


def add_skill(session, name):
    return replace(session, turns=(replace(session.turns[0], skills=(name,)),))


def test_values_that_vary_together_are_one_parameter_and_constants_are_literal():
    [candidate] = derive_candidates(*build_release_sessions())
    [required] = [parameter for parameter in candidate.parameters if parameter.required]
    assert (required.name, required.examples) == ("version", ("1.3.0", "1.2.0", "1.1.0"))
    assert "--stage prod" in get_markdown(candidate)
    assert "1.3" not in repr(candidate.forms)


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (["relctl build release-1.{n}", "relctl upload --tag v1.{n}"], "version"),
        (["relctl ticket show 4{n}", "relctl load repos/shop/tickets/4{n}/comments"], "ticket"),
        (["relctl list", "relctl show 2"], "number"),
    ],
)
def test_one_value_in_several_words_is_one_parameter(lines, name):
    assert [parameter.name for parameter in compile_lines(*lines).parameters] == [name]


def test_backtest_leaves_each_run_out():
    odd = build_routine_session(
        4, "relctl build --version v2 --turbo", "relctl upload --version v2", "relctl promote b --stage prod"
    )
    [candidate] = derive_candidates(*build_release_sessions(), odd)
    assert candidate.reproduction == Reproduction(runs=5, whole_runs=4, steps=15, matched_steps=14)


def test_candidate_has_the_figures_of_its_cluster():
    sessions = build_release_sessions()
    [cluster], [candidate] = derive(*sessions).clusters, derive_candidates(*sessions)
    statistics = cluster.statistics
    assert (candidate.cluster_id, candidate.recurrence) == (cluster.id, statistics.run_count)
    assert (candidate.saves_minutes, candidate.avoidable_calls) == (
        statistics.avoidable_minutes,
        statistics.avoidable_calls,
    )


def test_text_says_what_and_when_without_quoting_a_request():
    request = "Publish the weekly newsletter for our dear readers"
    calls = make_edit("news.md"), "relctl render", "relctl upload"
    [candidate] = derive_candidates(*(make_session(f"s{n}", make_turn(request, *calls), day=n) for n in range(3)))
    assert (candidate.name, candidate.title) == ("relctl-render-upload", "Render and upload with relctl")
    assert candidate.trigger.startswith("Use when you need to render and upload with relctl in shop")
    assert "newsletter" in candidate.trigger
    assert "weekly newsletter" not in get_markdown(candidate)
    assert "before committing" in compile_lines("make lint", "make test").trigger


def test_candidate_that_a_skill_covers_comes_last():
    covered = [add_skill(session, "release") for session in build_release_sessions(6)]
    rarer = [build_routine_session(number, "dbctl dump", "dbctl verify") for number in (7, 8, 9)]
    assert [candidate.covered_by for candidate in derive_candidates(*covered, *rarer)] == [None, "release"]


@pytest.mark.parametrize(
    ("name", "other_use_count", "edit_count"), [("goal", 0, 0), ("style", 9, 0), ("feature", 0, 6)]
)
def test_built_in_or_general_skill_covers_nothing(name, other_use_count, edit_count):
    calls = [*(make_edit(f"m{index}.py") for index in range(edit_count)), "dbctl dump", "dbctl verify"]
    sessions = [build_routine_session(number, *calls) for number in range(3)]
    sessions += [build_routine_session(10 + number) for number in range(other_use_count)]
    [candidate] = derive_candidates(*(add_skill(session, name) for session in sessions))
    assert candidate.covered_by is None


def test_procedure_of_two_projects_is_offered_to_all():
    assert derive_candidates(*build_release_sessions())[0].projects == ("shop",)
    others = [build_release_session(number, cwd="/work/blog") for number in (4, 5, 6)]
    assert derive_candidates(*build_release_sessions(), *others)[0].projects == ()


@pytest.mark.parametrize("line", ["relctl promote --force", "rm --recursive out", "docker compose down -v"])
def test_dangerous_step_is_listed(line):
    assert compile_lines("docker compose up", "relctl pack", line, "relctl sign").dangers == (line,)


def test_pitfalls_of_its_runs_are_included():
    rejected = make_failed_call("relctl build --fast", "error: unknown flag: --fast", 2)
    candidate = compile_lines(rejected, "relctl build", "relctl upload", "relctl promote")
    assert ["--fast" in pitfall for pitfall in candidate.pitfalls] == [True]
    assert "## Known pitfalls" in get_markdown(candidate)


def test_new_pitfalls_recompile_only_the_candidates_whose_runs_met_them():
    rejected = make_failed_call("relctl build --fast", "error: unknown flag: --fast", 2)
    history = derive(
        *(build_routine_session(n, rejected, "relctl build", "relctl upload", "relctl promote") for n in range(3)),
        *(build_routine_session(n, f"vaultctl snapshot --label n{n}", "vaultctl verify --all") for n in range(3, 6)),
    )
    state, sources, earlier_sources = CatalogState(), DerivedSources(history, ()), DerivedSources(history, ())
    earlier_sources.list_active_pitfalls = lambda _: []
    update_catalog(state, [KeyKind.CLUSTER.format_key(cluster.id) for cluster in history.clusters], earlier_sources)
    assert len(state.entries) == 2
    [candidate] = update_catalog(state, [KeyKind.PITFALL.format_key("relctl build")], sources).results.values()
    assert ["--fast" in pitfall for pitfall in candidate.pitfalls] == [True]


def test_task_with_edits_is_instructions_with_a_script_for_each_segment():
    def build_session(number):
        calls = f"desk show {100 + number}", make_edit(f"m{number}.py"), "cd web && make lint", "make test"
        return make_session(f"s{number}", make_turn(f"Resolve the support ticket {100 + number}", *calls))

    candidate = next(item for item in derive_candidates(*map(build_session, range(4))) if item.opening == "desk show")
    assert [file.path for file in candidate.forms.pop(Form.INSTRUCTIONS)] == ["SKILL.md", "scripts/3-make-test.sh"]
    assert candidate.forms == {}


def test_resuming_command_is_not_a_step():
    conflict = make_failed_call("git rebase origin/main", "CONFLICT (content): Merge conflict in a.py")
    markdown = get_markdown(compile_lines("relctl pack", conflict, "git rebase --continue", "relctl upload"))
    assert ("git rebase origin/main" in markdown, "--continue" in markdown) == (True, False)


def test_value_that_must_be_chosen_from_output_splits_the_steps():
    listings = (make_shell_call("relctl list", f"run 7{n}0\nrun 7{n}1\nrun 7{n}2\n") for n in range(3))
    candidate = compile_runs(*([listing, f"relctl show 7{n}{n}"] for n, listing in enumerate(listings)))
    assert "1. Run `relctl list`.\n2. Run `relctl show <number>`." in get_markdown(candidate)


def test_step_with_a_varying_count_runs_once_for_each_item():
    runs = (["relctl build", *(f"relctl upload --part p{n}{part}" for part in range(2 + n % 2))] for n in range(4))
    assert "`relctl upload --part <part>` once for each item" in get_markdown(compile_runs(*runs))


def test_run_that_used_more_directories_is_not_reproduced():
    lines = ["make -C api build"] * 8 + ["make -C api build; make -C web build"]
    assert compile_runs(*([line, "make test"] for line in lines)).reproduction.whole_runs == 8


def test_options_of_an_edited_script_are_read_from_its_case_statement():
    script = """case $1 in
  --stage | --env) shift; stage=$1 ;;
  --tag=*) tag=${1#*=} ;;
  -f | --force) force=1; shift ;;
esac"""
    version = build_version(derive_candidates(*build_release_sessions())[0], Form.SCRIPT)
    parameters = update_parameters_after_edits(version, [SkillFile(SCRIPT_PATH, script)])
    is_switch = {parameter.name: parameter.is_switch for parameter in parameters}
    assert is_switch == {"stage": False, "env": False, "tag": False, "force": True}


ARGUMENTS = [
    "",
    "--",
    "-- a",
    "-",
    "-v",
    "--x=",
    "--x 2",
    "-f a=b",
    "--with-x y",
    "--dry-run",
    "''",
    "$v",
    "*.py",
    "12",
]
LINES = [
    "relctl {} build",
    "relctl test {}",
    "git stash {}",
    "git stash pop",
    "cp a {}",
    "gh run view {}",
    "git log {}",
]
LINES += ["relctl exec p{} -- shop up", "relctl dump {} | relctl load", "relctl a || relctl b {}", "relctl sign {}"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(LINES), min_size=2, max_size=5), st.randoms(use_true_random=False))
def test_every_candidate_reproduces_most_runs(lines, random):
    usual = [line.format(random.choice(ARGUMENTS)) for line in lines]
    runs = [
        [
            line if random.random() < 0.8 else form.format(random.choice(ARGUMENTS))
            for line, form in zip(usual, lines, strict=True)
        ]
        for _ in range(5)
    ]
    for candidate in derive_candidates(*(build_routine_session(number, *run) for number, run in enumerate(runs))):
        reproduction = candidate.reproduction
        assert 0.7 * reproduction.runs <= reproduction.whole_runs <= reproduction.runs <= candidate.recurrence


@pytest.mark.parametrize(
    ("lines", "title", "name"),
    [
        (["relctl build", "relctl promote"], "Build and promote with relctl", "relctl-build-promote"),
        (["dbctl dump", "dbctl verify"], "Dump and verify with dbctl", "dbctl-dump-verify"),
    ],
)
def test_cluster_and_candidate_have_the_same_verbs(lines, title, name):
    sessions = [build_routine_session(number, *lines) for number in range(3)]
    [cluster], [candidate] = derive(*sessions).clusters, derive_candidates(*sessions)
    assert (cluster.title, candidate.title, candidate.name) == (title, title, name)
