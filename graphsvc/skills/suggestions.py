"""An in-memory index of active skills, for suggesting one to an agent that is about to run its steps manually."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from graphsvc.analysis.text_normalization import extract_terms
from graphsvc.domain.warnings import AgentWarning, WarningKind, sanitize_log_text
from graphsvc.skills.lifecycle import Skill
from graphsvc.skills.models import Form, Version

MIN_TERM_OVERLAP = 0.66
"""The share of a skill's request terms that a prompt must have."""
MAX_PROMPT_LENGTH = 1000


class SkillSuggestions:
    """Suggestions come with the most frequently run skill first. A skill in `Form.TASK` is never suggested."""

    def __init__(self, skills: Iterable[Skill] = ()) -> None:
        ranked_skills = sorted(skills, key=lambda skill: (-(skill.before.runs + len(skill.outcomes)), skill.id))
        self._entries = [
            (skill, version)
            for skill in ranked_skills
            if (version := skill.active_version) and version.form is not Form.TASK
        ]
        self._entries_by_first_action: dict[str, list[tuple[Skill, Version]]] = defaultdict(list)
        for skill, version in self._entries:
            self._entries_by_first_action[version.opening].append((skill, version))

    def __bool__(self) -> bool:
        return bool(self._entries)

    def suggest_for_action(self, action: str, project: str) -> Iterator[AgentWarning]:
        """Suggest the skills whose first required action is `action`."""
        return _build_warnings(self._entries_by_first_action.get(action, ()), project)

    def suggest_for_prompt(self, prompt: str, project: str) -> Iterator[AgentWarning]:
        """Suggest the skills that have request terms, most of which are in `prompt`."""
        prompt_terms = extract_terms(prompt[:MAX_PROMPT_LENGTH]) if self._entries else frozenset()
        matches = (
            (skill, version)
            for skill, version in self._entries
            if (terms := version.signature.wording)
            and len(prompt_terms.intersection(terms)) >= MIN_TERM_OVERLAP * len(terms)
        )
        return _build_warnings(matches, project)

    def suggest_for_project(self, project: str) -> Iterator[AgentWarning]:
        return _build_warnings(self._entries, project)

    def find_skills_using_entity(self, entity_key: str) -> list[str]:
        """Return the names of the skills that access the entity."""
        return [version.name for skill, version in self._entries if entity_key in skill.touches]


def _build_warnings(entries: Iterable[tuple[Skill, Version]], project: str) -> Iterator[AgentWarning]:
    for skill, version in entries:
        if not version.projects or project in version.projects:
            message = f'The approved skill `{version.name}` does this: "{sanitize_log_text(version.title)}".'
            yield AgentWarning(WarningKind.SKILL, message, id=skill.id)
