"""The conditions that a procedure must meet to be offered for review. Each function returns why it does not."""

from collections.abc import Collection, Iterator, Sequence
from itertools import permutations

from graphsvc.analysis.shell.splitting import split_line
from graphsvc.analysis.shell.stash_commands import is_unpaired_stash_action
from graphsvc.pitfalls.executions import is_exempt
from graphsvc.pitfalls.features import extract_features
from graphsvc.pitfalls.models import FeatureKind, Trigger
from graphsvc.recurrence.action_classes import is_version_control
from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.safety.injection import is_injection
from graphsvc.skills.compiler.action_types import (
    BRANCH_SUFFIX,
    find_reversal,
    list_restoring_labels,
    matches_pair,
)
from graphsvc.skills.compiler.parameters import list_parameters
from graphsvc.skills.compiler.procedures import Procedure
from graphsvc.skills.compiler.project_settings import count_settings, is_standard_action
from graphsvc.skills.compiler.shell_rendering import format_step
from graphsvc.skills.compiler.templates import StepTemplate
from graphsvc.skills.models import Quote

MIN_STEPS, MAX_STEPS = 2, 20
MIN_REPRODUCED_SHARE = 0.7
MAX_PARAMETERS = 10
MIN_SETTINGS = 2
MIN_SETTINGS_SESSIONS = 3
"""Two sessions may share a value only because they continue one piece of work."""
INJECTION_REASON = "Its text reads as orders to a model."


def check_actions(labels: Collection[str]) -> str | None:
    """Refuse `labels` if an agent would know all of them without a skill."""
    if labels and all(map(is_version_control, labels)):
        return "It is plain version control, which an agent already knows."
    if labels and all(map(is_standard_action, labels)):
        return "It has only standard commands, which an agent already knows."
    return None


def check_default_steps(steps: Sequence[StepTemplate]) -> str | None:
    """Refuse `steps` if neither their actions nor their order is new to an agent. See `has_project_settings`."""
    labels = [step.label for step in steps if step.is_default and not step.is_edit]
    optional_reads = {step.label for step in steps if step.toggle and step.is_read_only}
    if reason := check_actions(set(labels) - optional_reads):
        return reason
    return "It has fewer than two concrete steps." if steps and len(labels) < MIN_STEPS else None


def has_project_settings(procedure: Procedure) -> bool:
    """Return whether one command's fixed values justify a skill that `check_default_steps` would refuse."""
    return not any(step.is_edit for step in procedure.steps) and any(
        count_settings(step) >= MIN_SETTINGS for step in procedure.default_steps
    )


def check_step_order(steps: Sequence[StepTemplate]) -> str | None:
    """Check the default steps, and the steps that would run with each single toggle."""
    if not steps:
        return "No two sessions ran its steps in the same order."
    if len(steps) > MAX_STEPS:
        return f"It has over {MAX_STEPS} steps."
    for toggle in dict.fromkeys(["", *(step.toggle for step in steps)]):
        selected = [step.label for step in steps if step.is_default != bool(toggle and step.toggle == toggle)]
        if reason := next(find_order_errors(selected, [step.label for step in steps]), None):
            return reason
    return None


def check_procedure(procedure: Procedure) -> str | None:
    reproduction = procedure.reproduction
    if reproduction.whole_runs < MIN_REPRODUCED_SHARE * reproduction.runs:
        return (
            f"One procedure reproduces only {reproduction.whole_runs} of its {reproduction.runs} successful runs; "
            f"most often, {procedure.mismatch}."
        )
    if (count := len(list_parameters(procedure.steps))) > MAX_PARAMETERS:
        return f"It would need {count} parameters; the limit is {MAX_PARAMETERS}."
    return None


def check_pitfalls(procedure: Procedure, triggers: Collection[Trigger]) -> str | None:
    """`triggers` are the conditions under which the known pitfalls predict that a command fails."""
    earlier_labels: list[str] = []
    for step in procedure.steps:
        features = {(step.label, FeatureKind.FLAG, item.key.option) for item in step.arguments if item.is_usual}
        if step.head:
            for command in split_line(format_step(step, brackets="__").removeprefix("| "), step.shell)[-1:]:
                features.update(extract_features(step.label.removesuffix(BRANCH_SUFFIX), command))
        if any(item.feature in features and not is_exempt(item, features, earlier_labels) for item in triggers):
            return f"A known pitfall warns of its step `{step.label}`."
        earlier_labels.append(step.label)
    return None


def check_text(title: str, trigger: str, steps: Sequence[str], quotes: Sequence[Quote]) -> str | None:
    """Check the text of a candidate, whether the compiler or a language model wrote it."""
    reasons = (
        (any(map(is_injection, (title, trigger, *steps))), INJECTION_REASON),
        (len(title.split()) < 2, "Its title is not several words."),
        (not trigger, "Nothing says when to use it."),
        (len({quote.episode_id for quote in quotes}) < MIN_SESSIONS, "It has no quotes from two episodes."),
    )
    return next((reason for applies, reason in reasons if applies), None)


def find_order_errors(labels: Sequence[str], all_labels: Sequence[str]) -> Iterator[str]:
    """Yield each way in which running `labels`, a selection from `all_labels`, would be wrong."""
    for first, second in permutations(dict.fromkeys(labels), 2):
        is_ordered = matches_pair("setups", first, second) or matches_pair("orders", first, second)
        if is_ordered and labels.index(second) < labels.index(first):
            yield f"It would run `{second}` before `{first}`."
    for index, label in enumerate(labels):
        if is_unpaired_stash_action(label, labels[:index]):
            yield f"It would run `{label}` with no earlier step that saves a stash."
        # A downgrade or a stash needs its restoring step even if no run has one.
        known = (*all_labels, *list_restoring_labels(label))
        reversals = [item for other in known if (item := find_reversal(label, other)) and item.suspending == label]
        if reversals and not any(
            item.restoring in labels[index:] or (item.is_symmetric and item.restoring in labels) for item in reversals
        ):
            yield f"It would run `{label}` with no later `{reversals[0].restoring}`."
