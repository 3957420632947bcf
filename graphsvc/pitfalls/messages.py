"""Formats pitfalls as short statements of fact. Text from a log is quoted and on one line."""

from graphsvc.analysis.command_diagnostics import (
    BACKTICKS,
    CMDLET,
    ESCAPED_EXCLAMATION,
    UNMATCHED_GLOB,
    WORKING_DIRECTORY,
)
from graphsvc.analysis.error_lines import NETWORK
from graphsvc.domain.projects import Prerequisite
from graphsvc.domain.steps import FailureCategory
from graphsvc.domain.warnings import AgentWarning, WarningKind, sanitize_log_text
from graphsvc.pitfalls.index import Match
from graphsvc.pitfalls.models import FeatureKind, Fix, FixKind, Pitfall, Reach, Scope, Trigger, get_reach
from graphsvc.pitfalls.rewriting import build_equivalent_command
from graphsvc.pitfalls.serving_policy import get_visible_fix, is_servable_command, select_excerpt
from graphsvc.safety import redact

NO_KNOWN_FIX = "No fix is known."

_TRIGGER_SUBJECTS = {
    FeatureKind.PROGRAM: "`{word}`",
    FeatureKind.GLOB: "Leaving {word} unquoted",
    FeatureKind.SYNTAX: "A line with {word}",
    FeatureKind.OPERAND_COUNT: "`{action}` with {word} or more operands",
    FeatureKind.PATH: "`{action}` on …/{word}",
    FeatureKind.ACTION: "`{action}`",
}
_CATEGORY_SUBJECTS = {
    FailureCategory.LINT: "Lint rule `{name}`",
    FailureCategory.FORMAT: "The format check of `{action}`",
    FailureCategory.PATH: "The path `{name}`",
}
_CATEGORY_CAUSES = {
    FailureCategory.MISSING_PROGRAM: "The program is not installed, or is not on the search path.",
    FailureCategory.SHELL: "The shell rejects the line before the command runs.",
    FailureCategory.ARGUMENT: "The program does not accept these arguments.",
    FailureCategory.PATH: "No file exists at this path.",
    FailureCategory.ENVIRONMENT: "A variable, service, dependency or build output that it needs is missing.",
    FailureCategory.POLICY: "A hook, permission rule, sandbox or other policy denies it.",
    FailureCategory.LIMIT: "It exceeds a size, count or time limit.",
    FailureCategory.LINT: "New code keeps violating this lint rule.",
    FailureCategory.FORMAT: "Edited files are checked before they are formatted.",
    FailureCategory.TEST: "A test or a build keeps failing with the same error, and edits rarely fix it.",
    FailureCategory.OTHER: "It keeps failing with the same error.",
}
_CONDITIONS = {
    (FailureCategory.SHELL, UNMATCHED_GLOB): ("An unquoted glob", "The shell aborts if a pattern matches no file."),
    (FailureCategory.SHELL, BACKTICKS): ("A backtick in double quotes", "The shell runs the text between backticks."),
    (FailureCategory.SHELL, ESCAPED_EXCLAMATION): ("An inline script with `!`", "The shell passes `!` on as `\\!`."),
    (FailureCategory.MISSING_PROGRAM, CMDLET): ("A PowerShell cmdlet", "The shell is not PowerShell, or lacks it."),
    (FailureCategory.ENVIRONMENT, NETWORK): ("Network access", "Host names do not resolve, as in a sandbox."),
    (FailureCategory.ENVIRONMENT, WORKING_DIRECTORY): (
        "A relative path after `cd`",
        "The working directory persists between calls, and is not the one that the path assumes.",
    ),
}
"""The subject and the cause of each condition that `diagnostics` names."""
_FIX_MESSAGES = {
    FixKind.REPLACE: "`{text}` worked in its place.",
    FixKind.DROP: "It worked without `{target}`.",
    FixKind.DROP_WITH_VALUE: "It worked without `{target}`.",
    FixKind.QUOTE: "It worked in quotes.",
    FixKind.ADD: "It worked with `{text}`.",
    FixKind.FEWER_OPERANDS: "It worked with fewer at a time.",
    FixKind.PREREQUISITE: "It worked after `{text}`.",
    FixKind.PATH_FORM: "…/{text} worked.",
    FixKind.EXISTING_PATH: "`{text}` exists.",
    FixKind.DIRECTORY: "It worked in the directory `{text}`.",
    FixKind.OTHER_TOOL: "`{text}` worked on the same input.",
    FixKind.EDIT: "It worked after an edit of `{text}`.",
    FixKind.EXAMPLE: "What worked: `{text}`.",
}
_REACH_PHRASES = {Reach.MACHINE: " on this machine", Reach.PROJECT: " in this project", Reach.TENANT: ""}


