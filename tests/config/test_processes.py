"""Starting, finding and stopping daemons, with real processes."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from graphsvc.config.processes import Daemon, find_free_port
from tests.support.polling import wait_until

SLEEP_SCRIPT = "import time; print('ready', flush=True); time.sleep(600)"
SLEEP_COMMAND = [sys.executable, "-c", SLEEP_SCRIPT]


@pytest.fixture
def pid_file(tmp_path):
    return tmp_path / "daemon.pid"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "daemon.log"


@pytest.fixture
def daemon(pid_file):
    daemon = Daemon(pid_file)
    yield daemon
    daemon.stop(grace_seconds=0)


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def build_launcher_command(pid_file, log, before="", after=""):
    script = f"""
import os, pathlib, psutil, signal, sys
from graphsvc.config.processes import Daemon
{before}
Daemon(pathlib.Path({str(pid_file)!r})).start({SLEEP_COMMAND!r}, log=pathlib.Path({str(log)!r}))
{after}
"""
    return [sys.executable, "-c", script]


def test_a_daemon_runs_in_its_own_session_with_the_given_environment_and_directory(daemon, pid_file, log, tmp_path):
    script = f"import os, sys; print(os.environ['WORD'], os.getcwd(), repr(sys.stdin.read())); {SLEEP_SCRIPT}"
    daemon.start([sys.executable, "-c", script], log=log, env={"WORD": "hello"}, cwd=tmp_path)
    assert wait_until(lambda: "ready" in log.read_text())
    pid = Daemon(pid_file).pid

    assert log.read_text() == f"hello {tmp_path} ''\nready\n"
    assert log.stat().st_mode & 0o077 == 0
    assert os.getsid(pid) == pid
    assert daemon.stop()
    assert has_exited(pid)
    assert (daemon.is_running(), daemon.pid, daemon.stop()) == (False, None, False)


def test_a_daemon_outlives_its_launcher_and_inherits_no_pipe(daemon, pid_file, log):
    subprocess.run(build_launcher_command(pid_file, log), capture_output=True, check=True, timeout=60)

    assert daemon.is_running()


def test_a_daemon_is_found_if_its_launcher_is_killed_before_recording_the_pid(daemon, pid_file, log):
    kill_self = "psutil.Process.create_time = lambda self: os.kill(os.getpid(), signal.SIGKILL)"
    assert subprocess.run(build_launcher_command(pid_file, log, before=kill_self)).returncode == -signal.SIGKILL
    assert "pid" not in json.loads(pid_file.read_text())
    assert wait_until(lambda: "ready" in log.read_text())
    orphan_pid = daemon.pid

    daemon.start(SLEEP_COMMAND, log=log)

    assert daemon.pid == orphan_pid
    assert daemon.stop()
    assert has_exited(orphan_pid)


def test_concurrent_starts_spawn_one_process(daemon, pid_file, log):
    def start_daemon(_):
        Daemon(pid_file).start(SLEEP_COMMAND, log=log)
        return daemon.pid

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(start_daemon, range(4))) == {daemon.pid}


def test_a_process_that_ignores_sigterm_is_killed_with_its_workers(daemon, log):
    script = (
        f"import signal, subprocess; signal.signal(signal.SIGTERM, signal.SIG_IGN); subprocess.run({SLEEP_COMMAND!r})"
    )
    daemon.start([sys.executable, "-c", script], log=log)
    assert wait_until(lambda: "ready" in log.read_text())
    process = psutil.Process(daemon.pid)
    [worker] = process.children()

    assert daemon.stop(grace_seconds=0.1)
    assert has_exited(process.pid)
    assert has_exited(worker.pid)


def test_stopping_a_daemon_does_not_stop_another_that_it_started(daemon, pid_file, log, tmp_path):
    outer = Daemon(tmp_path / "outer.pid")
    outer.start(build_launcher_command(pid_file, log, after="signal.pause()"), log=tmp_path / "outer.log")
    assert wait_until(daemon.is_running)

    assert outer.stop()
    assert daemon.is_running()


def test_a_reused_pid_is_never_signalled(daemon, pid_file):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as unrelated_process:
        pid_file.write_text(json.dumps({"mark": "old", "pid": unrelated_process.pid, "created": 1.0}))

        assert not daemon.is_running()
        assert not daemon.stop()
        unrelated_process.communicate(b"\n")
    assert unrelated_process.returncode == 0


def test_a_zombie_is_not_running(daemon, pid_file):
    with subprocess.Popen([sys.executable, "-c", ""]) as unreaped:
        created = psutil.Process(unreaped.pid).create_time()
        pid_file.write_text(json.dumps({"mark": "any", "pid": unreaped.pid, "created": created}))
        assert wait_until(lambda: has_exited(unreaped.pid))

        assert not daemon.is_running()


def test_a_daemon_is_found_after_the_system_clock_changes(daemon, pid_file, log):
    daemon.start(SLEEP_COMMAND, log=log)
    assert wait_until(lambda: "ready" in log.read_text())
    record = json.loads(pid_file.read_text())
    pid_file.write_text(json.dumps(record | {"created": record["created"] + 3600}))

    assert daemon.pid == record["pid"]


@pytest.mark.parametrize("content", [b"", b"1234", b"{}", b"[]", b"\xff\xfe\x00", b'{"pid": -1}', b'{"mark": "x"}'])
def test_a_corrupt_pid_file_does_not_prevent_a_start(daemon, pid_file, log, content):
    pid_file.write_bytes(content)
    assert not daemon.is_running()

    daemon.start(SLEEP_COMMAND, log=log)

    assert daemon.is_running()


def test_the_preferred_port_is_returned_only_while_it_is_free():
    port = find_free_port()
    assert find_free_port(port) == port
    with socket.create_server(("127.0.0.1", port)):
        assert find_free_port(port) != port
