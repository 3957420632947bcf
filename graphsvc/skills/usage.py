"""Infers from episodes when a skill was used and with what result. The agent does not have to report anything."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.built_in_commands import PROMPT_COMMANDS
from graphsvc.domain.episodes import Episode, Verdict
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.steps import Step
from graphsvc.recurrence.consensus import compute_consensus_steps
from graphsvc.recurrence.models import Cluster, is_recurring
from graphsvc.recurrence.statistics import sum_active_seconds
from graphsvc.recurrence.traces import get_distinct_actions
from graphsvc.skills.evidence import ClusterRun, build_signature
from graphsvc.skills.lifecycle import RunMedians, Skill
from graphsvc.skills.models import Evidence, SkillOutcome, UsageResult

DRIFT_WINDOW_RUNS = 5
MIN_COVERED_SHARE = 0.5

_SKILL_SCRIPT_PATH = re.compile(r"(?:^|/)skills/([\w.-]+)/(?:scripts/|[\w.-]+\.(?:sh|py)$)")
_NO_EFFECT_OPTIONS = frozenset({"--dry-run", "--help"})
_RESULT_BY_VERDICT = {
    Verdict.SUCCESS: UsageResult.SUCCEEDED,
    Verdict.FAILURE: UsageResult.FAILED,
    Verdict.UNKNOWN: UsageResult.LOADED,
}
_RESULT_BY_OUTCOME = {Outcome.OK: UsageResult.SUCCEEDED, Outcome.FAILED: UsageResult.FAILED}


class UseResult(Struct, frozen=True, array_like=True):
    result: UsageResult
    seconds: float | None
    tokens: int


class SkillUse(Struct, frozen=True, array_like=True):
    """An episode that loaded or ran the skill or command `name`."""

    name: str
    episode_id: str
    session_id: str
    started_at: float
    episode_result: UseResult
    script_result: UseResult | None
    """None if no script of the skill ran."""
    actions: tuple[str, ...]
    """Those of the episode, if no script ran."""


def find_used_skills(episode: Episode) -> dict[str, list[Step]]:
    """Return the name of each skill that `episode` loaded or ran, with the steps that ran one of its scripts."""
    script_steps: dict[str, list[Step]] = {name: [] for turn in episode.turns for name in turn.skills}
    for step in episode.steps:
        if step.command and step.is_procedure_step and _NO_EFFECT_OPTIONS.isdisjoint(step.command.words):
            # The script is either the program or the first argument of an interpreter.
            for word in step.command.words[:2]:
                if "skills/" in word and (match := _SKILL_SCRIPT_PATH.search(word)):
                    script_steps.setdefault(match[1], []).append(step)
    return script_steps


def list_skill_uses(episode: Episode) -> list[SkillUse]:
    uses = []
    for name, script_steps in find_used_skills(episode).items():
        was_stopped = episode.turns[-1].interrupted or (episode.steps and episode.steps[-1].outcome is Outcome.REJECTED)
        result = UsageResult.ABANDONED if was_stopped else _RESULT_BY_VERDICT[episode.verdict]
        script_result, actions = None, tuple(sorted({step.action for step in episode.steps}))
        if script_steps:
            script_outcome = _RESULT_BY_OUTCOME.get(script_steps[-1].outcome, UsageResult.LOADED)
            script_result, actions = _measure_use(script_outcome, script_steps), ()
        results = _measure_use(result, episode.steps), script_result
        uses.append(SkillUse(name, episode.id, episode.session_id, episode.started_at or 0, *results, actions))
    return uses


def _measure_use(result: UsageResult, steps: Sequence[Step]) -> UseResult:
    seconds = sum_active_seconds(steps)
    return UseResult(result, seconds and round(seconds, 1), sum(step.tokens for step in steps))


def infer_outcome(
    use: SkillUse, skill_id: str, required_actions: Collection[str], *, covers_episode: bool
) -> SkillOutcome:
    """The result and cost are those of the skill's scripts. They are those of the whole episode if no script ran, or
    if `covers_episode` is set because the skill is instructions for the whole request.

    The skill was abandoned if the agent ran neither a script nor any of `required_actions`."""
    measured = use.script_result if use.script_result and not covers_episode else use.episode_result
    was_ignored = required_actions and not use.script_result and set(required_actions).isdisjoint(use.actions)
    result = UsageResult.ABANDONED if was_ignored else measured.result
    return SkillOutcome(skill_id, result, use.started_at, use.session_id, measured.seconds, measured.tokens)


def count_skill_episodes(cluster: Cluster) -> dict[str, float]:
    """Return each skill or custom command whose work most runs of `cluster` are, the most frequent first.

    Its value is the number of episodes of those runs, extrapolated from `cluster.traces` to all runs."""
    episodes_by_name: dict[str, list[Episode]] = defaultdict(list)
    for trace in cluster.traces:
        for name, script_steps in find_used_skills(trace.episode).items():
            work_count = sum(step.is_procedure_step or step.is_edit for step in trace.episode.steps)
            is_main_work = len(trace.steps) >= MIN_COVERED_SHARE * work_count
            if name not in PROMPT_COMMANDS and (is_main_work or any(step in trace.steps for step in script_steps)):
                episodes_by_name[name].append(trace.episode)
    return {
        name: len({episode.id for episode in episodes}) * cluster.statistics.run_count / len(cluster.traces)
        for name, episodes in sorted(episodes_by_name.items(), key=lambda item: (-len(item[1]), item[0]))
        if len(episodes) >= MIN_COVERED_SHARE * len(cluster.traces)
    }


def select_covering_skill(episode_counts: Mapping[str, float], use_counts: Mapping[str, int]) -> str | None:
    """Return the skill in `episode_counts`, from `count_skill_episodes`, whose job is the cluster's procedure.

    Most of its uses must be runs of the cluster, so a skill that is loaded for any kind of work covers nothing."""
    names = (name for name, count in episode_counts.items() if count >= MIN_COVERED_SHARE * use_counts.get(name, 0))
    return next(names, None)


def narrow_to_drifted_runs(cluster: Cluster, skill: Skill, evidence: Evidence, runs: Sequence[ClusterRun]) -> Cluster:
    """Return `cluster` with only its latest `DRIFT_WINDOW_RUNS` successful runs if they have drifted, else unchanged.

    `evidence` is that of the last review of `skill`, and `runs` include those of `cluster` in its episodes. Later runs
    have drifted if they all have an action that most reviewed runs lack, or all lack an action that every reviewed run
    has, and no version of `skill` with their required actions was reviewed."""
    reviewed_at = skill.effective_decisions[0].at if evidence.last_run_at is None else evidence.last_run_at
    new_traces, earlier_runs = [], []
    for trace in sorted(cluster.traces, key=lambda trace: (trace.started_at or 0, trace.episode.id)):
        if trace.verdict is Verdict.SUCCESS and trace.episode.id not in evidence.episode_ids:
            if (trace.started_at or 0) >= reviewed_at:
                new_traces.append(trace)
            else:
                earlier_runs.append(set(get_distinct_actions(trace)))
    old_runs = [
        set(run.actions) for run in runs if run.verdict is Verdict.SUCCESS and run.episode_id in evidence.episode_ids
    ] or earlier_runs
    recent_traces = new_traces[-DRIFT_WINDOW_RUNS:]
    if len(recent_traces) < DRIFT_WINDOW_RUNS or not old_runs or not is_recurring(recent_traces):
        return cluster
    recent_runs = list(map(get_distinct_actions, recent_traces))
    common_actions = set(recent_runs[0]).intersection(*recent_runs)
    has_added_action = any(2 * sum(action in run for run in old_runs) < len(old_runs) for action in common_actions)
    removed_actions = set.intersection(*old_runs).difference(*recent_runs)
    narrowed = replace(cluster, steps=compute_consensus_steps(recent_runs, {}), traces=tuple(recent_traces))
    required_actions = build_signature(narrowed).hash_terms().required
    was_reviewed = any(signature.hash_terms().required == required_actions for signature in skill.signatures)
    return narrowed if (has_added_action or removed_actions) and not was_reviewed else cluster


def compute_run_medians(runs: Sequence[tuple[float | None, int | None]]) -> RunMedians:
    """`runs` has the seconds and the tokens of each run, or None where a value is unknown."""
    durations = [seconds for seconds, _ in runs if seconds is not None]
    token_counts = [tokens for _, tokens in runs if tokens is not None]
    return RunMedians(
        runs=len(runs),
        seconds=round(median(durations), 1) if durations else None,
        tokens=float(median(token_counts)) if token_counts else None,
    )
