"""Extracts the problems that the output of a shell line reports, and attributes each to one of its commands."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from graphsvc.analysis.error_extraction import find_error_lines
from graphsvc.analysis.error_lines import (
    MAX_LINE_LENGTH,
    find_matching_line,
    find_matching_phrase,
    find_recognized_error,
    find_test_message,
    get_reporting_program,
    is_specific_error,
    iterate_lines,
    list_error_lines,
    matches_pattern,
    select_error_line,
)
from graphsvc.analysis.lint_rules import extract_violations, find_unidentified_violation
from graphsvc.analysis.projects.workspace_paths import Workspace
from graphsvc.analysis.shell.wrappers import SHELLS, get_program_name
from graphsvc.domain.paths import HOME_DIRECTORY
from graphsvc.domain.sessions import Call, Outcome
from graphsvc.domain.steps import Diagnostic, ErrorKind, FailureCategory, Step, StepKind

BACKTICKS, UNMATCHED_GLOB, WORKING_DIRECTORY = "backticks", "unmatched glob", "working directory"
ESCAPED_EXCLAMATION, CMDLET = "escaped exclamation mark", "PowerShell cmdlet"
MAX_SHORT_OUTPUT_LINES = 6
MIN_SENTENCE_WORDS = 4

_MISSING_PROGRAM = re.compile(
    r"command not found: (\S+)|([^\s:]+): (?:command )?not found(?!: )"
    r"|'([^']+)' is not recognized|: '?([^\s:']+)'?: No such"
)
_TEMPORARY_PATH = re.compile(r"/(?:private/)?(?:tmp|var/folders)/|.*[$*]")
_CMDLET = re.compile(r"[A-Z][a-z]+-[A-Z][A-Za-z]+")
# These run a compiler or tests, whose located messages are ordinary work.
_BUILD_ACTION = re.compile(r" |make|test|build|tsc|mypy|pyright|cc$|\+\+|clang|c$")
_CHECK_COMMAND = re.compile("lint|check|clippy")
_SHELLS = SHELLS | {"(eval)"}
_WORK_KINDS = (StepKind.EXECUTE, StepKind.READ_REMOTE)
_UNRECOGNIZED_CATEGORIES = (FailureCategory.OTHER, FailureCategory.TEST)


def extract_command_diagnostics(
    call: Call, output: str, steps: Sequence[Step], workspace: Workspace
) -> dict[int, list[Diagnostic]]:
    """Return the diagnostics of `output` by the index of their step in `steps`."""
    failed = [index for index, step in enumerate(steps) if step.error_kind]
    working = [index for index, step in enumerate(steps) if step.kind in _WORK_KINDS]
    if "\\!" in output and (line := _find_escaped_exclamation(call, output)):
        return {(failed or working or [0])[-1]: [Diagnostic(FailureCategory.SHELL, line, ESCAPED_EXCLAMATION)]}
    violations = _find_violations(output) if working else []
    diagnostics = {
        index: [diagnostic]
        for index in failed
        if (diagnostic := _extract_failure(call, output, steps[index], workspace))
        and not (violations and diagnostic.category in _UNRECOGNIZED_CATEGORIES)
    }
    if violations:
        candidates = [index for index in failed if index in working] or working
        index = next((index for index in candidates if _CHECK_COMMAND.search(steps[index].text)), candidates[0])
        diagnostics.setdefault(index, []).extend(violations)
    elif not failed:
        error = _find_unattributed_error(output, steps) if call.outcome is Outcome.FAILED else None
        error = error or _find_unflagged_error(call, output, steps)
        if error and (diagnostic := _classify_line(error[1], steps[error[0]], workspace)):
            is_certain = call.outcome is Outcome.FAILED or matches_pattern("error_result", error[1])
            is_certain = is_certain or get_reporting_program(error[1]) in _get_programs(steps[error[0]])
            diagnostics[error[0]] = [replace(diagnostic, is_tentative=not is_certain)]
    return diagnostics


def build_path_diagnostic(line: str, path: str, directory: str, workspace: Workspace) -> Diagnostic | None:
    """Return None for a temporary path, which means nothing to another session."""
    name = workspace.get_relative_path(path, directory) or HOME_DIRECTORY.sub("~", path)
    return (
        None if name.startswith("/") and _TEMPORARY_PATH.match(name) else Diagnostic(FailureCategory.PATH, line, name)
    )


def _find_escaped_exclamation(call: Call, output: str) -> str:
    """Return the line in which an error shows a `!` of the command with a backslash that the command lacks."""
    if "!" not in (call.command or "") or "\\!" in (call.command or "") or not re.search("(?i)error|warning", output):
        return ""
    return next(line.strip()[:MAX_LINE_LENGTH] for line in output.split("\n") if "\\!" in line)


def _find_violations(output: str) -> list[Diagnostic]:
    violations = extract_violations(output)
    has_format_violation = any(violation.category is FailureCategory.FORMAT for violation in violations)
    if not has_format_violation and (line := find_matching_line("format", output)):
        # The phrase identifies the formatter, whichever task or hook ran it.
        violations.append(Diagnostic(FailureCategory.FORMAT, line, find_matching_phrase("format", line)))
    return violations


def _extract_failure(call: Call, output: str, step: Step, workspace: Workspace) -> Diagnostic | None:
    """Return the diagnostic of a `step` that has an `error_kind`."""
    if step.error_kind in (ErrorKind.MISSING_PROGRAM, ErrorKind.SHELL):
        return _classify_shell_error(call, step)
    if step.error_kind is ErrorKind.USAGE or step.error.lower().startswith("usage:"):
        return Diagnostic(FailureCategory.ARGUMENT, step.error)
    is_executed = step.kind is StepKind.EXECUTE
    # The rest of a reading command's output is the content that it read.
    recognized = find_recognized_error(output) if is_executed and step.error_kind is not ErrorKind.SETUP else None
    # A limit that a failing test mentions is usually the subject of that test.
    if recognized and (recognized.category, step.error_kind) != (FailureCategory.LIMIT, ErrorKind.FINDING):
        return recognized
    if is_executed and not _BUILD_ACTION.search(step.action) and (message := find_unidentified_violation(output)):
        return Diagnostic(FailureCategory.OTHER, message)
    if step.error_kind is ErrorKind.FINDING:
        return find_test_message(output) if is_executed else None
    if call.outcome is not Outcome.FAILED and matches_pattern("passed", output):
        return None
    programs = _get_programs(step) | _SHELLS
    is_known_error = step.error_kind is not ErrorKind.SUMMARY and find_error_lines(step.error)
    line = next(iterate_lines(step.error), "") if is_known_error else select_error_line(output, programs)
    if step.kind not in _WORK_KINDS:
        is_content = not is_known_error and get_reporting_program(line) not in programs and "\n" in output.strip()
        return None if is_content else _classify_line(line, step, workspace)
    other_lines = [other for other in list_error_lines(output) if other != line]
    diagnostic = _classify_line(line, step, workspace)
    if not diagnostic and other_lines and not matches_pattern("ordinary_work", line):
        diagnostic = _classify_line(other_lines.pop(0), step, workspace)
    is_unrecognized = diagnostic and diagnostic.category is FailureCategory.OTHER
    return replace(diagnostic, other_messages=tuple(other_lines)) if diagnostic and is_unrecognized else diagnostic


def _classify_shell_error(call: Call, step: Step) -> Diagnostic:
    line = call.command or ""
    is_in_backticks = step.command and step.command.operator == "$" and f"`{step.text}" in line
    if is_in_backticks or ("`" in line and re.search("unmatched|substitution|EOF", step.error)):
        return Diagnostic(FailureCategory.SHELL, step.error, BACKTICKS)
    if step.error_kind is ErrorKind.SHELL:
        return Diagnostic(FailureCategory.SHELL, step.error, UNMATCHED_GLOB if "no matches found" in step.error else "")
    match = _MISSING_PROGRAM.search(step.error)
    name = match[match.lastindex or 0] if match else step.command.words[0] if step.command else ""
    return Diagnostic(FailureCategory.MISSING_PROGRAM, step.error, CMDLET if _CMDLET.fullmatch(name) else name)


def _classify_line(line: str, step: Step, workspace: Workspace) -> Diagnostic | None:
    if recognized := find_recognized_error(line):
        return recognized
    tokens = [token.strip("'\"`:,") for token in line.split()[1:]]
    words = step.command.words if step.command else ()
    path = next((word for word in words if word in tokens and word not in step.action.split()[1:]), "")
    is_missing_path = matches_pattern("missing_path", line)
    # The path repeats the directory that an earlier `cd` entered.
    is_doubled = step.directory and "/" in path and path.partition("/")[0] == step.directory.partition("/")[0] != ""
    if is_doubled or (is_missing_path and path and step.action == "cd" and path[0] not in "/~$"):
        return Diagnostic(FailureCategory.ENVIRONMENT, line, WORKING_DIRECTORY)
    if is_missing_path:
        path = path or next((token for token in reversed(tokens) if "/" in token), "")
        return build_path_diagnostic(line, path, step.directory, workspace) if path else None
    if not is_specific_error(line):
        return None
    is_from_shell = get_reporting_program(line) in _SHELLS - _get_programs(step)
    return Diagnostic(FailureCategory.SHELL if is_from_shell else FailureCategory.OTHER, line)


def _find_unattributed_error(output: str, steps: Sequence[Step]) -> tuple[int, str] | None:
    """For a failed call whose exit status could be an answer, as that of a search, return a step's index and a line."""
    lines = output.strip().split("\n")
    if get_reporting_program(lines[-1]) in _SHELLS:
        return len(steps) - 1, lines[-1][:MAX_LINE_LENGTH]
    working = [index for index, step in enumerate(steps) if step.kind in _WORK_KINDS]
    is_sentence = len(lines) == 1 and "\t" not in output and len(output.split()) >= MIN_SENTENCE_WORDS
    return (working[-1], lines[0][:MAX_LINE_LENGTH]) if working and is_sentence else None


