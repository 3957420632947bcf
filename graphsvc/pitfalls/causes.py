"""Computes the key by which a failure is grouped, from that failure alone."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from graphsvc.analysis.command_diagnostics import CMDLET
from graphsvc.analysis.error_extraction import remove_shell_prefix
from graphsvc.analysis.error_lines import matches_pattern
from graphsvc.analysis.outcomes import tokenize_error
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.steps import Diagnostic, FailureCategory, Step
from graphsvc.pitfalls.features import extract_features, normalize_action
from graphsvc.pitfalls.models import Cause, Feature, FeatureKind, Trigger

MAX_TEMPLATE_WORDS = 7
MIN_STATEMENT_WORDS = 4
MIN_DISTINCTIVE_LETTERS = 16

_LABELS = re.compile(r"^\W*(?:(?i:[\w.]*error|fatal|panic|warning|err!?)\b:? *)*")
_SENTENCE_END = re.compile(r"[.!?] +(?=[A-Z(])|。|; ")
_VARIABLE_PART = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|`[^`]*`|‘[^’]*’|“[^”]*”|「[^」]*」|«[^»]*»|\([^()]*\)"""
    r"|[!-~]*(?:[\d/\\*]|[a-z][._][a-z])[!-~]*",
    re.ASCII,
)
_COUNT_ERROR = re.compile(r"(?i)(?:unexpected|unrecognized|extra|too many) (?:\w+ )?arg|accepts .*arg")
_NAME_ERROR = re.compile(r"(?i)command|script|task|target")
_OPTION = re.compile(r"--?[A-Za-z]")
_REJECTABLE_KINDS = (FeatureKind.SUBCOMMAND, FeatureKind.FLAG, FeatureKind.VALUE, FeatureKind.ACTION)


def list_causes(step: Step, diagnostic: Diagnostic) -> list[tuple[Cause, str]]:
    """Return the possible causes of `diagnostic`, most specific first, each with its message."""
    causes = {_identify_cause(step, diagnostic): diagnostic.message}
    if diagnostic.category is FailureCategory.OTHER:
        # The text after the last colon is often an unquoted value.
        statement = diagnostic.message.rpartition(": ")[0]
        if len(build_template(statement).split()) > 1:
            causes.setdefault(_identify_cause(step, replace(diagnostic, message=statement)), diagnostic.message)
        for message in diagnostic.other_messages:
            causes.setdefault(_identify_cause(step, replace(diagnostic, message=message)), message)
    return list(causes.items())


def _identify_cause(step: Step, diagnostic: Diagnostic) -> Cause:
    category, message = diagnostic.category, diagnostic.message
    if category is FailureCategory.MISSING_PROGRAM and diagnostic.name != CMDLET:
        return Cause(category, features=(("", FeatureKind.PROGRAM, diagnostic.name),))
    if diagnostic.name:
        return Cause(category, diagnostic.name)
    action = normalize_action(step.action)
    if category is FailureCategory.ARGUMENT and step.command:
        named = [
            feature
            for feature, word in extract_features(step.action, step.command).items()
            if feature[1] in _REJECTABLE_KINDS and is_named_in_error(message, feature, word)
        ]
        if named:
            return Cause(category, features=(min(remove_valued_flags(named), key=get_feature_rank),))
    if category is FailureCategory.SHELL:
        # A shell states the error, a colon, and the word that caused it.
        message = remove_shell_prefix(message).partition(": ")[0]
    operands = set(step.command.words[1:]).difference(action.split()) if step.command else set()
    template = build_template(message.replace(step.text, "*") if " " in step.text else message, operands)
    is_specific_to_action = (
        category is FailureCategory.ARGUMENT
        or matches_pattern("timeout", message)
        or (category is not FailureCategory.SHELL and sum(map(str.isalpha, template)) < MIN_DISTINCTIVE_LETTERS)
    )
    return Cause(category, template=f"{action}: {template}" if is_specific_to_action else template)


def compute_cause_id(cause: Cause) -> str:
    """A cause that is one feature has the id of its trigger, under which release 0.1.0 stored mutes."""
    return compute_content_id(Trigger(cause.features[0]) if cause.features else cause)


def build_template(message: str, operands: Collection[str] = ()) -> str:
    """Return the first sentence of `message`, with its quoted values, paths, numbers and `operands` masked."""
    sentence = _SENTENCE_END.split(_LABELS.sub("", remove_shell_prefix(message)), maxsplit=1)[0]
    words: list[str] = []
    for token in _VARIABLE_PART.sub(" * ", sentence).split():
        word = token.strip(":,.")
        word = "*" if word in operands or not any(map(str.isalpha, word)) else word.lower()
        if word != "*" or words[-1:] != ["*"]:
            words.append(word)
        # What follows a complete statement and a colon is its detail.
        if token.endswith(":") and len(words) >= MIN_STATEMENT_WORDS:
            break
    return " ".join(words[:MAX_TEMPLATE_WORDS]).strip("* ")


def remove_valued_flags(named: Collection[Feature]) -> list[Feature]:
    """Drop each flag whose value is also in `named`: an error that names both rejects the value."""
    flags = {word.partition(" ")[0] for _, kind, word in named if kind is FeatureKind.VALUE}
    return [feature for feature in named if feature[1] is not FeatureKind.FLAG or feature[2] not in flags]


def get_feature_rank(feature: Feature) -> tuple[int, Feature]:
    """Return a sort key that puts the most specific feature first."""
    return list(FeatureKind).index(feature[1]), feature


def is_named_in_error(error: str, feature: Feature, word: str) -> bool:
    """Whether `error` refers to `feature`, which comes from `word` of the command."""
    kind, tokens = feature[1], tokenize_error(error)
    match kind:
        case FeatureKind.OPERAND_COUNT:
            return bool(_COUNT_ERROR.search(error)) and word in error
        case FeatureKind.PATH:
            return "404" in tokens
        case FeatureKind.FLAG:
            return _is_flag_named(error, tokens, word)
        case FeatureKind.SYNTAX:
            return word in remove_shell_prefix(error)
        case FeatureKind.SUBCOMMAND:
            # An error about a later word often repeats the command that it belongs to.
            return word in tokens and f"{feature[0]} {word}" not in error and bool(_NAME_ERROR.search(error))
        case FeatureKind.ACTION:
            return word in tokens and " " in feature[0] and bool(_NAME_ERROR.search(error))
        case FeatureKind.GLOB | FeatureKind.OPERAND:
            return word in tokens or (len(word) > 3 and not word.isalnum() and word in remove_shell_prefix(error))
    return bool(word) and word in tokens


def _is_flag_named(error: str, tokens: Collection[str], flag: str) -> bool:
    """Parsers echo a flag with or without its dashes, and `--lib` may be reported as "library"."""
    is_quoted = flag in tokens or any(token.startswith(f"{flag}=") for token in tokens)
    if is_quoted or any(_OPTION.match(token) for token in tokens):
        return is_quoted
    name = flag.lstrip("-")
    if len(name) == 1:
        return bool(re.search(rf"(?:option|flag|switch)\W+{name}(?![\w)-])", error))
    return name in tokens or (len(name) > 2 and flag[1] == "-" and any(token.startswith(name) for token in tokens))
