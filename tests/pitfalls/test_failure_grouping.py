import pytest

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Call, Outcome
from graphsvc.domain.steps import FailureCategory
from graphsvc.pitfalls.messages import format_cause, format_fix, format_subject
from graphsvc.pitfalls.models import Cost, FeatureKind, Muting, PitfallStatus, Trigger
from tests.support.advice import make_daily_sessions
from tests.support.sessions import derive, make_edit, make_failed_call, make_read, make_shell_call


def mine_pitfalls(*sessions_calls, statements=()):
    return derive(*make_daily_sessions(*sessions_calls), statements=statements).pitfalls


def create_tool_call(name, output="", outcome=Outcome.FAILED, paths=(), **arguments):
    return Call("", name, outcome, paths=paths, arguments=arguments, output=output)


@pytest.mark.parametrize(
    ("create_call", "category", "subject"),
    [
        (
            lambda index: make_failed_call(
                f"zap test t{index}", "FAILED t.py\nE   RuntimeError: SHOP_DB_URL is not set"
            ),
            FailureCategory.ENVIRONMENT,
            "`zap test`",
        ),
        (
            lambda index: make_failed_call(
                "zap deploy", f"Die Sperre Nr. {index} in /srv/{index}/lock gehört einem anderen"
            ),
            FailureCategory.OTHER,
            "`zap deploy`",
        ),
        (
            lambda index: make_failed_call("zap deploy", f"配置文件/etc/zap{index}.toml已过期、第{index}行"),
            FailureCategory.OTHER,
            "`zap deploy`",
        ),
        (
            lambda index: make_shell_call(
                f"cd web && zap publish v{index}",
                "PreToolUse:Bash hook error: [guard.sh]: Releases go through the pipeline.",
                Outcome.BLOCKED,
            ),
            FailureCategory.POLICY,
            "`zap publish`",
        ),
        (
            lambda index: create_tool_call("Edit", "Generated files are read-only here.", paths=(f"gen/{index}.ts",)),
            FailureCategory.OTHER,
            "`Edit`",
        ),
        (
            lambda index: create_tool_call(
                "mcp__crm__create_lead", f'{{"error": "Region {index} is closed"}}', Outcome.OK
            ),
            FailureCategory.OTHER,
            "`crm.create_lead`",
        ),
        (
            lambda index: make_failed_call("zap e2e", f"Command timed out after {index}m 0s", 143),
            FailureCategory.LIMIT,
            "`zap e2e`",
        ),
        (
            lambda index: create_tool_call("Read", "File does not exist.", paths=("/work/shop/conf/app.ini",)),
            FailureCategory.PATH,
            "The path `conf/app.ini`",
        ),
        (
            lambda index: make_shell_call(
                "git describe --tags 2>&1 | head -1; echo done", "fatal: No names found\ndone"
            ),
            FailureCategory.OTHER,
            "`git describe`",
        ),
        (
            lambda index: make_failed_call(f"ls out{index}/*.map", f"zsh: no matches found: out{index}/*.map"),
            FailureCategory.SHELL,
            "An unquoted glob",
        ),
        (
            lambda index: make_failed_call(
                f'zap note "see `item{index}`"', f"zsh:1: command not found: item{index}", 127
            ),
            FailureCategory.SHELL,
            "A backtick in double quotes",
        ),
        (
            lambda index: make_shell_call("zap sync | tail -3", f"zap: mirror {index} cannot be reached"),
            FailureCategory.OTHER,
            "`zap sync`",
        ),
        (
            lambda index: make_failed_call("zap sync", f"error: no profile is named: {'xyz'[index - 1]}name"),
            FailureCategory.OTHER,
            "`zap sync`",
        ),
        (
            lambda index: make_failed_call("zap sync", f"error: {'xyz'[index - 1]}job stopped\nerror: vault is locked"),
            FailureCategory.OTHER,
            "`zap sync`",
        ),
        (
            lambda index: make_failed_call("padcheck ./...", f"a{index}.go:3:9: struct of {index} bytes is padded"),
            FailureCategory.OTHER,
            "`padcheck`",
        ),
        (
            lambda index: make_failed_call(f"Get-Item{'s' * index}", f"bash: Get-Item{'s' * index}: command not found"),
            FailureCategory.MISSING_PROGRAM,
            "A PowerShell cmdlet",
        ),
        (
            lambda index: make_failed_call(f"jq '.a != {index}' f", f"jq: error: bad syntax\n.a \\!= {index}"),
            FailureCategory.SHELL,
            "An inline script with `!`",
        ),
        (
            lambda index: make_failed_call(
                f"git add web/{index}.ts", f"fatal: pathspec 'web/{index}.ts' is unknown", cwd="/work/shop/web"
            ),
            FailureCategory.ENVIRONMENT,
            "A relative path after `cd`",
        ),
        (
            lambda index: make_failed_call("zap style --check", f"Would reformat: src/m{index}.py"),
            FailureCategory.FORMAT,
            "The format check of `zap style`",
        ),
    ],
)
def test_failures_with_one_cause_form_one_pitfall(create_call, category, subject):
    (pitfall,) = mine_pitfalls(*([create_call(index)] for index in range(1, 4)))
    assert (pitfall.category, format_subject(pitfall), pitfall.session_count) == (category, subject, 3)
    assert format_cause(pitfall).endswith(".")


