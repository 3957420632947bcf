"""Proposes the change to a command that removes a trigger. `fix_validation` decides whether it is served."""

import re

from graphsvc.domain.steps import Command
from graphsvc.pitfalls.differences import is_launcher_change
from graphsvc.pitfalls.executions import Execution, Failure
from graphsvc.pitfalls.features import get_syntax_text
from graphsvc.pitfalls.models import Feature, FeatureKind, Fix, FixKind, Trigger

# Only words that a shell takes literally are put into an agent's command.
_LITERAL = re.compile(r"[\w@%+=:,./ -]{0,80}(?: '')?")


def propose_fix(trigger: Trigger, failure: Failure) -> Fix | None:
    """Return None unless the retry of `failure` avoids `trigger`. An `EXAMPLE` is a change of no known form."""
    retry, command = failure.changed_retry, failure.execution.step.command
    if not retry or not command or not retry.step.command:
        return None
    if trigger.feature in retry.features and not retry.is_exempt(trigger) and not command.globs:
        return None
    fix = _derive_change(trigger, failure, command, retry, retry.step.command)
    return fix if fix and _LITERAL.fullmatch(fix.text) else Fix(FixKind.EXAMPLE, retry.step.text)


def _derive_change(trigger: Trigger, failure: Failure, failed: Command, retry: Execution, fixed: Command) -> Fix | None:
    action, kind, token = trigger.feature
    word = token.rpartition(" ")[2]
    if trigger.missing_features:
        return _derive_addition(fixed, trigger.missing_features[0])
    if kind is FeatureKind.GLOB or set(failed.globs) & set(fixed.words) - set(fixed.globs):
        return Fix(FixKind.QUOTE, target=token if kind is FeatureKind.GLOB else "")
    if module := trigger.python_module:
        launcher = re.match(rf"(?:.*?[ /])?{re.escape(module)}(?!\S)", fixed.text)
        return Fix(FixKind.REPLACE, launcher[0], f"-m {module}") if launcher else None
    match kind:
        case FeatureKind.SYNTAX:
            is_retained = get_syntax_text(trigger.feature) in fixed.line
            return Fix(FixKind.QUOTE if is_retained else FixKind.DROP)
        case FeatureKind.PROGRAM:
            return _derive_program_change(failed, fixed, word)
        case FeatureKind.SUBCOMMAND if fixed.words[0] == word and action not in fixed.wrappers:
            return Fix(FixKind.DROP, target=action)
        case FeatureKind.PATH:
            numbers = re.findall(r"/\d+", failure.feature_words.get(trigger.feature, ""))
            forms = sorted(feature[2] for feature in retry.features if feature[1] is FeatureKind.PATH)
            return Fix(FixKind.PATH_FORM, forms[0]) if forms and (not numbers or numbers[-1] in fixed.text) else None
    is_same_action = retry.step.action == failure.execution.step.action
    return _derive_argument_change(trigger, failure, failed, retry, fixed) if is_same_action else None


def _derive_argument_change(
    trigger: Trigger, failure: Failure, failed: Command, retry: Execution, fixed: Command
) -> Fix | None:
    kind, word = trigger.feature[1], trigger.feature[2].rpartition(" ")[2]
    if kind is FeatureKind.OPERAND_COUNT:
        return Fix(FixKind.FEWER_OPERANDS)
    if kind not in (FeatureKind.FLAG, FeatureKind.VALUE, FeatureKind.OPERAND):
        return None
    features = failure.execution.features
    removed, added = (
        [feature[2].rpartition(" ")[2] for feature in difference if feature[1] is kind]
        for difference in (features - retry.features, retry.features - features)
    )
    if len(removed) == len(added) == 1 and removed != added:
        return Fix(FixKind.REPLACE, added[0], word)
    if kind is FeatureKind.FLAG and word in failed.words[:-1]:
        value = failed.words[failed.words.index(word) + 1]
        if not value.startswith("-") and value not in fixed.words:
            return Fix(FixKind.DROP_WITH_VALUE, target=word)
    return Fix(FixKind.DROP, target=word) if kind is not FeatureKind.OPERAND and word in failed.text else None


def _derive_program_change(failed: Command, fixed: Command, program: str) -> Fix | None:
    if program in failed.wrappers:
        if added_wrappers := [name for name in fixed.wrappers if name not in failed.wrappers]:
            return Fix(FixKind.REPLACE, added_wrappers[0], program)
        has_no_arguments = failed.text.partition(program)[2].lstrip().startswith(failed.words[0])
        return Fix(FixKind.DROP if has_no_arguments else FixKind.DROP_WITH_VALUE, target=program)
    if failed.words[1:] == fixed.words:
        return Fix(FixKind.DROP, target=program)
    head, separator, _ = fixed.text.rpartition(f" {failed.words[1]}") if len(failed.words) > 1 else ("", "", "")
    if separator and not fixed.variables and head.endswith((program, *fixed.words[:2])):
        return Fix(FixKind.REPLACE, head, program)
    is_variant = fixed.words[0].startswith(program) or is_launcher_change(failed, fixed)
    return Fix(FixKind.REPLACE, fixed.words[0], program) if is_variant and not fixed.wrappers else None


def _derive_addition(fixed: Command, missing_feature: Feature) -> Fix | None:
    _, kind, name = missing_feature
    if kind is FeatureKind.VARIABLE:
        return Fix(FixKind.ADD, f"{name}=...")
    if assignment := next((word for word in fixed.words if word.startswith(f"{name}=")), None):
        return Fix(FixKind.ADD, assignment)
    has_no_value = kind is FeatureKind.VALUE or name == fixed.words[-1] or f"{name} -" in fixed.text
    return Fix(FixKind.ADD, name) if has_no_value else None
