"""Derives a whole history in memory with the features' pure functions, for tests that need no database."""

from collections import Counter
from contextlib import closing
from functools import cached_property

from msgspec.structs import asdict, replace

from graphsvc.analysis.episodes import build_episodes
from graphsvc.analysis.projects.assignment import ProjectAssignment
from graphsvc.analysis.projects.locations import aggregate_usages, get_location
from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.analysis.session_lineage import find_copied_keys, find_deciding_ids, find_reused_call_ids, group_lineages
from graphsvc.analysis.sessions import analyze_session
from graphsvc.pipeline.erasure_repository import SessionAssignment
from graphsvc.pipeline.project_references import iterate_referenced_names
from graphsvc.pitfalls.executions import SessionSummary
from graphsvc.pitfalls.mining import extract_evidence
from graphsvc.pitfalls.models import Muting, Pitfall, apply_mute
from graphsvc.pitfalls.mutes import is_muted
from graphsvc.pitfalls.scratch_mining import ScratchMiner, ScratchStore
from graphsvc.pitfalls.summaries import summarize_session
from graphsvc.recurrence.clustering import compute_clustering
from graphsvc.recurrence.models import Cluster, RequestEmbedding, SessionAnnotation
from graphsvc.recurrence.outlines import build_session_outline, list_episodes
from graphsvc.recurrence.statistics import compute_statistics
from graphsvc.recurrence.tasks import EmbeddingsByRequest
from graphsvc.recurrence.traces import build_trace, remove_irrelevant_steps
from graphsvc.rules.models import Rule
from tests.support.entity_links import EntityLinks, link_episodes
from tests.support.rule_derivation import derive_rules


class DerivedHistory:
    """Projects and episodes, plus each feature's result on demand."""

    def __init__(self, stored_sessions, statements):
        sessions = {session.id: analyze_session(session) for session in stored_sessions}
        self.statements = list({statement.id: statement for statement in statements}.values())
        reused_ids = find_reused_call_ids(sessions.values())
        lineages = group_lineages(sessions.values(), reused_ids)
        roots = {member.header.id: lineage.root_id for lineage in lineages for member in lineage.members}
        deciding_ids = {key: value for lineage in lineages for key, value in find_deciding_ids(lineage).items()}
        usages = aggregate_usages(
            (deciding_id, get_location(sessions[deciding_id]), sessions[session_id], session_id == deciding_id)
            for session_id, deciding_id in deciding_ids.items()
        )
        self.project_assignment = ProjectAssignment(usages, self.statements, iterate_referenced_names(self.statements))
        projects = {key: self.project_assignment.project_by_key[value] for key, value in deciding_ids.items()}
        counted_roots = {(projects[key], roots[key]) for key in roots if not sessions[key].is_internal}
        root_counts = Counter(project for project, _ in counted_roots)
        self.projects = [
            replace(project, sessions=root_counts[project.name])
            for project in self.project_assignment.describe_projects()
        ]
        self.project_index = ProjectIndex(self.projects)
        copied_keys = {}
        for lineage in lineages:
            copied_keys |= find_copied_keys(lineage, reused_ids, projects)
        ordered_ids = sorted(sessions, key=lambda key: (sessions[key].header.started_at or 0, key))
        self.assignments = [SessionAssignment(key, roots[key], projects[key]) for key in ordered_ids]
        self.by_session = [
            build_episodes(sessions[key], roots[key], projects[key], copied_keys[key]) for key in ordered_ids
        ]
        self.episodes = [episode for episodes in self.by_session for episode in episodes]

    @cached_property
    def links(self) -> EntityLinks:
        return link_episodes(self.episodes, self.statements, self.project_index)

    @cached_property
    def embedding_codes(self) -> EmbeddingsByRequest:
        return {
            statement.wording_id: statement.code
            for statement in self.statements
            if isinstance(statement, RequestEmbedding)
        }

    @cached_property
    def clusters(self) -> list[Cluster]:
        """As the global step finds them, with all their runs and with content ids."""
        episodes = {episode.id: episode for episode in self.episodes}
        outlines = list_episodes(map(build_session_outline, self.by_session))
        annotations = (statement for statement in self.statements if isinstance(statement, SessionAnnotation))
        irrelevant_steps = {step for annotation in annotations for step in annotation.detours}
        clusters = []
        for cluster in compute_clustering(outlines, self.embedding_codes, episodes).clusters:
            traces = [build_trace(episodes[run.episode.id], run.indexes) for run in cluster.runs]
            filtered = tuple(remove_irrelevant_steps(cluster, trace, irrelevant_steps) for trace in traces)
            statistics = compute_statistics(cluster, traces)
            clusters.append(Cluster(**asdict(cluster.definition), traces=filtered, statistics=statistics))
        return clusters

    @cached_property
    def session_summaries(self) -> list[SessionSummary]:
        """Oldest session first."""
        return [summarize_session(session_episodes) for session_episodes in self.by_session]

    @cached_property
    def pitfalls(self) -> list[Pitfall]:
        mutings = [statement for statement in self.statements if isinstance(statement, Muting)]
        with closing(ScratchStore()) as store:
            miner = ScratchMiner(store)
            miner.apply_sessions(
                (summary.origin.root_id, summary.origin.session_id, extract_evidence(summary))
                for summary in self.session_summaries
                if summary.origin
            )
            reductions = miner.find_pitfalls()
        return [apply_mute(item.pitfall, is_muted=is_muted(item.pitfall, item.aliases, mutings)) for item in reductions]

    @cached_property
    def rules(self) -> list[Rule]:
        return derive_rules(self.by_session, self.statements, self.project_index.resolve_name)
