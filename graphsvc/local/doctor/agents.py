"""Checks an agent's hooks and MCP entry, by running them as the agent would."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio

from graphsvc.config.hook_files import PROBE_EVENT, PROBE_RESPONSE
from graphsvc.domain.display import DEFAULT_BUDGET_TOKENS
from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.agents.entries import SERVER_NAME, list_hook_commands
from graphsvc.local.agents.hook_script import HookScript
from graphsvc.local.agents.profiles import AgentProfile
from graphsvc.local.agents.settings_file import SettingsFile, Table
from graphsvc.local.doctor.findings import Finding, Severity
from graphsvc.local.doctor.processes import Installation

HOOK_ATTEMPTS = 4
"""A hook gives up after 250 ms, which a busy machine can exceed."""
HOOK_TIMEOUT_SECONDS = 5
MCP_TIMEOUT_SECONDS = 60

# For each agent: the setting that turns all hooks off, and the value that does.
_HOOK_SWITCHES = {
    "claude": ("disableAllHooks", True),
    "codex": ("features.hooks", False),
    "gemini": ("hooksConfig.enabled", False),
}


def check_agent(profile: AgentProfile, installation: Installation) -> Iterator[Finding]:
    """Yield the findings about one agent, or none if it is not installed."""
    script = HookScript(installation.settings.home, profile.name)
    if not (profile.hooks_file.parent.is_dir() or script.path.exists()):
        return
    try:
        hooks_file, servers_file = (
            SettingsFile(path, allows_comments=profile.allows_comments)
            for path in (profile.hooks_file, profile.servers_file)
        )
        commands = list_hook_commands(hooks_file)
    except (InvalidInputError, OSError) as error:
        yield Finding(profile.name, Severity.PROBLEM, str(error), f"correct the settings of {profile.title}")
        return
    server = servers_file.get_value(f"{profile.servers_key}.{SERVER_NAME}")
    fix = _build_connect_command(profile, script, checks_at_stop=profile.stop_event in commands)
    if not (script.path.exists() or any(shlex.quote(str(script.path)) in command for command in commands.values())):
        yield Finding(profile.name, Severity.WARNING, f"{profile.title} is not connected to this home.", fix)
        return
    switch_file = servers_file if profile.name == "codex" else hooks_file
    switch, disabling_value = _HOOK_SWITCHES[profile.name]
    if switch_file.get_value(switch) is disabling_value:
        detail = f"`{switch}` turns off all hooks."
        yield Finding(f"{profile.name} hooks", Severity.PROBLEM, detail, f"remove `{switch}` from {switch_file.path}")
    else:
        yield _check_hooks(profile, installation, commands, fix)
    yield _check_mcp_server(f"{profile.name} MCP", installation, server, fix)


def _build_connect_command(profile: AgentProfile, script: HookScript, *, checks_at_stop: bool) -> str:
    """Return the `connect` command with the agent's present options, because it sets all of them anew."""
    options = script.read_options()
    words = ["graphsvc", "connect", profile.name]
    words += ["--hold"] if options.get("hold") == "1" else []
    words += ["--check-at-stop"] if checks_at_stop else []
    if options.get("budget") not in (None, str(DEFAULT_BUDGET_TOKENS)):
        words += ["--budget", options["budget"]]
    return shlex.join(words)


def _check_hooks(profile: AgentProfile, installation: Installation, commands: Mapping[str, str], fix: str) -> Finding:
    check, script = f"{profile.name} hooks", HookScript(installation.settings.home, profile.name)
    if missing_events := [event for event in profile.events if event not in commands]:
        return Finding(
            check, Severity.PROBLEM, f"{profile.hooks_file} has no hook for {', '.join(missing_events)}.", fix
        )
    if not all(shlex.quote(str(script.path)) in command for command in commands.values()):
        return Finding(check, Severity.PROBLEM, f"The hooks in {profile.hooks_file} are for another home.", fix)
    if not (script.path.exists() and script.can_start_service()):
        return Finding(check, Severity.PROBLEM, f"{script.path} is missing or outdated.", fix)
    if not installation.has_hook_listener:
        return Finding(check, Severity.PROBLEM, "Installed, but nothing answers them.", installation.start_command)
    if not all(map(_is_probe_answered, set(commands.values()))):
        detail = "A test event got no answer. Either curl has moved, or the socket or its token is not valid."
        return Finding(check, Severity.PROBLEM, detail, f"{fix} && graphsvc down && {installation.start_command}")
    reminder = " Codex runs them only after you trust them with /hooks." if profile.name == "codex" else ""
    return Finding(check, Severity.OK, f"A test event was answered.{reminder}")


def _is_probe_answered(command: str) -> bool:
    event = json.dumps({"hook_event_name": PROBE_EVENT, "session_id": "doctor"}).encode()
    for _ in range(HOOK_ATTEMPTS):
        with suppress(subprocess.TimeoutExpired):
            result = subprocess.run(command, shell=True, input=event, capture_output=True, timeout=HOOK_TIMEOUT_SECONDS)
            if result.stdout == PROBE_RESPONSE:
                return True
    return False


def _check_mcp_server(check: str, installation: Installation, server: Any, fix: str) -> Finding:
    if not isinstance(server, Mapping):
        return Finding(check, Severity.PROBLEM, f"There is no MCP server named {SERVER_NAME}.", fix)
    if server.get("enabled") is False:
        return Finding(check, Severity.PROBLEM, "The entry is disabled.", "remove `enabled` from the entry")
    if "command" not in server:
        return Finding(check, Severity.WARNING, "The entry is not a command, so it was not tested.", fix)
    variables = server.get("env")
    if isinstance(variables, Mapping) and Path(str(variables.get("GRAPHSVC_HOME", installation.settings.home))) != (
        installation.settings.home
    ):
        return Finding(check, Severity.PROBLEM, "The entry is for another home.", fix)
    try:
        # During `sync`, a tool call is refused unless the working directory is in a chosen project.
        tool_error = anyio.run(_call_mcp_server, dict(server), not installation.is_sync)
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else "it does not speak MCP"
        return Finding(check, Severity.PROBLEM, f"{server['command']} failed: {cause}.", fix)
    if tool_error:
        return Finding(check, Severity.PROBLEM, f"A tool call failed: {tool_error}", installation.start_command)
    return Finding(check, Severity.OK, "The server started and answered.")


async def _call_mcp_server(server: Table, calls_tool: bool) -> str | None:
    """Start the MCP `server`, list its tools and, if `calls_tool`, call one. Return the error of that call."""
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client
    from mcp.types import TextContent

    parameters = StdioServerParameters(
        command=server["command"], args=list(server.get("args", ())), env={**os.environ, **server.get("env", {})}
    )
    with anyio.fail_after(MCP_TIMEOUT_SECONDS), Path(os.devnull).open("w") as error_log:
        async with Client(stdio_client(parameters, error_log)) as client:
            await client.list_tools()
            result = await client.call_tool("rules", {}) if calls_tool else None
    if result and result.is_error:
        return " ".join(block.text for block in result.content if isinstance(block, TextContent))
    return None
