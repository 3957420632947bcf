"""The `connect` and `disconnect` commands, and the hooks that they install."""

import json
import socket
import stat
from contextlib import chdir, contextmanager
from dataclasses import replace

import pytest
from skills_ref import validate as validate_skill

from graphsvc.client.access import enter_demo
from graphsvc.config.settings import Settings
from tests.support.command_line import CommandLine
from tests.support.installed_hooks import read_hook_command, run_hook
from tests.support.log_files import write_log
from tests.support.mistakes import FIX, build_event, build_repeated_mistake, build_shell_event
from tests.support.polling import wait_until
from tests.support.service import run_service
from tests.support.tenant import Tenant

COUNT_DEFAULT_TENANT_SESSIONS = "MATCH (s:Session {tenant: 'default'}) RETURN count(s)"


@pytest.fixture
def user(tmp_path):
    """A user whose home path is too long for a Unix socket, and whose proxy and curl settings could break a hook."""
    cli = CommandLine(tmp_path, ALL_PROXY="http://127.0.0.1:9", NO_PROXY="")
    cli.home = tmp_path / ("it's a long name " * 7).strip()
    cli.environment["GRAPHSVC_HOME"] = str(cli.home)
    (tmp_path / ".curlrc").write_text("include\n")
    return cli


@contextmanager
def run_local_service(user, neo4j_access):
    with run_service(replace(Settings.from_environment(), home=user.home, neo4j=neo4j_access)) as service:
        yield service, Tenant("default", (user.home / "agent-token").read_text(), service.url)


def test_hook_survives_a_service_restart_and_stores_only_the_agent_token(user, neo4j_access):
    output = user.get_output("connect", "claude")
    command = read_hook_command(user)
    with run_local_service(user, neo4j_access) as (service, agent):
        agent.ingest_and_consolidate(*build_repeated_mistake(machine=(user.home / "machine-id").read_text()))
        assert agent.query("{ status { role } }")["status"]["role"] == "AGENT"
        hook_output = json.loads(run_hook(user, build_shell_event("PreToolUse")))
        assert FIX in hook_output["hookSpecificOutput"]["additionalContext"]

    with run_local_service(user, neo4j_access) as (service, restarted_agent):
        assert restarted_agent.token == agent.token
        assert "no change" in user.get_output("connect", "claude", "--hold")
        assert '"deny"' in run_hook(user, build_shell_event("PreToolUse"), command)

    files = [file for file in user.directory.rglob("*") if file.is_file()]
    token_files = [file for file in files if agent.token in file.read_text()]
    assert {file.name for file in token_files} == {"agent-token", "authorization"}
    assert {stat.S_IMODE(file.stat().st_mode) for file in token_files} == {0o600}
    assert [file.name for file in files if service.owner_token in file.read_text()] == ["owner-token"]
    assert agent.token not in output


def test_session_end_hook_imports_the_log_unless_the_demo_is_active(user, neo4j_access, driver, capfd):
    def count_sessions():
        return driver.execute_query(COUNT_DEFAULT_TENANT_SESSIONS).records[0][0]

    def build_session_end_event(name):
        return build_event("SessionEnd", transcript_path=str(write_log(user.claude_logs / "shop" / f"{name}.jsonl")))

    user.get_output("connect", "claude")
    with run_local_service(user, neo4j_access) as (service, agent):
        initial_count = count_sessions()
        assert agent.request("/hooks/claude", json.dumps(build_session_end_event("named over the network")))[0] == 200
        assert run_hook(user, build_session_end_event("ended")) == ""
        assert wait_until(lambda: count_sessions() > initial_count)
        assert count_sessions() == initial_count + 1

        enter_demo(service.settings)
        run_hook(user, build_session_end_event("private"))
        assert wait_until(lambda: "showing the demo" in capfd.readouterr().err)
        assert count_sessions() == initial_count + 1


def test_hook_prints_nothing_if_the_service_is_down_or_unresponsive_or_after_disconnect(user):
    event = build_shell_event("PostToolUse", tool_response={"stdout": "x" * 1_000_000})
    user.get_output("connect", "claude")
    command = read_hook_command(user)
    assert run_hook(user, event) == ""
    with socket.socket(socket.AF_UNIX) as unresponsive_socket:
        with chdir(user.home / "hooks"):
            unresponsive_socket.bind("socket")
        unresponsive_socket.listen()
        assert run_hook(user, event) == ""
    user.get_output("disconnect", "claude")
    assert not list((user.home / "hooks").glob("*.sh"))
    assert run_hook(user, event, command) == ""


def test_dry_run_prints_a_redacted_diff_and_writes_nothing(user):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    file = user.directory / "claude" / "settings.json"
    file.parent.mkdir()
    file.write_text(json.dumps({"key": secret}))
    output = user.get_output("connect", "claude", "--dry-run")
    assert '"PreToolUse"' in output
    assert secret not in output
    assert json.loads(file.read_text()) == {"key": secret}
    assert not user.home.exists()


def test_malformed_config_leaves_all_settings_files_unchanged(user):
    (user.directory / "codex").mkdir()
    (user.directory / "codex" / "config.toml").write_text("model = \n")
    assert "line 1" in user.get_error("connect", "codex")
    assert [file.name for file in (user.directory / "codex").iterdir()] == ["config.toml"]


def test_connect_fails_without_curl(user):
    user.environment["PATH"] = str(user.directory)
    assert "Install curl" in user.get_error("connect", "claude")
    assert not (user.directory / "claude").exists()


def test_the_distillation_skill_is_installed_for_explicit_use_and_removed_with_its_last_agent(user):
    claude_skill = user.directory / "claude" / "skills" / "graphsvc-distill"
    shared_skill = user.directory / ".agents" / "skills" / "graphsvc-distill"
    for agent in ("claude", "codex", "gemini"):
        user.get_output("connect", agent)
    assert "disable-model-invocation: true\n---" in (claude_skill / "SKILL.md").read_text()
    assert "allow_implicit_invocation: false" in (shared_skill / "agents" / "openai.yaml").read_text()
    assert validate_skill(shared_skill) == []

    user.get_output("disconnect", "codex")
    assert shared_skill.exists()
    user.get_output("disconnect", "gemini")
    assert not shared_skill.exists()

    (claude_skill / "SKILL.md").write_text("My version")
    assert "was edited" in user.run("connect", "claude").stderr
    user.get_output("disconnect", "claude")
    assert (claude_skill / "SKILL.md").read_text() == "My version"
