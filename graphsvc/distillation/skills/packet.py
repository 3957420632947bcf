"""Renders the prompt of a SKILL job within a fixed size."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from graphsvc.analysis.typed_text import remove_pastes
from graphsvc.distillation.commands import format_command, is_usable, list_paths
from graphsvc.distillation.models import MAX_PROMPT_BYTES, JobKind
from graphsvc.distillation.outputs import format_typical_outputs
from graphsvc.distillation.prompts import format_log_line, render_prompt, take_lines
from graphsvc.distillation.relevance import build_relevance_measure
from graphsvc.distillation.skills.requirements import Requirement
from graphsvc.distillation.skills.runs import Run
from graphsvc.distillation.skills.schema import SkillItem
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import Step
from graphsvc.recurrence.models import Cluster
from graphsvc.recurrence.traces import is_repeatable
from graphsvc.skills.compiler.run_steps import is_successful

RUN_BYTES, COMMAND_BYTES, FAILURE_BYTES, MESSAGE_BYTES, SKILL_BYTES = 6500, 2200, 1500, 1500, 1200
OUTPUT_BYTES, REQUIREMENT_BYTES = 2000, 6000
TYPICAL_PROMPT_BYTES = 14_000
MAX_SHOWN_RUNS, MAX_RUN_LINES = 5, 36
MAX_MESSAGE_LENGTH, MAX_COMMAND_LENGTH, MAX_ERROR_LENGTH = 220, 260, 160

MAX_PATHS_LENGTH, MAX_REQUIREMENT_LENGTH = 90, 300
MAX_LISTED_ACTIONS = 10

_OPERAND = re.compile(r"(?<= )\w[\w./:-]*(?= |$)")
_VALUES = re.compile(r"<value>(?: <value>)+")


def render_packet(
    job_id: str,
    cluster: Cluster | None,
    runs: Sequence[Run],
    known_skills: Sequence[str],
    requirements: Sequence[Requirement] = (),
) -> str:
    """`known_skills` describes the project's skills and model-written candidates."""
    successes = [run for run in runs if run.is_successful]
    shown_runs = list(map(_format_run, select_shown_runs(successes)))
    shown_text = "\n".join(shown_runs)
    outputs = format_typical_outputs((run.episode, run.steps) for run in successes)
    render = partial(
        render_prompt,
        JobKind.SKILL,
        job_id,
        SkillItem,
        cluster=cluster,
        title=format_log_line(cluster.title if cluster else "", MAX_MESSAGE_LENGTH),
        project=format_log_line(runs[0].episode.project if runs else "", MAX_MESSAGE_LENGTH),
        actions=[format_log_line(action, MAX_PATHS_LENGTH) for action in list_procedure_actions(cluster, runs)],
        run_count=len(successes),
        session_count=len({run.episode.root_id for run in successes}),
        commands=take_lines(_format_common_commands(successes), COMMAND_BYTES),
        outputs=take_lines(outputs, OUTPUT_BYTES),
        runs=shown_runs,
        failures=take_lines(_format_failures(runs), FAILURE_BYTES),
        messages=take_lines((line for line in _format_messages(runs) if line not in shown_text), MESSAGE_BYTES),
        known_skills=take_lines((format_log_line(text, MAX_MESSAGE_LENGTH) for text in known_skills), SKILL_BYTES),
    )
    free_bytes = MAX_PROMPT_BYTES - len(render(requirements=[""]).encode())
    return render(requirements=_format_requirements(requirements, shown_text, min(free_bytes, REQUIREMENT_BYTES)))


def list_procedure_actions(cluster: Cluster | None, runs: Sequence[Run]) -> list[str]:
    """Return the first `MAX_LISTED_ACTIONS` actions of `cluster` that a step of a skill can have."""
    usable_actions = {step.action for run in runs for step in run.steps if is_usable(step)}
    actions = dict.fromkeys(step.action for step in cluster.steps) if cluster else {}
    return [action for action in actions if action in usable_actions][:MAX_LISTED_ACTIONS]


