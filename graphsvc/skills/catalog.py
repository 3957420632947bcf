"""Derives the part of the review queue and of the skills that a set of changes affects.

A cluster without a decision is compiled as a new skill. That of an active skill is a candidate again only if the skill
has drifted or regressed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct, field
from msgspec.structs import replace

from graphsvc.domain.erasure import ErasureRecord
from graphsvc.entities.blast_radius import format_dependents
from graphsvc.recurrence.models import Cluster, ClusterDefinition
from graphsvc.skills.compiler.candidates import (
    MAX_RUNS,
    PitfallRefusal,
    Refusal,
    build_candidate,
    check_cluster,
    compile_draft,
    compile_procedure,
)
from graphsvc.skills.compiler.descriptions import build_title, propose_name
from graphsvc.skills.compiler.procedures import CommandSet
from graphsvc.skills.decision_matching import DecisionMatcher, MatchesBySkill
from graphsvc.skills.evaluation import compute_hand_written_id, evaluate_hand_written_skill, evaluate_skill
from graphsvc.skills.evidence import build_signature
from graphsvc.skills.lifecycle import Skill, replay_decisions
from graphsvc.skills.models import (
    Candidate,
    Decision,
    DecisionEvidence,
    Draft,
)
from graphsvc.skills.names import RESERVED_NAME
from graphsvc.skills.notices import ActivePitfalls, find_blast_radii
from graphsvc.skills.queue_entries import Assignment, CompiledProcedure, NameAllocator, QueueEntry, assign_procedures
from graphsvc.skills.sources import CatalogSources
from graphsvc.skills.updates import needs_recompile
from graphsvc.skills.usage import count_skill_episodes, narrow_to_drifted_runs
from graphsvc.skills.written import WrittenSkill, build_written_candidate, find_current_cluster_id


class KeyKind(StrEnum):
    """What has changed. A dirty key is `KIND:VALUE`."""

    CLUSTER = "cluster"
    DECISION = "decision"
    """The value is the skill's id, as for `OUTCOME`."""
    OUTCOME = "outcome"
    USE = "use"
    """The value is the name under which a skill or command was used."""
    DRAFT = "draft"
    WRITTEN_SKILL = "written skill"
    PITFALL = "pitfall"
    BLAST_RADII = "blast radii"
    PROJECT_NAMES = "project names"

    def format_key(self, value: str = "") -> str:
        return f"{self}:{value}"


class CatalogState(Struct):
    """What is kept between updates. Its size follows the queue and the decisions, not the history."""

    entries: dict[str, QueueEntry] = field(default_factory=dict)
    matches: MatchesBySkill = field(default_factory=dict)
    similar_clusters: dict[str, list[str]] = field(default_factory=dict)
    """The ids of the clusters that make a draft redundant, by its id."""
    written_clusters: dict[str, str | None] = field(default_factory=dict)
    """The id of the current cluster of each `WrittenSkill`, by its id."""


class CatalogChanges(Struct):
    results: dict[str, Candidate | Refusal | None] = field(default_factory=dict)
    """By the id of a cluster or a draft. None if it has a decision, is hidden from the map, or no longer exists."""
    skills: dict[str, Skill | None] = field(default_factory=dict)
    new_evidence: list[DecisionEvidence] = field(default_factory=list)


def update_catalog(state: CatalogState, keys: Iterable[str], sources: CatalogSources) -> CatalogChanges:
    """Update `state` in place for the dirty `keys`, and return what must be written."""
    values: dict[str, set[str]] = defaultdict(set)
    for key in keys:
        kind, _, value = key.partition(":")
        values[kind].add(value)
    return _CatalogUpdate(state, values, sources).run()


def _load_skills(sources: CatalogSources) -> dict[str, Skill]:
    """Replay the decisions, and mark each skill with the last time that some of its evidence was erased."""
    skills = replay_decisions(sources.list_statements(Decision))
    for erasure in sorted(sources.list_statements(ErasureRecord) if skills else (), key=lambda erasure: erasure.at):
        for skill_id in skills.keys() & set(erasure.skill_ids):
            skills[skill_id] = replace(skills[skill_id], evidence_forgotten_at=erasure.at)
    return skills


