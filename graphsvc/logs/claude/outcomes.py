"""Sets a call's outcome, exit code and output from Claude Code's tool results and background task reports."""

import re

from graphsvc.domain.instructions import is_instruction_file
from graphsvc.domain.sessions import Outcome
from graphsvc.logs.claude.prompts import INTERRUPTION_PREFIX
from graphsvc.logs.content import extract_element, remove_elements
from graphsvc.logs.transcript import OpenCall

_OUTCOME_BY_DENIAL_KIND = {"user-rejected": Outcome.REJECTED, "interrupted": Outcome.INTERRUPTED}
_NON_FAILURE_MESSAGE = re.compile(
    r"(?P<rejected>The user doesn't want to (?:proceed|take this action)|Permission for this tool use was denied"
    r"|User rejected )"
    r"|(?P<interrupted>\[Request interrupted by user|Interrupted by user|Sibling tool call errored"
    r"|Cancelled: parallel tool call|(?:Error: )?Streaming fallback - tool execution discarded)"
    r"|(?P<blocked>Permission (?:to use|for this action)|Claude requested permissions|This command requires approval"
    r"|This Bash command contains multiple operations|Blocked: |PreToolUse:|Hook PreToolUse"
    r"|(?:Error: )?Tool permission (?:request failed|stream closed)|Permission denied by (?:\w+ )?hook"
    r"|[^\n]{0,300}\b[Aa]uto mode (?:cannot determine|could not evaluate|classifier)"
    r"|[^\n]{0,300} was blocked\. For security)"
)
_EXIT_LINE = re.compile(r"Exit code (-?\d{1,10})(?:\n|$)")
_EXIT_IN_SUMMARY = re.compile(r"exit code (-?\d{1,10})\)?$")
_PREVIEW_HEADER = re.compile(r"<persisted-output>\n[^\n]*\n+(?:Preview[^\n]*\n)?")
_BACKGROUND_ID = re.compile(r"(?:with ID:|\(task) (\w+)")
_REMINDER = re.compile(r"<(system-reminder)>")
_OUTCOME_BY_TASK_STATUS = {
    "completed": Outcome.OK,
    "failed": Outcome.FAILED,
    "killed": Outcome.INTERRUPTED,
    "stopped": Outcome.INTERRUPTED,
}


def record_success(call: OpenCall, text: str) -> None:
    """Mark `call` as successful. A file tool's output is kept only for an instruction file, to extract its commands."""
    call.outcome = Outcome.OK
    keeps_output = not call.touches_files or any(map(is_instruction_file, call.paths))
    call.output = _strip_wrappers(text) if keeps_output else ""


def record_error(call: OpenCall, text: str, denial_kind: str | None = None) -> None:
    """Apply a result with the error flag, which also marks rejected, blocked and interrupted calls."""
    text = _strip_wrappers(text)
    if denial_kind:
        call.outcome = _OUTCOME_BY_DENIAL_KIND.get(denial_kind, Outcome.BLOCKED)
    elif match := _NON_FAILURE_MESSAGE.match(text):
        call.outcome = Outcome(match.lastgroup or "")
    else:
        call.outcome = Outcome.FAILED
    if call.command is not None and (exit_line := _EXIT_LINE.match(text)):
        call.exit_code, text = int(exit_line[1]), text[exit_line.end() :]
        if text.startswith(INTERRUPTION_PREFIX):
            call.outcome, text = Outcome.INTERRUPTED, text.partition("\n")[2]
    if call.outcome is Outcome.REJECTED:
        call.feedback = text.partition("the user said:")[2].partition("\n\nNote: ")[0].strip()
    else:
        call.output = text


def record_progress(call: OpenCall, report: str) -> None:
    """Apply a poll's result or a task notification to the background `call`."""
    header = re.split(r"<(?:output|stdout|stderr|result)>", report, maxsplit=1)[0]
    if full_output := extract_element(report, "output") or extract_element(report, "result"):
        call.output = full_output
    else:
        call.output = "\n".join(
            filter(None, (call.output, extract_element(report, "stdout"), extract_element(report, "stderr")))
        )
    outcome = _OUTCOME_BY_TASK_STATUS.get(extract_element(header, "status") or "")
    if outcome is None:
        return
    call.outcome = outcome
    raw_code = extract_element(header, "exit_code")
    code_match = _EXIT_IN_SUMMARY.search(
        f"exit code {raw_code}" if raw_code else extract_element(header, "summary") or ""
    )
    if code_match and call.command is not None and outcome is not Outcome.INTERRUPTED:
        call.exit_with(int(code_match[1]))


def extract_background_id(text: str) -> str:
    match = _BACKGROUND_ID.search(text)
    return match[1] if match else ""


def _strip_wrappers(text: str) -> str:
    if "<system-reminder>" in text:
        text = remove_elements(text, _REMINDER)
    if text.startswith("<tool_use_error>"):
        return extract_element(text, "tool_use_error") or ""
    if preview := _PREVIEW_HEADER.match(text):
        return text[preview.end() :].removesuffix("</persisted-output>")
    return text