@pytest.mark.parametrize(
    ("output", "rule"),
    [
        ("pkg/a.go:3:9: result is ignored (mustuse)", "mustuse"),
        ("[lint] pkg/a.go:3:9: S201: weak cipher (audit)", "audit S201"),
        ("src/a.py:3:1: B904 Raise from the original", "B904"),
        ("UP035 [*] Import from elsewhere\n --> src/a.py:3:1", "UP035"),
        ("src/a.py:3:0: W0612: Variable is never read (unread-variable)", "unread-variable"),
        ("src/a.ts\n  3:9  error  Promise is dropped  @scope/no-dropped-promise", "@scope/no-dropped-promise"),
        ("src/a.ts:3:9 lint/style/useShort ━━━━\n\n  ✖ Prefer the short form.", "lint/style/useShort"),
        ("docs/a.md:7 error MD041/first-line Start with a heading", "MD041/first-line"),
        ("app/a.rb:3:9: C: Style/Guard: Return early.", "Style/Guard"),
        ("   ^-- SC2001 (style): Use expansion.", "SC2001"),
        ("error: needless copy\n  = note: `-D clippy::needless-copy` implied", "clippy::needless-copy"),
        ("✖   scope is too long [scope-max-length]", "scope-max-length"),
    ],
)
def test_lint_rule_is_identified_in_common_layouts(output, rule):
    (pitfall,) = mine_pitfalls([make_failed_call("make lint", output)], [make_shell_call("make verify | tail", output)])
    assert format_subject(pitfall) == f"Lint rule `{rule}`"
    assert pitfall.error
    assert pitfall.predictors == ()


@pytest.mark.parametrize(
    "create_call",
    [
        lambda index: create_tool_call("Edit", "The text to replace was not found.", paths=("a.py",)),
        lambda index: create_tool_call("Write", "This file has not been read.", paths=("a.py",)),
        lambda index: create_tool_call("Read", "File does not exist.", paths=(f"/work/shop/m{index}.py",)),
        lambda index: make_failed_call("tsc", f"a.ts({index},1): error TS2322: Type is not assignable"),
        lambda index: make_failed_call("zap lint", f"a.go:{index}:1: undefined: total (typecheck)"),
        lambda index: make_failed_call("zap test", "--- FAIL: TestSum\n    sum_test.go:9: got 1, want 2\nFAIL"),
        lambda index: make_failed_call("git merge main", "CONFLICT (content): Merge conflict in a.py"),
        lambda index: make_shell_call("zap test | tail", "error: could not save the draft\n 9 pass\n 0 fail"),
        lambda index: make_shell_call("cat lint.log", "src/a.py:3:1: B904 Raise from the original"),
        lambda index: make_shell_call("zap deploy", "Not now", Outcome.REJECTED),
    ],
)
def test_generic_slips_and_ordinary_work_are_not_listed(create_call):
    assert mine_pitfalls(*([create_call(index)] for index in range(4))) == []


