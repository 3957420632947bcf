"""The `up` and `down` commands, with real daemons."""

import json
import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
from filelock import FileLock

from graphsvc.config.processes import Daemon
from tests.support.installed_hooks import run_hook
from tests.support.log_files import write_log
from tests.support.manifests import write_files
from tests.support.mistakes import build_event
from tests.support.polling import wait_until


def find_processes(cli):
    """Return the running processes whose GRAPHSVC_HOME is that of `cli`."""
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("GRAPHSVC_HOME") == str(cli.home):
                processes.append(process)
    return processes


def list_running_subcommands(cli):
    command_lines = [process.cmdline() for process in find_processes(cli)]
    return sorted(arguments[arguments.index("graphsvc") + 1] for arguments in command_lines if "graphsvc" in arguments)


def get_tenant_and_session_count(cli):
    status = cli.get_json("status")
    return status["tenant"], status["counts"]["sessions"]


def kill_daemon(cli, pid_file_name):
    daemon = Daemon(cli.home / pid_file_name)
    os.kill(daemon.pid, signal.SIGKILL)
    assert wait_until(lambda: not daemon.is_running(), interval_seconds=0.01)


def wait_until_healthy(cli):
    return wait_until(lambda: cli.run("status").returncode == 0, timeout_seconds=180, interval_seconds=0.5)


def check_recovery_from_kills(cli):
    """Kill the watcher and the service of a home that has no sessions, and add a log while the watcher is dead."""
    # While this lock is held, as by `up` or `down`, nothing is restarted.
    with FileLock(cli.home / "up.lock"):
        kill_daemon(cli, "watcher.pid")
        assert "Not running: watcher" in cli.get_error("status")
        write_log(cli.claude_logs / "shop" / "unwatched.jsonl")
    assert wait_until_healthy(cli)
    assert wait_until(lambda: get_tenant_and_session_count(cli) == ("default", 1), interval_seconds=0.5)

    cli.get_output("connect", "claude")
    kill_daemon(cli, "service.pid")
    kill_daemon(cli, "watcher.pid")
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(run_hook, [cli] * 3, [build_event("SessionStart")] * 3)) == {""}
    assert wait_until_healthy(cli)
    assert wait_until(lambda: list_running_subcommands(cli) == ["serve", "watch"])
    statuses = {finding["check"]: finding["status"] for finding in cli.get_json("doctor")["checks"]}
    assert {statuses[check] for check in ("service", "neo4j", "watcher", "claude hooks", "claude MCP")} == {"ok"}


def test_concurrent_first_up_then_demo_then_down(new_user):
    """`.ci/run` sets GRAPHSVC_TEST_PROGRAM, so that the subprocesses and daemons run from a wheel."""
    cli = new_user
    if installed_program := os.environ.get("GRAPHSVC_TEST_PROGRAM"):
        cli.program = [installed_program]
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(cli.get_output, ["up", "up"]))
    assert all("--demo" in text and str(cli.claude_logs) in text and "/browser/" in text for text in outputs)
    assert list_running_subcommands(cli) == ["serve", "watch"]
    assert len(find_processes(cli)) == 3
    assert stat.S_IMODE(cli.home.stat().st_mode) == 0o700

    check_recovery_from_kills(cli)

    overview = cli.get_output("up", "--demo")
    assert all(text in overview for text in ("Recurring procedures", "Costliest pitfalls", "graphsvc review"))
    assert list_running_subcommands(cli) == ["serve"]
    assert "demo" in cli.run("map").stderr
    query_result = cli.run_in_subprocess("query", "{ recurrenceMap { edges { node { title } } } }")
    assert json.loads(query_result.stdout)["data"]["recurrenceMap"]["edges"]
    assert "payouts" in cli.get_output("dependents", "--project", "ledger", "postgres")
    assert "made up" in cli.get_error("rules", "export")
    demo_state = get_tenant_and_session_count(cli)
    assert demo_state == ("demo", len(list((cli.home / "demo").rglob("*.jsonl"))))
    private_log = write_log(cli.claude_logs / "shop" / "private.jsonl")
    assert "showing the demo" in cli.get_error("import", private_log)
    cli.get_output("up", "--demo")
    assert get_tenant_and_session_count(cli) == demo_state

    cli.get_output("up", "--no-import")
    assert list_running_subcommands(cli) == ["serve"]
    assert get_tenant_and_session_count(cli) == ("default", 1)
    assert "not being watched" in cli.get_output("status")

    assert "30 days" in cli.get_output("up")
    assert "not being watched" not in cli.get_output("status")
    checkout = write_files(cli.directory / "depot", {".git/config": "", "Makefile": "release: build"})
    write_log(cli.claude_logs / "depot" / "scanned.jsonl", cwd=checkout)
    output = cli.get_output("up")
    assert "30 days" not in output
    assert "Scanned the manifests of depot: 1 dependency." in output

    # This comes last, because the new Neo4j would have to plan every query again.
    kill_daemon(cli, "neo4j/server.pid")
    assert wait_until_healthy(cli)
    assert get_tenant_and_session_count(cli) == ("default", 3)

    assert cli.get_output("down") == "Stopped.\n"
    assert run_hook(cli, build_event("SessionStart")) == ""
    assert find_processes(cli) == []
    assert not (cli.home / "hooks" / "start.sh").exists()
    assert "graphsvc up" in cli.get_error("status", "--json")


def test_up_reports_why_the_service_failed_to_start(new_user):
    new_user.environment["GRAPHSVC_NEO4J_URI"] = "nonsense://127.0.0.1"
    assert "nonsense" in new_user.get_error("up", "--no-import")
    assert find_processes(new_user) == []


def test_commands_before_the_first_up_create_no_home(new_user):
    assert "graphsvc up" in new_user.get_error("map")
    assert new_user.get_output("down") == "Nothing was running.\n"
    assert not new_user.home.exists()


def test_owner_token_is_not_sent_to_another_url(new_user, service):
    new_user.home.mkdir()
    (new_user.home / "owner-token").write_text(service.owner_token)
    new_user.environment["GRAPHSVC_URL"] = service.url
    assert "GRAPHSVC_TOKEN" in new_user.get_error("status")
