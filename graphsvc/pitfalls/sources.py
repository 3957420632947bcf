"""Traces a pitfall to the instruction files that showed agents the failing command."""

from collections import defaultdict
from collections.abc import Sequence

from graphsvc.analysis.actions import classify_command
from graphsvc.analysis.instruction_matching import parse_quoted_commands, restore_placeholders
from graphsvc.domain.steps import Command
from graphsvc.pitfalls.executions import Failure, count_sessions, is_exempt
from graphsvc.pitfalls.features import extract_features
from graphsvc.pitfalls.models import FailureEvent, FeatureKind, Predictor, Quote, Source, Trigger
from graphsvc.pitfalls.rewriting import build_equivalent_command
from graphsvc.pitfalls.serving_policy import is_servable_command
from graphsvc.safety.injection import is_injection

MAX_SOURCES = 10
MAX_QUOTES = 10


def find_sources(predictors: Sequence[Predictor], failures: Sequence[Failure]) -> tuple[Source, ...]:
    """`failures` are in time order. A file that several work trees contain has the path where it was last read."""
    by_file: dict[tuple[str, str], list[tuple[int, str, Quote]]] = defaultdict(list)
    for index, failure in enumerate(failures):
        for excerpt in failure.execution.step.documented_commands:
            quote = _build_quote(predictors, excerpt.quote, failure)
            if quote and not is_injection(f"{excerpt.file} {excerpt.quote}"):
                project = failure.execution.origin.scope.project
                key = (project, excerpt.in_checkout) if excerpt.in_checkout else ("", excerpt.file)
                by_file[key].append((index, excerpt.file, quote))
    sources = [
        Source(
            file=matches[-1][1],
            session_count=count_sessions(failures[index] for index, _, _ in matches),
            quotes=tuple(dict.fromkeys(quote for _, _, quote in matches))[:MAX_QUOTES],
            failures=tuple(dict.fromkeys(_build_event(failures[index]) for index, _, _ in matches)),
        )
        for matches in by_file.values()
    ]
    return tuple(sorted(sources, key=lambda source: (-source.session_count, source.file))[:MAX_SOURCES])


def _build_event(failure: Failure) -> FailureEvent:
    origin = failure.execution.origin
    return FailureEvent(origin.root_id, origin.scope.project, failure.execution.timestamp)


def _build_quote(predictors: Sequence[Predictor], text: str, failure: Failure) -> Quote | None:
    """Return None unless a command in `text` matches one of `predictors`."""
    for predictor in predictors:
        for command in parse_quoted_commands(text):
            if _matches_trigger(predictor.trigger, command, failure):
                rewritten = predictor.fix and build_equivalent_command(predictor.fix, predictor.trigger, command)
                corrected = (
                    text.replace(restore_placeholders(command.text), restore_placeholders(rewritten), 1)
                    if rewritten
                    else text
                )
                return Quote(text, corrected if corrected != text and is_servable_command(corrected) else None)
    return None


def _matches_trigger(trigger: Trigger, command: Command, failure: Failure) -> bool:
    """A command that only needs an earlier step is not wrong."""
    features = extract_features(classify_command(command)[0], command)
    if trigger.requires_earlier_action or trigger.feature not in features or is_exempt(trigger, features, ()):
        return False
    is_broad = trigger.feature[1] in (FeatureKind.ACTION, FeatureKind.OPERAND_COUNT) and not trigger.missing_features
    failed = failure.execution.step.command
    return not is_broad or bool(failed and failed.words == command.words)
