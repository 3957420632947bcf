import pytest

from graphsvc.domain.warnings import AgentContext, render_warnings
from tests.support.advice import build_preflight_service, make_daily_sessions
from tests.support.sessions import derive, make_failed_call

LIVE = AgentContext("shop", session_id="live")


def get_fixes(sessions):
    return [pitfall.fix for pitfall in derive(*sessions).pitfalls if pitfall.fix]


def get_warning(sessions, command):
    (warning,) = build_preflight_service(*sessions).check_command(LIVE, command)
    return warning


@pytest.mark.parametrize(
    ("command", "error", "next_command"),
    [
        ("tidyfmt src/a.ts", "zsh: command not found: tidyfmt", "zap upload src/a.ts"),
        ("go a.go", "zsh: command not found: go", "gofmt a.go"),
        ("zap update core", 'error: unknown command "update"', "zap remove core"),
        ("zap link core", 'error: unknown command "link"', "zap unlink core"),
        ("zap deploy --dry-run", "error: unknown flag --dry-run", "zap deploy"),
        ("zap deploy --dry-rn", "error: unknown flag --dry-rn", "zap deploy"),
        ("zap pack --slim", "error: unknown flag --slim", "cd web && zap pack"),
        ("zap pack --slim", "error: unknown flag --slim", "export ZAP_MODE=lean; zap pack"),
        ("cat logs/*.txt", "zsh: no matches found: logs/*.txt", "cat logs/index.md"),
    ],
)
def test_command_with_different_intent_or_context_is_not_a_fix(command, error, next_command):
    assert get_fixes(make_daily_sessions(*[[make_failed_call(command, error), next_command]] * 3)) == []


def test_difference_needs_two_sessions_unless_error_names_changed_word():
    unnamed_failure = make_failed_call("zap pack --slim", "error: layer cache is off")
    sessions = make_daily_sessions([unnamed_failure, "zap pack"], [unnamed_failure], [unnamed_failure])
    warning = get_warning(sessions, "zap pack --slim")
    assert warning.fix is None
    assert warning.message.endswith("No fix is known.")
    named_failure = make_failed_call("zap pack --slim", "error: unknown flag --slim")
    assert get_warning(make_daily_sessions([named_failure, "zap pack"]), "zap pack --slim").fix == "zap pack"


def test_different_earlier_steps_do_not_corroborate_each_other():
    failure = make_failed_call("zap up", "error: no cache found")
    sessions = make_daily_sessions([failure, "zap fill east", "zap up"], [failure, "zap fill west", "zap up"])
    assert "zap fill" not in render_warnings([get_warning(sessions, "zap up")])


def test_missing_wrapper_is_not_replaced_by_inner_wrapper():
    failure = make_failed_call("timeout 30 poetry run zap", "zsh: command not found: timeout")
    sessions = make_daily_sessions([failure, "poetry run zap"])
    assert get_warning(sessions, "timeout 9 poetry run zap -v").fix == "It worked without `timeout`."
    assert get_warning(sessions, "timeout -k 5 9 zap").fix == "It worked without `timeout`."


def test_fix_retains_added_variable():
    failure = make_failed_call("zap resume --batch", "error: unknown option --batch")
    warning = get_warning(make_daily_sessions([failure, "ZAP_PROMPT=off zap resume"]), "zap resume --batch")
    assert warning.fix == "What worked: `ZAP_PROMPT=off zap resume`."


def test_quoted_argument_is_not_rewritten():
    sessions = make_daily_sessions([make_failed_call("zap note --all", "error: unknown flag --all"), "zap note"])
    assert get_warning(sessions, "zap note -m 'drop --all here' --all").fix == "It worked without `--all`."


@pytest.mark.parametrize("error", ["error: unrecognized argument(s): --wide", "error: unknown option(s): wide"])
def test_only_rejected_option_is_blamed(error):
    (pitfall,) = derive(*make_daily_sessions(*[[make_failed_call("zap ls -s --wide", error)]] * 2)).pitfalls
    assert pitfall.predictors[0].trigger.feature[2] == "--wide"


@pytest.mark.parametrize(
    ("error", "intervening_command"),
    [
        ("error: cannot open /var/cache/zap: Operation not permitted", "make docs"),
        ("error: cannot write lock: Read-only file system", "make docs"),
        ("error: cannot bind port", "make lint"),
    ],
)
def test_unrelated_command_before_retry_is_not_a_fix(error, intervening_command):
    pitfalls = derive(
        *make_daily_sessions(*[[make_failed_call("zap up", error), intervening_command, "zap up"]] * 4)
    ).pitfalls
    assert [
        pitfall
        for pitfall in pitfalls
        if pitfall.fix or any(predictor.trigger.missing_features for predictor in pitfall.predictors)
    ] == []


def test_missing_python_module_is_fixed_by_its_launcher():
    failure = make_failed_call("python3 -m mypy src", "/usr/bin/python3: No module named mypy")
    sessions = make_daily_sessions(*[[failure, "poetry run mypy src"]] * 2)
    warning = get_warning(sessions, "python -m mypy lib")
    assert warning.message.startswith("`python -m mypy` failed twice")
    assert warning.fix == "poetry run mypy lib"
    assert build_preflight_service(*sessions).check_command(LIVE, "poetry run python -m mypy lib") == []


@pytest.mark.parametrize(
    ("line", "is_missing"),
    [
        ("for path in a b; do wget $path; done", False),
        ("path=a/b; wget $path", False),
        ("while read -r path; do wget $path; done", False),
        ("export PATH=/opt/bin; wget a", False),
        ("wget --post-data path=a b", True),
        ("wget a <<EOF\nfor path in paths:\nEOF", True),
    ],
)
def test_program_is_not_missing_if_line_overwrites_search_path(line, is_missing):
    sessions = make_daily_sessions(*[[make_failed_call(line, "zsh:1: command not found: wget", 127)]] * 2)
    assert bool(build_preflight_service(*sessions).check_command(LIVE, "wget c")) is is_missing


@pytest.mark.parametrize(
    ("command", "error", "retry", "next_command", "expected_fix"),
    [
        ("timeout 9 make", "zsh: command not found: timeout", "make", "timeout 5 tail -f a", "without `timeout`"),
        ("watch zap ls", "zsh: command not found: watch", "zap ls", "watch zap top", "without `watch`"),
        (
            "kubectl get pods --namespac dev",
            "error: unknown flag: --namespac",
            "kubectl get pods",
            "kubectl get jobs --namespac qa",
            "without `--namespac`",
        ),
        ("zap ls --zon=eu", "error: unknown flag: --zon", "zap ls", "zap ls --zon=us", "without `--zon`"),
        (
            "kubectl get pods -n dev",
            'error: invalid argument "dev" for -n',
            "kubectl get pods -n prod",
            "kubectl get jobs -n dev",
            "`prod` worked",
        ),
    ],
)
def test_change_of_target_or_effect_is_described_and_not_applied(command, error, retry, next_command, expected_fix):
    sessions = make_daily_sessions(*[[make_failed_call(command, error), retry]] * 2)
    assert expected_fix in get_warning(sessions, next_command).fix


def test_missing_timeout_is_replaced_by_its_variant():
    failure = make_failed_call("timeout 9 make", "zsh: command not found: timeout")
    sessions = make_daily_sessions([failure, "gtimeout 9 make"])
    assert get_warning(sessions, "timeout 5 tail -f a").fix == "gtimeout 5 tail -f a"