class _CatalogUpdate:
    def __init__(self, state: CatalogState, dirty: Mapping[str, set[str]], sources: CatalogSources) -> None:
        self._state, self._dirty, self._sources = state, dirty, sources
        self._skills = _load_skills(sources)
        self._matcher = DecisionMatcher(sources, self._skills, state.matches)
        self._changes = CatalogChanges(new_evidence=self._matcher.new_evidence)
        self._changed_clusters: dict[str, Cluster | None] = dict.fromkeys(dirty[KeyKind.CLUSTER])
        self._changed_clusters |= sources.load_clusters(dirty[KeyKind.CLUSTER], 0)
        self._pitfalls = ActivePitfalls(sources)
        self._written_skills: dict[str | None, WrittenSkill] = {}
        self._load_sample = lru_cache(1)(lambda key: sources.load_clusters([key], MAX_RUNS).get(key))

    def run(self) -> CatalogChanges:
        # A decision deletes its candidate, whose id is the skill's. It may have been undone since.
        cluster_ids = {*self._changed_clusters, *self._list_outdated_entries(), *self._dirty[KeyKind.DECISION]}
        cluster_ids |= self._match_written_skills()
        skill_ids = self._list_outdated_skills()
        for skill in self._skills.values():
            is_changed = skill.id in self._dirty[KeyKind.DECISION]
            if matched_ids := self._matcher.update_matches(skill, self._changed_clusters, is_changed=is_changed):
                cluster_ids |= matched_ids
                skill_ids.add(skill.id)
        skills_by_cluster: dict[str | None, list[Skill]] = defaultdict(list)
        for skill in self._skills.values():
            cluster_id = self._matcher.get_cluster_id(skill.id) if skill.versions else None
            if cluster_id or skill.id in skill_ids:
                skills_by_cluster[cluster_id].append(skill)
            if cluster_id and skill.id in skill_ids:
                cluster_ids.add(cluster_id)
        self._changes.skills |= {item.id: evaluate_skill(item, None, self._sources) for item in skills_by_cluster[None]}
        self._evaluate_hand_written_skills(skill_ids)

        self._update_clusters(cluster_ids, skills_by_cluster)
        names = NameAllocator(
            [
                RESERVED_NAME,
                *(name for item in self._skills.values() if item.effective_decisions for name in item.names),
            ]
        )
        self._update_clusters(self._assign_entries(names), skills_by_cluster)
        self._compile_drafts(names)
        return self._changes

    def _match_written_skills(self) -> set[str]:
        """Give each cluster its latest written skill. Return the ids of the clusters whose skill may have changed."""
        cluster_ids, changed_ids = self._state.written_clusters, set[str]()
        for written in sorted(self._sources.list_statements(WrittenSkill), key=lambda written: written.written_at):
            old_id = cluster_ids.get(written.id)
            if not old_id or old_id in self._changed_clusters or written.id in self._dirty[KeyKind.WRITTEN_SKILL]:
                cluster_ids[written.id] = find_current_cluster_id(written, self._sources)
                changed_ids.update(filter(None, (old_id, cluster_ids[written.id])))
            self._written_skills[cluster_ids[written.id]] = written
        return changed_ids

    def _list_outdated_entries(self) -> list[str]:
        dirty = self._dirty
        return [
            cluster_id
            for cluster_id, entry in self._state.entries.items()
            if dirty[KeyKind.BLAST_RADII]
            or (dirty[KeyKind.PITFALL] and entry.pitfalls_id != self._pitfalls.compute_id(entry))
        ]

    def _list_outdated_skills(self) -> set[str]:
        dirty = self._dirty
        if dirty[KeyKind.BLAST_RADII] or dirty[KeyKind.PROJECT_NAMES]:
            return set(self._skills)
        used_ids = {skill.id for skill in self._skills.values() if skill.names & dirty[KeyKind.USE]}
        return used_ids | (self._skills.keys() & {*dirty[KeyKind.DECISION], *dirty[KeyKind.OUTCOME]})

    def _evaluate_hand_written_skills(self, changed_skill_ids: Iterable[str]) -> None:
        approved_names = {version.name for skill in self._skills.values() for version in skill.versions}
        for name in self._dirty[KeyKind.USE].union(*(self._skills[key].names for key in changed_skill_ids)):
            skill = None if name in approved_names else evaluate_hand_written_skill(name, self._sources)
            self._changes.skills[compute_hand_written_id(name)] = skill

    def _update_clusters(self, ids: Collection[str], skills_by_cluster: Mapping[str | None, list[Skill]]) -> None:
        """Compile the clusters with `ids`, and evaluate their skills. One sample of runs is in memory at a time."""
        clusters = self._changed_clusters | dict(self._sources.load_clusters({*ids} - self._changed_clusters.keys(), 0))
        decided_ids = self._matcher.list_decided_cluster_ids()
        for cluster_id in sorted(ids):
            previous = self._state.entries.pop(cluster_id, None)
            assignment = previous.assignment if previous else None
            cluster, skills = clusters.get(cluster_id), skills_by_cluster.get(cluster_id)
            result: Candidate | Refusal | None = None
            if skills and (sample := self._load_sample(cluster_id)):
                result = self._update_skills(skills, sample)
            elif cluster_id in self._written_skills and cluster_id not in decided_ids:
                sample = self._load_sample(cluster_id)
                result = self._add_written_skill(sample, assignment, None) if sample else None
            elif cluster and not cluster.same_as and cluster_id not in decided_ids:
                result = check_cluster(cluster)
                if not result and (sample := self._load_sample(cluster_id)):
                    result = self._compile_cluster(sample, assignment, None)
            self._changes.results[cluster_id] = result

    def _update_skills(self, skills: Iterable[Skill], cluster: Cluster) -> Candidate | Refusal | None:
        """Evaluate the approved `skills` of `cluster`. Return the next version of an active one, if it needs one."""
        active: list[tuple[Skill, Cluster]] = []
        for skill in skills:
            evidence = self._matcher.get_reviewed_evidence(skill.id)
            runs = [
                run for run in self._sources.list_episode_runs(evidence.episode_ids) if run.cluster_id == cluster.id
            ]
            source = narrow_to_drifted_runs(cluster, skill, evidence, runs)
            evaluated = replace(evaluate_skill(skill, cluster, self._sources), has_drifted=source is not cluster)
            self._changes.skills[skill.id] = evaluated
            if skill.active_version and not cluster.same_as:
                active.append((evaluated, source))
        if not active:
            return None
        skill, source = active[0]
        if cluster.id in self._written_skills and not needs_recompile(skill):
            self._add_written_skill(cluster, Assignment(skill.name), skill)
            return None
        result = self._compile_cluster(source, Assignment(skill.name), skill)
        if not isinstance(result, Candidate):
            return result
        next_version = replace(result, recompiles=skill.id, decision_count=len(skill.decisions))
        return next_version if needs_recompile(skill) else None

    def _add_written_skill(self, cluster: Cluster, assignment: Assignment | None, skill: Skill | None) -> Candidate:
        """Like `_compile_cluster`, for a cluster whose candidate a model has written."""
        written = self._written_skills[cluster.id]
        entry = self._state.entries[cluster.id] = self._build_entry(cluster)
        entry.assignment = assignment if assignment and assignment.name else Assignment(written.name)
        procedure = compile_procedure(cluster, self._pitfalls.collect_triggers(entry))
        dependents = tuple(map(format_dependents, find_blast_radii(cluster, self._sources)))
        candidate = build_written_candidate(written, cluster, procedure, entry.assignment.name, dependents)
        commands = CommandSet(tuple((label,) for label in written.labels), (), candidate.projects)
        skill_name, episode_counts = skill.name if skill else None, count_skill_episodes(cluster)
        entry.procedure = CompiledProcedure(
            cluster.rank, written.title, commands, written.name, skill_name, episode_counts, is_written=True
        )
        return replace(candidate, covered_by=entry.assignment.covered_by)

    def _build_entry(self, cluster: Cluster) -> QueueEntry:
        projects = tuple(sorted(name for name, _ in cluster.statistics.sessions_by_project))
        actions = tuple(sorted({step.action for trace in cluster.traces for step in trace.steps}))
        failed_ids = {trace.episode.id for trace in cluster.traces if any(step.diagnostics for step in trace.span)}
        entry = QueueEntry(projects, actions, tuple(sorted(failed_ids)))
        entry.pitfalls_id = self._pitfalls.compute_id(entry)
        return entry

    def _compile_cluster(
        self, cluster: Cluster, assignment: Assignment | None, skill: Skill | None
    ) -> Candidate | Refusal:
        """Compile `cluster` and add its entry. `_assign_entries` corrects `assignment` afterwards, if it is wrong."""
        entry = self._build_entry(cluster)
        procedure = compile_procedure(cluster, self._pitfalls.collect_triggers(entry))
        if isinstance(procedure, Refusal):
            if isinstance(procedure, PitfallRefusal):
                self._state.entries[cluster.id] = entry
            return procedure
        proposed_name = propose_name(build_title(procedure))
        entry.assignment = assignment = assignment if assignment and assignment.name else Assignment(proposed_name)
        self._state.entries[cluster.id] = entry
        result = build_candidate(
            cluster,
            procedure,
            assignment.name,
            self._pitfalls.describe_failures(entry, cluster, procedure),
            tuple(map(format_dependents, find_blast_radii(cluster, self._sources))),
        )
        if isinstance(result, Refusal):
            entry.assignment = Assignment()
            return result
        entry.procedure = CompiledProcedure(
            cluster.rank,
            result.title,
            procedure.commands,
            proposed_name,
            skill.name if skill else None,
            count_skill_episodes(cluster),
        )
        if assignment.duplicate_of:
            return Refusal(f'All of its steps are in "{assignment.duplicate_of}".')
        return replace(result, covered_by=assignment.covered_by)

    def _assign_entries(self, names: NameAllocator) -> list[str]:
        """Return the ids of the clusters whose assignment changed, and that must be compiled again."""
        entries = self._state.entries
        procedures = {key: entry.procedure for key, entry in entries.items() if entry.procedure}
        use_counts = self._sources.get_use_counts(
            {name for item in procedures.values() for name in item.episode_counts}
        )
        assignments = assign_procedures(procedures, names, use_counts)
        changed_ids = [key for key, assignment in assignments.items() if assignment != entries[key].assignment]
        for key in changed_ids:
            entries[key].assignment = assignments[key]
        return changed_ids

    def _compile_drafts(self, names: NameAllocator) -> None:
        """A draft has no runs to load, so all of them are compiled."""
        decided_signatures = [signature for skill in self._skills.values() for signature in skill.signatures]
        for draft in sorted(self._sources.list_statements(Draft), key=lambda draft: draft.id):
            skill, is_similar = self._skills.get(draft.id), draft.signature.compute_similarity
            is_decided = (skill and skill.effective_decisions) or any(map(is_similar, decided_signatures))
            self._changes.results[draft.id] = (
                None
                if self._update_similar_clusters(draft) or is_decided
                else compile_draft(draft, names.allocate_name(propose_name(draft.title), draft.id))
            )

    def _update_similar_clusters(self, draft: Draft) -> list[str]:
        stored_ids = self._state.similar_clusters.get(draft.id)
        clusters: Iterable[ClusterDefinition] = (
            self._sources.list_definitions() if stored_ids is None else filter(None, self._changed_clusters.values())
        )
        is_similar = draft.signature.compute_similarity
        ids = {cluster.id for cluster in clusters if not cluster.same_as and is_similar(build_signature(cluster))}
        ids.update(key for key in stored_ids or () if key not in self._changed_clusters)
        self._state.similar_clusters[draft.id] = sorted(ids)
        return sorted(ids)
