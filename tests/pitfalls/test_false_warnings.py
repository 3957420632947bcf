import pytest

from graphsvc.domain.shells import Shell
from graphsvc.domain.warnings import AgentContext
from graphsvc.pitfalls.differences import parse_command
from tests.support.advice import build_preflight_service, make_daily_sessions
from tests.support.sessions import make_failed_call

NO_JQ = make_failed_call("jq . a.json", "bash: jq: command not found", 127)


def check_command(sessions, command, project="shop", cwd=None):
    return build_preflight_service(*sessions).check_command(AgentContext(project, cwd), command)


@pytest.mark.parametrize(
    "line",
    [
        "[ -x /usr/bin/jq ] && jq . b.json",
        "jq --version || echo missing",
        "brew install jq && jq . b.json",
        "cat a.txt || cat b.json | jq .",
    ],
)
def test_line_that_handles_missing_program_gets_no_warning(line):
    sessions = make_daily_sessions([NO_JQ], [NO_JQ])
    assert check_command(sessions, "brew install fd && jq . b.json")
    assert not check_command(sessions, line)


@pytest.mark.parametrize("prefix", ["noglob", "setopt nonomatch;"])
def test_line_that_allows_unmatched_globs_gets_no_warning(prefix):
    sessions = make_daily_sessions([make_failed_call("ls a[0]", "zsh: no matches found: a[0]")])
    assert check_command(sessions, "ls b[0]")
    assert not check_command(sessions, f"{prefix} ls b[0]")


@pytest.mark.parametrize(
    ("command", "is_warned"),
    [("brew install jq", False), ("sudo apt-get install -y jq", False), ("npm install jq", True)],
)
def test_global_installation_fades_missing_program(command, is_warned):
    assert bool(check_command(make_daily_sessions([NO_JQ], [NO_JQ], [command]), "jq . b.json")) is is_warned


def test_missing_program_of_one_account_is_not_predicted_for_another():
    sessions = make_daily_sessions([NO_JQ], [NO_JQ], cwd="/Users/ana/shop")
    sessions += make_daily_sessions(["ls"], start=2, cwd="/Users/ben/shop")
    assert check_command(sessions, "jq . b.json", cwd="/Users/ana/shop")
    assert not check_command(sessions, "jq . b.json", cwd="/Users/ben/shop")


def test_failure_in_container_is_not_predicted_where_command_succeeds():
    sessions = make_daily_sessions(["jq . a.json"], cwd="/Users/ben/shop")
    sessions += make_daily_sessions([NO_JQ], [NO_JQ], start=1, cwd="/build/shop")
    assert check_command(sessions, "jq . b.json", cwd="/build/shop")
    assert not check_command(sessions, "jq . b.json", cwd="/Users/ben/shop")


def test_project_error_of_one_directory_is_not_predicted_in_another():
    failure = make_failed_call("npm run lint", 'npm error Missing script: "lint"')
    sessions = make_daily_sessions(*[[failure]] * 3)
    assert check_command(sessions, "npm run lint", cwd="/work/shop")
    assert check_command(sessions, "cd /work/shop && npm run lint")
    assert not check_command(sessions, "cd web && npm run lint")
    assert not check_command(sessions, "cd /work/shop/web && npm run lint", cwd="/work/shop")


@pytest.mark.parametrize(
    ("command", "error", "other_command"),
    [
        ("ssh db1 'jq . a.json'", "bash: jq: command not found", "ssh web1 uptime"),
        ("git add dist/a.js", "The following paths are ignored by one of your .gitignore files:", "git add src/a.js"),
    ],
)
def test_failures_with_same_operands_predict_nothing_about_other_operands(command, error, other_command):
    sessions = make_daily_sessions(*[[make_failed_call(command, error)]] * 3)
    assert check_command(sessions, command)
    assert not check_command(sessions, other_command)


@pytest.mark.parametrize("command", ["pytest --cov", "./bin/report --cov", "npx report --cov"])
def test_option_that_project_dependency_rejects_is_not_predicted_in_other_project(command):
    failure = make_failed_call(command, "error: unrecognized arguments: --cov", 2)
    sessions = make_daily_sessions([failure], [failure])
    assert check_command(sessions, command)
    assert not check_command(sessions, command, project="blog")


def test_example_with_branch_of_one_session_is_not_served():
    sessions = make_daily_sessions(
        *(
            [
                make_failed_call("git push", f"fatal: The current branch {branch} has no upstream branch.", 128),
                f"git push -u origin {branch}",
            ]
            for branch in ("cart", "login", "search")
        )
    )
    (warning,) = build_preflight_service(*sessions).build_briefing(AgentContext("shop"))
    assert warning.fix is None


