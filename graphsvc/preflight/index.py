"""The in-memory indexes that pre-flight checks read, so that an agent never waits for Neo4j."""

import copy
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.paths import get_account_name, infer_platform
from graphsvc.domain.projects import Project
from graphsvc.entities.blast_radius import BlastRadiusIndex
from graphsvc.pitfalls.models import Pitfall, Scope
from graphsvc.preflight.learned_index import LearnedIndex
from graphsvc.rules.index import ActiveRules
from graphsvc.rules.models import Rule
from graphsvc.rules.project_references import translate_rule
from graphsvc.skills.lifecycle import Skill
from graphsvc.skills.project_references import translate_skill
from graphsvc.skills.suggestions import SkillSuggestions

SCOPE_CACHE_SIZE = 4096


class Snapshot:
    """One tenant's derived data, indexed for lookup. It is replaced when the data changes, never modified."""

    def __init__(
        self,
        projects: list[Project],
        learned: LearnedIndex,
        blast_index: BlastRadiusIndex | None = None,
        skills: Iterable[Skill] = (),
        rules: Iterable[Rule] = (),
    ) -> None:
        self.project_index = ProjectIndex(projects)
        self.blast_index = BlastRadiusIndex() if blast_index is None else blast_index
        # Capped at the current time, so that one log with a wrong clock cannot move every trend into the future.
        self.last_seen = min(max((project.last_seen or 0 for project in projects), default=0), time.time())
        self.learned = learned.set_time(self.last_seen)
        self._index_skills(skills)
        self._index_rules(rules)
        self.resolve_scope = lru_cache(SCOPE_CACHE_SIZE)(self._compute_scope)
        self.get_workspace = lru_cache(SCOPE_CACHE_SIZE)(self.project_index.get_workspace)

    def replace_records(self, learned: LearnedIndex, skills: Sequence[Skill], rules: Sequence[Rule]) -> Snapshot:
        """Return a copy in which these records are added or replace those with their ids. It shares other indexes."""
        snapshot = copy.copy(self)
        snapshot.learned = learned
        if skills:
            snapshot._index_skills([*self._skills_by_id.values(), *skills])
        if rules:
            snapshot._index_rules([*self._rules_by_id.values(), *rules])
        return snapshot

    @property
    def pitfalls(self) -> Mapping[str, Pitfall]:
        """By id, in no defined order."""
        return self.learned.pitfalls

    def _index_skills(self, skills: Iterable[Skill]) -> None:
        self._skills_by_id = {skill.id: skill for skill in skills}
        self.skill_suggestions = SkillSuggestions(
            translate_skill(skill, self.project_index) for skill in self._skills_by_id.values()
        )

    def _index_rules(self, rules: Iterable[Rule]) -> None:
        self._rules_by_id = {rule.id: rule for rule in rules}
        self.rules = ActiveRules(
            translated for rule in self._rules_by_id.values() for translated in translate_rule(rule, self.project_index)
        )

    def _compute_scope(self, project: str | None, cwd: str | None, machine: str | None) -> Scope:
        account = get_account_name(cwd or "")
        project_name = self.project_index.find_project(project, cwd)
        # A directory of another project is no evidence of the platform, and `machine` is better evidence than a
        # directory outside a home, which any platform may have.
        is_evidence = (account or not machine) and self.project_index.find_project(None, cwd) == project_name
        return Scope(machine or "", account or "", project_name or "", infer_platform(cwd or "") if is_evidence else "")
