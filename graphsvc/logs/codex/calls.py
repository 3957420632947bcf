"""Matches Codex's tool calls to their results, which arrive as outputs, polls, script output and completion events."""

import re
from typing import Any

from msgspec import Struct

from graphsvc.domain.sessions import Outcome
from graphsvc.domain.shells import Shell
from graphsvc.logs.codex import outcomes
from graphsvc.logs.codex.javascript import UNKNOWN_VALUE, extract_invocations
from graphsvc.logs.codex.records import Item
from graphsvc.logs.codex.script_output import parse_script_output
from graphsvc.logs.content import extract_text, extract_texts
from graphsvc.logs.results import CommandResult, parse_command_result
from graphsvc.logs.tools import (
    PATCH_TOOL,
    STDIN_TOOL,
    describe_call,
    format_command_line,
    identify_argv_shell,
    parse_arguments,
)
from graphsvc.logs.transcript import OpenCall, Transcript
from graphsvc.safety import REDACTION_MARKER

_TOOLS_WITHOUT_OUTPUT = (PATCH_TOOL, "update_plan")
_CONTROL_C = "\x03"
_SCRIPT_HEADER = re.compile(r"Script (\w+)(?: with cell ID (\S+))?\n(?:Wall time[^\n]*\n)?(?:Output:\n?)?")
_SCRIPT_ERROR_PREFIX = "Script error:"
_SECRET_PROMPT = re.compile(r"(?:pass(?:word|phrase)|token|secret|key)[^\n]*\s*$", re.I)


class _Script(Struct):
    """A call of the `exec` tool: JavaScript that makes tool calls and prints what it chooses of their results."""

    id: str
    source: str
    calls: list[OpenCall] = []
    output_blocks: list[str] = []


