"""Applies decisions and reported outcomes to a derived skill and to the review queue, without reading the history."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from graphsvc.skills.lifecycle import RunMedians, Skill, SkillStatus
from graphsvc.skills.models import Candidate, SkillOutcome, UsageResult
from graphsvc.skills.usage import compute_run_medians

MAX_OUTCOMES = 500


def attach_outcomes(skill: Skill, outcomes: Iterable[SkillOutcome]) -> Skill:
    """Return `skill` with the latest `MAX_OUTCOMES` of `outcomes`, and the medians of the successful ones of those."""
    latest = tuple(sorted(outcomes, key=lambda outcome: (outcome.at, outcome.id))[-MAX_OUTCOMES:])
    successes = [(outcome.seconds, outcome.tokens) for outcome in latest if outcome.use is UsageResult.SUCCEEDED]
    return replace(skill, outcomes=latest, after=compute_run_medians(successes))


def needs_recompile(skill: Skill) -> bool:
    return bool(skill.active_version) and (skill.has_drifted or skill.has_regressed)


def is_settled_by(skill: Skill, candidate: Candidate) -> bool:
    """Return whether `candidate` must leave the review queue, given the current state of `skill`.

    Another cluster with the same procedure is recognized by its runs, in the next consolidation."""
    if candidate.recompiles:
        is_current = needs_recompile(skill) and candidate.decision_count == len(skill.decisions)
        return candidate.recompiles == skill.id and not is_current
    is_similar_draft = not candidate.cluster_id and any(map(candidate.signature.compute_similarity, skill.signatures))
    return (candidate.id == skill.id and skill.status is not SkillStatus.REOPENED) or is_similar_draft


def merge_decisions(stored: Skill | None, replayed: Skill, candidates: Sequence[Candidate]) -> Skill:
    """Return `replayed`, which has only decisions, with the fields that were derived from the history.

    Those come from `stored`. A newly approved skill gets its cluster and run count from its entry in `candidates`."""
    if stored and stored.status is not SkillStatus.REOPENED:
        has_new_version = len(replayed.signatures) > len(stored.signatures)
        has_drifted = stored.has_drifted and not has_new_version
        return replace(
            stored, name=replayed.name, status=replayed.status, decisions=replayed.decisions, has_drifted=has_drifted
        )
    source = next((candidate for candidate in candidates if candidate.id == replayed.id), None)
    if source and source.cluster_id and replayed.versions:
        return replace(replayed, cluster_id=source.cluster_id, before=RunMedians(runs=source.recurrence))
    return replayed
