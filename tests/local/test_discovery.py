"""Finding log directories and listing the files in them."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from graphsvc.config.settings import Settings
from graphsvc.local.discovery import get_agent_log_directories, get_polled_log_patterns, list_files, select_log_paths
from graphsvc.local.provenance import ensure_machine_id
from tests.support.environment import remove_log_locations


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def test_environment_variables_override_the_default_log_directories():
    directories = get_agent_log_directories(
        {"CLAUDE_CONFIG_DIR": "/c", "CODEX_HOME": "/x", "GEMINI_CLI_HOME": "/g", "XDG_DATA_HOME": "/d"}
        | {"COPILOT_HOME": "/o", "PI_CODING_AGENT_DIR": "/p", "PI_CODING_AGENT_SESSION_DIR": "/s"}
        | {"CURSOR_DATA_DIR": "/u"}
    )
    assert directories == [
        Path("/c/projects"),
        Path("/x/sessions"),
        Path("/x/archived_sessions"),
        Path("/g/.gemini/tmp"),
        Path("/d/opencode"),
        Path("/o/session-state"),
        Path("/p/sessions"),
        Path("/s"),
        Path("/u/projects"),
    ]
    assert {Path.home() / ".claude/projects", Path.home() / ".codex/sessions"} < set(get_agent_log_directories({}))


def test_sidecars_are_only_counted(tmp_path):
    create_files(tmp_path, "s.jsonl", "s/subagents/a.jsonl", "memory/real.jsonl", ".git/HEAD")
    create_files(tmp_path, "s/subagents/a.meta.json", "s/tool-results/1.txt", "memory/MEMORY.md")
    listing = list_files([tmp_path])
    assert sorted(file.name for file in listing.files) == ["a.jsonl", "real.jsonl", "s.jsonl"]
    assert (listing.sidecar_count, listing.skipped) == (3, [])


def test_an_uncompressed_file_is_preferred_to_its_compressed_copy(tmp_path):
    create_files(tmp_path, "a.jsonl", "a.jsonl.zst", "b.jsonl.zst")
    assert [file.name for file in list_files([tmp_path]).files] == ["a.jsonl", "b.jsonl.zst"]
    assert [file.name for file in list_files([tmp_path / "a.jsonl.zst"]).files] == ["a.jsonl"]


def test_symlink_loops_dangling_symlinks_and_pipes_are_skipped(tmp_path):
    create_files(tmp_path, "a.jsonl")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "gone")
    os.mkfifo(tmp_path / "pipe")
    listing = list_files([tmp_path, tmp_path / "a.jsonl"])
    assert [file.name for file in listing.files] == ["a.jsonl"]
    reasons = {notice.path.name: notice.reason for notice in listing.skipped}
    assert reasons == {"dangling": "No such file or directory", "pipe": "not a regular file"}


def test_concurrent_callers_get_one_machine_id_for_each_home(tmp_path):
    homes = [Settings(tmp_path / name, tmp_path) for name in "aaaaaaab"]
    with ThreadPoolExecutor(len(homes)) as pool:
        *same_home_ids, other_home_id = pool.map(ensure_machine_id, homes)
    assert len(set(same_home_ids)) == 1
    assert other_home_id not in same_home_ids


def test_only_logs_are_listed_in_gemini_and_opencode_directories(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    create_files(tmp_path / "opencode", "opencode.db", "opencode.db-wal", "auth.json", "worktree/a/log.jsonl")
    create_files(tmp_path / ".gemini/tmp/cafe", "logs.json", "chats/session-1.json", "chats/session-1.jsonl")
    create_files(tmp_path / ".gemini/tmp/cafe/chats", "session-2.json", "session-2.json.tmp-1", "parent/child.jsonl")
    names = {file.name for file in list_files(get_polled_log_patterns()).files}
    assert names == {"opencode.db", "session-1.jsonl", "session-2.json", "child.jsonl"}


def test_opencode_db_variable_adds_only_that_database(tmp_path, monkeypatch):
    create_files(tmp_path, "stores/work.sqlite", "stores/other.db", "data/opencode/relative.db")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))

    def list_databases(value):
        monkeypatch.setenv("OPENCODE_DB", value)
        return list_files(path for path in get_agent_log_directories() if path.is_relative_to(tmp_path.resolve())).files

    assert list_databases(":memory:") == []
    assert [file.name for file in list_databases("relative.db")] == ["relative.db"]
    (before,) = list_databases(str(tmp_path / "stores/work.sqlite"))
    (tmp_path / "stores/work.sqlite-wal").write_text("journal")
    (after,) = list_databases(str(tmp_path / "stores/work.sqlite"))
    assert after.size == before.size + len("journal")


def test_only_logs_are_listed_or_watched_in_copilot_pi_and_cursor_directories(tmp_path, monkeypatch):
    home = tmp_path.resolve()
    monkeypatch.setenv("HOME", str(home))
    logs = (
        ".copilot/session-state/s1/events.jsonl",
        ".pi/agent/sessions/--srv-cafe--/2026-03-01T10-00-00-000Z_s2.jsonl",
        ".cursor/projects/srv-cafe/agent-transcripts/s3/s3.jsonl",
        ".cursor/projects/srv-cafe/agent-transcripts/s3/subagents/s4.jsonl",
    )
    other_files = (
        ".copilot/session-state/s1/workspace.yaml",
        ".copilot/session-state/s1/files/data.jsonl",
        ".cursor/projects/srv-cafe/mcp-auth.json",
        ".cursor/projects/srv-cafe/agent-tools/output.jsonl",
    )
    create_files(home, *logs, *other_files)
    expected = {home / name for name in logs}
    assert {file.path for file in list_files(get_agent_log_directories()).files} == expected
    assert select_log_paths(home / name for name in (*logs, *other_files)) == expected
    assert select_log_paths([home / ".copilot/session-state/s1"]) == {home / logs[0]}


@pytest.mark.parametrize(
    ("settings", "expected_names"),
    [('{"sessionDir": "~/chats"}', ["chats"]), ('{"sessionDir": ".pi/chats"}', []), ("{}", []), ("[", [])],
)
def test_pi_settings_add_only_an_absolute_session_directory(tmp_path, settings, expected_names):
    (tmp_path / "settings.json").write_text(settings)
    directories = get_agent_log_directories({"PI_CODING_AGENT_DIR": str(tmp_path)})
    assert [path.name for path in directories if path.name == "chats"] == expected_names


def test_tests_do_not_inherit_the_locations_of_the_users_logs():
    inherited = dict.fromkeys(("COPILOT_HOME", "PI_CODING_AGENT_SESSION_DIR", "CURSOR_DATA_DIR", "OPENCODE_DB"), "/u")
    assert remove_log_locations(inherited | {"LANG": "C"}) == {"LANG": "C"}
    assert all(path.is_relative_to(Path.home().resolve().parent) for path in get_agent_log_directories())
