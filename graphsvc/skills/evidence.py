"""Decides whether a decision applies to a cluster, from the runs and the actions on which it was made.

A cluster's id and its required steps change as logs arrive, so neither identifies the procedure that was reviewed."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.episodes import Verdict
from graphsvc.recurrence.action_classes import is_version_control
from graphsvc.recurrence.models import EDIT_ACTION_PREFIX, MIN_SESSIONS, Cluster, ClusterDefinition, Trace
from graphsvc.recurrence.statistics import compute_active_seconds, count_tokens
from graphsvc.recurrence.traces import get_distinct_actions
from graphsvc.skills.models import Decision, DecisionEvidence, Evidence, Signature, hash_term

MAX_EVIDENCE_RUNS = 64
MIN_SHARED_RUN_SHARE = 0.25
"""The share of the reviewed runs that a cluster must have for a decision to follow them into it."""


class ClusterRun(Struct, frozen=True):
    """A trace without its steps."""

    cluster_id: str
    episode_id: str
    actions: tuple[str, ...]
    verdict: Verdict
    started_at: float | None
    session_id: str
    tokens: int
    seconds: float | None = None

    @classmethod
    def from_trace(cls, cluster_id: str, trace: Trace) -> ClusterRun:
        episode, actions = trace.episode, get_distinct_actions(trace)
        costs = count_tokens(trace), compute_active_seconds(trace)
        return cls(cluster_id, episode.id, actions, trace.verdict, trace.started_at, episode.session_id, *costs)


def build_signature(cluster: ClusterDefinition) -> Signature:
    return Signature(tuple(cluster.required_actions), cluster.request_terms)


def collect_evidence(cluster: Cluster, runs: Iterable[ClusterRun] | None = None) -> Evidence:
    """Return the evidence for a decision on `cluster` as it now is. By default `runs` are those of its traces."""
    runs = (ClusterRun.from_trace(cluster.id, trace) for trace in cluster.traces) if runs is None else runs
    latest = sorted(runs, key=lambda run: (run.verdict is Verdict.SUCCESS, run.started_at or 0, run.episode_id))
    latest = latest[-MAX_EVIDENCE_RUNS:]
    return Evidence(
        signature=build_signature(cluster).hash_terms(),
        actions=tuple(sorted(_hash_actions(step.action for step in cluster.steps))),
        key_actions=tuple(sorted(_hash_key_actions(cluster.required_actions))),
        episode_ids=tuple(sorted({run.episode_id for run in latest})),
        last_run_at=max((run.started_at or 0 for run in latest), default=None),
    )


def build_evidence_without_runs(signature: Signature) -> Evidence:
    hashed = signature.hash_terms()
    if signature.is_hashed:
        return Evidence(hashed, hashed.required, hashed.required)
    return Evidence(hashed, hashed.required, tuple(sorted(_hash_key_actions(signature.required))))


def infer_evidence(
    decision: Decision, cluster_runs: Iterable[tuple[Cluster, Sequence[ClusterRun]]]
) -> DecisionEvidence:
    """Return the evidence for a `decision` that was stored without any, by format 1 or 2.

    `cluster_runs` has clusters with their runs before the decision. The evidence is the runs of one of them that had
    the required actions. The optional actions were not stored: they are those that half of these runs have."""
    assert decision.version
    evidence = build_evidence_without_runs(decision.version.signature)
    options: list[tuple[tuple[bool, float, bool, int, str], list[ClusterRun], Cluster]] = []
    for cluster, runs in cluster_runs:
        similarity = evidence.signature.compute_similarity(build_signature(cluster))
        earlier_runs = list(runs)
        if cluster.id != decision.skill_id and not similarity:
            earlier_runs = [run for run in earlier_runs if _has_key_actions(run, evidence)]
            is_common = len(earlier_runs) >= MIN_SESSIONS and _is_specific(earlier_runs[0], evidence)
            if not (is_common and _matches_request(cluster, evidence.signature)):
                continue
        score = cluster.id == decision.skill_id, similarity, not cluster.same_as, len(earlier_runs), cluster.id
        options.append((score, earlier_runs, cluster))
    if options:
        _, runs, cluster = max(options, key=lambda option: option[0])
        counts = Counter(action for run in runs for action in run.actions)
        common = _hash_actions(step.action for step in cluster.steps if 2 * counts[step.action] >= max(len(runs), 1))
        # A later analyser may have renamed an action, which no run then has.
        current = _hash_actions([*counts, *cluster.required_actions])
        evidence = replace(
            collect_evidence(cluster, runs),
            signature=evidence.signature,
            actions=tuple(sorted(current.intersection(evidence.actions) | common)),
            key_actions=tuple(sorted(current.intersection(evidence.key_actions))),
        )
    return DecisionEvidence(decision.skill_id, decision.at, evidence)


def has_common_action(evidence: Evidence, cluster: ClusterDefinition) -> bool:
    """A cluster for which this is False is never the same procedure."""
    actions = {hash_term(step.action) for step in cluster.steps}
    return not (actions.isdisjoint(evidence.actions) and actions.isdisjoint(evidence.signature.required))


def is_same_procedure(evidence: Evidence, cluster: Cluster, runs: Sequence[ClusterRun]) -> bool:
    """Return whether `cluster` is the procedure that was reviewed with `evidence`, or a part that was split from it.

    `runs` must include each run of `cluster` in an episode of `evidence`."""
    reviewed, required = set(evidence.actions), _hash_actions(cluster.required_actions)
    key_actions = _hash_key_actions(cluster.required_actions)
    if key_actions and key_actions.isdisjoint(reviewed):
        return False
    is_same_kind = bool(cluster.request_terms) == bool(evidence.signature.wording)
    run_count = cluster.statistics.run_count
    # A frequent routine, such as running the tests, occurs inside the runs of many other procedures.
    is_direct_match = is_same_kind and _contains_key_actions(cluster, evidence)
    if has_reviewed_runs(evidence, cluster, runs) and (
        is_direct_match or 2 * count_shared_runs(evidence, cluster, runs) > run_count
    ):
        return True
    is_part = is_same_kind and required <= reviewed and not key_actions.isdisjoint(evidence.key_actions)
    if is_part and 2 * sum(run.episode_id in evidence.episode_ids for run in runs) > run_count:
        return True
    return has_similar_steps(evidence, cluster)


def has_reviewed_runs(evidence: Evidence, cluster: Cluster, runs: Sequence[ClusterRun]) -> bool:
    """Return whether `cluster` has enough of the reviewed runs, and at least half of its required steps were reviewed.

    If no cluster is the same procedure, the reviewed one was merged into such a cluster."""
    required = _hash_actions(cluster.required_actions)
    min_count = max(MIN_SESSIONS, MIN_SHARED_RUN_SHARE * len(evidence.episode_ids))
    is_reviewed = 2 * len(required.intersection(evidence.actions)) >= len(required)
    return is_reviewed and count_shared_runs(evidence, cluster, runs) >= min_count


def has_similar_steps(evidence: Evidence, cluster: Cluster) -> bool:
    """Return whether the steps of `cluster` are those that were reviewed, whichever runs it has."""
    required = _hash_actions(cluster.required_actions)
    has_key_actions = _contains_key_actions(cluster, evidence)
    if evidence.signature.compute_similarity(build_signature(cluster)):
        # Two deployments that differ in one tool are similar, but each requires an action that the other never has.
        return has_key_actions or required.issubset(evidence.actions)
    has_fewer_required = bool(required) and required.issubset(evidence.signature.required)
    return has_key_actions and has_fewer_required and _matches_request(cluster, evidence.signature)


def count_shared_runs(evidence: Evidence, cluster: Cluster, runs: Iterable[ClusterRun]) -> int:
    """Count the episodes of `evidence` in which one of `runs` is the reviewed work, as opposed to other work."""
    reviewed = set(evidence.actions)
    unreviewed = _hash_actions(cluster.required_actions) - reviewed

    def was_reviewed(run: ClusterRun) -> bool:
        actions = _hash_actions(run.actions)
        return _has_key_actions(run, evidence) and len(actions & reviewed) > len(actions & unreviewed)

    return len({run.episode_id for run in runs if run.episode_id in evidence.episode_ids and was_reviewed(run)})


def _has_key_actions(run: ClusterRun, evidence: Evidence) -> bool:
    """Return whether `run` has more than half of the key actions of `evidence`."""
    return 2 * len(_hash_actions(run.actions).intersection(evidence.key_actions)) > len(evidence.key_actions)


def _contains_key_actions(cluster: Cluster, evidence: Evidence) -> bool:
    return _hash_actions(step.action for step in cluster.steps).issuperset(evidence.key_actions)


def _is_specific(run: ClusterRun, evidence: Evidence) -> bool:
    """Return whether `run` shares more with `evidence` than version control, which many procedures have."""
    return any(hash_term(action) in evidence.key_actions for action in run.actions if not is_version_control(action))


def _matches_request(cluster: Cluster, signature: Signature) -> bool:
    """Return whether both are routines, or tasks with similar request terms. `signature` is hashed."""
    terms = build_signature(cluster).hash_terms().wording
    return replace(signature, wording=terms).compute_similarity(signature) > 0


def _hash_key_actions(required_actions: Collection[str]) -> set[str]:
    """Return those that are not version control, or all of them if there is no other."""
    specific_actions = (action for action in required_actions if not is_version_control(action))
    return _hash_actions(specific_actions) or _hash_actions(required_actions)


def _hash_actions(actions: Iterable[str]) -> set[str]:
    """Edits are left out: almost every task has one, and its action changes with the files that most runs edit."""
    return {hash_term(action) for action in actions if not action.startswith(EDIT_ACTION_PREFIX)}
