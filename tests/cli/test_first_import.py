from graphsvc.cli import lifecycle
from graphsvc.config.settings import Settings
from tests.support.log_files import write_log


class StubDaemonManager:
    def start_watcher(self, _directories):
        pass


def test_log_deletion_notice_is_printed_only_if_claude_code_logs_exist(tenant, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    settings = Settings(tmp_path / "home", tmp_path / "cache", tenant.url, tenant.token)

    def import_and_get_output(log_path):
        write_log(tmp_path / log_path)
        lifecycle._import_and_watch_agent_logs(settings, StubDaemonManager())
        return capsys.readouterr().out

    assert "30 days" not in import_and_get_output("codex/sessions/other.jsonl")
    assert "30 days" in import_and_get_output("claude/projects/shop/own.jsonl")