def format_subject(pitfall: Pitfall) -> str:
    """Return what fails. It names a missing feature only if the fix that adds it is served."""
    cause = pitfall.causes[0]
    if template := _CATEGORY_SUBJECTS.get(cause.category):
        return template.format(name=sanitize_log_text(cause.name), action=sanitize_log_text(pitfall.action))
    if description := _CONDITIONS.get((cause.category, cause.name)):
        return description[0]
    if cause.features:
        return format_trigger(Trigger(cause.features[0]))
    if pitfall.has_dominant_predictor:
        predictor = pitfall.predictors[0]
        return format_trigger(predictor.trigger if predictor.fix else Trigger(predictor.trigger.feature))
    return "A line with " * pitfall.is_action_ambiguous + f"`{sanitize_log_text(pitfall.action)}`"


def format_cause(pitfall: Pitfall) -> str:
    description = _CONDITIONS.get((pitfall.category, pitfall.causes[0].name))
    return description[1] if description else _CATEGORY_CAUSES[pitfall.category]


def format_fix(fix: Fix | None) -> str | None:
    if not fix:
        return None
    if fix.kind is FixKind.DIRECTORY and not fix.text:
        return "It worked in the root directory of the repository."
    if fix.kind is FixKind.QUOTE and fix.target:
        return f"Quoting {fix.target} worked."
    if fix.kind is FixKind.DROP and not fix.target:
        return "It worked without that."
    return _FIX_MESSAGES[fix.kind].format(text=sanitize_log_text(fix.text), target=sanitize_log_text(fix.target))


def format_note(pitfall: Pitfall, qualifier: str = "") -> str:
    """For a stored file. It has no counts, which would change the file's content with every import."""
    return f"{format_subject(pitfall)} has failed{qualifier}. {format_fix(pitfall.fix) or NO_KNOWN_FIX}"


def build_briefing_line(pitfall: Pitfall, caller: Scope) -> AgentWarning:
    quotation = _quote_error(pitfall, caller)
    message = f"{format_subject(pitfall)} failed in {pitfall.session_count} sessions"
    message += f": {quotation}" if quotation else f". {format_cause(pitfall)}"
    return AgentWarning(WarningKind.PITFALL, message, format_fix(get_visible_fix(pitfall.fix, caller)), pitfall.id)


def build_warning(match: Match, caller: Scope) -> AgentWarning:
    """If the fix can be applied to `match.command`, the warning's `fix` is the rewritten command."""
    pitfall, predictor, command = match
    evidence = predictor or pitfall
    fix = get_visible_fix(evidence.fix, caller)
    if predictor:
        subject = format_trigger(predictor.trigger if fix else Trigger(predictor.trigger.feature))
    else:
        subject = format_subject(pitfall)
        # The fix of a trigger says nothing about a command that does not match the trigger.
        if any(other.fix == fix and not other.trigger.requires_earlier_action for other in pitfall.predictors):
            fix = None
    message = f"{subject} failed {_format_count(evidence.failure_count)}"
    message += f" in {evidence.session_count} sessions" * (evidence.session_count > 1)
    message += _REACH_PHRASES[get_reach(evidence.scopes)]
    message += f" and worked {_format_count(evidence.success_count)}" * bool(evidence.success_count)
    quotation = _quote_error(pitfall, caller)
    message += f": {quotation}." if quotation else f". {format_cause(pitfall)}"
    if not fix:
        return AgentWarning(WarningKind.PITFALL, f"{message} {NO_KNOWN_FIX}", None, pitfall.id)
    rewritten = predictor and command and build_equivalent_command(fix, predictor.trigger, command)
    if rewritten and is_servable_command(rewritten) and redact(rewritten) == rewritten:
        return AgentWarning(WarningKind.PITFALL, f"{message} {format_fix(fix)}", rewritten, pitfall.id)
    return AgentWarning(WarningKind.PITFALL, message, format_fix(fix), pitfall.id)


def build_prerequisite_warning(prerequisite: Prerequisite) -> AgentWarning:
    action, first = sanitize_log_text(prerequisite.action), sanitize_log_text(prerequisite.first)
    message = (
        f"In {prerequisite.preceded} of {prerequisite.runs} good runs of `{action}`, `{first}` came first. "
        "No run of it is recorded since this session's last edit."
    )
    warning_id = f"{prerequisite.first} before {prerequisite.action}"
    return AgentWarning(WarningKind.MISSING_STEP, message, prerequisite.example, warning_id)


def format_trigger(trigger: Trigger) -> str:
    action, kind, word = trigger.feature
    # The words of these kinds are descriptions from `features`, not text from a log.
    word = word if kind in (FeatureKind.GLOB, FeatureKind.SYNTAX) else sanitize_log_text(word)
    subject = _TRIGGER_SUBJECTS.get(kind, "`{action} {word}`").format(action=sanitize_log_text(action), word=word)
    if trigger.python_module:
        subject = f"`python -m {sanitize_log_text(trigger.python_module)}`"
    for _, missing_kind, name in trigger.missing_features:
        preposition = "before any" if missing_kind is FeatureKind.EARLIER_ACTION else "without"
        subject += f" {preposition} `{sanitize_log_text(name)}`"
    return subject


def _quote_error(pitfall: Pitfall, caller: Scope) -> str:
    excerpt = select_excerpt(pitfall.excerpts, caller)
    return '"{}"'.format(sanitize_log_text(excerpt.text).replace('"', "'")) if excerpt else ""


def _format_count(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