class CallTracker:
    """Adds calls to a transcript and updates them as results arrive.

    A long command returns a process id, which `write_stdin` polls. A long script returns a cell id, which `wait`
    polls.
    """

    def __init__(self, transcript: Transcript) -> None:
        self.cwd: str | None = None
        self.default_shell: Shell | None = None
        self.calls_since_usage: list[OpenCall] = []
        self._transcript = transcript
        self._pending: dict[str, OpenCall | _Script] = {}
        self._interrupted: dict[str, OpenCall | _Script] = {}
        """Those that were pending when a turn was aborted. Their output can still follow."""
        self._seen_calls: set[tuple[str, str, str]] = set()
        self._calls_by_process_id: dict[str, OpenCall] = {}
        self._unreported_process_calls: dict[str, OpenCall] = {}
        self._scripts_by_cell_id: dict[str, _Script] = {}
        self._open_scripts: dict[str, _Script] = {}
        self._reported_call_ids: set[str] = set()
        self._cancelled_call_ids: set[str] = set()

    def start_call(self, call_id: str, tool: str, tool_input: Any) -> None:
        key = (call_id, tool, tool_input if isinstance(tool_input, str) else repr(tool_input))
        if key in self._seen_calls:
            return
        self._seen_calls.add(key)
        if tool == "exec" and isinstance(tool_input, str) and not tool_input.startswith("{"):
            script = self._pending[call_id] = self._open_scripts[call_id] = _Script(call_id, tool_input)
            for number, (name, argument) in enumerate(extract_invocations(tool_input), 1):
                script.calls.append(self._create_call(f"{call_id}#{number}", name, argument))
        elif tool == "wait" and (cell_id := parse_arguments(tool_input).get("cell_id")) is not None:
            if running_script := self._scripts_by_cell_id.get(str(cell_id)):
                self._pending[call_id] = running_script
        else:
            self._pending[call_id] = self._create_call(call_id, tool, tool_input)

    def add_output(self, item: Item) -> None:
        """Apply the output `item` to the pending call or script with its call id."""
        call_id = item.call_id or item.id or ""
        pending = self._pending.pop(call_id, self._interrupted.pop(call_id, None))
        if pending is None:
            return
        self._transcript.extend_turn()
        if isinstance(pending, _Script):
            self._continue_script(pending, extract_texts(item.output))
            return
        text = extract_text(item.output)
        if refusal := outcomes.classify_refusal(text):
            self._stop_calls(pending, refusal)
            pending.output = text if refusal is Outcome.BLOCKED else pending.output
        elif pending.command is not None or pending.tool in (STDIN_TOOL, PATCH_TOOL):
            self._apply_result(pending, parse_command_result(text))
        else:
            self._apply_result(pending, CommandResult(outcomes.strip_timing_header(text)))

    def add_report(self, item: Item, tool: str) -> None:
        """Apply a completion event. It takes precedence over the output that the model saw, which may be truncated."""
        call_id = item.call_id or item.id or ""
        command = format_command_line(item.command)
        call = self._transcript.calls.get(call_id) or self._find_reported_call(tool, command)
        if call is None:
            if not command or item.source in ("user_shell", "unified_exec_interaction"):
                return
            call = self._create_call(call_id, tool, {"cmd": command, "workdir": outcomes.parse_cwd(item.cwd)})
        elif command and call.command and UNKNOWN_VALUE in call.command:
            call.command = command
        call.shell = identify_argv_shell(item.command) or call.shell
        outcomes.record_report(call, item)
        if call.outcome is not Outcome.UNKNOWN:
            self._reported_call_ids.add(call.id)
            self._unreported_process_calls.pop(call.id, None)
            self._finish_call(call)

    def interrupt_pending(self) -> None:
        for pending in self._pending.values():
            self._stop_calls(pending, Outcome.INTERRUPTED)
        self._interrupted |= self._pending
        self._pending.clear()

    def finish(self) -> None:
        for script in list(self._open_scripts.values()):
            self._assign_script_output(script)

    def _create_call(self, call_id: str, tool: str, tool_input: Any) -> OpenCall:
        """Build a call and add it to the transcript, unless it is a poll that types nothing."""
        call = describe_call(call_id, tool, tool_input)
        if call.command:
            call.shell = call.shell or self.default_shell
        if tool == STDIN_TOOL:
            characters = call.arguments.get("chars")
            call.arguments = {"session_id": call.arguments.get("session_id"), "chars": characters}
            if not characters:
                return call
            if process_call := self._find_process_call(call):
                if _CONTROL_C in str(characters):
                    self._cancelled_call_ids.add(process_call.id)
                elif _SECRET_PROMPT.search(process_call.output[-200:]):
                    call.arguments["chars"] = REDACTION_MARKER
        self._transcript.add_call(call, self.cwd)
        self.calls_since_usage.append(call)
        return call

    def _find_process_call(self, poll: OpenCall) -> OpenCall | None:
        return self._calls_by_process_id.get(str(poll.arguments["session_id"]))

    def _apply_result(self, call: OpenCall, result: CommandResult) -> None:
        """Record `result` on `call`, or for `write_stdin` on the call that started the process."""
        if call.tool == STDIN_TOOL:
            has_failed = result.output.startswith(f"{STDIN_TOOL} failed")
            call.outcome, call.ended_at = Outcome.FAILED if has_failed else Outcome.OK, self._transcript.current_time
            process_call = self._find_process_call(call)
            if process_call is None or has_failed:
                return
            call = process_call
        if result.process_id:
            self._calls_by_process_id[result.process_id] = call
        if call.id not in self._reported_call_ids:
            if result.process_id:
                self._unreported_process_calls[call.id] = call
            outcomes.record_result(call, result)
            self._finish_call(call)

    def _finish_call(self, call: OpenCall) -> None:
        call.ended_at = self._transcript.current_time
        if call.outcome is Outcome.FAILED and call.id in self._cancelled_call_ids:
            call.outcome = Outcome.INTERRUPTED

    def _stop_calls(self, pending: OpenCall | _Script, outcome: Outcome) -> None:
        for call in pending.calls if isinstance(pending, _Script) else [pending]:
            if call.outcome is Outcome.UNKNOWN or pending is call:
                call.outcome, call.ended_at = outcome, self._transcript.current_time

    def _continue_script(self, script: _Script, blocks: list[str]) -> None:
        first_block, *other_blocks = blocks or [""]
        header = _SCRIPT_HEADER.match(first_block)
        if header is None:
            self._stop_calls(script, outcomes.classify_refusal(first_block) or Outcome.UNKNOWN)
            return
        script.output_blocks += [
            block for block in (first_block[header.end() :] or "{}", *other_blocks) if block != "{}"
        ]
        state, cell_id = header.groups()
        if state == "running":
            self._scripts_by_cell_id[cell_id] = script
        elif state == "completed":
            self._assign_script_output(script)
            for call in script.calls:
                # A tool that fails throws, but a command that fails does not.
                if call.command is None and call.outcome is Outcome.UNKNOWN:
                    call.outcome, call.ended_at = Outcome.OK, self._transcript.current_time
        elif state == "failed":
            self._fail_script(script)
        else:
            self._assign_script_output(script)
            self._stop_calls(script, Outcome.INTERRUPTED)

    def _fail_script(self, script: _Script) -> None:
        has_error = script.output_blocks and script.output_blocks[-1].startswith(_SCRIPT_ERROR_PREFIX)
        error = script.output_blocks.pop().removeprefix(_SCRIPT_ERROR_PREFIX).strip() if has_error else ""
        self._assign_script_output(script)
        unfinished_calls = [call for call in script.calls if call.outcome is Outcome.UNKNOWN]
        # An error in the script itself, such as a syntax error, is not a failure of its calls.
        if failed_call := next((call for call in unfinished_calls if error.startswith(call.tool)), None):
            failed_call.outcome, failed_call.output = outcomes.classify_refusal(error) or Outcome.FAILED, error
            failed_call.ended_at = self._transcript.current_time
        elif refusal := outcomes.classify_refusal(error):
            self._stop_calls(script, refusal)

    def _assign_script_output(self, script: _Script) -> None:
        """Distribute what `script` printed among its calls. If that is ambiguous, they get no output."""
        self._open_scripts.pop(script.id, None)
        calls_with_output = [call for call in script.calls if call.tool not in _TOOLS_WITHOUT_OUTPUT]
        results = (
            parse_script_output(script.output_blocks, script.source, len(calls_with_output))
            if script.output_blocks
            else None
        )
        script.output_blocks = []
        for call, result in zip(
            calls_with_output, results or [CommandResult("")] * len(calls_with_output), strict=True
        ):
            self._apply_result(call, result)

    def _find_reported_call(self, tool: str, command: str | None) -> OpenCall | None:
        """Return the call that an event reports on. Events have their own ids, so this matches by command or tool."""
        script_calls = [call for script in self._open_scripts.values() for call in script.calls]
        unreported_calls = [
            call
            for call in (*script_calls, *self._unreported_process_calls.values())
            if call.id not in self._reported_call_ids
        ]
        if command is None:
            return next((call for call in unreported_calls if call.tool.startswith(tool)), None)
        exact_matches = (call for call in unreported_calls if call.command == command)
        return next(exact_matches, None) or next(
            (call for call in unreported_calls if UNKNOWN_VALUE in (call.command or "")), None
        )
