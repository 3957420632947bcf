import pytest

from graphsvc.cli.overview import MAX_WIDTH, PITFALL_COUNT, PROCEDURE_COUNT, list_next_steps, print_findings
from graphsvc.local.agents.hook_script import HookScript


def make_cluster(title, *actions, generic=False):
    steps = [{"action": action, "optional": False} for action in actions]
    return {"title": title, "steps": steps, "generic": generic, "sessionCount": 4, "minutesSpent": 12, "dollars": 1.5}


def make_pitfall(subject, fix=None):
    figures = {"sessions": 3, "minutesLost": 0, "dollarsLost": None}
    return {"subject": subject, "fix": fix, "error": "zap: command not found", "cause": "", **figures}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(variable, raising=False)
    return tmp_path / "graphsvc"


def test_long_log_text_fits_one_screen_and_stays_text(capsys):
    text = "[bold]ship\x1b[2J\n" + "出荷 it " * 200
    print_findings([make_cluster(text, *[text] * 9)] * PROCEDURE_COUNT, [make_pitfall(text, text)] * PITFALL_COUNT, 9)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 20
    assert max(map(len, lines)) <= MAX_WIDTH
    assert lines[2].startswith("  [bold]ship\\x1b[2J 出荷")
    assert lines[2].split()[-4:] == ["4", "12", "min", "$1.50"]


def test_generic_procedures_show_only_without_specific_ones(capsys):
    commit = make_cluster("Commit", "git commit", generic=True)
    print_findings([make_cluster("Release", "zap release"), commit], [], 9)
    output = capsys.readouterr().out
    assert "zap release" in output
    assert "git commit" not in output
    print_findings([commit], [], 9)
    assert "git commit" in capsys.readouterr().out


def test_tiny_and_empty_histories(capsys):
    print_findings([], [make_pitfall("zap")], 1)
    output = capsys.readouterr().out
    assert "No procedure recurs in 1 session yet" in output
    assert "zap: command not found" in output
    print_findings([], [], 0)
    assert capsys.readouterr().out == ""


def test_next_steps_follow_the_installed_and_connected_agents(home):
    def list_commands(has_backlog):
        return [step.command for step in list_next_steps(home, has_backlog=has_backlog)]

    assert list_commands(has_backlog=False) == ["graphsvc connect claude"]
    (home.parent / ".codex").mkdir()
    assert list_commands(has_backlog=True) == ["graphsvc connect codex", "$graphsvc-distill"]
    HookScript(home, "claude").write("curl", {})
    assert list_commands(has_backlog=True) == ["/graphsvc-distill"]
    assert list_commands(has_backlog=False) == []
