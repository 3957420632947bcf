"""Converts the tool calls of one turn into steps. A shell call gives one step for each command in its line."""

from msgspec import json
from msgspec.structs import replace

from graphsvc.analysis.actions import USER_INPUT_TOOLS, classify_command, classify_tool, normalize_tool_name
from graphsvc.analysis.costs import compute_call_dollars, price_requests
from graphsvc.analysis.diagnostics import attach_diagnostics
from graphsvc.analysis.entity_access import get_command_accesses, get_file_accesses, get_tool_accesses
from graphsvc.analysis.error_extraction import extract_error_line
from graphsvc.analysis.file_reads import list_command_read_paths, list_relative_paths
from graphsvc.analysis.outcomes import infer_command_outcomes
from graphsvc.analysis.projects.workspace_paths import Workspace, resolve_directory
from graphsvc.analysis.shell.detection import detect_call_shell
from graphsvc.analysis.shell.package_options import list_package_directories
from graphsvc.analysis.shell.splitting import split_line
from graphsvc.analysis.shell.wrappers import get_directory_option
from graphsvc.domain.display import remove_graphsvc_output
from graphsvc.domain.episodes import AnalyzedTurn
from graphsvc.domain.session_identity import get_call_keys, get_turn_key
from graphsvc.domain.sessions import Call, Outcome, Session, Turn
from graphsvc.domain.steps import Step, StepKind

# Time beyond these limits is assumed to be idle: waiting for a user, a permission prompt or a suspended machine.
MAX_DELIBERATION_SECONDS = 180.0
MAX_CALL_SECONDS = 600.0
MAX_ARGUMENT_LENGTH = 300
EXCERPT_EDGE_LENGTH = 200

_KIND_PRIORITY = {kind: priority for priority, kind in enumerate(StepKind)}
_KINDS_WITH_EXCERPT = (StepKind.EXECUTE, StepKind.READ_REMOTE)


def analyze_turn(session: Session, turn: Turn, workspace: Workspace) -> AnalyzedTurn:
    """Build the steps of `turn`. A call's time and cost go to its main step: the first of the highest kind."""
    steps: list[Step] = []
    busy_until = turn.started_at
    requests = price_requests(session, turn)
    call_dollars = compute_call_dollars(requests)
    for call_index, call in enumerate(turn.calls):
        if call.command:
            call = replace(call, shell=detect_call_shell(call, session.agent, session.cwd or ""))
        call_steps = [
            _attach_references(step, call.cwd, workspace) for step in analyze_call(call_index, call, workspace)
        ]
        if call_steps:
            main_index = max(range(len(call_steps)), key=lambda index: _KIND_PRIORITY[call_steps[index].kind])
            deliberation_seconds, execution_seconds = _measure_call(call, busy_until)
            call_steps[main_index] = replace(
                call_steps[main_index],
                deliberation_seconds=deliberation_seconds,
                execution_seconds=execution_seconds,
                tokens=call.tokens,
                dollars=call_dollars.get(call_index, 0.0),
                unpriced_tokens=0 if call_index in call_dollars else call.tokens,
            )
            steps += call_steps
        busy_until = max(filter(None, (busy_until, call.started_at, call.ended_at)), default=None)
    return AnalyzedTurn(
        turn_id=turn.id,
        prompt=remove_graphsvc_output(turn.prompt),
        speaker=turn.speaker,
        reply=remove_graphsvc_output(turn.reply),
        steps=tuple(steps),
        skills=turn.skills,
        interrupted=turn.interrupted,
        tokens=turn.tokens,
        started_at=turn.started_at or session.started_at,
        turn_key=get_turn_key(session, turn),
        call_keys=get_call_keys(session, turn),
        feedback=tuple(remove_graphsvc_output(call.feedback) for call in turn.calls if call.feedback),
        requests=requests,
        instructions=tuple(replace(file, commands=()) for file in turn.instructions if file.lines),
    )


def analyze_call(call_index: int, call: Call, workspace: Workspace) -> list[Step]:
    """Return the steps of `call`, with their diagnostics. Shell steps lack what `_attach_references` adds."""
    if call.command:
        return attach_diagnostics(call, _build_shell_steps(call_index, call, workspace), workspace)
    return attach_diagnostics(call, [_build_tool_step(call_index, call, workspace)], workspace)