def select_shown_runs(runs: Sequence[Run]) -> list[Run]:
    """Prefer runs that have many of the common actions and few others, each from another root session."""
    actions = {run: {step.action for step in run.steps if is_repeatable(step)} for run in runs}
    counts = Counter(action for run in runs for action in actions[run])

    def compute_score(run: Run) -> float:
        surplus = max(sum(map(is_repeatable, run.steps)) - MAX_RUN_LINES // 2, 0)
        return sum(counts[action] / len(runs) - 0.1 for action in actions[run]) - 0.05 * surplus

    best_runs: dict[str, Run] = {}
    for run in sorted(runs, key=compute_score, reverse=True):
        best_runs.setdefault(run.episode.root_id, run)
    selected = list(best_runs.values())[:MAX_SHOWN_RUNS]
    return selected[: len(take_lines(map(_format_run, selected), RUN_BYTES))]


def _format_requirements(requirements: Sequence[Requirement], runs_text: str, max_bytes: int) -> list[str]:
    """Return the lines closest to `runs_text`. Preferences get up to half of `max_bytes`, and file lines the rest."""
    measure_relevance = build_relevance_measure(runs_text.splitlines())
    lines: dict[bool, list[str]] = defaultdict(list)
    for item in sorted(requirements, key=lambda item: -measure_relevance(item.text)):
        source, text = (
            format_log_line(item.source, MAX_PATHS_LENGTH),
            format_log_line(item.text, MAX_REQUIREMENT_LENGTH),
        )
        lines[item.is_preference].append(f"- {source}: {text}")
    return take_lines([*take_lines(lines[True], max_bytes // 2), *lines[False]], max_bytes)


def _format_run(run: Run) -> str:
    events = (
        event for event in run.iterate_events() if isinstance(event, str) or is_repeatable(event) or event.is_edit
    )
    lines: list[str] = []
    for is_edit, group in groupby(events, lambda event: isinstance(event, Step) and event.is_edit):
        if is_edit:
            lines.append(_format_edits(event for event in group if isinstance(event, Step)))
        else:
            lines += (line for line, _ in groupby(map(_format_event, group)))
    if len("\n".join(lines).encode()) <= RUN_BYTES // 2 and len(lines) <= MAX_RUN_LINES:
        return "\n".join(lines)
    head = take_lines(lines[: MAX_RUN_LINES // 2], RUN_BYTES // 5)
    tail = take_lines(lines[len(head) :][::-1][: MAX_RUN_LINES // 2], RUN_BYTES // 4)[::-1]
    return "\n".join([*head, "(…)", *tail])


def _format_edits(steps: Iterable[Step]) -> str:
    paths = dict.fromkeys(path for step in steps for path in list_paths(step))
    return f"(edits {format_log_line(', '.join(paths), MAX_PATHS_LENGTH) or 'files'})"


def _format_event(event: Step | str) -> str:
    if isinstance(event, str):
        return _format_message(event)
    line = _format_step(event)
    if _has_ambiguous_error(event):
        return f"{line}  (result unknown)"
    return line if is_successful(event) else f"{line}  FAILED {format_log_line(event.error, MAX_ERROR_LENGTH // 2)}"


def _has_ambiguous_error(step: Step) -> bool:
    """Return whether `step` only shares the error of a later command in its shell line."""
    return bool(step.error) and step.outcome is Outcome.UNKNOWN


def _format_step(step: Step) -> str:
    return f"{'$' if step.command else 'tool'} {format_log_line(format_command(step), MAX_COMMAND_LENGTH)}"


def _format_message(text: str) -> str:
    return f"person: {format_log_line(remove_pastes(text), MAX_MESSAGE_LENGTH)}"


def _format_common_commands(runs: Iterable[Run]) -> Iterator[str]:
    """Yield each action that succeeded in two root sessions, with its most common forms.

    An operand that only one session used is a placeholder."""
    commands = {
        (step.action, _format_step(step), run.episode.root_id): None
        for run in runs
        for step in run.steps
        if is_repeatable(step) and is_usable(step)
    }
    word_roots = {(action, word, root_id) for action, line, root_id in commands for word in _OPERAND.findall(line)}
    word_counts = Counter((action, word) for action, word, _ in word_roots)
    roots: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for action, line, root_id in commands:
        rare_words = {word for word in _OPERAND.findall(line) if word_counts[action, word] == 1}
        form = " ".join("<value>" if word in rare_words else word for word in line.split())
        roots[action][_VALUES.sub("<value>", form)].add(root_id)
    totals = Counter({action: len(set().union(*forms.values())) for action, forms in roots.items()})
    for action, total in totals.most_common():
        forms = Counter({form: len(root_ids) for form, root_ids in roots[action].items()}).most_common(3)
        if total > 1:
            yield "  ".join(f"{form} ({count})" for index, (form, count) in enumerate(forms) if count > 1 or not index)


def _format_failures(runs: Iterable[Run]) -> Iterator[str]:
    """Yield one example of each error, with the next command that succeeded. Those of most root sessions come first."""
    examples: dict[tuple[str, str], str] = {}
    roots: dict[tuple[str, str], set[str]] = defaultdict(set)
    for run in runs:
        steps = [step for step in run.steps if is_repeatable(step) or (step.error and not step.was_executed)]
        for index, step in enumerate(steps):
            if step.error and not _has_ambiguous_error(step):
                key = step.action, re.sub(r"\S*[\d/]\S*", "", step.error)[:40]
                roots[key].add(run.episode.root_id)
                following = next(filter(is_successful, steps[index + 1 :]), None)
                line = f"{_format_step(step)}  FAILED {format_log_line(step.error, MAX_ERROR_LENGTH)}"
                examples.setdefault(key, f"{line}  NEXT {_format_step(following)}" if following else line)
    for key in sorted(roots, key=lambda key: -len(roots[key])):
        yield f"{len(roots[key])}: {examples[key]}"


def _format_messages(runs: Sequence[Run]) -> Iterable[str]:
    """Return what people typed while a run was under way, and then the requests that started one."""
    messages = [[event for event in run.iterate_events() if isinstance(event, str)] for run in runs]
    later = [text for texts in messages for text in texts[1:]]
    ordered = sorted((*later, *(texts[0] for texts in messages if texts)), key=lambda t: len(t) > MAX_MESSAGE_LENGTH)
    return dict.fromkeys(_format_message(text) for text in ordered if len(text.split()) > 3)
