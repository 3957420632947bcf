"""The log watcher, running in a thread against a real service."""

import shutil
import threading
from contextlib import closing

import pytest

from graphsvc.config.settings import Settings
from graphsvc.local import watcher
from graphsvc.local.discovery import get_log_patterns_by_directory
from tests.support.format_records import (
    build_copilot_events,
    build_cursor_lines,
    build_gemini_lines,
    build_opencode_export,
    build_pi_entries,
    create_opencode_store,
    insert_opencode_session,
)
from tests.support.log_files import write_log
from tests.support.logs import encode_jsonl
from tests.support.polling import wait_until


@pytest.fixture
def settings(tenant, tmp_path):
    return Settings(tmp_path / "home", tmp_path / "cache", token=tenant.token)


@pytest.fixture
def log_directory(settings, tmp_path, monkeypatch):
    """A watched directory that does not exist yet."""
    monkeypatch.setattr(watcher, "POLL_INTERVAL_MS", 200)
    monkeypatch.setattr(watcher, "QUIET_PERIOD_MS", 50)
    monkeypatch.setattr(watcher, "IDLE_TO_WORK_RATIO", 0)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    settings.home.mkdir()
    directory, stop_event = tmp_path / "agent" / "logs", threading.Event()
    thread = threading.Thread(
        target=watcher.watch_logs, args=(settings, [directory, *get_log_patterns_by_directory()], stop_event)
    )
    thread.start()
    yield directory
    stop_event.set()
    thread.join()


@pytest.fixture
def count_sessions(reviewer):
    return lambda: reviewer.status()["counts"]["sessions"]


def test_a_directory_is_watched_after_it_is_created_and_recreated(settings, service, log_directory, count_sessions):
    service.publish_address(settings.home)
    write_log(log_directory / "a.jsonl")
    assert wait_until(lambda: count_sessions() == 1)
    write_log(log_directory / "new" / "deep" / "b.jsonl")
    assert wait_until(lambda: count_sessions() == 2)
    shutil.rmtree(log_directory)
    write_log(log_directory / "c.jsonl")
    assert wait_until(lambda: count_sessions() == 3)
    write_log(log_directory / "d.jsonl")
    assert wait_until(lambda: count_sessions() == 4)


def test_a_continuously_written_file_is_imported(settings, service, log_directory, count_sessions):
    service.publish_address(settings.home)
    write_log(log_directory / "a.jsonl")
    assert wait_until(lambda: count_sessions() == 1)
    with write_log(log_directory / "busy.jsonl").open("ab", buffering=0) as stream:
        assert wait_until(lambda: stream.write(b"\n") and count_sessions() == 2, interval_seconds=0)


def test_an_import_is_retried_until_the_service_is_available(settings, service, log_directory, count_sessions, caplog):
    write_log(log_directory / "a.jsonl")
    assert wait_until(lambda: "Will keep trying" in caplog.text)
    service.publish_address(settings.home)
    assert wait_until(lambda: count_sessions() == 1)


def test_gemini_logs_and_an_open_opencode_database_are_polled(
    settings, service, log_directory, count_sessions, tmp_path
):
    service.publish_address(settings.home)
    with closing(create_opencode_store(tmp_path / "opencode" / "opencode.db")) as database:
        insert_opencode_session(database, "ses_1", *build_opencode_export())
        assert wait_until(lambda: count_sessions() == 1)
        insert_opencode_session(database, "ses_2", *build_opencode_export())
        assert wait_until(lambda: count_sessions() == 2)
    chats = tmp_path / ".gemini" / "tmp" / "cafe" / "chats"
    chats.mkdir(parents=True)
    (chats / "session-1.jsonl").write_bytes(encode_jsonl(*build_gemini_lines()))
    assert wait_until(lambda: count_sessions() == 3)


def test_copilot_pi_and_cursor_logs_are_watched(settings, service, log_directory, count_sessions, tmp_path):
    service.publish_address(settings.home)
    logs = {
        ".copilot/session-state/{}/events.jsonl": build_copilot_events,
        ".pi/agent/sessions/--srv-cafe--/{}.jsonl": build_pi_entries,
        ".cursor/projects/srv-cafe/agent-transcripts/{0}/{0}.jsonl": build_cursor_lines,
    }

    def write_records(name, records):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(encode_jsonl(*records))

    for template, build_log in logs.items():
        write_records(template.format("first"), build_log())
    assert wait_until(lambda: count_sessions() == 3)
    write_records(".cursor/projects/srv-bar/agent-transcripts/second/second.jsonl", build_cursor_lines())
    assert wait_until(lambda: count_sessions() == 4)
