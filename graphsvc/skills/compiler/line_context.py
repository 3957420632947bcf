"""Parses the steps of runs in the context of their shell lines, and finds what a script could not reproduce."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile

from msgspec.structs import replace

from graphsvc.analysis.shell.splitting import UNKNOWN_TEXT
from graphsvc.domain.steps import Command, ControlFlow, Step, StepKind
from graphsvc.skills.compiler.alignment import FILE_NAME
from graphsvc.skills.compiler.expansions import is_literal
from graphsvc.skills.compiler.invocations import INPUT_TEXT, OUTPUT_FILE, Invocation, find_switches, parse_invocation
from graphsvc.skills.compiler.runs import Run
from graphsvc.skills.compiler.templates import StepId

_CONTROL_FLOW_PHRASES = {
    ControlFlow.FALLBACK: "ran only if the command before it failed",
    ControlFlow.CONDITION: "was part of a condition",
    ControlFlow.LOOP: "ran in a loop",
    ControlFlow.BACKGROUND: "ran in the background",
}
_BRACE_EXPANSION = re.compile(r"\{[^{}\s]{0,100}(?:,|\.\.)[^{}\s]{0,100}\}")
_JOB_REFERENCE = re.compile(r"%\d*|\$!")


def find_pipe_source(run: Run, step_id: StepId) -> Step | None:
    """Return the step whose output is piped into the step `step_id` of `run`."""
    step = run.occurrences[step_id].step
    return _split_line(run, step)[0][-1] if step.command and step.command.operator == "|" else None


def parse_step(runs: Mapping[int, Run], step_id: StepId, *, is_piped: bool, feeds_pipe: bool) -> dict[int, Invocation]:
    """Parse the step `step_id` of each of `runs`. `is_piped` and `feeds_pipe` say which pipes the script keeps."""
    steps = {index: run.occurrences[step_id].step for index, run in runs.items()}
    switches = find_switches(steps.values())

    def parse_run(index: int, *, is_positional: bool) -> Invocation:
        source = None if is_piped else find_pipe_source(runs[index], step_id)
        return parse_invocation(steps[index], switches, source.command if source else None, is_positional=is_positional)

    invocations = {index: parse_run(index, is_positional=False) for index in runs}
    if 2 * sum(invocation.has_interleaved_options for invocation in invocations.values()) > len(runs):
        invocations = {index: parse_run(index, is_positional=True) for index in runs}
    return {index: _add_context(item, runs[index], feeds_pipe=feeds_pipe) for index, item in invocations.items()}


def _split_line(run: Run, step: Step) -> tuple[list[Step], list[Step]]:
    """Return the steps of the same call before and after `step`."""
    line = [other for other in run.trace.episode.steps if other.call_index == step.call_index]
    index = next(index for index, other in enumerate(line) if other is step)
    return line[:index], line[index + 1 :]


def _add_context(invocation: Invocation, run: Run, *, feeds_pipe: bool) -> Invocation:
    """Drop a redirection to a temporary log, and the output lines that other commands of the call may have printed."""
    step, arguments = invocation.step, dict(invocation.arguments)
    before, after = _split_line(run, step)
    others = [other for other in (*before, *after) if other.command and other.command.operator not in ("|", "$")]
    echoed = tuple(
        text
        for other in others
        if other.command and other.action in ("echo", "printf")
        if (text := re.split(r"[$\\]", " ".join(other.command.words[1:]))[0].strip())
    )
    lines = () if any(other.kind is StepKind.READ_LOCAL for other in others) else step.output_excerpt.split("\n")
    if OUTPUT_FILE in arguments and _is_temporary_log(arguments[OUTPUT_FILE][0], step, run):
        del arguments[OUTPUT_FILE]
    return replace(
        invocation,
        arguments=arguments,
        root_id=run.trace.episode.root_id,
        output="\n".join(line for line in lines if not line.startswith(echoed)),
        unsupported_construct=_find_construct(invocation, before, () if feeds_pipe else after, run),
    )


def _find_construct(invocation: Invocation, before: Sequence[Step], after: Sequence[Step], run: Run) -> str:
    if not (command := invocation.step.command):
        return ""
    if command.control_flow or any(map(_JOB_REFERENCE.fullmatch, command.words)):
        return _CONTROL_FLOW_PHRASES[command.control_flow or ControlFlow.BACKGROUND]
    readers = takewhile(lambda step: step.command and step.command.operator == "|", after)
    has_unknown_input = command.operator == "|" and invocation.arguments.get(INPUT_TEXT) == (UNKNOWN_TEXT,)
    if has_unknown_input or any(_is_output_consumer(reader, run) for reader in readers):
        return "was part of a pipeline"
    has_braces = any(_BRACE_EXPANSION.search(word) and word in command.text.split() for word in command.words)
    if has_braces or any(map(_is_unsupported_glob, command.globs)):
        return "named its files by a pattern"
    if any(f"'{word}'" in command.text or f'"{word}"' in command.text for word in _list_repeated_expansions(command)):
        return "had one word both quoted and unquoted"
    results = [f"$({step.text})" for step in before if step.kind is StepKind.EXECUTE]
    values = [value for values in invocation.arguments.values() for value in values]
    embeds_result = any(result in value != result for result in results for value in values)
    if embeds_result or invocation.step.action == "eval" or any(value[:2] in ("<(", ">(") for value in values):
        return "used what another command printed"
    return "depended on the order of its options" if invocation.has_interleaved_options else ""


def _list_repeated_expansions(command: Command) -> list[str]:
    expansions = (word for word in command.words if word in command.globs or word.startswith("~"))
    return [word for word, count in Counter(expansions).items() if count > 1]


def _is_output_consumer(reader: Step, run: Run) -> bool:
    """Return False for a filter such as `head`, which only changed what the agent saw."""
    if reader.action == "tee" and reader.command:
        return not _is_temporary_log(reader.command.words[-1], reader, run)
    return reader.is_procedure_step or reader.kind is StepKind.EDIT


def _is_temporary_log(path: str, writer: Step, run: Run) -> bool:
    """Return whether `path` is a temporary file that no other step of `run` uses."""
    others = (step for step in run.trace.span if step.is_procedure_step and step is not writer)
    is_used = any(path in step.text or (step.command and path == step.command.input_file) for step in others)
    return not is_literal(path) and "$" not in path and not is_used


def _is_unsupported_glob(word: str) -> bool:
    """The `?` of a URL and the brackets of a package's extras were not meant as patterns."""
    return ("?" in word and "=" not in word) or ("[" in word and "/" in word and bool(FILE_NAME.search(word)))
