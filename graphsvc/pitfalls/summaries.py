"""Summarises one session for pitfall mining."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, groupby

from msgspec.structs import replace

from graphsvc.analysis.outcomes import tokenize_error
from graphsvc.analysis.shell.splitting import split_line
from graphsvc.domain.episodes import Episode
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import Command, Step, StepKind
from graphsvc.pitfalls.causes import list_causes
from graphsvc.pitfalls.executions import Execution, Failure, Origin, SessionSummary
from graphsvc.pitfalls.features import extract_features, extract_syntax_features, get_syntax_text, is_environment_loader
from graphsvc.pitfalls.guards import list_installed_programs
from graphsvc.pitfalls.models import Cause, Cost, Feature, FeatureKind, Scope
from graphsvc.pitfalls.recoveries import find_recovery

MAX_RECOVERY_STEPS = 60
MAX_REQUEST_LENGTH = 300


def summarize_session(episodes: Sequence[Episode]) -> SessionSummary:
    timeline = list(_iterate_executions(episodes))
    return SessionSummary(
        origin=timeline[0].origin if timeline else None,
        ended_at=timeline[-1].timestamp if timeline else None,
        actions=frozenset(execution.step.action for execution in timeline),
        executions=tuple(filter(_has_known_result, timeline)),
        failures=tuple(_iterate_failures(timeline)),
    )


def _iterate_executions(episodes: Sequence[Episode]) -> Iterator[Execution]:
    earlier_actions, positions = frozenset[str](), count()
    for episode in episodes:
        scope = Scope(episode.machine, episode.account, episode.project, episode.platform)
        origin = Origin(
            episode.id,
            episode.session_id,
            episode.root_id,
            scope,
            episode.request[:MAX_REQUEST_LENGTH],
            episode.started_at,
        )
        for _, call_steps in groupby(episode.steps, key=lambda step: step.call_index):
            steps = list(call_steps)
            has_failed = any(step.outcome is Outcome.FAILED or step.diagnostics for step in steps)
            is_ambiguous = any(step.error_kind and step.outcome is Outcome.UNKNOWN for step in steps)
            for step, features in zip(steps, _extract_line_features(steps), strict=True):
                is_attributed = not (is_ambiguous if step.error_kind or step.diagnostics else has_failed)
                yield Execution(origin, next(positions), step, features, earlier_actions, is_attributed)
                if step.kind is StepKind.EXECUTE and step.outcome is Outcome.OK and step.action not in earlier_actions:
                    earlier_actions |= {step.action}


def _extract_line_features(steps: Sequence[Step]) -> Iterator[frozenset[Feature]]:
    """Yield the features of each of one call's `steps`. Each of them has the syntax features of the whole line."""
    commands = [step.command for step in steps if step.command]
    if commands and commands[0].line and any("&&" in step.error_output for step in steps):
        # The commands after the rejected `&&` have no step.
        commands = list(split_line(commands[0].line, commands[0].shell))
    syntax_features = extract_syntax_features(commands)
    has_loaded_environment = False
    for step in steps:
        if not step.command or (step.kind is StepKind.NO_OP and not step.diagnostics):
            yield syntax_features
            continue
        features = _get_command_features(step.action, step.command)
        if has_loaded_environment and not step.diagnostics:
            features = frozenset(feature for feature in features if feature[1] is not FeatureKind.PROGRAM)
        if step.outcome is Outcome.OK and not step.diagnostics and (programs := list_installed_programs(step.command)):
            # An installation is evidence that the program is found from now on.
            features |= {("", FeatureKind.PROGRAM, program) for program in programs}
        yield features | syntax_features if syntax_features else features
        has_loaded_environment = has_loaded_environment or is_environment_loader(step.command)


def _get_command_features(action: str, command: Command) -> frozenset[Feature]:
    """Only the fields that features come from are in the cache's key, since the same command recurs in many lines."""
    essentials = Command(
        command.words,
        text="",
        wrappers=command.wrappers,
        variables=command.variables,
        globs=command.globs,
        prefix=command.prefix,
        inline_shell=command.inline_shell,
    )
    return _extract_feature_set(action, essentials)


