"""Attaches the problems that the output of a call reports to the steps that caused them, for any tool."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from graphsvc.analysis.actions import GRAPHSVC_PROGRAM
from graphsvc.analysis.command_diagnostics import build_path_diagnostic, extract_command_diagnostics
from graphsvc.analysis.error_lines import find_recognized_error, iterate_lines, matches_pattern, select_error_line
from graphsvc.analysis.projects.workspace_paths import Workspace
from graphsvc.domain.display import remove_graphsvc_output
from graphsvc.domain.sessions import Call, Outcome
from graphsvc.domain.steps import Diagnostic, FailureCategory, Step, StepKind

MAX_RESULT_PREFIX_LENGTH = 40
MIN_REASON_LENGTH = 20

_HOOK_PREFIX = re.compile(r"^PreToolUse:\S+ (?:hook (?:\w+ )?error\b[^\n\[:]*: *)?(?:\[.*?\]:? *)?", re.DOTALL)
_ECHOED_COMMAND = re.compile(r"(?s)^\w+ failed for `.*`: (?:\w+ \{ message: \")?")


def attach_diagnostics(call: Call, steps: list[Step], workspace: Workspace) -> list[Step]:
    """Return `steps`, which are all the steps of `call`, with their `diagnostics` set."""
    if not steps or not call.output or call.outcome in (Outcome.REJECTED, Outcome.INTERRUPTED):
        return steps
    output = _ECHOED_COMMAND.sub("", remove_graphsvc_output(call.output))
    if call.outcome is Outcome.BLOCKED:
        diagnostics = _extract_denial(call, output, steps)
    elif call.command:
        diagnostics = extract_command_diagnostics(call, output, steps, workspace)
    else:
        diagnostic = _extract_tool_diagnostic(call, output, steps[0], workspace)
        diagnostics = {0: [diagnostic]} if diagnostic else {}
    if not diagnostics:
        return steps
    return [
        replace(step, diagnostics=tuple(diagnostics[index]), error_output=output)
        if index in diagnostics and not step.action.startswith(GRAPHSVC_PROGRAM)
        else step
        for index, step in enumerate(steps)
    ]


def _extract_denial(call: Call, output: str, steps: Sequence[Step]) -> dict[int, list[Diagnostic]]:
    """Attribute the denial to the commands that it names, or else to all commands of the line."""
    if call.command:
        output = output.replace(f"command {call.command}", "command …")
    lines = list(iterate_lines(_HOOK_PREFIX.sub("", output))) or [""]
    # A short first line is a heading that several reasons share.
    message = next((line for line in lines[:2] if len(line) >= MIN_REASON_LENGTH), lines[0])
    if not message or matches_pattern("permission_outage", message):
        return {}
    named = [index for index, step in enumerate(steps) if re.search(rf"\b{re.escape(step.action)}\b", message)]
    active = [index for index, step in enumerate(steps) if step.kind is not StepKind.NO_OP]
    return {index: [Diagnostic(FailureCategory.POLICY, message)] for index in named or active or [0]}


def _extract_tool_diagnostic(call: Call, output: str, step: Step, workspace: Workspace) -> Diagnostic | None:
    # A reading tool returns the text of a file or a page, which may itself begin with an error.
    if call.outcome is not Outcome.FAILED and not (
        step.kind in (StepKind.EXECUTE, StepKind.READ_REMOTE)
        and matches_pattern("error_result", output[:MAX_RESULT_PREFIX_LENGTH].replace("\n", " "))
    ):
        return None
    line = select_error_line(output, ()) or next(iterate_lines(output), "")
    if recognized := find_recognized_error(line):
        return recognized
    if not line or matches_pattern("outage", line):
        return None
    if step.kind is StepKind.EDIT and matches_pattern("edit_mismatch", line):
        return None
    if step.kind is StepKind.READ_LOCAL and matches_pattern("missing_path", line):
        paths = [*call.paths, *(value for name, value in step.arguments if "path" in name.lower() and value in line)]
        return build_path_diagnostic(line, paths[0], call.cwd or "", workspace) if paths else None
    return Diagnostic(FailureCategory.OTHER, line)
