"""Starting the service from a hook. A shell script or a function stands in for the service."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, suppress
from itertools import count
from threading import Thread

import pytest

from graphsvc.config.hook_files import HookFiles
from graphsvc.config.notices import NoticeFile
from graphsvc.config.processes import Daemon
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import UnavailableError
from graphsvc.local import autostart, hang_detection
from graphsvc.local.agents.hook_script import HookScript, find_curl
from graphsvc.local.autostart import Autostart
from graphsvc.local.daemons import DaemonManager
from graphsvc.local.launch_record import LaunchRecord, LaunchRecordFile, SyncTarget, WatcherTarget, select_variables
from graphsvc.local.start_script import write_start_script
from tests.support.polling import wait_until


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A connected home whose service has crashed. Its Python is the missing file `tmp_path / "python"`."""
    files = HookFiles(tmp_path / "it's home")
    HookScript(files.home, "claude").write(find_curl(), {})
    files.authorization.write_text("Authorization:\n")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(tmp_path / "python"))
        write_start_script(files)
    return files


@pytest.fixture
def sleep_durations(monkeypatch):
    """Replaces the clock of `autostart` with one that only `sleep` advances, and lists each sleep."""
    durations = []

    class Clock:
        sleep = durations.append
        time = staticmethod(lambda: 1e9 + sum(durations))

    monkeypatch.setattr(autostart, "time", Clock)
    return durations


@pytest.fixture
def listener(files, monkeypatch):
    """The hook socket, bound but not yet listening."""
    monkeypatch.setattr(hang_detection, "PROBE_TIMEOUT_SECONDS", 0.02)
    with socket.socket(socket.AF_UNIX) as hook_socket:
        with chdir(files.directory):
            hook_socket.bind(files.socket.name)
        yield hook_socket


@pytest.fixture
def start_idle_daemon(files):
    daemons = []

    def start(name):
        daemons.append(Daemon(files.home / f"{name}.pid"))
        daemons[-1].start(["sleep", "600"], log=files.home / f"{name}.log")
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.stop(grace_seconds=0)