@lru_cache(maxsize=4096)
def _extract_feature_set(action: str, command: Command) -> frozenset[Feature]:
    return frozenset(extract_features(action, command))


def _has_known_result(execution: Execution) -> bool:
    step = execution.step
    return bool(step.command and (step.diagnostics or (step.kind is not StepKind.NO_OP and execution.was_accepted)))


def _iterate_failures(timeline: Sequence[Execution]) -> Iterator[Failure]:
    # For each cause, the timeline index up to which calls have been charged to an earlier failure.
    charged_until: dict[Cause, int] = {}
    for index, execution in enumerate(timeline):
        step = execution.step
        for diagnostic in step.diagnostics:
            if not execution.is_attributed and _names_other_command(diagnostic.message, timeline, index):
                continue
            feature_words = _get_feature_words(execution)
            (cause, _), *fallback_causes = list_causes(step, diagnostic)
            later = timeline[index + 1 : index + 1 + MAX_RECOVERY_STEPS]
            recovery = find_recovery(execution, diagnostic, later)
            is_recovered = recovery and recovery.retry.origin is execution.origin
            start = _find_call_start(timeline, index)
            end = (
                _find_call_start(timeline, index + 1 + later.index(recovery.retry)) if recovery and is_recovered else 0
            )
            end = max(end, _find_call_end(timeline, index))
            cost = _sum_cost(timeline[max(start, charged_until.get(cause, 0)) : end])
            charged_until[cause] = max(end, charged_until.get(cause, 0))
            yield Failure(execution, diagnostic, cause, tuple(fallback_causes), feature_words, recovery, cost)


def _names_other_command(message: str, timeline: Sequence[Execution], index: int) -> bool:
    """Whether `message` names the program of another command that shares the error, and not that at `index`."""
    tokens = tokenize_error(message.lower())
    named = [
        other
        for other in timeline[_find_call_start(timeline, index) : _find_call_end(timeline, index)]
        if other.step.action.partition(" ")[0] in tokens
        and any(diagnostic.message == message for diagnostic in other.step.diagnostics)
    ]
    return bool(named) and timeline[index] not in named


def _get_feature_words(execution: Execution) -> dict[Feature, str]:
    step = execution.step
    if not step.command:
        return {}
    syntax = {feature: get_syntax_text(feature) for feature in execution.features if feature[1] is FeatureKind.SYNTAX}
    return syntax | extract_features(step.action, step.command)


def _is_same_call(first: Execution, second: Execution) -> bool:
    return first.origin is second.origin and first.step.call_index == second.step.call_index


def _find_call_start(timeline: Sequence[Execution], index: int) -> int:
    while index and _is_same_call(timeline[index - 1], timeline[index]):
        index -= 1
    return index


def _find_call_end(timeline: Sequence[Execution], index: int) -> int:
    while index + 1 < len(timeline) and _is_same_call(timeline[index + 1], timeline[index]):
        index += 1
    return index + 1


def _sum_cost(executions: Sequence[Execution]) -> Cost:
    steps = [execution.step for execution in executions]
    seconds = math.fsum(step.deliberation_seconds + step.execution_seconds for step in steps)
    return Cost(
        call_count=len({step.call_index for step in steps}),
        seconds=seconds,
        token_count=sum(step.tokens for step in steps),
        dollars=math.fsum(step.dollars for step in steps),
        unpriced_tokens=sum(step.unpriced_tokens for step in steps),
    )


def compact_failure(failure: Failure) -> Failure:
    """Return `failure` without the outputs and accesses of its steps, which only `summarize_session` reads."""

    def compact_execution(execution: Execution) -> Execution:
        step = replace(execution.step, error_output="", output_excerpt="", entity_accesses=())
        return replace(execution, step=step)

    if recovery := failure.recovery:
        prerequisite = recovery.prerequisite and compact_execution(recovery.prerequisite)
        recovery = replace(recovery, retry=compact_execution(recovery.retry), prerequisite=prerequisite)
    return replace(failure, execution=compact_execution(failure.execution), recovery=recovery)
