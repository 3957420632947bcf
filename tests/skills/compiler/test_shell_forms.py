"""A script gives each command the same words, environment, directory and redirections as the runs did."""

import pytest

from graphsvc.skills.models import Form
from tests.support.sessions import make_failed_call, make_shell_call
from tests.support.skills import ScriptRunner, assert_well_formed, compile_lines, compile_runs, get_markdown


@pytest.mark.parametrize(
    "line",
    [
        "relctl load ~/seed '~/seed2' \\~/seed3",
        'relctl load "~/seed" --into ~/.cache',
        'relctl load --from="$HOME/seed" --to=~/out',
        "relctl load DEST=~/out host:~/out",
        "DATA=~/a:~/b relctl load",
        "DATA='~/a' relctl load",
        "relctl load 'a*' a*.tgz",
        "relctl load <<EOF\nvacuum\nEOF",
        "echo vacuum | relctl load",
        "cat a1.tgz | relctl load",
        "relctl load <<< vacuum",
        "export DATA=ci && relctl load && relctl sign",
        "DATA=ci bash -c 'relctl load && relctl sign'",
        "relctl load --skip a --take b --skip c",
        "relctl load < a1.tgz; relctl load < a2.tgz",
        "DATA=a relctl load; DATA=b relctl load",
        "relctl load; relctl verify; relctl load",
        "relctl upload --to eu; relctl verify; relctl upload --to us",
        "relctl dump | relctl load",
        "mkdir -p out; relctl pack; cp a1.tgz out/copy; relctl load < out/copy",
    ],
)
def test_script_runs_what_bash_ran(build_runner, tmp_path, line):
    runner = build_runner("relctl build", line, "relctl promote", relctl='echo "$* $DATA $(cat)"')
    for name in ("a1.tgz", "a2.tgz"):
        (tmp_path / name).write_text(name)
    (tmp_path / "original.sh").write_text(
        f"relctl build\n{line}\nrelctl promote\n".replace("&& relctl sign\n", "&& relctl sign; unset DATA\n")
    )
    actual = runner.run()
    assert (actual.returncode, actual.stdout) == (0, runner.run(script="original.sh").stdout)


def test_markdown_shows_a_tilde_only_where_bash_expands_it():
    markdown = get_markdown(compile_lines("relctl build", "relctl load ~/'my seed' --to=$HOME/out"))
    assert """`relctl load ~/'my seed' --to="＄HOME"/out`""" in markdown


def test_redirections_use_their_parameter_and_dry_run_writes_nothing(build_runner, tmp_path):
    runner = build_runner("relctl dump > day{n}.sql", "relctl load < day{n}.sql >> log", relctl="echo $1; cat")
    (tmp_path / "log").write_text("earlier\n")
    assert runner.run("--output", "new.sql", "--dry-run").returncode == 0
    assert not (tmp_path / "new.sql").exists()
    assert runner.run("--output", "new.sql").returncode == 0
    assert (tmp_path / "log").read_text() == "earlier\nload\ndump\n"


def test_failure_in_a_pipe_stops_the_script(build_runner):
    runner = build_runner("relctl dump | relctl pack > packed", "relctl upload", relctl="cat; [ $1 != dump ]")
    assert runner.run().returncode == 1
    assert ["upload"] not in runner.calls


def test_varying_variable_is_a_parameter(build_runner):
    runner = build_runner("STAGE=ci VERSION=1.{n} relctl build", "relctl upload", relctl='echo "$STAGE/$VERSION"')
    assert runner.run("--version", "2.0").stdout == "ci/2.0\n/\n"


@pytest.mark.parametrize(
    ("line", "option", "expected"),
    [
        ("relctl --project p{n} sign", "--project", ["--project", "q", "sign"]),
        ("relctl exec pod-{n} -- shop migrate", "--migrate-target", ["exec", "q", "--", "shop", "migrate"]),
        (
            "relctl sync --skip a --take b{n} --skip c",
            "--sync-target",
            ["sync", "--skip", "a", "--take", "q", "--skip", "c"],
        ),
        ('relctl upload "shop:$TAG"', "--upload-target", ["upload", "q"]),
    ],
)
def test_varying_word_is_a_required_parameter_at_its_position(build_runner, line, option, expected):
    runner = build_runner("relctl build", line)
    assert ("is required" in runner.run().stderr, runner.calls) == (True, [])
    runner.run(option, "q")
    assert runner.calls[1] == expected


def test_check_defaults_to_the_whole_project_and_option_to_its_only_value(tmp_path):
    runs = [["relctl test ./...", "relctl upload --to eu"]] * 4 + [["relctl test ./a ./b", "relctl upload"]] * 2
    runner = ScriptRunner(tmp_path, compile_runs(*runs))
    runner.run()
    assert runner.calls == [["test", "./..."], ["upload", "--to", "eu"]]


@pytest.mark.parametrize(
    "lines",
    [
        ["relctl wipe a", "relctl wipe b", *["relctl wipe ."] * 4],
        ["relctl destroy --only a", "relctl destroy --only b", "relctl destroy --only c", "relctl destroy"],
        ["cd /tmp/try{n} && relctl wipe"] * 3,
        [*["cd /srv/mirror; relctl wipe"] * 4, "relctl wipe", "relctl wipe"],
    ],
)
def test_target_of_a_state_changing_step_has_no_default(tmp_path, lines):
    runner = ScriptRunner(tmp_path, compile_runs(*(["relctl build", line] for line in lines)))
    assert ("is required" in runner.run().stderr, runner.calls) == (True, [])


