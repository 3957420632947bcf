"""Derives a skill's outcomes, its figures before and after its approval, and whether its procedure has drifted."""

from msgspec.structs import replace

from graphsvc.domain.built_in_commands import PROMPT_COMMANDS
from graphsvc.domain.ids import compute_content_id
from graphsvc.recurrence.models import Cluster
from graphsvc.skills.lifecycle import Skill, SkillStatus
from graphsvc.skills.models import Form, SkillOutcome, UsageResult
from graphsvc.skills.notices import find_blast_radii
from graphsvc.skills.sources import CatalogSources
from graphsvc.skills.updates import attach_outcomes
from graphsvc.skills.usage import compute_run_medians, infer_outcome


def compute_hand_written_id(name: str) -> str:
    return compute_content_id("skill", name)


def evaluate_hand_written_skill(name: str, sources: CatalogSources) -> Skill | None:
    """Return the skill that logs show under `name`, or None if they show none."""
    if name in PROMPT_COMMANDS or not sources.get_use_counts([name]):
        return None
    return evaluate_skill(Skill(compute_hand_written_id(name), name, SkillStatus.HAND_WRITTEN), None, sources)


def evaluate_skill(skill: Skill, cluster: Cluster | None, sources: CatalogSources) -> Skill:
    """`cluster` is that of an approved skill. One that was never approved has no uses."""
    version = skill.versions[-1] if skill.versions else None
    names = sorted(skill.names) if version or skill.status is SkillStatus.HAND_WRITTEN else []
    uses = {use.episode_id: use for name in names for use in sources.list_uses(name)}
    covers_episode = not version or version.form is Form.INSTRUCTIONS
    actions = version.signature.required if version and cluster else ()
    outcomes = [infer_outcome(use, skill.id, actions, covers_episode=covers_episode) for use in uses.values()]
    outcomes += sources.list_reported_outcomes(skill.id)
    if not cluster:
        return attach_outcomes(skill, outcomes)
    approved_at = skill.effective_decisions[0].at
    earlier_runs, later_runs = (
        [run for run in sources.list_cluster_runs(cluster.id, since, until) if run.episode_id not in uses]
        for since, until in ((None, approved_at), (approved_at, None))
    )
    outcomes += (
        SkillOutcome(skill.id, UsageResult.BY_HAND, run.started_at or 0, run.session_id, run.seconds, run.tokens)
        for run in later_runs
    )
    return replace(
        attach_outcomes(skill, outcomes),
        cluster_id=cluster.id,
        before=compute_run_medians([(run.seconds, run.tokens) for run in earlier_runs]),
        touches=tuple(radius.entity.key for radius in find_blast_radii(cluster, sources)),
    )
