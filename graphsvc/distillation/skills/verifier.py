"""Checks the answer to a SKILL job against the runs of its cluster. It is pure, and trusts no claim."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.distillation.answers import ErrorCollector, ItemError, verify_items
from graphsvc.distillation.commands import PLACEHOLDER, CommandIndex, format_command, is_usable
from graphsvc.distillation.models import Verification
from graphsvc.distillation.prose import ProseVerifier, verify_code, verify_safe_text
from graphsvc.distillation.skills.ordering import (
    MatchedCommand,
    count_ordered_commands,
    iterate_order_errors,
    suggest_order,
)
from graphsvc.distillation.skills.packet import list_procedure_actions, select_shown_runs
from graphsvc.distillation.skills.runs import Run
from graphsvc.distillation.skills.schema import SkillItem, StepItem
from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.statements import Statement
from graphsvc.recurrence.episode_features import extract_request
from graphsvc.recurrence.models import MIN_SESSIONS, Cluster
from graphsvc.safety.dangerous_commands import can_execute_arguments
from graphsvc.safety.injection import is_injection
from graphsvc.skills.compiler.action_types import BRANCH_SUFFIX, get_label, is_high_impact
from graphsvc.skills.compiler.candidates import MAX_QUOTE_LENGTH, MAX_QUOTES
from graphsvc.skills.evidence import collect_evidence
from graphsvc.skills.models import Quote, Reproduction
from graphsvc.skills.names import validate_name
from graphsvc.skills.written import WrittenSkill, WrittenStep

MAX_ORDER_ERRORS = 3


def verify_skill(
    items: Sequence[msgspec.Raw],
    cluster: Cluster | None,
    runs: Sequence[Run],
    actor: str,
    now: float,
    requirements: Sequence[str] = (),
) -> Verification:
    """`runs` must come from one tenant. `cluster` is None if it no longer exists. Prose may quote `requirements`."""
    accepted: list[Statement] = []

    def verify_item(item: SkillItem) -> list[Statement]:
        if not cluster:
            raise ItemError('The runs of this job were forgotten or regrouped. Submit {"items": []}.')
        if accepted:
            raise ItemError("A job takes one skill, and an earlier item was accepted.")
        accepted.append(_Verifier(cluster, runs, requirements).verify_item(item, actor, now))
        return accepted

    return verify_items(items, SkillItem, verify_item)


class _Verifier:
    def __init__(self, cluster: Cluster, runs: Sequence[Run], requirements: Sequence[str]) -> None:
        self._cluster, self._runs = cluster, runs
        self._successful_runs = [run for run in runs if run.is_successful]
        self._successes = CommandIndex(
            (step, (run, index))
            for run in self._successful_runs
            for index, step in enumerate(run.steps)
            if is_usable(step)
        )
        messages = (event for run in runs for event in run.iterate_events() if isinstance(event, str))
        self._prose = ProseVerifier([step for run in runs for step in run.steps], messages, requirements)

    def verify_item(self, item: SkillItem, actor: str, now: float) -> WrittenSkill:
        errors = ErrorCollector()
        self._verify_prose(item, errors)
        matches: list[list[MatchedCommand]] = [[] for _ in item.steps]
        for index, step in enumerate(item.steps):
            with errors.collect_error():
                matches[index] = self._match_step(index, step)
                _verify_session_count(matches[index])
        commands = [command for step_matches in matches for command in step_matches]
        required = [command for command in commands if not command.is_optional]
        with errors.collect_error():
            self._verify_procedure(required)
        with errors.collect_error():
            self._verify_order(commands)
        errors.raise_errors()
        whole_runs = [run for run in self._successful_runs if count_ordered_commands(required, run) == len(required)]
        matched_count = sum(len(command.indexes) for command in required)
        run_count = len(self._successful_runs)
        return WrittenSkill(
            cluster_id=self._cluster.id,
            name=item.name,
            title=item.title.strip(),
            trigger=item.description.strip(),
            steps=tuple(map(_build_step, item.steps, matches, strict=True)),
            pitfalls=tuple(filter(None, map(str.strip, item.pitfalls))),
            check=item.check.strip(),
            session_ids=tuple(sorted({run.episode.session_id for run in self._runs})),
            supporting_quotes=_select_quotes([*whole_runs, *self._successful_runs]),
            reproduction=Reproduction(run_count, len(whole_runs), run_count * len(required), matched_count),
            evidence=collect_evidence(self._cluster),
            author=actor,
            written_at=now,
        )

    def _verify_procedure(self, required: Sequence[MatchedCommand]) -> None:
        actions = {step.action for step in self._cluster.steps}
        if actions.isdisjoint(command.label.removesuffix(BRANCH_SUFFIX) for command in required):
            names = ", ".join(f"`{action}`" for action in list_procedure_actions(self._cluster, self._runs))
            raise ItemError(f"No required step has a verified command of this procedure. Require one of: {names}.")

    def _verify_order(self, commands: Sequence[MatchedCommand]) -> None:
        shown_runs = select_shown_runs(self._successful_runs)
        run_names = {run: f"Run {number}" for number, run in enumerate(shown_runs, 1)}
        run_names |= {run: "a run that is not shown" for run in self._successful_runs if run not in run_names}
        if messages := list(iterate_order_errors(commands, run_names)):
            raise ItemError(" ".join((*messages[:MAX_ORDER_ERRORS], suggest_order(commands, run_names))))

    def _verify_prose(self, item: SkillItem, errors: ErrorCollector) -> None:
        try:
            validate_name(item.name)
        except InvalidInputError as error:
            errors.messages.append(str(error))
        if len(item.title.split()) < 2 or not all(map(str.strip, (item.description, *(s.text for s in item.steps)))):
            errors.messages.append(
                "`title` needs several words, and `description` and each step's `text` must not be empty."
            )
        texts = {"title": item.title, "description": item.description, "check": item.check}
        texts |= {f"steps[{index}].text": step.text for index, step in enumerate(item.steps)}
        texts |= {f"pitfalls[{index}]": text for index, text in enumerate(item.pitfalls)}
        with errors.collect_error():
            verify_safe_text("name", item.name)
        for field, text in texts.items():
            with errors.collect_error():
                self._prose.verify_text(field, text)

    def _match_step(self, step_index: int, step: StepItem) -> list[MatchedCommand]:
        field = f"steps[{step_index}].command"
        if not (line := (step.command or "").strip()):
            return []
        verify_safe_text(field, line)
        verify_code(field, line)
        commands = []
        for entries in self._successes.match_line(line):
            if not entries:
                raise ItemError(f"`{field}`: `{line}` succeeded in no run.{self._successes.suggest_command(line)}")
            indexes: dict[Run, list[int]] = defaultdict(list)
            for _, (run, index) in entries:
                indexes[run].append(index)
            logged_step = entries[0][0]
            label, is_tool = get_label(logged_step), not logged_step.command
            commands.append(MatchedCommand(step_index, line, step.optional, label, is_tool, dict(indexes)))
        return commands


def _verify_session_count(commands: Sequence[MatchedCommand]) -> None:
    for command in commands:
        if not command.is_optional and command.session_count < MIN_SESSIONS:
            advice = (
                "Use a form that the job lists with two sessions"
                if PLACEHOLDER.search(command.line)
                else "Replace that session's values with `<placeholders>`"
            )
            raise ItemError(
                f"`steps[{command.step_index}].command`: `{command.line}` succeeded in only one session with exactly "
                f"these options and this directory. {advice}, or mark the step as `optional`."
            )


def _build_step(step: StepItem, commands: Sequence[MatchedCommand]) -> WrittenStep:
    if not commands:
        return WrittenStep(step.text.strip(), is_optional=step.optional)
    line, labels = (step.command or "").strip(), tuple(command.label for command in commands)
    executes_parameter = bool(PLACEHOLDER.search(line)) and can_execute_arguments(line)
    is_risky = executes_parameter or any(map(is_high_impact, labels)) or is_dangerous(PLACEHOLDER.sub("VALUE", line))
    session_count = min(command.session_count for command in commands)
    return WrittenStep(step.text.strip(), line, step.optional, commands[0].is_tool, labels, session_count, is_risky)


def _select_quotes(runs: Sequence[Run]) -> tuple[Quote, ...]:
    """Return one quote for each root session: the request of a task, or the commands of a routine."""
    quotes: dict[str, Quote] = {}
    for run in runs:
        if len(quotes) < MAX_QUOTES and (text := next(_iterate_quotable_texts(run), None)):
            quotes.setdefault(run.episode.root_id, Quote(run.episode.id, text[:MAX_QUOTE_LENGTH]))
    return tuple(quotes.values())


def _iterate_quotable_texts(run: Run) -> Iterator[str]:
    commands = "; ".join(dict.fromkeys(map(format_command, run.trace.steps)))
    is_whole_episode = run.trace.stop - run.trace.start == len(run.episode.steps)
    texts = (extract_request(run.episode), commands) if is_whole_episode else (commands,)
    return (text for text in texts if text and not is_injection(text))
