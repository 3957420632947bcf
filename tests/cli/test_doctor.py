"""The `doctor` command on homes with no running service. tests/cli/test_lifecycle.py runs it on a healthy one."""

import json
import os
import sys
import time
from pathlib import Path

import pytest

from graphsvc.local.discovery import FileNotice, list_files
from graphsvc.local.doctor import agents
from graphsvc.local.doctor.logs import check_directories, check_last_import
from graphsvc.local.import_history import ImportHistory, record_import
from graphsvc.local.report import ImportReport
from tests.support.command_line import CommandLine
from tests.support.log_files import write_log
from tests.support.manifests import write_files

DAY = 24 * 3600


@pytest.fixture
def user(tmp_path):
    return CommandLine(tmp_path, GEMINI_CLI_HOME=str(tmp_path))


@pytest.fixture
def connected_user(user):
    """Claude Code is connected, and its MCP entry names a Python that no longer exists."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "executable", str(user.directory / "moved" / "python"))
        user.get_output("connect", "claude", "--hold", "--check-at-stop", "--budget", "90")
    return user


def run_doctor(user):
    """Return the findings by check. The exit status must agree with them, and each problem must have a fix."""
    result = user.run("doctor", "--json")
    report = json.loads(result.stdout)
    problems = [finding for finding in report["checks"] if finding["status"] == "problem"]
    assert (result.returncode, report["ok"]) == ((1, False) if problems else (0, True))
    assert all(problem["fix"] for problem in problems)
    return {finding["check"]: finding for finding in report["checks"]}


def edit_claude_settings(user, edit):
    file = user.directory / "claude" / "settings.json"
    file.write_text(json.dumps(edit(json.loads(file.read_text()))))


def test_new_user_is_told_to_run_up_and_no_home_is_created(user):
    assert run_doctor(user)["service"]["fix"] == "graphsvc up"
    assert "Fix: graphsvc up" in user.run("doctor").stdout
    assert not user.home.exists()


def test_remote_service_is_checked_in_place_of_local_processes(user, tenant):
    user.environment |= {"GRAPHSVC_URL": tenant.url, "GRAPHSVC_TOKEN": tenant.token}
    findings = run_doctor(user)
    assert (findings["GRAPHSVC_URL"]["status"], "service" in findings) == ("ok", False)
    user.environment["GRAPHSVC_TOKEN"] = "revoked"
    assert run_doctor(user)["GRAPHSVC_URL"]["status"] == "problem"


def test_fix_for_a_moved_installation_keeps_the_connect_options(connected_user):
    finding = run_doctor(connected_user)["claude MCP"]
    assert "No such file" in finding["detail"]
    assert finding["fix"] == "graphsvc connect claude --hold --check-at-stop --budget 90"


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda settings: settings, "nothing answers"),
        (lambda settings: settings | {"disableAllHooks": True}, "disableAllHooks"),
        (lambda settings: {"hooks": settings["hooks"] | {"PreToolUse": [{"hooks": 1}]}}, "no hook for PreToolUse"),
        (lambda settings: json.loads(json.dumps(settings).replace("/hooks/", "2/hooks/")), "another home"),
        (lambda settings: [settings], "object of settings"),
    ],
)
def test_broken_hook_settings_are_problems(connected_user, edit, expected):
    edit_claude_settings(connected_user, edit)
    findings = run_doctor(connected_user)
    finding = findings.get("claude hooks") or findings["claude"]
    assert (finding["status"], expected in finding["detail"]) == ("problem", True)


def test_hook_that_exits_with_0_but_reaches_nothing_fails_the_probe():
    assert not agents._is_probe_answered("cat >/dev/null")


def test_skipped_file_is_listed_until_an_import_reads_it(user):
    log, other_log = (write_log(user.claude_logs / "shop" / name) for name in ("a.jsonl", "b.jsonl"))
    user.home.mkdir()
    record_import(user.home, [user.claude_logs], ImportReport(skipped=[FileNotice(log, "this is a zip file")]), 1)
    record_import(user.home, [other_log], ImportReport(read=1), 2)
    findings = run_doctor(user)
    assert findings["skipped files"]["detail"] == f"{log}: this is a zip file"
    assert "1 read" in findings["last import"]["detail"]
    record_import(user.home, [log.parent], ImportReport(read=1), 3)
    assert "skipped files" not in run_doctor(user)


@pytest.mark.parametrize(
    ("modified_at", "restart_command", "expected"),
    [(500, "up", "ok"), (1500, "up", "problem"), (1500, None, "warning"), (1990, "up", "ok")],
)
def test_log_that_a_running_watcher_has_not_imported_is_a_problem(tmp_path, modified_at, restart_command, expected):
    os.utime(write_log(tmp_path / "a.jsonl"), (modified_at, modified_at))
    listings = {tmp_path: list_files([tmp_path])}
    assert check_last_import(ImportHistory(1000), listings, 2000, restart_command).status == expected


def test_unwatched_or_unreadable_directory_is_a_problem(tmp_path, monkeypatch):
    log = write_log(tmp_path / "a.jsonl")
    listings = {tmp_path: list_files([tmp_path])}
    statuses = [next(check_directories(listings, watched)).status for watched in (None, [str(tmp_path)], ["/other"])]
    assert statuses == ["ok", "ok", "problem"]
    # File modes do not restrict root.
    monkeypatch.setattr(os, "access", lambda path, _: Path(path) != log)
    assert next(check_directories(listings, None)).fix.startswith("chmod")


@pytest.mark.parametrize(
    ("agent", "settings", "expected"),
    [
        ("claude", "{}", "after 30 days, the oldest one in 10 days"),
        ("claude", '{"cleanupPeriodDays": 7}', "after 7 days, the oldest one within a day"),
        ("gemini", '{"general": {"sessionRetention": {"maxAge": "4w"}}} // mine', "after 28 days"),
        ("gemini", '{"general": {"sessionRetention": {"enabled": false}}}', "keeps its logs"),
    ],
)
def test_retention_follows_the_agent_settings(user, agent, settings, expected):
    root, log_path = {"claude": ("claude", "projects/p/a.jsonl"), "gemini": (".gemini", "tmp/p/chats/a.jsonl")}[agent]
    directory = write_files(user.directory / root, {"settings.json": settings, log_path: ""})
    os.utime(directory / log_path, (time.time() - 20 * DAY,) * 2)
    assert expected in run_doctor(user)[f"{agent} retention"]["detail"]


@pytest.mark.parametrize("command", ["up", "doctor"])
def test_native_windows_is_told_to_use_wsl(user, monkeypatch, command):
    monkeypatch.setattr("graphsvc.cli.main.sys.platform", "win32")
    result = user._run_in_process([command])
    assert (result.returncode, "needs WSL" in result.stderr, user.home.exists()) == (1, True, False)
