"""Names the placeholders of a procedure, and describes them as the parameters of its script."""

import re
from collections.abc import Sequence

from graphsvc.analysis.lookup_tables import get_mapping
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.safety import REDACTION_MARKER, contains_random_value
from graphsvc.safety.injection import is_injection
from graphsvc.skills.compiler.action_types import BRANCH_SUFFIX, is_check
from graphsvc.skills.compiler.alignment import FILE_NAME, VERSION
from graphsvc.skills.compiler.captures import collect_captures, collect_prompted_names
from graphsvc.skills.compiler.expansions import SECRET_SOURCE, remove_markers
from graphsvc.skills.compiler.invocations import CONTEXT_KEYS, OPERANDS, TRAILING_OPERANDS
from graphsvc.skills.compiler.templates import Argument, Placeholder, StepTemplate
from graphsvc.skills.models import Parameter

MAX_EXAMPLES, MAX_EXAMPLE_LENGTH = 3, 120
MIN_EQUAL_SHARE = 0.9
"""Two placeholders are one parameter if they are equal in this share of the runs that have both."""
BUILT_IN_OPTIONS = {"help", "dry-run"}

_KNOWN_NAMES = {"-c": "command"} | get_mapping("shell", "parameter_names")
_SECRET_VARIABLE = re.compile(r"(?i)\$[({]?[^)}]{0,60}?(?:token|secret|pass|key|auth|cred|_url|_uri|dsn)")


def build_slug(text: str, max_length: int) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:max_length].strip("-")


def assign_parameter_names(steps: Sequence[StepTemplate]) -> None:
    """Set the `name` of every placeholder of `steps`."""
    named: list[tuple[Argument, Placeholder]] = []
    used_names = {
        *BUILT_IN_OPTIONS,
        *(step.toggle.partition("-")[2] for step in steps if step.toggle != "without-branch"),
    }
    for step in steps:
        for argument, placeholder in step.placeholders:
            if equal := next((pair[1] for pair in named if _is_same_parameter(pair, (argument, placeholder))), None):
                placeholder.name = equal.name
            else:
                name = _make_unique(_propose_name(step, argument, placeholder), step, used_names)
                used_names.add(name)
                placeholder.name = f"without-{name}" if argument.is_enabled_switch else name
            named.append((argument, placeholder))


def list_parameters(steps: Sequence[StepTemplate]) -> tuple[Parameter, ...]:
    """Return the options of a script that runs `steps`: its parameters, and then the toggles of optional steps."""
    parameters: dict[str, Parameter] = {}
    notes = dict.fromkeys(collect_prompted_names(steps), "asked for when it is needed, if not given")
    notes |= dict.fromkeys(collect_captures(steps), "taken from an earlier step if not given")
    for step in steps:
        for argument, placeholder in step.placeholders:
            name = placeholder.name
            is_required = not (step.toggle or argument.is_optional or argument.default or name in notes)
            if name not in parameters or (is_required and not parameters[name].required):
                description = "; ".join(filter(None, (_describe(step, argument, placeholder), notes.get(name))))
                examples = _list_examples(placeholder)
                parameters[name] = Parameter(
                    name, description, is_required, argument.is_list, argument.key.is_switch, examples
                )
    for step in (step for step in steps if step.toggle):
        labels = " and ".join(other.label for other in steps if other.toggle == step.toggle)
        effect = "leave out" if step.is_default else "instead run" if step.replaces else "also run"
        parameters[step.toggle] = Parameter(step.toggle, f"{effect} {labels}", False, is_switch=True)
    return tuple(parameters.values())


def get_source_expression(placeholder: Placeholder) -> str:
    """Return the variable or command substitution that every run gave for `placeholder`, or an empty string."""
    text, *others = {" ".join(values) for values in placeholder.values.values()}
    is_servable = len(text) <= MAX_EXAMPLE_LENGTH and "\n" not in text and REDACTION_MARKER not in text
    if others or "$" not in text or not is_servable or is_injection(text) or contains_random_value(text):
        return ""
    return remove_markers(text) if len(placeholder.values) >= MIN_SESSIONS else ""


def is_secret(placeholder: Placeholder) -> bool:
    values = set(placeholder.list_values())
    is_random_constant = len(values) == 1 and any(map(contains_random_value, values))
    return is_random_constant or any(REDACTION_MARKER in value or _SECRET_VARIABLE.search(value) for value in values)


