"""Generates the part of a script that parses and validates the caller's arguments."""

import re
from collections.abc import Container, Iterator, Sequence

from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.domain.warnings import sanitize_log_text
from graphsvc.safety.dangerous_commands import can_execute_arguments
from graphsvc.skills.compiler.invocations import DIRECTORY, OPERANDS
from graphsvc.skills.compiler.parameters import list_parameters
from graphsvc.skills.compiler.shell_rendering import (
    format_step,
    get_variable,
    quote_text,
    render_reference,
    render_word,
)
from graphsvc.skills.compiler.templates import Placeholder, StepTemplate

_PLAIN_WORD = re.compile(r"[\w.+-]+", re.ASCII)


def generate_parser(title: str, steps: Sequence[StepTemplate]) -> Iterator[str]:
    """A single-valued default is set before parsing, so that an empty value can drop an optional argument."""
    parameters = list_parameters(steps)
    defaults = {
        placeholder.name: _render_default(argument.default)
        for step in steps
        for argument, placeholder in step.placeholders
        if argument.default
    }
    replaced_toggles = {step.toggle: step.replaces for step in steps if any(o.toggle == step.replaces for o in steps)}
    usage = [sanitize_log_text(title), "", "  --dry-run  print the commands and run none"]
    cases = []
    yield "dry_run=''"
    for parameter in parameters:
        name, variable = parameter.name, get_variable(parameter.name)
        notes = [parameter.description, *["required"] * parameter.required, *["may be repeated"] * parameter.is_list]
        usage.append(f"  --{name}{'' if parameter.is_switch else ' VALUE'}  {sanitize_log_text('; '.join(notes))}")
        yield f"{variable}=" + ("()" if parameter.is_list else defaults.get(name, "''"))
        if parameter.is_switch:
            action = "; ".join(f"{get_variable(toggle)}=1" for toggle in (name, replaced_toggles.get(name)) if toggle)
        else:
            assignment = variable + ('+=("$2")' if parameter.is_list else "=$2")
            action = f'[ "$#" -gt 1 ] || fail "$1 needs a value."; {assignment}; shift'
        cases.append(f"    --{name}) {action} ;;")
    yield 'while [ "$#" -gt 0 ]; do\n  case $1 in'
    yield "    -h | --help)\n      printf '%s\\n' " + " \\\n        ".join(map(quote_text, usage)) + "\n      exit 0 ;;"
    yield from ("    --dry-run) dry_run=1 ;;", *cases)
    yield '    *) fail "Unknown argument: $1. See --help." ;;\n  esac\n  shift\ndone'
    for name in (parameter.name for parameter in parameters if parameter.is_list and parameter.name in defaults):
        yield f"{render_is_given(name, is_list=True)} || {get_variable(name)}=({defaults[name]})"


def generate_validation(step: StepTemplate, deferred_names: Container[str]) -> list[str]:
    """Return the lines that validate the parameters of `step`. Those in `deferred_names` may be empty at first."""
    lines, command = [], format_step(step, is_complete=True)
    for argument, placeholder in step.placeholders:
        name, reference = placeholder.name, render_reference(placeholder, is_list=argument.is_list)
        if not argument.is_optional and name not in deferred_names:
            message = quote_text(f"--{name} is required. See --help.")
            lines.append(f"{render_is_given(name, is_list=argument.is_list)} || fail {message}")
        is_operand = argument.key in (OPERANDS, DIRECTORY) or argument.key.is_head
        if is_operand and not placeholder.prefix and not any(value[:1] == "-" for value in placeholder.list_values()):
            lines.append(f"require_operand {name} {reference}")
        if _needs_plain_word(command, placeholder):
            lines.append(f"require_plain_word {name} {reference}")
    if step.requires_an_argument:
        choices = {item.name: argument for argument, item in step.placeholders if argument.is_omitted_by_default}
        message = quote_text(f"{step.label} needs {' or '.join(f'--{name}' for name in choices)}.")
        tests = (render_is_given(name, is_list=argument.is_list) for name, argument in choices.items())
        lines.append(" || ".join([*tests, f"fail {message}"]))
    return list(dict.fromkeys(lines))


def render_is_given(name: str, *, is_list: bool = False) -> str:
    return f'[ "${{#{get_variable(name)}[@]}}" -gt 0 ]' if is_list else f'[ -n "${get_variable(name)}" ]'


def _render_default(value: str) -> str:
    """ShellCheck reports an unquoted word after `=`, which looks like a command."""
    return f"'{value}'" if quote_text(value) == value else render_word((value,))


def _needs_plain_word(command: str, placeholder: Placeholder) -> bool:
    """Return whether the value always was a plain word, and could otherwise inject code or escape a deleted path."""
    values = placeholder.list_values()
    is_sensitive = can_execute_arguments(command) or ("/" in placeholder.prefix and is_dangerous(command))
    return is_sensitive and bool(values) and all(map(_PLAIN_WORD.fullmatch, values))
