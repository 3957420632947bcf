"""Parses rules of the forms "never run X" and "X before Y" into checks, and evaluates them on live or past steps."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from graphsvc.analysis.shell.command_patterns import PatternIndex, Words, is_command_name, is_task_name
from graphsvc.analysis.shell.normalization import normalize_command
from graphsvc.analysis.shell.splitting import mark_reachable
from graphsvc.domain.episodes import Episode
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import Command, Step
from graphsvc.rules.models import Check

_COMMAND = r"(`[^`]+`|[\w:./=-]+(?: [\w:./=-]+){0,4}?(?<![.:]))"
# Anything after the command that is not a new clause may narrow the rule, which could then not be checked.
_SUFFIX = r"(?: here)?\s*(?:[.!]+(?:\s.*)?|[;,—].*|:\s.*|\s(?:because|since)\s.*)?"
_NEVER_RULE = re.compile(
    rf"(?:never|do not|don'?t) (?:ever )?(?:(run|execute) |use |call |(?=`)){_COMMAND}{_SUFFIX}", re.IGNORECASE
)
_BEFORE_RULE = re.compile(
    rf"(?:always )?(run )?(?:the )?{_COMMAND} before (?:you |each |every |any |a )?(run |running )?{_COMMAND}{_SUFFIX}",
    re.IGNORECASE,
)
_STOP_PHRASE = re.compile(r"stop(?:ping)?|finish(?:ing)?|are done", re.IGNORECASE)

type CheckResult = tuple[Check, bool]
"""A check that applied, and whether it was obeyed."""


def parse_check(text: str) -> Check | None:
    """Return the check that the rule `text` states, or None if a program cannot check it."""
    line = " ".join(text.split())
    if match := _NEVER_RULE.fullmatch(line):
        return Check(command) if (command := _extract_command(match[2], follows_run=bool(match[1]))) else None
    if not (match := _BEFORE_RULE.fullmatch(line)):
        return None
    first = _extract_command(match[2], follows_run=bool(match[1]), accepts_task=True)
    if first and _STOP_PHRASE.fullmatch(match[4]):
        return Check((), first)
    follows_run = bool(match[3] or (match[1] and match[4][0] == "`"))
    command = _extract_command(match[4], follows_run=follows_run, accepts_task=True)
    return Check(command, first) if first and command else None


def _extract_command(text: str, *, follows_run: bool, accepts_task: bool = False) -> Words:
    """Return the words of `text`, or none if it does not name a command."""
    words = tuple(text.strip("`").split())
    is_command = words and (
        (accepts_task and is_task_name(words))
        or is_command_name(words, is_quoted=text[0] == "`", follows_run=follows_run)
    )
    return words if is_command else ()


class CheckIndex:
    """Finds the checks that concern a command. `by_command[()]` has those that apply when the agent stops."""

    def __init__(self, checks: Iterable[Check]) -> None:
        self.by_command: dict[Words, list[Check]] = defaultdict(list)
        names: set[Words] = set()
        for check in dict.fromkeys(checks):
            self.by_command[check.command].append(check)
            names.update(filter(None, (check.command, check.first)))
        self._index = PatternIndex(names)

    def __bool__(self) -> bool:
        return bool(self.by_command)

    def find_matches(self, command: Command) -> list[tuple[Words, bool]]:
        """Return, in execution order, the rule words that `command` matches, and whether only as a fallback."""
        return self._index.find_matches(normalize_command(command))


class ComplianceTracker(Struct):
    """Follows one session, to tell whether each check's prerequisite has passed since the last edit."""

    edit_count: int = 0
    passed_commands: set[Words] = set()
    violated_checks: list[Check] = []

    def copy(self) -> ComplianceTracker:
        return ComplianceTracker(self.edit_count, set(self.passed_commands), list(self.violated_checks))

    def record_edit(self) -> None:
        self.edit_count += 1
        self.passed_commands.clear()

    def predict_command(self, checks: CheckIndex, command: Command, previous: Command | None) -> list[CheckResult]:
        """Evaluate a command that has not run yet. It is assumed to pass, unless it is only a fallback."""
        if previous and command.operator == "||":
            # It runs only if `previous` failed, while the commands after it may also follow a success.
            after_failure = self.copy()
            after_failure.passed_commands.difference_update(words for words, _ in checks.find_matches(previous))
            return after_failure.predict_command(checks, command, None)
        matches = checks.find_matches(command)
        return [
            result for words, is_fallback in matches for result in self._record_match(checks, words, not is_fallback)
        ]

    def record_step(self, checks: CheckIndex, step: Step) -> list[CheckResult]:
        """Evaluate a step that ran."""
        passed = not step.error_kind and step.outcome in (Outcome.OK, Outcome.UNKNOWN)
        matches = checks.find_matches(step.command) if step.command and checks else []
        return [result for words, _ in matches for result in self._record_match(checks, words, passed)]

    def _record_match(self, checks: CheckIndex, words: Words, passed: bool) -> list[CheckResult]:
        """Evaluate the checks on the command `words`, and then record whether it `passed`."""
        results = [(check, check.first in self.passed_commands) for check in checks.by_command.get(words, ())]
        self.violated_checks += [
            check for check, is_obeyed in results if check.first and not is_obeyed and check not in self.violated_checks
        ]
        if passed:
            self.passed_commands.add(words)
            self.violated_checks = [check for check in self.violated_checks if check.first != words]
        else:
            self.passed_commands.discard(words)
        return results

    def evaluate_stop_checks(self, checks: CheckIndex) -> list[CheckResult]:
        """Evaluate the "X before stopping" checks, which apply only if the session has made an edit."""
        return [
            (check, check.first in self.passed_commands) for check in checks.by_command.get((), ()) if self.edit_count
        ]

    def find_unmet_checks(self, checks: CheckIndex) -> list[Check]:
        """Return the failing stop checks, and the violated checks whose prerequisite has still not passed."""
        return [
            *(check for check, is_obeyed in self.evaluate_stop_checks(checks) if not is_obeyed),
            *self.violated_checks,
        ]


