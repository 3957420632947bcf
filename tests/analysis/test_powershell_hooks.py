import pytest

from graphsvc.api.hooks.events import DIALECTS, HookEvent, ToolInput
from graphsvc.api.hooks.responses import HookOptions, build_response
from graphsvc.domain.entities import EntityKind
from graphsvc.domain.sessions import Call, Outcome
from tests.support.advice import build_preflight_service
from tests.support.declarations import build_declaration
from tests.support.sessions import make_session, make_turn


@pytest.mark.parametrize(
    ("agent", "tool", "cwd", "expected"),
    [
        ("claude", "PowerShell", "/srv/shop", True),
        ("claude", "Bash", "C:\\code\\shop", False),
        ("codex", "Bash", "C:\\code\\shop", True),
        ("codex", "Bash", "/srv/shop", False),
    ],
)
def test_a_hook_reads_the_command_in_the_shell_that_runs_it(agent, tool, cwd, expected):
    packages = build_declaration("app core", kind=EntityKind.PACKAGE, directories={"core": "libs/core"})
    # Bash removes the backslash, so there the line names another path.
    event = HookEvent("PreToolUse", "live", cwd=cwd, tool_name=tool, tool_input=ToolInput(r"rm -r libs\core"))
    response = build_response(event, DIALECTS[agent], HookOptions(), build_preflight_service(statements=[packages]))
    assert ("`core`, nearest first: `app`" in str(response)) is expected


@pytest.mark.parametrize(
    "output",
    [
        "yarn: File D:\\bin\\yarn.ps1 cannot be loaded because running scripts is disabled on this system.",
        "yarn : File D:\\bin\\yarn.ps1 cannot be loaded because running scripts is\ndisabled on this system.\n"
        "At line:1 char:1\n+ yarn\n+ ~~~~\n    + CategoryInfo          : SecurityError: (:) [], PSSecurityException",
    ],
)
def test_a_hook_warns_about_a_program_that_the_execution_policy_blocks(output):
    def build_session(day, task):
        failed = Call("", "PowerShell", Outcome.FAILED, f"yarn {task}", exit_code=1, output=output)
        retry = Call("", "PowerShell", Outcome.OK, f"yarn.cmd {task}", output="ok")
        return make_session(f"s{day}", make_turn(f"Run {task}", failed, retry), day=day, cwd="C:\\code\\shop")

    preflight = build_preflight_service(
        *map(build_session, range(4), ("build", "lint", "test", "install"), strict=True)
    )

    def check_line(line):
        event = HookEvent("PreToolUse", line, cwd="C:\\code\\shop", tool_name="PowerShell", tool_input=ToolInput(line))
        return build_response(event, DIALECTS["claude"], HookOptions(machine="laptop"), preflight)

    assert "yarn.cmd" in str(check_line("yarn audit"))
    assert check_line("yarn.cmd audit") is None
