import pytest

from graphsvc.analysis.actions import classify_command
from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.analysis.shell.splitting import split_line


def classify_line(line):
    (command,) = split_line(line)
    return classify_command(command)


@pytest.mark.parametrize(
    ("line", "equivalent"),
    [
        ("rtk git log -n 3", "git log"),
        ("rtk -u read a.rs -l aggressive", "cat a.rs"),
        ("rtk lint", "eslint"),
        ("rtk lint biome check", "biome check"),
        ("rtk kubectl pods", "kubectl get pods"),
        ("rtk test cargo test", "cargo test"),
        ("timeout 9 rtk proxy make docs", "make docs"),
        ("unheard-of git status", "git status"),
        ("unheard-of docker compose up", "docker compose up"),
        ("unheard-of pytest -q", "pytest"),
    ],
)
def test_wrapped_command_is_classified_as_itself(line, equivalent):
    assert classify_line(line) == classify_line(equivalent)
    (command,) = split_line(line)
    assert " ".join((*command.prefix, *command.words)) == line


@pytest.mark.parametrize(
    "line", ["rtk gain", "jj git push", "man git push", "uv pip install a", "./ci.sh docker build"]
)
def test_subcommand_or_operand_is_not_a_wrapped_command(line):
    assert split_line(line)[0].wrappers == ()


def test_danger_is_seen_through_a_wrapper():
    assert is_dangerous("rtk err docker compose down -v")
    assert not is_dangerous("rtk err docker compose down")
