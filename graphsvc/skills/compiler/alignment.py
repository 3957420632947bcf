"""Aligns the invocations of one step. What is the same in all is literal, and what differs is a placeholder."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping

from msgspec.structs import replace

from graphsvc.analysis.lookup_tables import get_phrases, get_word_set
from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.domain.shells import Shell
from graphsvc.domain.steps import StepKind
from graphsvc.recurrence.action_classes import is_version_control
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.skills.compiler.action_types import (
    ACTION_TABLES,
    BRANCH_SUFFIX,
    is_check,
    matches_table,
)
from graphsvc.skills.compiler.expansions import STAR, is_literal
from graphsvc.skills.compiler.invocations import CONTEXT_KEYS, DIRECTORY, OPERANDS, TRAILING_OPERANDS, Invocation, Key
from graphsvc.skills.compiler.templates import Argument, Placeholder, StepTemplate, Word

MAX_EXTRA_OPTIONS = 2
"""The most options that a step offers besides those of its most common form."""
MIN_OPTION_SHARE = 0.1
MIN_DEFAULT_SHARE = 1 / 3
MAX_FIXED_OPERANDS, MAX_WORD_PLACEHOLDERS = 3, 4

VERSION = re.compile(r"(\d+(?:\.\d+)+)")
FILE_NAME = re.compile(r"\.[A-Za-z]\w{0,4}$|^\.")
_NUMBER = re.compile(r"(?<![\w.-])(\d{2,}|[0-9a-f]{40})(?![\w.-])")
_VARIABLE_PARTS = (_NUMBER, VERSION, re.compile(r"(?s)(?<=\w=)(.+)"), re.compile(r"([^/]+)"))
_IDENTIFIER = re.compile(
    r"(?<![\w.-])(?:\d{6,}|[0-9a-f]{40}|[A-Z]{2,}-\d{2,}|20\d\d-\d\d-\d\d)(?![\w.])|[/#]\d{2,}(?:/|$)"
)
_WHOLE_PROJECT_OPERANDS = get_word_set("shell", "whole_project_operands")
_VARIADIC_ACTIONS = get_phrases("shell", "variadic_actions")
_READ_KINDS = (StepKind.READ_LOCAL, StepKind.READ_REMOTE)
_NEXT_DIGIT = str.maketrans("0123456789", "1234567890")

type Invocations = Mapping[int, Invocation]
"""The invocations of one step, by run index."""


def align_step(step: StepTemplate, invocations: Invocations) -> StepTemplate | None:
    """Return `step` with its arguments, or None if no two root sessions ran it as the same program."""
    invocations = {index: item for index, item in invocations.items() if all(map(is_literal, filter(None, item.head)))}
    head = _find_most_common(invocations, lambda invocation: invocation.head)
    invocations = {index: invocation for index, invocation in invocations.items() if invocation.head == head}
    if 2 * count_sessions(_filter_by_key(invocations, DIRECTORY)) >= count_sessions(invocations):
        # A step that usually ran elsewhere must never default to the root of the checkout.
        invocations = {
            i: replace(item, arguments={DIRECTORY: (".",)} | item.arguments) for i, item in invocations.items()
        }
    usual_keys, invocations = _select_usual_form(step.label, invocations)
    if count_sessions(invocations) < MIN_SESSIONS:
        return None
    is_read_only = all(item.step.kind in _READ_KINDS for item in invocations.values())
    step = replace(
        step,
        head=head or (),
        shell=_find_most_common(invocations, _get_shell) or Shell.POSIX,
        is_read_only=is_read_only,
    )
    arguments = [_align_argument(step, key, invocations, is_usual=True) for key in usual_keys]
    arguments += [
        _align_argument(step, key, invocations, is_usual=False) for key in _select_extra_keys(arguments, invocations)
    ]
    arguments.sort(key=lambda argument: _get_position(argument.key, invocations))
    omitted_keys = {argument.key for argument in arguments if argument.is_omitted_by_default} - {DIRECTORY}
    requires_an_argument = not any(omitted_keys.isdisjoint(item.arguments) for item in invocations.values())
    return replace(step, arguments=tuple(arguments), requires_an_argument=requires_an_argument)


def count_sessions(invocations: Invocations) -> int:
    return len({invocation.root_id for invocation in invocations.values()})


def build_variant_invocation(invocation: Invocation, variable_words: Collection[str] = ()) -> Invocation:
    """Return a synthetic invocation from another session, since one run alone cannot show what varies.

    A value is changed if it has a digit or a space, is a file name, or is in `variable_words`."""

    def replace_value(value: str) -> str:
        if re.search(r"\d", value) and " " not in value:
            return value.translate(_NEXT_DIGIT)
        is_variable = value.casefold() in variable_words or " " in value or FILE_NAME.search(value)
        return f"other{value}" if is_variable else value

    arguments = {
        key: values if key.is_head and values[0] in invocation.head else tuple(map(replace_value, values))
        for key, values in invocation.arguments.items()
    }
    return replace(invocation, arguments=arguments, root_id=f"other {invocation.root_id}")


def _get_shell(invocation: Invocation) -> Shell:
    return invocation.step.command.shell if invocation.step.command else Shell.POSIX


def _is_dangerous(invocation: Invocation) -> bool:
    """Prose is removed first, since a description may mention deleting something."""
    text = invocation.step.text
    for key, values in invocation.arguments.items():
        if key.option in ACTION_TABLES["prose_options"] and values:
            text = text.replace(values[0], "")
    return is_dangerous(text, _get_shell(invocation))


def _filter_by_key(invocations: Invocations, key: Key) -> Invocations:
    return {index: invocation for index, invocation in invocations.items() if key in invocation.arguments}


def _find_most_common[T: Hashable](invocations: Invocations, get_value: Callable[[Invocation], T]) -> T | None:
    """Return the value that the most root sessions have. The latest wins a tie."""
    pairs = dict.fromkeys((get_value(item), item.root_id) for item in reversed(list(invocations.values())))
    return next((value for value, _ in Counter(value for value, _ in pairs).most_common(1)), None)


def _select_usual_form(label: str, invocations: Invocations) -> tuple[list[Key], Invocations]:
    """Return the keys of the most common form, and the invocations that the template may be generalized from.

    A safe step never gains an option from a dangerous invocation. A dangerous step keeps exactly its usual form,
    since any of its options may be what limits its effect."""
    form = _find_most_common(invocations, lambda invocation: frozenset(invocation.arguments)) or frozenset()
    exact = {index: invocation for index, invocation in invocations.items() if invocation.arguments.keys() == form}
    is_risky = any(_is_dangerous(item) for item in exact.values()) or matches_table("high_impact", label)
    selected = exact if is_risky else {i: item for i, item in invocations.items() if not _is_dangerous(item)}
    return sorted(form), selected


def _select_extra_keys(usual_arguments: list[Argument], invocations: Invocations) -> list[Key]:
    """Return other frequent keys. Each must have occurred with all that the step passes by default, so that it cannot
    contradict them as `--file` does `--message`."""
    usual_keys = {argument.key for argument in usual_arguments}
    passed_keys = {argument.key for argument in usual_arguments if not argument.is_omitted_by_default}
    compatible = {index: item for index, item in invocations.items() if item.arguments.keys() >= passed_keys}
    counts = Counter(key for item in compatible.values() for key in item.arguments if key not in usual_keys)
    keys = [
        key
        for key, count in counts.most_common()
        if count >= MIN_OPTION_SHARE * len(invocations)
        and count_sessions(_filter_by_key(compatible, key)) >= MIN_SESSIONS
    ]
    return keys[:MAX_EXTRA_OPTIONS]


def _get_position(key: Key, invocations: Invocations) -> tuple[bool, bool, float]:
    positions = [list(item.arguments).index(key) for item in _filter_by_key(invocations, key).values()]
    return (
        not key.is_head,
        key == TRAILING_OPERANDS,
        int(key.separator) if key.is_head else sum(positions) / len(positions),
    )


def _align_argument(step: StepTemplate, key: Key, invocations: Invocations, *, is_usual: bool) -> Argument:
    present = _filter_by_key(invocations, key)
    values = {index: invocation.arguments[key] for index, invocation in present.items()}
    is_optional = len(present) < len(invocations)
    if key.is_switch:
        return Argument(key, (), Placeholder(values) if is_optional else None, "", is_optional, is_usual=is_usual)
    session_count = count_sessions(present)

    def is_constant(value: str) -> bool:
        return (
            session_count >= MIN_SESSIONS
            and is_literal(value)
            and not _is_run_specific(step, key, value, session_count)
        )

    lengths = {len(run_values) for run_values in values.values()}
    parameter = Placeholder(values)
    is_file_list = key == OPERANDS and all(FILE_NAME.search(value) for value in parameter.list_values())
    if not is_optional and len(lengths) == 1 and not (is_file_list and len(set(values.values())) > 1):
        columns = ({index: run_values[i] for index, run_values in values.items()} for i in range(min(lengths)))
        words = tuple(_align_word(column, is_constant) for column in columns)
        variable_count = sum(len(word) == 1 and isinstance(word[0], Placeholder) for word in words)
        if 1 < len(words) <= MAX_FIXED_OPERANDS or 2 * variable_count < len(words):
            return Argument(key, words)
    is_list = max(lengths) > 1 or (key == OPERANDS and step.label in _VARIADIC_ACTIONS)
    default = _select_default(step, key, present) if is_usual and key not in CONTEXT_KEYS else ""
    return Argument(key, (), parameter, default if is_constant(default) else "", is_optional, is_list, is_usual)


def _is_run_specific(step: StepTemplate, key: Key, value: str, session_count: int) -> bool:
    """Return whether `value` belongs to one piece of work, although `session_count` sessions may have shared it."""
    if _IDENTIFIER.search(value):
        return True
    if key.option.lower().endswith("id") and session_count <= MIN_SESSIONS:
        return True
    if key.is_head or key in CONTEXT_KEYS:
        return False
    if key.option in ACTION_TABLES["prose_options"]:
        return " " in value or key.option != "-m" or is_version_control(step.label)
    if is_version_control(step.label) and (key == OPERANDS or step.label.endswith(BRANCH_SUFFIX) or key.option == "-u"):
        is_file = FILE_NAME.search(value) and session_count > MIN_SESSIONS
        return not (is_file or re.fullmatch(ACTION_TABLES["common_refs"], value))
    is_test_selection = is_check(step.label) and session_count <= MIN_SESSIONS and value not in _WHOLE_PROJECT_OPERANDS
    return key == OPERANDS and step.label != "sleep" and (value.isdigit() or is_test_selection)


def _align_word(values: dict[int, str], is_constant: Callable[[str], bool]) -> Word:
    """If only numbers, a version, an assigned value or path segments differ, the rest of the word stays literal."""
    first = next(iter(values.values()))
    is_same = len(set(values.values())) == 1
    if is_same and is_constant(first):
        return (first,)
    for pattern in _VARIABLE_PARTS[: 3 if is_same else None]:
        parts = {index: pattern.split(value) for index, value in values.items()}
        if len({tuple(run_parts[::2]) for run_parts in parts.values()}) > 1:
            continue
        word: list[str | Placeholder] = [""]
        for position, column in enumerate(zip(*parts.values(), strict=True)):
            if position % 2 == 0 or (len(set(column)) == 1 and not is_same and not _NUMBER.fullmatch(column[0])):
                word[-1] = f"{word[-1]}{column[0]}"
            else:
                word += [Placeholder(dict(zip(parts, zip(column), strict=True)), str(word[-1])), ""]
        literals = [part for part in word if isinstance(part, str) and part.strip("/")]
        is_template = literals and all(is_literal(part) and " " not in part.strip() for part in literals if is_same)
        if is_template and all(map(is_literal, literals)) and 1 < len(word) <= 2 * MAX_WORD_PLACEHOLDERS + 1:
            return tuple(part for part in word if part)
    return (Placeholder({index: (value,) for index, value in values.items()}),)


def _select_default(step: StepTemplate, key: Key, invocations: Invocations) -> str:
    """Return an option's only value, the whole project for a check, or the usual option value of a check or a read.

    The target of a state-changing step never has a default."""
    usual = _find_most_common(invocations, lambda invocation: invocation.arguments[key]) or ()
    matching = {index: item for index, item in invocations.items() if item.arguments[key] == usual}
    if len(usual) != 1 or STAR in usual[0] or count_sessions(matching) < MIN_SESSIONS or key.is_head:
        return ""
    share = len(matching) / len(invocations)
    if key == OPERANDS:
        is_default = (is_check(step.label) and usual[0] in _WHOLE_PROJECT_OPERANDS) or step.label == "sleep"
        return usual[0] if is_default and share >= MIN_DEFAULT_SHARE else ""
    return (
        usual[0]
        if share == 1 or (share > 0.5 and (step.is_read_only or is_check(step.label) or is_version_control(step.label)))
        else ""
    )