def test_command_is_parsed_in_its_own_shell():
    assert parse_command(r"zap src\a.txt", Shell.POWERSHELL).words[1] in (r"src\a.txt", "src/a.txt")
    assert parse_command(r"zap src\a.txt", Shell.POSIX).words[1] == "srca.txt"


@pytest.mark.parametrize("launcher", ["docker exec shop-db", "conda run -n shop-env"])
def test_launcher_with_own_arguments_is_served_only_in_its_project(launcher):
    failure = make_failed_call("psql -c 'select 1'", "bash: psql: command not found", 127)
    sessions = make_daily_sessions(*[[failure, f"{launcher} psql -c 'select 1'"]] * 2)
    assert check_command(sessions, "psql -l")[0].fix == f"{launcher} psql -l"
    (warning,) = check_command(sessions, "psql -l", project="blog")
    assert launcher not in f"{warning.message} {warning.fix}"


@pytest.mark.parametrize(
    "template",
    [
        "npm --prefix {} run lint",
        "npm run lint --prefix={}",
        "pnpm -C {} run lint",
        "pnpm --dir {} run lint",
        "yarn --cwd {} run lint",
        "env -C {} npm run lint",
    ],
)
@pytest.mark.parametrize("failed_directory", [".", "/work/shop/api"])
def test_directory_option_selects_another_package(template, failed_directory):
    plain_command = f"{'pnpm' if 'pnpm' in template else 'yarn' if 'yarn' in template else 'npm'} run lint"
    failure = make_failed_call(f"cd {failed_directory} && {plain_command}", 'error: Missing script: "lint"')
    sessions = make_daily_sessions(*[[failure]] * 3)
    assert check_command(sessions, template.format(failed_directory), cwd="/work/shop")
    assert not check_command(sessions, template.format("web"), cwd="/work/shop")
    assert not check_command(sessions, template.format("../blog"), cwd="/work/shop")


def test_failure_with_directory_option_is_not_predicted_in_working_directory():
    failure = make_failed_call("npm --prefix web run lint", 'npm error Missing script: "lint"')
    sessions = make_daily_sessions(*[[failure]] * 3)
    assert check_command(sessions, "cd web && npm run lint", cwd="/work/shop")
    assert not check_command(sessions, "npm run lint", cwd="/work/shop")


@pytest.mark.parametrize(
    ("line", "is_warned"),
    [
        ("PATH=/opt/bin:$PATH; jq . b.json", False),
        ("PATH+=:/opt/bin && cat b.json | jq .", False),
        ("path=(/opt/bin $path); jq . b.json", False),
        ("PATH=/opt/bin:$PATH bash -c 'jq . b.json'", False),
        ("jq . b.json; PATH=/opt/bin:$PATH", True),
        ("PATH=/opt/bin ls; jq . b.json", True),
        ("MANPATH=/opt/man; jq . b.json", True),
    ],
)
def test_line_that_sets_search_path_may_find_missing_program(line, is_warned):
    assert bool(check_command(make_daily_sessions([NO_JQ], [NO_JQ]), line)) is is_warned


@pytest.mark.parametrize(
    ("line", "is_warned"),
    [
        ("bash -c 'ls b[0]'", False),
        ("sudo /bin/sh -ec 'cd a; ls b[0]'", False),
        ("zsh -c 'ls b[0]'", True),
        ("bash -c 'zsh -c \"ls b[0]\"'", True),
        ("bash -c ls; ls b[0]", True),
    ],
)
def test_unmatched_glob_is_not_predicted_in_script_for_another_shell(line, is_warned):
    sessions = make_daily_sessions([make_failed_call("ls a[0]", "zsh: no matches found: a[0]")])
    assert bool(check_command(sessions, line)) is is_warned


@pytest.mark.parametrize(
    ("command", "error", "recovery"),
    [
        ("git pull --rebase", "error: cannot pull with rebase: You have unstaged changes.", []),
        ("git pull", "error: cannot pull with rebase: You have unstaged changes.", ["git stash", "git pull"]),
        ("npm version patch", "npm error Git working directory not clean.", []),
        ("zap release", "error: the release draft already exists", []),
    ],
)
def test_error_caused_by_mutable_state_is_reported_only_after_it_occurs(command, error, recovery):
    service = build_preflight_service(*make_daily_sessions(*[[make_failed_call(command, error), *recovery]] * 4))
    context = AgentContext("shop", session_id="live")
    assert not service.check_command(context, command)
    assert service.record_result(context, command, error, True)