def _is_same_parameter(first: tuple[Argument, Placeholder], second: tuple[Argument, Placeholder]) -> bool:
    (argument, placeholder), (other_argument, other) = first, second
    # An optional option that shared a required parameter could never be left out.
    optional = [item for item in (argument, other_argument) if item.is_optional]
    if (argument.is_list, argument.default) != (other_argument.is_list, other_argument.default) or (
        len(optional) == 1 and optional[0].key != OPERANDS
    ):
        return False
    shared = placeholder.values.keys() & other.values.keys()
    equal = [" ".join(other.values[run]) for run in shared if placeholder.values[run] == other.values[run] != ()]
    # Equal redaction markers can stand for different secrets, unless they were read from one variable.
    equal = [value for value in equal if REDACTION_MARKER not in value.replace(SECRET_SOURCE, "")]
    is_frequent = len(equal) >= max(MIN_SESSIONS, MIN_EQUAL_SHARE * len(shared))
    return is_frequent and (len(set(equal)) > 1 or len(equal[0]) > 3 or "$" in equal[0])


def _propose_name(step: StepTemplate, argument: Argument, placeholder: Placeholder) -> str:
    option, separator = argument.key
    values, label_words = placeholder.list_values(), step.label.removesuffix(BRANCH_SUFFIX).split()
    if values and (placeholder.prefix or not option) and all(map(VERSION.fullmatch, values)):
        return "version"
    if prefix_words := re.findall("[A-Za-z][A-Za-z_]+", placeholder.prefix):
        return str(prefix_words[-1].removesuffix("s") if placeholder.prefix.endswith("/") else prefix_words[-1])
    if argument.key in CONTEXT_KEYS:
        return separator
    if argument.key == TRAILING_OPERANDS:
        return "arguments"
    if argument.key.is_head:
        previous = next(filter(None, reversed(step.head[: int(separator)])), "")
        return previous if len(previous) > 2 and previous[0] == "-" else f"{label_words[-1]}-target"
    if option:
        keys = (f"{' '.join(label_words)} {option}", f"{label_words[0]} {option}", option)
        known_name = next(filter(None, map(_KNOWN_NAMES.get, keys)), "")
        return separator.strip(" =:") or known_name or (option if len(option) > 2 else f"{label_words[-1]}{option}")
    if step.label in _KNOWN_NAMES:
        return _KNOWN_NAMES[step.label]
    if 2 * sum(map(str.isdigit, values)) > len(values):
        return label_words[-2] if len(label_words) > 2 else "number"
    plural = "s" * argument.is_list
    is_path = 2 * sum(bool(FILE_NAME.search(value)) for value in values) > len(values)
    return f"path{plural}" if is_path and not is_check(step.label) else f"{label_words[-1]}-target{plural}"


def _make_unique(proposed: str, step: StepTemplate, used_names: set[str]) -> str:
    name = re.sub("^with(?:out)?-", "", build_slug(proposed, 30)) or "value"
    numbered = (f"{name}-{number}" for number in range(2, len(used_names) + 3))
    choices = (name, build_slug(f"{step.label.split()[-1][:20]} {name}", 50), *numbered)
    return next(choice for choice in choices if choice not in used_names and not re.match("with(?:out)?-", choice))


def _describe(step: StepTemplate, argument: Argument, placeholder: Placeholder) -> str:
    option, separator = argument.key
    if argument.key.is_switch:
        return f"{'leave out' if argument.is_usual else 'add'} {option} in {step.label}"
    if argument.key in CONTEXT_KEYS:
        return f"the {separator.replace('-', ' ')} of {step.label}"
    notes = [f"for {step.label} {option}".strip(" -")]
    if expression := get_source_expression(placeholder):
        notes.append(f"the runs gave {expression}")
    if argument.default:
        can_be_empty = argument.is_optional and not argument.is_list
        notes.append(f"default {remove_markers(argument.default)}" + ", which an empty value drops" * can_be_empty)
    return "; ".join(notes)


def _list_examples(placeholder: Placeholder) -> tuple[str, ...]:
    values = (" ".join(remove_markers(" ".join(values)).split()) for values in reversed(placeholder.values.values()))
    examples = dict.fromkeys(
        value[:MAX_EXAMPLE_LENGTH] for value in values if value and not contains_random_value(value)
    )
    return tuple(example for example in list(examples)[:MAX_EXAMPLES] if not is_injection(example))
