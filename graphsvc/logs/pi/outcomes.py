"""Sets a call's outcome, exit code and output from pi's tool results."""

import re

from graphsvc.domain.sessions import Outcome
from graphsvc.logs.transcript import OpenCall

_EXIT_LINE = re.compile(r"Command exited with code (-?\d{1,10})")
_TRUNCATION_NOTICE = "[Showing "
_EMPTY_OUTPUT = "(no output)"
_OUTCOME_BY_LAST_LINE = {
    "Command aborted": Outcome.INTERRUPTED,
    "Operation aborted": Outcome.INTERRUPTED,
    "Skipped due to queued user message.": Outcome.INTERRUPTED,
    "Tool execution was blocked": Outcome.BLOCKED,
}


def record_result(call: OpenCall, text: str, is_error: bool) -> None:
    """A failed command's status is the last line of `text`."""
    output, _, last_line = text.rstrip().rpartition("\n")
    if not is_error:
        call.outcome, call.output = Outcome.OK, text
    elif outcome := _OUTCOME_BY_LAST_LINE.get(last_line):
        call.outcome, call.output = outcome, output
    elif call.command is not None and (exit_line := _EXIT_LINE.fullmatch(last_line)):
        call.exit_with(int(exit_line[1]))
        call.output = output
    else:
        call.outcome, call.output = Outcome.FAILED, text
    if call.command is not None:
        call.output = _strip_notices(call.output)


def _strip_notices(output: str) -> str:
    before, _, last_line = output.rstrip().rpartition("\n")
    is_notice = last_line.startswith(_TRUNCATION_NOTICE) or (last_line == _EMPTY_OUTPUT and not before)
    return before if is_notice else output