def test_message_behind_a_pipe_counts_only_if_it_also_came_with_a_failure():
    message = "Mirror 7 cannot be reached from this host"
    piped = [[make_shell_call("zap sync | tail -3", message)]] * 2
    assert mine_pitfalls(*piped) == []
    assert [pitfall.session_count for pitfall in mine_pitfalls(*piped, [make_failed_call("zap sync", message)])] == [3]


def test_test_error_that_edits_fix_is_ordinary_work():
    failure = make_failed_call(
        "zap test", "--- FAIL: TestSave\n    save_test.go:9: cannot open the fixture store\nFAIL"
    )
    assert [pitfall.category for pitfall in mine_pitfalls(*[[failure]] * 3)] == [FailureCategory.TEST]
    assert mine_pitfalls(*[[failure, make_edit(), "zap test"]] * 3) == []


def test_each_missing_program_is_a_separate_pitfall():
    calls = [make_failed_call(f"{name} run", f"zsh:1: command not found: {name}", 127) for name in ("zap", "zed")]
    assert sorted(map(format_subject, mine_pitfalls(calls, calls))) == ["`zap`", "`zed`"]


def test_different_errors_with_the_same_fix_are_merged():
    errors = ['sed: 1: "a.txt": command a expects text', 'sed: 1: "b.txt": undefined label']
    (pitfall,) = mine_pitfalls(
        *([make_failed_call("sed -i s/x/y/ f", error), "sed -i '' s/x/y/ f"] for error in errors)
    )
    assert (len(pitfall.causes), format_fix(pitfall.fix)) == (2, "It worked with `-i ''`.")


def test_cost_covers_the_calls_up_to_the_recovery_once():
    failure = make_failed_call("zap up --all", "error: unknown flag --all")
    (pitfall,) = mine_pitfalls([failure, make_read(), failure, "zap up", make_edit()], [failure, make_read()])
    assert pitfall.cost == Cost(call_count=4, seconds=60, token_count=400, unpriced_tokens=400)


def test_pitfall_fades_after_many_sessions_without_it():
    violations = [[make_failed_call("make lint", "a.py:3:1: B904 Raise from the original")]] * 5
    assert mine_pitfalls(*violations, *[["make lint"]] * 3)[0].status is PitfallStatus.ACTIVE
    assert mine_pitfalls(*violations, *[["make docs"]] * 30)[0].status is PitfallStatus.ACTIVE
    assert mine_pitfalls(*violations, *[["make lint"]] * 30)[0].status is PitfallStatus.FADED


@pytest.mark.parametrize(
    ("failure", "feature"),
    [
        (make_failed_call("zap get a?b=1", "zsh: no matches found: a?b=1"), ("", FeatureKind.GLOB, "`?` in a URL")),
        (make_failed_call("zap test --lib", "error: no library targets"), ("zap test", FeatureKind.FLAG, "--lib")),
        (make_failed_call("zap update", "error: unknown command 'update'"), ("zap update", FeatureKind.ACTION, "")),
    ],
)
def test_mute_by_trigger_id_applies_until_the_pitfall_is_unmuted(failure, feature):
    other_failure = make_failed_call("zed run", "zsh: command not found: zed")
    history = [[failure, other_failure]] * 2
    mute = Muting(compute_content_id(Trigger(feature)), muted=True)
    (muted,) = (pitfall for pitfall in mine_pitfalls(*history, statements=[mute]) if pitfall.status == "muted")
    assert muted.action.startswith("zap")
    pitfalls = mine_pitfalls(*history, statements=[mute, Muting(muted.id, muted=False)])
    assert {pitfall.status for pitfall in pitfalls} == {PitfallStatus.ACTIVE}


def test_result_does_not_depend_on_import_order():
    sessions = make_daily_sessions(
        *([make_failed_call(f"zap get {index}", f"error: shard {index} is sealed for writing")] for index in range(4))
    )
    assert derive(*sessions).pitfalls == derive(*reversed(sessions)).pitfalls != []


def test_intermittent_failure_stays_active_after_one_success():
    failure = make_failed_call("zap tail --log", "error: the log is not written yet")
    (pitfall,) = mine_pitfalls(*[[failure]] * 3, ["zap tail --log"])
    assert (pitfall.status, pitfall.predictors[0].is_faded) == (PitfallStatus.ACTIVE, True)
