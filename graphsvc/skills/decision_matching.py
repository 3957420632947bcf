"""Keeps track of the clusters to which the decisions on each skill apply."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from graphsvc.recurrence.models import Cluster, ClusterDefinition
from graphsvc.skills.evidence import (
    ClusterRun,
    build_evidence_without_runs,
    build_signature,
    collect_evidence,
    count_shared_runs,
    has_common_action,
    has_reviewed_runs,
    has_similar_steps,
    infer_evidence,
    is_same_procedure,
)
from graphsvc.skills.lifecycle import Skill
from graphsvc.skills.models import Decision, DecisionEvidence, Evidence
from graphsvc.skills.sources import CatalogSources


class ClusterMatch(Struct, frozen=True, array_like=True):
    is_same_procedure: bool
    """If False, the cluster only has many of the reviewed runs."""
    shared_run_count: int
    similarity: float
    is_hidden: bool
    rank: str


type MatchesBySkill = dict[str, dict[str, ClusterMatch]]
"""By skill id, then by cluster id."""


class DecisionMatcher:
    """Updates `matches` in place. `new_evidence` collects the statements that the caller must store."""

    def __init__(self, sources: CatalogSources, skills: Mapping[str, Skill], matches: MatchesBySkill) -> None:
        self._sources, self._matches = sources, matches
        self.new_evidence: list[DecisionEvidence] = []
        self._evidence: dict[str, list[DecisionEvidence]] = defaultdict(list)
        for item in sources.list_statements(DecisionEvidence) if skills else ():
            decisions = skills[item.skill_id].effective_decisions if item.skill_id in skills else ()
            if decisions and item.decided_at >= decisions[0].at:
                self._evidence[item.skill_id].append(item)

    def update_matches(self, skill: Skill, clusters: Mapping[str, Cluster | None], *, is_changed: bool) -> set[str]:
        """Match `skill` against the changed `clusters`, or against every cluster if the skill itself `is_changed`.

        A deleted cluster is None. Return the ids of its former and current clusters, or none if nothing can differ."""
        old_ids = set(self._matches.get(skill.id, ()))
        if not skill.effective_decisions:
            self._matches.pop(skill.id, None)
            return old_ids
        if self._infer_missing_evidence(skill) or is_changed or skill.id not in self._matches:
            self._match_all_clusters(skill)
        else:
            kept = {key: match for key, match in self._matches.get(skill.id, {}).items() if key not in clusters}
            self._matches[skill.id] = kept | self._match_clusters(skill, filter(None, clusters.values()))
            if clusters.keys().isdisjoint({*old_ids, *self._matches[skill.id]}):
                return set()
        if self._find_successor(skill):
            # A better match can be among the changed clusters of a later batch.
            self._match_all_clusters(skill)
            if successor := self._find_successor(skill):
                evidence = collect_evidence(successor, self._sources.list_cluster_runs(successor.id, None, None))
                self._add_evidence(DecisionEvidence(skill.id, skill.effective_decisions[0].at, evidence, True))
                self._match_all_clusters(skill)
        return old_ids.union(self._matches[skill.id])

    def get_cluster_id(self, skill_id: str) -> str | None:
        """Return the cluster that has most of the runs of the skill's last review."""
        matches = self._matches.get(skill_id, {})

        def get_sort_key(cluster_id: str) -> tuple[bool, int, float, bool, str]:
            match = matches[cluster_id]
            return not match.is_same_procedure, -match.shared_run_count, -match.similarity, match.is_hidden, match.rank

        return min(matches, key=get_sort_key, default=None)

    def list_decided_cluster_ids(self) -> set[str]:
        return {
            cluster_id
            for matches in self._matches.values()
            for cluster_id, match in matches.items()
            if match.is_same_procedure
        }

    def get_reviewed_evidence(self, skill_id: str) -> Evidence:
        return max(self._evidence[skill_id], key=lambda item: (not item.is_successor, item.decided_at)).evidence

    def _infer_missing_evidence(self, skill: Skill) -> bool:
        decided_times = {item.decided_at for item in self._evidence[skill.id]}
        # An edit of an approved version repeats its signature, and reviews no run.
        first_decisions = {
            decision.version.signature.hash_terms(): decision
            for decision in reversed(skill.effective_decisions)
            if decision.version
        }
        missing = [decision for decision in first_decisions.values() if decision.at not in decided_times]
        for decision in missing:
            self._add_evidence(self._infer_evidence(decision))
        return bool(missing)

    def _infer_evidence(self, decision: Decision) -> DecisionEvidence:
        assert decision.version
        evidence = build_evidence_without_runs(decision.version.signature)
        clusters = self._load_related_clusters(decision.skill_id, [evidence])
        list_runs = self._sources.list_cluster_runs
        return infer_evidence(decision, ((cluster, list_runs(cluster.id, None, decision.at)) for cluster in clusters))

    def _find_successor(self, skill: Skill) -> Cluster | None:
        """Return the skill's cluster if only its runs or its id connect it with the decisions."""
        cluster_id = self.get_cluster_id(skill.id)
        cluster = self._sources.load_clusters([cluster_id], 0).get(cluster_id) if cluster_id else None
        if cluster and not any(has_similar_steps(item.evidence, cluster) for item in self._evidence[skill.id]):
            return cluster
        return None

    def _add_evidence(self, item: DecisionEvidence) -> None:
        self._evidence[item.skill_id].append(item)
        self.new_evidence.append(item)

    def _match_all_clusters(self, skill: Skill) -> None:
        clusters = self._load_related_clusters(skill.id, [item.evidence for item in self._evidence[skill.id]])
        self._matches[skill.id] = self._match_clusters(skill, clusters)

    def _load_related_clusters(self, skill_id: str, evidence: list[Evidence]) -> Iterable[Cluster]:
        ids = [item.id for item in self._sources.list_definitions() if _is_related(item, skill_id, evidence)]
        return self._sources.load_clusters(ids, 0).values()

    def _match_clusters(self, skill: Skill, clusters: Iterable[Cluster]) -> dict[str, ClusterMatch]:
        evidence, reviewed = [item.evidence for item in self._evidence[skill.id]], self.get_reviewed_evidence(skill.id)
        clusters = [cluster for cluster in clusters if _is_related(cluster, skill.id, evidence)]
        episode_ids = {episode_id for item in evidence for episode_id in item.episode_ids}
        runs_by_cluster: dict[str, list[ClusterRun]] = defaultdict(list)
        for run in self._sources.list_episode_runs(episode_ids) if clusters else ():
            runs_by_cluster[run.cluster_id].append(run)
        matches = {}
        for cluster in clusters:
            runs = runs_by_cluster[cluster.id]
            is_same = cluster.id == skill.id or any(is_same_procedure(item, cluster, runs) for item in evidence)
            if is_same or has_reviewed_runs(reviewed, cluster, runs):
                shared_count = count_shared_runs(reviewed, cluster, runs)
                similarity = float(reviewed.signature.compute_similarity(build_signature(cluster)))
                matches[cluster.id] = ClusterMatch(
                    is_same, shared_count, similarity, bool(cluster.same_as), cluster.rank
                )
        return matches


def _is_related(cluster: ClusterDefinition, skill_id: str, evidence: Iterable[Evidence]) -> bool:
    return cluster.id == skill_id or any(has_common_action(item, cluster) for item in evidence)
