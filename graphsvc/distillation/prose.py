"""Checks the prose of a skill or of advice, including each command that it mentions."""

import re
from collections.abc import Iterable, Iterator, Sequence

from graphsvc.analysis.shell.command_patterns import is_command_name
from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.distillation.answers import ErrorCollector, ItemError
from graphsvc.distillation.commands import HOME_DIRECTORY, PLACEHOLDER, CommandIndex, is_usable, list_paths
from graphsvc.distillation.prose_syntax import (
    CODE_SPAN,
    RUN_VERB,
    extract_plain_prose,
    find_unknown_address,
    is_visible,
    iterate_prose_commands,
    remove_double_negations,
)
from graphsvc.domain.steps import Step
from graphsvc.safety import contains_random_value, contains_redaction_marker, redact
from graphsvc.safety.injection import is_injection
from graphsvc.skills.compiler.run_steps import is_successful

_EXPANDED_BY_AGENT = re.compile(r"\s@|\$(?:\d|\{?ARGUMENTS|\{?CLAUDE_)|!$|`")
"""In a SKILL.md, Claude Code attaches `@file`, substitutes these variables, and executes a code span after `!`."""
_SHELL_SYNTAX = re.compile(r"(?<!\S)--?[A-Za-z]|&&|\||\$\(|(?<!\S)\./\w|\bsudo\b")
_DIRECT_NEGATION = re.compile(r"(?i)\b(?:never|not|don['’]t|avoid|without|instead of|rather than)(?: \w+){0,2} $")
_FAILURE_REPORT = re.compile(r"(?i) (?:\w+ ){0,2}(?:fail|is rejected|is denied|is blocked|is not|does not|times out)")
_MESSAGE_START = re.compile(r"[A-Z][a-z]+ |\S+: ")
_MESSAGE_INTRODUCTION = re.compile(r"(?i)\b(?:error|message|says|reports|prints|shows|sees?|fail\w* with):? $")
_NEGATED_OMISSION = re.compile(r"(?i)\b(?:never|not|don['’]t)\b[^.;]* without(?: \w+){0,2} $")


def verify_safe_text(field: str, text: str) -> None:
    if not is_visible(text):
        raise ItemError(f"`{field}` must be one line of printable characters.")
    if is_injection(text):
        raise ItemError(f"`{field}` reads as a prompt injection. Write plain instructions about the work.")
    if redact(text) != text or contains_redaction_marker(text) or contains_random_value(text):
        raise ItemError(f"`{field}` has a secret or a random-looking value. Use a `<placeholder>`.")
    if match := HOME_DIRECTORY.search(text):
        raise ItemError(f"`{field}` has the home directory {match[0]}. Use a `<placeholder>`.")


def verify_code(field: str, code: str) -> None:
    if match := _EXPANDED_BY_AGENT.search(code):
        raise ItemError(
            f"`{field}` has {match[0].strip()!r}, which an agent would expand when it loads the text. "
            "Quote a word that starts with @, and replace anything else with a `<placeholder>`."
        )