def select_executed_steps(steps: Iterable[Step]) -> Iterator[Step]:
    """Drop steps that were rejected, blocked or short-circuited. A fallback counts only after a known failure."""
    for _, group in groupby(steps, key=lambda step: step.call_index):
        call_steps = [step for step in group if step.was_executed]
        commands = [step.command for step in call_steps if step.command]
        if len(commands) < 2 or len(commands) < len(call_steps):
            yield from call_steps
            continue
        has_failed = is_skipped = False
        for step, command, is_reachable in zip(call_steps, commands, mark_reachable(commands), strict=True):
            if command.operator not in ("|", "$"):
                is_skipped = command.operator == "||" and not has_failed
            if is_reachable and not is_skipped:
                has_failed = (
                    bool(step.error_kind) or step.action == "false" or (has_failed and command.operator in "|$")
                )
                yield step


def evaluate_session(episodes: Sequence[Episode], checks: CheckIndex) -> list[tuple[Check, float, bool]]:
    """Return (check, timestamp, whether it was obeyed) for each time that a check applied in one session."""
    tracker = ComplianceTracker()
    results: list[tuple[Check, float, bool]] = []
    for episode in episodes:
        started_at, initial_edit_count = episode.started_at or 0, tracker.edit_count
        for step in select_executed_steps(episode.steps):
            if step.is_edit:
                tracker.record_edit()
            timestamp = step.started_at or started_at
            results += [(check, timestamp, is_obeyed) for check, is_obeyed in tracker.record_step(checks, step)]
        if tracker.edit_count > initial_edit_count:
            results += [(check, started_at, is_obeyed) for check, is_obeyed in tracker.evaluate_stop_checks(checks)]
    return results