def run_hook(files, event_name="SessionStart"):
    command, event = HookScript(files.home, "claude").command, json.dumps({"hook_event_name": event_name})
    result = subprocess.run(command, shell=True, input=event, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def raise_unavailable():
    raise UnavailableError("Neo4j does not answer.")


def test_hook_spawns_one_start_and_does_not_wait_for_it(files, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (tmp_path / "python").write_text(f'#!/bin/sh\necho "$GRAPHSVC_HOME $*" >{pipe}\n')
    (tmp_path / "python").chmod(0o700)
    # The stand-in blocks until the pipe is read, so the hook has returned before it.
    assert run_hook(files) == ""
    assert pipe.read_text() == f"{files.home} -P -m graphsvc resume\n"
    assert int(files.start_deadline.read_text()) > 0

    files.start_deadline.write_text(f"{(deadline := int(time.time()) + 200)}\n")
    # `wait` includes the background job.
    subprocess.run(["sh", "-c", ". ./start.sh; wait"], cwd=files.directory, timeout=60, check=True)
    assert int(files.start_deadline.read_text()) == deadline


def test_hook_that_times_out_spawns_a_check(files, listener, tmp_path):
    (tmp_path / "python").write_text(f'#!/bin/sh\necho "$*" >{tmp_path}/arguments\n')
    (tmp_path / "python").chmod(0o700)
    listener.listen()
    assert run_hook(files) == ""
    assert wait_until((tmp_path / "arguments").exists, interval_seconds=0.01)
    # A crash just after a timeout must not wait for the longer deadline.
    assert (files.probe_deadline.exists(), files.start_deadline.exists()) == (True, False)


@pytest.mark.parametrize("name", ["service", "sync"])
def test_hung_daemon_is_replaced(files, listener, start_idle_daemon, monkeypatch, name):
    daemon, started_records = start_idle_daemon(name), []
    monkeypatch.setattr(DaemonManager, "_start_recorded_daemons", lambda _, record: started_records.append(record))
    LaunchRecordFile(files.home).write(LaunchRecord({}))
    listener.listen()
    assert DaemonManager(Settings(files.home, files.home)).resume()
    assert (daemon.is_running(), started_records) == (False, [LaunchRecord({})])
    assert "stopped responding" in (files.home / f"{name}.log").read_text()


@pytest.mark.parametrize("activity", ["migrating", "computing"])
def test_busy_service_is_not_killed(files, listener, start_idle_daemon, monkeypatch, activity):
    daemon, settings = start_idle_daemon("service"), Settings(files.home, files.home)
    if activity == "computing":
        listener.listen()
        cpu_seconds = count()
        monkeypatch.setattr(hang_detection, "_get_cpu_seconds", lambda _: next(cpu_seconds))
        Thread(target=close_connection_after_timeouts, args=(listener, 5), daemon=True).start()
    DaemonManager(settings).resume()
    assert daemon.is_running()


def close_connection_after_timeouts(listener, timeout_count):
    connections = [listener.accept()[0] for _ in range(timeout_count + 1)]
    with suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)
    for connection in connections:
        connection.close()


def test_missing_installation_is_reported_by_one_hook_whose_output_is_shown(files):
    assert run_hook(files) == ""
    assert wait_until(files.notice.exists, interval_seconds=0.01)
    assert run_hook(files, "SessionEnd") == ""
    with ThreadPoolExecutor() as pool:
        (output,) = filter(None, pool.map(run_hook, [files] * 4))
    assert "moved or removed" in json.loads(output)["systemMessage"]

    files.start_deadline.unlink()
    subprocess.run(["sh", "-c", ". ./start.sh; wait"], cwd=files.directory, capture_output=True, check=True)
    assert run_hook(files) == ""


def test_failed_starts_back_off_and_are_reported_once_for_each_outage(files, sleep_durations):
    starter, notices = Autostart(files.home), NoticeFile(files)
    messages = []
    for start in (raise_unavailable, raise_unavailable, raise_unavailable, lambda: True, raise_unavailable):
        starter.run(start)
        messages.append(notices.take().get("systemMessage", ""))
    assert ["Neo4j does not answer." in message for message in messages] == [True, False, False, False, True]
    assert sum(sleep_durations) == 2 + 4 + 8 + 16


def test_crash_loop_is_reported_once_and_ends_after_a_stable_run(files, sleep_durations):
    starter, notices = Autostart(files.home), NoticeFile(files)
    messages = []
    for _ in range(6):
        starter.run(lambda: True)
        messages += notices.take().values()
    assert ["keeps exiting" in message for message in messages] == [True]
    sleep_durations.append(autostart.CRASH_LOOP_SECONDS)
    starter.run(lambda: True)
    assert starter.read_history().attempt_count == 1


def test_concurrent_start_does_nothing(files):
    nested_starts = []
    Autostart(files.home).run(lambda: Autostart(files.home).run(lambda: nested_starts.append(1)) or True)
    assert nested_starts == []


def test_down_cancels_a_pending_start_and_its_notice(files, monkeypatch):
    daemons, starts = DaemonManager(Settings(files.home, files.home)), []
    Autostart(files.home).run(raise_unavailable)
    monkeypatch.setattr(autostart, "compute_backoff", lambda _: 300)
    monkeypatch.setattr(autostart.time, "sleep", lambda _: daemons.stop())
    Autostart(files.home).run(lambda: starts.append(1))
    assert starts == []
    assert not files.start_script.exists()
    assert run_hook(files) == ""


def test_nothing_is_restarted_while_up_or_down_runs_or_after_down(files):
    daemons = DaemonManager(Settings(files.home, files.home))
    LaunchRecordFile(files.home).write(LaunchRecord({}, watcher=WatcherTarget((), {})))
    # This process stands in for an unrelated one that has the dead watcher's pid.
    (files.home / "watcher.pid").write_text(json.dumps({"mark": "old", "pid": os.getpid(), "created": 1.0}))
    assert daemons.is_watcher_down()
    with daemons.lock_home(on_wait=pytest.fail):
        assert (daemons.restart_watcher(), daemons.resume()) == (False, False)
        assert not daemons.stop()
    assert (daemons.is_watcher_down(), daemons.restart_watcher(), daemons.resume()) == (False, False, False)


def test_restart_has_the_recorded_settings_and_only_the_same_api_key(tmp_path):
    settings = {"GRAPHSVC_NEO4J_URI": "bolt://db.test", "CODEX_HOME": "/caf\udce9", "OPENAI_BASE_URL": "https://a.test"}
    secrets = {"OPENAI_API_KEY": "secret-1", "ANTHROPIC_API_KEY": "secret-2", "GRAPHSVC_TOKEN": "secret-3"}
    unrelated_names = ("DEPLOY_KEY", "ORDERS_DB", "BILLING_BASE_URL", "PYTHONANYWHERE_TOKEN", "SCRAPER_PROXY")
    unrelated = dict.fromkeys(unrelated_names, "secret-4")
    LaunchRecordFile(tmp_path).write(LaunchRecord.from_environment(settings | secrets | unrelated))
    assert "secret" not in (tmp_path / "launch.json").read_text()

    agent_environment = secrets | {"OPENAI_BASE_URL": "https://b.test", "ANTHROPIC_API_KEY": "other"}
    environment = LaunchRecordFile(tmp_path).read().build_environment(agent_environment)
    assert environment == settings | {"OPENAI_API_KEY": "secret-1"}


def test_neo4j_password_is_recorded_only_for_a_service_that_needs_it():
    password = {"GRAPHSVC_NEO4J_PASSWORD": "secret", "GRAPHSVC_TEST_NEO4J_PASSWORD": "other"}
    external = password | {"GRAPHSVC_NEO4J_URI": "bolt://db.test"}
    sync = SyncTarget("https://team.test", None, "null")
    assert set(LaunchRecord.from_environment(external).environment.values()) == {"secret", "bolt://db.test"}
    assert LaunchRecord.from_environment(password).environment == {}
    assert "secret" not in LaunchRecord.from_environment(external, sync).environment.values()
    assert "secret" not in select_variables(external, is_service=False).values()
