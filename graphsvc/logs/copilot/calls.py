"""Builds Copilot CLI's tool calls, and applies their results and the later reports of background commands."""

import re

from graphsvc.domain.instructions import is_instruction_file
from graphsvc.domain.sessions import Outcome
from graphsvc.logs.copilot.records import Data, Error, Result, ShellStatus
from graphsvc.logs.results import parse_exit_code
from graphsvc.logs.tools import describe_call, parse_arguments
from graphsvc.logs.transcript import OpenCall

# Other agents use these names for other operations. `sql` reaches only the session's own to-do database.
_TOOL_ALIASES = {"create": "create_file", "sql": "session_sql"}
_SHELL_CONTROL_TOOL = re.compile(r"(?:read|write|stop|list)_(?:bash|powershell)")
_STATUS_LINE = re.compile(r"<(?:(?:detached )?command |shellId: |exited with ).{0,400}>")
_EXIT_CODE = re.compile(r"(?:completed|exited) with exit code (-?\d{1,10})\b")
_SHELL_ID = re.compile(r"\b(?:shellId|sessionId|id): ([^\s>]+)")
_PREVIEW_HEADER = re.compile(r"Output too large to read at once[^\n]*\n[^\n]*\n+Preview[^\n]*\n")
_LINE_NUMBER = re.compile(r"^\d+\. ?", re.MULTILINE)
_OUTCOME_BY_ERROR_CODE = {"rejected": Outcome.REJECTED, "denied": Outcome.BLOCKED}
_OUTCOME_BY_ERROR_PREFIX = {
    "The user rejected this tool call": Outcome.REJECTED,
    "Permission denied and could not request": Outcome.BLOCKED,
    "Permission to run this tool was denied": Outcome.BLOCKED,
    "Denied by preToolUse hook": Outcome.BLOCKED,
}


def build_call(call_id: str, tool: str, tool_input: object) -> OpenCall:
    if _SHELL_CONTROL_TOOL.fullmatch(tool):
        return OpenCall(call_id, tool, arguments=parse_arguments(tool_input))
    return describe_call(call_id, _TOOL_ALIASES.get(tool, tool), tool_input)


def record_permission(call: OpenCall, answer: Result) -> None:
    if answer.kind == "denied-interactively-by-user":
        call.outcome, call.feedback = Outcome.REJECTED, answer.feedback or ""
    elif (answer.kind or "").startswith("denied"):
        call.outcome = Outcome.BLOCKED


class ResultRecorder:
    """Applies results to calls. A command that outlasts its call gets its outcome from a poll or a notification."""

    def __init__(self) -> None:
        self._running_calls: dict[str, OpenCall] = {}

    def record_result(self, call: OpenCall, data: Data, timestamp: float | None) -> None:
        call.ended_at = timestamp
        if call.outcome in (Outcome.REJECTED, Outcome.BLOCKED) and data.success is False:
            return
        text = (data.result.content if isinstance(data.result, Result) else data.result) or ""
        if preview := _PREVIEW_HEADER.match(text):
            text = text[preview.end() :]
        if data.success is False:
            _record_error(call, data.error if isinstance(data.error, Error) else Error(data.error or text))
        elif call.command is not None:
            call.outcome = Outcome.UNKNOWN
            self._record_command_result(call, text, data.shell_execution)
        elif _SHELL_CONTROL_TOOL.fullmatch(call.tool):
            call.outcome = Outcome.OK
            shell_id = str(call.arguments.get("shellId", call.arguments.get("sessionId")))
            if running_call := self._running_calls.get(shell_id):
                self._record_poll_result(running_call, call.tool, text, data.shell_execution, timestamp)
        else:
            call.outcome = Outcome.OK
            call.output = _LINE_NUMBER.sub("", text) if any(map(is_instruction_file, call.paths)) else text

    def record_notification(self, status: ShellStatus, timestamp: float | None) -> None:
        call = self._running_calls.get(str(status.shell_id))
        if call and call.outcome is Outcome.UNKNOWN and (exit_code := parse_exit_code(status.exit_code)) is not None:
            call.exit_with(exit_code)
            call.ended_at = timestamp

    def _record_command_result(self, call: OpenCall, text: str, status: ShellStatus | None) -> None:
        call.output, status_line = _split_status_line(text)
        if (exit_code := _find_exit_code(status_line, status)) is not None:
            call.exit_with(exit_code)
        elif shell_id := _SHELL_ID.search(status_line):
            self._running_calls[shell_id[1]] = call
            call.ended_at = None

    def _record_poll_result(
        self, call: OpenCall, tool: str, text: str, status: ShellStatus | None, timestamp: float | None
    ) -> None:
        output, status_line = _split_status_line(text)
        call.output = output if output.strip() else call.output
        if call.outcome is not Outcome.UNKNOWN:
            return
        if (exit_code := _find_exit_code(status_line, status)) is not None:
            call.exit_with(exit_code)
            call.ended_at = timestamp
        elif tool.startswith("stop_"):
            call.outcome, call.ended_at = Outcome.INTERRUPTED, timestamp


def _record_error(call: OpenCall, error: Error) -> None:
    message = error.message or ""
    outcomes = (outcome for prefix, outcome in _OUTCOME_BY_ERROR_PREFIX.items() if message.startswith(prefix))
    call.outcome = next(outcomes, None) or _OUTCOME_BY_ERROR_CODE.get(str(error.code), Outcome.FAILED)
    if call.outcome is Outcome.REJECTED:
        call.feedback = message.partition("User feedback:")[2].strip()
    else:
        call.output = message


def _split_status_line(text: str) -> tuple[str, str]:
    """Return a shell tool's output, and the status in angle brackets on its last line."""
    output, _, last_line = text.rstrip().rpartition("\n")
    return (output, last_line) if _STATUS_LINE.fullmatch(last_line) else (text, "")


def _find_exit_code(status_line: str, status: ShellStatus | None) -> int | None:
    if status and (exit_code := parse_exit_code(status.exit_code)) is not None:
        return exit_code
    match = _EXIT_CODE.search(status_line)
    return int(match[1]) if match else None
