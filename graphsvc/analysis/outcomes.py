"""Infers the outcome of each command in a shell line.

A log records one exit status for the whole line, and a pipe can mask a failure. So errors are also extracted from the
output, and attributed to the commands that most likely printed them.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.analysis.error_extraction import ErrorLine, extract_error_line, find_error_lines, remove_shell_prefix
from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.analysis.shell.search_path import is_search_path_overwritten
from graphsvc.analysis.shell.windows.powershell_errors import attribute_error_records
from graphsvc.analysis.shell.wrappers import get_program_name
from graphsvc.domain.sessions import Call, Outcome
from graphsvc.domain.shells import Shell
from graphsvc.domain.steps import Command, ErrorKind, StepKind

_TOKEN = re.compile(r"[\w./@:*?=&+~-]+")
_STATUS_SUBCOMMANDS = get_word_set("shell", "status_subcommands")
_OUTPUT_FILTERS = get_word_set("shell", "output_filters")
_SHELL_ERROR_KINDS = (ErrorKind.MISSING_PROGRAM, ErrorKind.SHELL)
_MAX_LEADING_ERROR_OFFSET = 200


class CommandOutcome(Struct, frozen=True, gc=False):
    outcome: Outcome | None
    """None for a command that was skipped because an earlier one failed."""
    error: str = ""
    error_kind: ErrorKind | None = None


class _Attribution(NamedTuple):
    error: ErrorLine
    command_indexes: list[int]
    """The commands that may have caused `error`."""


def is_status_query(words: Sequence[str]) -> bool:
    """Return whether the command's exit status describes the queried object, as that of `gh pr checks` does."""
    return not _STATUS_SUBCOMMANDS.isdisjoint(words[1:3])


def infer_command_outcomes(call: Call, commands: Sequence[Command], kinds: Sequence[StepKind]) -> list[CommandOutcome]:
    """Return one outcome for each of the `commands` of `call`. `kinds` holds the kind of each command."""
    if call.outcome not in (Outcome.OK, Outcome.FAILED, Outcome.UNKNOWN) or not commands:
        return [CommandOutcome(call.outcome)] * len(commands)
    if any(command.shell is Shell.POWERSHELL for command in commands):
        return _infer_powershell_outcomes(call, commands, kinds)
    return _infer_from_error_lines(call, commands, kinds)


def _infer_powershell_outcomes(
    call: Call, commands: Sequence[Command], kinds: Sequence[StepKind]
) -> list[CommandOutcome]:
    """Fail each command that has an error record, whatever the exit status. The rest of the output decides the rest."""
    records, other_output = attribute_error_records(call.output, commands)
    if not records:
        return _infer_from_error_lines(call, commands, kinds)
    explains_status = all(command.operator != ";" for command in commands[max(records) + 1 :])
    outcome = Outcome.OK if explains_status else call.outcome
    results = _infer_from_error_lines(replace(call, outcome=outcome, output=other_output), commands, kinds)
    for index, record in sorted(records.items(), reverse=True):
        is_line_rejected = record.is_parser_error and not commands[index].words[0].endswith(".ps1")
        for skipped in range(len(commands)) if is_line_rejected else _find_skipped_indexes(index, commands):
            results[skipped] = CommandOutcome(None)
        results[index] = CommandOutcome(Outcome.FAILED, record.error.text, record.error.kind)
    return results


def _infer_from_error_lines(call: Call, commands: Sequence[Command], kinds: Sequence[StepKind]) -> list[CommandOutcome]:
    attributor = _ErrorAttributor(call, commands, kinds)
    results = [CommandOutcome(attributor.get_default_outcome(index)) for index in range(len(commands))]
    for error, command_indexes in attributor.attribute_errors():
        error_kind = error.kind
        if error_kind is ErrorKind.MISSING_PROGRAM and is_search_path_overwritten(call.command or ""):
            error_kind = ErrorKind.SHELL
        # Only the last candidate counts as failed. All keep the error, so that pitfall mining can compare them.
        failed_index = command_indexes[-1]
        for index in command_indexes:
            outcome = Outcome.FAILED if index == failed_index else Outcome.UNKNOWN
            results[index] = CommandOutcome(outcome, error.text, error_kind)
        for index in _find_skipped_indexes(failed_index, commands):
            results[index] = CommandOutcome(None)
    return results


def tokenize_error(error: str) -> set[str]:
    """Return the words, paths and options in an error line, for comparison with the words of a command."""
    return {token.strip(".:") for token in _TOKEN.findall(remove_shell_prefix(error))}


