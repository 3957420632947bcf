"""Adding graphsvc to agents' settings files and removing it, without changing anything else in them."""

import json
import stat
import tomllib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.agents import entries
from graphsvc.local.agents.jsonc_editor import update_json_text
from graphsvc.local.agents.profiles import get_agent_profile

USER_GROUP = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./audit"}]}
USER_JSON = {"naïve": [1.5], "hooks": {"PreToolUse": [USER_GROUP]}, "mcpServers": {"db": {"command": "db"}}}
USER_TOML = """# my settings
model = "big"  # for now

[mcp_servers.db]
command = 'db'

# trusted
[projects."/work/shop"]
trust_level = "trusted"
"""
JSON_WITH_COMMENTS = """// mine
{
    "url": "http://localhost//x", /* why */
    "hooks": {
        "AfterTool": [{"hooks": [{"command": "./audit"}]}] // audit
    },
    "size": 1.50 // last
}
"""


@pytest.fixture(autouse=True)
def agent_directories(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def save_files(files):
    """Save `files`, and return whether any of them changed."""
    changed = any(file.compute_diff() for file in files)
    for file in files:
        file.save()
    return changed


@pytest.mark.parametrize(
    ("agent", "file_attribute", "text"),
    [
        ("claude", "hooks_file", json.dumps(USER_JSON, indent=2) + "\n"),
        ("claude", "hooks_file", json.dumps(USER_JSON)),
        ("claude", "servers_file", json.dumps(USER_JSON, indent="\t", ensure_ascii=False)),
        ("codex", "hooks_file", "\ufeff" + json.dumps(USER_JSON, indent=4).replace("\n", "\r\n")),
        ("codex", "servers_file", USER_TOML),
        ("codex", "servers_file", USER_TOML.replace("\n", "\r\n")),
        ("codex", "servers_file", 'model = "big"\n'),
        ("codex", "servers_file", 'mcp_servers = {db = {command = "db"}}\n'),
        ("codex", "servers_file", 'mcp_servers.db.command = "db"\nmodel = "big"\n'),
        ("gemini", "hooks_file", JSON_WITH_COMMENTS),
        ("gemini", "hooks_file", "{}\n"),
    ],
)
def test_connect_is_idempotent_and_disconnect_restores_the_original_bytes(tmp_path, agent, file_attribute, text):
    profile = get_agent_profile(agent)
    file = write_file(getattr(profile, file_attribute), text)
    assert save_files(entries.plan_connect(profile, tmp_path))
    assert b"graphsvc" in file.read_bytes()
    assert not save_files(entries.plan_connect(profile, tmp_path))
    assert save_files(entries.plan_disconnect(profile))
    assert file.read_bytes().decode() == text
    assert not save_files(entries.plan_disconnect(profile))


def test_disconnect_keeps_text_after_the_graphsvc_table(tmp_path):
    profile = get_agent_profile("codex")
    file = write_file(profile.servers_file, USER_TOML)
    save_files(entries.plan_connect(profile, tmp_path))
    assert file.read_text().startswith(USER_TOML)
    appended_text = "\n# about colours\n[tui]\ntheme = 'dark'\n"
    write_file(file, file.read_text() + appended_text)
    save_files(entries.plan_disconnect(profile))
    assert file.read_text() == USER_TOML + appended_text


def test_the_default_settings_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name)
    files = [
        file
        for agent in ("claude", "codex", "gemini")
        for file in entries.plan_connect(get_agent_profile(agent), tmp_path)
    ]
    assert [str(file.path.relative_to(tmp_path)) for file in files] == [
        *(".claude/settings.json", ".claude.json", ".codex/hooks.json", ".codex/config.toml", ".gemini/settings.json")
    ]


def test_a_symlink_and_its_targets_mode_are_preserved(tmp_path):
    profile = get_agent_profile("claude")
    target = write_file(tmp_path / "dotfiles" / "claude.json", "{}")
    target.chmod(0o640)
    profile.hooks_file.parent.mkdir()
    profile.hooks_file.symlink_to(target)
    save_files(entries.plan_connect(profile, tmp_path))
    assert profile.hooks_file.is_symlink()
    assert "hooks" in json.loads(target.read_text())
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_connecting_another_home_replaces_entries_in_order_and_keeps_user_additions(tmp_path):
    profile = get_agent_profile("codex")
    save_files(entries.plan_connect(profile, tmp_path / "old"))
    settings = json.loads(profile.hooks_file.read_text())
    settings["hooks"]["PreToolUse"].append(USER_GROUP)
    settings["hooks"]["PostToolUse"][0]["hooks"] += USER_GROUP["hooks"]
    write_file(profile.hooks_file, json.dumps(settings))
    write_file(profile.servers_file, profile.servers_file.read_text().replace("args =", "tool_timeout_sec = 5\nargs ="))

    save_files(entries.plan_connect(profile, tmp_path / "new"))
    hooks = json.loads(profile.hooks_file.read_text())["hooks"]
    assert hooks["PreToolUse"][1:] == [USER_GROUP]
    assert hooks["PostToolUse"][0]["hooks"] == USER_GROUP["hooks"]
    assert str(tmp_path / "old") not in profile.hooks_file.read_text() + profile.servers_file.read_text()
    assert tomllib.loads(profile.servers_file.read_text())["mcp_servers"]["graphsvc"]["tool_timeout_sec"] == 5


@pytest.mark.parametrize(
    ("file_attribute", "content", "cause"),
    [
        ("hooks_file", '{\n"a": 1,\n}', "line [23]"),
        ("hooks_file", '{\n// no\n"a": 1}', "line 2"),
        ("hooks_file", b'{\n"a": "\xe9"}', "line 2"),
        ("hooks_file", "[]", "object"),
        ("hooks_file", '{"hooks": []}', "`hooks`"),
        ("hooks_file", '{"hooks": {"PreToolUse": {}}}', "`hooks.PreToolUse`"),
        ("servers_file", "a = 1\nb = \n", "line 2"),
    ],
)
def test_a_malformed_file_is_rejected_with_the_error_location(tmp_path, file_attribute, content, cause):
    profile = get_agent_profile("codex")
    file = write_file(getattr(profile, file_attribute), content)
    with pytest.raises(InvalidInputError, match=f"{file.name}.*{cause}"):
        entries.plan_connect(profile, tmp_path)


JSON_VALUES = st.recursive(
    st.none() | st.integers(2, 4) | st.sampled_from(['"', "//", "/*", ",", "\\"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab:"), inner),
)


@given(JSON_VALUES, JSON_VALUES, st.sampled_from([None, 0, 2]))
def test_edited_json_text_parses_to_the_new_value(old, new, indent):
    assert json.loads(update_json_text(json.dumps(old, indent=indent), new)) == new


def test_connect_upgrades_older_entries_in_place(tmp_path):
    profile = get_agent_profile("claude")
    older_profile = replace(profile, events={"PreToolUse": "Bash"})
    write_file(profile.hooks_file, json.dumps(USER_JSON))
    save_files(entries.plan_connect(older_profile, tmp_path))
    save_files(entries.plan_connect(profile, tmp_path))
    hooks = json.loads(profile.hooks_file.read_text())["hooks"]
    assert [group["matcher"] for group in hooks["PreToolUse"]] == ["Bash", "Bash|PowerShell|Monitor"]
    assert (hooks["PreToolUse"][0], hooks.keys()) == (USER_GROUP, profile.events.keys())
