"""Sets a call's outcome, exit code and output from a tool call that Gemini CLI logged."""

import re

from graphsvc.domain.sessions import Outcome
from graphsvc.logs.gemini.records import Response, ResultPart, ToolCall
from graphsvc.logs.results import CommandResult, extract_result_text
from graphsvc.logs.transcript import OpenCall

_WRAPPER_TAG = re.compile(r"\A\s*<untrusted_context\b[^>\n]*>\n?|\n?</untrusted_context>\s*\Z")
_SHELL_HEADER = re.compile(r"(?:Command: (?s:.*?)\nDirectory: .*\n)?(?:Output|Stdout): ")
_SHELL_TRAILER = re.compile(
    r"(?:\n(?:Error: \(none\)|Exit Code: (?:(?P<exit>-?\d{1,10})|\(none\))|Signal: (?:\(none\)|(?P<signal>.*))"
    r"|(?:Background PIDs|Process Group PGID): .*))+\Z"
)
_MAX_TRAILER_LENGTH = 500
_OUTCOME_BY_PREFIX = {
    "[Operation Cancelled] Reason: User denied": Outcome.REJECTED,
    "[Operation Cancelled] Reason: User did not allow": Outcome.REJECTED,
    "Tool execution denied by policy": Outcome.BLOCKED,
    'Tool execution for "': Outcome.BLOCKED,
    "Tool execution blocked: ": Outcome.BLOCKED,
}
_OUTCOME_BY_STATUS = {"success": Outcome.OK, "error": Outcome.FAILED, "cancelled": Outcome.INTERRUPTED}
_CANCELLATION_PREFIXES = ("Command was cancelled", "Command was automatically cancelled")


def parse_shell_result(text: str) -> CommandResult | None:
    """Parse a shell tool's result, or return None if the command did not finish.

    Gemini CLI omits an exit code of 0. After a signal, the returned exit code is None.
    """
    text = _strip_wrapper(text)
    if not (header := _SHELL_HEADER.match(text)):
        return None
    trailer = _SHELL_TRAILER.search(text, max(len(text) - _MAX_TRAILER_LENGTH, 0))
    output = text[header.end() : trailer.start() if trailer else None]
    output = "" if output == "(empty)" else output
    if trailer and trailer["exit"]:
        return CommandResult(output, int(trailer["exit"]))
    return CommandResult(output, None if trailer and trailer["signal"] else 0)


def record_result(call: OpenCall, logged_call: ToolCall, index: int) -> None:
    """Apply the result of `logged_call` to `call`. `index` is its position among the calls of its message."""
    response = _find_response(logged_call, index)
    call.output = text = _strip_wrapper(extract_result_text(response.error or response.output))
    call.outcome = _OUTCOME_BY_STATUS.get(logged_call.status, Outcome.UNKNOWN)
    if call.outcome is not Outcome.OK:
        call.outcome = next(
            (outcome for prefix, outcome in _OUTCOME_BY_PREFIX.items() if text.startswith(prefix)), call.outcome
        )
    elif call.command is None:
        return
    elif result := parse_shell_result(text):
        call.output, call.outcome = result.output, Outcome.INTERRUPTED
        if result.exit_code is not None:
            call.exit_with(result.exit_code)
    else:
        call.outcome = Outcome.INTERRUPTED if text.startswith(_CANCELLATION_PREFIXES) else Outcome.UNKNOWN


def is_complete(logged_call: ToolCall) -> bool:
    return logged_call.status in _OUTCOME_BY_STATUS and bool(logged_call.result)


def _find_response(logged_call: ToolCall, index: int) -> Response:
    """Return the response to `logged_call`. After a history sync, each parallel call holds all their responses."""
    parts = logged_call.result if isinstance(logged_call.result, list) else [logged_call.result]
    responses = [part.function_response for part in parts if isinstance(part, ResultPart) and part.function_response]
    if len(responses) > 1:
        has_ids = any(response.id for response in responses)
        responses = (
            [response for response in responses if response.id == logged_call.id]
            if has_ids
            else responses[index : index + 1]
        )
    if responses and responses[0].response:
        return responses[0].response
    return Response(logged_call.result if isinstance(logged_call.result, str) else None)


def _strip_wrapper(text: str) -> str:
    return _WRAPPER_TAG.sub("", text)