def _find_unflagged_error(call: Call, output: str, steps: Sequence[Step]) -> tuple[int, str] | None:
    """Find an error whose exit status a pipe or a later command replaced. Return its step's index and its line."""
    first_line = output.lstrip().partition("\n")[0][:MAX_LINE_LENGTH]
    if matches_pattern("negative", first_line) or "fatal: " in output:
        for line in iterate_lines(output):
            program = "git" if line.startswith("fatal: ") else get_reporting_program(line)
            indexes = [index for index, step in enumerate(steps) if program in _get_programs(step)]
            if indexes and matches_pattern("negative", line):
                return indexes[0], line
    working = [index for index, step in enumerate(steps) if step.kind in _WORK_KINDS]
    is_short = output.strip().count("\n") < MAX_SHORT_OUTPUT_LINES
    if working and is_short and matches_pattern("error_result", first_line):
        return working[0], first_line
    is_status_hidden = len(steps) > 1 or call.outcome is not Outcome.OK
    if not working or not is_status_hidden or any(map(_is_content_reader, steps)) or matches_pattern("passed", output):
        return None
    recognized = find_recognized_error(output)
    lines = [recognized.message] if recognized else list_error_lines(output) if is_short else []
    return (working[-1], lines[0]) if lines and matches_pattern("negative", lines[0]) else None


def _is_content_reader(step: Step) -> bool:
    """Whether `step` prints the content of a file or of another system, as opposed to filtering a pipe."""
    is_filter = step.command and step.command.operator == "|"
    return step.kind in (StepKind.READ_LOCAL, StepKind.READ_REMOTE) and not is_filter


def _get_programs(step: Step) -> frozenset[str]:
    return frozenset((*step.command.wrappers, get_program_name(step.command.words[0])) if step.command else ())
