"""Compiles a cluster or a draft into a candidate, or gives the reason why the gate refuses it."""

from collections.abc import Sequence

from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.domain.episodes import Verdict, count_root_sessions
from graphsvc.pitfalls.models import Trigger
from graphsvc.recurrence.episode_features import extract_request
from graphsvc.recurrence.models import EDIT_ACTION_PREFIX, MIN_SESSIONS, Cluster, ClusterKind, Trace, is_recurring
from graphsvc.recurrence.traces import EDIT_FILES_ACTION
from graphsvc.safety import contains_random_value
from graphsvc.safety.dangerous_commands import can_execute_arguments
from graphsvc.safety.injection import is_injection
from graphsvc.skills.compiler import gate
from graphsvc.skills.compiler.action_types import is_high_impact
from graphsvc.skills.compiler.descriptions import build_title, build_trigger
from graphsvc.skills.compiler.parameters import list_parameters
from graphsvc.skills.compiler.procedures import Procedure, build_procedure
from graphsvc.skills.compiler.project_settings import can_have_settings
from graphsvc.skills.compiler.runs import Run, build_runs
from graphsvc.skills.compiler.segments import split_into_segments
from graphsvc.skills.compiler.shell_rendering import format_step
from graphsvc.skills.compiler.skill_markdown import (
    SkillText,
    build_draft_files,
    build_instruction_files,
    build_script_files,
)
from graphsvc.skills.compiler.step_order import build_step_order
from graphsvc.skills.compiler.templates import StepTemplate
from graphsvc.skills.evidence import build_evidence_without_runs, build_signature, collect_evidence
from graphsvc.skills.models import Candidate, Draft, Form, Quote

NO_SUCCESS_REASON = "It has not been seen to succeed in two sessions."
MAX_RUNS = 64
MAX_QUOTES, MAX_QUOTE_LENGTH = 5, 240


class Refusal(str):
    """Why a cluster or a draft is not a candidate."""


class PitfallRefusal(Refusal):
    """A refusal that ends when a pitfall fades or is muted."""


def check_cluster(cluster: Cluster) -> Refusal | None:
    """Return the refusal that `compile_procedure` would give whichever runs `cluster` has, if there is one."""
    if cluster.statistics.success_count < MIN_SESSIONS:
        return Refusal(NO_SUCCESS_REASON)
    actions = [step.action for step in cluster.steps if not step.action.startswith(EDIT_ACTION_PREFIX)]
    reason = gate.check_actions(actions)
    return Refusal(reason) if reason and not any(map(can_have_settings, actions)) else None


def compile_procedure(cluster: Cluster, triggers: frozenset[Trigger]) -> Procedure | Refusal:
    """Compile the latest successful runs of `cluster`. `triggers` are those of the pitfalls that concern it."""
    traces = _select_successful_traces(cluster)
    if not is_recurring(traces):
        return Refusal(NO_SUCCESS_REASON)
    actions = [step.action for step in cluster.steps if not step.action.startswith(EDIT_ACTION_PREFIX)]
    session_count = count_root_sessions(trace.episode for trace in traces)
    may_have_settings = session_count >= gate.MIN_SETTINGS_SESSIONS and any(map(can_have_settings, actions))
    trivial_reason = gate.check_actions(actions)
    if trivial_reason and not may_have_settings:
        return Refusal(trivial_reason)
    edit_label = next((step.action for step in cluster.steps if step.action not in actions), EDIT_FILES_ACTION)
    runs = build_runs(traces, edit_label)
    order = build_step_order(runs)
    trivial_reason = trivial_reason or gate.check_default_steps(order)
    if trivial_reason and not may_have_settings:
        return Refusal(trivial_reason)
    result = _build_checked_procedure(order, runs, triggers)
    if isinstance(result, Refusal):
        return type(result)(trivial_reason or result)
    trivial_reason = trivial_reason or gate.check_default_steps(result.steps)
    if trivial_reason and not (may_have_settings and gate.has_project_settings(result)):
        return Refusal(trivial_reason)
    return result


def _build_checked_procedure(
    order: Sequence[StepTemplate], runs: Sequence[Run], triggers: frozenset[Trigger]
) -> Procedure | Refusal:
    if reason := gate.check_step_order(order):
        return Refusal(reason)
    procedure = build_procedure(order, runs)
    if missing := [step.label for step in order if step.is_default and step.id not in (s.id for s in procedure.steps)]:
        return Refusal(f"No two sessions ran `{missing[0]}` in the same way.")
    if reason := gate.check_procedure(procedure):
        return Refusal(reason)
    if reason := gate.check_pitfalls(procedure, triggers):
        return PitfallRefusal(reason)
    reason = gate.check_step_order(procedure.steps)
    return Refusal(reason) if reason else procedure


