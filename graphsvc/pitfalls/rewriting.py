"""Applies a fix to a command, and verifies that nothing else in the command changed."""

import re
import shlex

from graphsvc.domain.steps import Command
from graphsvc.pitfalls.differences import Difference, compute_difference, is_respelling, parse_command
from graphsvc.pitfalls.features import classify_glob
from graphsvc.pitfalls.models import FeatureKind, Fix, FixKind, Trigger

MIN_VALUE_SIMILARITY = 0.6

_EFFECTIVE_WRAPPERS = ("timeout", "gtimeout", "watch", "xargs", "sudo", "doas", "nohup", "wsl")
"""These decide for how long, how often, with which operands, as which user or on which system a command runs."""


def build_equivalent_command(fix: Fix, trigger: Trigger, command: Command) -> str | None:
    """Like `rewrite_command`, but return None if the result may have another target or effect than `command`."""
    text = rewrite_command(fix, trigger, command)
    return text if text and _preserves_intent(fix, trigger, command) else None


def _preserves_intent(fix: Fix, trigger: Trigger, command: Command) -> bool:
    """A retry that succeeded without a value does not show that the value, such as a namespace, has no effect."""
    if fix.kind is FixKind.DROP:
        has_value = any(word.startswith(f"{fix.target}=") for word in command.words)
        return not has_value and not (fix.target in _EFFECTIVE_WRAPPERS and fix.target in command.wrappers)
    if fix.kind is FixKind.REPLACE and trigger.feature[1] is FeatureKind.VALUE and not trigger.python_module:
        return is_respelling(fix.target, fix.text, MIN_VALUE_SIMILARITY)
    return fix.kind is not FixKind.DROP_WITH_VALUE


def rewrite_command(fix: Fix, trigger: Trigger, command: Command) -> str | None:
    """Return the text of `command` with `fix` applied, or None unless it parses and differs only by `fix`."""
    text = _substitute_text(fix, trigger, command)
    if text == command.text:
        return None
    original, rewritten = parse_command(command.text, command.shell), parse_command(text, command.shell)
    return text if original and rewritten and _is_only_change(fix, trigger, original, rewritten) else None


def _substitute_text(fix: Fix, trigger: Trigger, command: Command) -> str:
    action, kind, token = trigger.feature
    word, text = re.escape(token.rpartition(" ")[2]), command.text
    if fix.kind is FixKind.QUOTE:
        for glob in dict.fromkeys(glob for glob in command.globs if classify_glob(glob) or glob == token):
            quoted = f'"{glob}"' if "$" in glob else shlex.quote(glob)
            text = re.sub(rf"(?<!\S){re.escape(glob)}(?!\S)", quoted.replace("\\", r"\\"), text)
    elif fix.kind is FixKind.ADD and trigger.missing_features[0][1] is FeatureKind.FLAG:
        text = re.sub(rf"(?<![^\s/]){re.escape(action)}(?!\S)", lambda _: f"{action} {fix.text}", text, count=1)
    elif fix.kind is FixKind.ADD and fix.text == f"{token} ''":
        text = re.sub(rf"(?<!\S){word}(?!\S)", lambda _: fix.text, text, count=1)
    elif fix.kind is FixKind.DROP and kind is FeatureKind.SUBCOMMAND:
        text = re.sub(rf"(?<!\S){re.escape(action)} +(?={word}(?!\S))", "", text, count=1)
    elif fix.kind is FixKind.REPLACE:
        pattern = rf"(?<!\S)\S+ -m {word}(?!\S)" if trigger.python_module else rf"(?<![^\s,=]){word}(?![^\s,=])"
        text = re.sub(pattern, lambda _: fix.text, text, count=1)
    elif fix.kind is FixKind.DROP and kind is FeatureKind.VALUE:
        text = re.sub(rf",{word}(?![^\s,\"'])|(?<![^\s=\"']){word},", "", text, count=1)
    elif fix.kind in (FixKind.DROP, FixKind.DROP_WITH_VALUE):
        value = r"(?:[= ](?!-)[\w.,:/-]+)" if fix.kind is FixKind.DROP_WITH_VALUE else r"(?:=[\w.,:/-]+)?"
        text = re.sub(rf"(?<!\S){word}{value}(?:\s+|$)", "", text, count=1).rstrip()
    return text


def _is_only_change(fix: Fix, trigger: Trigger, original: Command, rewritten: Command) -> bool:
    difference = compute_difference(original, rewritten)
    if fix.kind is FixKind.QUOTE:
        return not difference.removed and not difference.added
    # A changed word that contains whitespace shows that the substitution matched inside a quoted argument.
    if any(re.search(r"\s", word) for word in difference.removed + difference.added):
        return False
    if trigger.feature[1] is FeatureKind.SUBCOMMAND and fix.kind is FixKind.DROP:
        return difference == Difference((trigger.feature[0],), ())
    if trigger.feature[1] is not FeatureKind.PROGRAM:
        return bool(trigger.python_module) or original.prefix == rewritten.prefix
    program = trigger.feature[2].rpartition(" ")[2]
    if program in original.wrappers:
        return rewritten.words == original.words
    arguments = original.words[1:]
    has_same_assignments = not any("=" in word for word in difference.removed)
    return has_same_assignments and rewritten.words[len(rewritten.words) - len(arguments) :] == arguments
