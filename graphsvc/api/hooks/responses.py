"""Maps each hook event to a pre-flight check. A response may deny a call or a stop, but never approves one."""

from collections.abc import Callable
from typing import Any

import msgspec

from graphsvc.analysis.shell.detection import identify_tool_shell
from graphsvc.api.hooks.events import Dialect, HookEvent
from graphsvc.domain.display import DEFAULT_BUDGET_TOKENS
from graphsvc.domain.warnings import AgentContext, AgentWarning, render_warnings
from graphsvc.preflight.service import PreflightService

SESSION_END = "SessionEnd"
_START_EVENTS = ("SessionStart", "SubagentStart")
_BRIEFING_CARRIER_EVENTS = {*_START_EVENTS, "UserPromptSubmit", "BeforeAgent", "PostToolUse", "AfterTool"}


class HookOptions(msgspec.Struct, frozen=True):
    """The query parameters of a hook URL. `hold` enables denials, and `budget` limits a briefing's tokens."""

    machine: str | None = None
    hold: bool = False
    budget: int = DEFAULT_BUDGET_TOKENS


def build_response(
    event: HookEvent,
    dialect: Dialect,
    options: HookOptions,
    preflight: PreflightService,
    was_service_down: Callable[[], bool] = lambda: False,
) -> dict[str, Any] | None:
    """Return the JSON response to `event` in the agent's `dialect`, or None if there is no warning.

    If `was_service_down`, a session whose start event never arrived gets its briefing with a later event.
    """
    shell = identify_tool_shell(dialect.agent, event.tool_name)
    context = AgentContext(cwd=event.cwd, session_id=event.context_id, machine=options.machine, shell=shell)
    command = event.tool_input.command if event.tool_name in dialect.shell_tools else ""
    warnings: list[AgentWarning] = []
    match event.hook_event_name:
        case "PreToolUse" | "BeforeTool" if command:
            if options.hold and (held_warnings := preflight.hold_command(context, command)):
                return dialect.build_denial(render_warnings(held_warnings))
            if dialect.accepts_context_before_call:
                warnings = preflight.check_command(context, command, awaits_result=True)
        case "PostToolUse" | "PostToolUseFailure" | "AfterTool":
            warnings = (_handle_command_result if command else _handle_tool_result)(event, dialect, context, preflight)
        case "SessionStart" | "SubagentStart":
            if event.source in ("clear", "compact"):
                preflight.reset_sent_warnings(event.context_id)
            warnings = preflight.build_briefing(context, budget=options.budget)
        case "UserPromptSubmit" | "BeforeAgent":
            warnings = preflight.build_briefing(context, event.prompt, options.budget)
        case "Stop" | "AfterAgent" if not event.stop_hook_active and (unmet_rules := preflight.check_stop(context)):
            return {
                "decision": "block" if event.hook_event_name == "Stop" else "deny",
                "reason": render_warnings(unmet_rules),
            }
        case "SessionEnd":
            preflight.reset_sent_warnings(event.context_id)
    if (
        event.hook_event_name in _BRIEFING_CARRIER_EVENTS
        and preflight.sessions.take_is_new(event.context_id)
        and event.hook_event_name not in _START_EVENTS
        and was_service_down()
    ):
        warnings = preflight.build_briefing(context, budget=options.budget) + warnings
    if not warnings:
        return None
    return {
        "hookSpecificOutput": {"hookEventName": event.hook_event_name, "additionalContext": render_warnings(warnings)}
    }


def _handle_tool_result(
    event: HookEvent, dialect: Dialect, context: AgentContext, preflight: PreflightService
) -> list[AgentWarning]:
    """Return the warnings for a finished call of a tool other than a shell."""
    if event.tool_name in dialect.editing_tools and event.hook_event_name != "PostToolUseFailure":
        return preflight.record_edit(context, event.tool_input.get_edited_paths(event.tool_name))
    error = dialect.get_tool_error(event)
    return preflight.find_tool_fix(context, event.tool_name, event.tool_input.get_input_path(), error) if error else []


def _handle_command_result(
    event: HookEvent, dialect: Dialect, context: AgentContext, preflight: PreflightService
) -> list[AgentWarning]:
    """Return the warnings for a finished shell call, including those that the agent could not receive before it."""
    command, result = event.tool_input.command, event.graphsvc_result or dialect.parse_result(event)
    if result is None:
        return []
    precheck_warnings = (
        [] if dialect.accepts_context_before_call else preflight.check_command(context, command, awaits_result=True)
    )
    changed_files = event.tool_input.graphsvc_paths or dialect.get_changed_files(event)
    # Recorded before the command, so that a build or a formatter is not made stale by its own output.
    edit_warnings = preflight.record_edit(context, changed_files) if changed_files else []
    return precheck_warnings + edit_warnings + preflight.record_result(context, command, result.output, result.failed)