def _attach_references(step: Step, cwd: str | None, workspace: Workspace) -> Step:
    """Add the packages, files and entities of a shell step. Hooks skip this, because only mining reads them."""
    if not (command := step.command):
        return step
    return replace(
        step,
        entity_accesses=step.entity_accesses
        if step.kind is StepKind.EDIT
        else get_command_accesses(step.action, step.kind, command, workspace, cwd),
        package_directory=resolve_directory(
            workspace, cwd or "", command.directory, *list_package_directories(command)
        ),
        read_paths=list_command_read_paths(command, workspace, cwd) if step.kind is StepKind.READ_LOCAL else (),
    )


def _measure_call(call: Call, busy_until: float | None) -> tuple[float, float]:
    """Return the seconds spent deciding on `call` and executing it.

    `busy_until` is the time at which all earlier calls had ended, so that concurrent calls are not counted twice.
    """
    if call.started_at is None:
        return 0.0, 0.0
    busy_until = busy_until or call.started_at
    deliberation_seconds = min(max(call.started_at - busy_until, 0.0), MAX_DELIBERATION_SECONDS)
    if (
        call.ended_at is None
        or call.outcome is Outcome.REJECTED
        or normalize_tool_name(call.tool).endswith(tuple(USER_INPUT_TOOLS))
    ):
        return deliberation_seconds, 0.0
    return deliberation_seconds, min(max(call.ended_at - max(call.started_at, busy_until), 0.0), MAX_CALL_SECONDS)


def _build_shell_steps(call_index: int, call: Call, workspace: Workspace) -> list[Step]:
    """Return one step for each command of `call.command`, except those that an earlier failure skipped."""
    commands = split_line(call.command or "", call.shell)
    excerpt = _get_output_excerpt(call.output)
    classifications = [classify_command(command) for command in commands]
    results = infer_command_outcomes(
        replace(call, output=remove_graphsvc_output(call.output)), commands, [kind for _, kind in classifications]
    )
    return [
        Step(
            action,
            kind,
            result.outcome,
            call_index,
            command.text,
            command,
            error=result.error,
            error_kind=result.error_kind,
            error_output=call.output if result.error else "",
            output_excerpt=excerpt if kind in _KINDS_WITH_EXCERPT else "",
            entity_accesses=get_command_accesses(action, kind, command, workspace, call.cwd)
            if kind is StepKind.EDIT
            else (),
            started_at=call.started_at,
            directory=resolve_directory(
                workspace, call.cwd or "", command.directory, get_directory_option(command.words)
            ),
        )
        for command, (action, kind), result in zip(commands, classifications, results, strict=True)
        if result.outcome
    ]


def _build_tool_step(call_index: int, call: Call, workspace: Workspace) -> Step:
    action, kind = classify_tool(call.tool)
    arguments: tuple[tuple[str, str], ...] = ()
    if kind is not StepKind.NO_OP:
        arguments = tuple((name, _format_argument(value)) for name, value in call.arguments.items())
    file_accesses = get_file_accesses(call.paths, kind, workspace, call.cwd)
    return Step(
        action,
        kind,
        call.outcome,
        call_index,
        " ".join([action, *call.paths, *(f"{name}={value}" for name, value in arguments)]),
        arguments=arguments,
        error=extract_error_line(call.output).text if call.outcome is Outcome.FAILED else "",
        output_excerpt=_get_output_excerpt(call.output) if kind in _KINDS_WITH_EXCERPT else "",
        entity_accesses=file_accesses + get_tool_accesses(action, kind, arguments),
        started_at=call.started_at,
        read_paths=list_relative_paths(call.paths, workspace, call.cwd) if kind is StepKind.READ_LOCAL else (),
    )


def _get_output_excerpt(output: str) -> str:
    if len(output) <= 2 * EXCERPT_EDGE_LENGTH:
        return output
    return f"{output[:EXCERPT_EDGE_LENGTH]}\n{output[-EXCERPT_EDGE_LENGTH:]}"


def _format_argument(value: object) -> str:
    return (value if isinstance(value, str) else json.encode(value).decode())[:MAX_ARGUMENT_LENGTH]
