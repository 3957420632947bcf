"""Installs and removes the skill with which a person has their agent answer distillation jobs."""

from importlib.resources import files
from pathlib import Path

from graphsvc.domain.display import DISTILL_SKILL_NAME
from graphsvc.local.agents.profiles import AgentProfile
from graphsvc.local.skills.directory_sync import SkillDirectory
from graphsvc.local.skills.install_manifest import InstalledSkill, open_install_manifest


def get_skill_directory(profile: AgentProfile) -> Path:
    return profile.skills_directory.resolve() / DISTILL_SKILL_NAME


def install_distill_skill(profile: AgentProfile, home: Path) -> None:
    """Raise `ForbiddenError` if that would overwrite a file that the user wrote or edited."""
    _update_directory(get_skill_directory(profile), _read_skill_files(profile), home)


def remove_distill_skill(profile: AgentProfile, home: Path) -> None:
    """Raise `ForbiddenError` if the user edited it."""
    _update_directory(get_skill_directory(profile), {}, home)


def _read_skill_files(profile: AgentProfile) -> dict[str, str]:
    """Each agent has its own switch that keeps a model from starting a skill. Gemini CLI always asks the user."""
    source = files("graphsvc.local.agents") / DISTILL_SKILL_NAME
    contents = {path: (source / path).read_text(encoding="utf-8") for path in ("SKILL.md", "agents/openai.yaml")}
    if profile.name == "claude":
        return {"SKILL.md": contents["SKILL.md"].replace("\n---\n", "\ndisable-model-invocation: true\n---\n", 1)}
    return contents


def _update_directory(path: Path, contents: dict[str, str], home: Path) -> None:
    with open_install_manifest(home) as manifest:
        installed = manifest.get(str(path))
        directory = SkillDirectory(path, installed.digests if installed else {}, contents)
        try:
            directory.update()
        finally:
            manifest.pop(str(path), None)
            if directory.digests:
                manifest[str(path)] = InstalledSkill("", DISTILL_SKILL_NAME, directory.digests)
