"""Redacts and truncates hook events and MCP tool arguments before they are sent to a team's server."""

from typing import Any

from graphsvc.api.hooks.events import CommandResult, Dialect, HookEvent, ToolInput
from graphsvc.safety.redaction import redact
from graphsvc.safety.sanitization import (
    ARGUMENT_LIMIT,
    COMMAND_LIMIT,
    DIAGNOSTIC_OUTPUT_LIMIT,
    MAX_ITEMS,
    NAME_LIMIT,
    PROMPT_LIMIT,
)
from graphsvc.safety.truncation import sanitize_text

_POST_TOOL_EVENTS = ("PostToolUse", "PostToolUseFailure", "AfterTool")


def redact_event(event: HookEvent, dialect: Dialect) -> HookEvent | None:
    """Return the part of `event` that may leave this machine. None for a finished call with nothing to check.

    Fields are copied one by one, so a field that is added to `HookEvent` is not sent until it is listed here.
    """
    command, result, error = "", None, ""
    paths: tuple[str, ...] = ()
    if event.tool_name in dialect.shell_tools:
        command = sanitize_text(event.tool_input.command, COMMAND_LIMIT)
        if event.hook_event_name in _POST_TOOL_EVENTS:
            if (raw_result := dialect.parse_result(event)) is None:
                return None
            result = CommandResult(sanitize_text(raw_result.output, DIAGNOSTIC_OUTPUT_LIMIT), raw_result.failed)
            paths = dialect.get_changed_files(event)
    elif event.tool_name in dialect.editing_tools:
        paths = event.tool_input.get_edited_paths(event.tool_name)
    elif event.hook_event_name in _POST_TOOL_EVENTS:
        if not (error := dialect.get_tool_error(event)):
            return None
        error = sanitize_text(error, ARGUMENT_LIMIT)
    input_path = sanitize_text(event.tool_input.get_input_path(), ARGUMENT_LIMIT) if error else ""
    tool_input = ToolInput(
        command,
        path=input_path,
        graphsvc_paths=tuple(sanitize_text(path, ARGUMENT_LIMIT) for path in paths[:MAX_ITEMS]),
    )
    return HookEvent(
        hook_event_name=sanitize_text(event.hook_event_name, NAME_LIMIT),
        session_id=sanitize_text(event.session_id, NAME_LIMIT),
        agent_id=event.agent_id and sanitize_text(event.agent_id, NAME_LIMIT),
        cwd=event.cwd and sanitize_text(event.cwd, ARGUMENT_LIMIT),
        source=event.source and sanitize_text(event.source, NAME_LIMIT),
        prompt=sanitize_text(event.prompt, PROMPT_LIMIT),
        tool_name=sanitize_text(event.tool_name, NAME_LIMIT),
        tool_input=tool_input,
        error=error or None,
        stop_hook_active=event.stop_hook_active,
        graphsvc_result=result,
    )


def redact_recursively(value: Any) -> Any:
    """Return the JSON-like `value` with secrets redacted from every string value in it."""
    if isinstance(value, dict):
        return {key: redact_recursively(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_recursively(item) for item in value]
    return redact(value) if isinstance(value, str) else value
