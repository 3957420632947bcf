"""Renders the prompt of a PITFALLS job within a fixed size."""

from collections.abc import Iterator, Sequence
from itertools import islice

from graphsvc.distillation.commands import format_command
from graphsvc.distillation.models import JobKind
from graphsvc.distillation.outputs import format_typical_outputs
from graphsvc.distillation.pitfalls.evidence import FailureSample, PitfallEvidence
from graphsvc.distillation.pitfalls.schema import AdviceItem
from graphsvc.distillation.prompts import format_log_line, render_prompt, shorten_id, take_lines
from graphsvc.domain.steps import Step, StepKind
from graphsvc.pitfalls.messages import format_fix, format_subject
from graphsvc.rules.models import Rule
from graphsvc.skills.compiler.run_steps import is_successful

GROUP_BYTES, KNOWN_ADVICE_BYTES = 1100, 1500
TYPICAL_GROUP_BYTES, INSTRUCTION_BYTES = 950, 3100
MAX_COMMAND_LENGTH, MAX_ERROR_LENGTH, MAX_LINE_LENGTH = 130, 200, 240
MAX_NEXT_STEPS, MAX_OUTPUTS = 3, 2


def render_packet(job_id: str, groups: Sequence[PitfallEvidence], known_advice: Sequence[Rule]) -> str:
    known_lines = (f"- {rule.status}: {format_log_line(rule.content.text, MAX_LINE_LENGTH)}" for rule in known_advice)
    return render_prompt(
        JobKind.PITFALLS,
        job_id,
        AdviceItem,
        groups=["\n".join(take_lines(_format_group(group), GROUP_BYTES)) for group in groups],
        known_advice=take_lines(known_lines, KNOWN_ADVICE_BYTES),
    )


def format_failure(sample: FailureSample) -> str:
    step = sample.step
    command = format_log_line(
        format_command(step) if step and step.command else sample.sighting.command, MAX_COMMAND_LENGTH
    )
    return f"{command}  FAILED {format_log_line(sample.sighting.error, MAX_ERROR_LENGTH)}"


def _format_group(group: PitfallEvidence) -> Iterator[str]:
    """Yield a heading, then one sample of each root session. Those after which a retry succeeded come first.

    The typical outputs of the recovery commands follow the first sample."""
    pitfall = group.pitfall
    summary = f"{format_subject(pitfall)}: {pitfall.failure_count} failures in {pitfall.session_count} sessions."
    yield f"[{shorten_id(pitfall.id)}] {format_log_line(f'{summary} {format_fix(pitfall.fix) or ""}', MAX_LINE_LENGTH)}"
    samples: dict[str, FailureSample] = {}
    for sample in sorted(group.samples, key=lambda sample: not sample.sighting.fix):
        samples.setdefault(sample.episode.root_id, sample)
    lines = list(dict.fromkeys(map(_format_sample, samples.values())))
    outputs = format_typical_outputs((sample.episode, _list_recovery_steps(sample)) for sample in samples.values())
    yield from lines[:1]
    yield from (f"  {line}" for line in islice(outputs, MAX_OUTPUTS))
    yield from lines[1:]


def _list_recovery_steps(sample: FailureSample) -> list[Step]:
    """Return the first `MAX_NEXT_STEPS` commands after the failure, and the retry that succeeded."""
    steps, retry = sample.later_steps, sample.sighting.fix
    for index, step in enumerate(steps):
        if retry and step.text.startswith(retry) and is_successful(step):
            return [*[other for other in steps[:index] if other.is_procedure_step][:MAX_NEXT_STEPS], step]
    return [step for step in steps if step.is_procedure_step][:MAX_NEXT_STEPS]


def _format_sample(sample: FailureSample) -> str:
    """Show the steps after the failure up to the retry that succeeded, without other local reads."""
    retry = sample.sighting.fix
    lines: list[str] = []
    steps, failure = sample.later_steps, sample.step
    for index, step in enumerate(steps):
        if retry and step.text.startswith(retry) and is_successful(step):
            lines.append(_format_step(step))
            # After a prerequisite, the next attempt shows whether it helped.
            attempts = (other for other in steps[index:] if failure and other.action == failure.action)
            lines += map(_format_step, islice(attempts, 1))
            break
        if step.kind not in (StepKind.NO_OP, StepKind.READ_LOCAL):
            lines.append(_format_step(step))
    shown = list(islice(dict.fromkeys(lines), MAX_NEXT_STEPS))
    if retry and len(shown) == MAX_NEXT_STEPS and lines[-1] not in shown:
        shown[-1] = f"… {lines[-1]}"
    return "\n".join([f"  {format_failure(sample)}", *(f"    then {line}" for line in shown)])


def _format_step(step: Step) -> str:
    if step.is_edit:
        return "(edits files)"
    return format_log_line(format_command(step), MAX_COMMAND_LENGTH) + ("" if is_successful(step) else "  FAILED")
