"""Runs the catalog's update on a history in memory, with every key dirty."""

import math
from collections import Counter
from types import SimpleNamespace

from graphsvc.pitfalls.models import PitfallStatus
from graphsvc.skills.catalog import CatalogState, KeyKind, update_catalog
from graphsvc.skills.compiler.candidates import Refusal
from graphsvc.skills.evidence import ClusterRun
from graphsvc.skills.models import Candidate, Decision, SkillOutcome
from graphsvc.skills.usage import list_skill_uses


class DerivedSources:
    """Implements `CatalogSources` for the result of `derive`."""

    def __init__(self, state, statements):
        self.state, self.statements = state, statements
        self.uses = [use for episode in state.episodes for use in list_skill_uses(episode)]
        self.runs = [ClusterRun.from_trace(cluster.id, trace) for cluster in state.clusters for trace in cluster.traces]

    def list_statements(self, statement_type):
        return [statement for statement in self.statements if isinstance(statement, statement_type)]

    def list_reported_outcomes(self, skill_id):
        return [outcome for outcome in self.list_statements(SkillOutcome) if outcome.skill_id == skill_id]

    def list_definitions(self):
        return self.state.clusters

    def load_clusters(self, ids, success_count):
        return {cluster.id: cluster for cluster in self.state.clusters if cluster.id in ids}

    def list_episode_runs(self, episode_ids):
        return [run for run in self.runs if run.episode_id in episode_ids]

    def list_cluster_runs(self, cluster_id, since, until):
        since, until = since or 0, math.inf if until is None else until
        return [run for run in self.runs if run.cluster_id == cluster_id and since <= (run.started_at or 0) < until]

    def list_active_pitfalls(self, projects):
        active = (pitfall for pitfall in self.state.pitfalls if pitfall.status is PitfallStatus.ACTIVE)
        return [pitfall for pitfall in active if not set(projects).isdisjoint(pitfall.projects)]

    def find_blast_radii(self, accesses):
        links = self.state.links
        entities = {item.entity for access, project in accesses for item in links.access_resolver(access, project)}
        return [links.radii[entity] for entity in entities & links.radii.keys()]

    def list_uses(self, name):
        return [use for use in self.uses if use.name == name]

    def get_use_counts(self, names):
        return Counter(use.name for use in self.uses if use.name in names)


def build_catalog(state, statements):
    sources = DerivedSources(state, statements)
    keys = [KeyKind.CLUSTER.format_key(cluster.id) for cluster in state.clusters]
    keys += (KeyKind.DECISION.format_key(decision.skill_id) for decision in sources.list_statements(Decision))
    keys += (KeyKind.USE.format_key(use.name) for use in sources.uses)
    changes = update_catalog(CatalogState(), keys, sources)
    return SimpleNamespace(
        candidates=[result for result in changes.results.values() if isinstance(result, Candidate)],
        refusals={key: result for key, result in changes.results.items() if isinstance(result, Refusal)},
        skills=list(filter(None, changes.skills.values())),
        new_evidence=changes.new_evidence,
    )