def build_candidate(
    cluster: Cluster,
    procedure: Procedure,
    name: str,
    pitfalls: tuple[str, ...],
    dependents: tuple[str, ...],
) -> Candidate | Refusal:
    """Render `procedure` for review, with the statistics of `cluster`."""
    steps, statistics = procedure.steps, cluster.statistics
    title, quotes = build_title(procedure), _select_quotes(cluster)
    trigger = build_trigger(procedure, cluster, title)
    if reason := gate.check_text(title, trigger, [step.label for step in steps], quotes):
        return Refusal(reason)
    check = _format_check(procedure)
    text = SkillText(name, title, trigger, pitfalls, check, dependents, procedure.success_message)
    segments = split_into_segments(steps)
    forms = {Form.INSTRUCTIONS: build_instruction_files(text, segments)}
    if all(step.is_scriptable for step in steps):
        scripts = dict.fromkeys((Form.SCRIPT, Form.TASK), build_script_files(text, steps))
        forms = scripts | forms if len(segments) == 1 else forms | scripts
    if any(contains_random_value(file.content) for files in forms.values() for file in files):
        return Refusal("One of its commands holds a random-looking value that cannot be made a parameter.")
    return Candidate(
        id=cluster.id,
        name=name,
        title=title,
        trigger=trigger,
        signature=build_signature(cluster),
        forms=forms,
        projects=tuple(procedure.projects) if len(procedure.projects) == 1 else (),
        quotes=quotes,
        recurrence=statistics.run_count,
        cluster_id=cluster.id,
        parameters=list_parameters(steps),
        check=check,
        pitfalls=pitfalls,
        dangers=tuple(dict.fromkeys(format_step(step, is_complete=True) for step in steps if _is_danger(step))),
        dependents=dependents,
        reproduction=procedure.reproduction,
        sessions=statistics.session_count,
        success_ratio=statistics.success_ratio,
        saves_minutes=statistics.avoidable_minutes,
        avoidable_calls=statistics.avoidable_calls,
        opening=next((step.label for step in steps if step.label in cluster.required_actions), ""),
        evidence=collect_evidence(cluster),
    )


def compile_draft(draft: Draft, name: str) -> Candidate | Refusal:
    """A draft has no runs, so only its text is checked."""
    if any(map(is_injection, (draft.title, draft.context, *draft.steps))):
        return Refusal(gate.INJECTION_REASON)
    trigger = draft.context or "Use when this is asked for."
    return Candidate(
        id=draft.id,
        name=name,
        title=draft.title,
        trigger=trigger,
        signature=draft.signature,
        forms={Form.INSTRUCTIONS: build_draft_files(SkillText(name, draft.title, trigger), draft.steps)},
        projects=(draft.project,) if draft.project else (),
        quotes=tuple(Quote(None, quote) for quote in draft.quotes if not is_injection(quote)),
        recurrence=draft.occurrences,
        dangers=tuple(step for step in draft.steps if is_dangerous(step)),
        evidence=build_evidence_without_runs(draft.signature),
    )


def _select_successful_traces(cluster: Cluster) -> Sequence[Trace]:
    traces = (trace for trace in cluster.traces if trace.verdict is Verdict.SUCCESS)
    return sorted(traces, key=lambda trace: (trace.started_at or 0, trace.episode.id))[-MAX_RUNS:]


def _select_quotes(cluster: Cluster) -> tuple[Quote, ...]:
    """Return the request or the commands of the latest successful run of each root session."""
    quotes: dict[str, Quote] = {}
    for trace in reversed(_select_successful_traces(cluster)):
        commands = "; ".join(dict.fromkeys(step.text for step in trace.steps))
        text = (extract_request(trace.episode) if cluster.kind is ClusterKind.TASK else commands)[:MAX_QUOTE_LENGTH]
        if len(quotes) < MAX_QUOTES and text and not is_injection(text):
            quotes.setdefault(trace.episode.root_id, Quote(trace.episode.id, text))
    return tuple(quotes.values())


def _format_check(procedure: Procedure) -> str:
    if message := procedure.success_message:
        sources = " or ".join(step.label for step in procedure.steps if step.id in message.sources)
        return f'Every step succeeds, and {sources} prints "{message.text}".'
    last = procedure.default_steps[-1]
    return "Every step succeeds." if last.is_edit else f"Every step succeeds, up to and including {last.label}."


def _is_danger(step: StepTemplate) -> bool:
    command = format_step(step, is_complete=True)
    executes_parameter = bool(step.placeholders) and can_execute_arguments(command)
    return (
        is_high_impact(step.label)
        or executes_parameter
        or is_dangerous(format_step(step, is_complete=True, brackets="__"), step.shell)
    )