class _ErrorAttributor:
    """Attributes the errors in the output of one shell call to its commands."""

    def __init__(self, call: Call, commands: Sequence[Command], kinds: Sequence[StepKind]) -> None:
        self._call, self._commands, self._kinds = call, commands, kinds
        self._status_indexes = _find_status_indexes(commands)
        self._succeeded_indexes = self._status_indexes if call.outcome is Outcome.OK else set()
        # Claude Code records exit status 1 of a search as success, even when the shell returned it.
        if kinds[-1] is StepKind.READ_LOCAL and remove_shell_prefix(call.output[:40]) != call.output[:40]:
            self._succeeded_indexes = set()

    def get_default_outcome(self, index: int) -> Outcome:
        """Return the outcome of a command that has no error attributed: OK, unless an error could have been hidden."""
        call, command = self._call, self._commands[index]
        has_no_result = call.outcome is Outcome.UNKNOWN and not (call.output and call.ended_at)
        is_filtered = any(
            next_command.operator == "|" and next_command.words[0].lower() in _OUTPUT_FILTERS
            for next_command in self._commands[index + 1 : index + 2]
        )
        is_unobserved = has_no_result or is_filtered or command.discards_stderr or command.operator == "||"
        return Outcome.UNKNOWN if is_unobserved and index not in self._succeeded_indexes else Outcome.OK

    def attribute_errors(self) -> list[_Attribution]:
        """Return the attributions in reverse command order. Startup errors that name a command take precedence."""
        candidates = [index for index in range(len(self._commands)) if index not in self._succeeded_indexes]
        errors = find_error_lines(self._call.output) if candidates else []
        error_by_index: dict[int, ErrorLine] = {}
        for error in errors:
            if error.is_startup_error:
                for index in self._find_referenced_commands(error, candidates):
                    error_by_index.setdefault(index, error)
        if error_by_index:
            return [_Attribution(error_by_index[index], [index]) for index in sorted(error_by_index, reverse=True)]
        attribution = self._attribute_main_error(errors, candidates)
        return [attribution] if attribution else []

    def _attribute_main_error(self, errors: list[ErrorLine], candidates: list[int]) -> _Attribution | None:
        """Attribute the likeliest of `errors`, or else a failed exit status, to some of the `candidates`."""
        call, kinds = self._call, self._kinds
        has_failed = call.outcome is Outcome.FAILED
        error = _select_main_error(errors, call.output)
        starts_with_error = bool(error and call.output.lstrip().startswith(error.text))
        # A remote read can print errors that are not its own, such as the log of a failed CI job.
        includes_remote_reads = has_failed or (
            error and error.is_startup_error and (starts_with_error or "(HTTP 4" in error.text)
        )
        fallible_kinds = (StepKind.EXECUTE, StepKind.READ_REMOTE) if includes_remote_reads else (StepKind.EXECUTE,)
        fallible = [index for index in candidates if kinds[index] in fallible_kinds]
        if error and fallible:
            return _Attribution(error, self._find_referenced_commands(error, fallible) or fallible)
        if not has_failed:
            return None

        last = max(
            self._status_indexes or candidates,
            key=lambda index: (index in fallible, kinds[index] is not StepKind.NO_OP, index),
        )
        is_empty_search = kinds[last] is StepKind.READ_LOCAL and call.exit_code == 1 and not starts_with_error
        if is_empty_search or (kinds[last] is StepKind.READ_REMOTE and is_status_query(self._commands[last].words)):
            return None
        earlier = [index for index in fallible if index in self._status_indexes and index < last]
        return _Attribution(extract_error_line(call.output), [*earlier, last])

    def _find_referenced_commands(self, error: ErrorLine, candidates: Iterable[int]) -> list[int]:
        """Return the `candidates` whose words best match `error`, scored by the total length of the shared tokens."""
        error_tokens = tokenize_error(error.text)
        scores = {}
        for index in candidates:
            command = self._commands[index]
            tokens = {*command.wrappers, command.words[0], get_program_name(command.words[0])}
            if error.kind is not ErrorKind.MISSING_PROGRAM:
                tokens.update(
                    part for word in command.words if " " not in word for part in (word, *re.split("[,=]", word))
                )
            quoted_globs = [glob for glob in command.globs if glob in error.text]
            scores[index] = sum(map(len, (*(tokens & error_tokens), *quoted_globs)))
        best_score = max(scores.values(), default=0)
        best_indexes = [index for index, score in scores.items() if score == best_score > 0]
        return best_indexes if error.kind in _SHELL_ERROR_KINDS else best_indexes[:1]


def _select_main_error(errors: Sequence[ErrorLine], output: str) -> ErrorLine | None:
    """Prefer a finding, since a failing test also prints other errors, unless the first error leads `output`."""
    finding = next((error for error in errors if error.kind is ErrorKind.FINDING), None)
    if errors and (not finding or output.find(errors[0].text) < _MAX_LEADING_ERROR_OFFSET):
        return errors[0]
    return finding


def _find_status_indexes(commands: Sequence[Command]) -> set[int]:
    """Return the indexes of the commands that must all succeed for the line to exit with status 0."""
    indexes: set[int] = set()
    next_operator = "&&"
    for index in reversed(range(len(commands))):
        operator = commands[index].operator
        if operator == "$":
            continue
        if next_operator == "&&":
            indexes.add(index)
        elif next_operator != "|":
            break
        next_operator = operator
    return indexes


def _find_skipped_indexes(failed_index: int, commands: Sequence[Command]) -> list[int]:
    """Return the indexes of the commands that `&&` skips after a failure. A pipe masks the failure, so skips none."""
    skipped: list[int] = []
    for index in range(failed_index + 1, len(commands)):
        operator = commands[index].operator
        if operator in (";", "||") or (operator == "|" and not skipped):
            break
        skipped.append(index)
    return skipped
