"""Selects the warnings for a running agent: at a session's start, on a prompt, around a tool call, and at its stop."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from itertools import chain, islice
from typing import Concatenate, NamedTuple

from graphsvc.analysis.actions import classify_command
from graphsvc.analysis.entity_access import find_entity_accesses, get_file_accesses
from graphsvc.analysis.shell.detection import infer_shell
from graphsvc.analysis.shell.normalization import normalize_command
from graphsvc.analysis.shell.splitting import split_line, split_reachable_commands
from graphsvc.analysis.steps import analyze_call
from graphsvc.domain.display import DEFAULT_BUDGET_TOKENS
from graphsvc.domain.entities import AccessMode, EntityAccess
from graphsvc.domain.errors import InvalidInputError, TooLargeError
from graphsvc.domain.sessions import Call, Outcome
from graphsvc.domain.shells import Shell
from graphsvc.domain.steps import Command, Step, StepKind
from graphsvc.domain.warnings import AgentContext, AgentWarning, WarningKind
from graphsvc.logs.terminal import strip_terminal_codes
from graphsvc.pitfalls.briefing import select_within_budget
from graphsvc.pitfalls.index import Match
from graphsvc.pitfalls.messages import build_briefing_line, build_prerequisite_warning, build_warning
from graphsvc.pitfalls.models import Pitfall, Scope
from graphsvc.preflight.index import Snapshot
from graphsvc.preflight.session_state import MAX_WARNINGS_PER_EVENT, SessionState
from graphsvc.preflight.session_store import SessionStore
from graphsvc.rules.checks import CheckIndex, ComplianceTracker, select_executed_steps
from graphsvc.rules.index import apply_advice, build_rule_warning, build_violation_warning

MAX_COMMAND_LENGTH = 200_000
OUTPUT_END_LENGTH = 4000
MAX_SKILL_SUGGESTIONS = 2
MAX_RULES = 40


class _PlannedStep(NamedTuple):
    """One command of a shell line that has not run yet."""

    action: str
    kind: StepKind
    command: Command
    accesses: list[EntityAccess]
    """Empty unless the blast radius index or a rule check needs them."""


type _SessionMethod[**Parameters, Result] = Callable[Concatenate[PreflightService, AgentContext, Parameters], Result]


def _save_session_after[**Parameters, Result](
    method: _SessionMethod[Parameters, Result],
) -> _SessionMethod[Parameters, Result]:
    @wraps(method)
    def call_and_save(
        self: PreflightService, context: AgentContext, /, *arguments: Parameters.args, **options: Parameters.kwargs
    ) -> Result:
        result = method(self, context, *arguments, **options)
        self.sessions.save(context.session_id)
        return result

    return call_and_save


class PreflightService:
    """Computes warnings from the current snapshot, and sends each one once per session."""

    def __init__(self, get_snapshot: Callable[[], Snapshot], sessions: SessionStore | None = None) -> None:
        self._get_snapshot = get_snapshot
        self.sessions = sessions or SessionStore()

    @_save_session_after
    def build_briefing(
        self, context: AgentContext, prompt: str | None = None, budget: int = DEFAULT_BUDGET_TOKENS
    ) -> list[AgentWarning]:
        """Return the rules, skills and pitfalls relevant to `prompt`, or to a session's start, in `budget` tokens."""
        if budget < 0:
            raise InvalidInputError(f"`budget` must be at least 0, got {budget}.")
        snapshot, scope, state = self._resolve_context(context)
        if prompt:
            rules = snapshot.rules.match_prompt(prompt, scope.project)
            suggestions = snapshot.skill_suggestions.suggest_for_prompt(prompt, scope.project)
            pitfalls = snapshot.learned.briefing_index.rank_for_prompt(prompt, scope)
        else:
            rules = snapshot.rules.activate(scope.project)
            suggestions = snapshot.skill_suggestions.suggest_for_project(scope.project)
            pitfalls = snapshot.learned.briefing_index.rank_for_session(scope)

        rule_warnings = map(build_rule_warning, islice(rules, MAX_RULES))
        pitfall_warnings = _iterate_briefing_lines(snapshot, pitfalls, scope)
        learned = chain(islice(suggestions, MAX_SKILL_SUGGESTIONS), pitfall_warnings)
        unsent_rules = (warning for warning in rule_warnings if warning.id not in state.sent_warning_ids)
        unsent_learned = (warning for warning in learned if warning.id not in state.sent_warning_ids)
        learned_limit = MAX_WARNINGS_PER_EVENT if prompt else None

        selected = select_within_budget(chain(unsent_rules, islice(unsent_learned, learned_limit)), budget)
        return state.take_unsent(selected, len(selected))

    @_save_session_after
    def check_command(self, context: AgentContext, line: str, *, awaits_result: bool = False) -> list[AgentWarning]:
        """Return the warnings for the shell `line` before it runs. A violated `never` rule is reported every time.

        With `awaits_result`, `line` counts as executed only once `record_result` reports it. Otherwise it counts now.
        """
        _check_line_length(line)
        snapshot, scope, state = self._resolve_context(context)
        shell = _get_shell(context, line)
        commands = split_line(line, shell)
        workspace = snapshot.get_workspace(context.cwd or "")
        checks, _ = snapshot.rules.get_checks(scope.project)
        steps = []
        for command in split_reachable_commands(line, shell):
            action, kind = classify_command(command)
            needs_accesses = snapshot.blast_index or (checks and kind is StepKind.EDIT)
            accesses = list(find_entity_accesses(command, kind, workspace, None)) if needs_accesses else []
            steps.append(_PlannedStep(action, kind, command, accesses))

        suggestions = snapshot.skill_suggestions
        warnings: list[AgentWarning] = []
        if snapshot.blast_index:
            distinct_accesses = dict.fromkeys(access for step in steps for access in step.accesses)
            warnings += snapshot.blast_index.find_warnings(
                distinct_accesses, scope.project, suggestions.find_skills_using_entity, workspace.cwd
            )
        executed_actions = state.executed_actions if context.session_id else None
        matches = snapshot.learned.pitfall_index.predict_failures(commands, scope, executed_actions, workspace)
        warnings += _iterate_pitfall_warnings(snapshot, matches, scope)
        if suggestions:
            for action, _ in map(classify_command, commands):
                warnings += suggestions.suggest_for_action(action, scope.project)

        prerequisites = snapshot.learned.prerequisites
        if awaits_result and not checks and not any((scope.project, step.action) in prerequisites for step in steps):
            return state.take_unsent(warnings)
        progress = state.copy_progress() if awaits_result else state
        violations = _find_rule_violations(snapshot, steps, scope, progress.compliance)
        # Without a session, it is not known which steps ran before the line.
        if context.session_id:
            missing_steps = [warning for warning in violations if warning.kind is WarningKind.MISSING_STEP]
            warnings = [*missing_steps, *warnings, *_check_prerequisites(snapshot, steps, scope, progress)]
        return [warning for warning in violations if warning.kind is WarningKind.RULE] + state.take_unsent(warnings)

    @_save_session_after
    def check_stop(self, context: AgentContext) -> list[AgentWarning]:
        """Return a warning for each rule that requires a step that the session has not run since its last edit."""
        snapshot, scope, state = self._resolve_context(context)
        checks, rules_by_check = snapshot.rules.get_checks(scope.project)
        return state.take_unsent(
            build_violation_warning(rules_by_check[check], check, ("stop", state.compliance.edit_count))
            for check in state.compliance.find_unmet_checks(checks)
            if check in rules_by_check
        )

    @_save_session_after
    def hold_command(self, context: AgentContext, line: str) -> list[AgentWarning]:
        """Return the near-certain pitfalls for which `line` should be denied, each once per session.

        Without a session id the result is empty, since a retry could not be recognized and would be denied again.
        """
        if not context.session_id:
            return []
        _check_line_length(line)
        snapshot, scope, state = self._resolve_context(context)
        commands = split_line(line, _get_shell(context, line))
        workspace = snapshot.get_workspace(context.cwd or "")
        matches = snapshot.learned.pitfall_index.predict_failures(commands, scope, state.executed_actions, workspace)
        held = (
            match
            for match in matches
            if match.predictor and match.predictor.is_near_certain and match.pitfall.id not in state.held_pitfall_ids
        )
        warnings_by_id = {warning.id: warning for warning in _iterate_pitfall_warnings(snapshot, held, scope)}
        state.held_pitfall_ids.update(warnings_by_id)
        state.sent_warning_ids.update(warnings_by_id)
        return list(warnings_by_id.values())[:MAX_WARNINGS_PER_EVENT]

    @_save_session_after
    def record_result(self, context: AgentContext, line: str, output: str, failed: bool | None) -> list[AgentWarning]:
        """Record that `line` ran, and return the known fixes for errors in `output`. `failed` is None if unknown."""
        _check_line_length(line)
        snapshot, scope, state = self._resolve_context(context)
        outcome = {None: Outcome.UNKNOWN, True: Outcome.FAILED, False: Outcome.OK}[failed]
        output = _truncate_output(strip_terminal_codes(output))
        call = Call("", "", outcome, line, output=output, shell=_get_shell(context, line, output))
        workspace = snapshot.get_workspace(context.cwd or "")
        checks, _ = snapshot.rules.get_checks(scope.project)

        warnings: list[AgentWarning] = []
        for step in select_executed_steps(analyze_call(0, call, workspace)):
            _record_step(state, checks, step)
            if step.diagnostics:
                matches = snapshot.learned.pitfall_index.match_failure(step, scope)
                warnings += _iterate_pitfall_warnings(snapshot, matches, scope)
        return state.take_unsent(warnings)

    @_save_session_after
    def record_missed_calls(self, context: AgentContext, calls: Iterable[Call]) -> None:
        """Record `calls` from the session's log, for which no hook event arrived."""
        snapshot, scope, state = self._resolve_context(context)
        workspace = snapshot.get_workspace(context.cwd or "")
        checks, _ = snapshot.rules.get_checks(scope.project)
        for call in calls:
            for step in select_executed_steps(analyze_call(0, call, workspace)):
                _record_step(state, checks, step)

    def has_rule_checks(self, context: AgentContext) -> bool:
        snapshot, scope, _ = self._resolve_context(context)
        return bool(snapshot.rules.get_checks(scope.project)[0])

    @_save_session_after
    def find_tool_fix(self, context: AgentContext, tool: str, path: str, error: str) -> list[AgentWarning]:
        """Return the known fixes for the `error` of a `tool` other than a shell. `path` is its input, or empty."""
        snapshot, scope, state = self._resolve_context(context)
        output = _truncate_output(strip_terminal_codes(error))
        call = Call("", tool, Outcome.FAILED, paths=(path,) if path else (), output=output)
        (step,) = analyze_call(0, call, snapshot.get_workspace(context.cwd or ""))
        matches = snapshot.learned.pitfall_index.match_failure(step, scope)
        return state.take_unsent(_iterate_pitfall_warnings(snapshot, matches, scope))

    @_save_session_after
    def record_edit(self, context: AgentContext, paths: Iterable[str] = ()) -> list[AgentWarning]:
        """Record an edit, which makes earlier steps stale, and return warnings about the dependents of `paths`."""
        snapshot, scope, state = self._resolve_context(context)
        state.record_edit()
        workspace = snapshot.get_workspace(context.cwd or "")
        accesses = get_file_accesses(paths, StepKind.EDIT, workspace, None)
        find_skills = snapshot.skill_suggestions.find_skills_using_entity
        return state.take_unsent(snapshot.blast_index.find_warnings(accesses, scope.project, find_skills))

    def reset_sent_warnings(self, session_id: str) -> None:
        """Allow warnings to be sent again, after the agent's context was cleared. Executed actions are kept."""
        self.sessions.get_state(session_id).sent_warning_ids.clear()
        self.sessions.save(session_id)

    def _resolve_context(self, context: AgentContext) -> tuple[Snapshot, Scope, SessionState]:
        snapshot = self._get_snapshot()
        scope = snapshot.resolve_scope(context.project, context.cwd, context.machine)
        return snapshot, scope, self.sessions.get_state(context.session_id)


