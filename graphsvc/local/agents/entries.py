"""Adds graphsvc's hooks and MCP server to an agent's settings, or removes them. The caller saves the files."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphsvc.local.agents.hook_script import HookScript, is_graphsvc_command
from graphsvc.local.agents.profiles import AgentProfile
from graphsvc.local.agents.settings_file import SettingsFile, Table

SERVER_NAME = "graphsvc"


def plan_connect(profile: AgentProfile, home: Path, *, checks_at_stop: bool = False) -> list[SettingsFile]:
    """Return the agent's settings files, edited to use the graphsvc in `home`.

    `checks_at_stop` adds a hook for the event that ends the agent's turn.
    """
    handler = {"type": "command", "command": HookScript(home, profile.name).command, "timeout": profile.timeout}
    matchers = {**profile.events, profile.stop_event: None} if checks_at_stop else profile.events
    groups = {
        event: ({"matcher": matcher} if matcher else {}) | {"hooks": [handler]} for event, matcher in matchers.items()
    }
    server = {
        "command": sys.executable,
        # -P keeps the agent's working directory off the import path.
        "args": ["-P", "-m", "graphsvc", "mcp"],
        # Empty values, so that the server never inherits a more privileged token from the agent's shell.
        "env": {"GRAPHSVC_HOME": str(home), "GRAPHSVC_URL": "", "GRAPHSVC_TOKEN": ""},
    }
    return _edit_settings_files(profile, groups, server)


def plan_disconnect(profile: AgentProfile) -> list[SettingsFile]:
    """Return the agent's settings files, with graphsvc's entries removed."""
    return _edit_settings_files(profile, {}, None)


def list_hook_commands(file: SettingsFile) -> dict[str, str]:
    """Return the command of graphsvc's hook for each event that has one in `file`."""
    return {
        event: handler["command"]
        for event, groups in _get_section(file, "hooks").items()
        if isinstance(groups, list)
        for group in groups
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for handler in filter(_is_graphsvc_handler, group["hooks"])
    }


def _edit_settings_files(
    profile: AgentProfile, groups: Mapping[str, Table], server: Table | None
) -> list[SettingsFile]:
    paths = dict.fromkeys([profile.hooks_file, profile.servers_file])
    files = {path: SettingsFile(path, allows_comments=profile.allows_comments) for path in paths}
    _set_hooks(files[profile.hooks_file], groups)
    _set_server(files[profile.servers_file], profile.servers_key, server)
    return list(files.values())


def _set_hooks(file: SettingsFile, groups: Mapping[str, Table]) -> None:
    """Make `groups`, keyed by event, the only graphsvc hooks in `file`. Other programs' hooks are kept."""
    existing_hooks = _get_section(file, "hooks")
    hooks = dict(existing_hooks)
    for event in {**existing_hooks, **groups}:
        existing_groups = existing_hooks.get(event, [])
        if not isinstance(existing_groups, list):
            if event in groups:
                raise file.create_error(f"`hooks.{event}` must be a list")
            continue
        hooks[event] = _replace_graphsvc_group(groups.get(event), existing_groups)
        if existing_groups and not hooks[event]:
            del hooks[event]
    if hooks:
        file.content["hooks"] = hooks
    elif existing_hooks:
        del file.content["hooks"]


def _replace_graphsvc_group(new_group: Table | None, groups: list[Any]) -> list[Any]:
    """Return `groups` without graphsvc's handlers, and with `new_group` if it is given.

    `new_group` takes the index of the group that it replaces, because Codex records trust by index.
    """
    result: list[Any] = []
    pending_groups = [new_group] if new_group else []
    for group in groups:
        match group:
            case {"hooks": [*handlers]} if any(map(_is_graphsvc_handler, handlers)):
                other_handlers = [handler for handler in handlers if not _is_graphsvc_handler(handler)]
                if other_handlers:
                    result.append({**group, "hooks": other_handlers})
                elif pending_groups:
                    result.append(pending_groups.pop())
            case _:
                result.append(group)
    return result + pending_groups


def _is_graphsvc_handler(handler: object) -> bool:
    return isinstance(handler, dict) and is_graphsvc_command(handler.get("command"))


def _set_server(file: SettingsFile, key: str, server: Table | None) -> None:
    """Set graphsvc's entry in the section `key` of `file` to `server`, or remove it if `server` is None."""
    servers = _get_section(file, key)
    if server is None:
        if servers.pop(SERVER_NAME, None) is not None and not servers:
            del file.content[key]
    elif isinstance(existing := servers.get(SERVER_NAME), dict) and "command" in existing:
        _merge_table(existing, server)
    elif SERVER_NAME in servers:
        servers[SERVER_NAME] = server
    else:
        file.add_entry(key, SERVER_NAME, server)


def _merge_table(existing: Table, desired: Table) -> None:
    """Copy `desired` into `existing` recursively, keeping keys that the user added, such as a timeout."""
    for name, value in desired.items():
        if isinstance(value, dict) and isinstance(existing.get(name), dict):
            _merge_table(existing[name], value)
        elif existing.get(name) != value:
            existing[name] = value


def _get_section(file: SettingsFile, key: str) -> Table:
    section = file.content.get(key, {})
    if not isinstance(section, dict):
        raise file.create_error(f"`{key}` must hold named entries")
    return section
