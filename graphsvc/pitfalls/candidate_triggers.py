"""Lists the triggers that could explain one failure. `predictors` tests them against the successful commands."""

from msgspec import Struct

from graphsvc.analysis.command_diagnostics import BACKTICKS, ESCAPED_EXCLAMATION
from graphsvc.domain.steps import FailureCategory, StepKind
from graphsvc.pitfalls.causes import get_feature_rank, is_named_in_error, remove_valued_flags
from graphsvc.pitfalls.differences import is_launcher_change
from graphsvc.pitfalls.executions import CODE_CATEGORIES, Failure
from graphsvc.pitfalls.features import QUOTED_BACKTICKS, normalize_action
from graphsvc.pitfalls.models import Feature, FeatureKind, Trigger

MAX_ADDED_FEATURES = 2

_ADDABLE_KINDS = (FeatureKind.FLAG, FeatureKind.VARIABLE, FeatureKind.WRAPPER)
_ACTION_KINDS = (
    FeatureKind.FLAG,
    FeatureKind.VALUE,
    FeatureKind.OPERAND_COUNT,
    FeatureKind.PATH,
    FeatureKind.OPERAND,
    FeatureKind.ACTION,
)
_NAMED_KINDS = {
    FailureCategory.SHELL: (FeatureKind.GLOB, FeatureKind.SYNTAX, FeatureKind.OPERAND),
    FailureCategory.ARGUMENT: (FeatureKind.SUBCOMMAND, *_ACTION_KINDS),
    FailureCategory.PATH: (FeatureKind.OPERAND,),
}


class Candidate(Struct, frozen=True):
    trigger: Trigger
    is_named: bool
    """Whether the error refers to it."""


def list_candidates(failure: Failure) -> list[Candidate]:
    """Return the most specific candidate first. Only a shell command has candidates."""
    step, category = failure.execution.step, failure.diagnostic.category
    # The successes of an idle command are not recorded, so only its shell syntax can be evaluated.
    is_idle = step.kind is StepKind.NO_OP and category is not FailureCategory.SHELL
    if not step.command or is_idle or category in CODE_CATEGORIES:
        return []
    if failure.diagnostic.name == BACKTICKS and category is FailureCategory.SHELL:
        return [Candidate(Trigger(("", FeatureKind.SYNTAX, QUOTED_BACKTICKS)), is_named=True)]
    if failure.diagnostic.name == ESCAPED_EXCLAMATION:
        return []
    named = {
        feature
        for feature, word in failure.feature_words.items()
        if is_named_in_error(failure.diagnostic.message, feature, word)
    }
    programs = [feature for feature in named if feature[1] is FeatureKind.PROGRAM]
    if category is FailureCategory.MISSING_PROGRAM and programs:
        return [Candidate(Trigger(max(programs)), is_named=True)]
    if failure.prerequisite:
        action = normalize_action(step.action)
        earlier_action = (action, FeatureKind.EARLIER_ACTION, failure.prerequisite.step.action)
        return [Candidate(Trigger((action, FeatureKind.ACTION, ""), (earlier_action,)), is_named=False)]
    features = sorted(_select_features(failure, named), key=get_feature_rank)
    if category is FailureCategory.ARGUMENT:
        features = remove_valued_flags(features)
    return [Candidate(Trigger(feature), feature in named) for feature in features] + _list_omissions(failure)


def _select_features(failure: Failure, named: set[Feature]) -> list[Feature]:
    step, category, retry = failure.execution.step, failure.diagnostic.category, failure.changed_retry
    if kinds := _NAMED_KINDS.get(category):
        features = [feature for feature in named if feature[1] in kinds]
    elif step.kind is StepKind.READ_LOCAL and category is not FailureCategory.POLICY:
        features = [feature for feature in named if feature[1] is FeatureKind.OPERAND]
    else:
        features = [
            feature
            for feature in failure.feature_words
            if (feature[1] in _ACTION_KINDS and feature[1] is not FeatureKind.OPERAND_COUNT)
            or (feature in named and feature[1] in (FeatureKind.OPERAND_COUNT, FeatureKind.SYNTAX))
        ]
    # Quoting a pattern changes no word of the command.
    if not retry or category is FailureCategory.SHELL:
        return features
    is_launch_error = step.command and retry.step.command and is_launcher_change(step.command, retry.step.command)
    if is_launch_error and category is not FailureCategory.ARGUMENT:
        features = [feature for feature in failure.feature_words if feature[1] is FeatureKind.PROGRAM]
    return [feature for feature in features if feature not in retry.features]


def _list_omissions(failure: Failure) -> list[Candidate]:
    """Return a candidate for each feature that the successful retry added."""
    failed, retry, error = failure.execution, failure.changed_retry, failure.diagnostic.message
    if not retry or retry.step.action != failed.step.action or failure.diagnostic.category is FailureCategory.SHELL:
        return []
    new_features = sorted(retry.features - failed.features)
    for action, kind, word in new_features:
        flag = (action, FeatureKind.FLAG, word.removesuffix(" ''"))
        if kind is FeatureKind.VALUE and word.endswith(" ''") and flag in failed.features:
            return [Candidate(Trigger(flag, ((action, kind, word),)), is_named=False)]
    added = [feature for feature in new_features if feature[1] in _ADDABLE_KINDS]
    added = [feature for feature in added if not _is_bundled_flag(feature, added)]
    retained = sorted(
        (
            feature
            for feature in failed.features & retry.features
            if feature[1] in (FeatureKind.ACTION, FeatureKind.OPERAND)
        ),
        key=lambda feature: (feature[1] is not FeatureKind.ACTION, -len(feature[2]), feature),
    )
    return [
        Candidate(
            Trigger(feature, (missing,)),
            is_named_in_error(error, missing, missing[2])
            or (len(added) == 1 and feature[1] is FeatureKind.OPERAND and feature[2] in error),
        )
        for missing in (added if len(added) <= MAX_ADDED_FEATURES else [])
        for feature in retained
    ]


def _is_bundled_flag(feature: Feature, others: list[Feature]) -> bool:
    """Whether `feature` is one letter of a bundle such as `-la` among `others`."""
    flag = feature[2]
    return len(flag) == 2 and any(len(other[2]) > 2 and other[2][1] != "-" and flag[1] in other[2] for other in others)