def _record_step(state: SessionState, checks: CheckIndex, step: Step) -> None:
    if step.is_edit:
        state.record_edit()
    state.compliance.record_step(checks, step)
    if not step.command or step.is_edit:
        return
    if step.error_kind:
        state.actions_since_edit.discard(step.action)
    elif step.action not in state.actions_since_edit and _has_effect(step.kind, step.command):
        state.record_action(step.action)


def _iterate_briefing_lines(snapshot: Snapshot, pitfalls: Iterable[Pitfall], scope: Scope) -> Iterator[AgentWarning]:
    seen_ids = set()
    for pitfall in pitfalls:
        advice = snapshot.rules.find_advice(pitfall, scope.project)
        if (
            line := apply_advice(build_briefing_line(pitfall, scope), advice, is_briefing=True)
        ) and line.id not in seen_ids:
            seen_ids.add(line.id)
            yield line


def _iterate_pitfall_warnings(snapshot: Snapshot, matches: Iterable[Match], scope: Scope) -> Iterator[AgentWarning]:
    for match in matches:
        if warning := apply_advice(
            build_warning(match, scope), snapshot.rules.find_advice(match.pitfall, scope.project)
        ):
            yield warning


def _find_rule_violations(
    snapshot: Snapshot, steps: Iterable[_PlannedStep], scope: Scope, compliance: ComplianceTracker
) -> list[AgentWarning]:
    """Record `steps` in `compliance`, and return one warning for each rule check that they would violate."""
    checks, rules_by_check = snapshot.rules.get_checks(scope.project)
    if not checks:
        return []
    warnings_by_id = {}
    previous_command = None
    for step in steps:
        if step.kind is StepKind.EDIT and any(access.mode is AccessMode.CHANGE for access in step.accesses):
            compliance.record_edit()
        for check, is_obeyed in compliance.predict_command(checks, step.command, previous_command):
            if not is_obeyed:
                warning = build_violation_warning(rules_by_check[check], check, compliance.edit_count)
                warnings_by_id[warning.id] = warning
        previous_command = step.command
    return list(warnings_by_id.values())


