"""Generates a Bash script from steps. It includes only the functions of `runtime.sh` that it calls."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import takewhile

from graphsvc.domain.warnings import sanitize_log_text
from graphsvc.skills.compiler.argument_parsing import generate_parser, generate_validation, render_is_given
from graphsvc.skills.compiler.captures import CAPTURED_VALUE, collect_captures, collect_prompted_names
from graphsvc.skills.compiler.invocations import CONTEXT_KEYS, OPERANDS, TRAILING_OPERANDS
from graphsvc.skills.compiler.parameters import is_secret
from graphsvc.skills.compiler.procedures import SuccessMessage
from graphsvc.skills.compiler.shell_rendering import get_variable, quote_text, render_argument, render_reference
from graphsvc.skills.compiler.templates import Argument, Capture, StepTemplate

_RUNTIME, *_SECTIONS = files(__package__).joinpath("runtime.sh").read_text(encoding="utf-8").split("#: ")
_FUNCTIONS = dict(section.split("\n", 1) for section in _SECTIONS)
_CONTEXT_FUNCTIONS = ("run_in_directory", "write_output", "append_output", "read_input", "pass_text")
# Text from logs is single-quoted on purpose, so that `$`, `~` and backticks in it stay literal.
_DISABLED_CHECKS = "SC2016,SC1003,SC1112,SC2088,SC2035"


def generate_script(
    title: str, steps: Sequence[StepTemplate], message: SuccessMessage | None, notices: Sequence[str]
) -> str:
    """The script validates all arguments, prints `notices`, runs `steps`, and fails unless `message` was printed."""
    message = message if message and message.sources <= {step.id for step in steps} else None
    captures = collect_captures(steps)
    deferred_names = captures.keys() | collect_prompted_names(steps)
    validations = (tuple(_apply_toggle(step, generate_validation(step, deferred_names))) for step in steps)
    lines = [line for block in dict.fromkeys(validations) for line in block]
    lines += (f"printf '%s\\n' {quote_text(sanitize_log_text(notice))} >&2" for notice in notices)
    lines += ["verified=''"] if message else []
    for step, next_step in zip(steps, [*steps[1:], None], strict=True):
        feeds_pipe = bool(next_step and next_step.is_piped)
        readers = [] if feeds_pipe or step.loads_environment else list(_generate_readers(step, captures, message))
        runner = "defer_step" if feeds_pipe else "capture_step" if readers else "step"
        lines += _apply_toggle(
            step, [*_prepare_values(step, deferred_names), *_generate_command(step, runner), *readers]
        )
    if message:
        error = quote_text(f"Not verified: no step printed: {message.text}")
        lines.append(f'[ -n "$dry_run" ] || [ -n "$verified" ] || fail {error} 1')
    body = "\n".join([*generate_parser(title, steps), "", *lines, """[ -n "$dry_run" ] || echo 'Done.' >&2\n"""])
    functions = [source for name, source in _FUNCTIONS.items() if re.search(rf"\b{name} ", body)]
    header = f"#!/usr/bin/env bash\n# Skill: {sanitize_log_text(title)}\n# shellcheck disable={_DISABLED_CHECKS}\n"
    return "\n".join([header + _RUNTIME, *functions, body])


def _prepare_values(step: StepTemplate, deferred_names: set[str]) -> Iterator[str]:
    """Prompt for the deferred values that no earlier step printed, and register the secret ones."""
    for name in dict.fromkeys(item.name for _, item in step.placeholders if item.name in deferred_names):
        yield f"{render_is_given(name)} || {{ prompt_value {name}; {get_variable(name)}=$answer; }}"
        yield f'require_operand {name} "${get_variable(name)}"'
    for argument, placeholder in step.placeholders:
        if is_secret(placeholder):
            yield f"secrets+=({render_reference(placeholder, is_list=argument.is_list)})"


def _generate_readers(
    step: StepTemplate, captures: Mapping[str, Sequence[Capture]], message: SuccessMessage | None
) -> Iterator[str]:
    """Yield the lines that read `$output` after `step`."""
    for name, capture in ((key, item) for key, items in captures.items() for item in items if item.source == step.id):
        if capture.prefix:
            yield f"prefix={quote_text(capture.prefix)}"
        pattern = f'"$prefix"({CAPTURED_VALUE})' if capture.prefix else f"^({CAPTURED_VALUE})$"
        variable = get_variable(name)
        yield f'if [ -z "${variable}" ] && [[ $output =~ {pattern} ]]; then {variable}=${{BASH_REMATCH[1]}}; fi'
    if message and step.id in message.sources:
        yield f"case $output in *{quote_text(message.text)}*) verified=1 ;; esac"


def _generate_command(step: StepTemplate, runner: str) -> list[str]:
    """From the first argument that is optional or repeats its option, the words are collected in an array."""
    by_key = {argument.key: argument for argument in step.arguments}
    context = zip(CONTEXT_KEYS, _CONTEXT_FUNCTIONS, strict=True)
    words = [f"{function} {render_argument(by_key[key])}" for key, function in context if key in by_key]
    words += ["read_pipe"] if step.is_piped else []
    arguments = [argument for argument in step.arguments if argument.key not in CONTEXT_KEYS]
    if "=" in render_argument(arguments[0]):
        words.append("env")
    fixed = list(takewhile(_is_fixed, arguments))
    command = " ".join([*words, *map(render_argument, fixed)])
    suffix = " || true" if step.ignores_failure else ""
    if len(fixed) == len(arguments):
        return [f"{runner} {command}{suffix}"]
    return [f"line=({command})", *map(_generate_append, arguments[len(fixed) :]), f'{runner} "${{line[@]}}"{suffix}']


def _is_fixed(argument: Argument) -> bool:
    return not argument.is_optional and not _is_repeated_option(argument)


def _is_repeated_option(argument: Argument) -> bool:
    return argument.is_list and argument.key not in (OPERANDS, TRAILING_OPERANDS)


def _generate_append(argument: Argument) -> str:
    append = f"line+=({render_argument(argument)})"
    if not argument.parameter or _is_fixed(argument):
        return append
    if _is_repeated_option(argument):
        values = render_reference(argument.parameter, is_list=True)
        return f"for value in {values}; do line+=({render_argument(argument, '"$value"')}); done"
    condition = render_is_given(argument.parameter.name, is_list=argument.is_list)
    return f"if {'! ' * argument.is_enabled_switch}{condition}; then {append}; fi"


def _apply_toggle(step: StepTemplate, lines: list[str]) -> list[str]:
    if not (step.toggle and lines):
        return lines
    condition = f'[ -{"z" if step.is_default else "n"} "${get_variable(step.toggle)}" ]'
    return [f"if {condition}; then", *(f"  {line}" for line in lines), "fi"]
