"""Looks up pitfalls by a command's features or by a failure's cause, in time independent of their number."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from typing import NamedTuple

from graphsvc.analysis.actions import classify_command
from graphsvc.analysis.projects.workspace_paths import Workspace, resolve_directory
from graphsvc.analysis.shell.package_options import list_package_directories
from graphsvc.domain.steps import Command, Step
from graphsvc.pitfalls.causes import list_causes
from graphsvc.pitfalls.conditions import is_in_checkout, meets_conditions
from graphsvc.pitfalls.executions import CONVENTIONS, Execution, is_exempt
from graphsvc.pitfalls.features import (
    extract_syntax_features,
    has_custom_search_path,
    iterate_action_features,
    iterate_shell_features,
    normalize_action,
)
from graphsvc.pitfalls.guards import Guard, iterate_guards
from graphsvc.pitfalls.models import Cause, Feature, FeatureKind, Pitfall, PitfallStatus, Predictor, Scope
from graphsvc.pitfalls.scope_inference import is_in_scope

_UNKNOWN_WORKSPACE = Workspace("", "", "")


class Match(NamedTuple):
    pitfall: Pitfall
    predictor: Predictor | None = None
    command: Command | None = None
    """The command that `predictor` matched."""


class PitfallIndex:
    """It is never modified. `replace_pitfalls` returns a copy."""

    def __init__(self, pitfalls: Iterable[Pitfall] = ()) -> None:
        self._by_feature: dict[Feature, list[tuple[Pitfall, Predictor]]] = {}
        self._by_cause: dict[Cause, Pitfall] = {}
        self._programs: set[str] = set()
        self._has_syntax_triggers = False
        self._add_pitfalls(pitfalls)

    def replace_pitfalls(self, removed: Iterable[Pitfall], added: Iterable[Pitfall]) -> PitfallIndex:
        index = copy(self)
        index._by_feature, index._by_cause = self._by_feature.copy(), self._by_cause.copy()
        index._programs = self._programs.copy()
        for pitfall in removed:
            for cause in pitfall.causes:
                if index._by_cause.get(cause) is pitfall:
                    del index._by_cause[cause]
            for feature in {predictor.trigger.feature for predictor in pitfall.predictors}:
                if entries := [entry for entry in index._by_feature.pop(feature, ()) if entry[0] is not pitfall]:
                    index._by_feature[feature] = entries
        index._add_pitfalls(added)
        return index

    def _add_pitfalls(self, pitfalls: Iterable[Pitfall]) -> None:
        for pitfall in (pitfall for pitfall in pitfalls if pitfall.status is not PitfallStatus.MUTED):
            self._by_cause |= dict.fromkeys(pitfall.causes, pitfall)
            for predictor in (predictor for predictor in pitfall.predictors if not predictor.is_faded):
                action, kind, _ = feature = predictor.trigger.feature
                entries = [*self._by_feature.get(feature, ()), (pitfall, predictor)]
                self._by_feature[feature] = sorted(entries, key=lambda entry: entry[0].id)
                self._programs.add(action.partition(" ")[0])
                self._has_syntax_triggers |= kind is FeatureKind.SYNTAX

    def predict_failures(
        self,
        commands: Sequence[Command],
        caller: Scope,
        earlier_actions: Collection[str] | None,
        workspace: Workspace = _UNKNOWN_WORKSPACE,
    ) -> Iterator[Match]:
        """`commands` are those of one line. `earlier_actions` is None if the session's history is unknown."""
        if self._has_syntax_triggers:
            yield from self._match_features(sorted(extract_syntax_features(commands)), caller, None)
        line_actions: set[str] = set()
        guards: list[Guard] = []
        for index, command in enumerate(commands):
            action = classify_command(command)[0]
            for match in self._match_command(action, command, caller):
                assert match.predictor
                trigger = match.predictor.trigger
                if trigger.requires_earlier_action and (
                    earlier_actions is None or is_exempt(trigger, (), {*earlier_actions, *line_actions})
                ):
                    continue
                guards = guards or list(iterate_guards(commands))
                if not guards[index].covers_trigger(trigger) and meets_conditions(
                    match.predictor.conditions, command, caller, _find_directory(command, workspace)
                ):
                    yield match
            line_actions.add(action)

    def match_execution(self, execution: Execution) -> Iterator[Match]:
        """Yield the pitfalls that would have been predicted for a recorded command."""
        step, scope = execution.step, execution.origin.scope
        for match in self._match_features(sorted(execution.features), scope, step.command):
            if (
                match.predictor
                and step.command
                and not execution.is_exempt(match.predictor.trigger)
                and meets_conditions(match.predictor.conditions, step.command, scope, step.package_directory)
            ):
                yield match

    def match_failure(self, step: Step, caller: Scope) -> Iterator[Match]:
        """Yield the pitfalls with the cause of a diagnostic of `step`. Faded ones are included."""
        for diagnostic in step.diagnostics:
            pitfall = next(
                filter(None, (self._by_cause.get(cause) for cause, _ in list_causes(step, diagnostic))), None
            )
            # The output of a linter already says what to change.
            if pitfall and pitfall.category in CONVENTIONS and not pitfall.fix:
                continue
            if pitfall and (caller.project in pitfall.projects or is_in_scope(pitfall.scopes, caller)):
                matches = self._match_command(step.action, step.command, caller) if step.command else ()
                yield next((match for match in matches if match.pitfall is pitfall), Match(pitfall))

    def _match_command(self, action: str, command: Command, caller: Scope) -> Iterator[Match]:
        features = dict(iterate_shell_features(command))
        if normalize_action(action).partition(" ")[0] in self._programs:
            features.update(iterate_action_features(action, command))
        return self._match_features(features, caller, command)

    def _match_features(self, features: Collection[Feature], caller: Scope, command: Command | None) -> Iterator[Match]:
        for feature in features:
            for pitfall, predictor in self._by_feature.get(feature, ()):
                if (
                    is_in_scope(predictor.scopes, caller)
                    and not is_exempt(predictor.trigger, features, ())
                    and not (predictor.trigger.python_module and command and _has_explicit_interpreter(command))
                ):
                    yield Match(pitfall, predictor, command)


def _find_directory(command: Command, workspace: Workspace) -> str | None:
    """Return None if neither `workspace` nor the line shows where `command` runs."""
    targets = (command.directory, *list_package_directories(command))
    directory = resolve_directory(workspace, *targets)
    return directory if workspace.cwd or (any(targets) and is_in_checkout(directory)) else None


def _has_explicit_interpreter(command: Command) -> bool:
    """Whether a wrapper, a path or `PATH` selects the interpreter, which may have other modules than the default."""
    return bool(command.wrappers) or "/" in command.words[0] or has_custom_search_path(command)
