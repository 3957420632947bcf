"""Translates the project name stored in a rule to the current names, after merges and splits."""

from msgspec.structs import replace

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.rules.models import Rule


def translate_rule(rule: Rule, project_index: ProjectIndex) -> list[Rule]:
    """Return `rule` once for each project in which it applies."""
    project = rule.content.project
    if not project or (names := project_index.expand_name(project)) == [project]:
        return [rule]
    return [replace(rule, content=replace(rule.content, project=name)) for name in names]