@pytest.mark.parametrize(("usual", "rare"), [("upload", "mirror"), ("test", "test:ci")])
def test_rare_alternative_replaces_the_usual_step(tmp_path, usual, rare):
    runner = ScriptRunner(
        tmp_path, compile_runs(*(["relctl lint", f"relctl {verb}"] for verb in [usual] * 6 + [rare] * 4))
    )
    runner.run()
    assert runner.calls == [["lint"], [usual]]
    runner.run(f"--with-relctl-{rare.replace(':', '-')}")
    assert runner.calls == [["lint"], [rare]]


def test_sourced_environment_is_loaded_again_in_each_helper_script(tmp_path):
    candidate = compile_lines("cd web && source ./env && relctl list", "relctl upload")
    assert_well_formed(candidate, tmp_path / "validated")
    (tmp_path / "web").mkdir()
    (tmp_path / "web/env").write_text("export STAGE=ci")
    runner = ScriptRunner(tmp_path, candidate, 'echo "$1 $STAGE"', Form.INSTRUCTIONS)
    assert runner.run(script=candidate.forms[Form.INSTRUCTIONS][-1].path).stdout == "upload ci\n"


def test_ignored_failure_stays_ignored(build_runner):
    runner = build_runner("relctl flush || true", "sleep 0.01", "relctl start", relctl="[ $1 = start ]")
    process = runner.run()
    assert (process.returncode, runner.calls, "+ sleep 0.01" in process.stderr) == (0, [["flush"], ["start"]], True)


def test_version_in_a_sed_expression_must_be_a_plain_word(build_runner, tmp_path):
    runner = build_runner("sed -i 's/^v = .*/v = 1.{n}/' about", "relctl version 1.{n}", "relctl upload shop/a:1.{n}")
    (tmp_path / "about").write_text("v = 0")
    assert "may hold only" in runner.run("--version", "2/;e touch hit;s/a/").stderr
    runner.run("--version", "2.0")
    assert runner.calls == [["version", "2.0"], ["upload", "shop/a:2.0"]]
    assert (tmp_path / "about").read_text() == "v = 2.0"


def test_command_substitution_is_captured(build_runner):
    runner = build_runner("ID=$(relctl upload); relctl promote $ID", relctl="echo z77")
    runner.run()
    assert runner.calls == [["upload"], ["promote", "z77"]]


def test_secret_variable_is_named_in_the_help_and_its_value_is_not_printed(build_runner):
    runner = build_runner("relctl build", 'relctl upload --header "Bearer $deploy_token"')
    assert "the runs gave Bearer ${deploy_token}" in runner.run("--help").stdout
    process = runner.run("--header", "Bearer hunter2")
    assert (runner.calls[1][-1], "hunter2" in process.stderr) == ("Bearer hunter2", False)


@pytest.mark.parametrize(
    ("suffix", "relctl"), [("", "[ $1 != verify ] || echo All passed"), ("; echo All passed", "true")]
)
def test_success_message_is_not_required_of_a_step_that_only_shared_its_call(build_runner, suffix, relctl):
    call = make_shell_call(f"relctl verify && relctl upload{suffix}", "All passed")
    assert build_runner(call, relctl=relctl).run().returncode == 0


def test_file_command_that_fixed_a_step_comes_before_it(build_runner):
    failed = make_failed_call("relctl upload", "out: No such file or directory")
    runner = build_runner("relctl build", failed, "mkdir out", "relctl upload", relctl="[ $1 = build ] || [ -d out ]")
    assert runner.run().returncode == 0


@pytest.mark.parametrize("line", ["rm scratch_{n}.py", "sed -i s/a_{n}/b/ app.py", "relctl test t_{n}.py"])
def test_command_that_is_specific_to_its_run_is_no_step(build_runner, line):
    runner = build_runner(line, "relctl build", "relctl test", "relctl upload")
    assert (runner.run().returncode, runner.calls) == (0, [["build"], ["test"], ["upload"]])


@pytest.mark.parametrize(
    "line", ["relctl build > /tmp/b.log 2>&1", "relctl build | tee /tmp/b.log", "echo go; relctl build"]
)
def test_logging_does_not_prevent_a_capture(tmp_path, line):
    runs = ([make_shell_call(line, f"go\nBuilt as b{n}x\n"), f"relctl upload b{n}x"] for n in range(3))
    runner = ScriptRunner(tmp_path, compile_runs(*runs), "echo Built as z7")
    assert (runner.run().returncode, runner.calls) == (0, [["build"], ["upload", "z7"]])


@pytest.mark.parametrize("line", ["cd web && relctl build", "pushd web && relctl build && popd"])
def test_step_runs_in_its_directory(build_runner, tmp_path, line):
    runner = build_runner(line, "relctl upload")
    (tmp_path / "web").mkdir()
    assert runner.run().returncode == 0
    assert ((tmp_path / "web/calls").read_text(), runner.calls) == ("build\0<end>\0", [["upload"]])


def test_option_whose_value_follows_a_colon_keeps_its_name(tmp_path):
    lines = ["relctl upload -only:cart", "relctl upload -only:menu -only:search"] * 2
    runner = ScriptRunner(tmp_path, compile_runs(*(["relctl sign", line] for line in lines)))
    runner.run("--only", "a", "--only", "b c")
    assert runner.calls[-1] == ["upload", "-only:a", "-only:b c"]
