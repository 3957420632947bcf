"""The JSON events that agents post to a hook, and each agent's format for shell results and denials."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import Outcome
from graphsvc.logs.claude.outcomes import record_error
from graphsvc.logs.codex.outcomes import classify_refusal
from graphsvc.logs.decoding import decode_json
from graphsvc.logs.gemini.outcomes import parse_shell_result
from graphsvc.logs.results import extract_result_text, parse_command_result
from graphsvc.logs.tools import describe_call
from graphsvc.logs.transcript import OpenCall


class CommandResult(NamedTuple):
    """The output of a shell call. `failed` is None if the exit status is unknown."""

    output: str
    failed: bool | None


class ToolInput(msgspec.Struct, frozen=True, omit_defaults=True):
    command: str = ""
    file_path: str = ""
    notebook_path: str = ""
    path: str = ""
    graphsvc_paths: tuple[str, ...] = ()
    """The edited paths, which a relay sends instead of the edit so that its text stays on that machine."""

    def get_input_path(self) -> str:
        return self.file_path or self.notebook_path or self.path

    def get_edited_paths(self, tool_name: str) -> tuple[str, ...]:
        if self.graphsvc_paths:
            return self.graphsvc_paths
        path = self.file_path or self.notebook_path
        return (path,) if path else tuple(describe_call("", tool_name, self.command).paths)


class HookEvent(msgspec.Struct, gc=False, omit_defaults=True):
    """The fields of a hook event that graphsvc uses. The rest, which may hold whole files, is not decoded."""

    hook_event_name: str
    session_id: str
    agent_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    source: str | None = None
    prompt: str = ""
    tool_name: str = ""
    tool_input: ToolInput = ToolInput()
    tool_response: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    is_interrupt: bool | None = None
    stop_hook_active: bool | None = None
    graphsvc_result: CommandResult | None = None
    """The parsed and redacted result, which a relay sends instead of `tool_response` and `error`."""

    @property
    def context_id(self) -> str:
        """The id of the model's context. A subagent has its parent's session id but not its context."""
        return f"{self.session_id}/{self.agent_id}" if self.agent_id else self.session_id


class Dialect(NamedTuple):
    """The tool names and the request and response formats of one agent's hooks."""

    agent: str
    shell_tools: frozenset[str]
    editing_tools: frozenset[str]
    parse_result: Callable[[HookEvent], CommandResult | None]
    """Returns None for a call that was interrupted or denied."""
    build_denial: Callable[[str], dict[str, Any]]
    accepts_context_before_call: bool = True
    empty_response: bytes = b""
    get_changed_files: Callable[[HookEvent], tuple[str, ...]] = lambda _: ()
    """Returns the files that a finished shell call edited, if the agent reports them."""
    parse_tool_error: Callable[[HookEvent], str] = lambda _: ""
    """Returns the error in the `tool_response` of a tool other than a shell, or an empty string."""

    def get_tool_error(self, event: HookEvent) -> str:
        """Return the error of a finished call of a tool other than a shell, or an empty string."""
        return "" if event.is_interrupt else event.error or self.parse_tool_error(event)


class _ClaudeEditDiff(msgspec.Struct, rename="camel", frozen=True):
    changed_files: tuple[str, ...] = ()


class _ClaudeEditReport(msgspec.Struct, rename="camel"):
    bash_edit_diff: _ClaudeEditDiff = _ClaudeEditDiff()


class _ClaudeResponse(msgspec.Struct, rename="camel"):
    stdout: str = ""
    stderr: str = ""
    interrupted: bool = False
    background_task_id: str | None = None


class _GeminiResponse(msgspec.Struct, rename="camel"):
    llm_content: str = ""
    error: Any = None


class _GeminiToolResponse(msgspec.Struct):
    error: Any = None


class _McpResult(msgspec.Struct, rename="camel"):
    content: Any = None
    is_error: bool | None = None


EVENT_DECODER = msgspec.json.Decoder(HookEvent)
_CLAUDE_RESPONSE = msgspec.json.Decoder(_ClaudeResponse)
_CLAUDE_EDIT_REPORT = msgspec.json.Decoder(_ClaudeEditReport)
_MCP_RESULT = msgspec.json.Decoder(_McpResult | str | None)
_CODEX_RESPONSE = msgspec.json.Decoder(str)
_GEMINI_TOOL_RESPONSE = msgspec.json.Decoder(_GeminiToolResponse | None)
_GEMINI_RESPONSE = msgspec.json.Decoder(_GeminiResponse)


def _parse_claude_result(event: HookEvent) -> CommandResult | None:
    if event.error is not None:
        call = OpenCall("", event.tool_name, command=event.tool_input.command)
        record_error(call, event.error)
        return CommandResult(call.output, True) if call.outcome is Outcome.FAILED and not event.is_interrupt else None
    if event.tool_name == "Monitor":
        # The call returns once the command has started in the background, so its exit status is unknown.
        return CommandResult("", None)
    response = decode_json(_CLAUDE_RESPONSE, bytes(event.tool_response))
    if response.interrupted:
        return None
    output = "\n".join(filter(None, (response.stdout, response.stderr)))
    return CommandResult(output, None if response.background_task_id else False)


def _get_claude_changed_files(event: HookEvent) -> tuple[str, ...]:
    try:
        return decode_json(_CLAUDE_EDIT_REPORT, bytes(event.tool_response)).bash_edit_diff.changed_files
    except InvalidInputError:
        return ()


def _parse_codex_result(event: HookEvent) -> CommandResult | None:
    text = decode_json(_CODEX_RESPONSE, bytes(event.tool_response))
    if classify_refusal(text):
        return None
    output, exit_code, _ = parse_command_result(text)
    return CommandResult(output, None if exit_code is None else exit_code != 0)


def _parse_codex_tool_error(event: HookEvent) -> str:
    result = decode_json(_MCP_RESULT, bytes(event.tool_response))
    return extract_result_text(result.content) if isinstance(result, _McpResult) and result.is_error else ""


def _parse_gemini_tool_error(event: HookEvent) -> str:
    response = decode_json(_GEMINI_TOOL_RESPONSE, bytes(event.tool_response))
    error = response and response.error
    return str(error.get("message", "")) if isinstance(error, dict) else str(error or "")


def _parse_gemini_result(event: HookEvent) -> CommandResult | None:
    response = decode_json(_GEMINI_RESPONSE, bytes(event.tool_response))
    result = parse_shell_result(response.llm_content)
    return CommandResult(result.output, bool(response.error or result.exit_code)) if result else None


def _build_permission_denial(reason: str) -> dict[str, Any]:
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": decision}


DIALECTS = {
    "claude": Dialect(
        "claude",
        frozenset({"Bash", "PowerShell", "Monitor"}),
        frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"}),
        _parse_claude_result,
        _build_permission_denial,
        get_changed_files=_get_claude_changed_files,
    ),
    "codex": Dialect(
        "codex",
        frozenset({"Bash"}),
        frozenset({"apply_patch"}),
        _parse_codex_result,
        _build_permission_denial,
        parse_tool_error=_parse_codex_tool_error,
    ),
    "gemini": Dialect(
        "gemini",
        frozenset({"run_shell_command"}),
        frozenset({"replace", "write_file"}),
        _parse_gemini_result,
        lambda reason: {"decision": "deny", "reason": reason},
        accepts_context_before_call=False,
        empty_response=b"{}",
        parse_tool_error=_parse_gemini_tool_error,
    ),
}