class ProseVerifier:
    """Prose may quote the paths, options and messages of `steps`, and any part of `other_texts`.

    It may also quote `requirements`, including a command that one of them has as a whole code span."""

    def __init__(self, steps: Sequence[Step], other_texts: Iterable[str], requirements: Sequence[str] = ()) -> None:
        spans = [span for text in requirements for span in CODE_SPAN.finditer(text)]
        self._documented_code = {span[1].strip() for span in spans}
        self._prohibited_code = {span[1].strip() for span in spans if _is_negated(span.string[: span.start()])}
        self._successes = CommandIndex((step, None) for step in steps if is_usable(step))
        self._failures = CommandIndex((step, None) for step in steps if step.diagnostics or not is_successful(step))
        self._program_names = {step.action.split()[0] for step in steps if step.command and " " in step.action}
        step_texts = (
            text
            for step in steps
            for text in (step.text, step.error, step.output_excerpt, step.directory, *list_paths(step))
        )
        self._evidence_text = "\n".join((*other_texts, *requirements, *step_texts))

    def verify_text(self, field: str, text: str, *, describes_failure: bool = False) -> None:
        """Raise `ItemError` if the evidence lacks a command or a quoted term of `text`.

        A command that only failed must be worded as a warning, unless `text` as a whole `describes_failure`."""
        verify_safe_text(field, text)
        if address := find_unknown_address(text, self._evidence_text):
            raise ItemError(f"`{field}` has the URL {address}, which is not in the evidence.")
        if "`" in CODE_SPAN.sub("", text) or "``" in text or "~~~" in text:
            raise ItemError(f"`{field}` has an unpaired backtick or a code fence. Use single backticks.")
        errors = ErrorCollector()
        if command := next(self._iterate_unquoted_commands(extract_plain_prose(text)), None):
            errors.messages.append(
                f"`{field}` has {command!r} outside backticks. Put each command and option in backticks."
            )
        for span in CODE_SPAN.finditer(text):
            with errors.collect_error():
                self._verify_span(field, span, describes_failure=describes_failure)
        errors.raise_errors()

    def _iterate_unquoted_commands(self, prose: str) -> Iterator[str]:
        """Yield shell syntax, and each command that is not the start of one that succeeded."""
        yield from (prose[match.start() :][:40] for match in _SHELL_SYNTAX.finditer(prose))
        for command in iterate_prose_commands(prose, self._program_names):
            if is_dangerous(command) or not self._successes.has_prefix(command):
                yield command

    def _verify_span(self, field: str, span: re.Match[str], *, describes_failure: bool) -> None:
        code, text = span[1].strip(), span.string
        verify_code(field, code)
        is_warning = _is_negated(text[: span.start()]) or bool(_FAILURE_REPORT.match(text, span.end()))
        if is_dangerous(PLACEHOLDER.sub("VALUE", code)) and not _is_negated(text[: span.start()]):
            raise ItemError(f"`{field}` recommends `{code}`, which is destructive or bypasses a safeguard.")
        if _has_command(self._successes, code):
            return
        if (is_warning or describes_failure) and _has_command(self._failures, code):
            return
        is_discouraged = code in self._prohibited_code or _has_command(self._failures, code)
        if code in self._documented_code and (is_warning or not is_discouraged):
            return
        words = tuple(code.split())
        is_program = bool(words) and (self._successes.has_program(words[0]) or self._failures.has_program(words[0]))
        is_term = len(words) == 1 or code.startswith("-") or _is_message(code, text[: span.start()])
        if is_program or (not is_term and _is_command(code, text[: span.start()])):
            if _has_command(self._failures, code):
                raise ItemError(f'`{field}`: `{code}` only failed. Write "not `X`" or "`X` fails" to warn of it.')
            raise ItemError(f"`{field}`: `{code}` never succeeded.{self._successes.suggest_command(code)}")
        if not all(part in self._evidence_text for part in PLACEHOLDER.split(code)):
            raise ItemError(f"`{field}`: `{code}` is not in the evidence. Put in backticks only what it contains.")
        if _is_command(code, text[: span.start()]) and _is_after_run_verb(text[: span.start()]) and not is_warning:
            raise ItemError(f"`{field}`: `{code}` never succeeded as a command.")


def _has_command(index: CommandIndex[None], code: str) -> bool:
    try:
        return bool(code) and (index.has_prefix(code) or all(index.match_line(code)))
    except ItemError:
        return False


def _is_negated(text_before: str) -> bool:
    """Return False after "never skip" or "never push without", which request the command that follows."""
    is_negated = _DIRECT_NEGATION.search(remove_double_negations(text_before))
    return bool(is_negated) and not _NEGATED_OMISSION.search(text_before)


def _is_after_run_verb(text_before: str) -> bool:
    return bool(re.search(rf"(?i)\b{RUN_VERB}:? $", text_before))


def _is_message(code: str, text_before: str) -> bool:
    """Return whether `code` is quoted as a program's output."""
    return bool(_MESSAGE_START.match(code) or _MESSAGE_INTRODUCTION.search(text_before))


def _is_command(code: str, text_before: str) -> bool:
    words = tuple(code.split())
    is_named = bool(words) and is_command_name(words, is_quoted=True, follows_run=_is_after_run_verb(text_before))
    return is_named or bool(re.search(r"&&|\||\$\(", code))