def _check_prerequisites(
    snapshot: Snapshot, steps: Iterable[_PlannedStep], scope: Scope, state: SessionState
) -> Iterator[AgentWarning]:
    """Record the actions of `steps` in `state`, and yield a warning for each learned prerequisite that has not run."""
    for step in steps:
        if _has_effect(step.kind, step.command):
            prerequisite = snapshot.learned.prerequisites.get((scope.project, step.action))
            if prerequisite and prerequisite.first not in state.actions_since_edit:
                yield build_prerequisite_warning(prerequisite)
            state.record_action(step.action)


def _has_effect(kind: StepKind, command: Command) -> bool:
    return kind is StepKind.EXECUTE and not normalize_command(command).is_dry_run


def _get_shell(context: AgentContext, line: str, output: str = "") -> Shell:
    return context.shell or infer_shell(line, context.cwd or "", output=output)


def _check_line_length(line: str) -> None:
    if len(line) > MAX_COMMAND_LENGTH:
        raise TooLargeError(f"`command` may have at most {MAX_COMMAND_LENGTH:,} characters, got {len(line):,}.")


def _truncate_output(output: str) -> str:
    if len(output) <= 2 * OUTPUT_END_LENGTH:
        return output
    return f"{output[:OUTPUT_END_LENGTH]}\n{output[-OUTPUT_END_LENGTH:]}"
