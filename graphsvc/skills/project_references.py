"""Translates the project names stored in a skill's versions to the current names, after merges and splits."""

from msgspec.structs import replace

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.skills.lifecycle import Skill
from graphsvc.skills.models import Decision


def translate_skill(skill: Skill, project_index: ProjectIndex) -> Skill:
    """Return a copy for matching against projects. It must not be stored: a decision's id hashes its version."""

    def translate_decision(decision: Decision) -> Decision:
        if decision.version is None:
            return decision
        names = project_index.expand_names(decision.version.projects)
        return replace(decision, version=replace(decision.version, projects=names))

    return replace(skill, decisions=tuple(map(translate_decision, skill.decisions)))
